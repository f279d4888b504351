//! The long short-term memory layer, and backpropagation through time.

use ndarray::{Array1, Array2, Axis, concatenate, s};

/// An LSTM that reads a sentence from its first token to its last.
///
/// The parameters have PyTorch's names and layout: four blocks of rows, for the input gate, the
/// forget gate, the candidate and the output gate.
///
/// # Example
///
/// ```
/// use bilstm_crf::ndarray::Array2;
/// use bilstm_crf::reference::Lstm;
///
/// let lstm = Lstm::zeros(3, 2);
/// let x = Array2::ones((5, 3));
/// let (y, steps) = lstm.forward(&x);
/// let (dx, gradients) = lstm.backward(&steps, &Array2::ones(y.dim()));
/// assert_eq!((y.dim(), dx.dim(), gradients.weight_ih.dim()), ((5, 2), (5, 3), (8, 3)));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Lstm {
    /// `[4 · hidden size, input size]`
    pub weight_ih: Array2<f64>,
    /// `[4 · hidden size, hidden size]`
    pub weight_hh: Array2<f64>,
    /// `[4 · hidden size]`
    pub bias_ih: Array1<f64>,
    /// `[4 · hidden size]`
    pub bias_hh: Array1<f64>,
}

/// What [`Lstm::forward`] saves of one token for [`Lstm::backward`].
#[derive(Clone, Debug)]
pub struct LstmStep {
    x: Array1<f64>,
    h_previous: Array1<f64>,
    c_previous: Array1<f64>,
    i: Array1<f64>,
    f: Array1<f64>,
    g: Array1<f64>,
    o: Array1<f64>,
    c: Array1<f64>,
}

impl Lstm {
    /// An LSTM whose parameters are all 0.
    pub fn zeros(input_size: usize, hidden_size: usize) -> Self {
        Self {
            weight_ih: Array2::zeros((4 * hidden_size, input_size)),
            weight_hh: Array2::zeros((4 * hidden_size, hidden_size)),
            bias_ih: Array1::zeros(4 * hidden_size),
            bias_hh: Array1::zeros(4 * hidden_size),
        }
    }

    /// The length of a token's input.
    pub fn input_size(&self) -> usize {
        self.weight_ih.ncols()
    }

    /// The length of a token's output.
    pub fn hidden_size(&self) -> usize {
        self.weight_hh.ncols()
    }

    /// The hidden state at each token, and what the backward pass needs.
    pub fn forward(&self, inputs: &Array2<f64>) -> (Array2<f64>, Vec<LstmStep>) {
        let n = self.hidden_size();
        let mut outputs = Array2::zeros((inputs.nrows(), n));
        let mut steps = Vec::new();

        // h₋₁ = 0 and c₋₁ = 0
        let mut h_previous = Array1::zeros(n);
        let mut c_previous = Array1::zeros(n);

        for t in 0..inputs.nrows() {
            let x = inputs.row(t).to_owned();

            // a = W_ih xₜ + b_ih + W_hh hₜ₋₁ + b_hh
            let from_input = self.weight_ih.dot(&x) + &self.bias_ih;
            let from_state = self.weight_hh.dot(&h_previous) + &self.bias_hh;
            let a = from_input + from_state;

            // i = σ(aᵢ), the input gate
            let i = a.slice(s![0..n]).mapv(sigmoid);
            // f = σ(a_f), the forget gate
            let f = a.slice(s![n..2 * n]).mapv(sigmoid);
            // g = tanh(a_g), the candidate
            let g = a.slice(s![2 * n..3 * n]).mapv(f64::tanh);
            // o = σ(aₒ), the output gate
            let o = a.slice(s![3 * n..4 * n]).mapv(sigmoid);

            // cₜ = f ∘ cₜ₋₁ + i ∘ g
            let c = &f * &c_previous + &i * &g;
            // hₜ = o ∘ tanh(cₜ)
            let h = &o * &c.mapv(f64::tanh);

            outputs.row_mut(t).assign(&h);
            steps.push(LstmStep { x, h_previous, c_previous, i, f, g, o, c: c.clone() });
            h_previous = h;
            c_previous = c;
        }
        (outputs, steps)
    }

    /// Backpropagation through time (BPTT). From the gradient of the outputs, it gives those of
    /// the inputs and of the parameters.
    pub fn backward(&self, steps: &[LstmStep], d_outputs: &Array2<f64>) -> (Array2<f64>, Self) {
        let mut d_inputs = Array2::zeros((steps.len(), self.input_size()));
        let mut gradients = Self::zeros(self.input_size(), self.hidden_size());

        // What step t + 1 passes back to step t. Nothing follows the last token.
        let mut dh_next = Array1::<f64>::zeros(self.hidden_size());
        let mut dc_next = Array1::<f64>::zeros(self.hidden_size());

        for t in (0..steps.len()).rev() {
            let LstmStep { x, h_previous, c_previous, i, f, g, o, c } = &steps[t];
            let tanh_c = c.mapv(f64::tanh);

            // hₜ is read by the layer above and by the next step: dh = dyₜ + dh_next
            let dh = &d_outputs.row(t) + &dh_next;
            // cₜ is read by hₜ and by the next step: dc = dh ∘ o ∘ (1 - tanh² cₜ) + dc_next
            let dc = &dh * o * (1.0 - tanh_c.pow2()) + &dc_next;

            // The slope of σ is σ (1 - σ), and that of tanh is 1 - tanh².
            // daᵢ = dc ∘ g ∘ i (1 - i)
            let da_i = &dc * g * i * (1.0 - i);
            // da_f = dc ∘ cₜ₋₁ ∘ f (1 - f)
            let da_f = &dc * c_previous * f * (1.0 - f);
            // da_g = dc ∘ i ∘ (1 - g²)
            let da_g = &dc * i * (1.0 - g.pow2());
            // daₒ = dh ∘ tanh(cₜ) ∘ o (1 - o)
            let da_o = &dh * &tanh_c * o * (1.0 - o);
            let da = concatenate![Axis(0), da_i, da_f, da_g, da_o];

            // Every step uses the same parameters, so their gradients add up over time.
            // dW_ih += da ⊗ xₜ
            gradients.weight_ih += &outer(&da, x);
            // dW_hh += da ⊗ hₜ₋₁
            gradients.weight_hh += &outer(&da, h_previous);
            // db += da
            gradients.bias_ih += &da;
            gradients.bias_hh += &da;

            // dxₜ = W_ihᵀ da
            d_inputs.row_mut(t).assign(&self.weight_ih.t().dot(&da));
            // dhₜ₋₁ = W_hhᵀ da
            dh_next = self.weight_hh.t().dot(&da);
            // dcₜ₋₁ = dc ∘ f
            dc_next = &dc * f;
        }
        (d_inputs, gradients)
    }
}

/// σ(x) = 1 / (1 + e⁻ˣ)
fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// `(a ⊗ b)[i, j] = a[i] b[j]`
fn outer(a: &Array1<f64>, b: &Array1<f64>) -> Array2<f64> {
    Array2::from_shape_fn((a.len(), b.len()), |(i, j)| a[i] * b[j])
}
