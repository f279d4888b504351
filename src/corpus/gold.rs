//! The tags of a corpus as the ids of a model's tag set.

use std::slice;

use super::corpus::Corpus;
use super::partial;
use super::sentence::Sentence;
use crate::tags::{Gold, Role, Scheme, Tag, TagSet};

impl TagSet {
    /// What gives the gold tags of the sentences of `corpus`.
    pub fn encoder<'a>(&'a self, corpus: &'a Corpus) -> GoldEncoder<'a> {
        GoldEncoder::new(self, corpus)
    }
}

/// Turns the tags of one corpus into the ids of a tag set. Some legal path always fits the result.
pub(crate) struct GoldEncoder<'a> {
    set: &'a TagSet,
    corpus: &'a Corpus,
    /// For each type of the corpus, the same type in the set.
    labels: Vec<Option<usize>>,
    every_id: Vec<u32>,
}

impl<'a> GoldEncoder<'a> {
    pub(super) fn new(set: &'a TagSet, corpus: &'a Corpus) -> Self {
        Self {
            set,
            corpus,
            labels: set.labels_of(corpus),
            every_id: (0..set.len() as u32).collect(),
        }
    }

    pub fn gold(&self, sentence: &Sentence) -> Gold {
        if self.corpus.is_exact(sentence) { self.exact(sentence) } else { self.partial(sentence) }
    }

    fn id(&self, tag: Tag) -> Option<u32> {
        let label = if tag == Tag::OUTSIDE { 0 } else { self.labels[tag.label]? };
        self.set.id(Tag { label, ..tag })
    }

    fn exact(&self, sentence: &Sentence) -> Gold {
        let spans = self.corpus.spans(sentence);
        let tags = self.set.scheme().encode(&spans, sentence.len());
        let mut ids: Vec<_> = tags.into_iter().map(|tag| self.id(tag)).collect();
        for span in &spans {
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
