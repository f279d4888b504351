//! Training: the loop, checkpoints, calibration and distillation.

mod batches;
mod calibration;
mod checkpoint;
mod cross_validation;
mod distillation;
mod events;
mod notes;
mod observer;
mod pipeline;
mod prepared;
mod reading;
mod run;
mod schedule;
mod setup;
mod trainer;

pub use cross_validation::CrossValidation;
pub use events::{Ending, Epoch, Event, Progress, Training, Trial, Work};
pub use trainer::Trainer;
