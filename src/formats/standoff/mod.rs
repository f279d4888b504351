//! Texts whose spans are given apart from them, by offsets.

mod align;
mod document;
mod faults;
mod offsets;

use std::ops::Range;

pub(super) use align::push;
pub(super) use document::{Document, Mark, Place};

use super::builder::Builder;
use crate::error::Result;

/// Adds texts with their spans. A text's line is its place, from 1.
pub(in crate::formats) fn read_spans(
    texts: impl Iterator<Item = (String, Vec<(Range<usize>, String)>)>,
    builder: &mut Builder,
) -> Result<()> {
    let mut documents = Vec::new();
    for ((text, spans), line) in texts.zip(1..) {
        let marks = spans.into_iter().map(|(range, label)| Mark::over(&[range], label)).collect();
        documents.push(Document::new(Place::at(line, None), text, marks));
    }
    push(documents, None, builder)
}
