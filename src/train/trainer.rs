//! The way in: from settings and data to a model.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::checkpoint::{self, Checkpoint};
use super::cross_validation::{self, CrossValidation};
use super::data::TrainingData;
use super::distillation::{is_store, student_config};
use super::plan::Plan;
use super::setup::Setup;
use super::stages::{Context, Run};
use super::training::{Ending, Training};
use crate::config::Config;
use crate::control::{Control, Event};
use crate::corpus::Corpus;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::formats::ReadOptions;
use crate::model::Model;
use crate::threads::Threads;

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
/// let training = trainer.fit(&corpus, None, |event| match event {
///     Event::Epoch(epoch) if epoch.number == 3 => ControlFlow::Break(()),
///     _ => ControlFlow::Continue(()),
/// })?;
/// assert_eq!(training.epochs.len(), 3);
/// assert_eq!(training.model.unwrap().labels(), ["NOUN", "VERB"]);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Trainer {
    pub(crate) setup: Setup,
}

impl Trainer {
    /// A trainer with these settings.
    pub fn new(config: Config) -> Self {
        Self { setup: Setup { config, ..Setup::default() } }
    }

    /// Sets where the network runs.
    #[must_use]
    pub fn device(mut self, device: Device) -> Self {
        self.setup.device = device;
        self
    }

    /// Works on so many threads of its own, and not on rayon's current pool.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.setup.threads = Some(threads);
        self
    }

    /// Starts from this model, whose vocabularies and labels grow to suit the data. Its layers
    /// cannot change. It keeps finding the types that the data never marks, unless `training.unmarked`
    /// is `outside`.
    #[must_use]
    pub fn init(mut self, model: Model) -> Self {
        self.setup.init = Some(model);
        self
    }

    /// Distils this model: the new one takes its tokenizer and tags, and learns its probabilities
    /// wherever the gold labels leave them open.
    ///
    /// # Example
    ///
    /// ```no_run
    /// use bilstm_crf::{Model, ReadOptions, Trainer};
    ///
    /// let trainer = Trainer::default().teacher(Model::load("slow.model")?).unlabelled("news/");
    /// let (train, _) = trainer.read(&["train.conll"], None, &ReadOptions::default())?;
    /// trainer.train(&train, None)?.save("fast.model")?;
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    #[must_use]
    pub fn teacher(mut self, model: Model) -> Self {
        self.setup.teacher = Some(model);
        self
    }

    /// Adds raw text for the [`teacher`](Self::teacher) to label, or for the model to
    /// [start from](Self::init) to rehearse on: a file, gzipped or not, or all the files under a folder.
    /// A line is a document, and so is the `text` of a `.jsonl` record.
    #[must_use]
    pub fn unlabelled(mut self, path: impl Into<PathBuf>) -> Self {
        self.setup.unlabelled.push(path.into());
        self
    }

    /// Names the encoding of the [`unlabelled`](Self::unlabelled) text, if it is not UTF-8.
    #[must_use]
    pub fn unlabelled_encoding(mut self, encoding: impl Into<String>) -> Self {
        self.setup.unlabelled_encoding = Some(encoding.into());
        self
    }

    /// Saves the run to this file between epochs, and when it is interrupted. If the file holds
    /// another run, this one is saved beside it until it has ended. Call
    /// [`remove_checkpoint`](Self::remove_checkpoint) once the model is safe.
    #[must_use]
    pub fn checkpoint(mut self, path: impl Into<PathBuf>) -> Self {
        self.setup.checkpoint = Some(path.into());
        self
    }

    /// Whether to go on from the [`checkpoint`](Self::checkpoint), if that file exists. The run
    /// then keeps the settings that it was started with.
    #[must_use]
    pub fn resume(mut self, resume: bool) -> Self {
        self.setup.resume = resume;
        self
    }

    /// Whether the [`checkpoint`](Self::checkpoint) may replace a file of another kind.
    #[must_use]
    pub fn force(mut self, force: bool) -> Self {
        self.setup.force = force;
        self
    }

    /// Reads training files and any dev file, as this trainer needs them cut.
    ///
    /// # Errors
    ///
    /// As for [`Corpus::read`].
    pub fn read(
        &self,
        train: &[impl AsRef<Path>],
        dev: Option<&Path>,
        options: &ReadOptions,
    ) -> Result<(Corpus, Option<Corpus>)> {
        let train = Corpus::read_all(train, &self.training_options(options.clone()))?;
        let dev = dev.map(|path| Corpus::read(path, &self.dev_options(options.clone(), &train)));
        Ok((train, dev.transpose()?))
    }

    /// `options`, set to read the training data.
    pub(crate) fn training_options(&self, options: ReadOptions) -> ReadOptions {
        match self.setup.predecessor() {
            Some(model) => {
                self.with_settings(options).for_model(model.task(), model.text_rules(), false)
            }
            None => self.with_settings(options),
        }
    }

    /// `options`, set to read the dev set that goes with `train`.
    pub(crate) fn dev_options(&self, options: ReadOptions, train: &Corpus) -> ReadOptions {
        match self.setup.predecessor() {
            Some(model) => model.test_options(self.with_settings(options)),
            None => self.with_settings(options).like(train),
        }
    }

    fn with_settings(&self, mut options: ReadOptions) -> ReadOptions {
        options.task = self.setup.config.task().or(options.task);
        options.tokenizer = self.setup.config.tokenizer().or(options.tokenizer);
        // A run that is resumed must cut its texts as it did when it began.
        let resumed = self.setup.checkpoint.as_deref().filter(|_| self.setup.resume);
        let saved = resumed.and_then(checkpoint::saved_config);
        options.literal_text = !saved.as_ref().unwrap_or(&self.setup.config).is_robust();
        options
    }

    /// Trains a model, with no word of its progress.
    ///
    /// # Errors
    ///
    /// As for [`fit`](Self::fit), and if training diverges in any epoch.
    pub fn train(&self, train: &Corpus, dev: Option<&Corpus>) -> Result<Model> {
        let training = self.fit(train, dev, |_| ControlFlow::Continue(()))?;
        match training.ending {
            Ending::Diverged(advice) => Err(Error::Diverged(advice)),
            _ => Ok(training.model.expect("nothing interrupted it")),
        }
    }

    /// Trains on `train`, and keeps the epoch that does best on `dev`. With no `dev`, a tenth of the
    /// documents is held out; a small corpus is then trained on again, whole. `observe` is called on
    /// this thread several times a second, and may interrupt.
    ///
    /// # Errors
    ///
    /// If the settings or the teacher do not suit the data, a file that they name cannot be read,
    /// the device fails, the checkpoint is of another run or cannot be written, or the first epoch
    /// diverges.
    pub fn fit(
        &self,
        train: &Corpus,
        dev: Option<&Corpus>,
        mut observe: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Result<Training> {
        let setup = &self.setup;
        setup.check(train, dev)?;
        let given = match &setup.teacher {
            Some(teacher) => student_config(&setup.config, teacher)?,
            None => setup.config.clone(),
        };
        let threads = self.own_threads()?;
        let mut checkpoint = Checkpoint::open(setup, &given, train, dev)?;
        let (config, data, plan) = match checkpoint.resumed() {
            Some((config, plan)) => {
                (config.clone(), TrainingData::cut(setup, train, plan.splits_words), plan.clone())
            }
            None => {
                let data = TrainingData::new(setup, &given, train);
                let plan = threads.run(|| Plan::new(setup, &given, &data, &data.all(), dev))?;
                (given, data, plan)
            }
        };

        let mut context = Context::new(setup, &data, &threads, Control(&mut observe));
        let outcome = checkpoint.explain_start(setup, &mut context.control).and_then(|()| {
            Run::new(&mut context, &mut checkpoint, plan, &config, &data.all(), dev)?.complete()
        });
        let training = unless_interrupted(outcome)?.unwrap_or_default();
        Ok(Training { checkpoint: checkpoint.close(&training.ending), ..training })
    }

    /// Splits `corpus` into so many folds of its [blocks](Corpus::blocks), and scores each with a model that was
    /// trained on the others. It gives `None` if `observe` interrupts, and writes no checkpoint.
    ///
    /// # Errors
    ///
    /// As for [`train`](Self::train); if there are fewer documents, or distinct sentences, than folds; and with a teacher,
    /// which may have seen every fold.
    ///
    /// # Example
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// use bilstm_crf::{Corpus, ReadOptions, Trainer};
    ///
    /// let drinks = ["Tea", "Milk", "Soup", "Rum", "Gin", "Ale"];
    /// let pairs = drinks.map(|drink| ([drink, "cools"], ["NOUN", "VERB"]));
    /// let corpus = Corpus::from_pairs(pairs, &ReadOptions::default())?;
    /// let found = Trainer::default().cross_validate(&corpus, 2, |_| ControlFlow::Continue(()))?;
    /// assert_eq!(found.unwrap().mean, 1.0);
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn cross_validate(
        &self,
        corpus: &Corpus,
        folds: usize,
        mut observe: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Result<Option<CrossValidation>> {
        if self.setup.teacher.is_some() {
            let message = "cross-validation cannot take a teacher, which may have seen every fold";
            return Err(Error::config(message));
        }
        let setup = Setup { checkpoint: None, resume: false, ..self.setup.clone() };
        setup.check(corpus, None)?;
        let (data, threads) =
            (TrainingData::new(&setup, &setup.config, corpus), self.own_threads()?);
        let context = Context::new(&setup, &data, &threads, Control(&mut observe));
        unless_interrupted(cross_validation::cross_validate(context, folds))
    }

    pub(crate) fn own_threads(&self) -> Result<Threads> {
        self.setup.threads.map_or_else(|| Ok(Threads::default()), Threads::new)
    }

    /// Removes the [`checkpoint`](Self::checkpoint), and the teacher's labels beside it.
    pub fn remove_checkpoint(&self) {
        let Some(path) = &self.setup.checkpoint else { return };
        let mut files = checkpoint::existing(path);
        let is_ours = |file: &PathBuf| {
            is_store(file) || fs::symlink_metadata(file).is_ok_and(|file| file.len() == 0)
        };
        files.extend(self.setup.predecessor().and(self.setup.labels_file()).filter(is_ours));
        for file in files {
            // One that has to stay does no harm.
            let _ = fs::remove_file(file);
        }
    }
}

fn unless_interrupted<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Interrupted) => Ok(None),
        other => other.map(Some),
    }
}
