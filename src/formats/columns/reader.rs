//! A column file, a sentence at a time.

use super::layout::{Layout, Sample, starts_document};
use super::other_formats;
use crate::corpus::Sentence;
use crate::corpus::sentence::Strings;
use crate::error::Result;
use crate::formats::affix::Affix;
use crate::formats::fields::split;
use crate::formats::lines::{Lines, MAX_LINE_BYTES};
use crate::formats::options::ReadOptions;
use crate::wording::counted;

/// The rows of one sentence of a column file. All have the same number of fields.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Rows {
    line: usize,
    width: usize,
    fields: Strings,
    written: Strings,
    skipped: Vec<String>,
    token: usize,
    affix: Option<Affix>,
    /// The first row that has another number of fields: its line, and a message.
    pub(super) fault: Option<(usize, String)>,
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

    /// Field `c` of row `i`. Panics if there is no such row or field.
    pub fn field(&self, i: usize, c: usize) -> &str {
        assert!(c < self.width, "a row has {} fields, and no field {c}", self.width);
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

    /// Whether one of the skipped lines says that a document starts here.
    pub fn starts_document(&self) -> bool {
        self.skipped.iter().any(|line| starts_document(line) || line.starts_with("# newdoc"))
    }

    /// The tokens, with up to `columns` of the fields after each for its extra columns.
    pub fn sentence(&self, columns: usize) -> Sentence {
        let first = self.token + 1;
        let extra = first..self.width.min(first.saturating_add(columns));
        let values = (0..self.len()).flat_map(|i| extra.clone().map(move |c| self.field(i, c)));
        let sentence = Sentence::from_tokens(self.column(self.token))
            .with_columns(values)
            .at_lines(self.line..self.line + self.len());
        match self.affix {
            Some(affix) => affix.remove(&sentence),
            None => sentence,
        }
    }

    pub(super) fn column(&self, c: usize) -> impl Iterator<Item = &str> {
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
#[doc(hidden)]
pub struct ColumnReader<'a> {
    lines: Lines<'a>,
    options: ReadOptions,
    /// It is told from the start of the file, when that is first read.
    layout: Option<Layout>,
    /// What else the file may be, for the message about a faulty row.
    advice: Option<&'static str>,
    has_rows: bool,
    /// A skipped line that ended the last sentence.
    carried: Option<String>,
    /// The first row of the next sentence, if its ids ended the last.
    first_row: Option<String>,
}

impl<'a> ColumnReader<'a> {
    /// Reads these lines as columns.
    pub fn new(lines: Lines<'a>) -> Self {
        Self {
            lines: lines.of_data(),
            options: ReadOptions::default(),
            layout: None,
            advice: None,
            has_rows: false,
            carried: None,
            first_row: None,
        }
    }

    pub(crate) fn open(path: &std::path::Path, options: &ReadOptions) -> Result<Self> {
        let mut reader = Self::new(Lines::open(path, options.encoding.as_deref())?);
        reader.options.token_column.clone_from(&options.token_column);
        Ok(reader)
    }

    pub(super) fn with_layout(lines: Lines<'a>, layout: Layout) -> Self {
        Self { layout: Some(layout), ..Self::new(lines) }
    }

    /// The lines that it reads from.
    pub fn lines(&self) -> &Lines<'a> {
        &self.lines
    }

    /// Waits for no more than the first sentence, since a program may be waiting for its answer.
    fn find_layout(&mut self) -> Result<Layout> {
        let text = self.lines.sample(has_whole_sentence)?;
        let sample = Sample::of(&text, &self.options);
        let layout = Layout::of(&sample, &self.options);
        self.advice =
            other_formats::certain(&text).or(other_formats::likely(&text, &sample, &layout));
        match &layout.fault {
            Some(fault) if self.options.token_column.is_some() => {
                Err(self.lines.error_at(1, fault))
            }
            _ => Ok(layout),
        }
    }

    /// The rows of the next sentence, even if one of them is at fault.
    pub(super) fn read(&mut self) -> Result<Option<Rows>> {
        let layout = match &mut self.layout {
            Some(layout) => layout,
            None => {
                let layout = self.find_layout()?;
                self.layout.insert(layout)
            }
        };
        let mut rows = Rows { token: layout.token, affix: layout.affix, ..Rows::default() };
        rows.skipped.extend(self.carried.take());
        if let Some(line) = self.first_row.take() {
            rows.push(&line, self.lines.number(), layout);
        }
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
            let is_comment =
                (rows.is_empty() || layout.is_numbered) && layout.is_comment(line, !self.has_rows);
            if is_comment || starts_document(line) || layout.header.as_deref() == Some(line) {
                if !rows.is_empty() {
                    self.carried = Some(line.to_owned());
                    break;
                }
                rows.skipped.push(line.to_owned());
                continue;
            }
            if !rows.is_empty() && layout.starts_sentence(line, rows.row(rows.len() - 1)) {
                self.first_row = Some(line.to_owned());
                break;
            }
            self.has_rows = true;
            rows.push(line, number, layout);
            if rows.written.bytes() > MAX_LINE_BYTES {
                return Err(self.lines.error(
                    "the sentence is longer than the limit of 64 MiB; are the empty lines between \
                     sentences missing?",
                ));
            }
        }
        Ok((!rows.is_empty() || !rows.skipped.is_empty()).then_some(rows))
    }
}

impl Iterator for ColumnReader<'_> {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = self.read().transpose()?;
        let Ok(Rows { fault: Some((line, fault)), .. }) = &rows else { return Some(rows) };
        let advice = self.advice.map(|advice| format!("; {advice}")).unwrap_or_default();
        Some(Err(self.lines.error_at(*line, format!("{fault}{advice}"))))
    }
}

impl Rows {
    fn push(&mut self, line: &str, number: usize, layout: &mut Layout) {
        let start = self.fields.len();
        split(line, layout.width.map(|(width, _)| width), &mut self.fields);
        let found = self.fields.len() - start;
        let (width, example) = *layout.width.get_or_insert((found, number));
        if self.is_empty() {
            self.line = number;
            self.width = width;
        }
        self.written.push(line);
        if found == width {
            return;
        }
        match layout.spaced_label(&self.fields, start) {
            Some(tag) if !line.contains('\t') => {
                self.fields.truncate(start + width - 1);
                self.fields.push(&tag);
            }
            _ if layout.has_remarks(&self.fields, start) => self.fields.truncate(start + width),
            _ if self.fault.is_some() => {}
            _ => {
                let expected = counted(width, "column");
                let message =
                    format!("expected {expected}, as on line {example}, but found {found}");
                self.fault = Some((number, message));
            }
        }
    }
}

/// Whether some row is followed by a whole empty line.
fn has_whole_sentence(text: &str) -> bool {
    let mut lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let is_row =
        |line: &str| !(line.trim().is_empty() || line.starts_with("# ") || starts_document(line));
    lines.any(is_row) && lines.any(|line| line.trim().is_empty())
}
