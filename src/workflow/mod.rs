//! Whole jobs, each from a plain request to a plain report. The command and the Python package only
//! translate their arguments into these requests, and show the reports.

mod convert;
mod data;
mod evaluate;
mod import;
mod train;

pub use convert::{ConvertReport, ConvertRequest, convert};
pub use data::{Content, Data};
pub use evaluate::{EvalReport, EvalRequest, ModelComparison, OtherModel, evaluate};
pub use evaluate::{ScoreReport, ScoreRequest, score};
pub use import::ImportOptions;
pub use train::{BaseSettings, ModelFigures, ModelSource, SHORTHANDS, Score, Shorthand};
pub use train::{TrainJob, TrainReport, TrainRequest};
