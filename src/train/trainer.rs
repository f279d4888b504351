//! The way in: from settings and data to a model.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::cross_validation::{self, CrossValidation};
use super::pipeline::Pipeline;
use super::setup::Setup;
use super::training::{Ending, Training};
use crate::control::Control;
use crate::control::Event;
use crate::{Config, Corpus, Device, Error, Model, ReadOptions, Result};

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
    setup: Setup,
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
    /// cannot change.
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

    /// Adds raw text for the [`teacher`](Self::teacher) to label: a file, gzipped or not, or all
    /// the files under a folder. A line is a document, and so is the `text` of a `.jsonl` record.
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

    /// The files that the settings and the unlabelled text name, which no output should replace.
    pub fn input_files(&self) -> Vec<PathBuf> {
        self.setup.input_files()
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
        let config = &self.setup.config;
        let predecessor = self.setup.predecessor();
        let train =
            Corpus::read_all(train, &config.training_options(options.clone(), predecessor))?;
        let dev = match dev {
            Some(path) => {
                Some(Corpus::read(path, &config.dev_options(options.clone(), predecessor, &train))?)
            }
            None => None,
        };
        Ok((train, dev))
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
    /// sentences is held out; a small corpus is then trained on again, whole. `observe` is called on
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
        self.setup.check(train, dev)?;
        let mut pipeline = Pipeline::new(&self.setup, Control(&mut observe))?;
        let outcome = pipeline.open_checkpoint(train, dev).and_then(|()| {
            let mut data = pipeline.prepare(train);
            let sentences = Vec::from_iter(0..train.sentences().len());
            pipeline.fit(&mut data, &sentences, dev, false)
        });
        match outcome {
            Ok(training) => Ok(training),
            Err(Error::Interrupted) => {
                let mut training = Training::new(None, Vec::new(), Ending::Interrupted);
                training.checkpoint = pipeline.written_checkpoint();
                Ok(training)
            }
            Err(error) => Err(error),
        }
    }

    /// Splits `corpus` into so many folds of whole documents, and scores each with a model that was
    /// trained on the others. It gives `None` if `observe` interrupts, and writes no checkpoint.
    ///
    /// # Errors
    ///
    /// As for [`train`](Self::train); if there are fewer documents than folds; and with a teacher,
    /// which may have seen every fold.
    ///
    /// # Example
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// use bilstm_crf::{Corpus, ReadOptions, Trainer};
    ///
    /// let pairs = [(["Tea", "cools"], ["NOUN", "VERB"]); 6];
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
        let mut pipeline = Pipeline::new(&setup, Control(&mut observe))?;
        let mut data = pipeline.prepare(corpus);
        match cross_validation::cross_validate(&mut pipeline, &mut data, folds, setup.device) {
            Ok(found) => Ok(Some(found)),
            Err(Error::Interrupted) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Removes the [`checkpoint`](Self::checkpoint), and the teacher's labels beside it.
    pub fn remove_checkpoint(&self) {
        let Some(path) = &self.setup.checkpoint else { return };
        let mut files = super::checkpoint::existing_files(path);
        if self.setup.teacher.is_some() {
            files.extend(self.setup.lessons_file());
        }
        for file in files {
            // One that has to stay does no harm.
            let _ = fs::remove_file(file);
        }
    }
}
