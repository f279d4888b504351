//! The way in: from settings and data to a run, and from its end to a model.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use super::batches::Examples;
use super::calibration::fit_temperature;
use super::checkpoint::{Checkpoint, Saved};
use super::introduction::introduction;
use super::run::{Dev, Run};
use super::{Ending, Event, Training};
use crate::config::settings::{self, OptimizerKind};
use crate::cuda::Stream;
use crate::cuda::engine::GpuEngine;
use crate::model::Architecture;
use crate::model::cpu_engine::CpuEngine;
use crate::model::engine::{Engine, Optimizer, Rule, State};
use crate::text::TextRules;
use crate::threads::Threads;
use crate::{Config, Corpus, Device, Error, Model, Result};

/// The longest sentence to train on: all its activations are held at once.
const MAX_SENTENCE_TOKENS: usize = 65_536;

/// Fits models to labelled sentences.
///
/// On one machine and device, the same data, settings and seed give the same model, byte for byte,
/// on any number of threads and however often training was stopped and resumed.
///
/// # Example
///
/// ```
/// use std::ops::ControlFlow;
///
/// use bilstm_crf::{Config, Corpus, Event, ReadOptions, Trainer};
///
/// let pairs = [(["Tea", "cools"], ["NOUN", "VERB"]), (["Stir", "tea"], ["VERB", "NOUN"])];
/// let corpus = Corpus::from_pairs(pairs, &ReadOptions::default())?;
/// let trainer = Trainer::new(Config::preset("plain")?).threads(1);
/// let training = trainer.fit(&corpus, Some(&corpus), |event| match event {
///     Event::Epoch(epoch) if epoch.number == 3 => ControlFlow::Break(()),
///     _ => ControlFlow::Continue(()),
/// })?;
/// assert_eq!(training.epochs.len(), 3);
/// assert_eq!(training.model.unwrap().labels(), ["NOUN", "VERB"]);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Trainer {
    config: Config,
    device: Device,
    threads: Option<usize>,
    init: Option<Model>,
    checkpoint: Option<PathBuf>,
    resume: bool,
}

impl Trainer {
    /// A trainer with these settings.
    pub fn new(config: Config) -> Self {
        Self { config, ..Self::default() }
    }

    /// Sets where the network runs.
    #[must_use]
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Works on so many threads of its own, and not on rayon's current pool.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Starts from this model, whose vocabularies and labels grow to suit the data. Its layers
    /// cannot change.
    #[must_use]
    pub fn init(self, model: Model) -> Self {
        Self { init: Some(model), ..self }
    }

    /// Saves the run to this file between epochs, and when it is interrupted. Remove the file once
    /// the model is safe.
    #[must_use]
    pub fn checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), ..self }
    }

    /// Whether to go on from the [`checkpoint`](Self::checkpoint), if that file exists.
    #[must_use]
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// Trains on `train`, and keeps the epoch that does best on `dev`, or else on sentences that
    /// are held out. `observe` is called on this thread several times a second, and may interrupt.
    ///
    /// # Errors
    ///
    /// If the settings do not suit the data, a file that they name cannot be read, the device
    /// fails, the checkpoint is of another run or cannot be written, or the first epoch diverges.
    pub fn fit(
        &self,
        train: &Corpus,
        dev: Option<&Corpus>,
        mut observe: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Result<Training> {
        let threads = self.threads.map(Threads::new).transpose()?.unwrap_or_default();
        if self.device == Device::Cuda {
            Stream::new()?.load_blas()?;
        }
        [train].into_iter().chain(dev).try_for_each(check_sentences)?;
        let (config, rules) = self.resolve(train)?;
        let settings = config.settings().training;
        let (rest, held_out) = (dev.is_none() && settings.hold_out > 0.0)
            .then(|| train.hold_out(settings.hold_out, settings.seed))
            .filter(|(_, drawn)| !drawn.sentences().is_empty())
            .unzip();
        let (train, dev) = (rest.as_ref().unwrap_or(train), dev.or(held_out.as_ref()));

        let (first, fitted) = threads.run(|| match &self.init {
            Some(model) => model.grown(config, train),
            None => Model::untrained(config, rules, train),
        })?;
        [train].into_iter().chain(dev).try_for_each(|corpus| first.check_corpus(corpus))?;
        let mut events = introduction(&first, &fitted, train, dev, held_out.is_some());
        let checkpoint =
            self.checkpoint.as_ref().map(|path| Checkpoint::new(path, &first, train, dev));
        let optimizer = optimizer(&settings);
        let saved = checkpoint.as_ref().map(|file| self.take_up(file, optimizer.rule, &mut events));
        let Model { spec, weights, .. } = first;
        let Saved { position, state, best } =
            saved.transpose()?.flatten().unwrap_or_else(move || {
                let state = State { weights: Arc::unwrap_or_clone(weights), moments: Vec::new() };
                Saved { state, ..Saved::default() }
            });

        let mut run = threads.run(|| {
            self.engine(&spec.architecture, optimizer, state).map(|engine| Run {
                spec: &spec,
                engine,
                train: Examples::new(&spec, train),
                unknown_rates: fitted.unknown_rates,
                dev: dev.map(|dev| Dev::new(Examples::new(&spec, dev))),
                checkpoint,
                position,
                best,
            })
        })?;
        let ending = match events.iter().try_for_each(&mut observe) {
            ControlFlow::Continue(()) => run.finish(&threads, |event| observe(&event))?,
            ControlFlow::Break(()) => Ending::Interrupted,
        };
        let (best, epochs) = (run.best.take(), std::mem::take(&mut run.position.epochs));
        drop(run);

        let mut model = best.map(|best| Model { spec, weights: Arc::new(best), temperature: 1.0 });
        match (&mut model, dev, &ending) {
            (None, _, Ending::Diverged(advice)) => return Err(Error::Diverged(advice.clone())),
            (Some(model), Some(dev), _) => {
                model.temperature = threads.run(|| fit_temperature(model, dev))?
            }
            _ => {}
        }
        Ok(Training { model, epochs, ending, held_out })
    }

    /// A value for every setting, and the way to cut text.
    fn resolve(&self, train: &Corpus) -> Result<(Config, TextRules)> {
        if let Some(task) = self.config.task().filter(|&task| task != train.task()) {
            let (name, found) = (train.name(), train.task());
            return Err(Error::Config(format!(
                "the task is set to {task}, but {name} was read as {found}"
            )));
        }
        Ok(match &self.init {
            Some(model) => {
                (self.config.resolve_from(model.config(), train)?, model.text_rules().clone())
            }
            None => {
                let rules = TextRules::fit(train, self.config.tokenizer());
                (self.config.resolve(train, rules.tokenizer()), rules)
            }
        })
    }

    /// The run to go on from, if there is one and it is wanted.
    fn take_up(
        &self,
        file: &Checkpoint,
        rule: Rule,
        events: &mut Vec<Event>,
    ) -> Result<Option<Saved>> {
        file.check_writable()?;
        let (name, exists) = (file.path.display(), file.path.exists());
        if !(self.resume && exists) {
            let unused = format!("starting afresh, though --resume would go on from {name}");
            events.extend(exists.then_some(Event::Warning(unused)));
            let missing = format!("there is no {name} yet, so training starts from the beginning");
            events.extend(self.resume.then_some(Event::Note(missing)));
            return Ok(None);
        }
        let saved = file.load(rule)?;
        let epoch = saved.position.epochs.len() + 1;
        events.push(Event::Note(format!("going on from {name}, in epoch {epoch}")));
        Ok(Some(saved))
    }

    fn engine(
        &self,
        architecture: &Architecture,
        optimizer: Optimizer,
        state: State,
    ) -> Result<Box<dyn Engine>> {
        Ok(match self.device {
            Device::Cpu => Box::new(CpuEngine::new(architecture, optimizer, state)),
            Device::Cuda => Box::new(GpuEngine::new(architecture, optimizer, state)?),
        })
    }
}

fn check_sentences(corpus: &Corpus) -> Result<()> {
    let refuse = |line, message| Err(Error::Data { file: corpus.name().to_owned(), line, message });
    match corpus.sentences().iter().find(|sentence| sentence.len() > MAX_SENTENCE_TOKENS) {
        None if corpus.sentences().is_empty() => {
            refuse(None, "there are no sentences in it".into())
        }
        None => Ok(()),
        Some(long) => refuse(
            Some(long.line()),
            format!(
                "this sentence has {} tokens, and the limit in training is {MAX_SENTENCE_TOKENS}; \
                 are the breaks between sentences missing?",
                long.len()
            ),
        ),
    }
}

fn optimizer(settings: &settings::Training) -> Optimizer {
    let rule = match settings.optimizer {
        OptimizerKind::Adam => Rule::ADAM,
        OptimizerKind::Sgd => Rule::Sgd { momentum: settings.momentum },
    };
    Optimizer { rule, clip: settings.clip, decay: settings.weight_decay }
}
