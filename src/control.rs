//! The one way in which long work reports its progress, and is stopped.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::message::Message;

/// Passes events to the caller, on the caller's thread. If the caller asks to stop, each method
/// gives [`Error::Interrupted`], which `?` carries up to the entry point.
pub(crate) struct Control<'a>(pub &'a mut dyn FnMut(&Event) -> ControlFlow<()>);

impl Control<'_> {
    pub fn report(&mut self, event: Event) -> Result<()> {
        match (self.0)(&event) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Interrupted),
        }
    }

    pub fn note(&mut self, note: impl Into<Message>) -> Result<()> {
        self.report(Event::Note(note.into()))
    }

    pub fn warn(&mut self, warning: impl Into<Message>) -> Result<()> {
        self.report(Event::Warning(warning.into()))
    }

    /// Runs `train` so that its progress shows as other work, and its epochs and notes do not show.
    pub fn as_work<T>(&mut self, description: &str, train: impl FnOnce(&mut Control) -> T) -> T {
        train(&mut Control(&mut |event| match event {
            Event::Progress(Progress { fraction, .. }) => (self.0)(&Event::Work(Work {
                description: description.into(),
                fraction: *fraction,
            })),
            Event::Work(_) => (self.0)(event),
            _ => ControlFlow::Continue(()),
        }))
    }

    /// Reports that `done` of `total` units are done. A `total` of 0 is not known yet.
    pub fn work(&mut self, description: &str, done: u64, total: u64) -> Result<()> {
        let fraction = done as f64 / total.max(done).max(1) as f64;
        self.report(Event::Work(Work { description: description.into(), fraction }))
    }
}

/// Something that a user may want to see.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A stage of a run begins. The events that follow are of it.
    Stage(Stage),
    /// A choice that was made, such as which inputs the model has.
    Note(Message),
    /// Something that may be wrong with the data.
    Warning(Message),
    /// A few more batches are done.
    Progress(Progress),
    /// An epoch is done.
    Epoch(Epoch),
    /// Some other long work has gone on, such as a download or a teacher's labelling.
    Work(Work),
    /// About this share of a run of several long stages is done. The event that has moved it follows.
    Overall(f64),
}

/// A part of a training run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// A model is trained on a part of a dictionary, to see how much the whole one lacks.
    DictionaryTrial,
    /// The run of a teacher begins, which has stages of its own.
    Teacher,
    /// A teacher, or the model to start from, labels the text that the next stages train on.
    Labelling,
    /// The one model is trained.
    Training,
    /// A model is trained without the held-out sentences, which give it a score.
    Trial,
    /// After a trial, the model is trained on all sentences.
    AllSentences,
    /// The model is trained on what its teacher has labelled.
    Student,
    /// A fold of a cross-validation, which has stages of its own.
    Fold {
        /// Counted from 1.
        number: usize,
        /// How many there are.
        count: usize,
    },
}

/// How far a long piece of work has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Work {
    /// What is being done, as in `running the teacher`.
    pub description: String,
    /// The share of it that is done.
    pub fraction: f64,
}

/// How far training has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The epoch that is under way, from 1.
    pub epoch: usize,
    /// How many there will be, unless training stops early.
    pub epochs: usize,
    /// The share of all of them that is done.
    pub fraction: f64,
    /// The mean loss a token, so far in this epoch.
    pub loss: f64,
    /// The speed so far in this epoch.
    pub tokens_per_second: f64,
}

/// One pass over the training data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Epoch {
    /// Counted from 1.
    pub number: usize,
    /// The mean loss a token, with dropout.
    pub loss: f64,
    /// The time that it took, with the dev set.
    pub seconds: f64,
    /// F1 on the dev set, or accuracy if the task is labels; none if that set is partly labelled.
    pub dev_score: Option<f64>,
    /// The mean loss a token on the dev set, if that is partly labelled.
    pub dev_loss: Option<f64>,
    /// For a student with no dev set, that score against its teacher's labels of held-out text.
    pub agreement: Option<f64>,
    /// Whether its weights took the place of those kept so far: no earlier epoch did better on the
    /// dev set, or the dev set does not pick the epoch. The last such epoch is the model.
    #[serde(rename = "best")]
    pub kept: bool,
    /// Whether the dev set picks the epoch, and this one beat every earlier one. A tie does not.
    #[serde(default)]
    pub improved: bool,
}
