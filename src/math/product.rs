//! Matrix products by a right-hand side that is packed once.
#![allow(unsafe_code)]

use std::array::from_fn;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};

use super::bf16::{OfPairs, pair_columns, pair_rows};
use super::prefetch::prefetch_ahead;
use super::start::Start;
use super::tile::{MultiplyAdd, OfNumbers, PANEL_VECTORS, multiply_panel};
use super::{Factors, Float, Lanes, Matrix, for_row_blocks, row, simd};

/// Rows of the left-hand matrix that stay in cache while every panel passes over them.
const BLOCK_ROWS: usize = 48;

/// The right-hand side of many products, cut into panels of columns that are read in order.
#[derive(Default)]
pub(crate) struct Packed<F> {
    /// A row for each panel.
    panels: Matrix<F>,
    shape: (usize, usize),
    factors: Factors,
}

impl<F: Float> Packed<F> {
    /// Takes a copy of `b`, whose rows or columns must be contiguous.
    pub(crate) fn pack(&mut self, b: ArrayView2<'_, F>) {
        self.pack_as(Factors::Unrounded, b);
    }

    /// The same, for products of such `factors`. In bfloat16, the rows of their `a` must be contiguous.
    pub(crate) fn pack_as(&mut self, factors: Factors, b: ArrayView2<'_, F>) {
        (self.shape, self.factors) = (b.dim(), factors);
        simd!(pack_panels::<F>(b, factors, &mut self.panels));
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
        let mut pairs = Matrix::default();
        for first in (0..a.nrows()).step_by(BLOCK_ROWS) {
            let rows = s![first..a.nrows().min(first + BLOCK_ROWS), ..];
            let mut a = a.slice(rows);
            if self.factors == Factors::Bf16 {
                simd!(pair_columns::<F>(a, &mut pairs));
                a = pairs.view();
            }
            self.multiply_prepared(a, c.slice_mut(rows), start);
        }
    }

    /// The same for a few rows, which in bfloat16 are in pairs already.
    #[inline(never)]
    pub(super) fn multiply_prepared(
        &self,
        a: ArrayView2<'_, F>,
        c: ArrayViewMut2<'_, F>,
        start: Start<'_, F>,
    ) {
        let panels = self.panels.view();
        match self.factors {
            Factors::Unrounded => simd!(multiply_panels::<F, OfNumbers>(a, panels, c, start)),
            #[cfg(target_arch = "x86_64")]
            Factors::Bf16 if const { F::SPECIALISED } && super::has_bf16() => {
                // SAFETY: the processor has these instructions.
                unsafe { multiply_on_avx512_bf16(a, panels, c, start) }
            }
            Factors::Bf16 => simd!(multiply_panels::<F, OfPairs>(a, panels, c, start)),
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

#[inline(always)]
fn multiply_panels<F: Float, V: Lanes<F>, M: MultiplyAdd>(
    a: ArrayView2<'_, F>,
    panels: ArrayView2<'_, F>,
    mut c: ArrayViewMut2<'_, F>,
    start: Start<'_, F>,
) {
    let width = PANEL_VECTORS * V::N;
    for (p, c) in c.axis_chunks_iter_mut(Axis(1), width).enumerate() {
        multiply_panel::<F, V, M>(a, row(&panels, p), c, start.from_column(p * width));
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bf16,avx512bw,avx512dq,avx512vl")]
#[expect(deprecated, reason = "this function has the instruction set")]
fn multiply_on_avx512_bf16<F: Float>(
    a: ArrayView2<'_, F>,
    panels: ArrayView2<'_, F>,
    c: ArrayViewMut2<'_, F>,
    start: Start<'_, F>,
) {
    multiply_panels::<F, F::Avx512, super::bf16::Vdpbf16ps>(a, panels, c, start);
}

#[inline(always)]
fn pack_panels<F: Float, V: Lanes<F>>(
    b: ArrayView2<'_, F>,
    factors: Factors,
    panels: &mut Matrix<F>,
) {
    let width = PANEL_VECTORS * V::N;
    let (depth, columns) = b.dim();
    panels.resize(columns.div_ceil(width), depth * width);
    let values = panels.values_mut();
    let panel_length = (depth * width).max(1);
    if columns == 1 || b.strides()[1] == 1 {
        for k in 0..depth {
            prefetch_ahead(&b, k);
            for (panel, row) in values.chunks_exact_mut(panel_length).zip(row(&b, k).chunks(width))
            {
                let packed = &mut panel[k * width..][..width];
                for v in 0..PANEL_VECTORS {
                    V::load(row.get(v * V::N..).unwrap_or_default()).store(&mut packed[v * V::N..]);
                }
            }
        }
    } else {
        let transposed = b.t();
        let sources = transposed.axis_chunks_iter(Axis(0), width);
        for (panel, source) in values.chunks_exact_mut(panel_length).zip(sources) {
            transpose(source, panel, width);
        }
    }
    if factors == Factors::Bf16 {
        for panel in values.chunks_exact_mut(panel_length) {
            pair_rows::<F, V>(panel, width);
        }
    }
}

/// Makes the rows of `source` the columns of `panel`, in squares of four. Past the last one any
/// finite filler will do: those lanes are never stored.
///
/// It is compiled apart, since with AVX-512 the compiler would use scatters, which are slow.
#[inline(never)]
fn transpose<F: Float>(source: ArrayView2<'_, F>, panel: &mut [F], width: usize) {
    for j in (0..width).step_by(4) {
        let rows: [_; 4] =
            from_fn(|i| row(&source, (j + i).min(source.nrows() - 1)).as_chunks::<4>());
        let mut squares = panel.chunks_exact_mut(4 * width);
        for (k, packed) in squares.by_ref().enumerate() {
            let square = rows.map(|(whole, _)| whole[k]);
            for i in 0..4 {
                packed[i * width + j..][..4].copy_from_slice(&square.map(|row| row[i]));
            }
        }
        for (k, packed) in squares.into_remainder().chunks_exact_mut(width).enumerate() {
            packed[j..j + 4].copy_from_slice(&rows.map(|(_, rest)| rest[k]));
        }
    }
}
