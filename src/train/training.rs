//! What training gives at its end.

use std::path::PathBuf;

use crate::control::Epoch;
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::model::Model;

/// The outcome of [`Trainer::fit`](crate::Trainer::fit).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Training {
    /// The model of the best epoch. It is missing only if the first epoch was interrupted.
    pub model: Option<Model>,
    /// Every finished epoch, those before a checkpoint included.
    pub epochs: Vec<Epoch>,
    /// Why it ended.
    pub ending: Ending,
    /// What gives an honest score, if anything does.
    pub validation: Option<Validation>,
    /// Text that was not trained on, as the teacher or the model to start from tags it. A score on it
    /// is agreement with that model, and says nothing of who is right.
    pub teachers_labels: Option<Corpus>,
    /// The model that was trained first, to teach [`model`](Self::model).
    pub teacher: Option<Model>,
    /// The file that holds the run, if it was interrupted and can be resumed.
    pub checkpoint: Option<PathBuf>,
}

/// Labelled sentences, and a model that was not trained on them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// The model that was trained, or its trial.
    pub model: Model,
    /// The sentences.
    pub corpus: Corpus,
    /// Whether they were held out from the training data, and are not of a dev set.
    pub is_held_out: bool,
    /// Whether training then started again, and took in these sentences too.
    pub is_trial: bool,
}

/// Why training ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Every epoch is done.
    Finished,
    /// The dev set has not improved for `training.patience` epochs.
    Stalled,
    /// The callback asked for it.
    #[default]
    Interrupted,
    /// The loss has blown up. This holds advice for the user.
    Diverged(String),
}

impl Ending {
    /// The `model` of a run that is of use only if it has ended well.
    pub(super) fn finished(self, model: Option<Model>) -> Result<Model> {
        match (self, model) {
            (Self::Diverged(advice), _) => Err(Error::Diverged(advice)),
            (Self::Interrupted, _) | (_, None) => Err(Error::Interrupted),
            (_, Some(model)) => Ok(model),
        }
    }
}
