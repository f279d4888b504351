//! A model's CRFs, one for each level, and the spans that they find with no pins or rules.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

use super::masks;
use super::span_tags::SpanTags;
use crate::corpus::Sentence;
use crate::crf::{CrfParams, Emissions, Workspace};
use crate::model::Model;
use crate::redaction::type_probabilities;
use crate::tags::Span;
use crate::text::Alignment;

pub(crate) struct Crfs {
    model: Model,
    /// The scores that choose a path.
    pub plain: Vec<CrfParams<f32>>,
    /// The same over the temperature, which give probabilities.
    pub tempered: Vec<CrfParams<f32>>,
    pub span_tags: SpanTags,
}

impl Crfs {
    pub fn new(model: &Model) -> Self {
        Self {
            model: model.clone(),
            plain: model.crfs(1.0),
            tempered: model.crfs(model.temperature()),
            span_tags: SpanTags::new(model.tag_set()),
        }
    }

    /// The spans of a sentence in the model's own tokens. Its masks are put on `emissions`.
    pub fn spans(
        &self,
        sentence: &Sentence,
        mut emissions: ArrayViewMut2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Option<Vec<Span>> {
        let set = self.model.tag_set();
        let masks = masks::find(sentence, &Alignment::default(), &self.model, set.labels_words());
        let mut found = Vec::new();
        for (level, crf) in self.plain.iter().enumerate() {
            let own = &mut emissions.slice_mut(s![.., self.model.head().columns(level)]);
            masks::apply(&masks, set, 0, own);
            let path = masks::best_path(&masks, set, 0, own, |emissions| {
                crf.viterbi(Emissions::new(emissions), workspace).map(|best| best.tags)
            })?;
            let spans = set.spans(&path);
            if set.nesting().is_flat() {
                return Some(spans);
            }
            let probabilities = self.level_probabilities(level, own.view(), &spans, workspace);
            found.extend(spans.into_iter().zip(probabilities));
        }
        Some(set.nesting().merge(found, |_| false).into_iter().map(|(span, _)| span).collect())
    }

    /// For each span, its probability at the level where that is highest.
    pub fn probabilities(
        &self,
        emissions: ArrayView2<f32>,
        spans: &[Span],
        workspace: &mut Workspace<f32>,
    ) -> Vec<f64> {
        let mut highest = vec![0.0_f64; spans.len()];
        for level in 0..self.plain.len() {
            let own = self.model.head().of_level(emissions, level);
            let probabilities = self.level_probabilities(level, own, spans, workspace);
            highest.iter_mut().zip(probabilities).for_each(|(most, own)| *most = most.max(own));
        }
        highest
    }

    /// For each span, its probability by the `emissions` of one level.
    pub fn level_probabilities(
        &self,
        level: usize,
        emissions: ArrayView2<f32>,
        spans: &[Span],
        workspace: &mut Workspace<f32>,
    ) -> Vec<f64> {
        let emissions = &emissions / self.model.temperature();
        let posterior = self.tempered[level].posterior(Emissions::new(emissions.view()), workspace);
        let set = self.model.tag_set();
        spans.iter().map(|&span| self.span_tags.probability(set, &posterior, span)).collect()
    }

    /// `[token, type]`: the probability of each type, at the level where it is highest.
    pub fn type_probabilities(
        &self,
        emissions: ArrayView2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Array2<f32> {
        let of_level = |(level, crf): (usize, &CrfParams<f32>)| {
            let own = &self.model.head().of_level(emissions, level) / self.model.temperature();
            let posterior = crf.forward_backward(Emissions::new(own.view()), workspace, true);
            type_probabilities(self.model.tag_set(), posterior.marginals())
        };
        self.tempered.iter().enumerate().map(of_level).reduce(highest).expect("there is a level")
    }
}

/// The higher of the two at each place.
pub(super) fn highest(mut one: Array2<f32>, other: Array2<f32>) -> Array2<f32> {
    one.zip_mut_with(&other, |one, &other| *one = one.max(other));
    one
}
