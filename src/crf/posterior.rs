//! The distribution over the paths of one sentence, and what can be asked of it.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use super::exponentials::unit;
use super::forward_backward::forward_backward;
use super::log_space::{self, probability};
use super::params::CrfParams;
use super::rows::Emissions;
use super::viterbi::Path;
use super::workspace::Workspace;
use crate::math::{Float, Matrix, Packed, Start};

/// The result of forward-backward. Unless log Z is finite, each probability is NaN.
pub(crate) struct Posterior<'a, F> {
    params: &'a CrfParams<F>,
    workspace: &'a Workspace<F>,
    tokens: usize,
    log_z: f64,
    pub(super) in_log_space: bool,
}

/// The memory of the matrix product that sums ξ over a sentence.
#[derive(Default)]
pub(super) struct ProductWorkspace<F> {
    packed: Packed<F>,
    sums: Matrix<F>,
}

impl<F: Float> CrfParams<F> {
    /// Forward-backward, without the table of all marginals.
    pub(crate) fn posterior<'a>(
        &'a self,
        emissions: Emissions<'_, F>,
        workspace: &'a mut Workspace<F>,
    ) -> Posterior<'a, F> {
        self.forward_backward(emissions, workspace, false)
    }

    /// log Z. It is minus infinity if there is no path, and NaN if a score is NaN or plus infinity.
    pub(crate) fn log_z(&self, emissions: Emissions<'_, F>, workspace: &mut Workspace<F>) -> f64 {
        self.posterior(emissions, workspace).log_z
    }

    /// The scaled algorithm where that is exact, and otherwise the one in log space.
    pub(crate) fn forward_backward<'a>(
        &'a self,
        emissions: Emissions<'_, F>,
        workspace: &'a mut Workspace<F>,
        keep_marginals: bool,
    ) -> Posterior<'a, F> {
        let tokens = emissions.len();
        let scaled = if tokens == 0 {
            workspace.marginals.resize(0, self.tags());
            Some(0.0)
        } else if self.valid {
            forward_backward(self.exponentials(), emissions, workspace, keep_marginals)
        } else {
            None
        };
        let log_z = match scaled {
            Some(log_z) => log_z,
            None => log_space::forward_backward(self, emissions, workspace, keep_marginals),
        };
        Posterior { params: self, workspace, tokens, log_z, in_log_space: scaled.is_none() }
    }
}

impl<F: Float> Posterior<'_, F> {
    pub(crate) fn log_z(&self) -> f64 {
        self.log_z
    }

    /// P(y) = exp(score(y) - log Z)
    pub(crate) fn probability(&self, path: &Path) -> f64 {
        (path.score - self.log_z).exp().clamp(0.0, 1.0)
    }

    /// γₜ[i] = P(yₜ = i)
    pub(crate) fn marginal(&self, t: usize, i: usize) -> f64 {
        if !self.log_z.is_finite() {
            return f64::NAN;
        }
        let Self { params, workspace, .. } = *self;
        let cell = t * params.tags() + i;
        let marginal = if t + 1 < self.tokens {
            // γₜ[i] = Σⱼ ξₜ₊₁[i, j]
            (0..params.tags()).map(|j| self.pair(t + 1, i, j)).sum()
        } else if self.in_log_space {
            // γ_last = (α_last / o_last) ∘ β_last, and β_last is the end scores.
            probability(workspace.log_alpha_over_overlap.values()[cell] + params.end[i].wide())
        } else {
            let beta = params.exponentials().end[i].wide();
            workspace.alpha_over_overlap.values()[cell].wide() * beta / unit::<F>()
        };
        marginal.min(1.0)
    }

    /// γ for every token and tag, if forward-backward was asked to keep it.
    pub(crate) fn marginals(&self) -> ArrayView2<'_, F> {
        self.workspace.marginals.view()
    }

    /// ξₜ[i, j] = P(yₜ₋₁ = i, yₜ = j) = (αₜ₋₁[i] / oₜ₋₁) M[i, j] wₜ[j]
    #[inline(always)]
    fn pair(&self, t: usize, i: usize, j: usize) -> f64 {
        let Self { params, workspace, .. } = *self;
        let from = (t - 1) * params.tags() + i;
        let to = t * params.tags() + j;
        if self.in_log_space {
            let log_alpha = workspace.log_alpha_over_overlap.values()[from];
            let log_w = workspace.log_weighted_beta.values()[to];
            probability(log_alpha + (params.transitions[[i, j]].wide() + log_w))
        } else {
            let alpha = workspace.alpha_over_overlap.values()[from].wide();
            let w = workspace.weighted_beta.values()[to].wide() / unit::<F>();
            alpha * params.exponentials().transitions[[i, j]].wide() * w
        }
    }

    /// The probability that `tokens` are one whole span: token `t` has one of `tags_at(t)`, each
    /// pair of tags inside `continues`, and neither pair at its edges does.
    pub(crate) fn span_probability<'t>(
        &self,
        tokens: Range<usize>,
        tags_at: impl Fn(usize) -> &'t [u32],
        continues: impl Fn(usize, usize) -> bool,
    ) -> f64 {
        if !self.log_z.is_finite() {
            return f64::NAN;
        }
        let tags_at = |t| tags_at(t).iter().map(|&tag| tag as usize);
        let all_tags = 0..self.params.tags();
        // For each tag j of `tags_at(t)`: P(the span has run from its start to t, and yₜ = j).
        let [masses, next_masses] = &mut *self.workspace.span_masses.borrow_mut();

        // The span opens.
        masses.clear();
        for j in tags_at(tokens.start) {
            if tokens.start == 0 {
                masses.push(self.marginal(0, j));
            } else {
                let before = all_tags.clone().filter(|&i| !continues(i, j));
                masses.push(before.map(|i| self.pair(tokens.start, i, j)).sum());
            }
        }

        // It runs on. The posterior is a Markov chain: P(yₜ = j | yₜ₋₁ = i) = ξₜ[i, j] / γₜ₋₁[i].
        for t in tokens.start + 1..tokens.end {
            next_masses.clear();
            next_masses.resize(tags_at(t).len(), 0.0);
            for (i, &mass) in tags_at(t - 1).zip(&*masses).filter(|&(_, &mass)| mass > 0.0) {
                let share = mass / self.marginal(t - 1, i).max(mass);
                for (j, next_mass) in tags_at(t).zip(&mut *next_masses) {
                    if continues(i, j) {
                        *next_mass += share * self.pair(t, i, j);
                    }
                }
            }
            std::mem::swap(masses, next_masses);
        }

        // It closes, with the sentence or by a step that does not continue it.
        let last = tokens.end - 1;
        let mut total = 0.0;
        for (i, &mass) in tags_at(last).zip(&*masses).filter(|&(_, &mass)| mass > 0.0) {
            if tokens.end == self.tokens {
                total += mass;
            } else {
                let share = mass / self.marginal(last, i).max(mass);
                let after = all_tags.clone().filter(|&j| !continues(i, j));
                total += share * after.map(|j| self.pair(tokens.end, i, j)).sum::<f64>();
            }
        }
        total.min(1.0)
    }

    /// H = H(y₀) + Σₜ H(yₜ | yₜ₋₁), in nats. No term is negative, so none cancels another.
    pub(crate) fn entropy(&self) -> f64 {
        if !self.log_z.is_finite() {
            return f64::NAN;
        }
        if self.tokens == 0 {
            return 0.0;
        }
        let tags = self.params.tags();
        let mut shares: Vec<_> = (0..tags).map(|j| self.marginal(0, j)).collect();
        let mut entropy = weighted_entropy(&shares);
        for t in 1..self.tokens {
            for i in 0..tags {
                for (j, share) in shares.iter_mut().enumerate() {
                    *share = self.pair(t, i, j);
                }
                entropy += weighted_entropy(&shares);
            }
        }
        entropy
    }

    /// `counts += factor · Σₜ ξₜ`: how often each transition is expected.
    pub(super) fn add_transition_counts(
        &self,
        factor: f64,
        counts: &mut [f64],
        product: &mut ProductWorkspace<F>,
    ) {
        /// Tokens whose terms are summed in `F`: too few to overflow or to lose precision.
        const BLOCK: usize = 256;

        let tags = self.params.tags();
        if self.in_log_space {
            for t in 1..self.tokens {
                for (i, counts) in counts.chunks_exact_mut(tags).enumerate() {
                    for (j, count) in counts.iter_mut().enumerate() {
                        *count += factor * self.pair(t, i, j);
                    }
                }
            }
            return;
        }
        // Σₜ ξₜ = M ∘ Σₜ (αₜ₋₁ / oₜ₋₁) ⊗ wₜ, which is one matrix product.
        let ProductWorkspace { packed, sums } = product;
        let alpha = self.workspace.alpha_over_overlap.view();
        let w = self.workspace.weighted_beta.view();
        let m = self.params.exponentials().transitions.as_slice().expect("row-major");
        for first in (1..self.tokens).step_by(BLOCK) {
            let end = self.tokens.min(first + BLOCK);
            packed.pack(w.slice(s![first..end, ..]));
            let alpha_before = alpha.slice(s![first - 1..end - 1, ..]);
            packed.multiply(alpha_before.t(), sums.resize(tags, tags), Start::Zero);
            for (count, (m, sum)) in counts.iter_mut().zip(m.iter().zip(sums.values())) {
                *count += factor * (m.wide() * sum.wide() / unit::<F>());
            }
        }
    }
}

/// Σ x log(Σ x / x): the entropy of the shares, times their total.
fn weighted_entropy(shares: &[f64]) -> f64 {
    let total: f64 = shares.iter().sum();
    shares.iter().filter(|&&x| x > 1e-20).fold(0.0, |sum, x| sum + x * (total / x).ln())
}
