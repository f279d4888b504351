//! The tags of a corpus as the ids of a model's tag set.

use std::slice;

use super::corpus::{Corpus, OpenType};
use super::partial;
use super::sentence::Sentence;
use crate::tags::{Gold, Role, Scheme, Span, Tag, TagSet};

impl TagSet {
    /// What gives the gold tags of the sentences of `corpus`.
    pub fn encoder<'a>(&'a self, corpus: &'a Corpus) -> GoldEncoder<'a> {
        GoldEncoder::new(self, corpus)
    }

    /// Whether the labels of `corpus` allow some token more than one of its tags.
    pub fn is_left_open_by(&self, corpus: &Corpus) -> bool {
        let is_flattened = || corpus.parts().iter().any(|part| part.is_flattened);
        let lacks_levels =
            !self.nesting().is_flat() && (corpus.first_overlap().is_none() || is_flattened());
        corpus.is_partial() || corpus.has_open_types() || lacks_levels
    }
}

/// Turns the tags of one corpus into the ids of a tag set. Some legal path always fits the result.
pub(crate) struct GoldEncoder<'a> {
    set: &'a TagSet,
    corpus: &'a Corpus,
    /// For each type of the corpus, the same type in the set.
    labels: Vec<Option<usize>>,
    every_id: Vec<u32>,
    /// A corpus with no overlap at all says nothing of what lies within its spans.
    marks_inner_spans: bool,
}

impl<'a> GoldEncoder<'a> {
    pub(super) fn new(set: &'a TagSet, corpus: &'a Corpus) -> Self {
        Self {
            set,
            corpus,
            labels: set.labels_of(corpus),
            every_id: (0..set.len() as u32).collect(),
            marks_inner_spans: corpus.first_overlap().is_some(),
        }
    }

    /// The tags of the outermost spans.
    pub fn gold(&self, sentence: &Sentence) -> Gold {
        match self.corpus.is_exact(sentence) {
            true => self.exact(&self.corpus.spans(sentence), sentence.len()),
            false => self.partial(sentence),
        }
    }

    /// The tags of each level of the set.
    pub fn levels(&self, sentence: &Sentence) -> Vec<Gold> {
        let nesting = self.set.nesting();
        let marks_inner_spans = self.marks_inner_spans && !self.corpus.is_flattened_at(sentence);
        if !nesting.is_flat() && marks_inner_spans && self.corpus.is_exact(sentence) {
            let dealt = nesting.deal(&self.corpus.all_spans(sentence));
            return dealt.iter().map(|spans| self.exact(spans, sentence.len())).collect();
        }
        let within_outermost = |t: usize| match self.corpus.tag(sentence, t) {
            Some(Tag::OUTSIDE) => &self.every_id[..1],
            _ => &self.every_id[..],
        };
        let inner =
            (1..nesting.levels).map(|_| Gold::from_sets((0..sentence.len()).map(within_outermost)));
        inner.chain([self.gold(sentence)]).collect()
    }

    /// For each id, what it costs where the gold of this sentence says `O`: `None` unless its type is
    /// open there. It is empty if no type is.
    pub fn open_tags(&self, sentence: &Sentence) -> Vec<Option<f32>> {
        let open = self.corpus.open_types(sentence);
        let cost = |tag: &Tag| {
            let is_own = |own: &&OpenType| self.set.find_type(&own.name) == Some(tag.label);
            let own = open.iter().find(is_own).filter(|_| *tag != Tag::OUTSIDE)?;
            Some(self.set.scheme().share_of_span(tag.role) * own.penalty)
        };
        self.set.tags().iter().filter(|_| !open.is_empty()).map(cost).collect()
    }

    fn id(&self, tag: Tag) -> Option<u32> {
        let label = if tag == Tag::OUTSIDE { 0 } else { self.labels[tag.label]? };
        self.set.id(Tag { label, ..tag })
    }

    fn exact(&self, spans: &[Span], length: usize) -> Gold {
        let tags = self.set.scheme().encode(spans, length);
        let mut ids: Vec<_> = tags.into_iter().map(|tag| self.id(tag)).collect();
        for span in spans {
            // The rest of a span could leave no legal tag for a gap in it.
            let ids = &mut ids[span.start..span.end];
            if ids.contains(&None) {
                ids.fill(None);
            }
        }
        Gold::from_sets(ids.iter().map(|id| id.as_ref().map_or(&*self.every_id, slice::from_ref)))
    }

    fn partial(&self, sentence: &Sentence) -> Gold {
        let readings = partial::readings(self.corpus, sentence);
        let scheme = self.set.scheme();
        let whole = |tag: &Tag| {
            let has = |&role: &Role| self.id(Tag { role, ..*tag }).is_some();
            !scheme.marks_ends() || self.corpus.scheme().is_none() || scheme.roles().iter().all(has)
        };
        let sets = partial::in_scheme(&readings, scheme).enumerate().map(|(i, tags)| {
            let ids = tags.and_then(|tags| {
                let ids = tags
                    .iter()
                    .map(|tag| self.id(*tag).filter(|_| *tag == Tag::OUTSIDE || whole(tag)));
                ids.collect::<Option<Vec<u32>>>()
            });
            let mut ids = ids.unwrap_or_else(|| self.unknown_after(readings[..i].last()));
            ids.sort_unstable();
            ids.dedup();
            ids
        });
        Gold::from_sets(sets)
    }

    /// The ids for an unknown tag. BIO cannot say that the span before has ended but by this token.
    fn unknown_after(&self, before: Option<&Option<Vec<Tag>>>) -> Vec<u32> {
        let ended = |tag: &Tag| matches!(tag.role, Role::End | Role::Single);
        let mut ids = self.every_id.clone();
        if self.set.scheme() == Scheme::Bio
            && let Some(Some(before)) = before
            && before.iter().all(ended)
        {
            ids.retain(|&id| self.set.tags()[id as usize].role != Role::Inside);
        }
        ids
    }
}
