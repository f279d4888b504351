//! Training and cross-validation.

use std::ops::ControlFlow;
use std::path::PathBuf;

use bilstm_crf::{Config, Corpus, Device, Ending, Event, Model, OutputKind, Trainer};
use pyo3::prelude::*;

use crate::data::Source;
use crate::errors::{parse, raise, with_keywords};
use crate::pool;
use crate::tagger::Tagger;

/// What `train` and `cross_validate` have in common.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Recipe<'py> {
    preset: Option<String>,
    config_file: Option<PathBuf>,
    config_text: Option<String>,
    settings: Vec<(String, String)>,
    init: Option<PyRef<'py, Tagger>>,
    threads: usize,
    device: String,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Run<'py> {
    teacher: Option<PyRef<'py, Tagger>>,
    unlabelled: Vec<PathBuf>,
    unlabelled_encoding: Option<String>,
    checkpoint: Option<PathBuf>,
    resume: bool,
    force: bool,
    /// The files of the models that were loaded for this run.
    model_files: Vec<PathBuf>,
}

#[pyfunction]
pub fn train(
    py: Python,
    data: &Source,
    dev: Option<&Source>,
    recipe: Recipe,
    run: Run,
    reporter: Py<PyAny>,
) -> PyResult<Tagger> {
    let config = recipe.config().map_err(raise)?;
    let mut trainer = recipe.trainer(&config)?.resume(run.resume).force(run.force);
    if let Some(teacher) = &run.teacher {
        trainer = trainer.teacher(teacher.model().clone());
    }
    for path in &run.unlabelled {
        trainer = trainer.unlabelled(path);
    }
    if let Some(encoding) = &run.unlabelled_encoding {
        trainer = trainer.unlabelled_encoding(encoding);
    }
    if let Some(path) = &run.checkpoint {
        // The trainer checks the rest, but has never heard of these files.
        let mut inputs = data.files();
        inputs.extend(dev.map(|dev| dev.files()).unwrap_or_default());
        inputs.extend(recipe.config_file.clone());
        inputs.extend_from_slice(&run.model_files);
        OutputKind::Checkpoint.check(path, inputs, true).map_err(raise)?;
        trainer = trainer.checkpoint(path);
    }

    let mut observer = Observer { reporter, exception: None };
    let predecessor = recipe.init.as_ref().or(run.teacher.as_ref()).map(|tagger| tagger.model());
    let train = observer.read(py, recipe.threads, || {
        data.read(|options| config.training_options(options, predecessor))
    })?;
    let dev = match dev {
        Some(dev) => Some(observer.read(py, recipe.threads, || {
            dev.read(|options| config.dev_options(options, predecessor, &train))
        })?),
        None => None,
    };

    let training = py.detach(|| trainer.fit(&train, dev.as_ref(), |event| observer.see(event)));
    observer.raise_any_exception()?;
    let training = training.map_err(raise)?;
    if let Ending::Diverged(advice) = &training.ending {
        observer.warn(py, advice)?;
    }
    let model: Model = training.model.expect("only an exception interrupts");
    Tagger::new(py, model, parse(&recipe.device)?)
}

#[pyfunction]
pub fn cross_validate(
    py: Python,
    data: &Source,
    folds: usize,
    recipe: Recipe,
    reporter: Py<PyAny>,
) -> PyResult<Py<PyAny>> {
    let config = recipe.config().map_err(raise)?;
    let trainer = recipe.trainer(&config)?;
    let mut observer = Observer { reporter, exception: None };
    let init = recipe.init.as_ref().map(|tagger| tagger.model());
    let corpus = observer
        .read(py, recipe.threads, || data.read(|options| config.training_options(options, init)))?;

    let found = py.detach(|| trainer.cross_validate(&corpus, folds, |event| observer.see(event)));
    observer.raise_any_exception()?;
    let found = found.map_err(raise)?.expect("only an exception interrupts");
    Ok(crate::plain(py, &found)?.unbind())
}

impl Recipe<'_> {
    fn config(&self) -> bilstm_crf::Result<Config> {
        let mut config = match (&self.preset, &self.config_file, &self.config_text) {
            (Some(name), ..) => Config::preset(name)?,
            (_, Some(path), _) => Config::from_file(path)?,
            (.., Some(text)) => Config::from_toml(text)?,
            _ => Config::default(),
        };
        for (key, value) in &self.settings {
            config.set(key, value)?;
        }
        Ok(config)
    }

    fn trainer(&self, config: &Config) -> PyResult<Trainer> {
        let device: Device = parse(&self.device)?;
        let trainer = Trainer::new(config.clone()).device(device).threads(self.threads);
        Ok(match &self.init {
            Some(tagger) => trainer.init(tagger.model().clone()),
            None => trainer,
        })
    }
}

/// Passes events on to Python's reporter, and stops the run at an exception or Ctrl-C.
struct Observer {
    reporter: Py<PyAny>,
    exception: Option<PyErr>,
}

impl Observer {
    fn read(
        &self,
        py: Python,
        threads: usize,
        read: impl FnOnce() -> bilstm_crf::Result<Corpus> + Send,
    ) -> PyResult<Corpus> {
        let corpus = pool::run(py, threads, read)?.map_err(raise)?;
        for warning in corpus.warnings() {
            self.warn(py, warning)?;
        }
        Ok(corpus)
    }

    fn see(&mut self, event: &Event) -> ControlFlow<()> {
        if self.exception.is_none() {
            self.exception = Python::attach(|py| self.pass_on(py, event)).err();
        }
        if self.exception.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn pass_on(&self, py: Python, event: &Event) -> PyResult<()> {
        py.check_signals()?;
        let reporter = self.reporter.bind(py);
        match event {
            Event::Note(text) => reporter.call_method1("note", (with_keywords(text),))?,
            Event::Work(work) => {
                reporter.call_method1("work", (&work.description, work.fraction))?
            }
            Event::Epoch(e) => reporter.call_method1(
                "epoch",
                (e.number, e.loss, e.dev_score, e.dev_loss, e.seconds, e.best, e.improved),
            )?,
            Event::Warning(text) => return self.warn(py, text),
            _ => return Ok(()),
        };
        Ok(())
    }

    fn warn(&self, py: Python, message: &str) -> PyResult<()> {
        self.reporter.call_method1(py, "warning", (with_keywords(message),))?;
        Ok(())
    }

    fn raise_any_exception(&mut self) -> PyResult<()> {
        self.exception.take().map_or(Ok(()), Err)
    }
}
