//! Stopping a run, and going on with it.

pub(crate) mod contents;
mod files;
mod saved;

use std::path::PathBuf;

pub(super) use contents::{CheckpointWriter, FinishedTrial, Position, Snapshot};
use contents::{DataChecksums, Origin};
use files::Lock;
pub(super) use files::{existing, free_name, saved_config};
use saved::SavedRun;

use super::first_model::{FirstModel, ModelBuilder};
use super::plan::Plan;
use super::setup::Setup;
use super::training::Ending;
use crate::config::Config;
use crate::control::Control;
use crate::corpus::Corpus;
use crate::error::Result;
use crate::message::{Advice, message};

/// Where a run is saved, if anywhere, and what an earlier one has left there.
#[derive(Default)]
pub(super) struct Checkpoint {
    file: Option<CheckpointFile>,
    saved: Option<SavedRun>,
    /// What [`note`](Self::note) gives.
    note: Option<String>,
    labels: Option<u32>,
}

struct CheckpointFile {
    /// The name that the caller gave, and this run's own.
    named: PathBuf,
    own: PathBuf,
    data: DataChecksums,
    _lock: Option<Lock>,
}

impl Checkpoint {
    /// Finds out now, and not after the first epoch, whether the run can be saved.
    pub fn open(
        setup: &Setup,
        config: &Config,
        train: &Corpus,
        dev: Option<&Corpus>,
    ) -> Result<Self> {
        let Some(named) = setup.checkpoint.clone() else { return Ok(Self::default()) };
        let saved = match setup.resume {
            true => SavedRun::find(&named, setup, config, (train, dev))?,
            false => None,
        };
        let own =
            saved.as_ref().map_or_else(|| files::free_name(&named), |saved| saved.path.clone());
        setup.check_own_files(&own, train, dev)?;
        let (data, _lock) = (DataChecksums::new(train, dev), Lock::take(&named)?);
        let note = saved.as_ref().map(SavedRun::note);
        Ok(Self {
            file: Some(CheckpointFile { named, own, data, _lock }),
            saved,
            note,
            labels: None,
        })
    }

    /// The settings and the plan of the run that is resumed.
    pub fn resumed(&self) -> Option<(&Config, &Plan)> {
        self.saved.as_ref().map(|saved| (&saved.config, &saved.origin.plan))
    }

    /// Says so if the run starts from the beginning, though the user may expect otherwise.
    pub fn explain_start(&self, setup: &Setup, control: &mut Control) -> Result<()> {
        let Some(file) = self.file.as_ref().filter(|_| self.saved.is_none()) else { return Ok(()) };
        let name = file.named.display();
        if file.own != file.named {
            let rest =
                format!(" would go on from {name}; that file stays until this run has ended");
            control.warn(message!["starting afresh, though ", Advice::Switch("resume"), rest])?;
        } else if setup.resume && !setup.is_split {
            control
                .note(format!("there is no {name} yet, so training starts from the beginning"))?;
        }
        Ok(())
    }

    /// Where a resumed run goes on, for the user.
    pub fn note(&mut self) -> Option<String> {
        self.note.take()
    }

    /// Takes the checksum of what a teacher has labelled, and refuses to resume with other labels.
    pub fn check_labels(&mut self, checksum: Option<u32>) -> Result<()> {
        self.labels = checksum;
        match &self.saved {
            Some(saved) if saved.origin.labels != self.labels => {
                Err(saved.refusal("another teacher or other unlabelled text"))
            }
            _ => Ok(()),
        }
    }

    /// The trial, if the run was stopped after it.
    pub fn take_trial(&mut self, builder: &mut ModelBuilder) -> Result<Option<FinishedTrial>> {
        self.saved.as_mut().map_or(Ok(None), |saved| saved.take_trial(builder))
    }

    /// Where the next stage starts: where it was stopped, or else with a new model.
    pub fn take_start(&mut self, builder: &mut ModelBuilder) -> Result<(FirstModel, Snapshot)> {
        match self.saved.take() {
            Some(saved) => saved.into_stage(builder),
            None => Ok((builder.build()?, Snapshot::default())),
        }
    }

    pub fn writer<'a>(
        &'a self,
        plan: &Plan,
        first: &'a FirstModel,
        trial: Option<&'a FinishedTrial>,
    ) -> Option<CheckpointWriter<'a>> {
        let file = self.file.as_ref()?;
        let origin = Origin {
            config: first.model.config().to_toml(),
            data: file.data,
            plan: plan.clone(),
            labels: self.labels,
            transformer: first.model.transformer_checksum(),
        };
        Some(CheckpointWriter { path: &file.own, origin, first, trial })
    }

    /// The file that an interrupted run can go on from, if one has been written.
    pub fn close(self, ending: &Ending) -> Option<PathBuf> {
        let file = self.file?;
        if *ending == Ending::Interrupted {
            return files::holds_a_run(&file.own).then_some(file.own);
        }
        files::supersede_others(&file.named, &file.own);
        None
    }
}
