//! Lanes of `f32` on AVX2, AVX-512 and NEON, through `pulp`.
#![allow(unsafe_code)]

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

use super::Lanes;

const MAX_LANES: usize = 16;
const HIGH_HALF: u32 = 0xffff_0000;

#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(pub(super) S::f32s);

/// `pulp`'s proof that the processor has the instruction set `S`.
#[inline(always)]
fn proof<S: Simd>() -> S {
    const { assert!(size_of::<S>() == 0) };
    // SAFETY: `S` has no bytes, and code generic over `Vector<S>` is entered only by `simd!` and
    // `Int8Kernel::run`, which have checked the processor. This type is private to `math`, and to
    // name it through `Vectors` is a warning.
    unsafe { std::mem::zeroed() }
}

macro_rules! operator {
    ($name:ident, $method:ident, $intrinsic:ident) => {
        impl<S: Simd> $name for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(proof::<S>().$intrinsic(self.0, other.0))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

impl<S: Simd> Neg for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(proof::<S>().neg_f32s(self.0))
    }
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    fn bits(self) -> S::u32s {
        proof::<S>().transmute_u32s_f32s(self.0)
    }

    #[inline(always)]
    fn from_bits(bits: S::u32s) -> Self {
        Self(proof::<S>().transmute_f32s_u32s(bits))
    }

    /// Bits whose high half is the nearest bfloat16, and at a tie the even one.
    #[inline(always)]
    fn rounded_bits(self) -> S::u32s {
        let simd = proof::<S>();
        let kept = simd.wrapping_dyn_shr_u32s(self.bits(), simd.splat_u32s(16));
        let is_odd = simd.and_u32s(kept, simd.splat_u32s(1));
        simd.add_u32s(simd.add_u32s(self.bits(), simd.splat_u32s(0x7fff)), is_odd)
    }
}

impl<S: Simd> Lanes<f32> for Vector<S> {
    const N: usize = S::F32_LANES;
    const REGISTERS: usize = S::REGISTER_COUNT;

    #[inline(always)]
    fn splat(x: f32) -> Self {
        Self(proof::<S>().splat_f32s(x))
    }

    #[inline(always)]
    fn of(x: f64) -> Self {
        Self::splat(x as f32)
    }

    #[inline(always)]
    fn load(values: &[f32]) -> Self {
        if values.len() >= Self::N {
            // SAFETY: the slice holds a whole vector.
            Self(unsafe { values.as_ptr().cast::<S::f32s>().read_unaligned() })
        } else {
            Self(proof::<S>().partial_load_f32s(values))
        }
    }

    #[inline(always)]
    fn load_i8(values: &[i8]) -> Self {
        // The compiler makes one widening load of the first loop.
        let mut floats = [0.0; MAX_LANES];
        if values.len() >= Self::N {
            for i in 0..Self::N {
                floats[i] = f32::from(values[i]);
            }
        } else {
            for (float, &value) in floats.iter_mut().zip(values) {
                *float = f32::from(value);
            }
        }
        Self::load(&floats)
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        if values.len() >= Self::N {
            // SAFETY: the slice holds a whole vector.
            unsafe { values.as_mut_ptr().cast::<S::f32s>().write_unaligned(self.0) }
        } else {
            proof::<S>().partial_store_f32s(values, self.0);
        }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(proof::<S>().mul_add_f32s(self.0, factor.0, term.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        // NEON's own maximum and minimum treat NaN in another way.
        if cfg!(target_arch = "aarch64") {
            return self.if_greater(other, self, other);
        }
        Self(proof::<S>().max_f32s(self.0, other.0))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        if cfg!(target_arch = "aarch64") {
            return other.if_greater(self, self, other);
        }
        Self(proof::<S>().min_f32s(self.0, other.0))
    }

    #[inline(always)]
    fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
        let simd = proof::<S>();
        Self(simd.select_f32s(simd.greater_than_f32s(self.0, other.0), then.0, otherwise.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(proof::<S>().sqrt_f32s(self.0))
    }

    /// eˣ = 2ⁿ eʳ, where n = round(x / ln 2) and r = x - n ln 2 is small enough for a Taylor series.
    #[inline(always)]
    fn exp(self) -> Self {
        // Adding 1.5 * 2²³ rounds to a whole number and leaves it in the low bits, here with
        // the exponent's bias of 127.
        const ROUNDER: f64 = 12_582_912.0 + 127.0;
        // ln 2 in two parts, the first so short that n times it is exact.
        const LN_2_HEAD: f64 = 355.0 / 512.0;

        let simd = proof::<S>();
        // In this order a NaN passes through. At -88, n is -127, and the bits of 2ⁿ are those of 0.
        let x = Self::of(88.0).min(Self::of(-88.0).max(self));
        let biased = x.mul_add(Self::of(LOG2_E), Self::of(ROUNDER));
        let n = biased - Self::of(ROUNDER);
        let r = n.mul_add(Self::of(LN_2_HEAD - LN_2), n.mul_add(Self::of(-LN_2_HEAD), x));
        let mut series = Self::of(1.0 / 720.0);
        for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
            series = series.mul_add(r, Self::of(1.0 / factorial));
        }
        series * Self::from_bits(simd.wrapping_dyn_shl_u32s(biased.bits(), simd.splat_u32s(23)))
    }

    #[inline(always)]
    fn pair(self, high: Self) -> Self {
        let simd = proof::<S>();
        let low = simd.wrapping_dyn_shr_u32s(self.rounded_bits(), simd.splat_u32s(16));
        let high = simd.and_u32s(high.rounded_bits(), simd.splat_u32s(HIGH_HALF));
        Self::from_bits(simd.or_u32s(low, high))
    }

    #[inline(always)]
    fn low(self) -> Self {
        let simd = proof::<S>();
        Self::from_bits(simd.wrapping_dyn_shl_u32s(self.bits(), simd.splat_u32s(16)))
    }

    #[inline(always)]
    fn high(self) -> Self {
        let simd = proof::<S>();
        Self::from_bits(simd.and_u32s(self.bits(), simd.splat_u32s(HIGH_HALF)))
    }

    #[inline(always)]
    fn reduce_sum(self) -> f32 {
        proof::<S>().reduce_sum_f32s(self.0)
    }

    #[inline(always)]
    fn reduce_max(self) -> f32 {
        proof::<S>().reduce_max_f32s(self.0)
    }
}
