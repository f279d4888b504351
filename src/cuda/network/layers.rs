//! The layers that are not recurrent, each forward beside backward. A backward pass returns the
//! gradient by the input, and writes those by the weights to their places in `gradients`.

use super::layout::{Layout, Place};
use super::pass::Pass;
use crate::cuda::launch::Grid;
use crate::cuda::memory::{Matrix, Slice};
use crate::cuda::product::{Product, multiply};
use crate::cuda::stream::Queue;
use crate::error::Result;
use crate::nn::dropout_key;

pub(super) struct Dropout {
    pub rate: f64,
    pub salt: u64,
}

impl Dropout {
    /// Being linear, it is its own backward pass.
    pub(super) fn apply<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix<'s>,
    ) -> Result<Matrix<'s>> {
        let Some(seed) = pass.dropout_seed else { return Ok(x) };
        let key = dropout_key(seed, self.salt);
        let threshold = (self.rate * 4_294_967_296.0) as u32;
        let scale = (1.0 / (1.0 - self.rate)) as f32;
        let y = queue.matrix_like(x)?;
        pass.kernels.dropout(queue, Grid::over(x.len()), x, y, key, threshold, scale)?;
        Ok(y)
    }
}

/// `y = x Wᵀ + b;  dW = dyᵀ x;  db = Σ dy;  dx = dy W`
pub(super) struct Linear {
    weight: Place,
    bias: Place,
    inputs: usize,
    outputs: usize,
}

impl Linear {
    pub(super) fn new(name: &str, inputs: usize, outputs: usize, layout: &Layout) -> Self {
        let weight = layout.find(&format!("{name}.weight"));
        let bias = layout.find(&format!("{name}.bias"));
        Self { weight, bias, inputs, outputs }
    }

    fn weight_in<'a>(&self, array: Slice<'a, f32>) -> Matrix<'a> {
        Matrix::new(self.weight.of(array), self.outputs, self.inputs)
    }

    pub(super) fn forward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix,
    ) -> Result<Matrix<'s>> {
        let y = queue.matrix(x.rows(), self.outputs)?;
        let product = Product::new(x, self.weight_in(pass.weights).t(), y);
        multiply(queue, &[product.plus(self.bias.of(pass.weights))])?;
        Ok(y)
    }

    pub(super) fn backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix,
        dy: Matrix,
        gradients: Slice<f32>,
    ) -> Result<Matrix<'s>> {
        let dx = queue.matrix_like(x)?;
        let products = [
            Product::new(dy.t(), x, self.weight_in(gradients)),
            Product::sum_of_rows(dy, self.bias.of(gradients)),
            Product::new(dy, self.weight_in(pass.weights), dx),
        ];
        multiply(queue, &products)?;
        Ok(dx)
    }
}

/// A linear layer over windows of `width` tokens.
pub(super) struct Convolution {
    pub linear: Linear,
    pub width: usize,
}

impl Convolution {
    /// The output, and the windows.
    pub(super) fn forward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix,
    ) -> Result<(Matrix<'s>, Matrix<'s>)> {
        let windows = queue.matrix(x.rows(), self.linear.inputs)?;
        let grid = Grid::over(windows.len());
        pass.kernels.unfold(queue, grid, x, pass.packing, self.width, windows)?;
        Ok((self.linear.forward(queue, pass, windows)?, windows))
    }

    pub(super) fn backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        windows: Matrix,
        dy: Matrix,
        gradients: Slice<f32>,
    ) -> Result<Matrix<'s>> {
        let d_windows = self.linear.backward(queue, pass, windows, dy, gradients)?;
        let dx = queue.matrix(dy.rows(), self.linear.inputs / self.width)?;
        pass.kernels.fold(queue, Grid::over(dx.len()), d_windows, pass.packing, self.width, dx)?;
        Ok(dx)
    }
}

/// `y = n weight + bias;  d_weight = Σ dy n;  d_bias = Σ dy`, where `n` is `x` normalized.
pub(super) struct LayerNorm {
    weight: Place,
    bias: Place,
}

impl LayerNorm {
    /// PyTorch's, as on the CPU.
    const EPSILON: f32 = 1e-5;

    pub(super) fn new(name: &str, layout: &Layout) -> Self {
        let weight = layout.find(&format!("{name}.weight"));
        let bias = layout.find(&format!("{name}.bias"));
        Self { weight, bias }
    }

    pub(super) fn forward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix,
    ) -> Result<Matrix<'s>> {
        let y = queue.matrix_like(x)?;
        let weight = self.weight.of(pass.weights);
        let bias = self.bias.of(pass.weights);
        let grid = Grid::warps(x.rows());
        pass.kernels.layer_norm_forward(queue, grid, x, weight, bias, Self::EPSILON, y)?;
        Ok(y)
    }

    pub(super) fn backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix,
        dy: Matrix,
        gradients: Slice<f32>,
    ) -> Result<Matrix<'s>> {
        let dx = queue.matrix_like(x)?;
        let terms = queue.matrix_like(x)?;
        let weight = self.weight.of(pass.weights);
        let grid = Grid::warps(x.rows());
        pass.kernels.layer_norm_backward(queue, grid, x, weight, Self::EPSILON, dy, dx, terms)?;
        let sums = [
            Product::sum_of_rows(terms, self.weight.of(gradients)),
            Product::sum_of_rows(dy, self.bias.of(gradients)),
        ];
        multiply(queue, &sums)?;
        Ok(dx)
    }
}
