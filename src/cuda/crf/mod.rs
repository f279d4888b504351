//! The CRF on the GPU: for training, for the public `Crf`, and for PyTorch's tensors.

pub(super) mod gpu_crf;
pub(super) mod padded;
pub(super) mod target;
pub(crate) mod transfer;
