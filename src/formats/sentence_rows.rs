//! A table with a sentence a row: its tokens in one cell, and its tags in another.

use csv::StringRecord;

use super::builder::Builder;
use super::header::{Column, find_column, is_prediction, other_tags_warning};
use super::lines::Lines;
use super::options::ReadOptions;
use super::parallel::sentence_for;
use super::table::{DELIMITERS, for_each_row, reader};
use crate::corpus::Sentence;
use crate::error::Result;
use crate::tags::is_span_tag;

/// How many rows show what the columns hold.
const SAMPLE_ROWS: usize = 100;
/// PaddleNLP parts tokens and tags by this character.
const PADDLE_MARK: char = '\u{2}';

pub(super) struct Layout {
    delimiter: u8,
    tokens: usize,
    tags: usize,
    /// Another column that could be meant for the tags.
    other_tags: Option<usize>,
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
        let is_name = |name: &&str| !matches!(Column::named(name), Column::Other | Column::Id);
        let has_header = !names.iter().any(|cell| tags_in(cell).is_some())
            && (names.iter().any(is_name) || names.iter().all(|name| items(name).len() < 2));
        let body = &rows[usize::from(has_header)..];
        let are_most = |test: &dyn Fn(&StringRecord) -> Option<bool>| {
            2 * body.iter().filter(|row| test(row) == Some(true)).count() > body.len()
        };
        let columns = |asked: &Option<String>| match asked {
            Some(asked) => Vec::from_iter(find_column(asked, &names, names.len())),
            None => (0..names.len()).collect(),
        };
        let kind = |c: usize| if has_header { Column::named(names[c]) } else { Column::Other };

        let mut with_tags = columns(&options.tag_column);
        with_tags.retain(|&c| are_most(&|row| Some(tags_in(row.get(c)?)?.len() > 1)));
        let is_wanted = |c: usize| options.predictions && is_prediction(names[c]);
        let tags = *with_tags.iter().max_by_key(|&&c| (is_wanted(c), kind(c) == Column::Tag))?;
        let is_named = is_wanted(tags) || kind(tags) == Column::Tag;
        let other_tags = with_tags.into_iter().find(|&c| c != tags && !is_named);

        let mut with_tokens = columns(&options.token_column);
        with_tokens.retain(|&c| {
            are_most(&|row| {
                let count = items(row.get(tags)?).len();
                let cell = row.get(c)?;
                Some(tags_in(cell).is_none() && sentence(cell, count).len() == count)
            })
        });
        let holds_text = |c: usize| kind(c).is_token() || kind(c) == Column::Sentence;
        let tokens =
            with_tokens.into_iter().min_by_key(|&c| (kind(c) != Column::Token, !holds_text(c)))?;
        Some(Self { delimiter, tokens, tags, other_tags, has_header })
    }
}

pub(super) fn read(lines: Lines, layout: &Layout, builder: &mut Builder) -> Result<()> {
    let text = lines.into_text()?;
    if let Some(other) = layout.other_tags {
        builder.warn(None, other_tags_warning(layout.tags, other));
    }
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

/// The tags in a cell, if all that it holds are such as `B-PER` and `O`, or it is a list of numbers.
pub(super) fn tags_in(cell: &str) -> Option<Vec<String>> {
    let tags = items(cell);
    let is_tag =
        |tag: &String| is_span_tag(tag) || (cell.starts_with('[') && tag.parse::<i32>().is_ok());
    (!tags.is_empty() && tags.iter().all(is_tag)).then_some(tags)
}

fn items(cell: &str) -> Vec<String> {
    python_list(cell).unwrap_or_else(|| {
        let list = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(cell);
        let parts = list.split([' ', '\n', ',', PADDLE_MARK]).filter(|part| !part.is_empty());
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
