//! A linear-chain conditional random field. It knows nothing of text or layers.
//!
//! A path `y` through a sentence with emissions `E` has
//!
//! ```text
//! score(y) = start[y₀] + Σₜ E[t, yₜ] + Σₜ A[yₜ₋₁, yₜ] + end[y_last]
//! P(y)     = exp score(y) / Z,    Z = Σ_y exp score(y)
//! ```
//!
//! A score of minus infinity forbids. `docs/crf.md` derives the rest in the same notation, and
//! [`crate::reference::Crf`] has the same algorithms in plain `ndarray`.
//!
//! The algorithms are in `forward_backward.rs` (α and β), `viterbi.rs`, `nbest.rs`, `loss.rs` and
//! `distillation.rs`.

mod batch;
mod distillation;
mod exponentials;
mod forward_backward;
pub(crate) mod inputs;
mod log_space;
mod loss;
mod nbest;
mod padded;
mod params;
mod posterior;
mod rows;
mod target;
#[cfg(test)]
mod tests;
mod transposed;
mod viterbi;
mod workspace;

pub(crate) use batch::CrfGradients;
pub(crate) use distillation::{ExpectedCounts, PackedTeacher};
pub use inputs::Gold;
pub(crate) use loss::LossWorkspace;
pub(crate) use nbest::MAX_NBEST;
pub(crate) use params::CrfParams;
pub(crate) use posterior::Posterior;
pub(crate) use rows::{Emissions, SentenceRows};
pub use viterbi::Path;
pub(crate) use workspace::Workspace;
