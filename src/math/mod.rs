//! Numerical primitives, and the only place that knows about SIMD.

mod float;
mod isa;
mod lanes;
mod matrix;
mod packing;
mod portable;
mod principal;
mod product;
#[cfg(test)]
mod tests;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use float::Float;
pub(crate) use float::Vectors;
pub(crate) use isa::{Isa, simd};
pub(crate) use lanes::{Lanes, for_each_vector};
pub(crate) use matrix::{Matrix, add_to, for_row_blocks, row, row_mut};
pub(crate) use packing::Packing;
pub(crate) use principal::principal_components;
pub(crate) use product::{Packed, Start, transposed_product};
