//! The inputs of several sentences, packed: all that a device is told about text.

use ndarray::Array2;

use crate::crf::ExpectedCounts;
use crate::math::Packing;
use crate::nn::Lookup;

#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub packing: Packing,
    /// One for each of `Architecture::all_tables`. The rows of
    /// the character table's are those of `words`; the others' are those of `packing`.
    pub lookups: Vec<Lookup>,
    /// Present if the architecture has a character encoder.
    pub words: Option<Words>,
    /// A vector for each row, such as a transformer's. Empty if the architecture takes none.
    pub dense: Array2<f32>,
    /// `[row, output]`: whether the gold labels allow the tag. Empty when tagging.
    pub allowed: Array2<bool>,
    /// `[row, output]`: what an allowed tag costs, where the labels make it less likely.
    pub penalties: Option<Array2<f32>>,
    /// One for each level, or none. They are the target of training in place of `allowed`.
    pub teacher: Vec<ExpectedCounts>,
}

/// The distinct words of a batch, each a sequence of characters.
#[derive(Clone, Debug, Default)]
pub(crate) struct Words {
    pub packing: Packing,
    /// For each token, its word's rank in `packing`: a look-up in the table of pooled rows.
    pub of_tokens: Lookup,
}

/// Cuts `order` into batches of at most so many sentences and, unless one is longer alone, tokens.
pub(crate) fn group(
    order: &[usize],
    lengths: &[usize],
    sentences: usize,
    tokens: usize,
) -> Vec<Vec<usize>> {
    let mut batches: Vec<Vec<usize>> = Vec::new();
    let mut filled = 0;
    for &i in order {
        filled += lengths[i];
        match batches.last_mut() {
            Some(batch) if batch.len() < sentences && filled <= tokens => batch.push(i),
            _ => {
                batches.push(vec![i]);
                filled = lengths[i];
            }
        }
    }
    batches
}
