//! Matrix products in 8-bit integers, for inference.
//!
//! A row of weights and a row of activations each have a scale, so that
//!
//! ```text
//! y[i, j] = start + scale_x[i] · scale_w[j] · Σₖ x[i, k] w[j, k]
//! ```
//!
//! The sum is exact, and the rest is rounded in one way, so every instruction set gives the same
//! bits. `quantize.rs` chooses the scales, `panels.rs` lays out the weights, `tile.rs` is the
//! inner loop, and `register.rs` is what that loop needs of an instruction set.

mod kernel;
#[cfg(target_arch = "aarch64")]
mod neon;
mod panels;
mod portable;
mod product;
mod quantize;
mod register;
#[cfg(test)]
mod tests;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(super) use kernel::Int8Kernel;
pub(crate) use product::{PackedInt8, QuantizedRows};
pub(crate) use quantize::quantize_weights;
