//! A tensor that training changes.

use ndarray::Array2;

use crate::math::{Float, Matrix};

/// A tensor and its gradient. A vector is held as one row.
pub(crate) struct Parameter<F> {
    pub value: Array2<F>,
    /// Each backward pass replaces it.
    pub gradient: Matrix<F>,
    /// For a table: the rows of `value` that the rows of `gradient` belong to. The others' is 0.
    pub rows: Option<Vec<u32>>,
}

impl<F: Float> Parameter<F> {
    pub(crate) fn new(value: Array2<F>) -> Self {
        Self { value, gradient: Matrix::default(), rows: None }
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
