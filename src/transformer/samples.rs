//! Tiny transformers for tests.

use std::path::Path;

use safetensors::Dtype;
use tempfile::TempDir;

use super::model::Transformer;
use super::pretrained_tokenizer::TokenizerReading;
pub(crate) use super::random_folder::RandomModel;
use crate::config::settings::{self, Precision};

/// A random BERT of size 36, with 40 positions, that gives the mean of its layers 2 and 3.
pub(crate) fn tiny(precision: Precision) -> Transformer {
    let folder = saved(&RandomModel::new("bert"));
    Transformer::open(&settings_for(folder.path(), precision), false, TokenizerReading::Intended)
        .unwrap()
}

pub(crate) fn saved(model: &RandomModel) -> TempDir {
    let folder = TempDir::new().unwrap();
    model.save(folder.path(), Dtype::F32, 1);
    folder
}

pub(crate) fn settings_for(folder: &Path, precision: Precision) -> settings::Transformer {
    let path = folder.to_str().unwrap().to_owned();
    settings::Transformer { path, first_layer: 0, last_layer: 0, precision, context: true }
}
