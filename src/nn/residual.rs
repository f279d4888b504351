//! A residual connection around some layers.

use ndarray::{ArrayView2, ArrayViewMut2, Zip};

use super::layer::{Layer, Module, Pass, matching_rows};
use super::parameter::Parameter;
use super::stack::{Activations, Stack};
use super::weight_matrix::WeightMatrix;
use crate::math::Float;

/// With `f` for the layers inside, whose output is as wide as their input:
///
/// ```text
/// y = x + f(x)        dx = dy + what the backward pass of f gives for dy
/// ```
pub(crate) struct Residual<F>(pub Stack<F>);

impl<F: Float> Module<F> for Residual<F> {
    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        self.0.parameters()
    }

    fn matrices(&mut self) -> Vec<&mut WeightMatrix<F>> {
        self.0.matrices()
    }
}

impl<F: Float> Layer<F> for Residual<F> {
    type Saved = Activations<F>;

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, inner: &mut Self::Saved) {
        inner.input(x.nrows(), x.ncols()).assign(&x);
        let fx = self.0.forward(pass, inner);
        add(pass, x, fx.view(), y);
    }

    fn backward(
        &mut self,
        pass: Pass,
        _: ArrayView2<F>,
        _: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        inner: &mut Self::Saved,
    ) {
        let (_, mut d_fx) = inner.output_and_gradient();
        d_fx.assign(&dy);
        let through_f = self.0.backward(pass, inner);
        add(pass, dy, through_f, dx);
    }
}

/// `sum = a + b`
fn add<F: Float>(pass: Pass, a: ArrayView2<F>, b: ArrayView2<F>, sum: ArrayViewMut2<F>) {
    pass.for_blocks(sum, |first, sum| {
        let a = matching_rows(a, first, &sum);
        let b = matching_rows(b, first, &sum);
        Zip::from(sum).and(a).and(b).for_each(|sum, &a, &b| *sum = a + b);
    });
}
