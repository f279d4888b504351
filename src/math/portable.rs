//! Lanes as a plain array, which the compiler vectorizes as it can.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

use half::bf16;

use super::{Float, Lanes};

#[derive(Clone, Copy)]
pub struct Portable<F, const N: usize>([F; N]);

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<F: Float, const N: usize> $name for Portable<F, N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|i| self.0[i].$method(other.0[i])))
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<F: Float, const N: usize> Neg for Portable<F, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(from_fn(|i| -self.0[i]))
    }
}

impl<F: Float, const N: usize> Lanes<F> for Portable<F, N> {
    const N: usize = N;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 16 };

    #[inline(always)]
    fn splat(x: F) -> Self {
        Self([x; N])
    }

    #[inline(always)]
    fn of(x: f64) -> Self {
        Self::splat(F::of(x))
    }

    #[inline(always)]
    fn load(values: &[F]) -> Self {
        match values.first_chunk() {
            Some(whole) => Self(*whole),
            None => Self(from_fn(|i| values.get(i).copied().unwrap_or_default())),
        }
    }

    #[inline(always)]
    fn load_i8(values: &[i8]) -> Self {
        match values.first_chunk::<N>() {
            Some(whole) => Self(whole.map(|value| F::of(value.into()))),
            None => Self(from_fn(|i| F::of(values.get(i).copied().unwrap_or(0).into()))),
        }
    }

    #[inline(always)]
    fn store(self, values: &mut [F]) {
        match values.first_chunk_mut() {
            Some(whole) => *whole = self.0,
            None => values.copy_from_slice(&self.0[..values.len()]),
        }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        // Baseline x86 has no fused instruction, and the library's emulation is slow.
        if cfg!(target_arch = "aarch64") {
            Self(from_fn(|i| self.0[i].mul_add(factor.0[i], term.0[i])))
        } else {
            self * factor + term
        }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.if_greater(other, self, other)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        other.if_greater(self, self, other)
    }

    #[inline(always)]
    fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(from_fn(|i| if self.0[i] > other.0[i] { then.0[i] } else { otherwise.0[i] }))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(from_fn(|i| self.0[i].sqrt()))
    }

    #[inline(always)]
    fn exp(self) -> Self {
        Self(from_fn(|i| self.0[i].exp()))
    }

    #[inline(always)]
    fn pair(self, high: Self) -> Self {
        let half = |x: F| u32::from(bf16::from_f32(x.wide() as f32).to_bits());
        Self(from_fn(|i| from_bits(half(self.0[i]) | half(high.0[i]) << 16)))
    }

    #[inline(always)]
    fn low(self) -> Self {
        Self(self.0.map(|pair| from_bits(bits(pair) << 16)))
    }

    #[inline(always)]
    fn high(self) -> Self {
        Self(self.0.map(|pair| from_bits(bits(pair) >> 16 << 16)))
    }

    #[inline(always)]
    fn reduce_sum(self) -> F {
        self.0.into_iter().sum()
    }

    #[inline(always)]
    fn reduce_max(self) -> F {
        self.0.into_iter().fold(F::neg_infinity(), F::max)
    }
}

#[inline(always)]
fn bits<F: Float>(x: F) -> u32 {
    (x.wide() as f32).to_bits()
}

#[inline(always)]
fn from_bits<F: Float>(bits: u32) -> F {
    F::of(f32::from_bits(bits).into())
}
