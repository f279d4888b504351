//! From a format to its reader or writer.

use std::io::Write;
use std::path::Path;

use super::builder::Builder;
use super::lines::Lines;
use super::options::{Format, ReadOptions, WriteOptions};
use super::{columns, conllu, json, output, parallel, sentence_rows, table, word_pos, words};
use crate::corpus::Corpus;
use crate::error::{Error, Result};

/// The format of a path that stands for more than one file.
pub(super) fn of_several_files(path: &Path, options: &ReadOptions) -> Option<Format> {
    if options.tags_file.is_some() || parallel::has_tags_beside_it(path, options) {
        Some(Format::Parallel)
    } else if path.is_dir() || path.extension().is_some_and(|extension| extension == "ann") {
        Some(Format::Brat)
    } else {
        None
    }
}

pub(super) fn read(format: Format, mut lines: Lines, builder: &mut Builder) -> Result<()> {
    let sample = lines.sample(|_| false)?;
    lines.refuse_if_malformed()?;
    if matches!(format, Format::Conll | Format::Csv)
        && let Some(layout) = sentence_rows::Layout::of(&sample, builder.options)
    {
        return sentence_rows::read(lines, &layout, builder);
    }
    // WikiNEuRal gives this extension to its three columns.
    let is_misnamed = || builder.options.format.is_none() && conllu::is_narrow(&sample);
    let has_table_header = || table::needs_its_header(&sample, builder.options);
    match format {
        Format::Conll if has_table_header() => table::read(lines, builder),
        Format::Conll => columns::read(lines, &sample, builder),
        Format::Conllu if is_misnamed() => columns::read(lines, &sample, builder),
        Format::Conllu => conllu::read(lines, &sample, builder),
        Format::WordPos => word_pos::read(lines, builder),
        Format::Segmented => words::read(lines, builder),
        Format::Csv => table::read(lines, builder),
        Format::Jsonl | Format::Doccano | Format::LabelStudio => json::read(lines, builder),
        Format::Brat | Format::Parallel => {
            Err(builder.error(None, format!("{format} is several files, so it needs a path")))
        }
    }
}

pub(super) fn write(
    format: Format,
    corpus: &Corpus,
    options: &WriteOptions,
    writer: &mut dyn Write,
) -> Result<()> {
    if options.as_predictions && format != Format::LabelStudio {
        let message =
            format!("only label-studio tells predictions from annotations; {format} does not");
        return Err(Error::input(message));
    }
    let mut output = output::Output::new(corpus, format, options.scheme, writer)?;
    match format {
        Format::Conll => columns::write(&mut output),
        Format::Conllu => conllu::write(&mut output),
        Format::WordPos => word_pos::write(&mut output),
        Format::Segmented => words::write(&mut output),
        Format::Csv => table::write(&mut output),
        Format::Jsonl => json::write_lines(&mut output),
        Format::Doccano => json::write_for_doccano(&mut output),
        Format::LabelStudio => json::write_for_label_studio(&mut output, options.as_predictions),
        Format::Brat | Format::Parallel => {
            Err(Error::input(format!("the {format} format is only read, not written")))
        }
    }?;
    output.finish()
}
