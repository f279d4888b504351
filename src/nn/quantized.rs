//! Matrices of 8-bit integers with a scale for each row: `w[i, j] = scales[i] · values[i, j]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use half::bf16;
use ndarray::{Array2, ArrayView2, s};

use crate::math::{Float, PackedInt8, quantize_weights, row};

/// By the tensor's name.
pub(crate) type QuantizedWeights = BTreeMap<String, Arc<QuantizedMatrix>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QuantizedMatrix {
    pub values: Array2<i8>,
    pub scales: Vec<f32>,
}

impl QuantizedMatrix {
    /// The `[outputs, inputs]` weights of a product. They keep to the bounds of [`PackedInt8`], and
    /// so do their columns from `cut` on, which tagging may multiply apart.
    pub(crate) fn of_weights(weights: ArrayView2<f32>, cut: usize) -> Self {
        let (_, mut scales) = quantize_weights(weights);
        let (_, scales_from_cut) = quantize_weights(weights.slice(s![.., cut..]));
        for (scale, from_cut) in scales.iter_mut().zip(scales_from_cut) {
            *scale = scale.max(from_cut);
        }
        Self::with_scales(weights, scales)
    }

    /// An embedding table. Its rows are short, so its scales are rounded to take two bytes each.
    pub(crate) fn of_table(table: ArrayView2<f32>) -> Self {
        let scales = table.rows().into_iter().map(|row| {
            let largest = row.fold(0.0, |largest, x| x.abs().max(largest));
            bf16::from_f32(largest / 127.0).to_f32()
        });
        Self::with_scales(table, scales.collect())
    }

    fn with_scales(matrix: ArrayView2<f32>, scales: Vec<f32>) -> Self {
        let rounded = |(i, j)| match scales[i] {
            0.0 => 0,
            scale => (matrix[[i, j]] / scale).round() as i8,
        };
        Self { values: Array2::from_shape_fn(matrix.dim(), rounded), scales }
    }

    /// The weights as a product takes them, or `None` if they break its bounds.
    pub(crate) fn packed(&self) -> Option<PackedInt8> {
        PackedInt8::new(self.values.view(), &self.scales)
    }

    pub(crate) fn dequantize(&self) -> Array2<f32> {
        let weight = |(i, j)| self.scales[i] * f32::from(self.values[[i, j]]);
        Array2::from_shape_fn(self.values.dim(), weight)
    }

    /// `y = row i`
    #[inline(always)]
    pub(super) fn copy_row<F: Float>(&self, i: usize, y: &mut [F]) {
        let scale = F::of(self.scales[i].into());
        for (y, &value) in y.iter_mut().zip(row(&self.values, i)) {
            *y = scale * F::of(value.into());
        }
    }

    /// `y += row i`
    #[inline(always)]
    pub(super) fn add_row<F: Float>(&self, i: usize, y: &mut [F]) {
        let scale = F::of(self.scales[i].into());
        for (y, &value) in y.iter_mut().zip(row(&self.values, i)) {
            *y += scale * F::of(value.into());
        }
    }
}
