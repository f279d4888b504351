//! A Hugging Face folder, as a source of the encoder's tensors under our names.

use std::path::Path;
use std::sync::Arc;

use ndarray::{Array2, s};
use serde_json::Value;

use super::files::{CONFIG, open_weights, read_json};
use super::shape::{Family, Shape};
use super::source::{TensorSource, check_finite};
use crate::config::settings::Precision;
use crate::nn::{Parameter, QuantizedMatrix, TensorSpec};
use crate::tensors::{Fault, TensorFiles, TensorReader};

const PIECES: &str = "embeddings.word_embeddings.weight";

/// The parts of a layer: our name, BERT's and RoBERTa's, and DistilBERT's.
const LAYER_PARTS: [(&str, &[&str], &[&str]); 6] = [
    (
        "query_key_value",
        &["attention.self.query", "attention.self.key", "attention.self.value"],
        &["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    ),
    ("attention_output", &["attention.output.dense"], &["attention.out_lin"]),
    ("attention_norm", &["attention.output.LayerNorm"], &["sa_layer_norm"]),
    ("intermediate", &["intermediate.dense"], &["ffn.lin1"]),
    ("output", &["output.dense"], &["ffn.lin2"]),
    ("output_norm", &["output.LayerNorm"], &["output_layer_norm"]),
];

pub(super) struct Folder {
    pub config: Value,
    pub shape: Shape,
    first_position: usize,
    files: TensorFiles,
    /// What the names begin with, such as `bert.` if the model was saved with a head.
    prefix: String,
}

/// The `config.json`, and what [`Shape::from_config`] makes of it.
pub(super) fn read_config(folder: &Path) -> Result<(Value, Shape, usize), Fault> {
    if !folder.join(CONFIG).exists() {
        return Err(format!(
            "a transformer is a folder that holds `{CONFIG}`, and this is not one"
        ));
    }
    let config = read_json(folder, CONFIG)?;
    let (shape, first_position) =
        Shape::from_config(&config).map_err(|fault| format!("{CONFIG}: {fault}"))?;
    Ok((config, shape, first_position))
}

impl Folder {
    pub fn open(folder: &Path) -> Result<Self, Fault> {
        let (config, shape, first_position) = read_config(folder)?;
        let files = open_weights(folder)?;
        let pieces = files.name_ending_in(PIECES).ok_or(format!("it has no tensor {PIECES}"))?;
        let prefix = pieces[..pieces.len() - PIECES.len()].to_owned();
        Ok(Self { config, shape, first_position, files, prefix })
    }

    /// The modules that `transformers` has for one of ours, to be stacked in this order.
    fn modules(&self, ours: &str) -> Vec<String> {
        let Some((index, part)) =
            ours.strip_prefix("layers.").and_then(|rest| rest.split_once('.'))
        else {
            return vec![match ours {
                "pieces" => "embeddings.word_embeddings".into(),
                "projection" => "embeddings_project".into(),
                _ => "embeddings.LayerNorm".into(),
            }];
        };
        let (_, bert, distilbert) =
            LAYER_PARTS.into_iter().find(|names| names.0 == part).expect("a part of a layer");
        let (stack, modules) = match self.shape.family {
            Family::Distilbert => ("transformer", distilbert),
            _ => ("encoder", bert),
        };
        modules.iter().map(|module| format!("{stack}.layer.{index}.{module}")).collect()
    }

    /// The full name of a module's `weight` or `bias`.
    fn tensor_name(&self, module: &str, parameter: &str) -> String {
        // Layer norms that came from TensorFlow keep its names.
        let old_parameter = if parameter == "weight" { "gamma" } else { "beta" };
        let old_name = format!("{}{module}.{old_parameter}", self.prefix);
        if self.files.shape(&old_name).is_some() {
            return old_name;
        }
        format!("{}{module}.{parameter}", self.prefix)
    }

    fn checked_reader(&self, name: &str, shape: &[usize]) -> Result<TensorReader, Fault> {
        match self.files.shape(name) {
            Some(found) if found != shape => {
                Err(format!("{name} has the shape {found:?}, but {CONFIG} implies {shape:?}"))
            }
            _ => self.files.reader(name),
        }
    }

    /// Tensors of these names, each with its share of the rows of `spec`.
    fn stacked(&self, names: &[String], spec: &TensorSpec) -> Result<Array2<f32>, Fault> {
        let mut part_shape = spec.shape.clone();
        part_shape[0] /= names.len();
        let readers = names.iter().map(|name| self.checked_reader(name, &part_shape));
        let readers: Vec<_> = readers.collect::<Result<_, _>>()?;
        let mut values = vec![0.0; spec.len()];
        for (mut reader, part) in
            readers.into_iter().zip(values.chunks_mut(spec.len() / names.len()))
        {
            reader.read(part)?;
        }
        Ok(Array2::from_shape_vec(spec.dim(), values).expect("it has that many values"))
    }

    /// The first rows of one of the embeddings' tables, which may have more.
    fn first_rows(&self, module: &str, rows: usize, size: usize) -> Result<Array2<f32>, Fault> {
        let name = self.tensor_name(&format!("embeddings.{module}"), "weight");
        let found = self.files.shape(&name).and_then(<[_]>::first).copied().unwrap_or(0);
        let mut reader = self.checked_reader(&name, &[found.max(rows), size])?;
        let mut values = Array2::zeros((rows, size));
        reader.read(values.as_slice_mut().expect("it is new"))?;
        Ok(values)
    }

    /// Every window is of the first segment, and for ERNIE of the first task, so their vectors are
    /// added to each position's.
    fn positions(&self, (rows, size): (usize, usize)) -> Result<Array2<f32>, Fault> {
        let table = self.first_rows("position_embeddings", self.first_position + rows, size)?;
        let mut positions = table.slice(s![self.first_position.., ..]).to_owned();
        if self.shape.family != Family::Distilbert {
            positions += &self.first_rows("token_type_embeddings", 1, size)?;
        }
        if self.shape.family == Family::Ernie && self.config["use_task_id"] == true {
            positions += &self.first_rows("task_type_embeddings", 1, size)?;
        }
        Ok(positions)
    }
}

impl TensorSource for Folder {
    /// Only the table of pieces is asked for in int8. In `f32` it can be most of the model.
    fn parameter(
        &mut self,
        spec: TensorSpec,
        precision: Precision,
    ) -> Result<Parameter<f32>, Fault> {
        let (ours, parameter) = spec.name.rsplit_once('.').expect("a module and its parameter");
        let modules = self.modules(ours);
        let names =
            Vec::from_iter(modules.iter().map(|module| self.tensor_name(module, parameter)));
        if precision == Precision::Int8 {
            let mut reader = self.checked_reader(&names[0], &spec.shape)?;
            let read_row =
                |row: &mut [f32]| reader.read(row).and_then(|()| check_finite(&names[0], row));
            let table = QuantizedMatrix::of_rows(spec.dim(), read_row)?;
            return Ok(Parameter::int8(spec, Arc::new(table)));
        }
        let values = match ours {
            "positions" => self.positions(spec.dim())?,
            _ => self.stacked(&names, &spec)?,
        };
        let parameter = Parameter::new(spec, values);
        check_finite(&parameter.spec.name, parameter.values())?;
        Ok(parameter)
    }
}
