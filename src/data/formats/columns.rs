//! A token a line, in columns parted by tabs or spaces.

use std::borrow::Cow;

use super::header::Column;
use super::output::Output;
use super::word_pos;
use crate::Result;
use crate::data::builder::Builder;
use crate::data::lines::MAX_LINE_BYTES;
use crate::data::sentence::Strings;
use crate::data::{Lines, Sentence, counted};

const DOCUMENT_START: &str = "-DOCSTART-";

/// The rows of one sentence of a column file. All have the same number of fields.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    line: usize,
    width: usize,
    fields: Strings,
    written: Strings,
    skipped: Vec<String>,
}

impl Rows {
    /// The number of rows. It is 0 only where a file ends with skipped lines.
    pub fn len(&self) -> usize {
        self.written.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of fields in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Field `c` of row `i`. Panics if there is no such row.
    pub fn field(&self, i: usize, c: usize) -> &str {
        self.fields.get(i * self.width + c)
    }

    /// Row `i` as it was written, less trailing white space. Panics if there is no such row.
    pub fn row(&self, i: usize) -> &str {
        self.written.get(i)
    }

    /// The lines before these rows that hold no token: a header, comments and `-DOCSTART-`, each
    /// with the empty line after it if it had one.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// The tokens, with up to `columns` of the fields after each for its extra columns.
    pub fn sentence(&self, columns: usize) -> Sentence {
        let extra = 1..self.width.min(columns.saturating_add(1));
        let values = (0..self.len()).flat_map(|i| extra.clone().map(move |c| self.field(i, c)));
        let tokens = self.column(0);
        Sentence::from_tokens(tokens)
            .with_columns(values)
            .at_lines(self.line..self.line + self.len())
    }

    fn column(&self, c: usize) -> impl Iterator<Item = &str> {
        (0..self.len()).map(move |i| self.field(i, c))
    }
}

/// Reads a column file a sentence at a time, whether or not it has tags.
///
/// # Example
///
/// ```
/// use bilstm_crf::{ColumnReader, Lines};
///
/// let mut reader = ColumnReader::new(Lines::new("Tea NN\ncools VBZ\n".as_bytes(), "tea", None)?);
/// let sentence = reader.next().unwrap()?.sentence(1);
/// assert_eq!((sentence.token(1), sentence.column(0, 1)), ("cools", "VBZ"));
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
pub struct ColumnReader<'a> {
    lines: Lines<'a>,
    /// The number of fields in the first row, and its line.
    first: Option<(usize, usize)>,
    /// The header, which comes again where files were joined.
    header: Option<String>,
    /// A skipped line that ended the last sentence.
    carried: Option<String>,
}

impl<'a> ColumnReader<'a> {
    /// Reads these lines as columns.
    pub fn new(lines: Lines<'a>) -> Self {
        Self { lines: lines.of_data(), first: None, header: None, carried: None }
    }

    /// The lines that it reads from.
    pub fn lines(&self) -> &Lines<'a> {
        &self.lines
    }

    fn read(&mut self) -> Result<Option<Rows>> {
        let mut rows = Rows { skipped: Vec::from_iter(self.carried.take()), ..Rows::default() };
        loop {
            let number = self.lines.number() + 1;
            let Some(line) = self.lines.next_line()? else { break };
            let line = line.trim_end_matches([' ', '\t']);
            if line.trim().is_empty() {
                if !rows.is_empty() {
                    break;
                }
                if rows.skipped.last().is_some_and(|last| !last.is_empty()) {
                    rows.skipped.push(String::new());
                }
                continue;
            }
            if self.first.is_none() && is_header(line) {
                self.header = Some(line.to_owned());
            }
            let comment = rows.is_empty() && line.starts_with("# ") && line.contains('=');
            let document = line.trim_start().starts_with(DOCUMENT_START);
            if comment || document || self.header.as_deref() == Some(line) {
                if !rows.is_empty() {
                    self.carried = Some(line.to_owned());
                    break;
                }
                rows.skipped.push(line.to_owned());
                continue;
            }
            let before = rows.fields.len();
            split(line, self.first.map(|(width, _)| width), &mut rows.fields);
            rows.written.push(line);
            let found = rows.fields.len() - before;
            let (expected, first_line) = *self.first.get_or_insert((found, number));
            if found != expected {
                let expected = counted(expected, "column");
                let hint = format_hint(rows.row(rows.len() - 1));
                return Err(self.lines.error(format!(
                    "expected {expected}, as on line {first_line}, but found {found}{hint}"
                )));
            }
            if rows.written.bytes() > MAX_LINE_BYTES {
                return Err(self.lines.error(
                    "the sentence is longer than the limit of 64 MiB; are the empty lines between \
                     sentences missing?",
                ));
            }
            if rows.len() == 1 {
                (rows.line, rows.width) = (number, found);
            }
        }
        Ok((!rows.is_empty() || !rows.skipped.is_empty()).then_some(rows))
    }
}

impl Iterator for ColumnReader<'_> {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// Tabs part the fields of a line that has one, and spaces those of any other. A line that starts
/// with white space and is a field short has a space for its token.
fn split(line: &str, expected: Option<usize>, fields: &mut Strings) {
    let tabbed = line.contains('\t');
    let parts = line.split(if tabbed { '\t' } else { ' ' }).map(|part| part.trim_matches(' '));
    let parts = parts.filter(|part| !part.is_empty());
    if line.starts_with([' ', '\t']) {
        let found = parts.clone().count();
        let spaced = line.starts_with(" \t") || (line.starts_with("  ") && found == 1);
        if expected.map_or(spaced, |expected| found + 1 == expected) {
            fields.push(" ");
        }
    }
    for part in parts {
        fields.push(&if tabbed { unquoted(part) } else { part.into() });
    }
}

/// A spreadsheet quotes some of the fields that it saves with tabs, and doubles the quotes within.
pub(super) fn unquoted(field: &str) -> Cow<'_, str> {
    match field.strip_prefix('"').and_then(|field| field.strip_suffix('"')) {
        Some(inner) if !inner.is_empty() && !inner.replace("\"\"", "").contains('"') => {
            inner.replace("\"\"", "\"").into()
        }
        _ => field.into(),
    }
}

fn is_header(line: &str) -> bool {
    let mut fields = Strings::default();
    split(line, None, &mut fields);
    let mut names = fields.iter().map(Column::named);
    names.next().is_some_and(Column::is_token) && names.last().is_some_and(Column::is_tag)
}

/// Advice for a line that can hardly be a row of columns.
fn other_format(line: &str) -> Option<&'static str> {
    let mut words = line.split_whitespace();
    if ["{\"", "[{\"", "[\""].iter().any(|start| line.starts_with(start)) && line.contains("\":") {
        Some("if this is JSON, give --from jsonl")
    } else if words.clone().count() > 1 && words.all(word_pos::is_pair) {
        Some("if these are word/pos pairs, give --from word-pos")
    } else {
        None
    }
}

/// Advice for a row that has the wrong number of fields.
fn format_hint(line: &str) -> String {
    let hint = other_format(line).or_else(|| {
        if line.contains('\t') {
            None
        } else if line.split_whitespace().count() > 4 {
            Some("if this is text with spaces between its words, give --from segmented")
        } else {
            (line.contains([',', ';']) && line.len() > 3)
                .then_some("if this is CSV, give --from csv")
        }
    });
    hint.map(|hint| format!("; {hint}")).unwrap_or_default()
}

/// Calls `add` with the rows of each sentence, which have at least two columns.
fn for_each_sentence(
    lines: Lines,
    expected: &str,
    builder: &mut Builder,
    mut add: impl FnMut(&Rows, &mut Builder) -> Result<()>,
) -> Result<()> {
    for (index, rows) in ColumnReader::new(lines).enumerate() {
        let rows = rows?;
        if rows.skipped.iter().any(|line| line.trim_start().starts_with(DOCUMENT_START)) {
            builder.start_document();
        }
        if rows.is_empty() {
            continue;
        }
        if rows.width < 2 {
            let message = format!("expected {expected}, but found 1 column");
            return Err(builder.error(rows.line, message + &format_hint(rows.row(0))));
        }
        if index == 0
            && let Some(hint) = other_format(rows.row(0))
        {
            return Err(builder.error(rows.line, format!("expected {expected}; {hint}")));
        }
        add(&rows, builder)?;
    }
    Ok(())
}

pub(super) fn read(lines: Lines, builder: &mut Builder) -> Result<()> {
    for_each_sentence(lines, "a token and a tag", builder, |rows, builder| {
        let column = match &builder.options.tag_column {
            None => rows.width,
            Some(name) => {
                name.parse().ok().filter(|n| (2..=rows.width).contains(n)).ok_or_else(|| {
                    let message = format!("--tag-column must be a number from 2 to {}", rows.width);
                    builder.error(rows.line, message)
                })?
            }
        };
        builder.push(rows.sentence(column - 2), rows.column(column - 1))
    })
}

/// Adds each sentence twice: with the tags of the last column but one, then with those of the last.
pub(in crate::data) fn read_predictions(lines: Lines, builder: &mut Builder) -> Result<()> {
    for_each_sentence(lines, "a gold and a predicted tag", builder, |rows, builder| {
        let sentence = rows.sentence(0);
        builder.push(sentence.clone(), rows.column(rows.width - 2))?;
        builder.push(sentence, rows.column(rows.width - 1))
    })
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
    let special = [DOCUMENT_START, "# ", "\u{feff}"].iter().any(|start| field.starts_with(start));
    match field {
        "" => "_".into(),
        _ if special || field.trim_matches(' ') != field || unquoted(field) != field => {
            format!("\"{}\"", field.replace('"', "\"\"")).into()
        }
        _ => field.into(),
    }
}
