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
