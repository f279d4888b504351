//! Training, from a request to a saved model and its score.

mod comparison;
mod report;
mod request;

use std::ops::ControlFlow;
use std::path::PathBuf;

pub use comparison::ModelFigures;
pub use report::{Score, TrainReport};
pub use request::{BaseSettings, ModelSource, SHORTHANDS, Shorthand, TrainRequest};

use crate::config::FEW_SENTENCES;
use crate::control::{Control, Event};
use crate::corpus::Corpus;
use crate::error::Result;
use crate::io::output::OutputKind;
use crate::message::{Advice, Message, message};
use crate::tags::Task;
use crate::train::setup::Setup;
use crate::train::{CrossValidation, Ending, Trainer};
use crate::workflow::data::Content;

/// A request whose outputs have been checked, and whose inputs have been read.
///
/// # Example
///
/// ```no_run
/// use std::ops::ControlFlow;
///
/// use bilstm_crf::workflow::{Data, TrainJob, TrainRequest};
///
/// let mut request = TrainRequest::new(Data::of_files(["notes.jsonl"], Default::default()));
/// request.output = Some("notes.model".into());
/// let report = TrainJob::open(request)?.train(|_| ControlFlow::Continue(()))?;
/// println!("{}", report.outcome());
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Debug)]
pub struct TrainJob {
    trainer: Trainer,
    /// The training data.
    pub train: Corpus,
    dev: Option<Corpus>,
    output: Option<PathBuf>,
    assess: bool,
}

impl TrainJob {
    /// Does all that can fail quickly, and all that may wait for a pipe.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, an input cannot be read, or an output would cost the user a file.
    pub fn open(request: TrainRequest) -> Result<Self> {
        Self::open_with(request, |_| ControlFlow::Continue(()))
    }

    /// As [`open`](Self::open). `observe` is told of a teacher's download, and may stop it.
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn open_with(
        request: TrainRequest,
        observe: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Result<Self> {
        let mut setup = Setup {
            config: request.config()?,
            in_use: request.files(),
            init: request.init.as_ref().map(ModelSource::load).transpose()?,
            device: request.device,
            threads: request.threads,
            unlabelled: request.unlabelled,
            dictionaries: request.dictionaries,
            unlabelled_encoding: request.unlabelled_encoding,
            save_teacher: request.save_teacher,
            quantize: request.quantize,
            checkpoint: request.checkpoint,
            resume: request.resume,
            force: request.force,
            ..Setup::default()
        };
        for (kind, path) in
            [(OutputKind::Model, &request.output), (OutputKind::Report, &request.page)]
        {
            let Some(path) = path else { continue };
            kind.check(path, setup.input_files(), request.force)?;
            setup.in_use.push(path.clone());
        }
        setup.teacher = request.teacher.map(|source| source.load_or_import(observe)).transpose()?;

        let trainer = Trainer { setup };
        let (train, dev) = trainer.own_threads()?.run(|| {
            let train = match &request.data.content {
                Content::Files(files) if files.is_empty() => Corpus::default(),
                _ => request.data.read(|options| trainer.training_options(options))?,
            };
            let dev =
                request.dev.map(|dev| dev.read(|options| trainer.dev_options(options, &train)));
            Result::Ok((train, dev.transpose()?))
        })?;
        Ok(Self { trainer, train, dev, output: request.output, assess: request.assess })
    }

    /// What the tags of the model will stand for.
    pub fn task(&self) -> Task {
        self.trainer.setup.predecessor().map_or(self.train.task(), |model| model.task())
    }

    /// Trains, saves and scores a model. `observe` is as for [`Trainer::fit`]. If it interrupts
    /// training, the report's ending says so.
    ///
    /// # Errors
    ///
    /// As for that; if the model cannot be saved; and if `observe` interrupts once it has been.
    pub fn train(&self, mut observe: impl FnMut(&Event) -> ControlFlow<()>) -> Result<TrainReport> {
        self.show_warnings(&mut observe);
        let mut report =
            TrainReport::new(self.trainer.fit(&self.train, self.dev.as_ref(), &mut observe)?);
        let training = &report.training;
        let Some(model) =
            training.model.as_ref().filter(|_| training.ending != Ending::Interrupted)
        else {
            return Ok(report);
        };
        if let Some(path) = &self.output {
            model.save_forced(path)?;
            self.trainer.remove_checkpoint();
        }
        if self.assess {
            report.better_way = better_way(&self.trainer.setup, &self.train);
            report.assess(&self.trainer, &mut Control(&mut observe))?;
        }
        Ok(report)
    }

    /// As [`Trainer::cross_validate`].
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn cross_validate(
        &self,
        folds: usize,
        mut observe: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Result<Option<CrossValidation>> {
        self.show_warnings(&mut observe);
        self.trainer.cross_validate(&self.train, folds, observe)
    }

    fn show_warnings(&self, observe: &mut impl FnMut(&Event) -> ControlFlow<()>) {
        for warning in [&self.train].into_iter().chain(&self.dev).flat_map(Corpus::warnings) {
            // A caller that wants to stop says so again at the next event.
            let _ = observe(&Event::Warning(warning.clone()));
        }
    }
}

/// What to add to the command, if a model of few labels was trained with no transformer or teacher.
fn better_way(setup: &Setup, train: &Corpus) -> Option<Message> {
    let settings = setup.config.settings();
    let is_plain =
        settings.automatic && !settings.has_transformer() && setup.predecessor().is_none();
    let can_download = cfg!(all(feature = "transformer", feature = "download"));
    let mut flags = message![Advice::value("transformer", "auto")];
    if setup.unlabelled.is_empty() {
        flags += message![" ", Advice::value("unlabelled", "TEXT")];
    }
    let cause = "few labels go much further with a pretrained teacher: run it again with ";
    (is_plain && can_download && train.sentences().len() < FEW_SENTENCES)
        .then(|| message![cause, flags])
}
