//! Training: a run is a list of stages.
//!
//! | Files | Job |
//! |---|---|
//! | `trainer`, `setup`, `training` | What a caller asks for, and gets |
//! | `pipeline`, `forecast` | The runs of one command, such as a teacher's and its student's, and how far they have come |
//! | `raw_files`, `dictionary` | Unlabelled text, and labels for it from a list of names |
//! | `run`, `data`, `plan` | The model's own tokens, and what is decided before any work |
//! | `stages`, `cross_validation` | The stages of a run, and folds of such runs |
//! | `first_model`, `pretrained` | The model that a stage starts from |
//! | `epochs`, `batches`, `schedule` | The training loop |
//! | `dev_set`, `calibration` | The score of an epoch, and the temperature |
//! | `distillation`, `quick_student`, `rehearsal` | A teacher's distribution as the target, or the old model's |
//! | `checkpoint` | Stopping and going on |
//! | `notes` | What the user is told |

mod batches;
mod calibration;
pub(crate) mod checkpoint;
mod cross_validation;
pub(crate) mod data;
mod dev_set;
mod dictionary;
mod distillation;
mod epochs;
mod first_model;
mod forecast;
mod notes;
mod pipeline;
pub(crate) mod plan;
mod pretrained;
mod quick_student;
mod raw_files;
mod rehearsal;
mod run;
mod schedule;
pub(crate) mod setup;
mod stages;
mod trainer;
mod training;

pub use cross_validation::CrossValidation;
pub(crate) use distillation::labelled_by;
pub use trainer::Trainer;
pub use training::{Ending, Training, Validation};
