//! An integer register as a plain array, which the compiler turns into SSE2 or NEON.
#![allow(unsafe_code)]

use std::array::from_fn;

use bytemuck::cast;

use super::register::Register;
use crate::math::Lanes;
use crate::math::portable::Portable;

const LANES: usize = 4;

/// Four lanes, in halves of 16 bits.
#[derive(Clone, Copy)]
pub(super) struct Halves([i16; 2 * LANES]);

impl Register for Halves {
    type Floats = Portable<f32, LANES>;
    const OFFSET: u8 = 0;
    const NARROW: bool = true;

    #[inline(always)]
    unsafe fn load(bytes: *const i8) -> Self {
        // SAFETY: the caller's promise.
        Self(from_fn(|i| unsafe { bytes.cast::<i16>().add(i).read_unaligned() }))
    }

    #[inline(always)]
    unsafe fn splat(lane: i32) -> Self {
        let halves: [i16; 2] = cast(lane);
        Self(from_fn(|i| halves[i % 2]))
    }

    #[inline(always)]
    fn dot(self, activations: Self, weights: Self) -> Self {
        Self(from_fn(|i| {
            let low = ((activations.0[i] << 8) >> 8) * ((weights.0[i] << 8) >> 8);
            let high = (activations.0[i] >> 8) * (weights.0[i] >> 8);
            self.0[i].wrapping_add(low).wrapping_add(high)
        }))
    }

    #[inline(always)]
    fn add_partial(self, partial: Self) -> Self {
        let mut sums: [i32; LANES] = cast(self.0);
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum += i32::from(partial.0[2 * i]) + i32::from(partial.0[2 * i + 1]);
        }
        Self(cast(sums))
    }

    #[inline(always)]
    fn to_floats(self) -> Self::Floats {
        let sums: [i32; LANES] = cast(self.0);
        Portable::load(&sums.map(|sum| sum as f32))
    }
}
