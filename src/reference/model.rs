//! The whole model: embeddings, a bidirectional LSTM, a linear layer and a CRF.

use ndarray::{Array2, ArrayViewMutD, Axis};

use super::bilstm::BiLstm;
use super::crf::Crf;
use super::linear::Linear;

/// The step ε of a finite difference.
const EPSILON: f64 = 1e-5;

/// A BiLSTM-CRF. A sentence is a list of one or more token ids.
///
/// ```text
/// ids ─embedding─▶ x ─bilstm─▶ h ─output─▶ emissions ─crf─▶ loss, or the best path
/// ```
///
/// # Example
///
/// ```
/// use bilstm_crf::reference::BiLstmCrf;
/// use rand::{Rng, SeedableRng};
///
/// let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
/// let mut model = BiLstmCrf::zeros(4, 3, 3, 2);
/// model.initialize(|| rng.random_range(-0.5..0.5));
///
/// let tokens = [2, 0, 3, 1];
/// let tags = [1, 0, 0, 1];
/// for _ in 0..50 {
///     let gradients = model.gradients(&tokens, &tags);
///     model.sgd_step(gradients, 0.2);
/// }
/// assert_eq!(model.decode(&tokens), tags);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct BiLstmCrf {
    /// `[vocabulary size, embedding size]`
    pub embedding: Array2<f64>,
    /// It reads each token in its context.
    pub bilstm: BiLstm,
    /// It gives the emissions: a score for each tag at each token.
    pub output: Linear,
    /// It scores whole paths of tags.
    pub crf: Crf,
}

impl BiLstmCrf {
    /// A model whose parameters are all 0. `hidden_size` is that of each direction.
    pub fn zeros(
        vocabulary_size: usize,
        embedding_size: usize,
        hidden_size: usize,
        tags: usize,
    ) -> Self {
        Self {
            embedding: Array2::zeros((vocabulary_size, embedding_size)),
            bilstm: BiLstm::zeros(embedding_size, hidden_size),
            output: Linear::zeros(2 * hidden_size, tags),
            crf: Crf::zeros(tags),
        }
    }

    /// Draws every parameter from `random`.
    pub fn initialize(&mut self, mut random: impl FnMut() -> f64) {
        for (_, mut parameter) in self.parameters() {
            parameter.map_inplace(|value| *value = random());
        }
    }

    /// The forward pass, up to the CRF.
    pub fn emissions(&self, tokens: &[usize]) -> Array2<f64> {
        // xₜ = embedding[tokenₜ]
        let x = self.embedding.select(Axis(0), tokens);
        // h = BiLSTM(x)
        let (h, _) = self.bilstm.forward(&x);
        // E = h Wᵀ + b
        self.output.forward(&h)
    }

    /// The most probable tags.
    pub fn decode(&self, tokens: &[usize]) -> Vec<usize> {
        self.crf.viterbi(&self.emissions(tokens))
    }

    /// The negative log-likelihood of the gold tags.
    pub fn loss(&self, tokens: &[usize], gold: &[usize]) -> f64 {
        self.crf.loss(&self.emissions(tokens), gold)
    }

    /// The gradient of the loss by each parameter, by backpropagation.
    pub fn gradients(&self, tokens: &[usize], gold: &[usize]) -> Self {
        // Forward, keeping what each layer needs on the way back.
        let x = self.embedding.select(Axis(0), tokens);
        let (h, steps) = self.bilstm.forward(&x);
        let emissions = self.output.forward(&h);

        // Backward, through the same layers in reverse.
        let (d_emissions, crf) = self.crf.gradients(&emissions, gold);
        let (dh, output) = self.output.backward(&h, &d_emissions);
        let (dx, bilstm) = self.bilstm.backward(&steps, &dh);

        // d_embedding[id] = Σ dxₜ, over the tokens that have this id
        let mut embedding = Array2::zeros(self.embedding.dim());
        for (t, &id) in tokens.iter().enumerate() {
            let mut row = embedding.row_mut(id);
            row += &dx.row(t);
        }
        Self { embedding, bilstm, output, crf }
    }

    /// The same gradients by central finite differences, which need only the forward pass. It
    /// takes two passes for each value of each parameter, so it is a check for small models.
    pub fn numeric_gradients(&self, tokens: &[usize], gold: &[usize]) -> Self {
        let mut gradients = self.clone();
        for (p, (_, mut gradient)) in gradients.parameters().into_iter().enumerate() {
            for (index, slope) in gradient.indexed_iter_mut() {
                let loss_with = |shift: f64| {
                    let mut shifted = self.clone();
                    let (_, parameter) = &mut shifted.parameters()[p];
                    parameter[&index] += shift;
                    shifted.loss(tokens, gold)
                };
                // ∂loss/∂w ≈ (loss(w + ε) - loss(w - ε)) / 2ε
                *slope = (loss_with(EPSILON) - loss_with(-EPSILON)) / (2.0 * EPSILON);
            }
        }
        gradients
    }

    /// One step of stochastic gradient descent.
    pub fn sgd_step(&mut self, mut gradients: Self, learning_rate: f64) {
        let pairs = self.parameters().into_iter().zip(gradients.parameters());
        for ((_, mut parameter), (_, gradient)) in pairs {
            // w ← w - η ∂loss/∂w
            parameter.scaled_add(-learning_rate, &gradient);
        }
    }

    /// Every parameter, with its name.
    pub fn parameters(&mut self) -> Vec<(&'static str, ArrayViewMutD<'_, f64>)> {
        let BiLstm { left_to_right, right_to_left } = &mut self.bilstm;
        vec![
            ("embedding", self.embedding.view_mut().into_dyn()),
            ("lstm.weight_ih", left_to_right.weight_ih.view_mut().into_dyn()),
            ("lstm.weight_hh", left_to_right.weight_hh.view_mut().into_dyn()),
            ("lstm.bias_ih", left_to_right.bias_ih.view_mut().into_dyn()),
            ("lstm.bias_hh", left_to_right.bias_hh.view_mut().into_dyn()),
            ("lstm.weight_ih_reverse", right_to_left.weight_ih.view_mut().into_dyn()),
            ("lstm.weight_hh_reverse", right_to_left.weight_hh.view_mut().into_dyn()),
            ("lstm.bias_ih_reverse", right_to_left.bias_ih.view_mut().into_dyn()),
            ("lstm.bias_hh_reverse", right_to_left.bias_hh.view_mut().into_dyn()),
            ("output.weight", self.output.weight.view_mut().into_dyn()),
            ("output.bias", self.output.bias.view_mut().into_dyn()),
            ("crf.transitions", self.crf.transitions.view_mut().into_dyn()),
            ("crf.start", self.crf.start.view_mut().into_dyn()),
            ("crf.end", self.crf.end.view_mut().into_dyn()),
        ]
    }
}
