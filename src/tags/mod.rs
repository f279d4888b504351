//! Tags: their schemes and spellings, and the numbered set that a model has. It knows of no text.

mod gold;
mod levels;
mod nesting;
mod scheme;
mod spelling;
mod tag_set;
mod task;

pub(crate) use gold::Gold;
pub(crate) use levels::{MAX_LEVELS, Nesting};
pub(crate) use nesting::{Coverage, MAX_DEPTH, are_inner, depth};
pub(crate) use nesting::{outer_to_inner, outermost, outermost_and_others};
pub use scheme::Scheme;
pub(crate) use scheme::{Role, Span, Tag, spans_of};
pub(crate) use spelling::{Spelling, TagParts, TagShape, are_span_tags, is_span_tag};
pub(crate) use tag_set::{MAX_TAGS, StoredTagSet, TagSet, find_type};
pub use task::Task;
