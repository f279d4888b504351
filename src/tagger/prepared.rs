//! A model with all that tagging works out from it once.

use super::backend::InferenceBackend;
use super::span_tags::SpanTags;
use crate::crf::CrfParams;
use crate::device::Device;
use crate::error::Result;
use crate::model::Model;

pub(super) struct PreparedModel {
    pub model: Model,
    /// The scores that choose a path.
    pub crf: CrfParams<f32>,
    /// The same over the temperature, which give probabilities.
    pub tempered_crf: CrfParams<f32>,
    pub span_tags: SpanTags,
    pub backend: InferenceBackend,
    pub device: Device,
}

impl PreparedModel {
    pub fn new(model: Model, device: Device) -> Result<Self> {
        Ok(Self {
            crf: model.crf(1.0),
            tempered_crf: model.crf(model.temperature()),
            span_tags: SpanTags::new(model.tag_set()),
            backend: InferenceBackend::new(&model, device)?,
            device,
            model,
        })
    }
}
