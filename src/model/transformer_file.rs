//! The transformer's part of a model file: its sizes, its tokenizer, and the layers that are used.

use std::sync::Arc;

use ndarray::Array2;

use super::archive::{Archive, Fault};
use crate::features::Features;
use crate::transformer::{PieceCutter, Shape, TensorSource, Transformer, Values};

const SHAPE: &str = "transformer";
const PREFIX: &str = "transformer.";
const TOKENIZER: &str = "transformer.tokenizer";

pub(super) fn put<'a>(features: &'a Features, archive: &mut Archive<'a>) {
    let Some(transformer) = &features.transformer else { return };
    archive.put(SHAPE, &transformer.encoder.shape);
    let tokenizer = transformer.cutter.json().as_bytes();
    archive.put_tensor(TOKENIZER, &[tokenizer.len()], tokenizer);
    for tensor in transformer.tensors() {
        let name = format!("{PREFIX}{}", tensor.name);
        match tensor.values {
            Values::F32(values) => archive.put_tensor(&name, &tensor.shape, values),
            Values::Int8(values) => archive.put_tensor(&name, &tensor.shape, values),
        }
    }
}

pub(super) fn take(features: &mut Features, archive: &mut Archive) -> Result<(), Fault> {
    if !features.settings.has_transformer() {
        return Ok(());
    }
    let shape: Shape = archive.get(SHAPE)?;
    let tokenizer = String::from_utf8(archive.take_list(TOKENIZER)?)
        .map_err(|cause| format!("its {TOKENIZER} is not valid: {cause}"))?;
    let cutter = PieceCutter::new(tokenizer, shape.vocabulary)?;
    let transformer = Transformer::read(archive, shape, cutter, &features.settings.transformer)?;
    features.transformer = Some(Arc::new(transformer));
    Ok(())
}

impl TensorSource for Archive<'_> {
    fn floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, Fault> {
        self.take_tensor(&format!("{PREFIX}{name}"), shape)
    }

    fn quantized(
        &mut self,
        name: &str,
        shape: [usize; 2],
    ) -> Result<(Array2<i8>, Vec<f32>), Fault> {
        let values = self.take_tensor(&format!("{PREFIX}{name}.weight"), &shape)?;
        let scales = self.finite_floats(&format!("{name}.scale"), &shape[..1])?;
        Ok((Array2::from_shape_vec(shape, values).expect("the shape was checked"), scales))
    }
}
