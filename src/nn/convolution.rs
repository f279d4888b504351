//! A convolution along the sentence.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::{Layer, Module, Pass};
use super::linear::Linear;
use super::parameter::{Parameter, StoredWeights};
use super::weight_matrix::WeightMatrix;
use super::weights::TensorSpec;
use crate::math::{Float, Matrix, add_to, row, row_mut};

/// A linear layer over windows of `2r + 1` rows, which are 0 outside the sentence:
///
/// ```text
/// window[t] = x[t - r] ‖ … ‖ x[t + r]        dx[t] = Σₖ part k of d_window[t + r - k]
/// ```
pub(crate) struct Convolution<F> {
    linear: Linear<F>,
    radius: isize,
}

#[derive(Default)]
pub(crate) struct Windows<F> {
    values: Matrix<F>,
    gradient: Matrix<F>,
}

impl Convolution<()> {
    /// Those of a linear layer over a window, whose earliest position comes first.
    pub(crate) fn tensors(
        name: &str,
        inputs: usize,
        outputs: usize,
        width: usize,
    ) -> [TensorSpec; 2] {
        Linear::tensors(name, width * inputs, outputs)
    }
}

impl<F: Float> Convolution<F> {
    /// `width` is odd.
    pub(crate) fn new(tensors: [TensorSpec; 2], width: usize, stored: StoredWeights<F>) -> Self {
        Self { linear: Linear::new(tensors, stored), radius: width as isize / 2 }
    }
}

impl<F: Float> Module<F> for Convolution<F> {
    fn outputs(&self, inputs: usize) -> usize {
        self.linear.outputs(inputs)
    }

    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        self.linear.parameters()
    }

    fn matrices(&mut self) -> Vec<&mut WeightMatrix<F>> {
        self.linear.matrices()
    }
}

impl<F: Float> Layer<F> for Convolution<F> {
    type Saved = Windows<F>;

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, saved: &mut Windows<F>) {
        let windows = saved.values.resize(x.nrows(), self.linear.inputs());
        pass.for_blocks(windows, |first, mut windows| {
            for i in 0..windows.nrows() {
                let parts = row_mut(&mut windows, i).chunks_exact_mut(x.ncols());
                for (part, distance) in parts.zip(-self.radius..) {
                    match pass.packing.neighbour(first + i, distance) {
                        Some(neighbour) => part.copy_from_slice(row(&x, neighbour)),
                        None => part.fill(F::zero()),
                    }
                }
            }
        });
        self.linear.forward(pass, saved.values.view(), y, &mut ());
    }

    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        y: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        saved: &mut Windows<F>,
    ) {
        let d_windows = saved.gradient.resize(x.nrows(), self.linear.inputs());
        self.linear.backward(pass, saved.values.view(), y, dy, d_windows, &mut ());

        let d_windows = saved.gradient.view();
        pass.for_blocks(dx, |first, mut dx| {
            dx.fill(F::zero());
            for i in 0..dx.nrows() {
                for (k, distance) in (-self.radius..=self.radius).enumerate() {
                    if let Some(reader) = pass.packing.neighbour(first + i, -distance) {
                        add_to(row_mut(&mut dx, i), &row(&d_windows, reader)[k * x.ncols()..]);
                    }
                }
            }
        });
    }
}
