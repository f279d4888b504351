//! One module for each format of labelled files.

mod columns;
mod header;
mod word_pos;
mod words;

pub use columns::{ColumnReader, Rows};

use super::builder::Builder;
use super::{Format, Lines};
use crate::Result;

pub(super) fn read(format: Format, lines: Lines, builder: &mut Builder) -> Result<()> {
    match format {
        Format::Conll => columns::read(lines, builder),
        Format::WordPos => word_pos::read(lines, builder),
        Format::Segmented => words::read(lines, builder),
        _ => Err(builder.error(None, format!("{format} cannot be read yet"))),
    }
}
