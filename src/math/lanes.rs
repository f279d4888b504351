//! A SIMD register as a number, so that an equation is written once for every instruction set.

use std::ops::{Add, Div, Mul, Neg, Range, Sub};

/// `N` values of `F` that are computed on together.
///
/// A function that is generic over this trait must be `#[inline(always)]` and entered through
/// [`simd!`](super::simd). So must any closure in it that touches a vector: otherwise it is compiled
/// without the instruction set, and each operation becomes a call.
pub trait Lanes<F>:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The number of lanes.
    const N: usize;
    /// How many such vectors the processor holds at once.
    const REGISTERS: usize;

    /// `x` in every lane.
    fn splat(x: F) -> Self;
    /// The constant `x` in every lane.
    fn of(x: f64) -> Self;
    /// The first `N` values. Lanes past the end of a shorter slice are 0, and it is slower.
    fn load(values: &[F]) -> Self;
    /// As [`Lanes::load`], from whole numbers of 8 bits.
    fn load_i8(values: &[i8]) -> Self;
    /// Writes the first `N` values, or all of a shorter slice.
    fn store(self, values: &mut [F]);

    /// `self * factor + term`, rounded once where the processor can.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// `if self > other { self } else { other }`.
    fn max(self, other: Self) -> Self;
    /// `if self < other { self } else { other }`.
    fn min(self, other: Self) -> Self;
    /// `if self > other { then } else { otherwise }`.
    fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self;
    fn sqrt(self) -> Self;
    /// Within a few units in the last place from -87 to 88, and exactly 0 at minus infinity.
    fn exp(self) -> Self;

    /// Both numbers of each lane rounded to bfloat16, in the bits of one `f32`. Such a lane may be
    /// loaded, stored and taken apart, but is no number to compute with.
    fn pair(self, high: Self) -> Self;
    /// The first number of a [`pair`](Self::pair).
    fn low(self) -> Self;
    /// The second.
    fn high(self) -> Self;

    /// The sum of the lanes.
    fn reduce_sum(self) -> F;
    /// The greatest lane.
    fn reduce_max(self) -> F;

    #[inline(always)]
    fn abs(self) -> Self {
        self.max(-self)
    }

    /// σ(x) = 1 / (1 + e⁻ˣ)
    #[inline(always)]
    fn sigmoid(self) -> Self {
        Self::of(1.0) / (Self::of(1.0) + (-self).exp())
    }

    /// tanh(x) = 2σ(2x) - 1
    #[inline(always)]
    fn tanh(self) -> Self {
        (self + self).sigmoid().mul_add(Self::of(2.0), Self::of(-1.0))
    }

    /// 0 where the magnitude is at most `floor`. Some processors are very slow on subnormals.
    #[inline(always)]
    fn flush(self, floor: f64) -> Self {
        Self::of(floor).if_greater(self.abs(), Self::of(0.0), self)
    }
}

/// Calls `job` on each run of `lanes` indices in `0..length`, and then on the shorter rest. Inlined,
/// the whole runs have a constant length, and their loads need no mask.
#[inline(always)]
pub(crate) fn for_each_vector(length: usize, lanes: usize, mut job: impl FnMut(Range<usize>)) {
    for i in 0..length / lanes {
        job(i * lanes..i * lanes + lanes);
    }
    if !length.is_multiple_of(lanes) {
        job(length - length % lanes..length);
    }
}
