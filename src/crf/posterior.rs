//! The distribution over the paths of one sentence, and what can be asked of it.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use super::log_space::{self, probability};
use super::scaled::{self, unit};
use super::{CrfParams, Emissions, Path, Workspace};
use crate::math::{Float, Matrix, Packed, Start};

/// The result of forward-backward. Unless log Z is finite, each probability is NaN.
pub(crate) struct Posterior<'a, F> {
    chain: &'a CrfParams<F>,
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

    pub(crate) fn forward_backward<'a>(
        &'a self,
        emissions: Emissions<'_, F>,
        workspace: &'a mut Workspace<F>,
        keep_marginals: bool,
    ) -> Posterior<'a, F> {
        let tokens = emissions.len();
        let fast = if tokens == 0 {
            workspace.marginals.resize(0, self.tags());
            Some(0.0)
        } else if self.valid {
            scaled::forward_backward(self, emissions, workspace, keep_marginals)
        } else {
            None
        };
        let log_z = fast.unwrap_or_else(|| {
            log_space::forward_backward(self, emissions, workspace, keep_marginals)
        });
        Posterior { chain: self, workspace, tokens, log_z, in_log_space: fast.is_none() }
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

    /// γₜ[i] = P(yₜ = i) = Σⱼ ξₜ₊₁[i, j]
    pub(crate) fn marginal(&self, t: usize, i: usize) -> f64 {
        if !self.log_z.is_finite() {
            return f64::NAN;
        }
        let (chain, at) = (self.chain, t * self.chain.tags() + i);
        let marginal = if t + 1 < self.tokens {
            (0..chain.tags()).map(|j| self.pair(t + 1, i, j)).sum()
        } else if self.in_log_space {
            probability(self.workspace.log_left.values()[at] + chain.end[i].wide())
        } else {
            self.workspace.left.values()[at].wide() * chain.weights().end[i].wide() / unit::<F>()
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
        let Workspace { left, right, log_left, log_right, .. } = self.workspace;
        let (from, to) = ((t - 1) * self.chain.tags() + i, t * self.chain.tags() + j);
        if self.in_log_space {
            let a = self.chain.transitions[[i, j]].wide();
            probability(log_left.values()[from] + (a + log_right.values()[to]))
        } else {
            let m = self.chain.weights().transitions[[i, j]].wide();
            left.values()[from].wide() * m * (right.values()[to].wide() / unit::<F>())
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
        let breaks = |i, j| !continues(i, j);
        let all = || 0..self.chain.tags();
        // For each tag j of `tags_at(t)`: P(the span has run from its start to t, and yₜ = j).
        let [mass, next] = &mut *self.workspace.masses.borrow_mut();

        mass.clear();
        mass.extend(tags_at(tokens.start).map(|j| match tokens.start {
            0 => self.marginal(0, j),
            t => all().filter(|&i| breaks(i, j)).map(|i| self.pair(t, i, j)).sum(),
        }));
        // The posterior is a Markov chain, with P(yₜ = j | yₜ₋₁ = i) = ξₜ[i, j] / γₜ₋₁[i].
        for t in tokens.start + 1..self.tokens.min(tokens.end + 1) {
            let inside = t < tokens.end;
            next.clear();
            next.resize(if inside { tags_at(t).len() } else { 1 }, 0.0);
            for (i, &mass) in tags_at(t - 1).zip(&*mass).filter(|&(_, &mass)| mass > 0.0) {
                let share = mass / self.marginal(t - 1, i).max(mass);
                if inside {
                    for (j, next) in tags_at(t).zip(&mut *next).filter(|&(j, _)| continues(i, j)) {
                        *next += share * self.pair(t, i, j);
                    }
                } else {
                    let exits = all().filter(|&j| breaks(i, j)).map(|j| self.pair(t, i, j));
                    next[0] += share * exits.sum::<f64>();
                }
            }
            std::mem::swap(mass, next);
        }
        mass.iter().fold(0.0, |sum, mass| sum + mass).min(1.0)
    }

    /// H = H(y₀) + Σₜ H(yₜ | yₜ₋₁), in nats. No term is negative, so none cancels another.
    pub(crate) fn entropy(&self) -> f64 {
        if !self.log_z.is_finite() {
            return f64::NAN;
        }
        let tags = self.chain.tags();
        let mut row: Vec<_> = (0..tags * self.tokens.min(1)).map(|j| self.marginal(0, j)).collect();
        let mut entropy = weighted_entropy(&row);
        for t in 1..self.tokens {
            for i in 0..tags {
                row.iter_mut().enumerate().for_each(|(j, pair)| *pair = self.pair(t, i, j));
                entropy += weighted_entropy(&row);
            }
        }
        entropy
    }

    /// `counts += factor · Σₜ ξₜ`: how often each transition is expected.
    pub(super) fn add_transition_counts(
        &self,
        factor: f64,
        counts: &mut [f64],
        ProductWorkspace { packed, sums }: &mut ProductWorkspace<F>,
    ) {
        /// Tokens whose terms are summed in `F`: too few to overflow or to lose precision.
        const BLOCK: usize = 256;

        let tags = self.chain.tags();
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
        let (left, right) = (self.workspace.left.view(), self.workspace.right.view());
        let weights = self.chain.weights().transitions.as_slice().expect("row-major");
        for first in (1..self.tokens).step_by(BLOCK) {
            let end = self.tokens.min(first + BLOCK);
            packed.pack(right.slice(s![first..end, ..]));
            let left = left.slice(s![first - 1..end - 1, ..]);
            packed.multiply(left.t(), sums.resize(tags, tags), Start::Zero);
            for (count, (m, sum)) in counts.iter_mut().zip(weights.iter().zip(sums.values())) {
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
