//! A model with all that tagging works out from it once.

use super::backend::InferenceBackend;
use super::crfs::Crfs;
use crate::device::Device;
use crate::error::Result;
use crate::model::Model;

pub(super) struct PreparedModel {
    pub model: Model,
    pub crfs: Crfs,
    pub backend: InferenceBackend,
    pub device: Device,
}

impl PreparedModel {
    pub fn new(model: Model, device: Device) -> Result<Self> {
        let backend = InferenceBackend::new(&model, device)?;
        Ok(Self { crfs: Crfs::new(&model), backend, device, model })
    }
}
