//! A frozen linear layer, in int8 or in `f32`.

use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::tensors::{Fault, MatrixUse, Tensor, TensorSource};
use crate::config::settings::Precision;
use crate::math::{Packed, PackedInt8, QuantizedRows, Start};

/// y = x Wᵀ + b
pub(crate) struct Dense {
    pub weight: Weight,
    pub bias: Vec<f32>,
}

pub(crate) enum Weight {
    Int8(PackedInt8),
    F32 { values: Array2<f32>, packed: Packed<f32> },
}

impl Weight {
    /// As `[outputs, inputs]`.
    pub fn to_f32(&self) -> Array2<f32> {
        match self {
            Self::Int8(packed) => {
                let mut values = packed.values().mapv(f32::from);
                for (mut row, &scale) in values.rows_mut().into_iter().zip(packed.scales()) {
                    row *= scale;
                }
                values
            }
            Self::F32 { values, .. } => values.clone(),
        }
    }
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
                let (values, scales) = source.quantized(name, shape, MatrixUse::Product)?;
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
        Ok(Self { weight, bias })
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
    }

    /// Runs on this thread. `quantized` is scratch space.
    pub(super) fn forward(
        &self,
        x: ArrayView2<'_, f32>,
        y: ArrayViewMut2<'_, f32>,
        quantized: &mut QuantizedRows,
    ) {
        let start = Start::Bias(&self.bias[..]);
        match &self.weight {
            Weight::Int8(packed) => {
                quantized.quantize(x);
                packed.multiply(quantized, y, start);
            }
            Weight::F32 { packed, .. } => packed.multiply(x, y, start),
        }
    }
}
