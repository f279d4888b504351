//! A model: its configuration, the wiring of its layers, and its file.

pub(crate) mod architecture;
mod batch;
pub(crate) mod pretrained;
mod weights;

pub(crate) use architecture::Architecture;
pub(crate) use batch::{Batch, Words};
pub(crate) use weights::{TensorSpec, Weights};
