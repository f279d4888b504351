//! Labelled data, from files or from memory.

use std::path::PathBuf;

use bilstm_crf::{Corpus, Format, Offsets, ReadOptions};
use pyo3::prelude::*;

use crate::errors::parse;

/// A start and an end, and a type.
type Span = (usize, usize, String);

enum Place {
    Files(Vec<PathBuf>),
    Pairs(Pairs),
    /// JSON lines.
    Records(Vec<u8>),
}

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
    overlaps: Option<String>,
    alternatives: Option<bool>,
    skip_bad: Option<bool>,
}

/// Data that is yet to be read.
#[pyclass(frozen)]
pub struct Source {
    place: Place,
    options: ReadOptions,
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn of_files(paths: Vec<PathBuf>, options: Options) -> PyResult<Self> {
        Ok(Self { place: Place::Files(paths), options: options.parsed()? })
    }

    /// `None` unless the examples are all texts with spans, or all tokens with tags.
    #[staticmethod]
    fn of_pairs(examples: &Bound<PyAny>, options: Options) -> PyResult<Option<Self>> {
        let Ok(pairs) = examples.extract() else { return Ok(None) };
        Ok(Some(Self { place: Place::Pairs(pairs), options: options.parsed()? }))
    }

    #[staticmethod]
    fn of_records(lines: &[u8], options: Options) -> PyResult<Self> {
        let mut options = options.parsed()?.format(Format::Jsonl);
        options.encoding = None;
        options.offsets.get_or_insert(Offsets::CodePoints);
        Ok(Self { place: Place::Records(lines.to_owned()), options })
    }
}

impl Source {
    /// `adapt` fits the options to a model, or to other data.
    pub fn read(
        &self,
        adapt: impl FnOnce(ReadOptions) -> ReadOptions,
    ) -> bilstm_crf::Result<Corpus> {
        let options = adapt(self.options.clone());
        match &self.place {
            Place::Files(paths) => Corpus::read_all(paths, &options),
            Place::Records(lines) => Corpus::from_reader(&lines[..], "examples", &options),
            Place::Pairs(Pairs::TokensAndTags(pairs)) => {
                Corpus::from_pairs(pairs.iter().map(|(tokens, tags)| (tokens, tags)), &options)
            }
            Place::Pairs(Pairs::TextsAndSpans(pairs)) => {
                let texts = pairs.iter().map(|(text, spans)| {
                    (text, spans.iter().map(|(start, end, label)| (*start..*end, label)))
                });
                Corpus::from_spans(texts, &options)
            }
        }
    }

    /// The files that it is read from.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.options.tags_file.clone());
        if let Place::Files(paths) = &self.place {
            files.extend_from_slice(paths);
        }
        files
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
        options.overlaps = self.overlaps.as_deref().map(parse).transpose()?.unwrap_or_default();
        options.alternatives = self.alternatives.unwrap_or_default();
        options.skip_bad = self.skip_bad.unwrap_or_default();
        Ok(options)
    }
}
