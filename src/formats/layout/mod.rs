//! All the guessing about a file: its format, and where its text and labels stand.
//!
//! A layout is plain data, found once for a file. For each of its parts all candidates are listed,
//! and [`choice::choose`] takes the best: by a flag, then by a known name, then by content. The
//! readers beside this folder follow the layout, and a record that does not fit it is a fault.

mod choice;
mod foreign;
mod format;
mod labels;
mod levels;
mod lines;
mod names;
mod offsets;
mod predicted;
mod records;
mod sample;
mod shapes;
mod survey;
mod table;

pub(super) use format::{format_of_path, format_of_text, other_formats};
pub(super) use levels::SpanColumns;
pub(super) use lines::{conllu, word_pos};
pub(crate) use names::TEXT_FIELDS;
pub(super) use offsets::{Tool, offsets};
pub(super) use records::{has_text, records};
pub(super) use sample::SAMPLE_BYTES;
pub(super) use table::{predictions, sentence_rows, token_rows, untagged};
