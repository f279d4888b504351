//! From `f32` to 8 bits, with scales under which 16-bit sums cannot overflow.
//!
//! AVX2 multiplies bytes at twice the rate if it may add the products up in 16 bits. Each such sum
//! covers a *group* of 32 inputs: every other pair in a block of 64. By Cauchy-Schwarz,
//!
//! ```text
//! |Σ x w| ≤ ‖x‖ ‖w‖ ≤ 181² < 2¹⁵
//! ```
//!
//! if no group of activations or of weights has a norm above 181. A row's scale is the finest that
//! keeps to that, and to ±127. `vpmaddubsw` also saturates on a pair of products, whose activations
//! it takes as `x + 128`. So two paired weights add up to at most 128, as 255 · 128 < 2¹⁵.

use std::array::from_fn;

use ndarray::{Array2, ArrayView2};

use crate::math::{Lanes, row, row_mut, simd};

/// The inputs that two groups cover.
pub(super) const BLOCK: usize = 64;

const MAX_VALUE: i32 = 127;
const MAX_GROUP_NORM: i32 = 181;
const MAX_PAIR_SUM: i32 = 128;

/// Rounding moves a value by up to ½, and so a group's norm by up to ½ √32, which is under 3.
const MAX_UNROUNDED_NORM: f32 = (MAX_GROUP_NORM - 3) as f32;
const MAX_UNROUNDED_PAIR_SUM: f32 = (MAX_PAIR_SUM - 1) as f32;

/// Weights `[outputs, inputs]` in 8 bits, and a scale for each output: `weights ≈ values · scale`.
pub(crate) fn quantize_weights(weights: ArrayView2<'_, f32>) -> (Array2<i8>, Vec<f32>) {
    #[inline(always)]
    fn kernel<V: Lanes<f32>>(weights: &[f32], values: &mut [i8]) -> f32 {
        let mut largest_pair_sum = 0.0_f32;
        for [first, second] in weights.as_chunks().0 {
            largest_pair_sum = largest_pair_sum.max((first + second).abs());
        }
        let least_scale = largest_pair_sum / MAX_UNROUNDED_PAIR_SUM;
        let scale = scale_of::<V>(weights, largest_magnitude(weights), least_scale);
        round_row(weights, scale, 0, values);
        scale
    }

    let weights = weights.as_standard_layout();
    let mut values = Array2::zeros(weights.dim());
    let mut scales = Vec::with_capacity(weights.nrows());
    for output in 0..weights.nrows() {
        scales.push(simd!(kernel(row(&weights, output), row_mut(&mut values, output))));
    }
    (values, scales)
}

/// Whether a row of weights keeps to the bounds that the products rely on.
#[inline(always)]
pub(super) fn is_within_bounds(weights: &[i8]) -> bool {
    let mut within = true;
    for chunk in weights.chunks(BLOCK) {
        let mut block = [0; BLOCK];
        block[..chunk.len()].copy_from_slice(chunk);
        let mut squares = [0; 2];
        for &quad in block.as_chunks::<4>().0 {
            let [a, b, c, d] = quad.map(i32::from);
            within &= (a + b).abs().max((c + d).abs()) <= MAX_PAIR_SUM;
            squares[0] += a * a + b * b;
            squares[1] += c * c + d * d;
        }
        within &= squares[0].max(squares[1]) <= MAX_GROUP_NORM * MAX_GROUP_NORM;
    }
    within
}

/// The largest magnitude, or infinity or NaN if there is one.
#[inline(always)]
pub(super) fn largest_magnitude(x: &[f32]) -> f32 {
    // The bits of a magnitude sort as it does, with infinity and NaN last.
    let mut largest_bits = 0;
    for value in x {
        largest_bits = largest_bits.max(value.abs().to_bits());
    }
    f32::from_bits(largest_bits)
}

/// The scale of a row with this `largest` magnitude. It is 0 for a row that is all but 0. A row that is
/// not finite gets NaN, and so do its products.
#[inline(always)]
pub(super) fn scale_of<V: Lanes<f32>>(x: &[f32], largest: f32, least_scale: f32) -> f32 {
    /// The inverse of the scale of smaller values could overflow.
    const NEGLIGIBLE: f32 = 1e-30;

    if !largest.is_finite() || largest < NEGLIGIBLE {
        return if largest.is_finite() { 0.0 } else { f32::NAN };
    }
    let relative_norm = largest_group_norm::<V>(x, 1.0 / largest);
    let scale_for_norms = largest * (relative_norm / MAX_UNROUNDED_NORM);
    (largest / MAX_VALUE as f32).max(scale_for_norms).max(least_scale)
}

/// Writes `round(x / scale) + offset`, wrapped to a byte.
#[inline(always)]
pub(super) fn round_row(x: &[f32], scale: f32, offset: u8, values: &mut [i8]) {
    /// Adding 1.5 · 2²³ rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;

    if scale == 0.0 || scale.is_nan() {
        return values.fill(offset as i8);
    }
    let inverse = 1.0 / scale;
    for (value, x) in values.iter_mut().zip(x) {
        let rounded = (x * inverse + ROUNDER).to_bits() as u8;
        *value = rounded.wrapping_add(offset) as i8;
    }
}

/// The largest norm of a group of `x · factor`. The factor keeps the squares in range.
#[inline(always)]
fn largest_group_norm<V: Lanes<f32>>(x: &[f32], factor: f32) -> f32 {
    let (blocks, rest) = x.as_chunks::<BLOCK>();
    let mut largest = larger_sum_of_squares::<V>(rest, factor);
    for block in blocks {
        largest = largest.max(larger_sum_of_squares::<V>(block, factor));
    }
    largest.sqrt()
}

/// `Σ (x · factor)²` over each of a block's two groups, and of these the larger. The terms are
/// added in the same order for any width of register.
#[inline(always)]
fn larger_sum_of_squares<V: Lanes<f32>>(block: &[f32], factor: f32) -> f32 {
    const STRIDE: usize = 16;

    let mut sums = [0.0; STRIDE];
    for lane in (0..STRIDE.min(block.len())).step_by(V::N) {
        let mut sum = V::of(0.0);
        for first in (lane..block.len()).step_by(STRIDE) {
            let x = V::load(&block[first..]) * V::splat(factor);
            sum = sum + x * x;
        }
        sum.store(&mut sums[lane..]);
    }
    let quad: [f32; 4] = from_fn(|i| (sums[i] + sums[i + 8]) + (sums[i + 4] + sums[i + 12]));
    (quad[0] + quad[1]).max(quad[2] + quad[3])
}
