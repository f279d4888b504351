//! A network's weights in an [`Archive`], and its file.

use std::fs::File;
use std::path::Path;

use ndarray::Array2;

use crate::error::{Error, Result};
use crate::io::output;
use crate::nn::{TensorSpec, Weights};
pub(crate) use crate::tensors::{Archive, Fault, Kind};
use crate::transformer::is_pretrained;

impl<'a> Archive<'a> {
    /// Adds the tensors of `specs`, with `prefix` before each name.
    pub fn put_weights(&mut self, prefix: &str, specs: &[TensorSpec], weights: &'a Weights) {
        for spec in specs {
            let values = weights.get(&spec.name).as_slice().expect("weights are in row order");
            self.put_tensor(&format!("{prefix}{}", spec.name), &spec.shape, values);
        }
    }

    pub fn take_weights(
        &mut self,
        prefix: &str,
        specs: &[TensorSpec],
    ) -> std::result::Result<Weights, Fault> {
        let mut weights = Weights::default();
        for spec in specs {
            let values = self.take_tensor(&format!("{prefix}{}", spec.name), &spec.shape)?;
            let values = Array2::from_shape_vec(spec.dim(), values).expect("the shapes are equal");
            weights.0.push((spec.name.clone(), values));
        }
        Ok(weights)
    }

    /// Reads a file or a pipe, and hands its content to `decode`.
    pub fn load<T>(
        path: &Path,
        kind: Kind,
        decode: impl FnOnce(Self) -> std::result::Result<T, Fault>,
    ) -> Result<T> {
        let load = || {
            let file = File::open(path).map_err(Error::io(path))?;
            let metadata = file.metadata().map_err(Error::io(path))?;
            let archive = Self::read(file, metadata.is_file().then_some(metadata.len()), kind);
            archive.and_then(decode).map_err(|fault| Error::model(path, fault))
        };
        let advice = "it is a Hugging Face model; if that is a token classifier, make a model of it \
                      with `bilstm-crf import FOLDER -o MODEL`";
        load().map_err(|error| if is_pretrained(path) { Error::model(path, advice) } else { error })
    }

    /// Replaces the file at `path` in one step, or leaves it as it was.
    pub fn save(&self, path: &Path) -> Result<()> {
        output::write(path, |out| self.write(out))
    }
}
