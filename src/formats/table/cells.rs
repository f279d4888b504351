//! The rows of a table, cut into cells.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord};

use crate::corpus::sentence::Strings;

pub(in crate::formats) const DOCUMENT_START: &str = "-DOCSTART-";

/// How a row is cut.
#[derive(Clone, Copy, Default)]
pub(in crate::formats) struct Syntax {
    /// One between each two cells, as in CSV. If there is none, runs of tabs part the cells of a line
    /// that has a tab, and runs of spaces those of any other.
    pub delimiter: Option<u8>,
    pub quoting: Quoting,
}

/// Which cells between tabs lose the quotes around them.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::formats) enum Quoting {
    /// All, as spreadsheets write them.
    #[default]
    Spreadsheet,
    /// Only those that could not be written bare.
    WhereNeeded,
    /// None, and no cell is changed in any other way.
    Verbatim,
}

#[derive(Clone, Default)]
pub(in crate::formats) struct Row<'a> {
    pub line: usize,
    /// Less trailing white space. It is empty where a delimiter parts the cells.
    pub written: &'a str,
    pub cells: Strings,
}

impl Row<'_> {
    /// It is empty if the row is too short.
    pub fn cell(&self, c: usize) -> &str {
        if c < self.cells.len() { self.cells.get(c) } else { "" }
    }

    pub fn is_blank(&self) -> bool {
        self.written.trim().is_empty() && self.cells.iter().all(|cell| cell.trim().is_empty())
    }

    pub fn is_tabbed(&self) -> bool {
        self.written.contains('\t')
    }

    pub fn starts_document(&self) -> bool {
        self.written.trim_start().starts_with(DOCUMENT_START)
    }
}

impl Syntax {
    /// Calls `visit` with each row, blank ones too, until it fails. Rows should have `width` cells.
    pub fn for_each_row<'a, E>(
        self,
        text: &'a str,
        width: Option<usize>,
        mut visit: impl FnMut(&Row<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut row = Row::default();
        let Some(delimiter) = self.delimiter else {
            return text.lines().zip(1..).try_for_each(|(written, line)| {
                self.split(written, line, width, &mut row);
                visit(&row)
            });
        };
        let mut settings = ReaderBuilder::new();
        // Between tabs, a quote that is a token often stands bare.
        settings.has_headers(false).flexible(true).delimiter(delimiter).quoting(delimiter != b'\t');
        let mut reader = settings.from_reader(text.as_bytes());
        let mut record = StringRecord::new();
        loop {
            // The reader passes over empty lines.
            let (start, line) = (reader.position().byte(), reader.position().line() as usize);
            let gap = text[start as usize..].bytes().take_while(|&byte| byte == b'\n').count();
            row.cells.truncate(0);
            if gap > 0 {
                row.line = line;
                visit(&row)?;
            }
            // Text in memory, with rows of any length, gives the reader no way to fail.
            if !reader.read_record(&mut record).unwrap_or(false) {
                return Ok(());
            }
            row.line = line + gap;
            record.iter().for_each(|cell| row.cells.push(&self.delimited_cell(cell)));
            visit(&row)?;
        }
    }

    /// Cuts a line at its tabs or spaces. One that starts with white space and is a cell short has a
    /// space for its token.
    pub fn split<'a>(self, text: &'a str, line: usize, width: Option<usize>, row: &mut Row<'a>) {
        let text = text.trim_end_matches([' ', '\t']);
        (row.line, row.written) = (line, text);
        row.cells.truncate(0);
        let separator = if row.is_tabbed() { '\t' } else { ' ' };
        let cells = text.split([separator]).map(|cell| cell.trim_matches(' '));
        let cells = cells.filter(|cell| !cell.is_empty());
        if text.starts_with([' ', '\t']) {
            let found = cells.clone().count();
            let is_spaced = text.starts_with(" \t") || (text.starts_with("  ") && found == 1);
            if width.map_or(is_spaced, |width| found + 1 == width) {
                row.cells.push(" ");
            }
        }
        for cell in cells {
            row.cells.push(&if separator == '\t' { self.unquoted(cell) } else { cell.into() });
        }
    }

    fn delimited_cell(self, cell: &str) -> Cow<'_, str> {
        if self.quoting == Quoting::Verbatim {
            return cell.into();
        }
        let trimmed = cell.trim_matches(' ');
        // A space may be a token.
        let cell = if trimmed.is_empty() { &cell[..cell.len().min(1)] } else { trimmed };
        let cell = cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell);
        if self.delimiter == Some(b'\t') { self.unquoted(cell) } else { cell.into() }
    }

    fn unquoted(self, cell: &str) -> Cow<'_, str> {
        let inner = inside_quotes(cell).map(|inner| inner.replace("\"\"", "\""));
        let is_quoted =
            |inner: &String| self.quoting == Quoting::Spreadsheet || needs_quotes(inner);
        inner.filter(is_quoted).map_or(cell.into(), Cow::Owned)
    }
}

fn inside_quotes(cell: &str) -> Option<&str> {
    let inner = cell.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.is_empty() && !inner.replace("\"\"", "").contains('"')).then_some(inner)
}

/// Whether a bare cell between tabs would be read as something else.
pub(in crate::formats) fn needs_quotes(cell: &str) -> bool {
    [DOCUMENT_START, "# ", "## ", "\u{feff}"].iter().any(|start| cell.starts_with(start))
        || cell.trim_matches(' ') != cell
        || inside_quotes(cell).is_some()
}

/// Whether a spreadsheet would evaluate it, or it is such a cell behind apostrophes.
pub(in crate::formats) fn is_formula(cell: &str) -> bool {
    let rest = cell.trim_start_matches('\'');
    rest.starts_with(['=', '+', '-', '@', '\t']) && rest.len() > 1
}
