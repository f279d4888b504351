//! An integer register as a plain array, which the compiler turns into SSE2 or NEON.
#![allow(unsafe_code)]

use std::array::from_fn;

use bytemuck::cast;

use super::register::Register;
use crate::math::Lanes;
use crate::math::portable::Portable;

/// Four lanes, in halves of 16 bits.
#[derive(Clone, Copy)]
pub(super) struct Halves([i16; 8]);

impl Register for Halves {
    type Floats = Portable<f32, 4>;
    const OFFSET: u8 = 0;
    const NARROW: bool = true;

    #[inline(always)]
    unsafe fn load(bytes: *const i8) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { bytes.cast::<[i16; 8]>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn splat(lane: i32) -> Self {
        Self(cast([lane; 4]))
    }

    #[inline(always)]
    fn dot(mut self, activations: Self, weights: Self) -> Self {
        for i in 0..8 {
            let low = ((activations.0[i] << 8) >> 8) * ((weights.0[i] << 8) >> 8);
            let high = (activations.0[i] >> 8) * (weights.0[i] >> 8);
            self.0[i] = self.0[i].wrapping_add(low).wrapping_add(high);
        }
        self
    }

    #[inline(always)]
    fn add_partial(self, partial: Self) -> Self {
        let mut sums: [i32; 4] = cast(self.0);
        let partial: [i32; 4] = cast(partial.0);
        for i in 0..4 {
            sums[i] += ((partial[i] << 16) >> 16) + (partial[i] >> 16);
        }
        Self(cast(sums))
    }

    #[inline(always)]
    fn to_floats(self) -> Self::Floats {
        let sums: [i32; 4] = cast(self.0);
        let floats: [f32; 4] = from_fn(|i| sums[i] as f32);
        Portable::load(&floats)
    }
}
