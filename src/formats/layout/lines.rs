//! The little that is left open in CoNLL-U, and in lines of word/pos pairs.

use super::names::find_column;
use super::sample::head;
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::conllu::{self, COLUMNS, FORM, MISC, TagSource};
use crate::formats::faults::Location;
use crate::formats::word_pos::{Convention, Pair, entity_type, pair, pairs};
use crate::tags::{TagParts, is_span_tag};

const UPOS: usize = 3;
const XPOS: usize = 4;

/// The column of the tokens, and where the tags stand.
pub(in crate::formats) fn conllu(text: &str, builder: &mut Builder) -> Result<(usize, TagSource)> {
    let options = builder.options;
    let find = |asked: &str| find_column(asked, COLUMNS.into_iter(), COLUMNS.len());
    let missing = |what: String| {
        let places = COLUMNS[FORM..].join(", ");
        builder.error(Location::Anywhere, format!("it has no {what}; its columns are {places}"))
    };
    let token = match options.token_column.as_deref() {
        None => FORM,
        Some(asked) => find(asked).ok_or_else(|| missing(format!("column {asked:?}")))?,
    };
    let rows = |text| str::lines(text).map(conllu::cells).filter(|row| row.len() == COLUMNS.len());
    let source = match options.tag_column.as_deref() {
        None => {
            let filled = |row: Vec<&str>| [UPOS, XPOS].into_iter().find(|&c| row[c] != "_");
            let words = rows(text).filter(|row| row[0].parse::<usize>().is_ok());
            TagSource::Column(words.into_iter().find_map(filled).unwrap_or(UPOS))
        }
        Some(asked) => {
            let mut seen = Vec::new();
            rows(head(text)).for_each(|row| seen.extend(conllu::attributes(&row)));
            let absent = || missing(format!("column or attribute {asked:?}"));
            attribute_or_column(asked, find(asked), &seen).ok_or_else(absent)?
        }
    };
    let tags = match &source {
        TagSource::Column(c) => COLUMNS[*c],
        TagSource::Attribute { name, .. } => name,
    };
    builder
        .describe(format!("CoNLL-U, with the tokens in {} and the tags in {tags}", COLUMNS[token]));
    Ok((token, source))
}

/// MISC stands for its attribute that has entities, if it has one.
fn attribute_or_column(
    asked: &str,
    column: Option<usize>,
    seen: &[(&str, &str)],
) -> Option<TagSource> {
    let is_span =
        |value: &str| TagParts::parse(value).is_typed() && value.starts_with(char::is_uppercase);
    let name = match (column, seen.iter().find(|(_, value)| is_span(value))) {
        (Some(MISC), Some((name, _))) => name,
        (Some(column), _) if column > FORM => return Some(TagSource::Column(column)),
        _ => asked,
    };
    let mut values = seen.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name)).peekable();
    values.peek()?;
    let absent = if values.any(|(_, value)| is_span(value)) { "O" } else { "_" };
    Some(TagSource::Attribute { name: name.to_owned(), absent })
}

/// What stands between the word and its tag in nearly all pairs at the start of a text.
pub(super) fn pair_separator(text: &str) -> Option<char> {
    let fields: Vec<&str> = text.split_whitespace().take(10_000).collect();
    ['/', '|', '_'].into_iter().find(|&separator| {
        let pairs = fields.iter().filter(|field| pair(field, separator).is_some()).count();
        20 * pairs >= 19 * fields.len()
    })
}

/// The separator, and what the tags of the whole file are.
pub(in crate::formats) fn word_pos(text: &str) -> (char, Convention) {
    let separator = pair_separator(text).unwrap_or('/');
    let (mut words, mut span_tags, mut bytes, mut outside_bytes) = (0, 0, 0, 0);
    let (mut has_names, mut has_other_tags) = (false, false);
    for Pair { word, pos, .. } in pairs(text, separator).flatten() {
        words += 1;
        span_tags += usize::from(is_span_tag(pos));
        bytes += word.len();
        // People's Daily has this tag too, for its few onomatopoeic words.
        if pos.eq_ignore_ascii_case("o") && !word.is_ascii() {
            outside_bytes += word.len();
        }
        has_names |= matches!(pos, "nr" | "ns" | "nt") && !word.is_ascii();
        has_other_tags |= !pos.eq_ignore_ascii_case("o") && entity_type(pos).is_none();
    }
    let is_mostly_outside = 2 * outside_bytes > bytes;
    let convention = if (outside_bytes > 0 && !has_other_tags) || (has_names && is_mostly_outside) {
        Convention::WholeEntities
    } else if has_names {
        Convention::PeoplesDaily
    } else if 2 * span_tags > words {
        Convention::SpanTags
    } else {
        Convention::OtherLabels
    };
    (separator, convention)
}
