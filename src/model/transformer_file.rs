//! The transformer's part of a model file, if the model has one.

use std::sync::Arc;

use crate::features::Features;
use crate::tensors::{Archive, Fault};
use crate::transformer::Transformer;

pub(super) fn put<'a>(features: &'a Features, archive: &mut Archive<'a>) {
    if let Some(transformer) = &features.transformer {
        transformer.put(archive);
    }
}

pub(super) fn take(features: &mut Features, archive: &mut Archive) -> Result<(), Fault> {
    if features.settings.has_transformer() {
        let transformer = Transformer::take(archive, &features.settings.transformer)?;
        features.transformer = Some(Arc::new(transformer));
    }
    Ok(())
}
