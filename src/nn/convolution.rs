//! A convolution along the sentence.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::{Layer, Linear, Mode, Parameter, Pass, Tape};
use crate::math::{Float, add_to, row, row_mut};

/// A linear layer over windows of `2r + 1` rows, which are 0 outside the sentence:
///
/// ```text
/// window[t] = x[t - r] ‖ … ‖ x[t + r]        dx[t] = Σₖ part k of d_window[t + r - k]
/// ```
pub(crate) struct Convolution<F> {
    linear: Linear<F>,
    radius: isize,
}

impl<F: Float> Convolution<F> {
    pub(crate) fn new(linear: Linear<F>, width: usize) -> Self {
        Self { linear, radius: width as isize / 2 }
    }
}

impl<F: Float> Layer<F> for Convolution<F> {
    fn outputs(&self, inputs: usize) -> usize {
        self.linear.outputs(inputs)
    }

    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        self.linear.parameters()
    }

    fn prepare(&mut self, mode: Mode) {
        self.linear.prepare(mode);
    }

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, tape: &mut Tape<F>) {
        let [windows, _] = tape;
        let width = self.linear.weight.value.ncols();
        pass.for_blocks(windows.resize(x.nrows(), width), |first, mut block| {
            for i in 0..block.nrows() {
                let parts = row_mut(&mut block, i).chunks_exact_mut(x.ncols());
                for (part, distance) in parts.zip(-self.radius..) {
                    match pass.packing.neighbour(first + i, distance) {
                        Some(neighbour) => part.copy_from_slice(row(&x, neighbour)),
                        None => part.fill(F::zero()),
                    }
                }
            }
        });
        self.linear.forward(pass, windows.view(), y, &mut Tape::default());
    }

    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        y: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        tape: &mut Tape<F>,
    ) {
        let [windows, d_windows] = tape;
        let (windows, inputs) = (windows.view(), x.ncols());
        let d = d_windows.resize(windows.nrows(), windows.ncols());
        self.linear.backward(pass, windows, y, dy, d, &mut Tape::default());

        let d_windows = d_windows.view();
        pass.for_blocks(dx, |first, mut dx| {
            dx.fill(F::zero());
            for i in 0..dx.nrows() {
                for (k, distance) in (-self.radius..=self.radius).enumerate() {
                    if let Some(reader) = pass.packing.neighbour(first + i, -distance) {
                        add_to(row_mut(&mut dx, i), &row(&d_windows, reader)[k * inputs..]);
                    }
                }
            }
        });
    }
}
