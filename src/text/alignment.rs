//! How the tokens that a model reads make up those of its caller.

use std::ops::Range;

/// Each of the caller's tokens is one or more of the model's, as a word is its characters. By
/// default the two are the same.
#[derive(Clone, Debug, Default)]
pub(crate) struct Alignment {
    /// The first model token of each of the caller's, and then the number of model tokens. It is
    /// empty if the two are the same.
    starts: Vec<usize>,
    /// The bytes of each model token in the caller's text. It is empty if the model reads that text.
    bytes: Vec<Range<usize>>,
}

impl Alignment {
    /// For ready tokens that were split: where each one's parts start, and the bytes of all parts.
    pub fn of_parts(mut starts: Vec<usize>, bytes: Vec<Range<usize>>) -> Self {
        starts.push(bytes.len());
        Self { starts, bytes }
    }

    /// For the words that a model has found, which end before these of its tokens.
    pub fn of_words(ends: impl Iterator<Item = usize>) -> Self {
        Self { starts: std::iter::once(0).chain(ends).collect(), bytes: Vec::new() }
    }

    /// Whether the model's tokens are the caller's.
    pub fn is_identity(&self) -> bool {
        self.starts.is_empty()
    }

    /// The model's tokens that make up these of the caller.
    pub fn to_model(&self, tokens: Range<usize>) -> Range<usize> {
        if self.is_identity() { tokens } else { self.starts[tokens.start]..self.starts[tokens.end] }
    }

    /// The caller's tokens that these of the model, one or more, touch.
    pub fn to_caller(&self, tokens: Range<usize>) -> Range<usize> {
        if self.is_identity() {
            return tokens;
        }
        let first = self.starts.partition_point(|&start| start <= tokens.start) - 1;
        first..self.starts.partition_point(|&start| start < tokens.end)
    }

    /// Whether one of the caller's tokens starts, or the last ends, before the model's token `t`.
    pub fn is_edge(&self, t: usize) -> bool {
        self.is_identity() || self.starts.binary_search(&t).is_ok()
    }

    /// The bytes of the model's token `t` in the caller's text, if the model reads another text.
    pub fn bytes(&self, t: usize) -> Option<Range<usize>> {
        self.bytes.get(t).cloned()
    }
}
