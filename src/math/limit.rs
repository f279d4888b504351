//! The fastest that a product could run: multiply-adds that touch only registers.

use std::hint::black_box;

use super::Lanes;

/// The operations in one run of a loop. A multiply-add counts as two.
pub(super) const LIMIT_OPERATIONS: usize = 3 << 28;

#[inline(always)]
pub(super) fn f32_loop<V: Lanes<f32>>() {
    // Each chain halves its distance to 2, so no value overflows or becomes subnormal.
    let factor = V::splat(black_box(0.5));
    let term = V::splat(black_box(1.0));
    run_chains::<V, _>(
        term,
        2 * V::N,
        #[inline(always)]
        |sum| sum.mul_add(factor, term),
    );
}

/// It does nothing on a processor that lacks the instruction.
pub(super) fn bf16_loop() {
    #[cfg(target_arch = "x86_64")]
    if super::has_bf16() {
        #[target_feature(enable = "avx512bf16,avx512bw,avx512dq,avx512vl")]
        fn run<V: Lanes<f32>>() {
            use super::tile::MultiplyAdd;
            let one = V::splat(black_box(1.0));
            let factor = one.pair(one);
            run_chains::<V, _>(
                one,
                4 * V::N,
                #[inline(always)]
                |sum| super::bf16::Vdpbf16ps::apply(factor, factor, sum),
            );
        }
        // SAFETY: the processor has these instructions.
        #[expect(unsafe_code, deprecated)]
        unsafe {
            run::<<f32 as super::Vectors>::Avx512>();
        }
    }
}

/// Repeats `step`, which is `operations` of the limit's, in as many independent chains as a tile
/// has sums. That hides its latency.
#[inline(always)]
pub(super) fn run_chains<V: Lanes<f32>, T: Copy>(
    first: T,
    operations: usize,
    step: impl Fn(T) -> T,
) {
    #[inline(always)]
    fn run<T: Copy, const CHAINS: usize>(first: T, operations: usize, step: impl Fn(T) -> T) {
        // The compiler would merge chains that it knew to be equal.
        let mut sums = black_box([first; CHAINS]);
        for _ in 0..LIMIT_OPERATIONS / (CHAINS * operations) {
            for sum in &mut sums {
                *sum = step(*sum);
            }
        }
        black_box(sums);
    }

    if V::REGISTERS >= 32 {
        run::<T, 24>(first, operations, step);
    } else {
        run::<T, 12>(first, operations, step);
    }
}
