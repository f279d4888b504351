//! A linear-chain conditional random field. It knows nothing of text or layers.
//!
//! A path `y` through a sentence with emissions `E` has
//!
//! ```text
//! score(y) = start[y₀] + Σₜ E[t, yₜ] + Σₜ A[yₜ₋₁, yₜ] + end[y_last]
//! P(y)     = exp score(y) / Z,    Z = Σ_y exp score(y)
//! ```
//!
//! A score of minus infinity forbids. `docs/crf.md` derives the rest in the same notation.

mod batch;
mod chain;
mod distillation;
pub(crate) mod inputs;
mod log_space;
mod loss;
mod nbest;
mod posterior;
mod rows;
mod scaled;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod viterbi;

pub(crate) use batch::CrfGradients;
pub(crate) use chain::{CrfParams, Workspace, is_score};
pub(crate) use distillation::ExpectedCounts;
pub use inputs::Gold;
pub(crate) use nbest::MAX_NBEST;
pub(crate) use posterior::Posterior;
pub(crate) use rows::Emissions;
pub use viterbi::Path;
