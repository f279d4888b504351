//! A tensor inside a layer, and where it comes from.

use std::sync::Arc;

use ndarray::Array2;

use super::quantized::{QuantizedMatrix, QuantizedWeights};
use super::weights::{TensorSpec, Weights};
use crate::math::{Float, Matrix};

/// A tensor and its gradient. A vector is held as one row.
pub(crate) struct Parameter<F> {
    pub spec: TensorSpec,
    /// Empty if it is quantized.
    pub value: Array2<F>,
    pub quantized: Option<Arc<QuantizedMatrix>>,
    /// Each backward pass replaces it.
    pub gradient: Matrix<F>,
    /// For a table: the row of `value` that each row of `gradient` belongs to. The gradient of
    /// every other row is 0.
    pub rows: Option<Vec<u32>>,
}

impl<F: Float> Parameter<F> {
    pub(crate) fn new(spec: TensorSpec, value: Array2<F>) -> Self {
        Self { spec, value, quantized: None, gradient: Matrix::default(), rows: None }
    }

    pub(crate) fn int8(spec: TensorSpec, matrix: Arc<QuantizedMatrix>) -> Self {
        Self { quantized: Some(matrix), ..Self::new(spec, Array2::default((0, 0))) }
    }

    pub(crate) fn values(&self) -> &[F] {
        self.value.as_slice().expect("parameters are in row-major order")
    }

    /// The gradient, shaped like the value, to be overwritten.
    pub(crate) fn new_gradient(&mut self) -> &mut Matrix<F> {
        self.gradient.resize(self.value.nrows(), self.value.ncols());
        &mut self.gradient
    }
}

/// The weights of a whole network, from which each layer takes its own by name.
#[derive(Clone, Copy)]
pub(crate) struct StoredWeights<'a, F> {
    floats: &'a Weights<F>,
    quantized: Option<&'a QuantizedWeights>,
}

impl<'a, F: Float> StoredWeights<'a, F> {
    pub(crate) fn new(floats: &'a Weights<F>) -> Self {
        Self { floats, quantized: None }
    }

    /// Each tensor is in one of the two.
    pub(crate) fn quantized(floats: &'a Weights<F>, quantized: &'a QuantizedWeights) -> Self {
        Self { floats, quantized: Some(quantized) }
    }

    pub(crate) fn parameter(&self, spec: TensorSpec) -> Parameter<F> {
        if let Some(matrix) = self.quantized.and_then(|all| all.get(&spec.name)) {
            return Parameter::int8(spec, Arc::clone(matrix));
        }
        let value = self.floats.get(&spec.name).clone();
        Parameter::new(spec, value)
    }
}
