//! The memory that the recurrences of one thread reuse.

use std::cell::RefCell;

use crate::math::Matrix;

/// It only grows. But for `step`, each matrix has a row for each token and a column for each tag.
/// The symbols are those of `forward_backward.rs` and `viterbi.rs`.
#[derive(Default)]
pub(crate) struct Workspace<F> {
    /// α, from the forward pass, in padded rows.
    pub(super) alpha: Matrix<F>,
    /// p, the exponentials of the emissions, in padded rows too.
    pub(super) exp_emissions: Matrix<F>,
    /// c, for each token, from the forward pass.
    pub(super) scales: Vec<f64>,

    /// αₜ / oₜ, from the backward pass: the factor of ξ for the tag that a step leaves.
    pub(super) alpha_over_overlap: Matrix<F>,
    /// wₜ ∝ βₜ ∘ pₜ, from the backward pass: the factor of ξ for the tag that a step reaches.
    pub(super) weighted_beta: Matrix<F>,
    /// The logarithms of those two, if the sentence was done in log space.
    pub(super) log_alpha_over_overlap: Matrix<f64>,
    pub(super) log_weighted_beta: Matrix<f64>,
    /// γ, if it was asked for.
    pub(super) marginals: Matrix<F>,

    /// δ, from Viterbi's forward pass.
    pub(super) delta: Matrix<F>,

    /// Padded rows for the step at hand.
    pub(super) step: Matrix<F>,
    /// The probabilities of a span's tags, at two tokens.
    pub(super) span_masses: RefCell<[Vec<f64>; 2]>,
}
