//! What a model finds in labelled sentences, beside their gold spans.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::assembly::widened;
use super::decode::{Decoder, Scored};
use super::fragments::Fragment;
use super::input::Input;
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
#[derive(Default)]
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
}

/// The gold of a sentence, in the model's tokens.
struct GoldSentence<'a> {
    tags: Gold,
    spans: Vec<Span>,
    /// The model's type, if it has one, for each type of the corpus.
    labels: &'a [Option<usize>],
    /// For each of the model's types, whether it was dropped from the gold in reading.
    left_out: &'a [bool],
}

impl Tagger {
    /// A comparison for each sentence of `corpus`.
    pub(super) fn compare_with_gold(
        &self,
        corpus: &Corpus,
        boundaries: WordBoundaries,
    ) -> Result<Vec<Comparison>> {
        Ok(self.compare_by(corpus, boundaries, &[self.decoder()])?.remove(0))
    }

    /// For each of these recall bonuses, a comparison for each sentence. The network runs once.
    pub(super) fn compare_at_recalls(
        &self,
        corpus: &Corpus,
        bonuses: &[f32],
    ) -> Result<Vec<Vec<Comparison>>> {
        let model = self.model();
        let by_type = |&bonus: &f32| Recall::all(bonus).by_type(model.tag_set());
        let by_tag = |bonus: &f32| Ok(bonus_by_tag(&by_type(bonus)?, model));
        let bonuses = bonuses.iter().map(by_tag).collect::<Result<Vec<_>>>()?;
        let decoders =
            bonuses.iter().map(|bonus| Decoder { recall_bonus: Some(bonus), ..self.decoder() });
        self.compare_by(corpus, WordBoundaries::Hidden, &decoders.collect::<Vec<_>>())
    }

    /// By decoder, and then by sentence.
    fn compare_by(
        &self,
        corpus: &Corpus,
        boundaries: WordBoundaries,
        decoders: &[Decoder],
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
        let min_score = self.selection.min_score;
        let is_kept = |&(span, score): &Scored| score >= min_score && !left_out[span.label];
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
                tags: encoder.gold(own),
                spans: split.all_spans(own),
                labels: &labels,
                left_out: &left_out,
            });
        }

        let fragments =
            self.map_fragments(&Vec::from_iter(&sentences), |fragment, emissions, workspace| {
                let compare = |decoder: &Decoder| {
                    compare_fragment(
                        decoder,
                        fragment,
                        emissions.view(),
                        &gold[fragment.index],
                        workspace,
                    )
                };
                decoders.iter().map(compare).collect::<Result<Vec<_>>>()
            })?;
        let mut by_decoder: Vec<Vec<Comparison>> = decoders.iter().map(|_| Vec::new()).collect();
        for (sentence, fragments) in sentences.iter().zip(fragments) {
            let mut wholes: Vec<_> = decoders.iter().map(|_| Comparison::default()).collect();
            for fragment in fragments {
                for (whole, part) in wholes.iter_mut().zip(fragment?) {
                    whole.loss += part.loss;
                    whole.gold.extend(part.gold);
                    whole.predicted.extend(part.predicted.into_iter().filter(is_kept));
                }
            }
            for (comparisons, whole) in by_decoder.iter_mut().zip(wholes) {
                comparisons.push(whole.in_corpus_tokens(sentence, set.labels_words()));
            }
        }
        Ok(by_decoder)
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
    /// From spans of the model's tokens. If they are `labels`, each must be one token of the corpus.
    fn in_corpus_tokens(self, sentence: &ConstrainedSentence, labels: bool) -> Self {
        let alignment = &sentence.alignment;
        if alignment.is_identity() {
            return self;
        }
        let gold = self.gold.iter().map(|&scored| widened(scored, alignment)).collect();
        let mut comparison = Self { loss: self.loss, gold, ..Self::default() };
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
    workspace: &mut Workspace<f32>,
) -> Result<Comparison> {
    let prepared = decoder.prepared;
    let temperature = prepared.model.temperature();
    let mut emissions = unmasked.to_owned();
    let path = decoder.best_path(fragment, &mut emissions.view_mut(), workspace)?;
    emissions /= temperature;

    let allowed = allowed_tags(fragment, gold, prepared.model.tag_set());
    let loss_of = |emissions: &Array2<f32>| {
        let allowed = SentenceRows::new(allowed.view());
        let workspace = &mut LossWorkspace::default();
        prepared.tempered_crf.sentence_loss(Emissions::new(emissions.view()), allowed, workspace)
    };
    let mut loss = loss_of(&emissions);
    if !loss.is_finite() {
        // Gold tags override the masks and the rules that they break.
        loss = loss_of(&(&unmasked / temperature));
    }

    let posterior = prepared.tempered_crf.posterior(Emissions::new(emissions.view()), workspace);
    let Range { start: first, end } = fragment.tokens;
    let predicted = decoder.scored_spans(fragment, &posterior, &path);
    let probability = |span: Span| match gold.labels[span.label].filter(|_| span.end <= end) {
        None => 0.0,
        Some(label) if !decoder.set.has_tags_for(label) => {
            f64::from(predicted.contains(&(Span { label, ..span }, 1.0)))
        }
        Some(label) => {
            let local = Span { start: span.start - first, end: span.end - first, label };
            prepared.span_tags.probability(decoder.set, &posterior, local)
        }
    };
    let later = &gold.spans[gold.spans.partition_point(|span| span.start < first)..];
    let within = later.iter().take_while(|span| span.start < end);
    let scored_gold = within.map(|&span| (span, probability(span))).collect();
    Ok(Comparison { loss: loss.max(0.0), gold: scored_gold, predicted, ..Comparison::default() })
}

/// Which tags the gold allows each token of the fragment.
fn allowed_tags(fragment: &Fragment, gold: &GoldSentence, set: &TagSet) -> Array2<bool> {
    let Range { start, end } = fragment.tokens;
    let is_left_out =
        |id: &usize| set.tags()[*id] != Tag::OUTSIDE && gold.left_out[set.tags()[*id].label];
    let left_out = Vec::from_iter((0..set.len()).filter(is_left_out));
    let mut allowed = Array2::from_elem((end - start, set.len()), false);
    for (mut row, t) in allowed.rows_mut().into_iter().zip(start..end) {
        // A cut in a very long sentence may fall within a gold span, so the tokens at it are free.
        if (t == start && t > 0) || (t + 1 == end && end < gold.tags.len()) {
            row.fill(true);
        }
        for id in gold.tags.allowed(t) {
            row[id as usize] = true;
            if set.tags()[id as usize] == Tag::OUTSIDE {
                left_out.iter().for_each(|&id| row[id] = true);
            }
        }
    }
    allowed
}
