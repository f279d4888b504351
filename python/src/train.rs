//! Training.

use std::ops::ControlFlow;
use std::path::PathBuf;

use bilstm_crf::{Config, Corpus, Device, Ending, Event, Model, ReadOptions, Trainer};
use pyo3::prelude::*;

use crate::data::Source;
use crate::tagger::Tagger;
use crate::{parse, raise};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options<'py> {
    preset: Option<String>,
    config: Option<PathBuf>,
    settings: Vec<(String, String)>,
    init: Option<PyRef<'py, Tagger>>,
    checkpoint: Option<PathBuf>,
    resume: bool,
    threads: usize,
    device: String,
}

/// `report` is called with a kind of event and its text or figures.
#[pyfunction]
pub fn train(
    py: Python,
    data: &Source,
    dev: Option<&Source>,
    options: Options,
    report: Py<PyAny>,
) -> PyResult<Tagger> {
    let (config, device): (_, Device) = (options.config().map_err(raise)?, parse(&options.device)?);
    let init = options.init.map(|tagger| tagger.model().clone());
    let (train, dev) = py.detach(|| read(data, dev, &config, init.as_ref())).map_err(raise)?;
    for warning in [&train].into_iter().chain(&dev).flat_map(Corpus::warnings) {
        report.call1(py, ("warning", warning))?;
    }

    let trainer =
        Trainer::new(config).device(device).threads(options.threads).resume(options.resume);
    let trainer = options
        .checkpoint
        .into_iter()
        .fold(init.into_iter().fold(trainer, Trainer::init), Trainer::checkpoint);
    let mut outcome = Ok(());
    let observe = |event: &Event| {
        outcome = Python::attach(|py| pass_on(py, event, &report));
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let training = py.detach(|| trainer.fit(&train, dev.as_ref(), observe)).map_err(raise)?;
    outcome?;
    if let Ending::Diverged(advice) = training.ending {
        report.call1(py, ("warning", advice))?;
    }
    Tagger::of(py, training.model.expect("only an exception interrupts"), device)
}

impl Options<'_> {
    fn config(&self) -> bilstm_crf::Result<Config> {
        let mut config = match (&self.preset, &self.config) {
            (Some(name), _) => Config::preset(name)?,
            (_, Some(path)) => Config::from_file(path)?,
            _ => Config::default(),
        };
        self.settings.iter().try_for_each(|(key, value)| config.set(key, value))?;
        Ok(config)
    }
}

fn read(
    data: &Source,
    dev: Option<&Source>,
    config: &Config,
    init: Option<&Model>,
) -> bilstm_crf::Result<(Corpus, Option<Corpus>)> {
    let train = data.read(|options| config.training_options(options, init))?;
    let like_train = |options: ReadOptions| config.dev_options(options, init, &train);
    let dev = dev.map(|dev| dev.read(like_train)).transpose()?;
    Ok((train, dev))
}

/// This is also where Ctrl-C becomes an exception.
fn pass_on(py: Python, event: &Event, report: &Py<PyAny>) -> PyResult<()> {
    py.check_signals()?;
    match event {
        Event::Note(text) => report.call1(py, ("note", text)).map(drop),
        Event::Warning(text) => report.call1(py, ("warning", text)).map(drop),
        Event::Epoch(e) => report
            .call1(py, ("epoch", (e.number, e.loss, e.dev_score, e.dev_loss, e.seconds, e.best)))
            .map(drop),
        _ => Ok(()),
    }
}
