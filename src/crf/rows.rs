//! One sentence's rows of a matrix, wherever they lie.

use ndarray::{ArrayView2, Axis};

use crate::math::Packing;

/// The emissions of one sentence: a row of scores for each token.
pub(crate) type Emissions<'a, F> = Rows<'a, F>;

/// A row for each token of one sentence. The rows of the matrix must be contiguous.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, T> {
    matrix: ArrayView2<'a, T>,
    /// The batch and the sentence's rank in it, unless the matrix is the sentence's alone.
    place: Option<(&'a Packing, usize)>,
}

impl<'a, T: Copy> Rows<'a, T> {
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
        self.place.map_or(self.matrix.nrows(), |(packing, rank)| packing.lengths()[rank])
    }

    #[inline(always)]
    pub(crate) fn row(&self, t: usize) -> &'a [T] {
        let row = self.place.map_or(t, |(packing, rank)| packing.row(rank, t));
        self.matrix.index_axis_move(Axis(0), row).to_slice().expect("rows are contiguous")
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'a [T]> {
        (0..self.len()).map(|t| self.row(t))
    }
}
