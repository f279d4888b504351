//! The two floating-point types.

use std::iter::Sum;

use ndarray::NdFloat;

use super::Lanes;

/// `f32` or `f64`. Models run in `f32`; the same code in `f64` is what finite differences check.
///
/// # Example
///
/// ```
/// use bilstm_crf::Float;
///
/// fn half<F: Float>(x: F) -> f64 {
///     (x * F::of(0.5)).wide()
/// }
/// assert_eq!(half(3.0_f32), half(3.0_f64));
/// ```
pub trait Float: NdFloat + Default + Sum + Vectors {
    /// The nearest value to `x`.
    fn of(x: f64) -> Self;
    /// The same value as an `f64`.
    fn wide(self) -> f64;
}

/// The vector type for each instruction set.
///
/// Code on a specialised type is sound only if the processor has its instructions, which
/// [`simd!`](super::simd) checks. The types are marked deprecated so that any other use is a warning.
pub trait Vectors: Sized {
    /// Whether the other types differ from the portable one.
    const SPECIALISED: bool;
    type Portable: Lanes<Self>;
    #[cfg(target_arch = "x86_64")]
    #[deprecated = "enter through `simd!`, which checks the processor"]
    type Avx2: Lanes<Self>;
    #[cfg(target_arch = "x86_64")]
    #[deprecated = "enter through `simd!`, which checks the processor"]
    type Avx512: Lanes<Self>;
    #[cfg(target_arch = "aarch64")]
    #[deprecated = "enter through `simd!`, which checks the processor"]
    type Neon: Lanes<Self>;
}

impl Float for f32 {
    #[inline(always)]
    fn of(x: f64) -> Self {
        x as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        f64::from(self)
    }
}

impl Float for f64 {
    #[inline(always)]
    fn of(x: f64) -> Self {
        x
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
}
