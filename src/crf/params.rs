//! The scores of a CRF, made ready for its recurrences.

use std::sync::OnceLock;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::exponentials::ExpTransitions;
use super::rows::Emissions;
use super::transposed::TransposedTransitions;
use crate::math::Float;

/// Transition, start and end scores. Each table that derives from them is built on first use.
pub(crate) struct CrfParams<F> {
    /// `A[from, to]`
    pub(crate) transitions: Array2<F>,
    pub(crate) start: Array1<F>,
    pub(crate) end: Array1<F>,
    /// Whether every score is finite or minus infinity.
    pub(crate) valid: bool,
    exponentials: OnceLock<ExpTransitions<F>>,
    transposed: OnceLock<TransposedTransitions<F>>,
    in_f64: OnceLock<Box<CrfParams<f64>>>,
}

/// Whether `x` is finite or minus infinity.
pub(crate) fn is_score<F: Float>(x: F) -> bool {
    x < F::infinity()
}

impl<F: Float> CrfParams<F> {
    pub(crate) fn new(
        transitions: ArrayView2<'_, F>,
        start: ArrayView1<'_, F>,
        end: ArrayView1<'_, F>,
    ) -> Self {
        let tags = start.len();
        assert!(tags > 0 && transitions.dim() == (tags, tags) && end.len() == tags);
        Self {
            valid: transitions.iter().chain(start).chain(end).all(|&x| is_score(x)),
            transitions: transitions.as_standard_layout().into_owned(),
            start: start.iter().copied().collect(),
            end: end.iter().copied().collect(),
            exponentials: OnceLock::new(),
            transposed: OnceLock::new(),
            in_f64: OnceLock::new(),
        }
    }

    /// A CRF with `change` applied to each score.
    pub(super) fn map<G: Float>(&self, change: impl Fn(F) -> G) -> CrfParams<G> {
        let transitions = self.transitions.mapv(&change);
        let start = self.start.mapv(&change);
        let end = self.end.mapv(&change);
        CrfParams::new(transitions.view(), start.view(), end.view())
    }

    pub(crate) fn tags(&self) -> usize {
        self.start.len()
    }

    /// score(y) = start[y₀] + Σₜ E[t, yₜ] + Σₜ A[yₜ₋₁, yₜ] + end[y_last]
    pub(crate) fn path_score(&self, emissions: Emissions<'_, F>, path: &[u32]) -> f64 {
        let (Some(&first), Some(&last)) = (path.first(), path.last()) else {
            return 0.0;
        };
        let mut score = self.start[first as usize].wide() + emissions.row(0)[first as usize].wide();
        for t in 1..path.len() {
            let from = path[t - 1] as usize;
            let to = path[t] as usize;
            score += self.transitions[[from, to]].wide() + emissions.row(t)[to].wide();
        }
        score + self.end[last as usize].wide()
    }

    /// The scores as forward-backward reads them.
    pub(super) fn exponentials(&self) -> &ExpTransitions<F> {
        self.exponentials
            .get_or_init(|| ExpTransitions::new(&self.transitions, &self.start, &self.end))
    }

    /// The scores as Viterbi reads them.
    pub(super) fn transposed(&self) -> &TransposedTransitions<F> {
        self.transposed
            .get_or_init(|| TransposedTransitions::new(&self.transitions, &self.start, &self.end))
    }

    /// The same scores in `f64`.
    pub(super) fn in_f64(&self) -> &CrfParams<f64> {
        self.in_f64.get_or_init(|| Box::new(self.map(F::wide)))
    }
}

impl<F: Float> Clone for CrfParams<F> {
    fn clone(&self) -> Self {
        self.map(|score| score)
    }
}
