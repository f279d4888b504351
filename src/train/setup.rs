//! What a trainer has been told, and the checks of it that come before any work.

use std::path::{Path, PathBuf};

use crate::corpus::Corpus;
use crate::io::output::with_suffix;
use crate::{Config, Device, Error, Model, Result};

/// The longest sentence to train on: all its activations are held at once.
const MAX_SENTENCE_TOKENS: usize = 65_536;

#[derive(Clone, Debug, Default)]
pub(super) struct Setup {
    pub config: Config,
    pub device: Device,
    pub threads: Option<usize>,
    pub init: Option<Model>,
    pub teacher: Option<Model>,
    pub unlabelled: Vec<PathBuf>,
    pub unlabelled_encoding: Option<String>,
    pub checkpoint: Option<PathBuf>,
    pub resume: bool,
    pub force: bool,
}

impl Setup {
    /// The model whose task and text rules the new one takes over.
    pub fn predecessor(&self) -> Option<&Model> {
        self.init.as_ref().or(self.teacher.as_ref())
    }

    /// Where the teacher's labels wait for a stopped run.
    pub fn lessons_file(&self) -> Option<PathBuf> {
        self.checkpoint.as_ref().map(|path| with_suffix(path, "teacher"))
    }

    /// The files that training reads, but for the corpora.
    pub fn input_files(&self) -> Vec<PathBuf> {
        let settings = self.config.settings();
        let named = [settings.vectors.path, settings.transformer.path];
        let paths = named.into_iter().chain(settings.gazetteers.paths);
        let mut files: Vec<_> = paths.filter(|path| !path.is_empty()).map(PathBuf::from).collect();
        files.extend_from_slice(&self.unlabelled);
        files
    }

    pub fn check(&self, train: &Corpus, dev: Option<&Corpus>) -> Result<()> {
        let refuse = |message: &str| Err(Error::config(message));
        if self.resume && self.checkpoint.is_none() {
            return refuse("there is nothing to resume, as no checkpoint file is named");
        }
        if self.teacher.is_none() && !self.unlabelled.is_empty() {
            return refuse("unlabelled text needs a model to label it: give --teacher MODEL");
        }
        if self.teacher.is_some() && self.init.is_some() {
            return refuse(
                "a student starts from its teacher's tags: give --teacher, or --init, not both",
            );
        }
        if self.teacher.is_some() && self.config.settings().has_transformer() {
            return refuse("a student has no transformer: train the teacher with it instead");
        }
        if let Some(task) = self.config.task().filter(|&task| task != train.task()) {
            let (name, found) = (train.name(), train.task());
            return refuse(&format!("the task is set to {task}, but {name} was read as {found}"));
        }
        crate::cuda::check_device(self.device)?;
        check_sentences(train)?;
        dev.map_or(Ok(()), check_sentences)
    }

    /// Finds out now, and not after the first epoch, whether a checkpoint can be written there.
    pub fn check_checkpoint(
        &self,
        path: &Path,
        train: &Corpus,
        dev: Option<&Corpus>,
    ) -> Result<()> {
        let mut inputs = self.input_files();
        inputs.push(train.name().into());
        inputs.extend(dev.map(|dev| dev.name().into()));
        crate::OutputKind::Checkpoint.check(path, inputs, self.force)
    }
}

fn check_sentences(corpus: &Corpus) -> Result<()> {
    if corpus.sentences().is_empty() {
        return Err(Error::data(corpus.name(), None, "there are no sentences in it"));
    }
    match corpus.sentences().iter().find(|sentence| sentence.len() > MAX_SENTENCE_TOKENS) {
        Some(long) => {
            let message = format!(
                "this sentence has {} tokens, and the limit in training is {MAX_SENTENCE_TOKENS}; \
                 are the breaks between sentences missing?",
                long.len()
            );
            Err(Error::data(corpus.name(), Some(long.line()), message))
        }
        None => Ok(()),
    }
}
