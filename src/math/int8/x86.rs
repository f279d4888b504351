//! Integer registers of AVX2 and AVX-512, each with and without VNNI's dot product.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use pulp::x86::{V3, V4};

use super::register::Register;
use crate::math::vector::Vector;

#[derive(Clone, Copy)]
pub(super) struct Avx2<const VNNI: bool>(__m256i);

impl<const VNNI: bool> Register for Avx2<VNNI> {
    type Floats = Vector<V3>;
    const OFFSET: u8 = 128;
    const NARROW: bool = !VNNI;

    #[inline(always)]
    unsafe fn load(bytes: *const i8) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { _mm256_loadu_si256(bytes.cast()) })
    }

    #[inline(always)]
    unsafe fn splat(lane: i32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { _mm256_set1_epi32(lane) })
    }

    #[inline(always)]
    fn dot(self, activations: Self, weights: Self) -> Self {
        // SAFETY: a value of this type proves the instruction set.
        Self(unsafe {
            if VNNI {
                _mm256_dpbusd_avx_epi32(self.0, activations.0, weights.0)
            } else {
                _mm256_add_epi16(self.0, _mm256_maddubs_epi16(activations.0, weights.0))
            }
        })
    }

    #[inline(always)]
    fn add_partial(self, partial: Self) -> Self {
        // SAFETY: a value of this type proves the instruction set.
        Self(unsafe {
            if VNNI {
                _mm256_add_epi32(self.0, partial.0)
            } else {
                _mm256_add_epi32(self.0, _mm256_madd_epi16(partial.0, _mm256_set1_epi16(1)))
            }
        })
    }

    #[inline(always)]
    fn to_floats(self) -> Self::Floats {
        // SAFETY: a value of this type proves the instruction set.
        Vector(pulp::cast(unsafe { _mm256_cvtepi32_ps(self.0) }))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Avx512<const VNNI: bool>(__m512i);

impl<const VNNI: bool> Register for Avx512<VNNI> {
    type Floats = Vector<V4>;
    const OFFSET: u8 = 128;
    const NARROW: bool = !VNNI;

    #[inline(always)]
    unsafe fn load(bytes: *const i8) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { _mm512_loadu_si512(bytes.cast()) })
    }

    #[inline(always)]
    unsafe fn splat(lane: i32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { _mm512_set1_epi32(lane) })
    }

    #[inline(always)]
    fn dot(self, activations: Self, weights: Self) -> Self {
        // SAFETY: a value of this type proves the instruction set.
        Self(unsafe {
            if VNNI {
                _mm512_dpbusd_epi32(self.0, activations.0, weights.0)
            } else {
                _mm512_add_epi16(self.0, _mm512_maddubs_epi16(activations.0, weights.0))
            }
        })
    }

    #[inline(always)]
    fn add_partial(self, partial: Self) -> Self {
        // SAFETY: a value of this type proves the instruction set.
        Self(unsafe {
            if VNNI {
                _mm512_add_epi32(self.0, partial.0)
            } else {
                _mm512_add_epi32(self.0, _mm512_madd_epi16(partial.0, _mm512_set1_epi16(1)))
            }
        })
    }

    #[inline(always)]
    fn to_floats(self) -> Self::Floats {
        // SAFETY: a value of this type proves the instruction set.
        Vector(pulp::cast(unsafe { _mm512_cvtepi32_ps(self.0) }))
    }
}
