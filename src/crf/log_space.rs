//! Forward-backward on logarithms in `f64`: slow, and right for any scores.
//!
//! The recurrences are those of [`scaled`](super::scaled), with + for × and log Σ exp for Σ.

use super::chain::is_score;
use super::{CrfParams, Emissions, Workspace};
use crate::math::{Float, row, row_mut};

/// Returns log Z of a sentence that is not empty: minus infinity if it has no path, and NaN if a
/// score is NaN or plus infinity.
///
/// If that is finite, it leaves `log αₜ - log oₜ` in `log_left`, `log wₜ` in `log_right` and, if
/// asked, γ in `marginals`.
pub(crate) fn forward_backward<F: Float>(
    chain: &CrfParams<F>,
    emissions: Emissions<'_, F>,
    workspace: &mut Workspace<F>,
    keep_marginals: bool,
) -> f64 {
    if !chain.valid || !emissions.iter().flatten().all(|&score| is_score(score)) {
        return f64::NAN;
    }
    let (chain, tokens, tags) = (chain.wide(), emissions.len(), chain.tags());
    let mut left = workspace.log_left.resize(tokens, tags);
    let mut right = workspace.log_right.resize(tokens, tags);
    let mut marginals = workspace.marginals.resize(if keep_marginals { tokens } else { 0 }, tags);

    // αₜ = (αₜ₋₁ M) ∘ pₜ / cₜ
    let (mut prior, mut log_z) = (chain.start.to_vec(), 0.0);
    for t in 0..tokens {
        let alpha = row_mut(&mut left, t);
        log_z += normalised_sum(&prior, emissions.row(t), alpha);
        if !log_z.is_finite() {
            return log_z;
        }
        for (j, prior) in prior.iter_mut().enumerate() {
            *prior = log_dot(alpha, chain.arrivals().at(j));
        }
    }
    let mut beta = chain.end.to_vec();
    log_z += log_dot(row(&left, tokens - 1), &beta);
    if !log_z.is_finite() {
        return log_z;
    }

    for t in (0..tokens).rev() {
        // γₜ = αₜ ∘ βₜ / oₜ
        let alpha = row_mut(&mut left, t);
        let overlap = log_dot(alpha, &beta);
        if keep_marginals {
            for (j, gamma) in row_mut(&mut marginals, t).iter_mut().enumerate() {
                *gamma = F::of(probability(alpha[j] + beta[j] - overlap));
            }
        }
        alpha.iter_mut().for_each(|alpha| *alpha -= overlap);

        // βₜ₋₁ = M wₜ
        let w = row_mut(&mut right, t);
        normalised_sum(&beta, emissions.row(t), w);
        for (i, beta) in beta.iter_mut().enumerate() {
            *beta = log_dot(row(&chain.transitions, i), w);
        }
    }
    log_z
}

/// exp x for an x that is at most 0 but for rounding. What no sum with 1 could show becomes 0.
pub(super) fn probability(x: f64) -> f64 {
    if x < -45.0 { 0.0 } else { x.min(0.0).exp() }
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
