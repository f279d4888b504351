//! Training: the loop, checkpoints, calibration and distillation.

mod batches;
mod calibration;
mod checkpoint;
mod cross_validation;
mod distillation;
mod notes;
mod pipeline;
mod prepared;
mod reading;
mod run;
mod schedule;
mod setup;
mod trainer;
mod training;

pub use cross_validation::CrossValidation;
pub use trainer::Trainer;
pub use training::{Ending, Training, Trial};
