//! Every metric: precision, recall, F1 and accuracy, their confidence intervals, calibration, the
//! kinds of error, and what redaction leaks.

mod blocks;
mod bootstrap;
mod calibration;
mod compare;
mod counts;
mod errors;
mod leaks;
mod outcome;
mod scorer;
mod scores;
#[cfg(test)]
mod tests;

pub(crate) use blocks::BlockCounts;
pub use blocks::Difference;
pub use bootstrap::{Interval, Intervals};
pub use calibration::{Bin, Calibration};
pub(crate) use errors::ErrorAnalysis;
pub use errors::{Confusion, ErrorCounts};
pub(crate) use leaks::LeakCounter;
pub use leaks::{Leaks, RedactionScores, TypeLeaks};
pub use outcome::Outcome;
pub(crate) use outcome::{GoldSpans, Outcomes};
pub use scorer::Matching;
pub(crate) use scorer::{Scorer, score_spans};
pub use scores::{InnerRecall, Scores, TypeScores};
