//! A sentence: one text, and the byte ranges of its tokens.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Number;

use crate::tags::Span;
use crate::text::{is_gap, is_unspaced};

/// A sequence of tokens, with or without tags. Cloning it is cheap.
///
/// # Example
///
/// ```
/// let sentence = bilstm_crf::Sentence::from_tokens(["New", "York"]);
/// assert_eq!(sentence.text(), "New York");
/// assert_eq!(sentence.range(1), 4..8);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sentence {
    text: Arc<str>,
    ranges: Arc<[[u32; 2]]>,
    columns: Option<Arc<Columns>>,
    /// For each token, an index into the cells of the corpus. Empty if unlabelled.
    pub(crate) cells: Arc<[u32]>,
    /// That of the inventory which the cells index. It is 0 if unlabelled.
    pub(crate) inventory_checksum: u32,
    pub(crate) source: Option<Arc<SourceRecord>>,
    overlapping_spans: Option<Arc<Vec<Span>>>,
    line: u32,
    document: u32,
    token_lines: TokenLines,
}

/// Which lines of the file the tokens stand on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum TokenLines {
    #[default]
    OneLine,
    Consecutive,
    /// Behind a thin pointer, which keeps every sentence small.
    Scattered(Arc<Vec<usize>>),
}

/// The fields of a record: the name of each, and its value as JSON.
pub(crate) type Fields = Arc<[(String, String)]>;

/// What is kept of the record that a sentence came from, where the user asks for that.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct SourceRecord {
    /// All but the text and its labels.
    pub fields: Fields,
    /// If the sentence is a whole record: its text, white space and all, and the byte where the
    /// sentence's own text starts.
    pub whole_text: Option<(String, usize)>,
    /// Whether that text came with its tokens.
    pub has_own_tokens: bool,
    /// The tokens and the type of each span that has a score, and that score, by their start.
    pub scores: Vec<(Range<usize>, String, Number)>,
}

/// The values of the extra columns, token by token.
#[derive(Debug, PartialEq, Eq)]
struct Columns {
    count: usize,
    values: Strings,
}

impl Sentence {
    /// Makes a sentence of these tokens. Its text has a space between them, except between the
    /// characters of a script such as Chinese, or where they are characters with their own spaces.
    pub fn from_tokens<T: AsRef<str>>(tokens: impl IntoIterator<Item = T>) -> Self {
        let tokens: Strings = tokens.into_iter().collect();
        let has_own_spaces =
            tokens.text.contains(' ') && tokens.text.chars().count() == tokens.len();
        let unspaced = has_own_spaces || tokens.text.chars().any(is_unspaced);
        let mut text = String::with_capacity(tokens.text.len() + tokens.len());
        let mut ranges = Vec::with_capacity(tokens.len());
        let mut after_character = false;
        for token in tokens.iter() {
            let character = unspaced && token.chars().nth(1).is_none();
            if !(ranges.is_empty() || character && after_character) {
                text.push(' ');
            }
            ranges.push([text.len() as u32, (text.len() + token.len()) as u32]);
            text.push_str(token);
            after_character = character;
        }
        Self { text: text.into(), ranges: ranges.into(), ..Self::default() }
    }

    /// The part of `line` that reaches from the first of these tokens to the last.
    pub(crate) fn from_ranges(line: &str, tokens: &[Range<usize>]) -> Self {
        let start = tokens.first().map_or(0, |first| first.start);
        let end = tokens.last().map_or(0, |last| last.end);
        let shift = |token: &Range<usize>| [token.start, token.end].map(|at| (at - start) as u32);
        Self {
            text: line[start..end].into(),
            ranges: tokens.iter().map(shift).collect(),
            ..Self::default()
        }
    }

    /// The same sentence with each token written anew.
    pub(crate) fn with_tokens(&self, tokens: impl Iterator<Item: AsRef<str>>) -> Self {
        let Self { text, ranges, .. } = Self::from_tokens(tokens);
        Self { text, ranges, ..self.clone() }
    }

    /// Adds extra columns, given as the same number of values for each token in turn.
    ///
    /// # Panics
    ///
    /// If the number of values is not a multiple of the number of tokens.
    #[must_use]
    pub fn with_columns<T: AsRef<str>>(mut self, values: impl IntoIterator<Item = T>) -> Self {
        let values: Strings = values.into_iter().collect();
        let count = values.len() / self.len().max(1);
        assert!(
            count * self.len() == values.len(),
            "{} values cannot be shared among {} tokens",
            values.len(),
            self.len()
        );
        self.columns = (count > 0).then(|| Arc::new(Columns { count, values }));
        self
    }

    pub(crate) fn at_line(mut self, line: usize) -> Self {
        self.line = u32::try_from(line).unwrap_or(u32::MAX);
        self
    }

    pub(crate) fn in_document(mut self, document: usize) -> Self {
        self.set_document(document);
        self
    }

    pub(crate) fn set_document(&mut self, document: usize) {
        self.document = document as u32;
    }

    /// Says that each token has a line to itself, and which.
    pub(crate) fn at_lines(self, lines: impl Iterator<Item = usize> + Clone) -> Self {
        let first = lines.clone().next().unwrap_or(0);
        let token_lines = if lines.clone().zip(first..).all(|(line, next)| line == next) {
            TokenLines::Consecutive
        } else {
            TokenLines::Scattered(Arc::new(lines.collect()))
        };
        Self { token_lines, ..self.at_line(first) }
    }

    /// The line of token `i`.
    pub(crate) fn line_of(&self, i: usize) -> usize {
        match &self.token_lines {
            TokenLines::OneLine => self.line(),
            TokenLines::Consecutive => self.line() + i,
            TokenLines::Scattered(lines) => lines[i],
        }
    }

    /// Takes the fields of the sentence that it was made from, unless it has its own.
    pub(crate) fn keep_fields_of(&mut self, origin: &Self) {
        if let (None, Some(source)) = (&self.source, &origin.source) {
            self.source = Some(Arc::new(SourceRecord {
                fields: source.fields.clone(),
                ..SourceRecord::default()
            }));
        }
    }

    /// The spans that its tags cannot hold, as they overlap those that they do, in order.
    pub(crate) fn overlapping_spans(&self) -> &[Span] {
        self.overlapping_spans.as_ref().map_or(&[], |spans| spans)
    }

    pub(crate) fn set_overlapping_spans(&mut self, spans: Vec<Span>) {
        self.overlapping_spans = (!spans.is_empty()).then(|| Arc::new(spans));
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// Whether there are no tokens.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The text that the tokens are parts of.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of token `i` in [`text`](Self::text). Panics if there is no such token.
    pub fn range(&self, i: usize) -> Range<usize> {
        let [start, end] = self.ranges[i];
        start as usize..end as usize
    }

    /// Token `i`. Panics if there is no such token.
    pub fn token(&self, i: usize) -> &str {
        &self.text[self.range(i)]
    }

    /// The tokens, in order.
    pub fn tokens(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|i| self.token(i))
    }

    /// The number of extra columns, which stood between the token and the tag.
    pub fn columns(&self) -> usize {
        self.columns.as_ref().map_or(0, |columns| columns.count)
    }

    /// Extra column `c` of token `i`; `NNP` if the file had `[POS]NNP`. It is empty if there is no
    /// such column.
    pub fn column(&self, c: usize, i: usize) -> &str {
        let written = self.column_as_written(c, i);
        match written.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((name, value)) if !name.is_empty() && !value.is_empty() => value,
            _ => written,
        }
    }

    pub(crate) fn column_as_written(&self, c: usize, i: usize) -> &str {
        match &self.columns {
            Some(columns) if c < columns.count => columns.values.get(i * columns.count + c),
            _ => "",
        }
    }

    /// The line of its file where the sentence starts, from 1; 0 if it came from no file.
    pub fn line(&self) -> usize {
        self.line as usize
    }

    /// The number of its document in its corpus, from 0. The sentences of one record or paragraph
    /// share it, and so do those between two marks such as `-DOCSTART-`. In a column file with no
    /// such marks, each sentence is a document. It is 0 for a sentence of no corpus.
    pub fn document(&self) -> usize {
        self.document as usize
    }

    /// The fields of its record but the text and its labels, each with its value as JSON. There are
    /// none unless it was read with [`ReadOptions::keep_fields`](crate::ReadOptions::keep_fields).
    pub fn fields(&self) -> &[(String, String)] {
        self.source.as_ref().map_or(&[], |source| &source.fields)
    }
}

/// Where each token stands in `text`, if they are all of it, in order, but for its white space.
pub(crate) fn token_ranges<'a>(
    text: &str,
    tokens: impl ExactSizeIterator<Item = &'a str>,
) -> Option<Vec<Range<usize>>> {
    let mut ranges = Vec::with_capacity(tokens.len());
    let mut rest = text;
    for token in tokens {
        while !rest.starts_with(token) {
            rest = rest.strip_prefix(is_gap)?;
        }
        let start = text.len() - rest.len();
        ranges.push(start..start + token.len());
        rest = &rest[token.len()..];
    }
    rest.chars().all(is_gap).then_some(ranges)
}

/// A list of strings in two allocations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    /// With room for so many short strings.
    pub fn with_capacity(count: usize) -> Self {
        Self { text: String::with_capacity(4 * count), ends: Vec::with_capacity(count) }
    }

    pub fn truncate(&mut self, count: usize) {
        self.ends.truncate(count);
        self.text.truncate(self.ends.last().copied().unwrap_or(0));
    }

    pub fn push(&mut self, string: &str) {
        self.text.push_str(string);
        self.ends.push(self.text.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, i: usize) -> &str {
        let start = if i == 0 { 0 } else { self.ends[i - 1] };
        &self.text[start..self.ends[i]]
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|i| self.get(i))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Strings {
    fn from_iter<I: IntoIterator<Item = T>>(strings: I) -> Self {
        let mut list = Self::default();
        for string in strings {
            list.push(string.as_ref());
        }
        list
    }
}
