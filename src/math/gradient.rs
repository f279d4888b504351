//! The product that gives the gradients of a weight and its bias.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::bf16::pair_rows;
use super::matrix::CACHE_LINE;
use super::prefetch::prefetch_ahead;
use super::{Factors, Float, Lanes, Matrix, Packed, Start};
use super::{for_each_vector, row, row_mut, simd};

/// Rows of the batch that are packed together.
const DEPTH: usize = 128;
/// Rows of the result that one thread takes at a time.
const TASK_ROWS: usize = 96;
const LEAST_TASK_ROWS: usize = 24;

/// The memory for it, which is kept from batch to batch.
#[derive(Default)]
pub(crate) struct GradientProduct<F> {
    pub factors: Factors,
    blocks: Vec<Packed<F>>,
}

impl<F: Float> GradientProduct<F> {
    /// `c = aᵀ · b` and `sums = Σ rows of a`, on all threads, summed over the rows in one order.
    pub(crate) fn multiply(
        &mut self,
        a: ArrayView2<'_, F>,
        b: ArrayView2<'_, F>,
        c: ArrayViewMut2<'_, F>,
        sums: &mut [F],
    ) {
        self.multiply_each(a, [b], [c], sums);
    }

    /// The same for each `b` and its `c`, with one pass over `a`.
    pub(crate) fn multiply_each<const N: usize>(
        &mut self,
        a: ArrayView2<'_, F>,
        b: [ArrayView2<'_, F>; N],
        mut c: [ArrayViewMut2<'_, F>; N],
        sums: &mut [F],
    ) {
        for (b, c) in b.iter().zip(&c) {
            assert_eq!(a.nrows(), b.nrows());
            assert_eq!(c.dim(), (a.ncols(), b.ncols()));
        }
        assert_eq!(sums.len(), a.ncols());
        sums.fill(F::zero());
        if a.nrows() == 0 {
            return c.iter_mut().for_each(|c| c.fill(F::zero()));
        }
        let (factors, count) = (self.factors, N * a.nrows().div_ceil(DEPTH));
        self.blocks.resize_with(count.max(self.blocks.len()), Packed::default);
        self.blocks[..count].par_iter_mut().enumerate().for_each(|(i, packed)| {
            let first = i / N * DEPTH;
            packed.pack_as(factors, b[i % N].slice(s![first..a.nrows().min(first + DEPTH), ..]));
        });

        let share = a.ncols().div_ceil(rayon::current_num_threads());
        let rows = share.next_multiple_of(LEAST_TASK_ROWS).min(TASK_ROWS);
        let mut parts = c.each_mut().map(|c| c.axis_chunks_iter_mut(Axis(0), rows));
        let tasks =
            a.axis_chunks_iter(Axis(1), rows).zip(sums.chunks_mut(rows)).map(|(a, sums)| {
                (a, parts.each_mut().map(|c| c.next().expect("it has a row for each sum")), sums)
            });
        Vec::from_iter(tasks).into_par_iter().with_max_len(1).for_each(|(a, mut c, sums)| {
            let (mut copy, width) = (Matrix::default(), odd_lines::<F>(a.ncols()));
            let mut start = Start::Zero;
            for (a, b) in a.axis_chunks_iter(Axis(0), DEPTH).zip(self.blocks.chunks(N)) {
                simd!(copy_and_add_rows::<F>(a, copy.resize(a.nrows(), width), sums));
                let mut depth = a.nrows();
                if factors == Factors::Bf16 {
                    simd!(pair_rows::<F>(copy.values_mut(), width));
                    depth = depth.div_ceil(2);
                }
                let a = copy.view().slice_move(s![..depth, ..a.ncols()]);
                for (b, c) in b.iter().zip(&mut c) {
                    b.multiply_prepared(a.t(), c.view_mut(), start);
                }
                start = Start::Keep;
            }
        });
    }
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
    for i in 0..matrix.nrows() {
        prefetch_ahead(&matrix, i);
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
