//! What a checkpoint file holds: all that a run needs to go on as if it had never stopped.
//!
//! It has the model itself, but for a frozen transformer, which would make each save slow. That is
//! read again, and known by its checksum.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::control::Epoch;
use crate::corpus::Corpus;
use crate::error::Result;
use crate::model::archive::{Archive, Kind};
use crate::model::engine::State;
use crate::model::{Model, Weights};
use crate::train::first_model::FirstModel;
use crate::train::plan::Plan;

pub(super) const KIND: Kind =
    Kind { name: "bilstm-crf checkpoint", version: Model::FORMAT_VERSION };
/// What the names of the optimizer state's tensors start with.
pub(super) const MOMENTS: [&str; 2] = ["m/", "v/"];

/// How far a stage has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    pub epochs: Vec<Epoch>,
    /// The updates of all epochs.
    pub steps: u64,
    pub current: EpochTotals,
}

/// What is done of the epoch that is under way.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct EpochTotals {
    pub batches: usize,
    pub tokens: usize,
    pub loss: f64,
    pub seconds: f64,
}

/// A stage at one moment, but for the weights that it is training.
#[derive(Default)]
pub(in crate::train) struct Snapshot {
    pub position: Position,
    /// As in [`State::moments`].
    pub moments: Vec<Weights>,
    pub best: Option<Weights>,
    pub average: Option<Weights>,
}

/// Checksums of the corpora.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct DataChecksums {
    train: u32,
    dev: Option<u32>,
}

impl DataChecksums {
    pub fn new(train: &Corpus, dev: Option<&Corpus>) -> Self {
        Self { train: train.checksum(), dev: dev.map(Corpus::checksum) }
    }

    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        if self.train != other.train {
            return Some("other training data");
        }
        (self.dev != other.dev).then_some("another dev set")
    }
}

/// What a run started from. Only the same run may resume its checkpoint.
#[derive(Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Every setting, as TOML.
    pub config: String,
    pub data: DataChecksums,
    pub plan: Plan,
    /// The checksum of all that a teacher has labelled.
    pub labels: Option<u32>,
    pub transformer: Option<String>,
}

/// The first of two training stages, once it has ended.
pub(in crate::train) struct FinishedTrial {
    pub epochs: Vec<Epoch>,
    pub model: Model,
}

pub(in crate::train) struct CheckpointWriter<'a> {
    pub(super) path: &'a Path,
    pub(super) origin: Origin,
    pub(super) first: &'a FirstModel,
    pub(super) trial: Option<&'a FinishedTrial>,
}

impl CheckpointWriter<'_> {
    pub fn save(
        &self,
        position: &Position,
        state: State,
        best: Option<&Weights>,
        average: Option<&Weights>,
    ) -> Result<()> {
        let spec = &self.first.model.spec;
        let put_model = |archive: &mut Archive, name, model: &Model| {
            let bytes = model.to_bytes_without_transformer();
            archive.put_tensor(name, &[bytes.len()], bytes);
        };
        let mut archive = Archive::new(KIND);
        archive.put("origin", &self.origin);
        archive.put("position", position);
        put_model(&mut archive, "model", &Model::new(Arc::clone(spec), state.weights));
        for (input, rates) in self.first.fitted.word_dropout.iter().enumerate() {
            archive.put_tensor(&format!("word_dropout/{input}"), &[rates.len()], &rates[..]);
        }
        let moments = MOMENTS.into_iter().zip(&state.moments);
        let others = [("best/", best), ("average/", average)];
        for (prefix, weights) in
            moments.chain(others.into_iter().filter_map(|(a, b)| Some((a, b?))))
        {
            archive.put_weights(prefix, &spec.architecture.tensors(), weights);
        }
        if let Some(FinishedTrial { epochs, model }) = self.trial {
            archive.put("trial", epochs);
            put_model(&mut archive, "trial", model);
        }
        archive.save(self.path)
    }
}
