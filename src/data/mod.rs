//! Sentences, tags and the files that hold them. Nothing here knows any numerics.

mod affix;
mod alignment;
mod builder;
mod by_character;
mod corpus;
mod derived;
mod faults;
mod files;
mod formats;
mod gold;
mod legend;
mod lines;
mod options;
mod paragraphs;
mod partial;
mod reachability;
mod renaming;
mod repeats;
mod scheme;
mod sentence;
mod spelling;
mod splits;
mod tag_set;
#[cfg(test)]
mod tests;
mod text_rules;
mod warnings;

pub use crate::text::tokenizer::Tokenizer;
#[allow(unused_imports)]
pub(crate) use by_character::SplitWords;
pub use corpus::Corpus;
#[allow(unused_imports)]
pub(crate) use derived::DerivedCorpus;
pub(crate) use formats::tags_beside;
pub use formats::{ColumnReader, Rows};
pub(crate) use gold::Gold;
pub use lines::Lines;
pub use options::{Format, Offsets, Overlaps, ReadOptions, Scheme, Task, WriteOptions};
pub use paragraphs::Paragraphs;
#[allow(unused_imports)]
pub use reachability::Reachability;
pub(crate) use scheme::{Role, Span, Tag, spans_of};
pub use sentence::Sentence;
pub(crate) use tag_set::{TagSet, find_type};

/// The most tags that a file or a model may have.
const MAX_TAGS: usize = 1024;

/// `1 token`, `2,000 tokens`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The start of a user's text, in quotes, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A user's text with its control characters escaped, so that a terminal only shows it.
pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().collect() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// The cells that a name takes on a terminal, where a Chinese character takes two.
pub(crate) fn display_width(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}
