//! The way in: from settings and data to a model.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::checkpoint;
use super::cross_validation::{self, CrossValidation};
use super::data::TrainingData;
use super::distillation::is_store;
use super::pipeline::{self, with_encoder};
use super::raw_files::RawFiles;
use super::run::{unless_interrupted, with_nesting, with_open_types};
use super::setup::{DICTIONARY_TRIAL, Setup, TEACHER_RUN};
use super::stages::Context;
use super::training::{Ending, Training};
use crate::config::Config;
use crate::control::{Control, Event};
use crate::corpus::Corpus;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::formats::ReadOptions;
use crate::io::output::OutputKind;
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
    /// wherever the gold labels leave them open. With [`unlabelled`](Self::unlabelled) text it needs no
    /// labels: train on [`Corpus::default`].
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
    ///
    /// If the settings name a transformer, a teacher is first trained with that, and the model that
    /// training gives is its student, which has none.
    ///
    /// # Example
    ///
    /// ```no_run
    /// use bilstm_crf::{Config, ReadOptions, Trainer};
    ///
    /// let mut config = Config::default();
    /// config.set("transformer.path", "auto")?;
    /// let trainer = Trainer::new(config).unlabelled("texts/").quantize(true);
    /// let (train, _) = trainer.read(&["notes.jsonl"], None, &ReadOptions::default())?;
    /// trainer.train(&train, None)?.save("fast.model")?;
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    #[must_use]
    pub fn unlabelled(mut self, path: impl Into<PathBuf>) -> Self {
        self.setup.unlabelled.push(path.into());
        self
    }

    /// Adds a file of names, each with its label, whose matches in the [`unlabelled`](Self::unlabelled)
    /// text are learnt from. That needs no labels: train on [`Corpus::default`]. The model finds names
    /// that the list lacks, and stores the list to fill its own gaps.
    #[must_use]
    pub fn dictionary(mut self, path: impl Into<PathBuf>) -> Self {
        self.setup.dictionaries.push(path.into());
        self
    }

    /// Saves the teacher to this file as soon as there is one. [`Training::teacher`] has it too.
    #[must_use]
    pub fn save_teacher(mut self, path: impl Into<PathBuf>) -> Self {
        self.setup.save_teacher = Some(path.into());
        self
    }

    /// Whether the model is [quantized](Model::quantize) in the end, and is scored so.
    #[must_use]
    pub fn quantize(mut self, quantize: bool) -> Self {
        self.setup.quantize = quantize;
        self
    }

    /// Names the encoding of the [`unlabelled`](Self::unlabelled) text and any dictionary, if it is not UTF-8.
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
        let train = match train {
            [] => Corpus::default(),
            files => Corpus::read_all(files, &self.training_options(options.clone()))?,
        };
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
            None if train.sentences().is_empty() => self.with_settings(options),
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
        let mut setup = self.setup.clone();
        setup.check(train, dev)?;
        if let Some(path) = &self.setup.save_teacher {
            let mut inputs = setup.input_files();
            inputs.extend([train].into_iter().chain(dev).flat_map(Corpus::files));
            OutputKind::Model.check(path, inputs, setup.force)?;
            setup.in_use.push(path.clone());
        }
        pipeline::train(&setup, (train, dev), &self.own_threads()?, &mut Control(&mut observe))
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
        let setup = Setup { checkpoint: None, resume: false, ..self.setup.clone() };
        if setup.teacher.is_some() || setup.trains_teacher() || !setup.dictionaries.is_empty() {
            let message = "cross-validation cannot take a teacher, which may have seen every fold, \
                           nor a dictionary";
            return Err(Error::config(message));
        }
        setup.check(corpus, None)?;
        let (threads, mut control) = (self.own_threads()?, Control(&mut observe));
        let validate = || {
            let setup = with_encoder(
                &with_nesting(&setup, corpus)?,
                corpus,
                &Default::default(),
                &mut control,
            )?;
            let raw =
                RawFiles::open(&setup.unlabelled, setup.unlabelled_encoding.clone(), &mut control)?;
            let corpus = with_open_types(&setup, setup.config.settings().training.unmarked, corpus);
            let data = TrainingData::new(&setup, &setup.config, &corpus);
            cross_validation::cross_validate(
                Context::new(&setup, &data, &raw, &threads, control),
                folds,
            )
        };
        unless_interrupted(validate())
    }

    pub(crate) fn own_threads(&self) -> Result<Threads> {
        self.setup.threads.map_or_else(|| Ok(Threads::default()), Threads::new)
    }

    /// Removes the [`checkpoint`](Self::checkpoint), and a teacher's own run and labels beside it.
    pub fn remove_checkpoint(&self) {
        let Some(path) = &self.setup.checkpoint else { return };
        let mut files = checkpoint::existing(path);
        for suffix in [TEACHER_RUN, DICTIONARY_TRIAL] {
            files.extend(
                self.setup
                    .before(suffix)
                    .checkpoint
                    .iter()
                    .flat_map(|own| checkpoint::existing(own)),
            );
        }
        let has_labels = self.setup.predecessor().is_some() || self.setup.trains_teacher();
        let is_ours = |file: &PathBuf| {
            is_store(file) || fs::symlink_metadata(file).is_ok_and(|file| file.len() == 0)
        };
        files.extend(self.setup.labels_file().filter(|file| has_labels && is_ours(file)));
        for file in files {
            // One that has to stay does no harm.
            let _ = fs::remove_file(file);
        }
    }
}
