//! Training and cross-validation.

use std::ops::ControlFlow;
use std::path::PathBuf;

use bilstm_crf::workflow::{BaseSettings, Data, ModelSource, SHORTHANDS, TrainJob, TrainRequest};
use bilstm_crf::{Ending, Event, Stage};
use pyo3::prelude::*;

use crate::data::Source;
use crate::errors::{parse, raise, with_keywords};
use crate::tagger::Tagger;

/// The keywords of `train`, as Python has checked them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Keywords<'py> {
    data: Option<PyRef<'py, Source>>,
    dev: Option<PyRef<'py, Source>>,
    preset: Option<String>,
    config_file: Option<PathBuf>,
    config_text: Option<String>,
    settings: Vec<(String, String)>,
    init: Option<ModelArgument<'py>>,
    teacher: Option<ModelArgument<'py>>,
    unlabelled: Vec<PathBuf>,
    dictionaries: Vec<PathBuf>,
    unlabelled_encoding: Option<String>,
    save_teacher: Option<PathBuf>,
    quantize: bool,
    checkpoint: Option<PathBuf>,
    resume: bool,
    force: bool,
    verbose: bool,
    threads: usize,
    device: String,
}

#[derive(FromPyObject)]
enum ModelArgument<'py> {
    Loaded(PyRef<'py, Tagger>),
    File(PathBuf),
}

/// Each keyword that is short for a setting, with the key of that.
#[pyfunction]
pub fn shorthands() -> Vec<(&'static str, &'static str)> {
    SHORTHANDS.iter().map(|one| (one.name, one.key)).collect()
}

#[pyfunction]
pub fn train(py: Python, keywords: Keywords, reporter: Py<PyAny>) -> PyResult<Tagger> {
    let device = parse(&keywords.device)?;
    let mut observer = Observer { reporter, exception: None };
    let job = keywords.open(py, &mut observer)?;
    let report = py.detach(|| job.train(|event| observer.see(event)));
    let report = observer.unless_stopped(report)?;

    let mut events = Vec::from_iter(report.details().into_iter().map(Event::Note));
    events.push(Event::Note(format!("done: {}", report.outcome()).into()));
    if let Ending::Diverged(advice) = report.training.ending {
        events.push(Event::Warning(advice.into()));
    }
    events.iter().try_for_each(|event| observer.pass_on(py, event))?;
    Tagger::new(py, report.training.model.expect("only an exception interrupts"), device)
}

#[pyfunction]
pub fn cross_validate(
    py: Python,
    keywords: Keywords,
    folds: usize,
    reporter: Py<PyAny>,
) -> PyResult<Py<PyAny>> {
    let mut observer = Observer { reporter, exception: None };
    let job = keywords.open(py, &mut observer)?;
    let found = py.detach(|| job.cross_validate(folds, |event| observer.see(event)));
    Ok(crate::plain(py, &observer.unless_stopped(found)?)?.unbind())
}

impl Keywords<'_> {
    fn open(self, py: Python, observer: &mut Observer) -> PyResult<TrainJob> {
        let source = |model| match model {
            ModelArgument::Loaded(tagger) => ModelSource::Loaded(tagger.model().clone()),
            ModelArgument::File(path) => ModelSource::File(path),
        };
        let no_files = || Data::of_files(Vec::<PathBuf>::new(), Default::default());
        let mut request =
            TrainRequest::new(self.data.map_or_else(no_files, |data| (**data).clone()));
        request.dev = self.dev.map(|dev| (**dev).clone());
        request.base = match (self.preset, self.config_file, self.config_text) {
            (Some(name), ..) => BaseSettings::Preset(name),
            (_, Some(path), _) => BaseSettings::File(path),
            (.., Some(text)) => BaseSettings::Toml(text),
            _ => BaseSettings::Automatic,
        };
        request.settings = self.settings;
        request.init = self.init.map(source);
        request.teacher = self.teacher.map(source);
        request.unlabelled = self.unlabelled;
        request.unlabelled_encoding = self.unlabelled_encoding;
        request.dictionaries = self.dictionaries;
        (request.save_teacher, request.quantize) = (self.save_teacher, self.quantize);
        request.checkpoint = self.checkpoint;
        (request.resume, request.force, request.assess) = (self.resume, self.force, self.verbose);
        (request.threads, request.device) = (Some(self.threads), parse(&self.device)?);
        let job = py.detach(|| TrainJob::open_with(request, |event| observer.see(event)));
        observer.unless_stopped(job)
    }
}

/// Passes events on to Python's reporter, and stops the run at an exception or Ctrl-C.
pub struct Observer {
    pub reporter: Py<PyAny>,
    pub exception: Option<PyErr>,
}

impl Observer {
    pub fn see(&mut self, event: &Event) -> ControlFlow<()> {
        if self.exception.is_none() {
            self.exception = Python::attach(|py| self.pass_on(py, event)).err();
        }
        if self.exception.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn pass_on(&self, py: Python, event: &Event) -> PyResult<()> {
        py.check_signals()?;
        let reporter = self.reporter.bind(py);
        match event {
            Event::Stage(Stage::Fold { number, count }) => {
                reporter.call_method1("note", (format!("fold {number} of {count}"),))?
            }
            Event::Note(text) => reporter.call_method1("note", (with_keywords(text),))?,
            Event::Warning(text) => reporter.call_method1("warning", (with_keywords(text),))?,
            Event::Work(work) => {
                reporter.call_method1("work", (&work.description, work.fraction))?
            }
            Event::Epoch(epoch) => reporter.call_method1("epoch", (crate::plain(py, epoch)?,))?,
            _ => return Ok(()),
        };
        Ok(())
    }

    /// The exception that stopped the work, or else its `outcome`.
    pub fn unless_stopped<T>(&mut self, outcome: bilstm_crf::Result<T>) -> PyResult<T> {
        self.exception.take().map_or_else(|| outcome.map_err(raise), Err)
    }
}
