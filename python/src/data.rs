//! Labelled data, from files or from memory.

use std::ops::Deref;
use std::path::PathBuf;

use bilstm_crf::workflow::{Content, Data};
use bilstm_crf::{Format, Offsets, ReadOptions};
use pyo3::prelude::*;

use crate::errors::parse;

/// A start and an end, and a type.
type Span = (usize, usize, String);

#[derive(FromPyObject)]
enum Pairs {
    TextsAndSpans(Vec<(String, Vec<Span>)>),
    TokensAndTags(Vec<(Vec<String>, Vec<String>)>),
}

/// Python's `ReadOptions`, with `None` for each that was left out.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    format: Option<String>,
    encoding: Option<String>,
    token_column: Option<String>,
    tag_column: Option<String>,
    tags_file: Option<PathBuf>,
    tag_names: Option<Vec<String>>,
    rename: Option<Vec<(String, String)>>,
    labels: Option<Vec<String>>,
    offsets: Option<String>,
    ends: Option<String>,
    overlaps: Option<String>,
    alternatives: Option<bool>,
    skip_bad: Option<bool>,
    keep_untouched: Option<bool>,
}

/// Data that is yet to be read.
#[pyclass(frozen)]
pub struct Source(pub Data);

#[pymethods]
impl Source {
    #[staticmethod]
    fn of_files(paths: Vec<PathBuf>, options: Options) -> PyResult<Self> {
        Ok(Self(Data::of_files(paths, options.parsed()?)))
    }

    /// `None` unless the examples are all texts with spans, or all tokens with tags.
    #[staticmethod]
    fn of_pairs(examples: &Bound<PyAny>, options: Options) -> PyResult<Option<Self>> {
        let with_ranges = |(text, spans): (String, Vec<Span>)| {
            (text, spans.into_iter().map(|(start, end, label)| (start..end, label)).collect())
        };
        let content = match examples.extract() {
            Ok(Pairs::TextsAndSpans(texts)) => {
                Content::Spans(texts.into_iter().map(with_ranges).collect())
            }
            Ok(Pairs::TokensAndTags(sentences)) => Content::Tags(sentences),
            Err(_) => return Ok(None),
        };
        Ok(Some(Self(Data { content, options: options.parsed()? })))
    }

    #[staticmethod]
    fn of_records(lines: &[u8], options: Options) -> PyResult<Self> {
        let mut options = options.parsed()?.format(Format::Jsonl);
        options.encoding = None;
        options.offsets.get_or_insert(Offsets::CodePoints);
        Ok(Self(Data { content: Content::Bytes("examples".into(), lines.to_owned()), options }))
    }
}

impl Deref for Source {
    type Target = Data;

    fn deref(&self) -> &Data {
        &self.0
    }
}

impl Options {
    fn parsed(self) -> PyResult<ReadOptions> {
        let mut options = ReadOptions::default();
        options.format = self.format.as_deref().map(parse).transpose()?;
        options.encoding = self.encoding;
        options.token_column = self.token_column;
        options.tag_column = self.tag_column;
        options.tags_file = self.tags_file;
        options.tag_names = self.tag_names.unwrap_or_default();
        options.rename = self.rename.unwrap_or_default();
        options.labels = self.labels.unwrap_or_default();
        options.offsets = self.offsets.as_deref().map(parse).transpose()?;
        options.ends = self.ends.as_deref().map(parse).transpose()?;
        options.overlaps = self.overlaps.as_deref().map(parse).transpose()?.unwrap_or_default();
        options.alternatives = self.alternatives.unwrap_or_default();
        options.skip_bad = self.skip_bad.unwrap_or_default();
        options.keep_untouched = self.keep_untouched.unwrap_or_default();
        Ok(options)
    }
}
