//! For each format: find the layout of a file, and then read it by that.

use super::builder::Builder;
use super::faults::{Location, Remedy};
use super::layout::{self, Tool};
use super::options::Format;
use super::standoff::{self, Document};
use super::{conllu, json, table, word_pos, words};
use crate::error::Result;
use crate::io::text::MAX_LINE_BYTES;
use crate::message::Advice;

pub(super) fn text(text: &str, builder: &mut Builder) -> Result<()> {
    let format = layout::format_of_text(text, builder);
    let outcome = in_format(format, text, builder);
    let outcome = outcome.and_then(|()| builder.check_faults());

    if outcome.is_err() && builder.len() == 0 {
        for other in layout::other_formats(text).filter(|&other| other != format) {
            let remedy = Remedy::new(Advice::value("from", other), "to read it in that format");
            builder.remedies.push(remedy);
        }
    }
    outcome
}

fn in_format(format: Format, text: &str, builder: &mut Builder) -> Result<()> {
    if !format.is_json() {
        refuse_endless_line(text, builder)?;
    }
    match format {
        Format::Conll | Format::Csv => match layout::sentence_rows(text, builder)? {
            Some(layout) => table::sentence_rows::read(text, &layout, builder),
            None => table::read(text, &layout::token_rows(text, format, builder)?, builder),
        },
        Format::Conllu => conllu::read(text, &layout::conllu(text, builder)?, builder),
        Format::WordPos | Format::NestedWordPos => {
            word_pos::read(text, layout::word_pos(text), format == Format::NestedWordPos, builder)
        }
        Format::Segmented => words::read(text, builder),
        Format::Jsonl | Format::Doccano | Format::LabelStudio => {
            let records = json::split::records(text, layout::has_text, builder)?;
            let (layout, tool) = layout::records(&records, builder)?;
            documents(json::read(&records, &layout, builder)?, &tool, builder)
        }
        Format::Brat | Format::Parallel => {
            let message = format!("{format} is several files, so it needs a path");
            Err(builder.error(Location::Anywhere, message))
        }
    }
}

/// Reads columns whose last holds predictions, for [`Builder::finish_pairs`].
pub(super) fn predictions(text: &str, builder: &mut Builder) -> Result<()> {
    refuse_endless_line(text, builder)?;
    table::read_predictions(text, &layout::predictions(text, builder)?, builder)
}

pub(super) fn documents(
    documents: Vec<Document>,
    tool: &Tool,
    builder: &mut Builder,
) -> Result<()> {
    if documents.is_empty() {
        return Ok(());
    }
    let convention = layout::offsets(&documents, tool, builder)?;
    standoff::push(documents, convention, builder)
}

fn refuse_endless_line(text: &str, builder: &Builder) -> Result<()> {
    let find = || text.split('\n').position(|line| line.len() > MAX_LINE_BYTES);
    match (text.len() > MAX_LINE_BYTES).then(find).flatten() {
        Some(i) => Err(builder.error(i + 1, "the line is longer than the limit of 64 MiB")),
        None => Ok(()),
    }
}
