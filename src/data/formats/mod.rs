//! One module for each format of labelled files.

mod columns;
mod conllu;
mod documents;
mod header;
mod json;
mod label_studio;
mod offsets;
mod output;
mod records;
mod table;
mod word_pos;
mod words;

use std::io::Write;
use std::ops::Range;

pub(super) use columns::read_predictions;
pub use columns::{ColumnReader, Rows};

use super::builder::Builder;
use super::{Corpus, Format, Lines, Scheme};
use crate::Result;

pub(super) fn read(format: Format, mut lines: Lines, builder: &mut Builder) -> Result<()> {
    match format {
        Format::Conll if lines.peek()?.is_some_and(|line| table::needs_its_header(&line)) => {
            table::read(lines, builder)
        }
        Format::Conll => columns::read(lines, builder),
        Format::Conllu => conllu::read(lines, builder),
        Format::WordPos => word_pos::read(lines, builder),
        Format::Segmented => words::read(lines, builder),
        Format::Csv => table::read(lines, builder),
        Format::Jsonl | Format::Doccano | Format::LabelStudio => json::read(lines, builder),
    }
}

pub(super) fn write(
    format: Format,
    corpus: &Corpus,
    scheme: Option<Scheme>,
    mut writer: impl Write,
) -> Result<()> {
    let mut output = output::Output::new(corpus, format, scheme, &mut writer)?;
    match format {
        Format::Conll => columns::write(&mut output),
        Format::Conllu => conllu::write(&mut output),
        Format::WordPos => word_pos::write(&mut output),
        Format::Segmented => words::write(&mut output),
        Format::Csv => table::write(&mut output),
        Format::Jsonl => records::write(&mut output),
        Format::Doccano => records::write_for_doccano(&mut output),
        Format::LabelStudio => label_studio::write(&mut output),
    }?;
    output.finish()
}

/// Adds texts with their spans. A text's line is its place, from 1.
pub(super) fn read_spans(
    texts: impl Iterator<Item = (String, Vec<(Range<usize>, String)>)>,
    builder: &mut Builder,
) -> Result<()> {
    let mark = |(range, label): (Range<usize>, String)| documents::Mark {
        start: range.start,
        end: range.end,
        label,
        quote: None,
    };
    let documents = texts.zip(1..).map(|((text, spans), line)| documents::Document {
        place: json::Place { line, item: None },
        text,
        tokens: None,
        marks: spans.into_iter().map(mark).collect(),
    });
    documents::push(&documents.collect::<Vec<_>>(), builder)
}
