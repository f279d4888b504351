//! What the int8 products need of an instruction set.
#![allow(unsafe_code)]

use crate::math::Lanes;

/// A SIMD register of 32-bit lanes, one for each output. A lane holds four bytes, or a sum.
///
/// The first value comes from an unsafe function, whose caller vouches for the instruction set.
/// That makes the methods on a value safe.
pub(super) trait Register: Copy {
    /// The same lanes as floats.
    type Floats: Lanes<f32>;

    /// What activations have added to them: 128 where the instruction takes them as unsigned.
    const OFFSET: u8;
    /// Whether [`Register::dot`] keeps two 16-bit sums in a lane, which hold only a block of inputs.
    const NARROW: bool;

    /// # Safety
    ///
    /// The processor must have the instruction set, and a whole register must be readable.
    unsafe fn load(bytes: *const i8) -> Self;

    /// `lane` in every lane.
    ///
    /// # Safety
    ///
    /// The processor must have the instruction set.
    unsafe fn splat(lane: i32) -> Self;

    /// Adds to each lane the four products of its bytes in `activations` and `weights`. It wraps.
    fn dot(self, activations: Self, weights: Self) -> Self;

    /// Adds to each 32-bit lane what [`Register::dot`] has summed in that lane of `partial`.
    fn add_partial(self, partial: Self) -> Self;

    fn to_floats(self) -> Self::Floats;
}
