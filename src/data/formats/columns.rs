//! A token a line, in columns parted by tabs or spaces.

use super::header::Column;
use crate::Result;
use crate::data::builder::Builder;
use crate::data::sentence::Strings;
use crate::data::{Lines, Sentence, counted};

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
        let tokens = (0..self.len()).map(|i| self.field(i, 0));
        Sentence::from_tokens(tokens).with_columns(values).at_line(self.line)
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
}

impl<'a> ColumnReader<'a> {
    /// Reads these lines as columns.
    pub fn new(lines: Lines<'a>) -> Self {
        Self { lines: lines.of_data(), first: None }
    }

    /// The lines that it reads from.
    pub fn lines(&self) -> &Lines<'a> {
        &self.lines
    }

    fn read(&mut self) -> Result<Option<Rows>> {
        let mut rows = Rows::default();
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
            let comment = rows.is_empty() && line.starts_with("# ") && line.contains('=');
            let document = line.trim_start().starts_with("-DOCSTART-");
            if comment || document || (self.first.is_none() && is_header(line)) {
                if !rows.is_empty() {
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
        // A spreadsheet quotes some of the fields that it saves with tabs.
        match part.strip_prefix('"').and_then(|part| part.strip_suffix('"')) {
            Some(quoted) if tabbed && !quoted.is_empty() => {
                fields.push(&quoted.replace("\"\"", "\""));
            }
            _ => fields.push(part),
        }
    }
}

fn is_header(line: &str) -> bool {
    let mut fields = Strings::default();
    split(line, None, &mut fields);
    let mut names = fields.iter().map(Column::named);
    names.next() == Some(Column::Token) && names.last() == Some(Column::Tag)
}

/// Advice for a line that looks like one of another format.
fn format_hint(line: &str) -> &'static str {
    let mut words = line.split_whitespace();
    if line.starts_with("{\"") || line.starts_with("[{") {
        "; if this is JSON, give --from jsonl"
    } else if words.clone().count() > 1 && words.all(|word| word.contains('/')) {
        "; if these are word/pos pairs, give --from word-pos"
    } else if line.contains([',', ';']) && line.len() > 3 && !line.contains('\t') {
        "; if this is CSV, give --from csv"
    } else if line.split_whitespace().count() > 4 && !line.contains('\t') {
        "; if this is text with spaces between its words, give --from segmented"
    } else {
        ""
    }
}

pub(super) fn read(lines: Lines, builder: &mut Builder) -> Result<()> {
    builder.line_per_token = true;
    for rows in ColumnReader::new(lines) {
        let rows = rows?;
        if rows.is_empty() {
            continue;
        }
        if rows.width < 2 {
            let hint = format_hint(rows.row(0));
            let message = format!("expected a token and a tag, but found 1 column{hint}");
            return Err(builder.error(rows.line, message));
        }
        let tags = (0..rows.len()).map(|i| rows.field(i, rows.width - 1));
        builder.push(rows.sentence(rows.width - 2), tags)?;
    }
    Ok(())
}
