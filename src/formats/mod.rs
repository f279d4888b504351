//! Labelled files: a reader and a writer for each format.

mod affix;
mod brat;
mod builder;
mod columns;
mod conllu;
mod dispatch;
mod faults;
mod fields;
mod files;
mod header;
mod json;
mod lines;
mod options;
mod output;
mod parallel;
mod prose;
mod renaming;
mod sentence_rows;
mod standoff;
mod table;
#[cfg(test)]
mod tests;
mod text_record;
mod warnings;
mod word_pos;
mod words;

pub use columns::{ColumnReader, Rows};
pub use lines::Lines;
pub(crate) use options::RowShape;
pub use options::{Format, Offsets, Overlaps, ReadOptions, WriteOptions};
pub(crate) use parallel::tags_beside;
pub(crate) use text_record::TextRecord;

/// For a file that is in none of them.
const FORMATS: &str = "the formats that are read are conll, conllu, word-pos, segmented, csv, \
                       jsonl, doccano, label-studio, brat and parallel";
