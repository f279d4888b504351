//! Training: the loop, the optimizers and checkpoints.

mod batches;
mod checkpoint;
pub(crate) mod cpu;
pub(crate) mod engine;
mod events;
mod gpu;
mod introduction;
mod optimizer;
mod run;
mod trainer;

pub use events::{Ending, Epoch, Event, Progress, Training};
pub use trainer::Trainer;
