//! Files that could pass for a table with a token a row, but are something else.

use super::lines::pair_separator;
use super::sample::{Sample, head};
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::Remedy;
use crate::formats::json::split::unfenced;
use crate::formats::table::sentence_rows::items;
use crate::formats::table::token_rows::TokenRows;
use crate::message::Advice;
use crate::tags::is_span_tag;
use crate::text::is_unspaced;

/// Refuses a file whose columns of tokens and tags hold no such things, and says what was found.
pub(super) fn refuse(
    text: &str,
    sample: &Sample,
    layout: &TokenRows,
    builder: &mut Builder,
) -> Result<()> {
    let TokenRows { token, tag, .. } = *layout;
    refuse_notation(sample, builder)?;
    let are_most = |c: usize, test: &dyn Fn(&str) -> bool| sample.share(c, test) > 0.5;
    // `B-Work of art` is one tag, and `B-PER O O` is a sentence's.
    let has_tags =
        are_most(tag, &|tag| is_span_tag(tag) && !tag.split(' ').skip(1).any(is_span_tag));
    let is_spreadsheet = sample.syntax.delimiter.is_some();
    let is_asked = builder.options.tag_column.is_some();
    let sentences =
        |c| format!("{} holds whole sentences, and each token needs a tag", sample.name(c));
    // As in `1-2` or `0:14`.
    let is_position = |value: &str| {
        value.contains(['-', ':']) && value.split(['-', ':']).all(|n| n.parse::<u32>().is_ok())
    };
    let found = if is_json(text) {
        "it holds JSON".to_owned()
    } else if has_pairs(text) {
        "it holds word/pos pairs".to_owned()
    } else if sample.width < 2 {
        "most of its lines have 1 column, and no tag".to_owned()
    } else if sample.width > 2 && sample.rows.len() > 1 && sample.share(token, is_position) > 0.9 {
        format!("{} holds positions, not tokens", sample.name(token))
    } else if sample.headings()[token].parts_sentences()
        && builder.options.token_column.is_none()
        && sample.holds_digits(token)
    {
        format!("{} holds ids, and no other has tokens", sample.name(token))
    } else if has_tags {
        return Ok(());
    } else if are_most(tag, &|tag| is_long(tag, 8) || tags_in(tag).is_some_and(|count| count > 1)) {
        sentences(tag)
    } else if are_most(token, &|token| is_long(token, 15)) {
        sentences(token)
    } else if !is_spreadsheet && (!sample.is_even() || is_prose(sample, tag) && !is_asked) {
        "its lines have no column of tags".to_owned()
    } else if is_spreadsheet && !sample.has_known_header && !is_asked {
        if token > 0 || sample.has_gaps() {
            let tokens = Remedy::new(Advice::value("token-column", token + 1), "for the tokens");
            let tags = Remedy::new(Advice::value("tag-column", tag + 1), "the tags");
            builder.remedies.push(tokens.and(tags));
        }
        "no header names its columns, as sentence,token,tag does".to_owned()
    } else {
        return Ok(());
    };
    Err(builder.unknown_layout(sample.example_line, found))
}

/// Refuses a file whose labels are written in a notation of their own.
pub(super) fn refuse_notation(sample: &Sample, builder: &mut Builder) -> Result<()> {
    if builder.options.tag_column.is_some() || (0..sample.width).any(|c| sample.holds_tags(c)) {
        return Ok(());
    }
    let closes_markup = |cell: &str| cell.contains("</") || cell.contains("[/");
    let with_markup = sample.rows.iter().filter(|row| row.cells.iter().any(closes_markup));
    let column = |test: fn(&str) -> bool| (0..sample.width).find(|&c| sample.share(c, test) > 0.5);
    let found = if 2 * with_markup.count() > sample.rows.len() {
        "it holds markup, such as XML or tags within the text".to_owned()
    } else if let Some(c) = column(|cell| cell.starts_with("[{")) {
        format!("{} holds JSON; from Label Studio, export it as JSON", sample.name(c))
    } else if let Some(c) = column(|cell| cell.contains('*') && cell.contains(['(', ')'])) {
        format!("{} holds spans in brackets", sample.name(c))
    } else {
        return Ok(());
    };
    Err(builder.unknown_layout(sample.example_line, found))
}

pub(super) fn is_json(text: &str) -> bool {
    let start: String = unfenced(text).chars().filter(|c| !c.is_whitespace()).take(4).collect();
    let opens_object = ["{\"", "[{\"", "[\"", "[[\""].iter().any(|open| start.starts_with(open));
    opens_object && head(text).contains("\":")
}

pub(super) fn has_pairs(text: &str) -> bool {
    let text = head(text);
    let widest = text.lines().map(|line| line.split_whitespace().count()).max().unwrap_or(0);
    match pair_separator(text) {
        Some('/') => widest > 1,
        // Columns may have such cells too, as in `w_1 T_2`.
        Some(_) => widest > 2 && !text.trim().contains("\n\n") && !text.contains('\t'),
        None => false,
    }
}

/// The number of tags in a cell, if all are such as `B-PER` and `O`, or it is a list of numbers.
pub(super) fn tags_in(cell: &str) -> Option<usize> {
    let tags = items(cell);
    let is_tag =
        |tag: &String| is_span_tag(tag) || cell.starts_with('[') && tag.parse::<i32>().is_ok();
    (!tags.is_empty() && tags.iter().all(is_tag)).then_some(tags.len())
}

/// Whether these are lines of text that happen to have as many words each.
fn is_prose(sample: &Sample, tag: usize) -> bool {
    let is_spaced = sample.width > 3 && sample.rows.iter().all(|row| !row.is_tabbed());
    let has_words = sample.share(tag, |word| word.contains(char::is_lowercase)) > 0.5;
    is_spaced && has_words && !sample.has_gaps() && 2 * sample.distinct(tag) > sample.rows.len()
}

/// Whether it has three words, or so many characters of a script such as Chinese.
fn is_long(text: &str, characters: usize) -> bool {
    text.split_whitespace().count() >= 3
        || text.chars().filter(|&c| is_unspaced(c)).count() >= characters
}
