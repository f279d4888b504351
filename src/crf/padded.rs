//! A vector times a square matrix: the one step that every recurrence repeats.

use ndarray::ArrayView2;

use crate::math::{Float, Lanes, Matrix};

/// The lanes of the widest vector.
const LANES: usize = 16;
/// Columns that are stored together, so that a large matrix is read in order.
const PANEL: usize = 4 * LANES;

/// The length of a row of `tags` values, filled up to whole vectors.
pub(super) fn padded(tags: usize) -> usize {
    tags.next_multiple_of(LANES)
}

/// A matrix over pairs of tags, laid out for SIMD.
pub(super) struct PaddedMatrix<F> {
    panels: Matrix<F>,
    tags: usize,
    width: usize,
}

impl<F: Float> PaddedMatrix<F> {
    /// A copy of `matrix`, with `filler` in the columns past its last.
    pub(super) fn new(matrix: ArrayView2<'_, F>, filler: F) -> Self {
        let tags = matrix.nrows();
        let width = padded(tags).min(PANEL);
        let mut panels = Matrix::default();
        panels.resize(tags.div_ceil(PANEL) * tags, width);
        for (r, row) in panels.values_mut().chunks_exact_mut(width).enumerate() {
            let i = r % tags;
            let first_column = r / tags * PANEL;
            for (j, value) in (first_column..).zip(row) {
                *value = matrix.get((i, j)).copied().unwrap_or(filler);
            }
        }
        Self { panels, tags, width }
    }

    /// `out[j] = Σᵢ x[i] · matrix[i, j]`. `out` is [`padded`].
    #[inline(always)]
    pub(super) fn sum_of_products<V: Lanes<F>>(&self, x: &[F], out: &mut [F]) {
        self.reduce::<V, false>(x, out);
    }

    /// `out[j] = maxᵢ x[i] + matrix[i, j]`. `out` is [`padded`].
    #[inline(always)]
    pub(super) fn max_of_sums<V: Lanes<F>>(&self, x: &[F], out: &mut [F]) {
        self.reduce::<V, true>(x, out);
    }

    #[inline(always)]
    fn reduce<V: Lanes<F>, const MAX: bool>(&self, x: &[F], out: &mut [F]) {
        for first in (0..self.tags).step_by(4 * V::N) {
            match (self.tags - first).div_ceil(V::N) {
                1 => self.reduce_columns::<V, MAX, 1>(x, first, out),
                2 => self.reduce_columns::<V, MAX, 2>(x, first, out),
                3 => self.reduce_columns::<V, MAX, 3>(x, first, out),
                _ => self.reduce_columns::<V, MAX, 4>(x, first, out),
            }
        }
    }

    /// `VECTORS` vectors of the result, from column `first` on.
    #[inline(always)]
    fn reduce_columns<V: Lanes<F>, const MAX: bool, const VECTORS: usize>(
        &self,
        x: &[F],
        first: usize,
        out: &mut [F],
    ) {
        let columns = first % PANEL..first % PANEL + VECTORS * V::N;
        let mut rows = &self.panels.values()[first / PANEL * self.tags * self.width..];
        // Even and odd rows are reduced apart, so that neither waits for the other.
        let mut even = [V::of(if MAX { f64::NEG_INFINITY } else { 0.0 }); VECTORS];
        let mut odd = even;
        let (pairs, last) = x[..self.tags].as_chunks();
        for &[x_even, x_odd] in pairs {
            let (both, rest) = rows.split_at(2 * self.width);
            let (row_even, row_odd) = both.split_at(self.width);
            accumulate::<F, V, MAX>(&mut even, x_even, &row_even[columns.clone()]);
            accumulate::<F, V, MAX>(&mut odd, x_odd, &row_odd[columns.clone()]);
            rows = rest;
        }
        if let &[x] = last {
            accumulate::<F, V, MAX>(&mut even, x, &rows[columns]);
        }
        let out = &mut out[first..][..VECTORS * V::N];
        for v in 0..VECTORS {
            let both = if MAX { even[v].max(odd[v]) } else { even[v] + odd[v] };
            both.store(&mut out[v * V::N..]);
        }
    }
}

/// `results = max(results, x + row)`, or `results += x · row`.
#[inline(always)]
fn accumulate<F: Float, V: Lanes<F>, const MAX: bool>(results: &mut [V], x: F, row: &[F]) {
    let x = V::splat(x);
    for (v, result) in results.iter_mut().enumerate() {
        let entry = V::load(&row[v * V::N..][..V::N]);
        *result = if MAX { result.max(x + entry) } else { x.mul_add(entry, *result) };
    }
}
