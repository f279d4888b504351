//! The GPU's host code: the card, its memory and streams, and a typed launch function a kernel.
//!
//! It calls the driver, NVRTC and cuBLAS through `cudarc`'s bindings, which load them at run time.
//! Nothing here waits for the whole card, so users of it in different threads do not hold each
//! other up. Device addresses are plain numbers that the host never follows.

#![allow(unsafe_code)]

mod blas;
mod card;
mod compile;
pub(crate) mod crf;
pub(crate) mod engine;
pub(crate) mod kernels;
mod launch;
mod memory;
mod module;
pub(crate) mod network;
mod product;
mod staging;
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use card::Card;
pub(crate) use launch::{Grid, WARP};
pub(crate) use memory::{Buffer, Matrix, Ptr};
pub(crate) use product::Product;
pub(crate) use stream::Stream;
#[cfg(test)]
pub(crate) use tests::is_available;

/// Says what is missing, if `device` is a GPU that a network cannot run on.
#[allow(dead_code)]
pub(crate) fn check_device(device: crate::Device) -> crate::Result<()> {
    if device == crate::Device::Cpu { Ok(()) } else { Stream::new()?.load_blas() }
}
