//! Precision, recall, F1 and accuracy.

mod scorer;
mod scores;
#[cfg(test)]
mod tests;

pub(crate) use scorer::{Scorer, score_paths};
pub use scores::{Matching, Scores, TypeScores};
