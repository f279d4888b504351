//! Labelled data in another format or scheme.

use bilstm_crf::WriteOptions;
use bilstm_crf::workflow::{self, ConvertRequest};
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
    let mut data = data.0.clone();
    data.options.task = options.task.as_deref().map(parse).transpose()?;
    data.options.tokenizer = options.tokenizer.as_deref().map(parse).transpose()?;
    data.options.whole_records = options.whole_records;
    let mut writing = WriteOptions::default();
    writing.scheme = options.scheme.as_deref().map(parse).transpose()?;
    writing.as_predictions = options.as_predictions;
    let request = ConvertRequest { data, to: parse(&options.to)?, writing };
    let report = pool::run(py, 1, || workflow::convert(&request))?.map_err(raise)?;
    Ok((report.text, report.warnings.iter().map(with_keywords).collect()))
}
