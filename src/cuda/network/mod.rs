//! The layers of an architecture, wired together on the GPU.

mod layers;
mod layout;
mod network;
pub(crate) mod plan;
mod recurrent;
mod tables;

use layout::Layout;
pub(crate) use network::{GpuNetwork, RowGradients};
