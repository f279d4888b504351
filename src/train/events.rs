//! What training reports as it goes, and at its end.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Corpus, Model};

/// Something that a user may want to see.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A choice that was made, such as which inputs the model has.
    Note(String),
    /// Something that may be wrong with the data.
    Warning(String),
    /// A few more batches are done.
    Progress(Progress),
    /// An epoch is done.
    Epoch(Epoch),
    /// Some other long work has gone on, such as a download or a teacher's labelling.
    Work(Work),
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
    /// Whether its weights took the place of those kept so far: no earlier epoch did better on the
    /// dev set, or the dev set does not pick the epoch. The last such epoch is the model.
    pub best: bool,
    /// Whether the dev set picks the epoch, and this one beat every earlier one. A tie does not.
    #[serde(default)]
    pub improved: bool,
}

/// The outcome of [`Trainer::fit`](crate::Trainer::fit).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Training {
    /// The model of the best epoch. It is missing only if the first epoch was interrupted.
    pub model: Option<Model>,
    /// Every finished epoch, those before a checkpoint included.
    pub epochs: Vec<Epoch>,
    /// Why it ended.
    pub ending: Ending,
    /// The sentences that served as the dev set, if none was given and the model has not seen them.
    pub held_out: Option<Corpus>,
    /// With `training.refit`, the first run, which gave the dev scores and the temperature.
    pub trial: Option<Trial>,
    /// The file that holds the run, if it was interrupted and can be resumed.
    pub checkpoint: Option<PathBuf>,
}

impl Training {
    pub(super) fn new(model: Option<Model>, epochs: Vec<Epoch>, ending: Ending) -> Self {
        Self { model, epochs, ending, held_out: None, trial: None, checkpoint: None }
    }
}

/// A model that was trained without some sentences, so that they could score it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The model.
    pub model: Model,
    /// The sentences that it has not seen.
    pub held_out: Corpus,
}

/// Why training ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Every epoch is done.
    Finished,
    /// The dev set has not improved for `training.patience` epochs.
    Stalled,
    /// The callback asked for it.
    Interrupted,
    /// The loss has blown up. This holds advice for the user.
    Diverged(String),
}
