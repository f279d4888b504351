//! Numerical primitives. Only this module names instruction sets: elsewhere a kernel is written
//! once over [`Lanes`].

pub(crate) mod bench;
mod bf16;
mod float;
mod gradient;
mod int8;
mod isa;
mod lane_types;
mod lanes;
mod limit;
mod matrix;
mod packing;
mod portable;
mod prefetch;
mod principal;
mod product;
mod start;
#[cfg(test)]
mod tests;
mod tile;
mod twice;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;

pub(crate) use bf16::{Factors, has_bf16};
pub use float::Float;
pub(crate) use float::Vectors;
pub(crate) use gradient::GradientProduct;
pub(crate) use int8::{PackedInt8, QuantizedRows, quantize_weights};
pub(crate) use isa::{Isa, simd};
pub(crate) use lanes::{Lanes, for_each_vector};
pub(crate) use matrix::{Matrix, add_to, for_row_blocks, row, row_mut};
pub(crate) use packing::Packing;
pub(crate) use prefetch::prefetch;
pub(crate) use principal::principal_components;
pub(crate) use product::Packed;
pub(crate) use start::Start;
pub(crate) use twice::Twice;
