//! The linear-chain conditional random field: forward-backward, its gradients, and Viterbi.

use ndarray::{Array1, Array2};

/// A linear-chain CRF. With emissions `E`, a row for each token and a column for each tag, and
/// transitions `A`, a path of tags `y` has
///
/// ```text
/// score(y) = start[y₀] + Σₜ E[t, yₜ] + Σₜ A[yₜ₋₁, yₜ] + end[y_last]
/// P(y)     = exp score(y) / Z,    Z = Σ_y exp score(y)
/// ```
///
/// Sums of exponentials are kept as logarithms, so that they cannot overflow. A score of minus
/// infinity forbids. A sentence must have at least one token.
///
/// # Example
///
/// ```
/// use bilstm_crf::ndarray::array;
/// use bilstm_crf::reference::Crf;
///
/// let mut crf = Crf::zeros(2);
/// let emissions = array![[2.0, 0.0], [0.0, 1.0]];
/// assert_eq!(crf.viterbi(&emissions), [0, 1]);
///
/// crf.transitions[[0, 1]] = -5.0;
/// assert_eq!(crf.viterbi(&emissions), [0, 0]);
/// assert!(crf.loss(&emissions, &[0, 0]) < crf.loss(&emissions, &[0, 1]));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Crf {
    /// `A[from, to]`
    pub transitions: Array2<f64>,
    /// The score of each tag at the first token.
    pub start: Array1<f64>,
    /// The score of each tag at the last token.
    pub end: Array1<f64>,
}

impl Crf {
    /// One whose scores are all 0.
    pub fn zeros(tags: usize) -> Self {
        Self {
            transitions: Array2::zeros((tags, tags)),
            start: Array1::zeros(tags),
            end: Array1::zeros(tags),
        }
    }

    /// The score of one path.
    pub fn score(&self, emissions: &Array2<f64>, path: &[usize]) -> f64 {
        // score(y) = start[y₀] + Σₜ E[t, yₜ] + Σₜ A[yₜ₋₁, yₜ] + end[y_last]
        let mut score = self.start[path[0]] + emissions[[0, path[0]]];
        for t in 1..path.len() {
            score += self.transitions[[path[t - 1], path[t]]] + emissions[[t, path[t]]];
        }
        score + self.end[path[path.len() - 1]]
    }

    /// The forward algorithm. `αₜ[j]` is the sum of exp score over all ways to tag the tokens up to
    /// and including `t` that end in tag `j`.
    pub fn log_alpha(&self, emissions: &Array2<f64>) -> Array2<f64> {
        let (tokens, tags) = emissions.dim();
        let mut log_alpha = Array2::zeros((tokens, tags));

        // log α₀[j] = start[j] + E[0, j]
        log_alpha.row_mut(0).assign(&(&self.start + &emissions.row(0)));
        for t in 1..tokens {
            for j in 0..tags {
                // log αₜ[j] = log Σᵢ exp(log αₜ₋₁[i] + A[i, j]) + E[t, j]
                let arrivals = &log_alpha.row(t - 1) + &self.transitions.column(j);
                log_alpha[[t, j]] = log_sum_exp(&arrivals) + emissions[[t, j]];
            }
        }
        log_alpha
    }

    /// The backward algorithm. `βₜ[i]` is the sum of exp score over all ways to tag the tokens
    /// after `t`, given that token `t` has tag `i`.
    pub fn log_beta(&self, emissions: &Array2<f64>) -> Array2<f64> {
        let (tokens, tags) = emissions.dim();
        let mut log_beta = Array2::zeros((tokens, tags));

        // log β_last[i] = end[i]
        log_beta.row_mut(tokens - 1).assign(&self.end);
        for t in (1..tokens).rev() {
            for i in 0..tags {
                // log βₜ₋₁[i] = log Σⱼ exp(A[i, j] + E[t, j] + log βₜ[j])
                let departures = &self.transitions.row(i) + &emissions.row(t) + log_beta.row(t);
                log_beta[[t - 1, i]] = log_sum_exp(&departures);
            }
        }
        log_beta
    }

    /// log Z, the logarithm of the partition function.
    pub fn log_partition(&self, emissions: &Array2<f64>) -> f64 {
        let log_alpha = self.log_alpha(emissions);
        let last = emissions.nrows() - 1;

        // log Z = log Σⱼ exp(log α_last[j] + end[j])
        log_sum_exp(&(&log_alpha.row(last) + &self.end))
    }

    /// γ, the probability of each tag at each token.
    pub fn marginals(&self, emissions: &Array2<f64>) -> Array2<f64> {
        let log_alpha = self.log_alpha(emissions);
        let log_beta = self.log_beta(emissions);
        let log_z = self.log_partition(emissions);

        // γₜ[j] = P(yₜ = j) = αₜ[j] βₜ[j] / Z
        (log_alpha + log_beta - log_z).exp()
    }

    /// Σₜ ξₜ, how often each transition is expected in the sentence.
    pub fn expected_transitions(&self, emissions: &Array2<f64>) -> Array2<f64> {
        let log_alpha = self.log_alpha(emissions);
        let log_beta = self.log_beta(emissions);
        let log_z = self.log_partition(emissions);

        let (tokens, tags) = emissions.dim();
        let mut counts = Array2::zeros((tags, tags));
        for t in 1..tokens {
            for i in 0..tags {
                for j in 0..tags {
                    // ξₜ[i, j] = P(yₜ₋₁ = i, yₜ = j) = αₜ₋₁[i] exp(A[i, j] + E[t, j]) βₜ[j] / Z
                    let step = self.transitions[[i, j]] + emissions[[t, j]];
                    let log_xi = log_alpha[[t - 1, i]] + step + log_beta[[t, j]] - log_z;
                    counts[[i, j]] += log_xi.exp();
                }
            }
        }
        counts
    }

    /// The negative log-likelihood of the gold path.
    pub fn loss(&self, emissions: &Array2<f64>, gold: &[usize]) -> f64 {
        // loss = -log P(y) = log Z - score(y)
        self.log_partition(emissions) - self.score(emissions, gold)
    }

    /// The gradients of the loss by the emissions, and by the CRF's own scores. Each is how often
    /// the model expects that score to be used, less how often the gold path uses it.
    pub fn gradients(&self, emissions: &Array2<f64>, gold: &[usize]) -> (Array2<f64>, Self) {
        let tokens = emissions.nrows();

        // dE[t, j] = γₜ[j] - 1{yₜ = j}
        let mut d_emissions = self.marginals(emissions);
        for t in 0..tokens {
            d_emissions[[t, gold[t]]] -= 1.0;
        }

        // dA[i, j] = Σₜ ξₜ[i, j] - 1{yₜ₋₁ = i, yₜ = j}
        let mut transitions = self.expected_transitions(emissions);
        for t in 1..tokens {
            transitions[[gold[t - 1], gold[t]]] -= 1.0;
        }

        // d_start[j] = γ₀[j] - 1{y₀ = j}
        let start = d_emissions.row(0).to_owned();
        // d_end[j] = γ_last[j] - 1{y_last = j}
        let end = d_emissions.row(tokens - 1).to_owned();

        (d_emissions, Self { transitions, start, end })
    }

    /// The Viterbi algorithm: the path with the highest score. `δₜ[j]` is the score of the best
    /// way to tag the tokens up to and including `t` that ends in tag `j`.
    pub fn viterbi(&self, emissions: &Array2<f64>) -> Vec<usize> {
        let (tokens, tags) = emissions.dim();
        let mut delta = Array2::zeros((tokens, tags));
        let mut back_pointers = Array2::zeros((tokens, tags));

        // δ₀[j] = start[j] + E[0, j]
        delta.row_mut(0).assign(&(&self.start + &emissions.row(0)));
        for t in 1..tokens {
            for j in 0..tags {
                // ψₜ[j] = argmaxᵢ δₜ₋₁[i] + A[i, j]
                let arrivals = &delta.row(t - 1) + &self.transitions.column(j);
                let best = argmax(&arrivals);
                back_pointers[[t, j]] = best;

                // δₜ[j] = maxᵢ (δₜ₋₁[i] + A[i, j]) + E[t, j]
                delta[[t, j]] = arrivals[best] + emissions[[t, j]];
            }
        }

        // y_last = argmaxⱼ δ_last[j] + end[j]
        let mut path = vec![0; tokens];
        path[tokens - 1] = argmax(&(&delta.row(tokens - 1) + &self.end));
        for t in (1..tokens).rev() {
            // yₜ₋₁ = ψₜ[yₜ]
            path[t - 1] = back_pointers[[t, path[t]]];
        }
        path
    }
}

/// log Σ exp x = m + log Σ exp(x - m). With m = max x, no exponential overflows.
fn log_sum_exp(x: &Array1<f64>) -> f64 {
    let max = x[argmax(x)];
    if max == f64::NEG_INFINITY {
        return max;
    }
    max + (x - max).exp().sum().ln()
}

/// The index of the greatest value; of equal ones, the first.
fn argmax(x: &Array1<f64>) -> usize {
    let mut best = 0;
    for i in 1..x.len() {
        if x[i] > x[best] {
            best = i;
        }
    }
    best
}
