//! A CRF's scores by the tag that they lead to, as Viterbi reads them.

use ndarray::{Array1, Array2, Axis, concatenate};

use super::padded::{PaddedMatrix, padded};
use crate::math::{Float, row};

pub(super) struct TransposedTransitions<F> {
    /// A, laid out for `maxᵢ δ[i] + A[i, ·]`.
    pub(super) padded: PaddedMatrix<F>,
    /// Padded with minus infinity.
    pub(super) start: Vec<F>,
    /// Aᵀ, and then the end scores: the end is one more tag to arrive at.
    columns: Array2<F>,
}

impl<F: Float> TransposedTransitions<F> {
    pub(super) fn new(transitions: &Array2<F>, start: &Array1<F>, end: &Array1<F>) -> Self {
        let columns = concatenate![Axis(0), transitions.t(), end.view().insert_axis(Axis(0))];
        let mut start = start.to_vec();
        start.resize(padded(end.len()), F::neg_infinity());
        Self {
            padded: PaddedMatrix::new(transitions.view(), F::neg_infinity()),
            start,
            columns: columns.as_standard_layout().into_owned(),
        }
    }

    pub(super) fn tags(&self) -> usize {
        self.columns.ncols()
    }

    /// `A[·, j]`
    pub(super) fn arriving_at(&self, j: usize) -> &[F] {
        row(&self.columns, j)
    }

    pub(super) fn end(&self) -> &[F] {
        row(&self.columns, self.tags())
    }
}
