//! The forward-backward algorithm, by multiply-add, with one scale a step.
//!
//! With `M = exp(A - max A)` and `pₜ = exp(Eₜ - max Eₜ)`:
//!
//! ```text
//! forward    αₜ = (αₜ₋₁ M) ∘ pₜ / cₜ       cₜ makes αₜ sum to 1
//! backward   βₜ₋₁ = M wₜ                   wₜ = βₜ ∘ pₜ, scaled to sum to 1
//! overlap    oₜ = αₜ · βₜ
//! marginal   γₜ = αₜ ∘ βₜ / oₜ
//! pair       ξₜ[i, j] = αₜ₋₁[i] M[i, j] wₜ[j] / oₜ₋₁
//! log Z      Σₜ log cₜ + log o_last + the maxima that were taken out
//! ```
//!
//! Nothing underflows: a value that is not 0 is raised to a floor instead. That can only add to Z,
//! and step `t` adds a share of at most `tags · floor / (oₜ min(cₜ, 1))`. Where that is more than
//! a rounding error, the pass gives up and the sentence goes to [`log_space`](super::log_space).
//!
//! α, β, p and w are stored times [`unit`]. For the same algorithm with none of this, read
//! `reference/crf.rs`.

use super::exponentials::{ExpTransitions, floor, log_floor, unit};
use super::padded::padded;
use super::rows::Emissions;
use super::workspace::Workspace;
use crate::math::{Float, Lanes, simd};

/// Returns log Z of a sentence that is not empty, or `None` if the result might be inexact.
///
/// It leaves the two factors of ξ in the workspace and, if asked, γ.
#[inline(never)]
pub(super) fn forward_backward<F: Float>(
    exp: &ExpTransitions<F>,
    emissions: Emissions<'_, F>,
    workspace: &mut Workspace<F>,
    keep_marginals: bool,
) -> Option<f64> {
    #[inline(always)]
    fn both_passes<F: Float, V: Lanes<F>>(
        exp: &ExpTransitions<F>,
        emissions: Emissions<'_, F>,
        workspace: &mut Workspace<F>,
        keep_marginals: bool,
    ) -> Option<f64> {
        let log_scales = forward::<F, V>(exp, emissions, workspace)?;
        let last_overlap = backward::<F, V>(exp, workspace, keep_marginals)?;
        Some(log_scales + last_overlap.ln())
    }

    let tokens = emissions.len();
    let tags = exp.tags();
    workspace.alpha.resize(tokens, padded(tags));
    workspace.exp_emissions.resize(tokens, padded(tags));
    workspace.scales.resize(tokens, 0.0);
    workspace.alpha_over_overlap.resize(tokens, tags);
    workspace.weighted_beta.resize(tokens, tags);
    workspace.marginals.resize(if keep_marginals { tokens } else { 0 }, tags);
    workspace.step.resize(2, padded(tags));

    let log_z = simd!(both_passes::<F>(exp, emissions, workspace, keep_marginals))?;
    Some(log_z + exp.max_start_and_end + (tokens - 1) as f64 * exp.max_transition)
}

/// The forward algorithm. It keeps α, p and c of each token, and returns Σₜ log cₜ + max Eₜ.
#[inline(always)]
fn forward<F: Float, V: Lanes<F>>(
    exp: &ExpTransitions<F>,
    emissions: Emissions<'_, F>,
    workspace: &mut Workspace<F>,
) -> Option<f64> {
    let tags = exp.tags();
    let width = padded(tags);
    let alpha_m = &mut workspace.step.values_mut()[..width];
    let mut log_sum = 0.0;
    let mut product_of_scales = 1.0;

    // pₜ = exp(Eₜ - max Eₜ), for all tokens first, since none of them waits for another
    let rows_of_p = workspace.exp_emissions.values_mut().chunks_exact_mut(width);
    for (t, (p, max_emission)) in rows_of_p.zip(&mut workspace.scales).enumerate() {
        *max_emission = exponentiate::<F, V>(emissions.row(t), &exp.padding, p).wide();
    }

    // The start scores stand in for α₋₁ M.
    alpha_m.copy_from_slice(&exp.start);
    let rows_of_p = workspace.exp_emissions.values().chunks_exact(width);
    let rows = workspace.alpha.values_mut().chunks_exact_mut(width).zip(rows_of_p);
    let mut before = None;
    for ((alpha, p), scale) in rows.zip(&mut workspace.scales) {
        // αₜ₋₁ M
        if let Some(alpha_before) = before {
            exp.forward.sum_of_products::<V>(alpha_before, alpha_m);
        }
        // αₜ = (αₜ₋₁ M) ∘ pₜ / cₜ
        let max_emission = *scale;
        *scale = normalised_product::<F, V>(tags, alpha_m, p, alpha);
        if scale.is_nan() || *scale < exp.least_overlap {
            return None;
        }
        before = Some(&*alpha);

        // The scales are multiplied for as long as they fit, so one logarithm serves many steps.
        log_sum += max_emission;
        product_of_scales *= *scale;
        if !(1e-100..1e100).contains(&product_of_scales) {
            log_sum += f64::ln(product_of_scales);
            product_of_scales = 1.0;
        }
    }
    Some(log_sum + f64::ln(product_of_scales))
}

/// The backward algorithm. It keeps α / o, w and, if asked, γ of each token, and returns o_last.
#[inline(always)]
fn backward<F: Float, V: Lanes<F>>(
    exp: &ExpTransitions<F>,
    workspace: &mut Workspace<F>,
    keep_marginals: bool,
) -> Option<f64> {
    let tags = exp.tags();
    let unit = unit::<F>();
    let (beta, w) = workspace.step.values_mut().split_at_mut(padded(tags));
    let kept_alpha = workspace.alpha.values();
    let kept_p = workspace.exp_emissions.values();
    let kept_w = workspace.weighted_beta.values_mut();
    let alpha_over_overlap = workspace.alpha_over_overlap.values_mut();
    let marginals = workspace.marginals.values_mut();
    let mut last_overlap = None;

    // β_last is the end scores.
    beta.copy_from_slice(&exp.end);
    for (t, &scale) in workspace.scales.iter().enumerate().rev() {
        let alpha = &kept_alpha[t * padded(tags)..][..tags.next_multiple_of(V::N)];
        let p = &kept_p[t * padded(tags)..];

        // oₜ = αₜ · βₜ
        let overlap_in_units = dot::<F, V>(alpha, beta);
        let overlap = overlap_in_units.wide() / (unit * unit);
        if overlap * scale.min(1.0) < exp.least_overlap {
            return None;
        }
        last_overlap.get_or_insert(overlap);

        let inverse = V::splat(overlap_in_units.recip());
        // A marginal below 1 / unit becomes 0, which keeps gradients clear of subnormal numbers.
        let negligible = V::splat(overlap_in_units) * V::of(1.0 / unit);
        for j in (0..tags).step_by(V::N) {
            let alpha_j = V::load(&alpha[j..]);
            if keep_marginals {
                // γₜ = αₜ ∘ βₜ / oₜ
                let joint = alpha_j * V::load(&beta[j..]);
                let gamma = joint.if_greater(negligible, joint, V::of(0.0)) * inverse;
                gamma.store(&mut marginals[t * tags..][j..tags]);
            }
            // αₜ / oₜ
            let quotient = alpha_j * (inverse * V::of(unit));
            quotient.store(&mut alpha_over_overlap[t * tags..][j..tags]);
        }

        if t > 0 {
            // wₜ ∝ βₜ ∘ pₜ
            normalised_product::<F, V>(tags, beta, p, w);
            copy::<F, V>(w, &mut kept_w[t * tags..][..tags]);
            // βₜ₋₁ = M wₜ
            exp.backward.sum_of_products::<V>(w, beta);
        }
    }
    last_overlap
}

/// `a · b`, where `b` is a padded row.
#[inline(always)]
fn dot<F: Float, V: Lanes<F>>(a: &[F], b: &[F]) -> F {
    let mut sum = V::of(0.0);
    for j in (0..a.len()).step_by(V::N) {
        sum = V::load(&a[j..]).mul_add(V::load(&b[j..]), sum);
    }
    sum.reduce_sum()
}

/// `p = exp(scores - max)`, no less than the floor unless forbidden. Returns the maximum.
#[inline(always)]
fn exponentiate<F: Float, V: Lanes<F>>(scores: &[F], padding: &[F], p: &mut [F]) -> F {
    let mut max = V::of(f64::NEG_INFINITY);
    for j in (0..scores.len()).step_by(V::N) {
        let score = V::load(&scores[j..]) + V::load(&padding[j..]);
        score.store(&mut p[j..]);
        max = max.max(score);
    }
    let max = max.reduce_max();
    let log_floor = V::of(log_floor::<F>());
    for j in (0..scores.len()).step_by(V::N) {
        // Both comparisons are written so that a NaN passes through.
        let score = V::load(&p[j..]);
        let weight = log_floor.max(score - V::splat(max)).exp() * V::of(unit::<F>());
        V::splat(F::min_value()).if_greater(score, V::of(0.0), weight).store(&mut p[j..]);
    }
    max
}

/// `out = a ∘ b / c`, no less than the floor unless 0. Returns `c = a · b`.
#[inline(always)]
fn normalised_product<F: Float, V: Lanes<F>>(tags: usize, a: &[F], b: &[F], out: &mut [F]) -> f64 {
    let zero = V::of(0.0);
    let unit = unit::<F>();
    let mut sum = zero;
    for j in (0..tags).step_by(V::N) {
        let product = V::load(&a[j..]) * V::load(&b[j..]);
        product.store(&mut out[j..]);
        sum = sum + product;
    }
    let sum = sum.reduce_sum();
    let least = V::splat(sum * F::of(floor::<F>()));
    let factor = V::splat(F::of(unit) / sum);
    for j in (0..tags).step_by(V::N) {
        let product = V::load(&out[j..]);
        let raised = product.if_greater(zero, product.max(least), zero);
        (raised * factor).store(&mut out[j..]);
    }
    sum.wide() / (unit * unit)
}

/// Fills `to` from the start of a padded row.
#[inline(always)]
fn copy<F: Float, V: Lanes<F>>(from: &[F], to: &mut [F]) {
    for j in (0..to.len()).step_by(V::N) {
        V::load(&from[j..]).store(&mut to[j..]);
    }
}
