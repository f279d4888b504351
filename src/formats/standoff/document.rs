//! A text with its spans, as a file gives them.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Number;

use crate::corpus::sentence::Fields;

/// Where a record stands.
#[derive(Clone)]
pub(in crate::formats) struct Place {
    /// Its line, or for a file of a folder its number there.
    pub line: usize,
    within: Within,
}

#[derive(Clone)]
enum Within {
    Lines,
    /// Its number in a list, which may be all on one line.
    List(usize),
    Folder(Arc<str>),
}

impl Place {
    pub fn at(line: usize, item: Option<usize>) -> Self {
        Self { line, within: item.map_or(Within::Lines, Within::List) }
    }

    pub fn in_file(name: String, number: usize) -> Self {
        Self { line: number, within: Within::Folder(name.into()) }
    }

    /// The line that a message gives.
    pub fn shown_line(&self) -> Option<usize> {
        match self.within {
            Within::Folder(_) => None,
            _ => Some(self.line),
        }
    }

    /// `message`, after the record's number or file if it has one.
    pub fn about(&self, message: impl Display) -> String {
        match &self.within {
            Within::Lines => message.to_string(),
            Within::List(item) => format!("record {item}: {message}"),
            Within::Folder(file) => format!("{file}: {message}"),
        }
    }
}

pub(in crate::formats) struct Document {
    pub place: Place,
    pub text: String,
    /// The bytes of its tokens, if it came with them. Then it is one sentence.
    pub tokens: Option<Vec<Range<usize>>>,
    pub marks: Vec<Mark>,
    /// The other fields of its record, if they are to be kept.
    pub fields: Option<Fields>,
}

impl Document {
    pub fn new(place: Place, text: String, mut marks: Vec<Mark>) -> Self {
        marks.shrink_to_fit();
        Self { place, text, tokens: None, marks, fields: None }
    }
}

/// A span as the file gives it.
#[derive(Clone)]
pub(in crate::formats) struct Mark {
    pub start: usize,
    pub end: usize,
    pub label: String,
    /// The text that the file says it covers.
    pub quote: Option<String>,
    pub score: Option<Number>,
    /// Whether it has gaps between its start and its end.
    pub is_in_pieces: bool,
}

impl Mark {
    /// The span from the first of these pieces to the last.
    pub fn over(pieces: &[Range<usize>], label: String) -> Self {
        Self {
            start: pieces.iter().map(|piece| piece.start).min().unwrap_or(0),
            end: pieces.iter().map(|piece| piece.end).max().unwrap_or(0),
            label,
            quote: None,
            score: None,
            is_in_pieces: pieces.windows(2).any(|pair| pair[0].end != pair[1].start),
        }
    }
}

impl Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{} {}", self.start, self.end, self.label.escape_debug())
    }
}
