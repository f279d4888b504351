//! Products whose factors are rounded to bfloat16, and whose sums are in `f32`.
//!
//! A lane holds a [pair](Lanes::pair) of factors: term k of a sum of n, and term k + ⌈n / 2⌉. So the
//! tile's loop is that of `f32` at half the depth. AVX-512 BF16 has one instruction for its step.
//! Elsewhere the step is spelled out, which is slower than `f32`, and differs only on subnormals.
#![allow(unsafe_code)]

use ndarray::ArrayView2;

use super::prefetch::prefetch_ahead;
use super::tile::MultiplyAdd;
use super::{Float, Isa, Lanes, Matrix, for_each_vector, row, row_mut};

/// What the factors of a product are rounded to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Factors {
    #[default]
    Unrounded,
    Bf16,
}

/// Whether the instruction set in use multiplies bfloat16.
pub(crate) fn has_bf16() -> bool {
    match Isa::current() {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(_) => is_x86_feature_detected!("avx512bf16"),
        _ => false,
    }
}

/// Adds the product of the high halves, and then that of the low ones, as `vdpbf16ps` does. Each is exact.
pub(super) struct OfPairs;

impl MultiplyAdd for OfPairs {
    #[inline(always)]
    fn apply<F, V: Lanes<F>>(a: V, b: V, sum: V) -> V {
        a.low().mul_add(b.low(), a.high().mul_add(b.high(), sum))
    }
}

/// The same in one instruction. It is used only on vectors of `f32`, where [`has_bf16`] holds.
#[cfg(target_arch = "x86_64")]
pub(super) struct Vdpbf16ps;

#[cfg(target_arch = "x86_64")]
impl MultiplyAdd for Vdpbf16ps {
    #[inline(always)]
    fn apply<F, V: Lanes<F>>(a: V, b: V, sum: V) -> V {
        use std::arch::x86_64::{__m512, _mm512_dpbf16_ps};
        use std::mem::transmute_copy as cast;

        assert!(size_of::<V>() == size_of::<__m512>());
        // SAFETY: the processor has the instruction, the sizes agree, and any bits are a value.
        unsafe { cast(&_mm512_dpbf16_ps(cast(&sum), cast(&a), cast(&b))) }
    }
}

/// Pairs each row of the first half of `values` with its match in the second, in place.
#[inline(always)]
pub(super) fn pair_rows<F: Float, V: Lanes<F>>(values: &mut [F], width: usize) {
    let (first, second) = values.split_at_mut((values.len() / width).div_ceil(2) * width);
    let mut highs = second.chunks_exact(width);
    for lows in first.chunks_exact_mut(width) {
        let highs = highs.next().unwrap_or_default();
        for (i, lows) in lows.chunks_exact_mut(V::N).enumerate() {
            let high = V::load(highs.get(i * V::N..).unwrap_or_default());
            V::load(lows).pair(high).store(lows);
        }
    }
}

/// Pairs each column of the first half of `matrix` with its match in the second.
#[inline(always)]
pub(super) fn pair_columns<F: Float, V: Lanes<F>>(matrix: ArrayView2<F>, pairs: &mut Matrix<F>) {
    let half = matrix.ncols().div_ceil(2);
    let mut pairs = pairs.resize(matrix.nrows(), half);
    for i in 0..matrix.nrows() {
        prefetch_ahead(&matrix, i);
        let (lows, highs) = row(&matrix, i).split_at(half);
        let pairs = row_mut(&mut pairs, i);
        for_each_vector(
            half,
            V::N,
            #[inline(always)]
            |at| {
                let high = V::load(&highs[at.start..]);
                V::load(&lows[at.clone()]).pair(high).store(&mut pairs[at]);
            },
        );
    }
}
