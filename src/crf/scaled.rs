//! Forward-backward by multiply-add, with one scale a step.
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

use ndarray::{Array2, ArrayRef, Dimension};

use super::table::{Table, padded};
use super::{CrfParams, Emissions, Workspace};
use crate::math::{Float, Lanes, simd};

/// The stored value of 1 in α, β, p and w. It puts their products in the middle of the range of `F`.
#[inline(always)]
pub(super) fn unit<F>() -> f64 {
    const { power_of_two(unit_bits::<F>()) }
}

/// The least of α, p and w, as a share of 1: e⁻⁵⁸ in `f32`.
#[inline(always)]
fn floor<F>() -> f64 {
    const { power_of_two(-unit_bits::<F>() * 3 / 2) }
}

/// α M p lies between unit⁻² and unit², and sums of the latter must not overflow.
const fn unit_bits<F>() -> i64 {
    if size_of::<F>() == 4 { 56 } else { 384 }
}

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The exponentials of a chain's scores, each with its maximum taken out.
pub(super) struct Weights<F> {
    /// M
    pub(super) transitions: Array2<F>,
    forward: Table<F>,
    backward: Table<F>,
    start: Vec<F>,
    pub(super) end: Vec<F>,
    /// 0 for each tag, and minus infinity in the lanes after the last.
    padding: Vec<F>,
    max_transition: f64,
    max_start_and_end: f64,
    /// The least `oₜ min(cₜ, 1)` at which the floors add no more than a rounding error.
    least_overlap: f64,
}

impl<F: Float> Weights<F> {
    pub(super) fn new(chain: &CrfParams<F>) -> Self {
        let tags = chain.tags();
        let weight = |score: F, max: f64, floor: f64| {
            if score == F::neg_infinity() { 0.0 } else { (score.wide() - max).exp().max(floor) }
        };
        let edge = |scores: &ArrayRef<F, _>| {
            let (max, mut row) = (max_of(scores), vec![F::zero(); padded(tags)]);
            for (out, &score) in row.iter_mut().zip(scores) {
                *out = F::of(weight(score, max, floor::<F>()) * unit::<F>());
            }
            row
        };
        let (max_transition, least) = (max_of(&chain.transitions), unit::<F>().recip());
        let transitions = chain.transitions.mapv(|a| F::of(weight(a, max_transition, least)));
        let raised = if transitions.iter().any(|m| m.wide() == least) { least } else { 0.0 };
        let mut padding = vec![F::zero(); tags];
        padding.resize(padded(tags), F::neg_infinity());
        Self {
            forward: Table::new(transitions.view(), F::zero()),
            backward: Table::new(transitions.t(), F::zero()),
            transitions,
            start: edge(&chain.start),
            end: edge(&chain.end),
            padding,
            max_transition,
            max_start_and_end: max_of(&chain.start) + max_of(&chain.end),
            least_overlap: (tags as f64 * floor::<F>() + raised) / F::epsilon().wide(),
        }
    }
}

/// The greatest score, or a finite stand-in if all are forbidden.
fn max_of<F: Float, D: Dimension>(scores: &ArrayRef<F, D>) -> f64 {
    scores.fold(F::min_value(), |max, &score| max.max(score)).wide()
}

/// Returns log Z of a sentence that is not empty, or `None` if the result might be inexact.
///
/// It leaves `αₜ / oₜ` in `left`, `wₜ` (in units) in `right` and, if asked, γ in `marginals`.
#[inline(never)]
pub(crate) fn forward_backward<F: Float>(
    chain: &CrfParams<F>,
    emissions: Emissions<'_, F>,
    workspace: &mut Workspace<F>,
    keep_marginals: bool,
) -> Option<f64> {
    #[inline(always)]
    fn both<F: Float, V: Lanes<F>>(
        weights: &Weights<F>,
        emissions: Emissions<'_, F>,
        workspace: &mut Workspace<F>,
        keep_marginals: bool,
    ) -> Option<f64> {
        let log_scales = forward::<F, V>(weights, emissions, workspace)?;
        Some(log_scales + backward::<F, V>(weights, workspace, keep_marginals)?.ln())
    }

    let (weights, tokens, tags) = (chain.weights(), emissions.len(), chain.tags());
    workspace.left.resize(tokens, tags);
    workspace.right.resize(tokens, tags);
    workspace.marginals.resize(if keep_marginals { tokens } else { 0 }, tags);
    workspace.scales.resize(tokens, 0.0);
    workspace.step.resize(3, padded(tags));
    let log_z = simd!(both::<F>(weights, emissions, workspace, keep_marginals))?;
    Some(log_z + weights.max_start_and_end + (tokens - 1) as f64 * weights.max_transition)
}

/// Leaves α in `left`, p in `right` and c in `scales`. Returns Σₜ log cₜ + max Eₜ.
#[inline(always)]
fn forward<F: Float, V: Lanes<F>>(
    weights: &Weights<F>,
    emissions: Emissions<'_, F>,
    workspace: &mut Workspace<F>,
) -> Option<f64> {
    let tags = weights.transitions.nrows();
    let (prior, rest) = workspace.step.values_mut().split_at_mut(padded(tags));
    let (p, alpha) = rest.split_at_mut(padded(tags));
    let (left, right) = (workspace.left.values_mut(), workspace.right.values_mut());
    let (mut log_sum, mut product) = (0.0, 1.0);

    prior.copy_from_slice(&weights.start);
    for (t, scale) in workspace.scales.iter_mut().enumerate() {
        // αₜ = (αₜ₋₁ M) ∘ pₜ / cₜ
        if t > 0 {
            weights.forward.sum_of_products::<V>(alpha, prior);
        }
        log_sum += exponentiate::<F, V>(emissions.row(t), &weights.padding, p).wide();
        *scale = normalised_product::<F, V>(tags, prior, p, alpha);
        if scale.is_nan() || *scale < weights.least_overlap {
            return None;
        }
        copy::<F, V>(alpha, &mut left[t * tags..][..tags]);
        copy::<F, V>(p, &mut right[t * tags..][..tags]);

        // One logarithm serves many steps.
        product *= *scale;
        if !(1e-100..1e100).contains(&product) {
            (log_sum, product) = (log_sum + f64::ln(product), 1.0);
        }
    }
    Some(log_sum + f64::ln(product))
}

/// Turns α into α / o, and p into w. Returns the overlap at the last token.
#[inline(always)]
fn backward<F: Float, V: Lanes<F>>(
    weights: &Weights<F>,
    workspace: &mut Workspace<F>,
    keep_marginals: bool,
) -> Option<f64> {
    let (tags, unit) = (weights.transitions.nrows(), unit::<F>());
    let (beta, w) = workspace.step.values_mut().split_at_mut(padded(tags));
    let (left, right) = (workspace.left.values_mut(), workspace.right.values_mut());
    let marginals = workspace.marginals.values_mut();
    let mut last_overlap = None;

    beta.copy_from_slice(&weights.end);
    for (t, &scale) in workspace.scales.iter().enumerate().rev() {
        let (alpha, p) = (&mut left[t * tags..][..tags], &mut right[t * tags..][..tags]);

        // oₜ = αₜ · βₜ
        let mut sum = V::of(0.0);
        for j in (0..tags).step_by(V::N) {
            sum = V::load(&alpha[j..]).mul_add(V::load(&beta[j..]), sum);
        }
        let sum = sum.reduce_sum();
        let overlap = sum.wide() / (unit * unit);
        if overlap * scale.min(1.0) < weights.least_overlap {
            return None;
        }
        last_overlap.get_or_insert(overlap);

        // γₜ = αₜ ∘ βₜ / oₜ. A marginal below 1 / unit becomes 0: gradients stay clear of subnormals.
        let (inverse, negligible) = (V::splat(sum.recip()), V::splat(sum) * V::of(1.0 / unit));
        for j in (0..tags).step_by(V::N) {
            let alpha_j = V::load(&alpha[j..]);
            if keep_marginals {
                let joint = alpha_j * V::load(&beta[j..]);
                let gamma = joint.if_greater(negligible, joint, V::of(0.0)) * inverse;
                gamma.store(&mut marginals[t * tags..][j..tags]);
            }
            (alpha_j * (inverse * V::of(unit))).store(&mut alpha[j..]);
        }

        // βₜ₋₁ = M wₜ
        if t > 0 {
            normalised_product::<F, V>(tags, beta, p, w);
            copy::<F, V>(w, p);
            weights.backward.sum_of_products::<V>(w, beta);
        }
    }
    last_overlap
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
    let log_floor = V::of(-1.5 * unit_bits::<F>() as f64 * std::f64::consts::LN_2);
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
    let (mut sum, zero, unit) = (V::of(0.0), V::of(0.0), unit::<F>());
    for j in (0..tags).step_by(V::N) {
        let product = V::load(&a[j..]) * V::load(&b[j..]);
        product.store(&mut out[j..]);
        sum = sum + product;
    }
    let sum = sum.reduce_sum();
    let (least, factor) = (V::splat(sum * F::of(floor::<F>())), V::splat(F::of(unit) / sum));
    for j in (0..tags).step_by(V::N) {
        let product = V::load(&out[j..]);
        (product.if_greater(zero, product.max(least), zero) * factor).store(&mut out[j..]);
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
