//! Texts whose spans are given apart from them, by offsets.

mod align;
mod document;
mod offsets;

pub(super) use align::push;
pub(super) use document::{Annotation, Document};
pub(super) use offsets::{OffsetConvention, is_within_word};
