//! From the emissions of a fragment to its best path and the probabilities around it.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2};

use super::constraints::{self, Constraint, Label, touching};
use super::fragments::Fragment;
use super::input::TagOptions;
use super::masks;
use super::prepared::PreparedModel;
use crate::crf::{Emissions, Path, Posterior, Workspace};
use crate::error::{Error, Result};
use crate::redaction::type_probabilities;
use crate::tags::{Span, TagSet};
use crate::wording::{counted, excerpt};

/// A span, by the tokens of its sentence, and its probability.
pub(super) type Scored = (Span, f64);

/// What is known of a fragment.
pub(super) struct Decoded {
    pub path: Vec<u32>,
    pub spans: Vec<Scored>,
    /// The best paths: the log probability and the spans of each.
    pub nbest: Vec<(f64, Vec<Scored>)>,
    /// By token and then by tag, if they were asked for.
    pub marginals: Vec<f32>,
    /// 0 unless it was asked for.
    pub entropy: f64,
    /// As `[token, type]`, if what to hide was asked for. Pins and rules have no say in them, so that
    /// they are as they were for the dev set.
    pub type_probabilities: Array2<f32>,
}

#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    pub prepared: &'a PreparedModel,
    /// The model's tags, with the labels of its rules.
    pub set: &'a TagSet,
    /// What the best path gains for each token with each tag.
    pub recall_bonus: Option<&'a [f32]>,
}

impl Decoder<'_> {
    fn set(&self) -> &TagSet {
        self.set
    }

    pub fn decode(
        &self,
        fragment: &Fragment,
        mut emissions: ArrayViewMut2<f32>,
        options: &TagOptions,
        workspace: &mut Workspace<f32>,
    ) -> Result<Decoded> {
        let is_constrained = !touching(&fragment.sentence.constraints, &fragment.tokens).is_empty();
        let mut type_probabilities = None;
        if options.hidden && is_constrained {
            type_probabilities = Some(self.unconstrained(fragment, emissions.view(), workspace));
        }
        let path = self.best_path(fragment, &mut emissions, workspace)?;
        let mut nbest = Vec::new();
        if options.nbest > 0 {
            let scores = Emissions::new(emissions.view());
            nbest = self.prepared.crf.nbest(scores, options.nbest, workspace);
        }

        // Only now, so that not even rounding lets the temperature change a path.
        let temperature = self.prepared.model.temperature();
        emissions /= temperature;
        let scores = Emissions::new(emissions.view());
        let keeps_marginals = options.hidden && !is_constrained;
        let posterior =
            self.prepared.tempered_crf.forward_backward(scores, workspace, keeps_marginals);
        if keeps_marginals {
            type_probabilities = Some(self.by_type(&posterior));
        }
        let reading = |path: &Path| {
            let log_probability = path.score / f64::from(temperature) - posterior.log_z();
            (log_probability.min(0.0), self.scored_spans(fragment, &posterior, &path.tags))
        };
        let mut marginals = Vec::new();
        if options.marginals {
            let cells = ndarray::indices(emissions.dim()).into_iter();
            marginals.extend(cells.map(|(t, tag)| posterior.marginal(t, tag).min(1.0) as f32));
        }
        Ok(Decoded {
            spans: self.scored_spans(fragment, &posterior, &path),
            nbest: nbest.iter().map(reading).collect(),
            marginals,
            entropy: if options.entropy { posterior.entropy().max(0.0) } else { 0.0 },
            type_probabilities: type_probabilities.unwrap_or_default(),
            path,
        })
    }

    /// The probability of each type at each token, with the masks alone.
    fn unconstrained(
        &self,
        fragment: &Fragment,
        emissions: ArrayView2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Array2<f32> {
        let mut emissions = &emissions / self.prepared.model.temperature();
        let masks = &fragment.sentence.masks;
        masks::apply(masks, self.set, fragment.tokens.start, &mut emissions.view_mut());
        let emissions = Emissions::new(emissions.view());
        self.by_type(&self.prepared.tempered_crf.forward_backward(emissions, workspace, true))
    }

    fn by_type(&self, posterior: &Posterior<f32>) -> Array2<f32> {
        type_probabilities(self.prepared.model.tag_set(), posterior.marginals())
    }

    /// Applies the masks and constraints of the fragment to its emissions, and finds the best path.
    pub fn best_path(
        &self,
        fragment: &Fragment,
        emissions: &mut ArrayViewMut2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Result<Vec<u32>> {
        self.constrain(
            fragment,
            touching(&fragment.sentence.constraints, &fragment.tokens),
            emissions,
        );
        let viterbi = |emissions: ArrayView2<f32>| self.viterbi(emissions, workspace);
        masks::best_path(
            &fragment.sentence.masks,
            self.set(),
            fragment.tokens.start,
            emissions,
            viterbi,
        )
        .ok_or_else(|| self.no_path(fragment))
    }

    fn viterbi(
        &self,
        emissions: ArrayView2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Option<Vec<u32>> {
        let crf = &self.prepared.crf;
        let best = match self.recall_bonus {
            None => crf.viterbi(Emissions::new(emissions), workspace),
            Some(bonus) => {
                let with_bonus = &emissions + &ArrayView1::from(bonus);
                crf.viterbi(Emissions::new(with_bonus.view()), workspace)
            }
        };
        best.map(|best| best.tags)
    }

    /// The spans of a path through the fragment, each with its probability, and those of a type that
    /// only a rule has.
    pub fn scored_spans(
        &self,
        fragment: &Fragment,
        posterior: &Posterior<f32>,
        path: &[u32],
    ) -> Vec<Scored> {
        let first = fragment.tokens.start;
        let score = |span: Span| {
            let placed = Span { start: first + span.start, end: first + span.end, ..span };
            (placed, self.prepared.span_tags.probability(self.set(), posterior, span))
        };
        let mut spans = Vec::from_iter(self.set().spans(path).into_iter().map(score));
        for Constraint { tokens, label, .. } in
            touching(&fragment.sentence.constraints, &fragment.tokens)
        {
            if let (&Label::Span(own), true) = (label, label.is_untagged(self.set)) {
                spans.push((Span { start: tokens.start, end: tokens.end, label: own }, 1.0));
            }
        }
        spans.sort_by_key(|(span, _)| span.start);
        spans
    }

    fn constrain(
        &self,
        fragment: &Fragment,
        constraints: &[Constraint],
        emissions: &mut ArrayViewMut2<f32>,
    ) {
        masks::apply(&fragment.sentence.masks, self.set(), fragment.tokens.start, emissions);
        constraints::apply(constraints, self.set(), fragment.tokens.start, emissions);
    }

    /// Names the first constraint that leaves no path, and the one before it if they fail only
    /// together.
    fn no_path(&self, fragment: &Fragment) -> Error {
        let length = fragment.tokens.len();
        let can_be_met = |constraints: &[Constraint]| {
            let mut emissions = Array2::zeros((length, self.set().len()));
            self.constrain(fragment, constraints, &mut emissions.view_mut());
            self.viterbi(emissions.view(), &mut Workspace::default()).is_some()
        };
        let name = |Constraint { tokens, label, .. }: &Constraint| {
            let sentence = &fragment.sentence.tokens;
            let bytes = sentence.range(tokens.start).start..sentence.range(tokens.end - 1).end;
            format!("{} as {:?}", excerpt(&sentence.text()[bytes]), label.name(self.set()))
        };
        let all = touching(&fragment.sentence.constraints, &fragment.tokens).iter();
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
