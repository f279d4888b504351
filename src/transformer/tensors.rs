//! An encoder's tensors by name. It is built the same way from a Hugging Face folder and from a
//! model file.

use std::borrow::Cow;

use ndarray::Array2;

/// What is wrong with a file, without its name.
pub(crate) type Fault = String;

pub(crate) trait TensorSource {
    fn floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, Fault>;

    /// The matrix `{name}.weight` in int8, and the scale of each row.
    fn quantized(&mut self, name: &str, shape: [usize; 2])
    -> Result<(Array2<i8>, Vec<f32>), Fault>;

    fn finite_floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, Fault> {
        let values = self.floats(name, shape)?;
        check_finite(name, &values)?;
        Ok(values)
    }

    /// The matrix `{name}.weight`.
    fn matrix(&mut self, name: &str, shape: [usize; 2]) -> Result<Array2<f32>, Fault> {
        let values = self.finite_floats(&format!("{name}.weight"), &shape)?;
        Ok(Array2::from_shape_vec(shape, values).expect("the shape was checked"))
    }
}

pub(super) fn check_finite(name: &str, values: &[f32]) -> Result<(), Fault> {
    // With no early exit, this is vectorised.
    if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        Ok(())
    } else {
        Err(format!("the tensor {name} holds a value that is not finite"))
    }
}

/// A tensor to be saved.
pub(crate) struct Tensor<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Values<'a>,
}

pub(crate) enum Values<'a> {
    F32(&'a [f32]),
    Int8(Cow<'a, [i8]>),
}

impl<'a> Tensor<'a> {
    pub(super) fn vector(name: String, values: &'a [f32]) -> Self {
        Self { name, shape: vec![values.len()], values: Values::F32(values) }
    }

    /// The matrix `{name}.weight`.
    pub(super) fn matrix(name: &str, matrix: &'a Array2<f32>) -> Self {
        let values = Values::F32(matrix.as_slice().expect("it is in row order"));
        Self { name: format!("{name}.weight"), shape: matrix.shape().to_vec(), values }
    }

    /// The matrix `{name}.weight` in int8, and `{name}.scale`.
    pub(super) fn quantized(name: &str, values: Cow<'a, [i8]>, scales: &'a [f32]) -> [Self; 2] {
        let shape = vec![scales.len(), values.len() / scales.len()];
        let weight = Self { name: format!("{name}.weight"), shape, values: Values::Int8(values) };
        [weight, Self::vector(format!("{name}.scale"), scales)]
    }
}
