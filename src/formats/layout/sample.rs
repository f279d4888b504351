//! The rows at the start of a table, and what each of its columns holds.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{Heading, find_column};
use crate::corpus::inventory::UNKNOWN;
use crate::formats::options::ReadOptions;
use crate::formats::table::cells::{Quoting, Row, Syntax};
use crate::formats::table::token_rows::{is_attribute, spaced_tag};
use crate::message::{Advice, Message, message};
use crate::tags::{TagParts, is_span_tag};
use crate::wording::counted;

/// How much of a file is looked at to tell its layout.
pub(in crate::formats) const SAMPLE_BYTES: usize = 1 << 17;
/// How far down the header of a spreadsheet may be, under titles and notes.
const MAX_HEADER_LINE: usize = 20;

/// The start of a text, in whole lines if it has any, and beyond any comments.
pub(super) fn head(text: &str) -> &str {
    let is_comment = |line: &&str| line.starts_with('#') || line.trim().is_empty();
    let comments: usize = text.split_inclusive('\n').take_while(is_comment).map(str::len).sum();
    let most = SAMPLE_BYTES + comments.min(8 * SAMPLE_BYTES);
    if text.len() <= most {
        return text;
    }
    let end = (0..=most).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
    &text[..text[..end].rfind('\n').unwrap_or(end)]
}

#[derive(Default)]
pub(super) struct Sample<'a> {
    pub syntax: Syntax,
    pub header: Option<Row<'a>>,
    /// Whether the header's names show that it is one.
    pub has_known_header: bool,
    pub rows: Vec<Row<'a>>,
    /// The number of the sentence of each row, going by empty lines.
    sentences: Vec<usize>,
    /// The number of cells in a row, and a line that has so many.
    pub width: usize,
    pub example_line: usize,
}

impl<'a> Sample<'a> {
    pub fn new(text: &'a str, syntax: Syntax, options: &ReadOptions) -> Self {
        let mut rows = Vec::new();
        // The cells of a row with a sentence are long, and fewer rows will do.
        let most = if syntax.quoting == Quoting::Verbatim { 100 } else { usize::MAX };
        _ = syntax.for_each_row(head(text), None, |row| {
            rows.push(row.clone());
            if rows.len() < most { Ok(()) } else { Err(()) }
        });
        // Every line that may be a comment is left out, if that leaves any.
        let is_gap = |row: &Row| row.is_blank() || row.starts_document();
        let has_others = rows.iter().any(|row| !is_gap(row) && !row.written.starts_with('#'));
        rows.retain(|row| {
            !(has_others && row.written.starts_with('#') || is_attribute(row.written))
        });
        let mut sample = Self { syntax, ..Self::default() };
        sample.find_header(&Vec::from_iter(rows.iter().filter(|row| !is_gap(row))), options);
        let first_line = sample.header.as_ref().map_or(0, |header| header.line);
        let mut sentence = 0;
        for row in rows.into_iter().filter(|row| row.line > first_line) {
            if is_gap(&row) || sample.header.as_ref().is_some_and(|h| h.cells == row.cells) {
                sentence += 1;
            } else {
                sample.sentences.push(sentence);
                sample.rows.push(row);
            }
        }
        (sample.width, sample.example_line) = sample.find_width();
        sample
    }

    /// Its names show a header. So does a row with no tag above rows that have tags, if it is of a
    /// spreadsheet or names the token.
    fn find_header(&mut self, rows: &[&Row<'a>], options: &ReadOptions) {
        let is_delimited = self.syntax.delimiter.is_some();
        let is_asked = |row: &Row, asked: &Option<String>| {
            let is_there = |name: &str| find_column(name, row.cells.iter(), 0).is_some();
            let is_name = |name: &str| name.trim().parse::<usize>().is_err() && is_there(name);
            asked.as_deref().is_some_and(|all| is_name(all) || all.split(',').all(is_name))
        };
        let has =
            |row: &Row, test: fn(Heading) -> bool| row.cells.iter().map(Heading::of).any(test);
        let has_token =
            |row: &Row| has(row, Heading::is_token) || is_asked(row, &options.token_column);
        let has_tag_cell = |row: &Row| row.cells.iter().any(|c| c == UNKNOWN || is_span_tag(c));
        let is_known = |row: &Row| {
            let has_tag = has(row, Heading::is_tag) || is_asked(row, &options.tag_column);
            if !is_delimited {
                return has_token(row) && has_tag && !has_tag_cell(row);
            }
            let has_token = has_token(row) || (has_tag && options.token_column.is_some());
            let has_more = has_tag || has(row, Heading::parts_sentences);
            let is_row = row.cells.len() < 2 || row.cells.iter().any(|cell| cell == "O");
            !is_row && (has_token && has_more || is_asked(row, &options.token_column))
        };
        let [first, below @ ..] = rows else { return };
        let may_be = rows.iter().take(if is_delimited { MAX_HEADER_LINE } else { 1 });
        let known = may_be.copied().find(|row| is_known(row));
        let is_above_tags = below.iter().take(20).all(|row| has_tag_cell(row))
            && below.iter().flat_map(|row| row.cells.iter()).any(|c| TagParts::parse(c).is_typed());
        let asked = options.tag_column.as_ref().filter(|_| is_delimited);
        let is_above_others = asked
            .and_then(|asked| find_column(asked, [].into_iter(), first.cells.len()))
            .is_some_and(|c| below.iter().all(|row| row.cell(c) != first.cell(c)));
        let is_header = first.cells.len() > 1
            && !has_tag_cell(first)
            && (is_above_others || is_above_tags && (is_delimited || has_token(first)));
        self.has_known_header = known.is_some();
        self.header = known.or(is_header.then_some(first)).cloned();
    }

    /// Labels of several words may make most rows look wider than they are.
    fn find_width(&self) -> (usize, usize) {
        if let Some(header) = self.header.as_ref().filter(|_| self.syntax.delimiter.is_some()) {
            return (header.cells.len(), header.line);
        }
        let commonest = |is_counted: &dyn Fn(&Row) -> bool| {
            let mut widths: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
            for row in self.rows.iter().filter(|row| is_counted(row)) {
                widths.entry(row.cells.len()).or_insert((row.line, 0)).1 += 1;
            }
            let best = widths.into_iter().max_by_key(|&(_, (line, count))| (count, !line));
            best.unwrap_or_default()
        };
        let (width, (line, count)) = commonest(&|_| true);
        let (narrow, (narrow_line, _)) =
            commonest(&|row| row.cells.iter().last().is_some_and(is_span_tag));
        let fits = |row: &&Row| {
            row.cells.len() == narrow || !row.is_tabbed() && spaced_tag(row, narrow).is_some()
        };
        if self.rows.iter().filter(fits).count() > count {
            (narrow, narrow_line)
        } else {
            (width, line)
        }
    }

    /// The names of the columns, if the header has one for each.
    fn names(&self) -> impl Iterator<Item = &str> {
        self.header.iter().filter(|row| row.cells.len() == self.width).flat_map(|h| h.cells.iter())
    }

    pub fn headings(&self) -> Vec<Heading> {
        let mut headings = Vec::from_iter(self.names().map(Heading::of));
        headings.resize(self.width, Heading::Unknown);
        headings
    }

    /// As in `column 2 ("tag")`.
    pub fn name(&self, c: usize) -> String {
        let name = self.names().nth(c).map_or(String::new(), |name| format!(" ({name:?})"));
        format!("column {}{name}", c + 1)
    }

    /// The column that the user has named with this flag, if any.
    pub fn asked(
        &self,
        asked: &Option<String>,
        flag: &'static str,
    ) -> Result<Option<usize>, Message> {
        let Some(name) = asked else { return Ok(None) };
        find_column(name, self.names(), self.width).map(Some).ok_or_else(|| {
            let columns = counted(self.width, "column");
            let fault = format!("it has {columns}, numbered from 1, and none is the {name:?} of ");
            message![fault, Advice::Option(flag)]
        })
    }

    /// The columns that the user has named for the tags, in order: none, one, or one for each level.
    pub fn asked_tags(&self, options: &ReadOptions) -> Result<Vec<usize>, Message> {
        let find = |name: &str| self.asked(&Some(name.to_owned()), "tag-column");
        let Some(all) = &options.tag_column else { return Ok(Vec::new()) };
        let columns: Result<BTreeSet<_>, _> = match find(all) {
            Ok(column) => Ok([column].into()),
            Err(_) => all.split(',').map(find).collect(),
        };
        Ok(columns?.into_iter().flatten().collect())
    }

    /// The values of a column, but for empty ones.
    pub fn column(&self, c: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row.cell(c)).filter(|value| !value.is_empty())
    }

    /// The share of the values of a column that pass a test.
    pub fn share(&self, c: usize, test: impl Fn(&str) -> bool) -> f64 {
        let passed = self.column(c).filter(|value| test(value)).count();
        passed as f64 / self.column(c).count().max(1) as f64
    }

    pub fn distinct(&self, c: usize) -> usize {
        self.column(c).collect::<BTreeSet<_>>().len()
    }

    pub fn differ(&self, a: usize, b: usize) -> bool {
        self.rows.iter().any(|row| row.cell(a) != row.cell(b))
    }

    /// Whether nearly all of a column is `O` or such tags as `B-PER`.
    pub fn holds_tags(&self, c: usize) -> bool {
        self.share(c, |value| value == UNKNOWN || is_span_tag(value)) >= 0.9
    }

    /// The same, and not only `O`.
    pub fn holds_spans(&self, c: usize) -> bool {
        self.holds_tags(c) && self.column(c).any(|value| TagParts::parse(value).is_typed())
    }

    /// The same, and they are not chunks.
    pub fn holds_entities(&self, c: usize) -> bool {
        self.holds_spans(c) && !self.column(c).any(|tag| TagParts::parse(tag).kind == "NP")
    }

    /// Whether this column and the next are where each token starts and ends in its text.
    pub fn holds_offsets(&self, c: usize) -> bool {
        let is_less = |a: &str, b: &str| number(a).zip(number(b)).is_some_and(|(a, b)| a < b);
        self.rows.len() > 1
            && self.neighbours(c, is_less) >= 0.9
            && self.column(c).zip(self.column(c + 1)).all(|(start, end)| is_less(start, end))
    }

    pub fn has_gaps(&self) -> bool {
        self.sentences.first() != self.sentences.last()
    }

    /// Whether most rows are of one width, and all the rows of some sentence.
    pub fn is_even(&self) -> bool {
        let fits = Vec::from_iter(self.rows.iter().map(|row| row.cells.len() == self.width));
        let numbered = Vec::from_iter(self.sentences.iter().zip(&fits));
        2 * fits.iter().filter(|fits| **fits).count() > fits.len()
            && numbered.chunk_by(|a, b| a.0 == b.0).any(|rows| rows.iter().all(|row| *row.1))
    }

    /// The share of the pairs of neighbouring rows, with no empty line between, that pass a test.
    fn neighbours(&self, c: usize, test: impl Fn(&str, &str) -> bool) -> f64 {
        let pairs = (1..self.rows.len()).filter(|&i| self.sentences[i - 1] == self.sentences[i]);
        let pairs = pairs.map(|i| (self.rows[i - 1].cell(c), self.rows[i].cell(c)));
        let pairs = pairs.filter(|(a, b)| !a.is_empty() && !b.is_empty());
        pairs.clone().filter(|(a, b)| test(a, b)).count() as f64 / pairs.count().max(1) as f64
    }

    /// How many columns at the start only say where a row stands, and whether the last of them
    /// numbers the rows. The others are ids of its document and sentence.
    pub fn leading_ids(&self) -> (usize, bool) {
        let rises = |a: &str, b: &str| number(a).is_some_and(|a| number(b) == Some(a + 1));
        let counts = |a: &str, b: &str| rises(a, b) || matches!(b, "0" | "1");
        let are_all_first = self.rows.len() > 1 && self.column(0).all(|value| value == "1");
        let mut columns = usize::from(self.width > 2 && are_all_first);
        for c in 0..self.width.saturating_sub(2) {
            if self.neighbours(c, rises) > 0.5 && self.neighbours(c, counts) >= 0.9 {
                return (c + 1, true);
            }
            if self.neighbours(c, |a, b| a == b) <= 0.5 {
                break;
            }
            if self.holds_digits(c) {
                columns = c + 1;
            }
        }
        (columns, false)
    }

    pub fn holds_digits(&self, c: usize) -> bool {
        self.share(c, |id| id.contains(|c: char| c.is_ascii_digit())) == 1.0
    }

    /// Whether a column mostly stays the same from row to row.
    pub fn stays(&self, c: usize) -> bool {
        let same = self.column(c).zip(self.column(c).skip(1)).filter(|(a, b)| a == b);
        2 * same.count() >= self.column(c).count().max(1)
    }
}

fn number(value: &str) -> Option<u64> {
    value.parse::<u32>().ok().map(u64::from)
}
