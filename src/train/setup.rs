//! What a trainer has been told, and the checks of it that come before any work.

use std::path::{Path, PathBuf};

use super::distillation::is_store;
use crate::config::Config;
use crate::corpus::Corpus;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::io::output::{OutputKind, check_place, foreign_file, with_suffix};
use crate::message::{Advice, message};
use crate::model::Model;
use crate::tags::Nesting;

/// The longest sentence to train on: all its activations are held at once.
const MAX_SENTENCE_TOKENS: usize = 65_536;

#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {
    pub config: Config,
    pub device: Device,
    pub threads: Option<usize>,
    pub init: Option<Model>,
    pub teacher: Option<Model>,
    pub unlabelled: Vec<PathBuf>,
    pub unlabelled_encoding: Option<String>,
    pub dictionaries: Vec<PathBuf>,
    pub save_teacher: Option<PathBuf>,
    pub quantize: bool,
    pub checkpoint: Option<PathBuf>,
    pub resume: bool,
    pub force: bool,
    /// Files that the caller has read or will write, and that the run's own must not replace.
    pub in_use: Vec<PathBuf>,

    // The rest is not the caller's to say.
    /// How the spans of the data overlap.
    pub nesting: Nesting,
    /// Whether the held-out sentences were set aside before this run, and whether they are its dev set.
    pub is_split: bool,
    pub dev_is_held_out: bool,
    /// Whether another run follows, so that the checkpoint must hold the finished one.
    pub is_followed: bool,
}

/// What the checkpoints of the runs before the last add to the name of its own.
pub(super) const TEACHER_RUN: &str = "teacher-run";
pub(super) const DICTIONARY_TRIAL: &str = "dictionary-trial";

impl Setup {
    /// The model whose task and text rules the new one takes over.
    pub fn predecessor(&self) -> Option<&Model> {
        self.init.as_ref().or(self.teacher.as_ref())
    }

    /// Whether a model with a transformer is trained first, to teach the one that is asked for.
    pub fn trains_teacher(&self) -> bool {
        let has_transformer = self.config.settings().has_transformer();
        has_transformer && self.predecessor().is_none() && !self.unlabelled.is_empty()
    }

    /// For a run that comes before this one, and whose checkpoint has this `suffix`.
    pub fn before(&self, suffix: &str) -> Self {
        let checkpoint = self.checkpoint.as_ref().map(|path| with_suffix(path, suffix));
        Self { checkpoint, is_followed: true, ..self.clone() }
    }

    /// Where the teacher's labels wait for a stopped run.
    pub fn labels_file(&self) -> Option<PathBuf> {
        self.checkpoint.as_ref().map(|path| with_suffix(path, "teacher"))
    }

    /// The files that are in use, but for the run's own.
    pub fn input_files(&self) -> Vec<PathBuf> {
        let settings = self.config.settings();
        let named = [settings.vectors.path, settings.transformer.path];
        let paths = named.into_iter().chain(settings.gazetteers.paths);
        let mut files: Vec<_> = paths.filter(|path| !path.is_empty()).map(PathBuf::from).collect();
        files.extend_from_slice(&self.unlabelled);
        files.extend_from_slice(&self.dictionaries);
        files.extend_from_slice(&self.in_use);
        files
    }

    pub fn check(&self, train: &Corpus, dev: Option<&Corpus>) -> Result<()> {
        let refuse = |message: &str| Err(Error::config(message));
        if self.resume && self.checkpoint.is_none() {
            return refuse("there is nothing to resume, as no checkpoint file is named");
        }
        self.check_evidence(train)?;
        let [teacher, init] = ["teacher", "init"].map(Advice::Option);
        if self.teacher.is_some() && self.init.is_some() {
            let cause = "a student starts from its teacher's tags: give ";
            return Err(Error::config(message![cause, teacher, " or ", init, ", not both"]));
        }
        if self.teacher.is_some() && self.config.settings().has_transformer() {
            return refuse("a student has no transformer: train the teacher with it instead");
        }
        let has_labels = !train.sentences().is_empty();
        if let Some(task) = self.config.task().filter(|&task| has_labels && task != train.task()) {
            let (name, found) = (train.name(), train.task());
            return refuse(&format!("the task is set to {task}, but {name} was read as {found}"));
        }
        crate::cuda::check_device(self.device)?;
        [train].into_iter().filter(|_| has_labels).chain(dev).try_for_each(check_sentences)
    }

    /// Refuses what there is no way to learn from.
    fn check_evidence(&self, train: &Corpus) -> Result<()> {
        let [teacher, init, dictionary, unlabelled] =
            ["teacher", "init", "dictionary", "unlabelled"].map(Advice::Option);
        let transformer = Advice::value("transformer", "auto");
        let (has_text, has_dictionary) =
            (!self.unlabelled.is_empty(), !self.dictionaries.is_empty());
        let needs_no_labels = has_text && (has_dictionary || self.teacher.is_some());
        let has_teacher = self.teacher.is_some() || self.trains_teacher();
        let fault = if has_dictionary && (!has_text || self.predecessor().is_some()) {
            let others = message![", and neither ", teacher, " nor ", init];
            let rest = "; add-rules stores one in a model that is trained already";
            message!["training from a dictionary needs raw text: give ", unlabelled, others, rest]
        } else if train.sentences().is_empty() && !needs_no_labels {
            let cause = "there are no labelled sentences: give some, or give ";
            message![cause, unlabelled, " with ", teacher, " or ", dictionary]
        } else if has_text && !(has_teacher || has_dictionary || self.init.is_some()) {
            let cause = "unlabelled text needs a model to label it: give ";
            message![cause, transformer, " to train one, or ", teacher, " or ", init]
        } else if self.save_teacher.is_some() && !has_teacher {
            message!["there is no teacher to save: give ", transformer, " and ", unlabelled]
        } else {
            return Ok(());
        };
        Err(Error::config(fault))
    }

    /// Refuses a checkpoint at `path`, or a teacher's labels beside it, that would cost the user a file.
    pub fn check_own_files(&self, path: &Path, train: &Corpus, dev: Option<&Corpus>) -> Result<()> {
        let mut inputs = self.input_files();
        inputs.extend([train].into_iter().chain(dev).flat_map(Corpus::files));
        OutputKind::Checkpoint.check(path, &inputs, self.force)?;
        let has_labels = self.predecessor().is_some() || self.trains_teacher() && !self.is_followed;
        let Some(labels) = self.labels_file().filter(|_| has_labels) else {
            return Ok(());
        };
        let is_foreign = !is_store(&labels) && labels.metadata().is_ok_and(|file| file.len() > 0);
        check_place(&labels, &inputs, is_foreign)?;
        match is_foreign && !self.force {
            true => Err(foreign_file(&labels, "file of a teacher's labels")),
            false => Ok(()),
        }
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
