//! A token a line, in columns parted by tabs or spaces.

mod layout;
mod other_formats;
mod reader;

use std::borrow::Cow;

use layout::{DOCUMENT_START, Layout, Sample};
pub use reader::{ColumnReader, Rows};

use super::builder::Builder;
use super::fields::{quoted, unquoted};
use super::lines::Lines;
use super::options::RowShape;
use super::output::Output;
use crate::error::Result;

/// `start` is the start of the file.
pub(super) fn read(lines: Lines, start: &str, builder: &mut Builder) -> Result<()> {
    let mut layout = find_layout(start, "a token and a tag", builder)?;
    if let Some(fault) = layout.fault.take() {
        return Err(builder.error(layout.width.map(|(_, line)| line), fault));
    }
    for warning in &layout.warnings {
        builder.warn(None, warning);
    }
    builder.row_shape = layout.width.map(|(width, _)| RowShape { width, token: layout.token });
    let tag = layout.tag;
    let columns_between = tag.saturating_sub(layout.token + 1);
    for_each_sentence(lines, layout, builder, |rows, builder| {
        builder.push(rows.sentence(columns_between), rows.column(tag.min(rows.width() - 1)))
    })
}

/// Adds each sentence with its gold tags, and with the predicted ones of the last column. The gold
/// tags are in the column that was asked for, or else in the last but one.
pub(in crate::formats) fn read_predictions(mut lines: Lines, builder: &mut Builder) -> Result<()> {
    let start = lines.sample(|_| false)?;
    lines.refuse_if_malformed()?;
    let layout = find_layout(&start, "a gold and a predicted tag", builder)?;
    let asked = builder.options.tag_column.as_ref().map(|_| layout.tag);
    if let Some((width, line)) = layout.width {
        if let Some(fault) = layout.fault.as_ref().filter(|_| asked.is_some()) {
            return Err(builder.error(line, fault));
        }
        if asked == Some(width - 1) {
            return Err(builder.error(line, "the last column holds the predictions, not the gold"));
        }
        if asked.is_none() && layout.token < layout.tag && layout.tag + 2 < width {
            let message = format!(
                "the gold tags are read from column {}; for those of column {1}, give --tag-column {1}",
                width - 1,
                layout.tag + 1
            );
            builder.warn(None, message);
        }
    }
    for_each_sentence(lines, layout, builder, |rows, builder| {
        let last = rows.width() - 1;
        let gold = asked.unwrap_or(last).min(last - 1);
        builder.push_pair(rows.sentence(0), rows.column(gold), rows.column(last))
    })
}

/// Refuses a file whose start shows that its rows cannot hold what is `expected`.
fn find_layout(start: &str, expected: &str, builder: &mut Builder) -> Result<Layout> {
    let sample = Sample::of(start, builder.options);
    let mut layout = Layout::of(&sample, builder.options);
    let Some((width, line)) = layout.width else { return Ok(layout) };
    if let Some(advice) = other_formats::certain(start) {
        return Err(builder.error(line, format!("expected {expected}; {advice}")));
    }
    builder.faults.advice = other_formats::likely(start, &sample, &layout).map(String::from);
    if width < 2 {
        let advice = builder.faults.advice.as_deref().unwrap_or_default();
        return Err(
            builder.error(line, format!("expected {expected}, but found 1 column; {advice}"))
        );
    }
    if let Some(fault) = other_formats::implausible(&sample, &layout) {
        return Err(builder.error(line, fault));
    }
    if builder.faults.advice.is_some() {
        // The rows are uneven, which is the thing to say.
        layout.fault = None;
    }
    // The builder drops it for every format, and says so.
    layout.affix = None;
    Ok(layout)
}

/// Calls `add` with the rows of each sound sentence, which have at least two columns.
fn for_each_sentence(
    lines: Lines,
    layout: Layout,
    builder: &mut Builder,
    mut add: impl FnMut(&Rows, &mut Builder) -> Result<()>,
) -> Result<()> {
    let mut reader = ColumnReader::with_layout(lines, layout);
    while let Some(mut rows) = reader.read()? {
        if rows.starts_document() {
            builder.start_document();
        }
        if let Some((line, fault)) = rows.fault.take() {
            builder.faults.add(line, fault);
        } else if rows.width() > 1 {
            add(&rows, builder)?;
        } else if !rows.is_empty() {
            builder
                .faults
                .add(rows.sentence(0).line(), "expected a token and a tag, but found 1 column");
        }
    }
    Ok(())
}

pub(super) fn write(output: &mut Output) -> Result<()> {
    for sentence in output.corpus.sentences() {
        let mut text = String::new();
        for (i, tag) in output.tags(sentence).iter().enumerate() {
            let columns = (0..sentence.columns()).map(|c| sentence.column_as_written(c, i));
            for field in [sentence.token(i)].into_iter().chain(columns).chain([&**tag]) {
                if field.contains(['\t', '\r', '\n', '\0']) {
                    return Err(output.cannot_hold(sentence, i, field));
                }
                // A row may start with a bare space, and other tools expect it so.
                let bare = field == " " && (text.is_empty() || text.ends_with('\n'));
                text += &if bare { field.into() } else { written(field) };
                text.push('\t');
            }
            text.pop();
            text.push('\n');
        }
        output.line(&text)?;
    }
    Ok(())
}

/// A field, in quotes if it would be read as something else without them.
fn written(field: &str) -> Cow<'_, str> {
    let special =
        [DOCUMENT_START, "# ", "## ", "\u{feff}"].iter().any(|start| field.starts_with(start));
    match field {
        "" => "_".into(),
        _ if special || field.trim_matches(' ') != field || unquoted(field) != field => {
            quoted(field).into()
        }
        _ => field.into(),
    }
}
