//! The negative log-likelihood of gold labels, and its gradients.
//!
//! ```text
//! loss         = log Z - log Z'      Z' sums over the paths that the gold tags allow
//! ∂loss/∂Eₜ    = γₜ - γ'ₜ
//! ∂loss/∂A     = Σₜ ξₜ - ξ'ₜ
//! ∂loss/∂start = γ₀ - γ'₀            and the same for the end, at the last token
//! ```
//!
//! With one allowed tag a token, log Z' is that path's score, and γ' and ξ' are 0 or 1.

use ndarray::{ArrayView2, ArrayViewMut2, Zip};
use rayon::prelude::*;

use super::batch::{CrfGradients, ScoreSums, SentenceOutput, sum_over_sentences};
use super::params::CrfParams;
use super::posterior::{Posterior, ProductWorkspace};
use super::rows::{Emissions, SentenceRows};
use super::target::{Target, TargetWorkspace};
use super::workspace::Workspace;
use crate::math::{Float, Packing, row};

/// The memory that a loss reuses from sentence to sentence.
#[derive(Default)]
pub(crate) struct LossWorkspace<F> {
    pub(super) model: Workspace<F>,
    pub(super) target: TargetWorkspace<F>,
    pub(super) product: ProductWorkspace<F>,
}

impl<F: Float> CrfParams<F> {
    /// The loss of one sentence. It is infinite if no allowed path is legal, and NaN if a score is
    /// NaN or plus infinity.
    pub(crate) fn sentence_loss(
        &self,
        emissions: Emissions<'_, F>,
        allowed: SentenceRows<'_, bool>,
        memory: &mut LossWorkspace<F>,
    ) -> f64 {
        let log_z = self.log_z(emissions, &mut memory.model);
        let gold = self.target(emissions, Some(allowed), &mut memory.target);
        self.negative_log_likelihood(emissions, log_z, &gold)
    }

    /// The loss of each sentence of a batch, in the caller's order.
    pub(crate) fn losses(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
    ) -> Vec<f64> {
        let loss = |memory: &mut LossWorkspace<F>, rank| {
            let emissions = SentenceRows::packed(emissions, packing, rank);
            let allowed = SentenceRows::packed(allowed, packing, rank);
            self.sentence_loss(emissions, allowed, memory)
        };
        let ranks = (0..packing.sentences()).into_par_iter();
        let by_rank: Vec<_> = ranks.map_init(LossWorkspace::default, loss).collect();
        packing.in_order(by_rank)
    }

    /// The sum of [`CrfParams::losses`].
    pub(crate) fn loss(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
    ) -> f64 {
        self.losses(packing, emissions, allowed).iter().sum()
    }

    /// The summed loss, and the gradients of `scale` times it. It overwrites `d_emissions`.
    pub(crate) fn loss_and_gradients(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
        scale: F,
        d_emissions: ArrayViewMut2<'_, F>,
    ) -> (f64, CrfGradients<F>) {
        let weights = vec![scale; packing.sentences()];
        let (losses, gradients) =
            self.weighted_gradients(packing, emissions, allowed, &weights, d_emissions);
        (losses.iter().sum(), gradients)
    }

    /// [`CrfParams::losses`], and the gradients of Σ weight · loss, with `weights` in the caller's
    /// order.
    pub(crate) fn weighted_gradients(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
        weights: &[F],
        d_emissions: ArrayViewMut2<'_, F>,
    ) -> (Vec<f64>, CrfGradients<F>) {
        let (losses, sums) =
            sum_over_sentences(packing, d_emissions, |out, sums, memory: &mut LossWorkspace<F>| {
                let emissions = SentenceRows::packed(emissions, packing, out.rank);
                let allowed = SentenceRows::packed(allowed, packing, out.rank);
                let weight = weights[packing.order()[out.rank]];

                let model = self.forward_backward(emissions, &mut memory.model, true);
                let gold = self.target(emissions, Some(allowed), &mut memory.target);
                out.value = self.negative_log_likelihood(emissions, model.log_z(), &gold);
                differentiate(&model, &gold, weight, out, sums, &mut memory.product);
            });
        (losses, sums.to_gradients())
    }

    /// log Z - log Z'
    fn negative_log_likelihood(
        &self,
        emissions: Emissions<'_, F>,
        log_z: f64,
        gold: &Target<'_, F>,
    ) -> f64 {
        let gold_log_z = match gold {
            Target::Path(path) => self.path_score(emissions, path),
            Target::Distribution(posterior) => posterior.log_z(),
        };
        loss_from(log_z, gold_log_z)
    }
}

/// `log_z - target_score`, which only rounding could make negative. Infinite if there is no path.
pub(super) fn loss_from(log_z: f64, target_score: f64) -> f64 {
    if log_z == f64::NEG_INFINITY {
        return f64::INFINITY;
    }
    (log_z - target_score).clamp(0.0, f64::INFINITY)
}

/// The gradient of `weight` times one sentence's loss, `out.value`: the model's expected counts
/// less the target's. An infinite loss has no gradient, and a NaN has NaN.
pub(super) fn differentiate<F: Float>(
    model: &Posterior<'_, F>,
    target: &Target<'_, F>,
    weight: F,
    out: &mut SentenceOutput<'_, F>,
    sums: &mut ScoreSums,
    product: &mut ProductWorkspace<F>,
) {
    if out.value.is_nan() {
        sums.fill(f64::NAN);
        out.rows.iter_mut().for_each(|row| row.fill(F::nan()));
        return;
    }
    if out.value.is_infinite() {
        out.rows.iter_mut().for_each(|row| row.fill(F::zero()));
        return;
    }

    // dEₜ = γₜ - γ'ₜ
    let marginals = model.marginals();
    for (t, d_emissions) in out.rows.iter_mut().enumerate() {
        let gamma = row(&marginals, t);
        match target {
            Target::Path(path) => {
                for (d, &gamma) in d_emissions.iter_mut().zip(gamma) {
                    *d = weight * gamma;
                }
                let gold = path[t] as usize;
                d_emissions[gold] = weight * (gamma[gold] - F::one());
            }
            Target::Distribution(target) => {
                Zip::from(&mut **d_emissions)
                    .and(gamma)
                    .and(target.marginals().row(t))
                    .for_each(|d, &gamma, &target_gamma| *d = weight * (gamma - target_gamma));
            }
        }
    }

    // dA = Σₜ ξₜ - ξ'ₜ
    model.add_transition_counts(weight.wide(), &mut sums.transitions, product);
    target.add_transition_counts(-weight.wide(), &mut sums.transitions, product);

    // d_start = γ₀ - γ'₀, and d_end = γ_last - γ'_last
    sums.add_edges(&out.rows);
}
