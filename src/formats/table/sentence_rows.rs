//! A table with a sentence a row: its tokens in one cell, and its tags in another.

use std::sync::Arc;

use super::cells::{Row, Syntax};
use crate::corpus::Sentence;
use crate::corpus::sentence::{SourceRecord, Strings};
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::words::sentence_for;

/// PaddleNLP parts tokens and tags by this character.
const PADDLE_MARK: char = '\u{2}';

pub(in crate::formats) struct SentenceRows {
    pub syntax: Syntax,
    /// Its line, and its names.
    pub header: Option<(usize, Strings)>,
    pub tokens: usize,
    /// One, or one for each level of nested entities.
    pub tags: Vec<usize>,
    /// The columns, such as an id, that a sentence keeps as its fields.
    pub fields: Vec<usize>,
}

pub(in crate::formats) fn read(
    text: &str,
    layout: &SentenceRows,
    builder: &mut Builder,
) -> Result<()> {
    layout.syntax.for_each_row(text, None, |row| {
        let is_heading = |(line, names): &(usize, Strings)| row.line < *line || row.cells == *names;
        if row.is_blank() || layout.header.as_ref().is_some_and(is_heading) {
            return Ok(());
        }
        if layout.tags.iter().chain([&layout.tokens]).any(|&c| c >= row.cells.len()) {
            builder.faults.add(row.line, "expected a sentence and its tags");
            return Ok(());
        }
        let tags = |&c: &usize| Strings::from_iter(items(row.cell(c)));
        let levels = Vec::from_iter(layout.tags.iter().map(tags));
        let mut sentence = sentence(row.cell(layout.tokens), levels[0].len()).at_line(row.line);
        if let Some((_, header)) = layout.header.as_ref().filter(|_| builder.options.keep_fields) {
            let field = |&c: &usize| (header.get(c).to_owned(), as_json(row, c));
            let fields = layout.fields.iter().map(field).collect();
            sentence.source = Some(Arc::new(SourceRecord { fields, ..SourceRecord::default() }));
        }
        builder.push_levels(sentence, &levels)
    })
}

fn as_json(row: &Row, c: usize) -> String {
    serde_json::Value::from(row.cell(c)).to_string()
}

/// The tags in a cell.
pub(in crate::formats) fn items(cell: &str) -> Vec<String> {
    python_list(cell).unwrap_or_else(|| {
        let list = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(cell);
        let parts = list.split([' ', '\n', ',', PADDLE_MARK]).filter(|part| !part.is_empty());
        parts.map(String::from).collect()
    })
}

/// The tokens in a cell, which has so many `tags`.
pub(in crate::formats) fn sentence(cell: &str, tags: usize) -> Sentence {
    match python_list(cell) {
        Some(tokens) => Sentence::from_tokens(&tokens),
        None if cell.contains(PADDLE_MARK) => Sentence::from_tokens(cell.split(PADDLE_MARK)),
        None => sentence_for(cell, tags),
    }
}

/// The strings of a list as pandas writes it into a cell: `['Ada', "'s"]`, or with no commas.
fn python_list(cell: &str) -> Option<Vec<String>> {
    let mut rest = cell.trim().strip_prefix('[')?.strip_suffix(']')?.chars();
    let mut strings = Vec::new();
    while let Some(quote) = rest.find(|&c| c != ',' && !c.is_whitespace()) {
        if !matches!(quote, '\'' | '"') {
            return None;
        }
        let mut string = String::new();
        loop {
            match rest.next()? {
                '\\' => string.push(escaped(&mut rest)?),
                c if c == quote => break,
                c => string.push(c),
            }
        }
        strings.push(string);
    }
    Some(strings)
}

/// The character that an escape stands for, read from after its backslash.
fn escaped(rest: &mut std::str::Chars) -> Option<char> {
    let digits = match rest.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&String::from_iter(rest.take(digits)), 16).ok()?)
}
