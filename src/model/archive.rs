//! A network's weights in an [`Archive`], and saving one.

use std::path::Path;

use ndarray::Array2;

use crate::error::Result;
use crate::io::output;
use crate::nn::{TensorSpec, Weights};
pub(crate) use crate::tensors::{Archive, Fault, Kind};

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

    /// Replaces the file at `path` in one step, or leaves it as it was.
    pub fn save(&self, path: &Path) -> Result<()> {
        output::write(path, |out| self.write(out))
    }
}
