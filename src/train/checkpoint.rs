//! All that a run needs to go on as if it had never stopped.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Epoch;
use crate::model::archive::{Archive, Kind};
use crate::model::engine::{Rule, State};
use crate::model::{TensorSpec, Weights};
use crate::{Corpus, Error, Model, Result};

const KIND: Kind = Kind { name: "bilstm-crf checkpoint", version: 1 };
const MOMENTS: [&str; 2] = ["m/", "v/"];

/// How far a run has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub epochs: Vec<Epoch>,
    /// The updates of all epochs.
    pub steps: u64,
    pub current: Tally,
}

/// What is done of the epoch that is under way.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub batches: usize,
    pub tokens: usize,
    pub loss: f64,
    pub seconds: f64,
}

/// What a run started from. Only the same run may take up its checkpoint.
#[derive(Serialize, Deserialize)]
struct Origin {
    /// Checksums.
    train: u32,
    dev: Option<u32>,
    first_model: String,
    config: String,
}

pub(super) struct Checkpoint<'a> {
    pub path: &'a Path,
    origin: Origin,
    tensors: Vec<TensorSpec>,
}

/// A run, as it was saved.
#[derive(Default)]
pub(super) struct Saved {
    pub position: Position,
    pub state: State,
    pub best: Option<Weights>,
}

impl<'a> Checkpoint<'a> {
    pub fn new(path: &'a Path, first: &Model, train: &Corpus, dev: Option<&Corpus>) -> Self {
        let origin = Origin {
            train: train.checksum(),
            dev: dev.map(Corpus::checksum),
            first_model: first.encode().checksum(),
            config: first.config().to_toml(),
        };
        Self { path, origin, tensors: first.spec.architecture.tensors() }
    }

    pub fn save(&self, position: &Position, state: &State, best: Option<&Weights>) -> Result<()> {
        let mut archive = Archive::new(KIND);
        archive.put("origin", &self.origin);
        archive.put("position", position);
        let moments = MOMENTS.into_iter().zip(&state.moments);
        let best = best.map(|best| ("best/", best));
        for (prefix, weights) in moments.chain([("", &state.weights)]).chain(best) {
            archive.put_weights(prefix, &self.tensors, weights);
        }
        archive.save(self.path)
    }

    pub fn load(&self, rule: Rule) -> Result<Saved> {
        Archive::load(self.path, KIND, |mut archive| {
            if let Some(difference) = self.origin.difference(&archive.get("origin")?) {
                return Err(format!(
                    "this checkpoint is of a run with {difference}; give the same data and \
                     settings, or start afresh without --resume"
                ));
            }
            let position: Position = archive.get("position")?;
            let mut take = |prefix: &str| archive.take_weights(prefix, &self.tensors);
            let best = (!position.epochs.is_empty()).then(|| take("best/")).transpose()?;
            let moments = MOMENTS[..rule.moments()].iter().map(|prefix| take(prefix));
            let moments = moments.collect::<std::result::Result<_, _>>()?;
            Ok(Saved { position, state: State { weights: take("")?, moments }, best })
        })
    }

    /// Finds out now, and not after the first epoch, whether it can be written.
    pub fn check_writable(&self) -> Result<()> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
        tempfile::tempfile_in(folder.unwrap_or(Path::new(".")))
            .map(drop)
            .map_err(Error::io(self.path))
    }
}

impl Origin {
    fn difference(&self, saved: &Self) -> Option<String> {
        let settings = |origin: &Self| crate::Config::from_toml(&origin.config).unwrap_or_default();
        // Held-out sentences follow from the settings, and picked settings from the data.
        let setting = settings(saved).first_difference(&settings(self));
        let data = (self.train != saved.train).then_some("other training data");
        let data = data.or((self.dev != saved.dev).then_some("another dev set"));
        let differences: Vec<_> = data.map(String::from).into_iter().chain(setting).collect();
        if !differences.is_empty() {
            return Some(differences.join(" and "));
        }
        let start = "other vectors, gazetteers or weights to start from";
        (self.first_model != saved.first_model).then(|| start.into())
    }
}
