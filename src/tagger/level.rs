//! One level of a fragment: from its emissions to its best path and the probabilities around it.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2};

use super::constraints::{self, Constraint};
use super::fragments::Fragment;
use super::masks;
use super::span_tags::SpanTags;
use crate::crf::{CrfParams, Emissions, Posterior, Workspace};
use crate::error::{Error, Result};
use crate::tags::{Span, TagSet};
use crate::wording::{counted, excerpt};

/// A span, by the tokens of its sentence, and its probability.
pub(super) type Scored = (Span, f64);

pub(super) struct Level<'a> {
    pub fragment: &'a Fragment<'a>,
    /// The pins and matches that this level must follow, in order.
    pub constraints: &'a [Constraint],
    pub crf: &'a CrfParams<f32>,
    pub tempered_crf: &'a CrfParams<f32>,
    pub set: &'a TagSet,
    pub span_tags: &'a SpanTags,
    /// What the best path gains for each token with each tag.
    pub recall_bonus: Option<&'a [f32]>,
}

/// The spans of a path, and the probabilities of the fragment's gap fillers.
#[derive(Default)]
pub(super) struct Found {
    pub spans: Vec<Scored>,
    pub fillers: Vec<f64>,
}

impl Level<'_> {
    /// Applies the masks and constraints to the emissions, and finds the best path.
    pub fn best_path(
        &self,
        emissions: &mut ArrayViewMut2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Result<Vec<u32>> {
        self.constrain(self.constraints, emissions);
        let viterbi = |emissions: ArrayView2<f32>| self.viterbi(emissions, workspace);
        let Fragment { sentence, tokens, .. } = self.fragment;
        masks::best_path(&sentence.masks, self.set, tokens.start, emissions, viterbi)
            .ok_or_else(|| self.no_path())
    }

    fn viterbi(
        &self,
        emissions: ArrayView2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Option<Vec<u32>> {
        let best = match self.recall_bonus {
            None => self.crf.viterbi(Emissions::new(emissions), workspace),
            Some(bonus) => {
                let with_bonus = &emissions + &ArrayView1::from(bonus);
                self.crf.viterbi(Emissions::new(with_bonus.view()), workspace)
            }
        };
        best.map(|best| best.tags)
    }

    pub fn found(&self, posterior: &Posterior<f32>, path: &[u32]) -> Found {
        let first = self.fragment.tokens.start;
        let score = |span: Span| {
            let placed = Span { start: first + span.start, end: first + span.end, ..span };
            (placed, self.probability(posterior, placed))
        };
        Found {
            spans: self.set.spans(path).into_iter().map(score).collect(),
            fillers: self
                .fragment
                .fillers()
                .map(|span| self.probability(posterior, span))
                .collect(),
        }
    }

    /// That of a span within the fragment, which counts the tokens of the sentence.
    pub fn probability(&self, posterior: &Posterior<f32>, span: Span) -> f64 {
        if !self.set.has_tags_for(span.label) {
            return 0.0;
        }
        let first = self.fragment.tokens.start;
        let local = Span { start: span.start - first, end: span.end - first, ..span };
        self.span_tags.probability(self.set, posterior, local)
    }

    fn constrain(&self, constraints: &[Constraint], emissions: &mut ArrayViewMut2<f32>) {
        let Fragment { sentence, tokens, .. } = self.fragment;
        masks::apply(&sentence.masks, self.set, tokens.start, emissions);
        constraints::apply(constraints, self.set, tokens.start, emissions);
    }

    /// Names the first constraint that leaves no path, and the one before it if they fail only
    /// together.
    fn no_path(&self) -> Error {
        let fragment = self.fragment;
        let length = fragment.tokens.len();
        let can_be_met = |constraints: &[Constraint]| {
            let mut emissions = Array2::zeros((length, self.set.len()));
            self.constrain(constraints, &mut emissions.view_mut());
            self.viterbi(emissions.view(), &mut Workspace::default()).is_some()
        };
        let name = |Constraint { tokens, label, .. }: &Constraint| {
            let sentence = &fragment.sentence.tokens;
            let bytes = sentence.range(tokens.start).start..sentence.range(tokens.end - 1).end;
            format!("{} as {:?}", excerpt(&sentence.text()[bytes]), label.name(self.set))
        };
        let all = self.constraints.iter();
        let forced: Vec<Constraint> = all.filter(|c| c.weight.is_none()).cloned().collect();
        let counts: Vec<usize> = (0..=forced.len()).collect();
        let fault = match counts.partition_point(|&count| can_be_met(&forced[..count])) {
            0 => format!("the model's tags cannot make a sentence of {}", counted(length, "token")),
            count if count > forced.len() => "the model's scores are not finite".to_owned(),
            count if count > 1 && can_be_met(&forced[count - 1..count]) => {
                let [before, last] = [count - 2, count - 1].map(|i| name(&forced[i]));
                format!("the model's tags cannot spell {last} after {before}")
            }
            count => format!("the model's tags cannot spell {}", name(&forced[count - 1])),
        };
        Error::NoPath(format!("no legal path exists: {fault}"))
    }
}
