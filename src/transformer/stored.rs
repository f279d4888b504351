//! The transformer's part of a model file: its sizes, its tokenizer, and the layers that are used.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::Array2;

use super::embeddings::Embeddings;
use super::encoder::{EncoderLayer, TransformerEncoder};
use super::model::Transformer;
use super::shape::Shape;
use super::source::{TensorSource, check_finite};
use super::subwords::SubwordTokenizer;
use crate::config::settings::{self, Precision};
use crate::nn::{Linear, Parameter, QuantizedMatrix, TensorSpec};
use crate::tensors::{Archive, Fault};

const SHAPE: &str = "transformer";
const TOKENIZER: &str = "transformer.tokenizer";

impl Transformer {
    pub fn put<'a>(&'a self, archive: &mut Archive<'a>) {
        let Self { tokenizer, embeddings, encoder, .. } = self;
        archive.put(SHAPE, &encoder.shape);
        archive.put_tensor(TOKENIZER, &[tokenizer.json().len()], tokenizer.json().as_bytes());

        let mut parameters = vec![&embeddings.pieces.table, &embeddings.positions];
        let mut norms = vec![&embeddings.norm];
        let mut linears = Vec::from_iter(&embeddings.projection);
        for layer in &encoder.layers {
            parameters.extend(layer.attention_scales.iter().chain(&layer.feed_forward_scales));
            norms.extend([&layer.attention_norm, &layer.output_norm]);
            linears.extend([&layer.query_key_value, &layer.attention_output]);
            linears.extend([&layer.intermediate, &layer.output]);
        }
        parameters.extend(norms.into_iter().flat_map(|norm| [&norm.weight, &norm.bias]));
        parameters.into_iter().for_each(|parameter| put_parameter(parameter, archive));
        linears.into_iter().for_each(|linear| put_linear(linear, archive));
    }

    /// Takes what [`put`](Self::put) left. `settings` must name both layers.
    pub fn take(archive: &mut Archive, settings: &settings::Transformer) -> Result<Self, Fault> {
        let settings::Transformer { first_layer, last_layer, precision, context, .. } = *settings;
        let shape: Shape = archive.get(SHAPE)?;
        shape.check()?;
        if shape.pick_layers(first_layer, last_layer, false)? != (first_layer..=last_layer) {
            return Err("its config does not say which layers of the transformer it has".into());
        }
        let json = String::from_utf8(archive.take_list(TOKENIZER)?)
            .map_err(|cause| format!("its {TOKENIZER} is not valid: {cause}"))?;
        let tokenizer = SubwordTokenizer::new(json, shape.vocabulary)?;
        let embeddings = Embeddings::read(archive, &shape, precision)?;
        let layers = (0..last_layer).map(|i| EncoderLayer::read(archive, i, &shape, precision));
        let encoder =
            TransformerEncoder { shape, first_layer, layers: layers.collect::<Result<_, _>>()? };
        Ok(Self { tokenizer, embeddings, encoder, precision, context })
    }
}

fn stored_name(spec: &TensorSpec) -> String {
    format!("transformer.{}", spec.name)
}

/// The name of the scales of a matrix in int8.
fn scale_name(spec: &TensorSpec) -> String {
    stored_name(spec).replace(".weight", ".scale")
}

fn put_parameter<'a>(parameter: &'a Parameter<f32>, archive: &mut Archive<'a>) {
    let spec = &parameter.spec;
    match &parameter.quantized {
        Some(matrix) => put_int8(spec, matrix.flat_values().into(), &matrix.scales, archive),
        None => archive.put_tensor(&stored_name(spec), &spec.shape, parameter.values()),
    }
}

fn put_linear<'a>(Linear { weight, bias }: &'a Linear<f32>, archive: &mut Archive<'a>) {
    put_parameter(bias, archive);
    let Some(packed) = weight.int8() else { return put_parameter(&weight.parameter, archive) };
    let (values, _) = packed.values().into_raw_vec_and_offset();
    put_int8(&weight.parameter.spec, values.into(), packed.scales(), archive);
}

fn put_int8<'a>(spec: &TensorSpec, values: Cow<'a, [i8]>, scales: &'a [f32], to: &mut Archive<'a>) {
    to.put_tensor(&stored_name(spec), &spec.shape, values);
    to.put_tensor(&scale_name(spec), &spec.shape[..1], scales);
}

impl TensorSource for Archive<'_> {
    fn parameter(
        &mut self,
        spec: TensorSpec,
        precision: Precision,
    ) -> Result<Parameter<f32>, Fault> {
        const CHECKED: &str = "the shape was checked";
        let name = stored_name(&spec);
        if precision == Precision::F32 {
            let values = self.take_tensor(&name, &spec.shape)?;
            check_finite(&name, &values)?;
            let values = Array2::from_shape_vec(spec.dim(), values).expect(CHECKED);
            return Ok(Parameter::new(spec, values));
        }
        let values = self.take_tensor(&name, &spec.shape)?;
        let values = Array2::from_shape_vec(spec.dim(), values).expect(CHECKED);
        let scales = self.take_tensor(&scale_name(&spec), &spec.shape[..1])?;
        check_finite(&scale_name(&spec), &scales)?;
        Ok(Parameter::int8(spec, Arc::new(QuantizedMatrix { values, scales })))
    }
}
