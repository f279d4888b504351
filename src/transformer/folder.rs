//! A Hugging Face folder, as a source of the encoder's tensors under our names.

use std::fs;
use std::path::Path;

use ndarray::Array2;
use serde_json::Value;

use super::safetensors::{TensorFiles, TensorReader};
use super::shape::{Family, Shape};
use super::tensors::{Fault, TensorSource, check_finite};
use crate::math::add_to;

pub(super) const CONFIG: &str = "config.json";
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
    pub shape: Shape,
    first_position: usize,
    files: TensorFiles,
    /// What the names begin with, such as `bert.` if the model was saved with a head.
    prefix: String,
}

/// A text file of a model's folder, without any byte-order mark.
pub(crate) fn read_text(folder: &Path, name: &str) -> Result<String, Fault> {
    let text = fs::read_to_string(folder.join(name)).map_err(|cause| format!("{name}: {cause}"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(super) fn read_json(folder: &Path, name: &str) -> Result<Value, Fault> {
    serde_json::from_str(&read_text(folder, name)?).map_err(|cause| format!("{name}: {cause}"))
}

/// As [`Shape::from_config`].
pub(super) fn read_config(folder: &Path) -> Result<(Shape, usize), Fault> {
    if !folder.join(CONFIG).exists() {
        return Err(format!(
            "a transformer is a folder that holds `{CONFIG}`, and this is not one"
        ));
    }
    Shape::from_config(&read_json(folder, CONFIG)?).map_err(|fault| format!("{CONFIG}: {fault}"))
}

impl Folder {
    pub fn open(folder: &Path) -> Result<Self, Fault> {
        let (shape, first_position) = read_config(folder)?;
        let files = TensorFiles::open(folder)?;
        let pieces = files.name_ending_in(PIECES).ok_or(format!("it has no tensor {PIECES}"))?;
        let prefix = pieces[..pieces.len() - PIECES.len()].to_owned();
        Ok(Self { shape, first_position, files, prefix })
    }

    /// The modules that `transformers` has for one of ours, to be stacked in this order.
    fn modules(&self, ours: &str) -> Vec<String> {
        let Some((index, part)) =
            ours.strip_prefix("layers.").and_then(|rest| rest.split_once('.'))
        else {
            let module = if ours == "pieces" { "word_embeddings" } else { "LayerNorm" };
            return vec![format!("embeddings.{module}")];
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

    /// The first rows of one of the embeddings' tables, which may have more.
    fn first_rows(&self, module: &str, rows: usize) -> Result<Vec<f32>, Fault> {
        let name = self.tensor_name(&format!("embeddings.{module}"), "weight");
        let found = self.files.shape(&name).and_then(<[_]>::first).copied().unwrap_or(0);
        let mut reader = self.checked_reader(&name, &[found.max(rows), self.shape.size])?;
        let mut values = vec![0.0; rows * self.shape.size];
        reader.read(&mut values)?;
        Ok(values)
    }

    /// Every window is of the first segment, so that segment's vector is added to each position's.
    fn positions(&self) -> Result<Vec<f32>, Fault> {
        let Shape { size, positions, family, .. } = self.shape;
        let mut values = self.first_rows("position_embeddings", self.first_position + positions)?;
        values.drain(..self.first_position * size);
        if family != Family::Distilbert {
            let segment = self.first_rows("token_type_embeddings", 1)?;
            for position in values.chunks_exact_mut(size) {
                add_to(position, &segment);
            }
        }
        Ok(values)
    }
}

impl TensorSource for Folder {
    fn floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, Fault> {
        let (ours, parameter) = name.rsplit_once('.').expect("a module and its parameter");
        if ours == "positions" {
            return self.positions();
        }
        let modules = self.modules(ours);
        let mut part_shape = shape.to_vec();
        part_shape[0] /= modules.len();
        let mut values = Vec::new();
        for module in &modules {
            let mut reader =
                self.checked_reader(&self.tensor_name(module, parameter), &part_shape)?;
            let start = values.len();
            values.resize(start + part_shape.iter().product::<usize>(), 0.0);
            reader.read(&mut values[start..])?;
        }
        Ok(values)
    }

    /// Rounds row by row, since in `f32` the table of pieces can be most of the model.
    fn quantized(
        &mut self,
        name: &str,
        shape: [usize; 2],
    ) -> Result<(Array2<i8>, Vec<f32>), Fault> {
        let name = self.tensor_name(&self.modules(name)[0], "weight");
        let mut reader = self.checked_reader(&name, &shape)?;
        let mut values = Vec::with_capacity(shape[0] * shape[1]);
        let mut scales = Vec::with_capacity(shape[0]);
        let mut row = vec![0.0; shape[1]];
        for _ in 0..shape[0] {
            reader.read(&mut row)?;
            check_finite(&name, &row)?;
            let scale = row.iter().fold(f32::MIN_POSITIVE, |max, x| x.abs().max(max)) / 127.0;
            values.extend(row.iter().map(|x| (x / scale + 0.5_f32.copysign(*x)) as i8));
            scales.push(scale);
        }
        Ok((Array2::from_shape_vec(shape, values).expect("every row was read"), scales))
    }
}
