//! The linear layer.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::{Layer, Module, Pass, matching_rows};
use super::parameter::{Parameter, StoredWeights};
use super::weight_matrix::{InputGradient, WeightMatrix};
use super::weights::{Initial, TensorSpec};
use crate::math::{Float, Start};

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

    /// What sets `dW = dyᵀ x` and `db = Σ rows of dy` on all threads, and what gives `dx` meanwhile.
    pub(super) fn gradients<'a>(
        &'a mut self,
        x: ArrayView2<'a, F>,
        dy: ArrayView2<'a, F>,
    ) -> (impl FnOnce() + Send + 'a, &'a InputGradient<F>) {
        let WeightMatrix { parameter, gradient, backward, .. } = &mut self.weight;
        let (d_weight, d_bias) = (parameter.new_gradient(), self.bias.new_gradient());
        (move || gradient.multiply(dy, x, d_weight.view_mut(), d_bias.values_mut()), backward)
    }

    /// Sets `dW` and `db` of two layers whose outputs are summed, so that they have one `dy`.
    pub(super) fn set_gradients_of_sum(
        layers: [&mut Self; 2],
        x: [ArrayView2<F>; 2],
        dy: ArrayView2<F>,
    ) {
        let [first, second] = layers;
        let d_weights = [&mut first.weight.parameter, &mut second.weight.parameter];
        let d_weights = d_weights.map(|weight| weight.new_gradient().view_mut());
        let d_bias = first.bias.new_gradient().values_mut();
        first.weight.gradient.multiply_each(dy, x, d_weights, d_bias);
        second.bias.new_gradient().values_mut().copy_from_slice(d_bias);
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
        self.weight.backward.columns = columns;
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
        let (set_gradients, weights) = self.gradients(x.view(), dy.view());
        let set_dx = |first, dx: ArrayViewMut2<F>| {
            weights.multiply(matching_rows(dy, first, &dx), dx, Start::Zero)
        };
        rayon::join(set_gradients, || pass.for_blocks(dx, set_dx));
    }
}
