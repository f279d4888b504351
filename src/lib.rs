//! A BiLSTM-CRF sequence tagger.

mod crf;

mod cuda;

mod data;

mod device;

mod error;

mod eval;

mod math;

mod model;

mod nn;

mod tagger;

mod train;

pub use device::Device;
pub use data::{ColumnReader, Corpus, Lines, Paragraphs, Rows, Sentence};
pub use data::{Format, Overlaps, ReadOptions, Scheme, Task, Tokenizer};
pub use error::{Error, Result};
pub use eval::{Scores, TypeScores};
