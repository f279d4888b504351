//! The matrix products of a network: by weights that are packed once, and for weight gradients.

use std::array::from_fn;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::matrix::CACHE_LINE;
use super::start::Start;
use super::tile::{PANEL_VECTORS, multiply_panel};
use super::{Float, Lanes, Matrix, for_each_vector, for_row_blocks, prefetch, row, row_mut, simd};

/// Rows of the left-hand matrix that stay in cache while every panel passes over them.
const BLOCK_ROWS: usize = 48;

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
        if let Start::Bias(bias) = start {
            debug_assert_eq!(bias.len(), c.ncols());
        }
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

    assert_eq!(a.nrows(), b.nrows());
    assert_eq!(c.dim(), (a.ncols(), b.ncols()));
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
        let mut copy = Matrix::default();
        let columns = task * rows..task * rows + c.nrows();
        for top in (0..a.nrows()).step_by(DEPTH) {
            let depth = top..a.nrows().min(top + DEPTH);
            packed.pack(b.slice(s![depth.clone(), ..]));
            let block = a.slice(s![depth, columns.clone()]);
            let mut copy = copy.resize(block.nrows(), odd_lines::<F>(block.ncols()));
            simd!(copy_and_add_rows::<F>(block, copy.view_mut(), sums));
            let block = copy.slice(s![.., ..block.ncols()]);
            let start = if top == 0 { Start::Zero } else { Start::Keep };
            multiply_panels(block.t(), packed.panels.view(), c.view_mut(), start);
        }
    });
}

/// `columns`, rounded up to an odd number of cache lines. A walk down a matrix with that stride
/// uses every set of the cache, where a stride such as 4,096 bytes uses one.
fn odd_lines<F>(columns: usize) -> usize {
    let line = CACHE_LINE / size_of::<F>();
    (columns.div_ceil(line) | 1) * line
}

/// Copies `matrix` to the first columns of `copy`, and adds its rows to `sums`.
#[inline(always)]
fn copy_and_add_rows<F: Float, V: Lanes<F>>(
    matrix: ArrayView2<'_, F>,
    mut copy: ArrayViewMut2<'_, F>,
    sums: &mut [F],
) {
    /// The processor does not foresee a jump to the next row.
    const ROWS_AHEAD: usize = 4;

    for i in 0..matrix.nrows() {
        if i + ROWS_AHEAD < matrix.nrows() {
            prefetch(row(&matrix, i + ROWS_AHEAD));
        }
        let source = row(&matrix, i);
        let target = &mut row_mut(&mut copy, i)[..source.len()];
        let sums = &mut sums[..source.len()];
        for_each_vector(
            source.len(),
            V::N,
            #[inline(always)]
            |range| {
                let term = V::load(&source[range.clone()]);
                term.store(&mut target[range.clone()]);
                (V::load(&sums[range.clone()]) + term).store(&mut sums[range]);
            },
        );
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
