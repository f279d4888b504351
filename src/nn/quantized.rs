//! Matrices of 8-bit integers with a scale for each row: `w[i, j] = scales[i] · values[i, j]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use half::bf16;
use ndarray::{Array2, ArrayView1, ArrayView2, s};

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
        let scale = |row| bf16::from_f32(largest_magnitude(row) / 127.0).to_f32();
        Self::with_scales(table, table.rows().into_iter().map(scale).collect())
    }

    /// A table with long rows, which is never held in `f32`: `read_row` gives each in turn.
    pub(crate) fn of_rows<E>(
        (rows, columns): (usize, usize),
        mut read_row: impl FnMut(&mut [f32]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut table = Self { values: Array2::zeros((rows, columns)), scales: vec![0.0; rows] };
        let mut row = vec![0.0; columns];
        for i in 0..rows {
            read_row(&mut row)?;
            table.scales[i] = largest_magnitude((&row).into()).max(f32::MIN_POSITIVE) / 127.0;
            table.round_row(i, (&row).into());
        }
        Ok(table)
    }

    fn with_scales(matrix: ArrayView2<f32>, scales: Vec<f32>) -> Self {
        let mut rounded = Self { values: Array2::zeros(matrix.dim()), scales };
        (0..matrix.nrows()).for_each(|i| rounded.round_row(i, matrix.row(i)));
        rounded
    }

    fn round_row(&mut self, i: usize, row: ArrayView1<f32>) {
        // This is `f32::round`, which on x86-64 would be a call for each value.
        let round = |x: f32| (x + 0.5_f32.next_down().copysign(x)) as i8;
        let scale = self.scales[i];
        if scale != 0.0 {
            self.values.row_mut(i).zip_mut_with(&row, |value, x| *value = round(x / scale));
        }
    }

    pub(crate) fn flat_values(&self) -> &[i8] {
        self.values.as_slice().expect("they are in row order")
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

fn largest_magnitude(row: ArrayView1<f32>) -> f32 {
    row.fold(0.0, |largest, x| x.abs().max(largest))
}
