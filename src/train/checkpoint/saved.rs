//! Reading a checkpoint, and telling whether it is of this run.

use std::fs;
use std::path::{Path, PathBuf};

use super::contents::{DataChecksums, FinishedTrial, KIND, MOMENTS, Origin, Position, Snapshot};
use super::files;
use crate::config::Config;
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::features::Fitted;
use crate::message::{Advice, message};
use crate::migrate::OldCheckpoint;
use crate::model::Model;
use crate::model::archive::{Archive, Fault};
use crate::train::first_model::{FirstModel, ModelBuilder};
use crate::train::schedule::optimizer;
use crate::train::setup::Setup;

pub(super) struct SavedRun {
    pub path: PathBuf,
    /// The run goes on with these settings, whatever the defaults are now.
    pub config: Config,
    pub origin: Origin,
    position: Position,
    archive: Archive<'static>,
    old: Option<OldCheckpoint>,
}

impl SavedRun {
    /// Of the checkpoints at `path`, the one that fits the given settings and data and has come
    /// furthest. It is an error if there are some, and none fits.
    pub fn find(
        path: &Path,
        setup: &Setup,
        given: &Config,
        (train, dev): (&Corpus, Option<&Corpus>),
    ) -> Result<Option<Self>> {
        let mut files = files::existing(path);
        if files.is_empty() && fs::metadata(path).is_ok_and(|file| file.len() > 0) {
            // Reading it will say what is wrong with it.
            files.push(path.to_owned());
        }
        let mut fitting = Vec::new();
        let mut first_refusal = None;
        for file in files {
            let saved = Archive::load(&file, KIND, |archive| {
                Self::read(&file, archive, setup, train, dev)
            })?;
            match saved.difference(setup, given, DataChecksums::new(train, dev)) {
                Some(difference) => _ = first_refusal.get_or_insert(saved.refusal(&difference)),
                None => fitting.push(saved),
            }
        }
        let progress = |saved: &Self| (saved.has_trial(), saved.position.steps);
        match fitting.into_iter().rev().max_by_key(progress) {
            None => first_refusal.map_or(Ok(None), Err),
            found => Ok(found),
        }
    }

    fn read(
        path: &Path,
        mut archive: Archive<'static>,
        setup: &Setup,
        train: &Corpus,
        dev: Option<&Corpus>,
    ) -> std::result::Result<Self, Fault> {
        let old = OldCheckpoint::upgrade(&mut archive, setup, train, dev)?;
        let origin: Origin = archive.get("origin")?;
        let config = Config::from_toml(&origin.config)
            .map_err(|error| format!("its config is not valid: {error}"))?;
        let is_in = |numbers: &[usize], corpus: Option<&Corpus>| {
            numbers.iter().all(|&i| corpus.is_some_and(|corpus| i < corpus.sentences().len()))
        };
        let plan = &origin.plan;
        let fits = is_in(&plan.held_out, Some(train)) && is_in(&plan.repeated_in_dev, dev);
        if !fits && origin.data == DataChecksums::new(train, dev) {
            return Err("its plan contradicts its data".into());
        }
        let position = archive.get("position")?;
        Ok(Self { path: path.into(), config: config.completed(), origin, position, archive, old })
    }

    fn difference(&self, setup: &Setup, given: &Config, data: DataChecksums) -> Option<String> {
        let conflict = given.first_conflict(&self.config);
        let is_excused = |old: &OldCheckpoint| old.was_started_by(given, &self.config);
        if conflict.is_some() && !self.old.as_ref().is_some_and(is_excused) {
            return conflict;
        }
        let has_other_predecessor =
            self.origin.plan.predecessor != setup.predecessor().map(Model::weights_checksum);
        let other_model = has_other_predecessor.then_some("another teacher or model to start from");
        self.origin.data.difference(&data).or(other_model).map(String::from)
    }

    pub fn refusal(&self, difference: &str) -> Error {
        let cause = format!(
            "this checkpoint is of a run with {difference}; give the same data and settings, or \
             start afresh without "
        );
        Error::model(&self.path, message![cause, Advice::Switch("resume")])
    }

    fn has_trial(&self) -> bool {
        self.archive.metadata.contains_key("trial")
    }

    /// Where the run goes on, for the user.
    pub fn note(&self) -> String {
        let epoch = self.position.epochs.len() + 1;
        if epoch > self.config.settings().training.epochs {
            return format!("going on from {}, whose epochs are all done", self.path.display());
        }
        let stage = if self.has_trial() { " of training on all sentences" } else { "" };
        format!("going on from {}, in epoch {epoch}{stage}", self.path.display())
    }

    pub fn take_trial(&mut self, builder: &mut ModelBuilder) -> Result<Option<FinishedTrial>> {
        if !self.has_trial() {
            return Ok(None);
        }
        let model = self.take_model("trial", builder)?.model;
        Ok(Some(FinishedTrial { epochs: self.take(|archive| archive.get("trial"))?, model }))
    }

    /// The stage that was under way: its model, with the weights so far, and the rest of its state.
    pub fn into_stage(mut self, builder: &mut ModelBuilder) -> Result<(FirstModel, Snapshot)> {
        let mut first = self.take_model("model", builder)?;
        let spec = &first.model.spec;
        if self.old.is_none() {
            for (input, (_, vocabulary)) in spec.features.inputs.iter().enumerate() {
                let (name, rows) = (format!("word_dropout/{input}"), vocabulary.keys().len());
                first
                    .fitted
                    .word_dropout
                    .push(self.take(|archive| archive.take_tensor(&name, &[rows]))?);
            }
        }

        let (tensors, settings) = (spec.architecture.tensors(), &spec.features.settings.training);
        let has_epochs = !self.position.epochs.is_empty();
        let position = self.position.clone();
        let mut weights =
            |prefix: &str| self.take(|archive| archive.take_weights(prefix, &tensors));
        let moments = MOMENTS[..optimizer(settings).rule.moments()].iter();
        let snapshot = Snapshot {
            position,
            moments: moments.map(|prefix| weights(prefix)).collect::<Result<_>>()?,
            best: has_epochs.then(|| weights("best/")).transpose()?,
            average: (has_epochs && settings.average > 1)
                .then(|| weights("average/"))
                .transpose()?,
        };
        Ok((first, snapshot))
    }

    fn take_model(&mut self, name: &str, builder: &mut ModelBuilder) -> Result<FirstModel> {
        if let Some(old) = &mut self.old {
            let mut first = builder.build()?;
            return match old.restore(name, &mut self.archive, &mut first.model) {
                Ok(true) => Ok(first),
                Ok(false) => {
                    Err(self.refusal("other vectors, gazetteers or weights to start from"))
                }
                Err(fault) => Err(Error::model(&self.path, fault)),
            };
        }
        let transformer = builder.transformer()?;
        let model =
            self.take(|archive| Model::around_transformer(&archive.take_list(name)?, transformer))?;
        if model.transformer_checksum() != self.origin.transformer {
            return Err(self.refusal("another transformer"));
        }
        Ok(FirstModel { model, fitted: Fitted::default() })
    }

    fn take<T>(
        &mut self,
        take: impl FnOnce(&mut Archive<'static>) -> std::result::Result<T, Fault>,
    ) -> Result<T> {
        take(&mut self.archive).map_err(|fault| Error::model(&self.path, fault))
    }
}
