//! The two sides of an int8 product.
#![allow(unsafe_code)]

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::kernel::{Int8Kernel, Job};
use super::panels::{PANEL_OUTPUTS, Panels, padded_depth};
use super::quantize::{is_within_bounds, largest_magnitude, quantize_weights, round_row, scale_of};
use super::register::Register;
use super::tile::Product;
use crate::math::{Start, row, simd};

/// The bytes of weights that stay in cache while every row passes over them.
const CACHED_BYTES: usize = 192 * 1024;
/// The outputs of the widest tile.
const TILE_OUTPUTS: usize = 4 * PANEL_OUTPUTS;

/// The weights of a linear layer in 8 bits, with a scale for each output.
#[derive(Clone)]
pub(crate) struct PackedInt8(Panels);

impl PackedInt8 {
    /// Quantizes and packs weights `[outputs, inputs]`.
    pub(crate) fn quantize(weights: ArrayView2<'_, f32>) -> Self {
        let (values, scales) = quantize_weights(weights);
        Self::new(values.view(), &scales).expect("quantized weights keep to the bounds")
    }

    /// Packs what [`quantize_weights`] gave. `None` if the shapes differ, or if the values pass its
    /// bounds, so that a sum could overflow.
    pub(crate) fn new(values: ArrayView2<'_, i8>, scales: &[f32]) -> Option<Self> {
        #[inline(always)]
        #[expect(clippy::extra_unused_type_parameters, reason = "the compiler vectorizes it")]
        fn kernel<V>(values: ArrayView2<i8>, scales: &[f32]) -> Option<Panels> {
            for output in 0..values.nrows() {
                if !is_within_bounds(row(&values, output)) {
                    return None;
                }
            }
            Some(Panels::new(values, scales))
        }

        if scales.len() != values.nrows() {
            return None;
        }
        let values = values.as_standard_layout();
        simd!(kernel(values.view(), scales)).map(Self)
    }

    /// `(outputs, inputs)`
    pub(crate) fn dim(&self) -> (usize, usize) {
        (self.0.outputs(), self.0.inputs())
    }

    /// The values that [`PackedInt8::new`] takes.
    pub(crate) fn values(&self) -> Array2<i8> {
        self.0.values()
    }

    pub(crate) fn scales(&self) -> &[f32] {
        &self.0.padded_scales()[..self.0.outputs()]
    }

    /// `y = start + x Wᵀ`, on this thread.
    pub(crate) fn multiply(
        &self,
        x: &QuantizedRows,
        mut y: ArrayViewMut2<'_, f32>,
        start: Start<'_, f32>,
    ) {
        self.check_shapes(x, &y, start);
        let width = self.cached_outputs();
        for (i, y) in y.axis_chunks_iter_mut(Axis(1), width).enumerate() {
            self.multiply_from(i * width, x, y, start);
        }
    }

    /// `y = start + x Wᵀ`, on all threads.
    pub(crate) fn par_multiply(
        &self,
        x: &QuantizedRows,
        mut y: ArrayViewMut2<'_, f32>,
        start: Start<'_, f32>,
    ) {
        self.check_shapes(x, &y, start);
        let share = y.ncols() / (2 * rayon::current_num_threads());
        let width = self.cached_outputs().min(share.max(1).next_multiple_of(TILE_OUTPUTS));
        let tasks = y.axis_chunks_iter_mut(Axis(1), width).into_par_iter().enumerate();
        tasks.for_each(|(i, y)| self.multiply_from(i * width, x, y, start));
    }

    fn cached_outputs(&self) -> usize {
        (CACHED_BYTES / self.0.depth().max(1)).max(1).next_multiple_of(TILE_OUTPUTS)
    }

    fn check_shapes(&self, x: &QuantizedRows, y: &ArrayViewMut2<'_, f32>, start: Start<'_, f32>) {
        assert_eq!((y.ncols(), x.inputs), self.dim());
        assert_eq!(y.nrows(), x.scales.len());
        if let Start::Bias(bias) = start {
            assert_eq!(bias.len(), y.ncols());
        }
    }

    /// The product for as many outputs as `y` has columns.
    fn multiply_from(
        &self,
        first_output: usize,
        x: &QuantizedRows,
        mut y: ArrayViewMut2<'_, f32>,
        start: Start<'_, f32>,
    ) {
        x.kernel.run(Product {
            x: &x.values[..x.scales.len() * self.0.depth()],
            x_scales: &x.scales,
            weights: &self.0,
            first_output,
            y: y.view_mut(),
            start,
        });
    }
}

/// Activations in 8 bits, with a scale for each row. The storage is reused.
pub(crate) struct QuantizedRows {
    /// Padded rows, in the form that `kernel` takes.
    values: Vec<i8>,
    scales: Vec<f32>,
    inputs: usize,
    kernel: Int8Kernel,
}

impl Default for QuantizedRows {
    fn default() -> Self {
        Self::for_kernel(Int8Kernel::current())
    }
}

impl QuantizedRows {
    /// No rows yet. Their products will run on `kernel`.
    pub(super) fn for_kernel(kernel: Int8Kernel) -> Self {
        Self { values: Vec::new(), scales: Vec::new(), inputs: 0, kernel }
    }

    /// Replaces the rows by those of `x`, which must be contiguous.
    pub(crate) fn quantize(&mut self, x: ArrayView2<'_, f32>) {
        self.inputs = x.ncols();
        self.scales.resize(x.nrows(), 0.0);
        // Padding meets weights of 0, so it may hold anything.
        let length = x.nrows() * padded_depth(x.ncols());
        if self.values.len() < length {
            self.values.resize(length, 0);
        }
        self.kernel.run(Quantize { x: x.view(), rows: self });
    }
}

struct Quantize<'a> {
    x: ArrayView2<'a, f32>,
    rows: &'a mut QuantizedRows,
}

impl Job for Quantize<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<R: Register, const HEIGHT: usize, const VECTORS: usize>(self) {
        /// The values that stay in the fastest cache through all three passes.
        const CACHED_VALUES: usize = 4096;

        let (x, inputs) = (self.x, self.x.ncols());
        let QuantizedRows { values, scales, .. } = self.rows;
        let rows = (CACHED_VALUES / inputs.max(1)).max(1);
        // A pass needs the one before, so a row alone would keep the processor waiting.
        for (first, scales) in (0..).step_by(rows).zip(scales.chunks_mut(rows)) {
            for (i, scale) in (first..).zip(&mut *scales) {
                *scale = largest_magnitude(row(&x, i));
            }
            for (i, scale) in (first..).zip(&mut *scales) {
                *scale = scale_of::<R::Floats>(row(&x, i), *scale, 0.0);
            }
            for (i, &mut scale) in (first..).zip(scales) {
                let values = &mut values[i * padded_depth(inputs)..][..inputs];
                round_row(row(&x, i), scale, R::OFFSET, values);
            }
        }
    }
}
