//! A BiLSTM-CRF sequence tagger for entities, parts of speech and word segmentation.
//!
//! A [`Trainer`] fits a [`Model`] to a [`Corpus`], and a [`Tagger`] runs it on text.
//!
//! ```
//! use bilstm_crf::{Config, Corpus, ReadOptions, Tagger, Trainer};
//!
//! let file = "Ada B-PER\nleft O\nOslo B-LOC\n\nOslo B-LOC\nmisses O\nAda B-PER\n\n".repeat(40);
//! let corpus = Corpus::from_reader(file.as_bytes(), "notes.conll", &ReadOptions::default())?;
//!
//! let mut config = Config::default();
//! config.set("training.epochs", 10)?;
//! let model = Trainer::new(config).train(&corpus, None)?;
//!
//! let tagger = Tagger::new(model)?;
//! let entities = tagger.tag("Ada left Oslo")?.entities;
//! assert_eq!((entities[1].text, entities[1].label, &entities[1].range), ("Oslo", "LOC", &(9..13)));
//! # Ok::<(), bilstm_crf::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read a labelled file | [`Corpus::read`] |
//! | Change a setting, or add a pretrained transformer (`transformer.path`) | [`Config::set`] |
//! | Show progress, or stop training | [`Trainer::fit`] |
//! | Distil a slow model into a fast one | [`Trainer::teacher`] |
//! | Score a model | [`Tagger::evaluate`], [`Trainer::cross_validate`] |
//! | Save, shrink and load a model | [`Model::save`], [`Model::quantize`], [`Tagger::load`] |
//! | Tag many texts on all cores | [`Tagger::tag_many`] |
//! | Redact text, and store rules in a model | [`Tagged::masked`], [`Tagger::with_rules`] |
//! | Put a CRF on your own network's emissions | [`Crf`] |
//! | Read how the model works, in plain `ndarray` | [`mod@reference`] |

// For a test file that the unit tests share with `tests/it`.
#[cfg(test)]
extern crate self as bilstm_crf;

#[doc(hidden)]
pub mod bench;
#[cfg(feature = "cli")]
pub mod cli;
mod config;
mod control;
mod corpus;
mod crf;
mod crf_layer;
mod cuda;
mod device;
mod error;
mod eval;
mod features;
mod formats;
mod io;
mod math;
mod message;
mod migrate;
mod model;
mod named;
mod nn;
mod redaction;
pub mod reference;
mod tagger;
mod tags;
mod tensors;
mod text;
mod threads;
mod train;
mod transformer;
mod wording;
pub mod workflow;

pub use config::Config;
pub use control::{Epoch, Event, Progress, Stage, Work};
pub use corpus::{Corpus, Reachability, Sentence};
pub use crf::{Gold, Path};
pub use crf_layer::{Crf, Gradients, Teacher};
#[doc(hidden)]
pub use cuda::exported as gpu;
pub use device::Device;
pub use error::{Error, Result};
pub use eval::InnerRecall;
pub use eval::{Bin, Calibration, Confusion, Difference, ErrorCounts, Interval, Intervals};
pub use eval::{Leaks, Matching, Outcome, RedactionScores, Scores, TypeLeaks, TypeScores};
pub use formats::{Ends, Format, Offsets, Overlaps, ReadOptions, WriteOptions};
pub use math::Float;
pub use message::{Advice, Message};
pub use model::{Entry, Model, Rule};
/// The version of `ndarray` whose arrays [`Crf`] takes.
pub use ndarray;
pub use tagger::{Entity, Hidden, Input, Reading, Recall, TagOptions, Tagged, Tagger, Token};
pub use tagger::{Evaluation, RawTextScore, Review};
pub use tags::{Scheme, Task};
pub use text::Tokenizer;
pub use train::{CrossValidation, Ending, Trainer, Training, Validation};
pub use workflow::ImportOptions;

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
