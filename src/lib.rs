//! A BiLSTM-CRF sequence tagger.

mod crf;

mod cuda;

mod data;

mod error;

mod eval;

mod math;

mod model;

mod nn;

mod tagger;

mod train;

pub use error::{Error, Result};
