//! The layers of an architecture, wired together on the GPU.

mod gpu_network;
mod layers;
mod layout;
mod pass;
pub(super) mod plan;
mod recurrent;
pub(super) mod stack;
mod tables;

pub(crate) use gpu_network::GpuNetwork;
pub(super) use gpu_network::TableGradients;
pub(super) use layout::Layout;
pub(super) use pass::Pass;
