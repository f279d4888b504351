//! The linear layer, which turns each token's hidden state into a score for each tag.

use ndarray::{Array1, Array2, Axis};

/// `y = x Wᵀ + b`
///
/// # Example
///
/// ```
/// use bilstm_crf::ndarray::array;
/// use bilstm_crf::reference::Linear;
///
/// let linear = Linear { weight: array![[1.0, 2.0]], bias: array![0.5] };
/// assert_eq!(linear.forward(&array![[3.0, 4.0]]), array![[11.5]]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    /// `[output size, input size]`
    pub weight: Array2<f64>,
    /// `[output size]`
    pub bias: Array1<f64>,
}

impl Linear {
    /// One whose parameters are all 0.
    pub fn zeros(input_size: usize, output_size: usize) -> Self {
        Self { weight: Array2::zeros((output_size, input_size)), bias: Array1::zeros(output_size) }
    }

    /// The output at each token.
    pub fn forward(&self, x: &Array2<f64>) -> Array2<f64> {
        // y = x Wᵀ + b
        x.dot(&self.weight.t()) + &self.bias
    }

    /// From the inputs and the gradient of the outputs, the gradients of the inputs and of the
    /// parameters.
    pub fn backward(&self, x: &Array2<f64>, dy: &Array2<f64>) -> (Array2<f64>, Self) {
        // dx = dy W
        let dx = dy.dot(&self.weight);
        // dW = dyᵀ x
        let weight = dy.t().dot(x);
        // db = Σₜ dyₜ
        let bias = dy.sum_axis(Axis(0));

        (dx, Self { weight, bias })
    }
}
