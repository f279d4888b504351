//! One sentence's rows of a matrix, wherever they lie.

use ndarray::{Array2, ArrayView2, Axis};

use crate::math::{Float, Packing};

/// The emissions of one sentence: a row of scores for each token.
pub(crate) type Emissions<'a, F> = SentenceRows<'a, F>;

/// A row for each token of one sentence. The rows of the matrix must be contiguous.
#[derive(Clone, Copy)]
pub(crate) struct SentenceRows<'a, T> {
    matrix: ArrayView2<'a, T>,
    /// The batch and the sentence's rank in it, unless the matrix is the sentence's alone.
    place: Option<(&'a Packing, usize)>,
}

impl<'a, T: Copy> SentenceRows<'a, T> {
    /// All the rows of `matrix`.
    pub(crate) fn new(matrix: ArrayView2<'a, T>) -> Self {
        Self { matrix, place: None }
    }

    /// The rows of the sentence of rank `rank` in a packed batch.
    pub(crate) fn packed(matrix: ArrayView2<'a, T>, packing: &'a Packing, rank: usize) -> Self {
        Self { matrix, place: Some((packing, rank)) }
    }

    /// The number of tokens.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self.place {
            Some((packing, rank)) => packing.lengths()[rank],
            None => self.matrix.nrows(),
        }
    }

    #[inline(always)]
    pub(crate) fn row(&self, t: usize) -> &'a [T] {
        let row = match self.place {
            Some((packing, rank)) => packing.row(rank, t),
            None => t,
        };
        self.matrix.index_axis_move(Axis(0), row).to_slice().expect("rows are contiguous")
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'a [T]> {
        (0..self.len()).map(|t| self.row(t))
    }
}

impl<F: Float> SentenceRows<'_, F> {
    /// A copy in `f64`.
    pub(super) fn to_f64(self) -> Array2<f64> {
        Array2::from_shape_fn((self.len(), self.matrix.ncols()), |(t, j)| self.row(t)[j].wide())
    }
}
