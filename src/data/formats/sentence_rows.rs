//! A table with a sentence a row: its tokens in one cell, and its tags in another.

use csv::StringRecord;

use super::header::find_column;
use super::parallel::sentence_for;
use super::table::{DELIMITERS, for_each_row, reader};
use crate::Result;
use crate::data::builder::Builder;
use crate::data::lines::Lines;
use crate::data::options::ReadOptions;
use crate::data::sentence::Sentence;
use crate::data::spelling::is_span_tag;

/// How many rows show what the columns hold.
const SAMPLE_ROWS: usize = 100;
/// PaddleNLP parts tokens and tags by this character.
const PADDLE_MARK: char = '\u{2}';

pub(super) struct Layout {
    delimiter: u8,
    tokens: usize,
    tags: usize,
    has_header: bool,
}

impl Layout {
    /// The layout of a file that starts so, if most rows have several tags such as `B-PER` in one
    /// cell, and as many tokens in another.
    pub fn of(start: &str, options: &ReadOptions) -> Option<Self> {
        DELIMITERS.iter().find_map(|&delimiter| Self::with_delimiter(start, delimiter, options))
    }

    fn with_delimiter(start: &str, delimiter: u8, options: &ReadOptions) -> Option<Self> {
        let rows: Vec<StringRecord> =
            reader(start, delimiter).into_records().flatten().take(SAMPLE_ROWS).collect();
        let names: Vec<&str> = rows.first()?.iter().collect();
        let has_header = !names.iter().any(|cell| span_tags(cell).is_some());
        let body = &rows[usize::from(has_header)..];
        let are_most = |test: &dyn Fn(&StringRecord) -> Option<bool>| {
            2 * body.iter().filter(|row| test(row) == Some(true)).count() > body.len()
        };
        let columns = |asked: &Option<String>| match asked {
            Some(asked) => Vec::from_iter(find_column(asked, &names, names.len())),
            None => (0..names.len()).collect(),
        };
        let tags = columns(&options.tag_column)
            .into_iter()
            .rfind(|&c| are_most(&|row| Some(span_tags(row.get(c)?)?.len() > 1)))?;
        let tokens = columns(&options.token_column).into_iter().find(|&c| {
            are_most(&|row| {
                let count = items(row.get(tags)?).len();
                let cell = row.get(c)?;
                Some(span_tags(cell).is_none() && sentence(cell, count).len() == count)
            })
        })?;
        Some(Self { delimiter, tokens, tags, has_header })
    }
}

pub(super) fn read(lines: Lines, layout: &Layout, builder: &mut Builder) -> Result<()> {
    let text = lines.into_text()?;
    let mut is_header = layout.has_header;
    for_each_row(&text, 0, layout.delimiter, |line, _, row| {
        if std::mem::take(&mut is_header) || row.iter().all(|cell| cell.trim().is_empty()) {
            return Ok(());
        }
        let (Some(tokens), Some(tags)) = (row.get(layout.tokens), row.get(layout.tags)) else {
            builder.faults.add(line, "expected a sentence and its tags");
            return Ok(());
        };
        let tags = items(tags);
        builder.push(sentence(tokens, tags.len()).at_line(line), tags)
    })
}

/// The tags in a cell, if all that it holds are such as `B-PER` and `O`.
pub(super) fn span_tags(cell: &str) -> Option<Vec<String>> {
    let tags = items(cell);
    (!tags.is_empty() && tags.iter().all(|tag| is_span_tag(tag))).then_some(tags)
}

fn items(cell: &str) -> Vec<String> {
    python_list(cell).unwrap_or_else(|| {
        let parts = cell.split([' ', ',', PADDLE_MARK]).filter(|part| !part.is_empty());
        parts.map(String::from).collect()
    })
}

fn sentence(cell: &str, tags: usize) -> Sentence {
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
