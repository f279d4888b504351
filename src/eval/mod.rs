//! Precision, recall, F1 and accuracy.

mod scorer;
mod scores;

pub(crate) use scorer::{Scorer, score_paths};
pub use scores::{Scores, TypeScores};
