//! The head of a Hugging Face token classifier: one linear layer on the encoder's last.

use std::path::Path;

use ndarray::{Array1, Array2};
use serde_json::Value;

use super::files::{CONFIG, open_weights};
use super::folder::read_config;
use super::hub::{download_if_missing, fault_in, locate};
use super::source::check_finite;
use crate::control::Control;
use crate::error::Result;
use crate::tensors::Fault;

pub(crate) struct Classifier {
    /// Of its outputs. `LABEL_0` and so on, if its author gave none.
    pub labels: Vec<String>,
    /// `[labels, size]`
    pub weight: Array2<f32>,
    pub bias: Array1<f32>,
    /// The number of the encoder's last layer.
    pub depth: usize,
}

impl Classifier {
    /// Reads it from a folder, or from a model that is downloaded unless the cache has it.
    pub fn fetch(path_or_name: &str, control: &mut Control) -> Result<Self> {
        let is_classifier = |folder: &Path| check_architecture(&read_config(folder)?.0);
        download_if_missing(path_or_name, is_classifier, control)?;
        let folder = locate(path_or_name)?;
        Self::read(&folder).map_err(|fault| fault_in(&folder, fault))
    }

    fn read(folder: &Path) -> std::result::Result<Self, Fault> {
        let (config, shape, _) = read_config(folder)?;
        check_architecture(&config)?;
        let files = open_weights(folder)?;
        let outputs = match (files.shape("classifier.weight"), files.shape("classifier.bias")) {
            (Some(&[rows, size]), Some(&[outputs])) if (rows, size) == (outputs, shape.size) => {
                rows
            }
            _ => return Err(not_a_classifier("it has no linear layer named `classifier`")),
        };
        let read = |name: &str, count: usize| {
            let (mut reader, mut values) = (files.reader(name)?, vec![0.0; count]);
            reader.read(&mut values)?;
            check_finite(name, &values).map(|()| Array1::from(values))
        };
        let weight = read("classifier.weight", outputs * shape.size)?;
        let weight = weight.into_shape_with_order((outputs, shape.size)).expect("it has so many");
        let bias = read("classifier.bias", outputs)?;
        Ok(Self { labels: labels(&config, outputs)?, weight, bias, depth: shape.depth })
    }
}

/// A classifier of whole texts has a layer of the same name and shape.
fn check_architecture(config: &Value) -> std::result::Result<(), Fault> {
    match config["architectures"][0].as_str() {
        Some(class) if !class.ends_with("ForTokenClassification") => {
            Err(not_a_classifier(&format!("it is a {class:?}")))
        }
        _ => Ok(()),
    }
}

fn not_a_classifier(cause: &str) -> Fault {
    format!("only a token classifier can be imported, and {cause}; train a tagger on it instead")
}

fn labels(config: &Value, outputs: usize) -> std::result::Result<Vec<String>, Fault> {
    let Some(names) = config["id2label"].as_object() else {
        return Ok((0..outputs).map(|id| format!("LABEL_{id}")).collect());
    };
    let label = |id: usize| Some(names.get(&id.to_string())?.as_str()?.to_owned());
    let labels = (0..outputs).map(label).collect::<Option<_>>().filter(|_| names.len() == outputs);
    labels.ok_or_else(|| {
        format!("{CONFIG}: its id2label does not name the outputs 0 to {}", outputs.max(1) - 1)
    })
}
