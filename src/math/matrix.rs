//! Reusable storage for a matrix, and row-wise helpers over `ndarray` views.

use ndarray::{ArrayRef2, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::Float;

pub(super) const CACHE_LINE: usize = 64;

/// A row-major matrix that starts on a cache line, and whose storage only grows.
#[derive(Default)]
pub(crate) struct Matrix<F> {
    storage: Vec<F>,
    start: usize,
    shape: (usize, usize),
}

impl<F: Float> Matrix<F> {
    /// Gives the matrix a new shape. Its values are then whatever the storage held.
    pub(crate) fn resize(&mut self, rows: usize, columns: usize) -> ArrayViewMut2<'_, F> {
        if self.start + rows * columns > self.storage.len() {
            // Headroom, so that slowly growing batches do not allocate each time.
            self.storage = vec![F::zero(); rows * columns * 9 / 8 + CACHE_LINE];
            self.start = self.storage.as_ptr().align_offset(CACHE_LINE);
        }
        self.shape = (rows, columns);
        self.view_mut()
    }

    /// Gives the matrix a new shape, and fills it with 0.
    pub(crate) fn zeros(&mut self, rows: usize, columns: usize) -> ArrayViewMut2<'_, F> {
        self.resize(rows, columns);
        self.values_mut().fill(F::zero());
        self.view_mut()
    }

    pub(crate) fn values(&self) -> &[F] {
        &self.storage[self.start..][..self.shape.0 * self.shape.1]
    }

    pub(crate) fn values_mut(&mut self) -> &mut [F] {
        &mut self.storage[self.start..][..self.shape.0 * self.shape.1]
    }

    pub(crate) fn view(&self) -> ArrayView2<'_, F> {
        ArrayView2::from_shape(self.shape, self.values()).expect("storage fits the shape")
    }

    pub(crate) fn view_mut(&mut self) -> ArrayViewMut2<'_, F> {
        ArrayViewMut2::from_shape(self.shape, self.values_mut()).expect("storage fits the shape")
    }
}

/// Row `i` of a matrix whose rows are contiguous.
#[inline(always)]
pub(crate) fn row<F>(matrix: &ArrayRef2<F>, i: usize) -> &[F] {
    matrix.row(i).to_slice().expect("rows are contiguous")
}

/// Row `i` of a matrix whose rows are contiguous.
#[inline(always)]
pub(crate) fn row_mut<F>(matrix: &mut ArrayRef2<F>, i: usize) -> &mut [F] {
    matrix.row_mut(i).into_slice().expect("rows are contiguous")
}

/// `sum += term`. The term may go on past the sum's end.
#[inline(always)]
pub(crate) fn add_to<F: Float>(sum: &mut [F], term: &[F]) {
    debug_assert!(term.len() >= sum.len(), "the term is short");
    for (sum, &term) in sum.iter_mut().zip(term) {
        *sum += term;
    }
}

/// Calls `job(first row, block)` on blocks of `rows` rows, in parallel if there are several.
pub(crate) fn for_row_blocks<F: Float>(
    mut matrix: ArrayViewMut2<'_, F>,
    rows: usize,
    job: impl Fn(usize, ArrayViewMut2<'_, F>) + Sync,
) {
    if matrix.nrows() <= rows {
        return job(0, matrix);
    }
    let blocks = matrix.axis_chunks_iter_mut(Axis(0), rows).into_par_iter();
    blocks.with_max_len(1).enumerate().for_each(|(i, block)| job(i * rows, block));
}
