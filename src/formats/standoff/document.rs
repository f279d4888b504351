//! A text with its spans, as a file gives them.

use std::fmt::{self, Display};
use std::ops::Range;

use serde_json::Number;

use crate::corpus::sentence::Fields;
use crate::formats::faults::Location;

#[derive(Clone)]
pub(in crate::formats) struct Document {
    pub location: Location,
    pub text: String,
    /// The id of a longer document that it is a part of.
    pub part_of: Option<String>,
    /// The bytes of its tokens, if it came with them. Then it is one sentence.
    pub tokens: Option<Vec<Range<usize>>>,
    pub annotations: Vec<Annotation>,
    /// Whether its text was made of its tokens, so that offsets can only count those.
    pub has_only_tokens: bool,
    /// Whether nothing is known of the text outside of its spans.
    pub is_partial: bool,
    /// The other fields of its record, if they are to be kept: all, and those that hold no offsets
    /// and so are true of each sentence.
    pub fields: Option<(Fields, Fields)>,
}

impl Document {
    pub fn new(location: Location, text: String, mut annotations: Vec<Annotation>) -> Self {
        annotations.shrink_to_fit();
        let (has_only_tokens, is_partial) = (false, false);
        Self {
            location,
            text,
            part_of: None,
            tokens: None,
            annotations,
            has_only_tokens,
            is_partial,
            fields: None,
        }
    }
}

/// A span as the file gives it.
#[derive(Clone, Default)]
pub(in crate::formats) struct Annotation {
    pub start: usize,
    pub end: usize,
    pub label: String,
    /// The text that the file says it covers.
    pub quote: Option<String>,
    pub score: Option<Number>,
    /// Whether it has gaps between its start and its end.
    pub is_in_pieces: bool,
    /// Whether its offsets are known to be a range of bytes, whatever those of others count.
    pub is_in_bytes: bool,
}

impl Annotation {
    /// The span from the first of these pieces to the last.
    pub fn over(pieces: &[Range<usize>], label: String) -> Self {
        Self {
            start: pieces.iter().map(|piece| piece.start).min().unwrap_or(0),
            end: pieces.iter().map(|piece| piece.end).max().unwrap_or(0),
            label,
            is_in_pieces: pieces.windows(2).any(|pair| pair[0].end != pair[1].start),
            ..Self::default()
        }
    }
}

impl Display for Annotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{} {}", self.start, self.end, self.label.escape_debug())
    }
}
