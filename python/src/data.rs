//! Labelled data, from a file or from memory.

use std::path::PathBuf;

use bilstm_crf::{Corpus, Format, Offsets, ReadOptions};
use pyo3::prelude::*;

use crate::parse;

#[derive(FromPyObject)]
pub enum Place {
    /// JSON lines.
    Records(Vec<u8>),
    File(PathBuf),
}

/// Data that is yet to be read.
#[pyclass(frozen)]
pub struct Source {
    place: Place,
    options: ReadOptions,
}

#[pymethods]
impl Source {
    #[new]
    #[pyo3(signature = (place, *, format=None, encoding=None, tag_column=None, offsets=None, overlaps="error", labels=Vec::new(), alternatives=false))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        place: Place,
        format: Option<&str>,
        encoding: Option<String>,
        tag_column: Option<String>,
        offsets: Option<&str>,
        overlaps: &str,
        labels: Vec<String>,
        alternatives: bool,
    ) -> PyResult<Self> {
        let mut options = ReadOptions::default();
        (options.format, options.offsets) =
            (format.map(parse).transpose()?, offsets.map(parse).transpose()?);
        (options.encoding, options.tag_column, options.overlaps) =
            (encoding, tag_column, parse(overlaps)?);
        (options.labels, options.alternatives) = (labels, alternatives);
        if let Place::Records(_) = place {
            (options.format, options.encoding) = (Some(Format::Jsonl), None);
            options.offsets.get_or_insert(Offsets::CodePoints);
        }
        Ok(Self { place, options })
    }
}

impl Source {
    pub fn read(
        &self,
        adapt: impl FnOnce(ReadOptions) -> ReadOptions,
    ) -> bilstm_crf::Result<Corpus> {
        let options = adapt(self.options.clone());
        match &self.place {
            Place::File(path) => Corpus::read(path, &options),
            Place::Records(lines) => Corpus::from_reader(&lines[..], "examples", &options),
        }
    }
}
