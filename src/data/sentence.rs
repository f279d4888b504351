//! A sentence: one text, and the byte ranges of its tokens.

use std::ops::Range;
use std::sync::Arc;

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
    pub(super) cells: Arc<[u32]>,
    line: u32,
    document: u32,
    layout: Layout,
}

/// Which lines of the file the tokens stand on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum Layout {
    #[default]
    OneLine,
    Consecutive,
    /// Behind a thin pointer, which keeps every sentence small.
    Scattered(Arc<Vec<usize>>),
}

/// The values of the extra columns, token by token.
#[derive(Debug, PartialEq, Eq)]
struct Columns {
    count: usize,
    values: Strings,
}

impl Sentence {
    /// Makes a sentence of these tokens. Its text has a space between them, except between the
    /// characters of a script such as Chinese.
    pub fn from_tokens<T: AsRef<str>>(tokens: impl IntoIterator<Item = T>) -> Self {
        let tokens: Strings = tokens.into_iter().collect();
        let unspaced = tokens.text.chars().any(is_unspaced);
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

    /// The sentence of these tokens, if they are all of `text`, in order, but for its white space.
    pub(super) fn within<T: AsRef<str>>(text: &str, tokens: &[T]) -> Option<Self> {
        token_ranges(text, tokens).map(|ranges| Self::from_ranges(text, &ranges))
    }

    /// Adds extra columns, given as the same number of values for each token in turn.
    #[must_use]
    pub fn with_columns<T: AsRef<str>>(mut self, values: impl IntoIterator<Item = T>) -> Self {
        let values: Strings = values.into_iter().collect();
        let count = values.len() / self.len().max(1);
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

    pub(super) fn set_document(&mut self, document: usize) {
        self.document = document as u32;
    }

    /// Says that each token has a line to itself, and which.
    pub(super) fn at_lines(self, lines: impl Iterator<Item = usize> + Clone) -> Self {
        let first = lines.clone().next().unwrap_or(0);
        let layout = if lines.clone().zip(first..).all(|(line, next)| line == next) {
            Layout::Consecutive
        } else {
            Layout::Scattered(Arc::new(lines.collect()))
        };
        Self { layout, ..self.at_line(first) }
    }

    /// The line of token `i`.
    pub(crate) fn line_of(&self, i: usize) -> usize {
        match &self.layout {
            Layout::OneLine => self.line(),
            Layout::Consecutive => self.line() + i,
            Layout::Scattered(lines) => lines[i],
        }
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
}

/// Where each token stands in `text`, if they are all of it, in order, but for its white space.
pub(super) fn token_ranges<T: AsRef<str>>(text: &str, tokens: &[T]) -> Option<Vec<Range<usize>>> {
    let mut rest = text;
    let ranges = tokens.iter().map(AsRef::as_ref).map(|token| {
        while !rest.starts_with(token) {
            rest = rest.strip_prefix(is_gap)?;
        }
        let start = text.len() - rest.len();
        rest = &rest[token.len()..];
        Some(start..start + token.len())
    });
    ranges.collect::<Option<_>>().filter(|_| rest.chars().all(is_gap))
}

/// A list of strings in two allocations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    pub fn push(&mut self, string: &str) {
        self.text.push_str(string);
        self.ends.push(self.text.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, i: usize) -> &str {
        let start = i.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[i]]
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|i| self.get(i))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Strings {
    fn from_iter<I: IntoIterator<Item = T>>(strings: I) -> Self {
        let mut list = Self::default();
        strings.into_iter().for_each(|string| list.push(string.as_ref()));
        list
    }
}
