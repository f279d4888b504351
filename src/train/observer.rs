//! Reporting to the caller, who may ask to stop.

use std::ops::ControlFlow;

use super::events::{Event, Work};
use crate::{Error, Preparation};

/// Why a step of training did not reach its end.
pub(super) enum Halt {
    Interrupted,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Observer<'a>(pub &'a mut dyn FnMut(&Event) -> ControlFlow<()>);

impl Observer<'_> {
    pub fn report(&mut self, event: Event) -> Result<(), Halt> {
        match (self.0)(&event) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Halt::Interrupted),
        }
    }

    pub fn note(&mut self, note: impl Into<String>) -> Result<(), Halt> {
        self.report(Event::Note(note.into()))
    }

    pub fn warn(&mut self, warning: impl Into<String>) -> Result<(), Halt> {
        self.report(Event::Warning(warning.into()))
    }

    pub fn prepare(&mut self, step: Preparation) -> ControlFlow<()> {
        match step {
            Preparation::Downloading { file, bytes, total } => self
                .work(format!("downloading {file}"), bytes as f64 / total.max(bytes).max(1) as f64),
            Preparation::Encoding { tokens, total } => {
                self.work("running the transformer", tokens as f64 / total.max(1) as f64)
            }
        }
    }

    pub fn work(&mut self, description: impl Into<String>, fraction: f64) -> ControlFlow<()> {
        (self.0)(&Event::Work(Work { description: description.into(), fraction }))
    }
}
