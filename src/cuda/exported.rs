//! What the Python package and the benchmarks need of the GPU. This is no part of the API.

pub use super::bench::{GpuJob, bilstm_job, transformer_job};
pub use super::crf::padded::{CudaBatch, CudaGold};
pub use super::libraries::search_packages_in;
