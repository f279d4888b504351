//! Tables: columns parted by tabs or spaces, and CSV, with a token or a sentence in each row.

pub(super) mod cells;
pub(super) mod sentence_rows;
pub(super) mod token_rows;

use token_rows::{Gatherer, Rows, TokenRows};

use super::builder::Builder;
use super::faults::{FaultKind, Location};
use crate::error::Result;

/// Beyond this many rows, a file that never ends a sentence is not taken to be one.
const MAX_LONE_SENTENCE: usize = 200;
const NO_BREAKS: &str = "nothing tells the sentences apart; add an empty line after each, or a \
                         column named sentence";

pub(super) fn read(text: &str, layout: &TokenRows, builder: &mut Builder) -> Result<()> {
    for_each_sentence(text, layout, builder, |rows, builder| {
        builder.push_levels(rows.sentence(usize::MAX), &rows.levels)
    })
}

/// Adds each sentence with its gold tags, and with the predicted ones of its extra columns.
pub(super) fn read_predictions(
    text: &str,
    layout: &TokenRows,
    builder: &mut Builder,
) -> Result<()> {
    for_each_sentence(text, layout, builder, |rows, builder| {
        builder.push_pair(rows.sentence(0), &rows.levels, &rows.extra_columns())
    })
}

/// Calls `add` with the rows of each sound sentence.
fn for_each_sentence(
    text: &str,
    layout: &TokenRows,
    builder: &mut Builder,
    add: impl Fn(&Rows, &mut Builder) -> Result<()>,
) -> Result<()> {
    let take = |rows: Rows, builder: &mut Builder| {
        if rows.starts_document() {
            builder.start_document();
        }
        for &(line, note) in &rows.notes {
            builder.note(line, "row", note, String::new);
        }
        if rows.faults.is_empty() {
            return if rows.is_empty() { Ok(()) } else { add(&rows, builder) };
        }
        let faults = rows.faults.into_iter();
        builder.faults.add_all(faults.map(|(line, fault)| (FaultKind::Record, line.into(), fault)));
        Ok(())
    };
    let mut gatherer = Gatherer::default();
    let mut is_parted = !layout.sentence_ids.is_empty();
    layout.syntax.for_each_row(text, Some(layout.width), |row| {
        let Some(rows) = gatherer.push(row, layout) else {
            return gatherer.check_length().map_err(|fault| builder.error(row.line, fault));
        };
        is_parted = true;
        take(rows, builder)
    })?;
    let Some(rows) = gatherer.finish() else { return Ok(()) };
    let is_stop = |token: &str| matches!(token, "." | "!" | "?" | "。" | "！" | "？");
    // A closing quote may follow the last.
    let has_inner_stop = rows.tokens.iter().take(rows.tokens.len().saturating_sub(2)).any(is_stop);
    let lacks_breaks = !is_parted && (has_inner_stop || rows.tokens.len() > MAX_LONE_SENTENCE);
    take(rows, builder)?;
    if !lacks_breaks {
        return Ok(());
    }
    if let Some(refusal) = builder.faults.refusal(&builder.name, NO_BREAKS) {
        return Err(refusal);
    }
    if layout.syntax.delimiter.is_some() {
        return Err(builder.error(Location::Anywhere, NO_BREAKS));
    }
    builder.warn(Location::Anywhere, NO_BREAKS);
    Ok(())
}
