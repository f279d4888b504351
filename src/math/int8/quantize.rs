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

use ndarray::{Array2, ArrayView2};

use crate::math::{Float, Lanes, row, row_mut, simd};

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
    fn kernel<F: Float, V: Lanes<F>>(weights: &[f32], values: &mut [i8]) -> f32 {
        let mut largest_pair_sum = 0.0_f32;
        for [first, second] in weights.as_chunks().0 {
            largest_pair_sum = largest_pair_sum.max((first + second).abs());
        }
        quantize_row(weights, largest_pair_sum / MAX_UNROUNDED_PAIR_SUM, 0, values)
    }

    let weights = weights.as_standard_layout();
    let mut values = Array2::zeros(weights.dim());
    let mut scales = Vec::with_capacity(weights.nrows());
    for output in 0..weights.nrows() {
        scales.push(simd!(kernel::<f32>(row(&weights, output), row_mut(&mut values, output))));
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

/// Writes `round(x / scale) + offset`, wrapped to a byte, and returns the scale, which is at least
/// `least_scale`. A row that is not finite gets the scale NaN, and so do its products.
///
/// It is plain arithmetic on arrays of a fixed length, which the compiler vectorizes, so the result
/// does not depend on the width of a register.
#[inline(always)]
pub(super) fn quantize_row(x: &[f32], least_scale: f32, offset: u8, values: &mut [i8]) -> f32 {
    /// Adding 1.5 · 2²³ rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// A row of smaller values becomes 0, since the inverse of its scale could overflow.
    const NEGLIGIBLE: f32 = 1e-30;

    // The bits of a magnitude sort as it does, with infinity and NaN last.
    let mut largest_bits = 0;
    for value in x {
        largest_bits = largest_bits.max(value.abs().to_bits());
    }
    let largest = f32::from_bits(largest_bits);
    if !largest.is_finite() || largest < NEGLIGIBLE {
        values.fill(offset as i8);
        return if largest.is_finite() { 0.0 } else { f32::NAN };
    }

    let scale_for_norms = largest * (largest_group_norm(x, 1.0 / largest) / MAX_UNROUNDED_NORM);
    let scale = (largest / MAX_VALUE as f32).max(scale_for_norms).max(least_scale);
    let inverse = 1.0 / scale;
    for (value, x) in values.iter_mut().zip(x) {
        let rounded = (x * inverse + ROUNDER).to_bits() as u8;
        *value = rounded.wrapping_add(offset) as i8;
    }
    scale
}

/// The largest norm of a group of `x · factor`. The factor keeps the squares in range.
#[inline(always)]
fn largest_group_norm(x: &[f32], factor: f32) -> f32 {
    let (blocks, rest) = x.as_chunks::<BLOCK>();
    let mut largest = 0.0_f32;
    for block in blocks {
        largest = largest.max(larger_sum_of_squares(block, factor));
    }
    if !rest.is_empty() {
        let mut block = [0.0; BLOCK];
        block[..rest.len()].copy_from_slice(rest);
        largest = largest.max(larger_sum_of_squares(&block, factor));
    }
    largest.sqrt()
}

/// `Σ (x · factor)²` over each of a block's two groups, and of these the larger.
#[inline(always)]
fn larger_sum_of_squares(block: &[f32; BLOCK], factor: f32) -> f32 {
    let mut sums = [0.0; 8];
    for eight in block.as_chunks::<8>().0 {
        for (sum, x) in sums.iter_mut().zip(eight) {
            *sum += (x * factor) * (x * factor);
        }
    }
    let first = (sums[0] + sums[4]) + (sums[1] + sums[5]);
    let second = (sums[2] + sums[6]) + (sums[3] + sums[7]);
    first.max(second)
}
