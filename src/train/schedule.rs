//! The optimizer and the learning rates that the settings ask for.

use crate::config::settings::{LossUnit, OptimizerKind, Schedule, Training};
use crate::features::Batch;
use crate::model::engine::{Optimizer, Rule, Step};
use crate::nn::dropout_key;

pub(super) fn optimizer(settings: &Training) -> Optimizer {
    let rule = match settings.optimizer {
        OptimizerKind::Adam => Rule::ADAM,
        OptimizerKind::Sgd => Rule::Sgd { momentum: settings.momentum },
    };
    Optimizer { rule, clip: settings.clip, decay: settings.weight_decay }
}

/// The settings of update `number`, which comes when so many epochs are done.
pub(super) fn step(settings: &Training, number: u64, epochs_done: f64, batch: &Batch) -> Step {
    let decay = match settings.schedule {
        Schedule::Linear => 1.0 - epochs_done / settings.epochs as f64,
        Schedule::Inverse => 1.0 / (1.0 + settings.rate_decay * epochs_done.floor()),
    };
    let learning_rate = settings.learning_rate * decay;
    let units = match settings.loss {
        LossUnit::Token => batch.packing.rows(),
        LossUnit::Sentence => batch.packing.sentences(),
        LossUnit::Sum => 1,
    };
    Step {
        number,
        key: step_seed(settings.seed, number),
        scale: 1.0 / units as f32,
        rate: learning_rate as f32,
        table_rate: (learning_rate * settings.table_rate) as f32,
        sparse_rate: (learning_rate * settings.sparse_rate) as f32,
    }
}

/// What all the randomness of one step is drawn from.
pub(super) fn step_seed(seed: u64, number: u64) -> u64 {
    dropout_key(dropout_key(seed, 0), number)
}
