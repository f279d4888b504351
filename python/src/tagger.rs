//! A model that is ready to tag.

use std::path::PathBuf;

use bilstm_crf::{Device, Entry, Model};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::data::Source;
use crate::errors::{parse, raise};
use crate::evaluate::{self, Scores};
use crate::pool::{self, Interrupt};
use crate::tag::{self, Bonuses, Pin, Text, with_recall};

#[pyclass(frozen)]
pub struct Tagger(bilstm_crf::Tagger);

/// Transition, start and end scores.
type CrfScores<'py> =
    (Bound<'py, PyArray2<f32>>, Bound<'py, PyArray1<f32>>, Bound<'py, PyArray1<f32>>);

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

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.model().save(path)).map_err(raise)
    }

    #[getter]
    fn task(&self) -> String {
        self.model().task().to_string()
    }

    #[getter]
    fn types(&self) -> &[String] {
        self.model().types()
    }

    #[getter]
    fn tags(&self) -> &[String] {
        self.model().labels()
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

    fn with_entries(
        &self,
        py: Python,
        entries: Vec<(String, String, Option<f32>)>,
    ) -> PyResult<Self> {
        let entries = entries.into_iter().map(|(phrase, label, weight)| {
            let entry = Entry::new(phrase).label(label);
            match weight {
                Some(weight) => entry.weight(weight),
                None => entry,
            }
        });
        py.detach(|| self.0.clone().with_dictionary(entries)).map(Self).map_err(raise)
    }

    fn with_file(
        &self,
        py: Python,
        name: &str,
        bytes: &[u8],
        encoding: Option<&str>,
    ) -> PyResult<Self> {
        py.detach(|| self.0.clone().with_dictionary_file(bytes, name, encoding))
            .map(Self)
            .map_err(raise)
    }

    /// An outcome for each text. `pinned` may be empty. `places` name the texts in errors.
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

    /// The scores, and any warnings.
    fn evaluate(
        &self,
        py: Python,
        data: &Source,
        recall: Bonuses,
        against: Option<&Self>,
        threads: usize,
    ) -> PyResult<(Scores, Vec<String>)> {
        let interrupt = Interrupt::default();
        let prepare = |given: &Self| -> PyResult<bilstm_crf::Tagger> {
            let tagger = with_recall(&given.0, &recall).map_err(raise)?;
            Ok(tagger.with_interrupt(interrupt.clone()))
        };
        let tagger = prepare(self)?;
        let other = against.map(prepare).transpose()?;
        let found = pool::run_interruptibly(py, threads, &interrupt, || {
            evaluate::evaluate(&tagger, other.as_ref(), data)
        })?;
        found.map_err(raise)
    }

    /// The reviews, and any warnings.
    fn rank_by_loss<'py>(
        &self,
        py: Python<'py>,
        data: &Source,
        threads: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        evaluate::rank_by_loss(py, &self.0, data, threads)
    }
}
