//! What a model finds in labelled sentences, beside their gold spans.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::assembly::widened;
use super::decode::Decoder;
use super::fragments::Fragment;
use super::input::{Input, TagOptions};
use super::level::Scored;
use super::masks;
use super::recall::{Recall, bonus_by_tag};
use super::sentences::{self, ConstrainedSentence};
use super::tagger::Tagger;
use crate::corpus::{Corpus, Sentence};
use crate::crf::{Emissions, LossWorkspace, SentenceRows, Workspace};
use crate::error::Result;
use crate::tags::{Gold, Span, Tag, TagSet, Task};
use crate::text::Alignment;

/// Whether a model by character is told where the words of a corpus start.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WordBoundaries {
    Given,
    Hidden,
}

impl WordBoundaries {
    /// Entities are scored as they would be in raw text. A label is right or wrong for a given word.
    pub fn for_task(task: Task) -> Self {
        if task == Task::Labels { Self::Given } else { Self::Hidden }
    }
}

/// A labelled sentence beside what the model finds in it. Spans count the tokens of the corpus.
#[derive(Clone, Default)]
pub(super) struct Comparison {
    /// Minus the log probability of the gold tags, at the model's temperature.
    pub loss: f64,
    /// Labelled by the types of the corpus.
    pub gold: Vec<Scored>,
    pub predicted: Vec<Scored>,
    /// Predictions that no tags of the corpus could spell, as an edge lies within one of its words.
    /// They are widened to whole words.
    pub misaligned: Vec<Scored>,
    /// The true bytes of each of those in the text of the sentence.
    pub misaligned_bytes: Vec<Range<usize>>,
    /// That of the tagger's own model, if it has a fallback.
    entropy: f64,
    /// Whether the predictions are the fallback's.
    pub is_from_fallback: bool,
}

/// The gold of a sentence, in the model's tokens.
struct GoldSentence<'a> {
    /// For each level.
    tags: Vec<Gold>,
    spans: Vec<Span>,
    /// The model's type, if it has one, for each type of the corpus.
    labels: &'a [Option<usize>],
    /// For each of the model's types, whether the gold leaves it out.
    left_out: Cow<'a, [bool]>,
}

impl Tagger {
    /// A comparison for each sentence of `corpus`.
    pub(super) fn compare_with_gold(
        &self,
        corpus: &Corpus,
        boundaries: WordBoundaries,
    ) -> Result<Vec<Comparison>> {
        Ok(self
            .compare_by(corpus, boundaries, &[self.decoder()], self.fallback.is_some())?
            .remove(0))
    }

    /// For each of these recall bonuses, a comparison for each sentence. The network runs once.
    pub(super) fn compare_at_recalls(
        &self,
        corpus: &Corpus,
        bonuses: &[f32],
    ) -> Result<Vec<Vec<Comparison>>> {
        let model = self.model();
        let by_type = |&bonus: &f32| Recall::all(bonus).by_type(model.tag_set());
        let by_tag =
            |bonus: &f32| Ok(bonus_by_tag(&by_type(bonus)?, model.tag_set(), model.temperature()));
        let bonuses = bonuses.iter().map(by_tag).collect::<Result<Vec<_>>>()?;
        let decoders =
            bonuses.iter().map(|bonus| Decoder { recall_bonus: Some(bonus), ..self.decoder() });
        self.compare_by(corpus, WordBoundaries::Hidden, &decoders.collect::<Vec<_>>(), false)
    }

    /// By decoder, and then by sentence. Only the first decoder ever `falls_back`.
    fn compare_by(
        &self,
        corpus: &Corpus,
        boundaries: WordBoundaries,
        decoders: &[Decoder],
        falls_back: bool,
    ) -> Result<Vec<Vec<Comparison>>> {
        let model = self.model();
        let set = model.tag_set();
        model.check_corpus(corpus)?;
        let split = corpus.split_like(model.text_rules());
        let encoder = set.encoder(&split);
        let labels = self.matcher.set.labels_of(&split);
        let is_left_out = |kind: &String| {
            set.task() == Task::Spans && (corpus.leaves_out(kind) || !self.selection.keeps(kind))
        };
        let left_out = Vec::from_iter(self.types().iter().map(is_left_out));
        let left_out_in = |sentence: &Sentence| match corpus.open_types(sentence) {
            [] => Cow::Borrowed(&left_out[..]),
            _ => {
                let is_unscored = |kind| is_left_out(kind) || corpus.leaves_open(sentence, kind);
                self.types().iter().map(is_unscored).collect()
            }
        };
        let mut sentences = Vec::with_capacity(corpus.sentences().len());
        let mut gold = Vec::with_capacity(corpus.sentences().len());
        for (original, own) in corpus.sentences().iter().zip(split.sentences()) {
            let alignment = match split {
                Cow::Owned(_) => model.text_rules().split(original).1,
                Cow::Borrowed(_) => Alignment::default(),
            };
            sentences.push(match boundaries {
                WordBoundaries::Given => self.as_in_tagging(own, original.into(), alignment)?,
                WordBoundaries::Hidden => {
                    let input = Input::from(own.text());
                    let sentence = self.as_in_tagging(own, input, Alignment::default())?;
                    ConstrainedSentence { alignment, ..sentence }
                }
            });
            gold.push(GoldSentence {
                tags: encoder.levels(own),
                spans: split.all_spans(own),
                labels: &labels,
                left_out: left_out_in(original),
            });
        }

        let all = Vec::from_iter(&sentences);
        let fragments = self.map_fragments(&all, |fragment, emissions, workspace| {
            let (emissions, gold) = (emissions.view(), &gold[fragment.index]);
            let compare = |decoder| {
                compare_fragment(decoder, fragment, emissions, gold, falls_back, workspace)
            };
            decoders.iter().map(compare).collect::<Result<Vec<_>>>()
        })?;
        let mut by_decoder = vec![vec![Comparison::default(); all.len()]; decoders.len()];
        for (i, fragments) in fragments.into_iter().enumerate() {
            for fragment in fragments {
                by_decoder.iter_mut().zip(fragment?).for_each(|(own, part)| own[i].append(part));
            }
        }
        if let Some(own) = by_decoder.first_mut().filter(|_| falls_back) {
            let entropies = own.iter().map(|comparison| comparison.entropy);
            for (i, slow) in self.fall_back(&all, entropies, &TagOptions::default())? {
                (own[i].predicted, own[i].is_from_fallback) = (slow?.spans, true);
            }
        }

        let finish = |(i, mut whole): (usize, Comparison)| {
            let min_score = self.selection.min_score;
            whole
                .predicted
                .retain(|(span, score)| *score >= min_score && !gold[i].left_out[span.label]);
            whole.in_corpus_tokens(&sentences[i], set.labels_words())
        };
        Ok(by_decoder
            .into_iter()
            .map(|own| own.into_iter().enumerate().map(finish).collect())
            .collect())
    }

    /// The model's `tokens` of a labelled sentence, with the rules' matches and the masks that
    /// they would have as this `input`.
    pub(super) fn as_in_tagging(
        &self,
        tokens: &Sentence,
        input: Input,
        alignment: Alignment,
    ) -> Result<ConstrainedSentence> {
        let model = self.model();
        let sentence =
            ConstrainedSentence { alignment, ..ConstrainedSentence::unconstrained(tokens) };
        let mut sentence = sentences::constrain(vec![sentence], &input, &self.matcher)?.remove(0);
        let is_raw = input.sentence.is_none() && model.tag_set().labels_words();
        let masks = masks::find(tokens, &sentence.alignment, model, is_raw);
        sentence.masks = masks::overridden(masks, &sentence.constraints);
        Ok(sentence)
    }
}

impl Comparison {
    /// Adds that of the next fragment.
    fn append(&mut self, next: Self) {
        self.loss += next.loss;
        self.entropy += next.entropy;
        self.gold.extend(next.gold);
        self.predicted.extend(next.predicted);
    }

    /// From spans of the model's tokens. If they are `labels`, each must be one token of the corpus.
    fn in_corpus_tokens(self, sentence: &ConstrainedSentence, labels: bool) -> Self {
        let alignment = &sentence.alignment;
        if alignment.is_identity() {
            return self;
        }
        let gold = self.gold.iter().map(|&scored| widened(scored, alignment)).collect();
        let mut comparison = Self { gold, predicted: Vec::new(), ..self };
        for (span, score) in self.predicted {
            let (wide, _) = widened((span, score), alignment);
            let is_aligned = alignment.is_edge(span.start) && alignment.is_edge(span.end);
            if is_aligned && (!labels || wide.end == wide.start + 1) {
                comparison.predicted.push((wide, score));
            } else {
                comparison.misaligned.push((wide, score));
                comparison.misaligned_bytes.push(sentence.bytes(span.start..span.end));
            }
        }
        comparison
    }
}

fn compare_fragment(
    decoder: &Decoder,
    fragment: &Fragment,
    unmasked: ArrayView2<f32>,
    gold: &GoldSentence,
    with_entropy: bool,
    workspace: &mut Workspace<f32>,
) -> Result<Comparison> {
    let model = &decoder.prepared.model;
    let Range { start: first, end } = fragment.tokens;
    let later = &gold.spans[gold.spans.partition_point(|span| span.start < first)..];
    let within = later.iter().take_while(|span| span.start < end);
    let mut whole =
        Comparison { gold: within.map(|&span| (span, 0.0)).collect(), ..<_>::default() };
    let as_found = |span: Span| Some(Span { label: gold.labels[span.label]?, ..span });

    let (mut tags, mut emissions) = (gold.tags.iter(), unmasked.to_owned());
    let found = decoder.map_levels(
        fragment,
        emissions.view_mut(),
        workspace,
        |level, mut own, memory| {
            let unmasked = &own / model.temperature();
            let path = level.best_path(&mut own, memory)?;
            own /= model.temperature();

            let tags = tags.next().expect("each level has its gold");
            let allowed = allowed_tags(fragment, tags, &gold.left_out, model.tag_set());
            let loss_of = |emissions: ArrayView2<f32>| {
                let (allowed, memory) =
                    (SentenceRows::new(allowed.view()), &mut LossWorkspace::default());
                level.tempered_crf.sentence_loss(Emissions::new(emissions), allowed, memory)
            };
            // Gold tags override the masks and the rules that they break.
            let loss = Some(loss_of(own.view())).filter(|loss| loss.is_finite());
            whole.loss += loss.unwrap_or_else(|| loss_of(unmasked.view())).max(0.0);

            let posterior = level.tempered_crf.posterior(Emissions::new(own.view()), memory);
            whole.entropy += if with_entropy { posterior.entropy().max(0.0) } else { 0.0 };
            for (span, highest) in whole.gold.iter_mut().filter(|(span, _)| span.end <= end) {
                *highest = as_found(*span)
                    .map_or(0.0, |own| level.probability(&posterior, own).max(*highest));
            }
            Ok(level.found(&posterior, &path))
        },
    )?;

    whole.predicted = decoder.joined(fragment, found);
    for (span, probability) in &mut whole.gold {
        if let Some(own) = as_found(*span).filter(|own| !decoder.set.has_tags_for(own.label)) {
            *probability = f64::from(whole.predicted.contains(&(own, 1.0)));
        }
    }
    Ok(whole)
}

/// Which tags the gold allows each token of the fragment.
fn allowed_tags(fragment: &Fragment, gold: &Gold, left_out: &[bool], set: &TagSet) -> Array2<bool> {
    let Range { start, end } = fragment.tokens;
    let is_left_out =
        |id: &usize| set.tags()[*id] != Tag::OUTSIDE && left_out[set.tags()[*id].label];
    let left_out = Vec::from_iter((0..set.len()).filter(is_left_out));
    let mut allowed = Array2::from_elem((end - start, set.len()), false);
    for (mut row, t) in allowed.rows_mut().into_iter().zip(start..end) {
        // A cut in a very long sentence may fall within a gold span, so the tokens at it are free.
        if (t == start && t > 0) || (t + 1 == end && end < gold.len()) {
            row.fill(true);
        }
        for id in gold.allowed(t) {
            row[id as usize] = true;
            if set.tags()[id as usize] == Tag::OUTSIDE {
                left_out.iter().for_each(|&id| row[id] = true);
            }
        }
    }
    allowed
}
