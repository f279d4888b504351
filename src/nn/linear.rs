//! The linear layer.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::beside;
use super::{Layer, Mode, Parameter, Pass, Tape};
use crate::math::{Float, Packed, Start, transposed_product};

/// ```text
/// y = x Wᵀ + b        dx = dy W        dW = dyᵀ x        db = Σ rows of dy
/// ```
pub(crate) struct Linear<F> {
    /// `[outputs, inputs]`
    pub(super) weight: Parameter<F>,
    pub(super) bias: Parameter<F>,
    /// Wᵀ
    forward: Packed<F>,
    /// W
    backward: Packed<F>,
}

impl<F: Float> Linear<F> {
    pub(crate) fn new(weight: Parameter<F>, bias: Parameter<F>) -> Self {
        Self { weight, bias, forward: Packed::default(), backward: Packed::default() }
    }

    /// `y = x Wᵀ + b`, on this thread.
    pub(super) fn apply(&self, x: ArrayView2<'_, F>, y: ArrayViewMut2<'_, F>) {
        self.forward.multiply(x, y, Start::Bias(self.bias.values()));
    }

    /// `dx = start + dy W`, on this thread.
    pub(super) fn input_gradient(
        &self,
        dy: ArrayView2<'_, F>,
        dx: ArrayViewMut2<'_, F>,
        start: Start<'_, F>,
    ) {
        self.backward.multiply(dy, dx, start);
    }

    /// `dW = dyᵀ x` and `db = Σ rows of dy`, on all threads.
    pub(super) fn set_gradients(&mut self, x: ArrayView2<'_, F>, dy: ArrayView2<'_, F>) {
        let (weight, bias) = (self.weight.new_gradient(), self.bias.new_gradient());
        transposed_product(dy, x, weight.view_mut(), bias.values_mut());
    }
}

impl<F: Float> Layer<F> for Linear<F> {
    fn outputs(&self, _inputs: usize) -> usize {
        self.weight.value.nrows()
    }

    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        vec![&mut self.weight, &mut self.bias]
    }

    fn prepare(&mut self, mode: Mode) {
        self.forward.pack(self.weight.value.t());
        if mode == Mode::Training {
            self.backward.pack(self.weight.value.view());
        }
    }

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, _: &mut Tape<F>) {
        pass.for_blocks(y, |first, y| self.apply(beside(x, first, &y), y));
    }

    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        _: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        _: &mut Tape<F>,
    ) {
        self.set_gradients(x, dy);
        pass.for_blocks(dx, |first, dx| {
            self.input_gradient(beside(dy, first, &dx), dx, Start::Zero)
        });
    }
}
