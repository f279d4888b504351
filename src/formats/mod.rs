//! Labelled files. `layout` holds all the guessing, and the readers beside it decide nothing.

mod affix;
mod brat;
mod builder;
mod column_reader;
mod conllu;
mod decoding;
mod faults;
mod files;
mod hints;
mod json;
mod layout;
mod meaning;
mod options;
mod overlaps;
mod parallel;
mod read;
mod renaming;
mod standoff;
mod table;
#[cfg(test)]
mod tests;
mod text_record;
mod warnings;
mod word_pos;
mod words;
mod write;

pub(crate) use column_reader::ColumnReader;
pub use options::{Ends, Format, Offsets, Overlaps, ReadOptions, WriteOptions};
pub(crate) use options::{Guesses, Purpose};
pub(crate) use table::token_rows::Rows;
pub(crate) use text_record::TextRecord;
