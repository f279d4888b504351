//! The GPU's host code: the card, its memory and streams, and a typed launch function a kernel.
//!
//! The driver, NVRTC and cuBLAS are loaded at run time. Nothing here waits for the whole card, so
//! users of it in different threads do not hold each other up, and no call leaves a thread's
//! current CUDA context changed.

#![allow(unsafe_code)]

pub(crate) mod bench;
mod blas;
mod cache;
mod card;
pub(crate) mod crf;
pub(crate) mod engine;
pub mod exported;
mod kernels;
mod launch;
mod libraries;
mod memory;
pub(crate) mod network;
mod nvrtc;
mod packing;
mod pool;
mod product;
mod scratch;
mod staging;
mod stream;
#[cfg(test)]
mod tests;
pub(crate) mod transformer;

use crate::device::Device;
use crate::error::Result;

/// Says what is missing, if `device` is a GPU that a network cannot run on.
pub(crate) fn check_device(device: Device) -> Result<()> {
    if device != Device::Cpu {
        let card = card::Card::of(device)?;
        nvrtc::Nvrtc::for_card(card)?;
        blas::Cublas::for_card(card)?;
    }
    Ok(())
}
