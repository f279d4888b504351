//! `train`: from labelled sentences to a model file.

mod comparison;
mod summary;

use std::path::{Path, PathBuf};

use crate::{Corpus, Ending, Model, Task, Trainer, Training};
use anyhow::{Result, bail};

use crate::cli::files::{OutputKind, Overwriting};
use crate::cli::options::{Computing, Reading};
use crate::cli::progress::{self, Display, Interrupted};
use crate::cli::recipe::Recipe;
use crate::cli::terminal;
use summary::Summary;

/// Train a model on labelled sentences.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled files to learn from
    #[arg(required = true)]
    train: Vec<PathBuf>,

    /// A labelled file that scores each epoch, and picks the best [default: a tenth of TRAIN is held
    /// out for the score]
    #[arg(long, value_name = "FILE")]
    dev: Option<PathBuf>,

    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,

    /// Write an HTML page of scores, mistakes and learning curves
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    /// Learn from this model too (distillation): a fast model gets near a slow one's accuracy
    #[arg(long, value_name = "MODEL")]
    teacher: Option<PathBuf>,

    /// Raw text for the teacher to label: a file, gzipped or not, or a folder of them
    #[arg(long, value_name = "TEXT", requires = "teacher")]
    unlabelled: Vec<PathBuf>,

    /// Go on from MODEL.checkpoint, which a stopped run leaves
    #[arg(long)]
    resume: bool,

    #[command(flatten)]
    overwriting: Overwriting,
    #[command(flatten)]
    recipe: Recipe,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    computing: Computing,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf train train.conll --dev dev.conll -o news.model
  bilstm-crf train doccano.jsonl -o notes.model --report notes.html
  bilstm-crf train few.jsonl --transformer bert-base-chinese -o slow.model
  bilstm-crf train few.jsonl --teacher slow.model --unlabelled texts/ -o fast.model
  bilstm-crf train eng.train --vectors glove.6B.100d.txt -o english.model
  bilstm-crf train more.conll --init news.model -o wider.model";

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.computing.start_threads()?;
    let teacher = arguments.teacher.as_ref().map(Model::load).transpose()?;
    let trainer = arguments.trainer(teacher.as_ref())?;
    arguments.check_outputs(&trainer)?;
    let options = arguments.reading.options();
    let (train, dev) = trainer.read(&arguments.train, arguments.dev.as_deref(), &options)?;
    for corpus in [&train].into_iter().chain(&dev) {
        corpus.warnings().iter().for_each(terminal::warning);
    }

    let training = fit(&trainer, &train, dev.as_ref())?;
    let Some(model) = training.model.as_ref().filter(|_| training.ending != Ending::Interrupted)
    else {
        return Err(interrupted(&training, teacher.is_some()).into());
    };
    model.save_forced(&arguments.output)?;
    trainer.remove_checkpoint();

    let summary = Summary {
        training: &training,
        model,
        teacher,
        train: &train,
        dev: dev.as_ref(),
        output: &arguments.output,
        report: arguments.report.as_deref(),
        device: arguments.computing.device,
    };
    summary.show()?;
    match training.ending {
        Ending::Diverged(advice) => bail!(advice),
        _ => Ok(()),
    }
}

fn fit(trainer: &Trainer, train: &Corpus, dev: Option<&Corpus>) -> Result<Training> {
    progress::catch_interrupts()?;
    let mut display = Display::new(if train.task() == Task::Labels { "accuracy" } else { "F1" });
    let training = trainer.fit(train, dev, |event| {
        display.show(event);
        progress::go_on()
    });
    Ok(training?)
}

fn interrupted(training: &Training, has_teacher: bool) -> Interrupted {
    Interrupted(match &training.checkpoint {
        Some(path) => format!("; the same command with --resume goes on from {}", path.display()),
        None if has_teacher => {
            "; the same command goes on with what the teacher has labelled".into()
        }
        None => " before there was anything to save".into(),
    })
}

impl Arguments {
    fn trainer(&self, teacher: Option<&Model>) -> Result<Trainer> {
        let mut trainer = self.recipe.trainer(&self.computing)?;
        trainer = trainer.resume(self.resume).force(self.overwriting.force);
        if let Some(path) = self.checkpoint() {
            trainer = trainer.checkpoint(path);
        }
        if let Some(teacher) = teacher {
            trainer = trainer.teacher(teacher.clone());
        }
        for path in &self.unlabelled {
            trainer = trainer.unlabelled(path);
        }
        if let Some(encoding) = self.reading.options().encoding {
            trainer = trainer.unlabelled_encoding(encoding);
        }
        Ok(trainer)
    }

    /// `MODEL.checkpoint`, unless the model goes to a device, beside which no file belongs.
    fn checkpoint(&self) -> Option<PathBuf> {
        let folder = self.output.parent();
        if folder == Some(Path::new("/dev")) || folder == Some(Path::new("/dev/fd")) {
            return None;
        }
        let mut name = self.output.clone().into_os_string();
        name.push(".checkpoint");
        Some(name.into())
    }

    fn check_outputs(&self, trainer: &Trainer) -> Result<()> {
        let mut in_use = trainer.input_files();
        in_use.extend_from_slice(&self.train);
        let tags = self.reading.options().tags_file;
        in_use.extend(
            [&self.dev, &self.recipe.config, &self.teacher, &tags].into_iter().flatten().cloned(),
        );
        // The model that training starts from may be replaced by its successor, and by nothing else.
        self.overwriting.check(OutputKind::Model, &self.output, &in_use)?;
        in_use.extend(self.recipe.init.clone());
        in_use.push(self.output.clone());
        if let Some(checkpoint) = self.checkpoint() {
            OutputKind::Checkpoint.check(&checkpoint, &in_use, true)?;
            in_use.push(checkpoint);
        }
        match &self.report {
            Some(report) => self.overwriting.check(OutputKind::Report, report, &in_use),
            None => Ok(()),
        }
    }
}
