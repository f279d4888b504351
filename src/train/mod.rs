//! Training: the loop, the optimizers and checkpoints.

mod batches;
mod calibration;
mod checkpoint;
mod events;
mod introduction;
mod run;
mod trainer;

pub use events::{Ending, Epoch, Event, Progress, Training};
pub use trainer::Trainer;
