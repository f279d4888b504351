//! The linear layer.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::{Layer, Module, Pass, matching_rows};
use super::parameter::{Parameter, StoredWeights};
use super::weight_matrix::WeightMatrix;
use super::weights::{Initial, TensorSpec};
use crate::math::{Float, Start, transposed_product};

/// ```text
/// y = x Wᵀ + b        dx = dy W        dW = dyᵀ x        db = Σ rows of dy
/// ```
pub(crate) struct Linear<F> {
    pub weight: WeightMatrix<F>,
    pub bias: Parameter<F>,
}

impl Linear<()> {
    /// W and b.
    pub(crate) fn tensors(name: &str, inputs: usize, outputs: usize) -> [TensorSpec; 2] {
        let initial = Initial::for_fan_in(inputs);
        [
            TensorSpec::new(format!("{name}.weight"), &[outputs, inputs], initial),
            TensorSpec::new(format!("{name}.bias"), &[outputs], initial),
        ]
    }
}

impl Linear<f32> {
    /// A layer that is never trained. `None` if `weight` is in int8, and out of a product's bounds.
    pub(crate) fn frozen(weight: Parameter<f32>, bias: Parameter<f32>) -> Option<Self> {
        Some(Self { weight: WeightMatrix::frozen(weight)?, bias })
    }
}

impl<F: Float> Linear<F> {
    pub(crate) fn new([weight, bias]: [TensorSpec; 2], stored: StoredWeights<F>) -> Self {
        Self { weight: WeightMatrix::new(stored.parameter(weight)), bias: stored.parameter(bias) }
    }

    pub(super) fn inputs(&self) -> usize {
        self.weight.parameter.spec.dim().1
    }

    /// `y = x Wᵀ + b`, on this thread.
    pub(crate) fn apply(&self, x: ArrayView2<F>, y: ArrayViewMut2<F>) {
        self.weight.forward.multiply(x, y, Start::Bias(self.bias.values()));
    }

    /// `dW = dyᵀ x` and `db = Σ rows of dy`, on all threads.
    pub(super) fn set_gradients(&mut self, x: ArrayView2<F>, dy: ArrayView2<F>) {
        let d_weight = self.weight.parameter.new_gradient();
        let d_bias = self.bias.new_gradient();
        transposed_product(dy, x, d_weight.view_mut(), d_bias.values_mut());
    }
}

impl<F: Float> Module<F> for Linear<F> {
    fn outputs(&self, _inputs: usize) -> usize {
        self.bias.value.len()
    }

    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        vec![&mut self.weight.parameter, &mut self.bias]
    }

    fn matrices(&mut self) -> Vec<&mut WeightMatrix<F>> {
        vec![&mut self.weight]
    }

    fn limit_input_gradient(&mut self, columns: usize) {
        self.weight.gradient_columns = columns;
    }
}

impl<F: Float> Layer<F> for Linear<F> {
    type Saved = ();

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, _: &mut ()) {
        pass.for_blocks(y, |first, y| self.apply(matching_rows(x, first, &y), y));
    }

    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        _: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        _: &mut (),
    ) {
        self.set_gradients(x, dy);
        pass.for_blocks(dx, |first, dx| {
            self.weight.input_gradient(matching_rows(dy, first, &dx), dx, Start::Zero)
        });
    }
}
