//! A model that is ready to tag.

use std::path::PathBuf;

use bilstm_crf::workflow::EvalRequest;
use bilstm_crf::{Device, Entry, Model, Rule};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::data::Source;
use crate::errors::{parse, raise};
use crate::evaluate::{self, Reported};
use crate::pool::{self, Interrupt};
use crate::tag::{self, Decoding, Pin, Text};

#[pyclass(frozen)]
pub struct Tagger(bilstm_crf::Tagger);

/// Transition, start and end scores.
type CrfScores<'py> =
    (Bound<'py, PyArray2<f32>>, Bound<'py, PyArray1<f32>>, Bound<'py, PyArray1<f32>>);

#[derive(FromPyObject)]
enum Dictionary {
    /// Its name, its content and its encoding.
    File(String, PyBackedBytes, Option<String>),
    Entries(Vec<ListedEntry>),
}

/// A phrase, a label and a weight.
type ListedEntry = (String, String, Option<f32>);

fn entries(listed: Vec<ListedEntry>) -> impl Iterator<Item = Entry> {
    listed.into_iter().map(|(phrase, label, weight)| {
        weight.into_iter().fold(Entry::new(phrase).label(label), Entry::weight)
    })
}

impl Tagger {
    pub fn new(py: Python, model: Model, device: Device) -> PyResult<Self> {
        py.detach(|| bilstm_crf::Tagger::on(model, device)).map(Self).map_err(raise)
    }

    pub fn model(&self) -> &Model {
        self.0.model()
    }
}

#[pymethods]
impl Tagger {
    #[staticmethod]
    fn load(py: Python, path: PathBuf, device: &str) -> PyResult<Self> {
        let model = py.detach(|| Model::load(path)).map_err(raise)?;
        Self::new(py, model, parse(device)?)
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8], device: &str) -> PyResult<Self> {
        let model = py.detach(|| Model::from_bytes(bytes)).map_err(raise)?;
        Self::new(py, model, parse(device)?)
    }

    fn to_bytes(&self, py: Python) -> Vec<u8> {
        py.detach(|| self.model().to_bytes())
    }

    fn save(&self, py: Python, path: PathBuf, force: bool) -> PyResult<()> {
        let model = self.model();
        py.detach(|| if force { model.save_forced(path) } else { model.save(path) }).map_err(raise)
    }

    #[getter]
    fn task(&self) -> String {
        self.model().task().to_string()
    }

    #[getter]
    fn types(&self) -> &[String] {
        self.0.types()
    }

    #[getter]
    fn tags(&self) -> &[String] {
        self.model().labels()
    }

    #[getter]
    fn levels(&self) -> usize {
        self.model().levels()
    }

    #[getter]
    fn config(&self) -> String {
        self.model().config().to_toml()
    }

    #[getter]
    fn outline(&self) -> String {
        self.model().to_string()
    }

    fn crf_scores<'py>(&self, py: Python<'py>) -> CrfScores<'py> {
        let model = self.model();
        (
            model.transitions().into_pyarray(py),
            model.start_scores().into_pyarray(py),
            model.end_scores().into_pyarray(py),
        )
    }

    fn quantize(&self, py: Python, device: &str, threads: usize) -> PyResult<Self> {
        let smaller = pool::run(py, threads, || self.model().quantize())?;
        Self::new(py, smaller, parse(device)?)
    }

    fn with_dictionary(&self, py: Python, dictionary: Dictionary) -> PyResult<Self> {
        let tagger = self.0.clone();
        let with_dictionary = || match dictionary {
            Dictionary::File(name, bytes, encoding) => {
                tagger.with_dictionary_file(&*bytes, &name, encoding.as_deref())
            }
            Dictionary::Entries(listed) => tagger.with_dictionary(entries(listed)),
        };
        py.detach(with_dictionary).map(Self).map_err(raise)
    }

    fn with_fallback(&self, py: Python, slow: &Self, share: f64) -> PyResult<Self> {
        py.detach(|| self.0.clone().with_fallback(slow.model().clone(), share))
            .map(Self)
            .map_err(raise)
    }

    /// Each pattern comes after its label.
    fn with_rules(
        &self,
        py: Python,
        dictionary: Option<Dictionary>,
        patterns: Vec<(String, String)>,
        ignore_case: bool,
    ) -> PyResult<Self> {
        let with_rules = || {
            let dictionary = dictionary.map(|dictionary| match dictionary {
                Dictionary::File(name, bytes, encoding) => {
                    self.0.read_dictionary(&*bytes, &name, encoding.as_deref())
                }
                Dictionary::Entries(listed) => Ok(Rule::dictionary("entries", entries(listed))),
            });
            let patterns = patterns.into_iter().map(|(label, regex)| Rule::pattern(label, regex));
            let rules = dictionary.transpose()?.into_iter().chain(patterns);
            self.0.clone().with_rules(rules.map(|rule| rule.ignore_case(ignore_case)))
        };
        py.detach(with_rules).map(Self).map_err(raise)
    }

    /// An outcome for each text, and any warning for masking them. `pinned` may be empty.
    /// `places` name the texts in errors.
    fn tag<'py>(
        &self,
        py: Python<'py>,
        texts: Vec<Text>,
        pinned: Vec<Vec<Pin>>,
        places: Option<Vec<usize>>,
        options: tag::Options,
    ) -> PyResult<Bound<'py, PyAny>> {
        tag::tag(py, &self.0, &texts, &pinned, places.as_deref(), &options)
    }

    fn emissions<'py>(
        &self,
        py: Python<'py>,
        text: Text,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let interrupt = Interrupt::default();
        let tagger = self.0.clone().with_interrupt(interrupt.clone());
        let emissions =
            pool::run_interruptibly(py, threads, &interrupt, || tagger.emissions(text.input()))?;
        Ok(emissions.map_err(raise)?.into_pyarray(py))
    }

    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        data: &Source,
        against: Option<&Self>,
        decoding: Decoding,
        redaction: bool,
        threads: usize,
    ) -> PyResult<Reported<'py>> {
        let against = against.map(|other| decoding.apply(&other.0)).transpose()?;
        let request = EvalRequest {
            tagger: decoding.apply(&self.0)?,
            data: data.0.clone(),
            against: against.map(|other| ("the other model".to_owned(), other)),
            redaction,
        };
        evaluate::evaluate(py, request, threads)
    }

    fn rank_by_loss<'py>(
        &self,
        py: Python<'py>,
        data: &Source,
        threads: usize,
    ) -> PyResult<Reported<'py>> {
        evaluate::rank_by_loss(py, &self.0, data, threads)
    }
}
