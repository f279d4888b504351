//! The CRF on PyTorch's CUDA tensors. Only `torch/_cuda.py` calls it, and that keeps this promise:
//! each address is of a live, contiguous tensor on the batch's card, with the type and shape that
//! [`gpu::CudaBatch`] asks for, and PyTorch frees it in the order of the batch's stream.

use bilstm_crf::gpu::{self, CudaGold};
use pyo3::prelude::*;

use crate::errors::raise;

#[pyclass(frozen)]
pub struct CudaBatch(gpu::CudaBatch);

#[pymethods]
impl CudaBatch {
    #[new]
    fn new(
        card: u32,
        stream: usize,
        shape: [usize; 3],
        emissions: u64,
        mask: u64,
        scores: u64,
    ) -> Self {
        let [sentences, positions, tags] = shape;
        Self(gpu::CudaBatch {
            card,
            stream,
            sentences,
            positions,
            tags,
            batch_first: true,
            emissions,
            mask,
            scores,
        })
    }

    fn losses(&self, labels: u64, is_partial: bool, losses: u64) -> PyResult<()> {
        // SAFETY: by the promise above.
        unsafe { self.0.losses(gold(labels, is_partial), losses) }.map_err(raise)
    }

    fn gradients(
        &self,
        labels: u64,
        is_partial: bool,
        weights: u64,
        losses: u64,
        d_emissions: u64,
        d_scores: u64,
    ) -> PyResult<()> {
        let gold = gold(labels, is_partial);
        // SAFETY: by the promise above.
        unsafe { self.0.gradients(gold, weights, losses, d_emissions, d_scores) }.map_err(raise)
    }

    fn marginals(&self, marginals: u64, log_z: u64) -> PyResult<()> {
        // SAFETY: by the promise above.
        unsafe { self.0.marginals(marginals, log_z) }.map_err(raise)
    }

    fn decode(&self, paths: u64, scores: u64) -> PyResult<()> {
        // SAFETY: by the promise above.
        unsafe { self.0.decode(paths, scores) }.map_err(raise)
    }
}

fn gold(address: u64, is_partial: bool) -> CudaGold {
    if is_partial { CudaGold::Allowed(address) } else { CudaGold::Tags(address) }
}
