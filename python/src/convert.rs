//! Labelled data in another format or scheme.

use bilstm_crf::{Format, Overlaps, ReadOptions, Task, Tokenizer, WriteOptions};
use pyo3::prelude::*;

use crate::data::Source;
use crate::errors::{parse, raise, with_keywords};
use crate::pool;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    to: String,
    scheme: Option<String>,
    task: Option<String>,
    tokenizer: Option<String>,
    whole_records: bool,
    as_predictions: bool,
}

/// The text of the file, and any warnings.
#[pyfunction]
pub fn convert(py: Python, data: &Source, options: Options) -> PyResult<(String, Vec<String>)> {
    let format: Format = parse(&options.to)?;
    let task: Option<Task> = options.task.as_deref().map(parse).transpose()?;
    let tokenizer: Option<Tokenizer> = options.tokenizer.as_deref().map(parse).transpose()?;
    let mut writing = WriteOptions::default();
    writing.scheme = options.scheme.as_deref().map(parse).transpose()?;
    writing.as_predictions = options.as_predictions;

    let adapt = |mut reading: ReadOptions| {
        reading.task = task;
        reading.tokenizer = tokenizer;
        reading.whole_records = options.whole_records;
        reading.predictions = options.as_predictions;
        let writes_spans = matches!(format, Format::Jsonl | Format::Doccano | Format::LabelStudio);
        if options.whole_records && writes_spans && matches!(task, None | Some(Task::Spans)) {
            // No tokens are written, and by character every span stays just where it is.
            reading.tokenizer.get_or_insert(Tokenizer::Char);
        }
        if options.as_predictions {
            // A model's tokens may differ from ours, and a person will look at each span anyway.
            reading.overlaps = Overlaps::Longest;
        }
        reading
    };
    let converted = pool::run(py, 1, || {
        let mut corpus = data.read(adapt)?;
        let warnings = corpus.warnings().iter().map(|warning| with_keywords(warning)).collect();
        if tokenizer == Some(Tokenizer::Char) {
            corpus = corpus.by_character();
        }
        let mut bytes = Vec::new();
        corpus.write_with(&mut bytes, format, &writing)?;
        Ok((String::from_utf8_lossy(&bytes).into_owned(), warnings))
    })?;
    converted.map_err(raise)
}
