//! Two LSTMs that read a sentence in opposite directions.

use ndarray::{Array2, Axis, concatenate, s};

use super::lstm::{Lstm, LstmStep};

/// A bidirectional LSTM. A token's output is the two hidden states, side by side.
///
/// # Example
///
/// ```
/// use bilstm_crf::ndarray::Array2;
/// use bilstm_crf::reference::BiLstm;
///
/// let (y, _steps) = BiLstm::zeros(3, 2).forward(&Array2::ones((5, 3)));
/// assert_eq!(y.dim(), (5, 4));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct BiLstm {
    /// It reads from the first token to the last.
    pub left_to_right: Lstm,
    /// It reads from the last token to the first.
    pub right_to_left: Lstm,
}

/// What [`BiLstm::forward`] saves for [`BiLstm::backward`].
#[derive(Clone, Debug)]
pub struct BiLstmSteps {
    left_to_right: Vec<LstmStep>,
    right_to_left: Vec<LstmStep>,
}

impl BiLstm {
    /// One whose parameters are all 0. `hidden_size` is that of each direction.
    pub fn zeros(input_size: usize, hidden_size: usize) -> Self {
        Self {
            left_to_right: Lstm::zeros(input_size, hidden_size),
            right_to_left: Lstm::zeros(input_size, hidden_size),
        }
    }

    /// The output at each token, and what the backward pass needs.
    pub fn forward(&self, x: &Array2<f64>) -> (Array2<f64>, BiLstmSteps) {
        // h→ = LSTM(x)
        let (h_rightward, left_to_right) = self.left_to_right.forward(x);
        // h← = reversed(LSTM(reversed(x)))
        let (h_leftward, right_to_left) = self.right_to_left.forward(&reversed(x));
        // yₜ = h→ₜ ‖ h←ₜ
        let y = concatenate![Axis(1), h_rightward, reversed(&h_leftward)];

        (y, BiLstmSteps { left_to_right, right_to_left })
    }

    /// From the gradient of the outputs, those of the inputs and of the parameters.
    pub fn backward(&self, steps: &BiLstmSteps, dy: &Array2<f64>) -> (Array2<f64>, Self) {
        // dyₜ = dh→ₜ ‖ dh←ₜ
        let n = self.left_to_right.hidden_size();
        let dh_rightward = dy.slice(s![.., ..n]).to_owned();
        let dh_leftward = dy.slice(s![.., n..]).to_owned();

        let (dx_rightward, left_to_right) =
            self.left_to_right.backward(&steps.left_to_right, &dh_rightward);
        let (dx_leftward, right_to_left) =
            self.right_to_left.backward(&steps.right_to_left, &reversed(&dh_leftward));

        // Both directions read x: dx = dx→ + dx←
        let dx = dx_rightward + reversed(&dx_leftward);
        (dx, Self { left_to_right, right_to_left })
    }
}

/// The same rows, the last first.
fn reversed(rows: &Array2<f64>) -> Array2<f64> {
    rows.slice(s![..;-1, ..]).to_owned()
}
