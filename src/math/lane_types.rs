//! The vector type that each floating-point type has on each instruction set.

use super::float::Vectors;
use super::portable::Portable;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use super::vector::Vector;

impl Vectors for f32 {
    const SPECIALISED: bool = true;
    type Portable = Portable<f32, 4>;
    #[cfg(target_arch = "x86_64")]
    type Avx2 = Vector<pulp::x86::V3>;
    #[cfg(target_arch = "x86_64")]
    type Avx512 = Vector<pulp::x86::V4>;
    #[cfg(target_arch = "aarch64")]
    type Neon = Vector<pulp::aarch64::Neon>;
}

impl Vectors for f64 {
    const SPECIALISED: bool = false;
    type Portable = Portable<f64, 2>;
    #[cfg(target_arch = "x86_64")]
    type Avx2 = Self::Portable;
    #[cfg(target_arch = "x86_64")]
    type Avx512 = Self::Portable;
    #[cfg(target_arch = "aarch64")]
    type Neon = Self::Portable;
}
