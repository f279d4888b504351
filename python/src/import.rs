//! A model from a Hugging Face token classifier.

use bilstm_crf::{ImportOptions, Model};
use pyo3::prelude::*;

use crate::errors::parse;
use crate::tagger::Tagger;
use crate::train::Observer;

/// The keywords of `import_model`, as Python has checked them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Keywords {
    tag_names: Vec<String>,
    scheme: Option<String>,
    tokenizer: Option<String>,
    context: bool,
    full_precision: bool,
    device: String,
}

#[pyfunction]
pub fn import_model(
    py: Python,
    classifier: &str,
    keywords: Keywords,
    reporter: Py<PyAny>,
) -> PyResult<Tagger> {
    let device = parse(&keywords.device)?;
    let mut options = ImportOptions::default();
    options.tag_names = keywords.tag_names;
    options.scheme = keywords.scheme.as_deref().map(parse).transpose()?;
    options.tokenizer = keywords.tokenizer.as_deref().map(parse).transpose()?;
    options.context = keywords.context;
    options.full_precision = keywords.full_precision;

    let mut observer = Observer { reporter, exception: None };
    let model = py.detach(|| Model::import_with(classifier, &options, |event| observer.see(event)));
    Tagger::new(py, observer.unless_stopped(model)?, device)
}
