//! Forward-backward on logarithms in `f64`: slow, and right for any scores.
//!
//! The recurrences are those of [`forward_backward`](super::forward_backward), with + for × and
//! log Σ exp for Σ.

use ndarray::Array2;

use super::params::{CrfParams, is_score};
use super::rows::Emissions;
use super::workspace::Workspace;
use crate::math::{Float, row, row_mut};

/// Returns log Z of a sentence that is not empty: minus infinity if it has no path, and NaN if a
/// score is NaN or plus infinity.
///
/// If that is finite, it leaves the logarithms of the two factors of ξ in the workspace and, if
/// asked, γ.
pub(super) fn forward_backward<F: Float>(
    params: &CrfParams<F>,
    emissions: Emissions<'_, F>,
    workspace: &mut Workspace<F>,
    keep_marginals: bool,
) -> f64 {
    if !params.valid || !emissions.iter().flatten().all(|&score| is_score(score)) {
        return f64::NAN;
    }
    let mut log_alpha = Array2::zeros((emissions.len(), params.tags()));
    let log_z = forward(params.in_f64(), emissions, &mut log_alpha);
    if log_z.is_finite() {
        backward(params.in_f64(), emissions, &log_alpha, workspace, keep_marginals);
    }
    log_z
}

/// The forward algorithm. It fills `log_alpha`, and returns log Z.
fn forward<F: Float>(
    params: &CrfParams<f64>,
    emissions: Emissions<'_, F>,
    log_alpha: &mut Array2<f64>,
) -> f64 {
    let mut log_z = 0.0;
    // The start scores stand in for α₋₁ M.
    let mut alpha_m = params.start.to_vec();
    for t in 0..emissions.len() {
        // αₜ = (αₜ₋₁ M) ∘ pₜ / cₜ
        let alpha = row_mut(log_alpha, t);
        log_z += normalised_sum(&alpha_m, emissions.row(t), alpha);
        if !log_z.is_finite() {
            return log_z;
        }
        // αₜ M
        for (j, alpha_m) in alpha_m.iter_mut().enumerate() {
            *alpha_m = log_dot(alpha, params.transposed().arriving_at(j));
        }
    }
    log_z + log_dot(row(log_alpha, emissions.len() - 1), params.transposed().end())
}

/// The backward algorithm.
fn backward<F: Float>(
    params: &CrfParams<f64>,
    emissions: Emissions<'_, F>,
    log_alpha: &Array2<f64>,
    workspace: &mut Workspace<F>,
    keep_marginals: bool,
) {
    let (tokens, tags) = log_alpha.dim();
    let mut alpha_over_overlap = workspace.log_alpha_over_overlap.resize(tokens, tags);
    let mut weighted_beta = workspace.log_weighted_beta.resize(tokens, tags);
    let mut marginals = workspace.marginals.resize(if keep_marginals { tokens } else { 0 }, tags);

    let mut beta = params.end.to_vec();
    for t in (0..tokens).rev() {
        // oₜ = αₜ · βₜ
        let alpha = row(log_alpha, t);
        let overlap = log_dot(alpha, &beta);
        for j in 0..tags {
            alpha_over_overlap[[t, j]] = alpha[j] - overlap;
            if keep_marginals {
                // γₜ = αₜ ∘ βₜ / oₜ
                marginals[[t, j]] = F::of(probability(alpha[j] + beta[j] - overlap));
            }
        }

        // wₜ ∝ βₜ ∘ pₜ
        let w = row_mut(&mut weighted_beta, t);
        normalised_sum(&beta, emissions.row(t), w);
        // βₜ₋₁ = M wₜ
        for (i, beta) in beta.iter_mut().enumerate() {
            *beta = log_dot(row(&params.transitions, i), w);
        }
    }
}

/// The probability with this logarithm, which rounding may have put above 0. One below e⁻⁴⁵ is too
/// small to change a sum with 1, and becomes 0.
pub(super) fn probability(log_probability: f64) -> f64 {
    if log_probability < -45.0 { 0.0 } else { log_probability.min(0.0).exp() }
}

/// log Σ exp(a + b)
fn log_dot<F: Float>(a: &[f64], b: &[F]) -> f64 {
    let terms = a.iter().zip(b).map(|(a, b)| a + b.wide());
    let max = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if max.is_infinite() {
        return max;
    }
    max + terms.map(|term| probability(term - max)).sum::<f64>().ln()
}

/// `out = a + b - c`. Returns `c = log Σ exp(a + b)`.
fn normalised_sum<F: Float>(a: &[f64], b: &[F], out: &mut [f64]) -> f64 {
    let total = log_dot(a, b);
    for (out, (a, b)) in out.iter_mut().zip(a.iter().zip(b)) {
        *out = a + b.wide() - total;
    }
    total
}
