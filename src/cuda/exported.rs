//! What the Python package needs of the GPU. This is no part of the API.

pub use super::crf::padded::{CudaBatch, CudaGold};
pub use super::libraries::search_packages_in;
