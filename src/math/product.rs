//! The matrix products of a network: by weights that are packed once, and for weight gradients.

use std::array::from_fn;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::tile::{PANEL_VECTORS, multiply_panel};
use super::{Float, Lanes, Matrix, for_row_blocks, row, simd};

/// Rows of the left-hand matrix that stay in cache while every panel passes over them.
const BLOCK_ROWS: usize = 48;

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a, F> {
    Zero,
    /// The same row, for every row.
    Bias(&'a [F]),
    /// What the result's matrix holds already.
    Keep,
}

impl<F: Copy> Start<'_, F> {
    #[inline(always)]
    #[expect(clippy::wrong_self_convention, reason = "it reads as `start.from_column(4)`")]
    pub(super) fn from_column(self, column: usize) -> Self {
        match self {
            Self::Bias(bias) => Self::Bias(&bias[column..]),
            other => other,
        }
    }
}

/// The right-hand side of many products, cut into panels of columns that are read in order.
#[derive(Default)]
pub(crate) struct Packed<F> {
    /// A row for each panel.
    panels: Matrix<F>,
    shape: (usize, usize),
}

impl<F: Float> Packed<F> {
    /// Takes a copy of `b`, whose rows or columns must be contiguous.
    pub(crate) fn pack(&mut self, b: ArrayView2<'_, F>) {
        self.shape = b.dim();
        simd!(pack_panels::<F>(b, &mut self.panels));
    }

    /// `c = start + a · self`, on this thread.
    pub(crate) fn multiply(
        &self,
        a: ArrayView2<'_, F>,
        mut c: ArrayViewMut2<'_, F>,
        start: Start<'_, F>,
    ) {
        assert_eq!((a.ncols(), c.ncols()), self.shape);
        assert_eq!(a.nrows(), c.nrows());
        let panels = self.panels.view();
        for first in (0..a.nrows()).step_by(BLOCK_ROWS) {
            let rows = s![first..a.nrows().min(first + BLOCK_ROWS), ..];
            multiply_panels(a.slice(rows), panels, c.slice_mut(rows), start);
        }
    }

    /// `c = start + a · self`, on all threads.
    pub(crate) fn par_multiply(
        &self,
        a: ArrayView2<'_, F>,
        c: ArrayViewMut2<'_, F>,
        start: Start<'_, F>,
    ) {
        for_row_blocks(c, BLOCK_ROWS, |first, c| {
            self.multiply(a.slice(s![first..first + c.nrows(), ..]), c, start)
        });
    }
}

/// `c = aᵀ · b` and `sums = Σ rows of a`, on all threads: the gradients of a weight and its bias,
/// summed over the rows of a batch in their order.
pub(crate) fn transposed_product<F: Float>(
    a: ArrayView2<'_, F>,
    b: ArrayView2<'_, F>,
    mut c: ArrayViewMut2<'_, F>,
    sums: &mut [F],
) {
    /// Rows of `b` that are packed at a time.
    const DEPTH: usize = 128;

    assert_eq!((a.nrows(), a.ncols(), b.ncols()), (b.nrows(), c.nrows(), c.ncols()));
    assert_eq!(sums.len(), a.ncols());
    sums.fill(F::zero());
    if a.nrows() == 0 {
        return c.fill(F::zero());
    }
    // Each task packs `b` for itself, so tasks are as large as still keeps every thread busy.
    let rows = c.nrows().div_ceil(2 * rayon::current_num_threads()).clamp(24, 192);
    let tasks =
        c.axis_chunks_iter_mut(Axis(0), rows).into_par_iter().zip(sums.par_chunks_mut(rows));
    tasks.with_max_len(1).enumerate().for_each(|(task, (mut c, sums))| {
        let mut packed = Packed::default();
        for top in (0..a.nrows()).step_by(DEPTH) {
            let depth = top..a.nrows().min(top + DEPTH);
            packed.pack(b.slice(s![depth.clone(), ..]));
            let a = a.slice(s![depth, task * rows..task * rows + c.nrows()]);
            // This reads `a` row by row, and leaves it in cache for the product's walk down it.
            simd!(add_rows::<F>(a, sums));
            let start = if top == 0 { Start::Zero } else { Start::Keep };
            multiply_panels(a.t(), packed.panels.view(), c.view_mut(), start);
        }
    });
}

#[inline(always)]
fn add_rows<F: Float, V: Lanes<F>>(matrix: ArrayView2<'_, F>, sums: &mut [F]) {
    for i in 0..matrix.nrows() {
        for (sum, term) in sums.chunks_mut(V::N).zip(row(&matrix, i).chunks(V::N)) {
            (V::load(sum) + V::load(term)).store(sum);
        }
    }
}

#[inline(never)]
fn multiply_panels<F: Float>(
    a: ArrayView2<'_, F>,
    panels: ArrayView2<'_, F>,
    c: ArrayViewMut2<'_, F>,
    start: Start<'_, F>,
) {
    #[inline(always)]
    fn kernel<F: Float, V: Lanes<F>>(
        a: ArrayView2<'_, F>,
        panels: ArrayView2<'_, F>,
        mut c: ArrayViewMut2<'_, F>,
        start: Start<'_, F>,
    ) {
        let width = PANEL_VECTORS * V::N;
        for (p, c) in c.axis_chunks_iter_mut(Axis(1), width).enumerate() {
            multiply_panel::<F, V>(a, row(&panels, p), c, start.from_column(p * width));
        }
    }
    simd!(kernel::<F>(a, panels, c, start));
}

#[inline(always)]
fn pack_panels<F: Float, V: Lanes<F>>(b: ArrayView2<'_, F>, panels: &mut Matrix<F>) {
    let width = PANEL_VECTORS * V::N;
    let (depth, columns) = b.dim();
    panels.resize(columns.div_ceil(width), depth * width);
    for (p, panel) in panels.values_mut().chunks_exact_mut((depth * width).max(1)).enumerate() {
        let first = p * width;
        if columns == 1 || b.strides()[1] == 1 {
            for (k, packed) in panel.chunks_exact_mut(width).enumerate() {
                let values = &row(&b, k)[first..];
                for v in 0..PANEL_VECTORS {
                    V::load(values.get(v * V::N..).unwrap_or_default())
                        .store(&mut packed[v * V::N..]);
                }
            }
        } else {
            // Four columns at a time, so that each store fills more of its cache line. Past the last
            // column any finite filler will do: those lanes are never stored.
            let transposed = b.t();
            for j in (0..width).step_by(4) {
                let sources: [&[F]; 4] =
                    from_fn(|i| &row(&transposed, (first + j + i).min(columns - 1))[..depth]);
                for (k, packed) in (0..depth).zip(panel.chunks_exact_mut(width)) {
                    packed[j..j + 4].copy_from_slice(&[
                        sources[0][k],
                        sources[1][k],
                        sources[2][k],
                        sources[3][k],
                    ]);
                }
            }
        }
    }
}
