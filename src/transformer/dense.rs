//! A frozen linear layer, in int8 or in `f32`.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2};

use super::tensors::{Fault, Tensor, TensorSource};
use crate::config::settings::Precision;
use crate::math::{Matrix, Packed, PackedInt8, QuantizedRows, Start};

/// y = (x ⊙ input_scales) Wᵀ + b
pub(crate) struct Dense {
    pub weight: Weight,
    pub bias: Vec<f32>,
    /// Only in int8, where they keep a few large inputs from swamping the rest.
    pub input_scales: Option<Vec<f32>>,
}

pub(crate) enum Weight {
    Int8(PackedInt8),
    F32 { values: Array2<f32>, packed: Packed<f32> },
}

#[derive(Default)]
pub(super) struct DenseScratch {
    scaled: Matrix<f32>,
    quantized: QuantizedRows,
}

impl Dense {
    /// `shape` is `[outputs, inputs]`.
    pub(super) fn read(
        source: &mut dyn TensorSource,
        name: &str,
        shape: [usize; 2],
        precision: Precision,
    ) -> Result<Self, Fault> {
        let weight = match precision {
            Precision::Int8 => {
                let (values, scales) = source.quantized(name, shape)?;
                let packed = PackedInt8::new(values.view(), &scales)
                    .ok_or_else(|| format!("the tensor {name}.weight is out of range"))?;
                Weight::Int8(packed)
            }
            Precision::F32 => {
                let values = source.matrix(name, shape)?;
                let mut packed = Packed::default();
                packed.pack(values.t());
                Weight::F32 { values, packed }
            }
        };
        let bias = source.finite_floats(&format!("{name}.bias"), &shape[..1])?;
        Ok(Self { weight, bias, input_scales: None })
    }

    /// As [`read`](Self::read), for a layer that in int8 has input scales.
    pub(super) fn read_scaled(
        source: &mut dyn TensorSource,
        name: &str,
        shape: [usize; 2],
        precision: Precision,
    ) -> Result<Self, Fault> {
        let mut dense = Self::read(source, name, shape, precision)?;
        if precision == Precision::Int8 {
            let scales = source.finite_floats(&format!("{name}.input_scale"), &shape[1..])?;
            dense.input_scales = Some(scales);
        }
        Ok(dense)
    }

    pub(super) fn list<'a>(&'a self, name: &str, tensors: &mut Vec<Tensor<'a>>) {
        match &self.weight {
            Weight::Int8(packed) => {
                let (values, _) = packed.values().into_raw_vec_and_offset();
                tensors.extend(Tensor::quantized(name, values.into(), packed.scales()));
            }
            Weight::F32 { values, .. } => tensors.push(Tensor::matrix(name, values)),
        }
        tensors.push(Tensor::vector(format!("{name}.bias"), &self.bias));
        if let Some(scales) = &self.input_scales {
            tensors.push(Tensor::vector(format!("{name}.input_scale"), scales));
        }
    }

    /// Rounds the weights to int8, after dividing each column by its input's scale.
    pub(super) fn quantize(&mut self, input_scales: Option<Vec<f32>>) {
        let Weight::F32 { values, .. } = &mut self.weight else { return };
        if let Some(scales) = &input_scales {
            *values /= &ArrayView1::from(scales);
        }
        self.weight = Weight::Int8(PackedInt8::quantize(values.view()));
        self.input_scales = input_scales;
    }

    /// Runs on this thread.
    pub(super) fn forward(
        &self,
        x: ArrayView2<'_, f32>,
        y: ArrayViewMut2<'_, f32>,
        scratch: &mut DenseScratch,
    ) {
        let start = Start::Bias(&self.bias[..]);
        let packed = match &self.weight {
            Weight::F32 { packed, .. } => return packed.multiply(x, y, start),
            Weight::Int8(packed) => packed,
        };
        if let Some(scales) = &self.input_scales {
            let mut scaled = scratch.scaled.resize(x.nrows(), x.ncols());
            scaled.assign(&x);
            scaled *= &ArrayView1::from(scales);
            scratch.quantized.quantize(scaled.view());
        } else {
            scratch.quantized.quantize(x);
        }
        packed.multiply(&scratch.quantized, y, start);
    }
}
