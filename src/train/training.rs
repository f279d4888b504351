//! What training gives at its end.

use std::path::PathBuf;

use crate::control::Epoch;
use crate::corpus::Corpus;
use crate::model::Model;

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
