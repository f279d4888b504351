//! The integer register of NEON, with the dot product `sdot`.
#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::arch::asm;

use super::register::Register;
use crate::math::vector::Vector;

#[derive(Clone, Copy)]
pub(super) struct NeonDot(int32x4_t);

/// The intrinsic `vdotq_s32`, which stable Rust lacks.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {a:v}.16b, {b:v}.16b",
            sums = inout(vreg) sums,
            a = in(vreg) a,
            b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

impl Register for NeonDot {
    type Floats = Vector<pulp::aarch64::Neon>;
    const OFFSET: u8 = 0;
    const NARROW: bool = false;

    #[inline(always)]
    unsafe fn load(bytes: *const i8) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { vreinterpretq_s32_s8(vld1q_s8(bytes)) })
    }

    #[inline(always)]
    unsafe fn splat(lane: i32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { vdupq_n_s32(lane) })
    }

    #[inline(always)]
    fn dot(self, activations: Self, weights: Self) -> Self {
        // SAFETY: a value of this type proves the instruction set.
        Self(unsafe { sdot(self.0, activations.0, weights.0) })
    }

    #[inline(always)]
    fn add_partial(self, partial: Self) -> Self {
        // SAFETY: a value of this type proves the instruction set.
        Self(unsafe { vaddq_s32(self.0, partial.0) })
    }

    #[inline(always)]
    fn to_floats(self) -> Self::Floats {
        // SAFETY: a value of this type proves the instruction set.
        Vector(pulp::cast(unsafe { vcvtq_f32_s32(self.0) }))
    }
}
