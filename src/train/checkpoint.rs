//! All that a run needs to go on as if it had never stopped.
//!
//! A run that starts afresh never writes over another's checkpoint. It takes the first free name of
//! `PATH`, `PATH.2`, `PATH.3` and so on, and the others stay until it has ended.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::schedule::optimizer;
use crate::control::Epoch;
use crate::io::output::{OutputKind, with_suffix};
use crate::model::archive::{Archive, Kind};
use crate::model::engine::State;
use crate::model::{TensorSpec, Weights};
use crate::{Config, Corpus, Error, Model, Result};

const KIND: Kind = Kind { name: "bilstm-crf checkpoint", version: 2 };
/// What the names of the optimizer state's tensors start with.
const MOMENTS: [&str; 2] = ["m/", "v/"];

/// How far a run has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub epochs: Vec<Epoch>,
    /// The updates of all epochs.
    pub steps: u64,
    pub current: EpochTotals,
}

/// What is done of the epoch that is under way.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct EpochTotals {
    pub batches: usize,
    pub tokens: usize,
    pub loss: f64,
    pub seconds: f64,
}

/// A run at one moment.
#[derive(Default)]
pub(super) struct Snapshot {
    pub position: Position,
    pub state: State,
    pub best: Option<Weights>,
    pub average: Option<Weights>,
}

impl Snapshot {
    /// Before the first step.
    pub fn start(weights: Arc<Weights>) -> Self {
        let state = State { weights: Arc::unwrap_or_clone(weights), moments: Vec::new() };
        Self { state, ..Self::default() }
    }
}

/// Checksums of the corpora.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct DataChecksums {
    train: u32,
    dev: Option<u32>,
}

impl DataChecksums {
    pub fn new(train: &Corpus, dev: Option<&Corpus>) -> Self {
        Self { train: train.checksum(), dev: dev.map(Corpus::checksum) }
    }

    fn difference(&self, other: &Self) -> Option<&'static str> {
        if self.train != other.train {
            return Some("other training data");
        }
        (self.dev != other.dev).then_some("another dev set")
    }
}

/// What a run started from. Only the same run may resume its checkpoint.
#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    /// Of the data as it was trained on, with any sentences held out.
    #[serde(flatten)]
    pub data: DataChecksums,
    pub first_model: String,
    pub config: String,
    /// Of the data as it was given. Version 1 lacks it.
    pub given: Option<DataChecksums>,
    /// Of the teacher and all that it has labelled.
    pub teacher: Option<u32>,
}

/// The first of two runs, once it has ended.
pub(super) struct FinishedTrial {
    pub epochs: Vec<Epoch>,
    pub model: Model,
}

pub(super) struct CheckpointWriter<'a> {
    pub path: &'a Path,
    pub origin: &'a Origin,
    pub tensors: Vec<TensorSpec>,
    pub trial: Option<&'a FinishedTrial>,
}

impl CheckpointWriter<'_> {
    pub fn save(
        &self,
        position: &Position,
        state: &State,
        best: Option<&Weights>,
        average: Option<&Weights>,
    ) -> Result<()> {
        let mut archive = Archive::new(KIND);
        archive.put("origin", self.origin);
        archive.put("position", position);
        archive.put_weights("", &self.tensors, &state.weights);
        for (prefix, moment) in MOMENTS.iter().zip(&state.moments) {
            archive.put_weights(prefix, &self.tensors, moment);
        }
        if let Some(best) = best {
            archive.put_weights("best/", &self.tensors, best);
        }
        if let Some(average) = average {
            archive.put_weights("average/", &self.tensors, average);
        }
        if let Some(FinishedTrial { epochs, model }) = self.trial {
            archive.put("trial", epochs);
            archive.put_weights("trial/", &model.spec.architecture.tensors(), &model.weights);
        }
        archive.save(self.path)
    }
}

/// A checkpoint that has been read.
pub(super) struct SavedRun {
    pub path: PathBuf,
    /// The run goes on with these settings, whatever the defaults are now.
    pub config: Config,
    origin: Origin,
    position: Position,
    trial: Option<Vec<Epoch>>,
    archive: Archive<'static>,
}

impl SavedRun {
    /// Of the checkpoints at `path`, the one that fits the given settings and data and has come
    /// furthest. It is an error if there are some, and none fits.
    pub fn find(path: &Path, given: &Config, data: DataChecksums) -> Result<Option<Self>> {
        let mut found: Option<Self> = None;
        let mut refusal = None;
        let mut files = existing_files(path);
        if files.is_empty() && fs::metadata(path).is_ok_and(|file| file.len() > 0) {
            // Reading it will say what is wrong with it.
            files.push(path.to_owned());
        }
        for file in files {
            let saved = Self::read(file)?;
            let other_data = saved.origin.given.and_then(|theirs| theirs.difference(&data));
            let difference = saved.conflict_with(given).or(other_data.map(String::from));
            if let Some(difference) = difference {
                refusal.get_or_insert(saved.refusal(&difference));
            } else if found.as_ref().is_none_or(|found| saved.rank() > found.rank()) {
                found = Some(saved);
            }
        }
        match refusal {
            Some(refusal) if found.is_none() => Err(refusal),
            _ => Ok(found),
        }
    }

    fn read(path: PathBuf) -> Result<Self> {
        Archive::load(&path, KIND, |archive| {
            let origin: Origin = archive.get("origin")?;
            let config = Config::from_toml(&origin.config)
                .map_err(|error| format!("its config is not valid: {error}"))?;
            let has_trial = archive.metadata.contains_key("trial");
            Ok(Self {
                path: path.clone(),
                config: config.completed(),
                origin,
                position: archive.get("position")?,
                trial: if has_trial { Some(archive.get("trial")?) } else { None },
                archive,
            })
        })
    }

    /// Such a run took the tokens of its data as they came, and fitted fewer rules for raw text.
    pub fn is_version_1(&self) -> bool {
        self.origin.given.is_none()
    }

    /// The command that began a run resumes it, though its preset may have been revised since.
    fn conflict_with(&self, given: &Config) -> Option<String> {
        if self.is_version_1() && given.as_of_version_1().first_conflict(&self.config).is_none() {
            return None;
        }
        given.first_conflict(&self.config)
    }

    /// A checkpoint that is known to fit the data comes before one of version 1, which may not.
    fn rank(&self) -> (bool, bool, u64) {
        (!self.is_version_1(), self.trial.is_some(), self.position.steps)
    }

    /// Refuses a run that starts from something else than this one did.
    pub fn check_origin(&self, origin: &Origin, first: &Model) -> Result<()> {
        if let Some(difference) = self.origin.data.difference(&origin.data) {
            return Err(self.refusal(difference));
        }
        if self.origin.teacher != origin.teacher {
            return Err(self.refusal("another teacher or other unlabelled text"));
        }
        if self.origin.first_model != first.start_checksum(&self.origin.config) {
            return Err(self.refusal("other vectors, gazetteers or weights to start from"));
        }
        Ok(())
    }

    /// Where the run goes on, for the user.
    pub fn note(&self) -> String {
        let epoch = self.position.epochs.len() + 1;
        let stage = if self.trial.is_some() { " of training on all sentences" } else { "" };
        format!("going on from {}, in epoch {epoch}{stage}", self.path.display())
    }

    /// The trial that started from `first`, if the checkpoint was written after it.
    pub fn take_trial(&mut self, first: &Model) -> Result<Option<FinishedTrial>> {
        let Some(epochs) = self.trial.take() else { return Ok(None) };
        let mut model = first.clone();
        model.weights = Arc::new(self.take_weights("trial/", first)?);
        Ok(Some(FinishedTrial { epochs, model }))
    }

    /// The run that started from `first`.
    pub fn into_snapshot(mut self, first: &Model) -> Result<Snapshot> {
        let settings = &first.spec.features.settings.training;
        let mut snapshot = Snapshot::default();
        snapshot.state.weights = self.take_weights("", first)?;
        for prefix in &MOMENTS[..optimizer(settings).rule.moments()] {
            snapshot.state.moments.push(self.take_weights(prefix, first)?);
        }
        if !self.position.epochs.is_empty() {
            snapshot.best = Some(self.take_weights("best/", first)?);
            if settings.average > 1 {
                snapshot.average = Some(self.take_weights("average/", first)?);
            }
        }
        snapshot.position = self.position;
        Ok(snapshot)
    }

    fn take_weights(&mut self, prefix: &str, first: &Model) -> Result<Weights> {
        let weights = self.archive.take_weights(prefix, &first.spec.architecture.tensors());
        weights.map_err(|message| Error::model(&self.path, message))
    }

    fn refusal(&self, difference: &str) -> Error {
        let message = format!(
            "this checkpoint is of a run with {difference}; give the same data and settings, or \
             start afresh without --resume"
        );
        Error::model(&self.path, message)
    }
}

/// `PATH`, `PATH.2`, `PATH.3` and so on.
fn names(path: &Path) -> impl Iterator<Item = PathBuf> {
    let numbered = (2..).map(|number: u32| with_suffix(path, &number.to_string()));
    std::iter::once(path.to_owned()).chain(numbered)
}

/// Whether `file` holds a run, and not nothing or something that `--force` lets us replace.
pub(super) fn holds_a_run(file: &Path) -> bool {
    OutputKind::of(file) == Some(OutputKind::Checkpoint)
}

pub(super) fn existing_files(path: &Path) -> Vec<PathBuf> {
    names(path).take_while(|file| holds_a_run(file)).collect()
}

/// Where a run that starts afresh is saved.
pub(super) fn free_name(path: &Path) -> PathBuf {
    names(path).find(|file| !holds_a_run(file)).expect("there is no end to the names")
}

/// Once the run at `own` has ended, its checkpoint takes the place of all others.
pub(super) fn supersede_others(path: &Path, own: &Path) {
    for file in existing_files(path).iter().skip(1) {
        // One that has to stay does no harm.
        let _ = if file == own { fs::rename(file, path) } else { fs::remove_file(file) };
    }
}
