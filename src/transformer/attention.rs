//! Self-attention within each window: softmax(Q Kᵀ / √d) V, for each head.

use std::cell::RefCell;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::math::{Float, Lanes, Matrix, Packed, Start, simd};

/// The queries whose scores are held at once.
const BLOCK_ROWS: usize = 48;
/// A row of scores is padded to a multiple of this, so that it is whole vectors.
const PADDING: usize = 16;
/// e⁻⁶⁰ adds nothing to a sum that holds 1, and stays clear of the slow subnormal numbers.
const LEAST_EXPONENT: f64 = -60.0;

#[derive(Default)]
struct Scratch {
    keys: Packed<f32>,
    values: Packed<f32>,
    scores: Matrix<f32>,
}

// No parallel call is made while it is borrowed.
thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// `projected` has each row's query, key and value side by side. The windows lie one after another.
pub(super) fn attend(
    projected: ArrayView2<'_, f32>,
    lengths: &[usize],
    heads: usize,
    mut output: ArrayViewMut2<'_, f32>,
) {
    let size = output.ncols();
    let head_size = size / heads;
    let mut tasks = Vec::with_capacity(lengths.len() * heads);
    let mut start = 0;
    for &length in lengths {
        let (window, rest) = output.split_at(Axis(0), length);
        for (head, output) in window.into_axis_chunks_iter_mut(Axis(1), head_size).enumerate() {
            let inputs = [0, size, 2 * size].map(|part| {
                let column = part + head * head_size;
                projected.slice_move(s![start..start + length, column..column + head_size])
            });
            tasks.push((inputs, output));
        }
        output = rest;
        start += length;
    }
    tasks.into_par_iter().with_max_len(1).for_each(|(inputs, output)| {
        SCRATCH.with_borrow_mut(|scratch| attend_with_one_head(inputs, output, scratch));
    });
}

fn attend_with_one_head(
    [queries, keys, values]: [ArrayView2<'_, f32>; 3],
    mut output: ArrayViewMut2<'_, f32>,
    scratch: &mut Scratch,
) {
    let (length, head_size) = queries.dim();
    let padded = length.next_multiple_of(PADDING);
    let scale = (head_size as f32).sqrt().recip();
    scratch.keys.pack(keys.t());
    scratch.values.pack(values);
    let query_blocks = queries.axis_chunks_iter(Axis(0), BLOCK_ROWS);
    for (queries, output) in query_blocks.zip(output.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS)) {
        let scores = scratch.scores.resize(queries.nrows(), padded);
        scratch.keys.multiply(queries, scores.slice_move(s![.., ..length]), Start::Zero);
        simd!(softmax::<f32>(scratch.scores.values_mut(), length, padded, scale));
        let weights = scratch.scores.view().slice_move(s![.., ..length]);
        scratch.values.multiply(weights, output, Start::Zero);
    }
}

/// softmax(scale · x) of the first `length` values of each row of `padded`.
#[inline(always)]
fn softmax<F: Float, V: Lanes<F>>(scores: &mut [F], length: usize, padded: usize, scale: F) {
    for row in scores.chunks_exact_mut(padded) {
        row[length..].fill(F::neg_infinity());
        let mut maxima = V::splat(F::neg_infinity());
        for x in row.chunks_exact(V::N) {
            maxima = maxima.max(V::load(x));
        }
        let max = V::splat(maxima.reduce_max());

        let mut sums = V::of(0.0);
        for x in row.chunks_exact_mut(V::N) {
            let exponent = (V::load(x) - max) * V::splat(scale);
            let weight = V::of(LEAST_EXPONENT).max(exponent).exp();
            weight.store(x);
            sums = sums + weight;
        }
        let share = V::splat(sums.reduce_sum().recip());
        for x in row.chunks_exact_mut(V::N) {
            (V::load(x) * share).store(x);
        }
    }
}
