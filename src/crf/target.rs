//! The paths that a loss pulls the model toward: those that the gold labels allow.

use super::params::CrfParams;
use super::posterior::{Posterior, ProductWorkspace};
use super::rows::{Emissions, SentenceRows};
use super::workspace::Workspace;
use crate::math::{Float, Matrix, row};

/// A distribution over the paths of one sentence. Its marginals are γ', and its pairs' ξ'.
pub(super) enum Target<'a, F> {
    /// Each token has one allowed tag, so γ' and ξ' are 0 or 1.
    Path(&'a [u32]),
    Distribution(Posterior<'a, F>),
}

/// The memory that a [`Target`] lives in.
#[derive(Default)]
pub(super) struct TargetWorkspace<F> {
    path: Vec<u32>,
    masked: Matrix<F>,
    workspace: Workspace<F>,
}

impl<F: Float> CrfParams<F> {
    /// This CRF's distribution over the allowed paths, or over all if there is no mask.
    pub(super) fn target<'a>(
        &'a self,
        emissions: Emissions<'_, F>,
        allowed: Option<SentenceRows<'_, bool>>,
        memory: &'a mut TargetWorkspace<F>,
    ) -> Target<'a, F> {
        let TargetWorkspace { path, masked, workspace } = memory;
        let Some(allowed) = allowed else {
            return Target::Distribution(self.forward_backward(emissions, workspace, true));
        };
        path.clear();
        path.extend(allowed.iter().map_while(only_tag));
        if path.len() == emissions.len() {
            return Target::Path(path);
        }
        masked.resize(emissions.len(), self.tags());
        for (t, masked) in masked.values_mut().chunks_exact_mut(self.tags()).enumerate() {
            let scores = emissions.row(t).iter().zip(allowed.row(t));
            for (masked, (&score, &is_allowed)) in masked.iter_mut().zip(scores) {
                *masked = if is_allowed { score } else { F::neg_infinity() };
            }
        }
        Target::Distribution(self.forward_backward(Emissions::new(masked.view()), workspace, true))
    }
}

impl<F: Float> Target<'_, F> {
    /// False if no allowed path is legal, or a score is NaN or plus infinity. A single path always
    /// stands, whatever its score.
    pub(super) fn exists(&self) -> bool {
        match self {
            Self::Path(_) => true,
            Self::Distribution(posterior) => posterior.log_z().is_finite(),
        }
    }

    /// `out = γ'ₜ`
    pub(super) fn write_marginals(&self, t: usize, out: &mut [F]) {
        match self {
            Self::Path(path) => {
                out.fill(F::zero());
                out[path[t] as usize] = F::one();
            }
            Self::Distribution(posterior) => out.copy_from_slice(row(&posterior.marginals(), t)),
        }
    }

    /// `counts += factor · Σₜ ξ'ₜ`
    pub(super) fn add_transition_counts(
        &self,
        factor: f64,
        counts: &mut [f64],
        product: &mut ProductWorkspace<F>,
    ) {
        match self {
            Self::Path(path) => {
                let tags = counts.len().isqrt();
                for pair in path.windows(2) {
                    counts[pair[0] as usize * tags + pair[1] as usize] += factor;
                }
            }
            Self::Distribution(posterior) => {
                posterior.add_transition_counts(factor, counts, product);
            }
        }
    }
}

/// The allowed tag, if there is exactly one.
fn only_tag(allowed: &[bool]) -> Option<u32> {
    let first = allowed.iter().position(|&is_allowed| is_allowed)?;
    // A fold with no early exit is vectorised.
    let has_another = allowed[first + 1..].iter().fold(false, |any, is_allowed| any | is_allowed);
    if has_another { None } else { Some(first as u32) }
}
