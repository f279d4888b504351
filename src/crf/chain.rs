//! The scores of a CRF, made ready for its recurrences.

use std::cell::RefCell;
use std::sync::OnceLock;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::Emissions;
use super::scaled::Weights;
use super::viterbi::Arrivals;
use crate::math::{Float, Matrix};

/// Transition, start and end scores. Each table that derives from them is built on first use.
pub(crate) struct CrfParams<F> {
    /// `A[from, to]`
    pub(crate) transitions: Array2<F>,
    pub(crate) start: Array1<F>,
    pub(crate) end: Array1<F>,
    /// Whether every score is finite or minus infinity.
    pub(crate) valid: bool,
    weights: OnceLock<Weights<F>>,
    arrivals: OnceLock<Arrivals<F>>,
    wide: OnceLock<Box<CrfParams<f64>>>,
}

/// The memory that the recurrences of one thread reuse. It only grows.
#[derive(Default)]
pub(crate) struct Workspace<F> {
    /// What a forward pass keeps of each token.
    pub(super) left: Matrix<F>,
    /// What a backward pass keeps of each token.
    pub(super) right: Matrix<F>,
    /// `left` and `right` in log space.
    pub(super) log_left: Matrix<f64>,
    pub(super) log_right: Matrix<f64>,
    /// γ, where it is asked for.
    pub(super) marginals: Matrix<F>,
    /// c, for each token.
    pub(super) scales: Vec<f64>,
    /// Padded rows for the step at hand.
    pub(super) step: Matrix<F>,
    /// The masses of a span's tags, at two tokens.
    pub(super) masses: RefCell<[Vec<f64>; 2]>,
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
            weights: OnceLock::new(),
            arrivals: OnceLock::new(),
            wide: OnceLock::new(),
        }
    }

    pub(crate) fn tags(&self) -> usize {
        self.start.len()
    }

    pub(crate) fn transitions(&self) -> ArrayView2<'_, F> {
        self.transitions.view()
    }

    pub(crate) fn end(&self) -> ArrayView1<'_, F> {
        self.end.view()
    }

    /// score(y) = start[y₀] + Σₜ E[t, yₜ] + Σₜ A[yₜ₋₁, yₜ] + end[y_last]
    pub(crate) fn path_score(&self, emissions: Emissions<'_, F>, path: &[u32]) -> f64 {
        let (mut score, mut previous) = (0.0, None);
        for (row, &tag) in emissions.iter().zip(path) {
            let j = tag as usize;
            let arrival = previous.map_or(self.start[j], |i| self.transitions[[i, j]]);
            score += arrival.wide() + row[j].wide();
            previous = Some(j);
        }
        score + previous.map_or(0.0, |i| self.end[i].wide())
    }

    pub(super) fn weights(&self) -> &Weights<F> {
        self.weights.get_or_init(|| Weights::new(self))
    }

    pub(super) fn arrivals(&self) -> &Arrivals<F> {
        self.arrivals.get_or_init(|| Arrivals::new(self))
    }

    /// The same scores in `f64`.
    pub(super) fn wide(&self) -> &CrfParams<f64> {
        self.wide.get_or_init(|| {
            let (start, end) = (self.start.mapv(F::wide), self.end.mapv(F::wide));
            Box::new(CrfParams::new(
                self.transitions.mapv(F::wide).view(),
                start.view(),
                end.view(),
            ))
        })
    }
}
