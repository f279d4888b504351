//! `train`: from labelled sentences to a model file.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::cli::files::Overwriting;
use crate::cli::progress::{self, Display, Interrupted};
use crate::cli::recipe::Recipe;
use crate::cli::{report, terminal};
use crate::corpus::Corpus;
use crate::error::Error;
use crate::io::output::with_suffix;
use crate::tagger::Tagger;
use crate::tags::Task;
use crate::train::{Ending, Training};
use crate::workflow::{Data, ModelSource, TrainJob, TrainRequest};

/// Train a model on labelled sentences, or on raw text with a teacher or a dictionary.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled files to learn from
    #[arg(required_unless_present_any = ["teacher", "dictionary", "unlabelled"])]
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

    /// Learn from this model (distillation): one of ours, or a Hugging Face token classifier
    #[arg(long, value_name = "MODEL|NAME|FOLDER")]
    teacher: Option<PathBuf>,

    /// Raw text for a teacher or a dictionary to label, or the --init model to rehearse on: a file,
    /// gzipped or not, or a folder of them
    #[arg(long, value_name = "TEXT")]
    unlabelled: Vec<PathBuf>,

    /// Learn from these names in the raw text: on each line a name, a tab and its label; may be repeated
    #[arg(long, value_name = "FILE")]
    dictionary: Vec<PathBuf>,

    /// Save the teacher too, for tag --fallback
    #[arg(long, value_name = "FILE")]
    save_teacher: Option<PathBuf>,

    /// Save the model with weights of 8 bits, which is smaller and faster
    #[arg(long)]
    quantize: bool,

    /// Go on from MODEL.checkpoint, which a stopped run leaves
    #[arg(long)]
    resume: bool,

    #[command(flatten)]
    overwriting: Overwriting,
    #[command(flatten)]
    recipe: Recipe,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf train train.conll --dev dev.conll -o news.model
  bilstm-crf train doccano.jsonl -o notes.model --report notes.html
  bilstm-crf train few.jsonl --unlabelled texts/ --transformer auto -o fast.model
  bilstm-crf train --unlabelled texts/ --teacher dslim/bert-base-NER -o fast.model
  bilstm-crf train --unlabelled texts/ --dictionary names.tsv --transformer auto -o fast.model
  bilstm-crf train few.jsonl --transformer bert-base-chinese -o slow.model
  bilstm-crf train eng.train --vectors glove.6B.100d.txt -o english.model
  bilstm-crf train more.conll --init news.model -o wider.model";

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.recipe.computing.start_threads()?;
    let mut display = Display::new(Task::Spans);
    let job = TrainJob::open_with(arguments.request()?, |event| {
        display.show(event);
        ControlFlow::Continue(())
    })?;
    drop(display);
    let output = arguments.output.display();
    progress::catch_interrupts()?;
    let mut display = Display::new(job.task());
    let outcome = job.train(|event| {
        display.show(event);
        progress::go_on()
    });
    drop(display);
    let report = match outcome {
        Err(Error::Interrupted) => bail!(Interrupted(format!(", but {output} is saved"))),
        other => other?,
    };
    let training = &report.training;
    if training.ending == Ending::Interrupted {
        bail!(interrupted(training, arguments.teacher.is_some()));
    }

    if let Some(path) = &arguments.report {
        arguments.write_page(path, training, &job.train)?;
    }
    report.details().iter().for_each(terminal::note);
    let kept = training.epochs.iter().rfind(|epoch| epoch.kept).map_or(0, |epoch| epoch.number);
    terminal::note(format_args!("saved epoch {kept} as {output}: {}", report.outcome()));
    match report.training.ending {
        Ending::Diverged(advice) => bail!(advice),
        _ => Ok(()),
    }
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
    fn request(&self) -> Result<TrainRequest> {
        let mut request = self.recipe.request(&self.train)?;
        let options = self.recipe.reading.options();
        request.unlabelled_encoding.clone_from(&options.encoding);
        request.dev = self.dev.as_ref().map(|path| Data::of_files([path], options));
        request.teacher = self.teacher.clone().map(ModelSource::File);
        request.unlabelled.clone_from(&self.unlabelled);
        request.dictionaries.clone_from(&self.dictionary);
        request.save_teacher.clone_from(&self.save_teacher);
        request.quantize = self.quantize;
        request.output = Some(self.output.clone());
        request.page.clone_from(&self.report);
        // No file belongs beside a device.
        let is_device = self
            .output
            .parent()
            .is_some_and(|folder| ["/dev", "/dev/fd"].map(Path::new).contains(&folder));
        request.checkpoint = (!is_device).then(|| with_suffix(&self.output, "checkpoint"));
        (request.resume, request.force) = (self.resume, self.overwriting.force);
        Ok(request)
    }

    /// The page is about what gave the score, and with no score about the training set.
    fn write_page(&self, path: &Path, training: &Training, train: &Corpus) -> Result<()> {
        let Some(saved) = &training.model else { return Ok(()) };
        let (model, corpus, role) = match (&training.validation, &training.teachers_labels) {
            (Some(unseen), _) if unseen.is_held_out => {
                (&unseen.model, &unseen.corpus, "sentences held out from")
            }
            (Some(unseen), _) => (&unseen.model, &unseen.corpus, "the dev set"),
            (_, Some(text)) => {
                (saved, text, "another model's tags, not gold, for text held out beside")
            }
            _ if train.sentences().is_empty() => {
                let page = path.display();
                terminal::warning(format_args!(
                    "{page} is not written, as no sentences gave a score"
                ));
                return Ok(());
            }
            _ => (saved, train, "its own training set"),
        };
        let is_trial = training.validation.as_ref().is_some_and(|unseen| unseen.is_trial);
        let run = if is_trial { "The trial run for " } else { "" };
        let title = format!("{run}{} on {role} {}", self.output.display(), corpus.name());
        let tagger = Tagger::on(model.clone(), self.recipe.computing.device)?;
        let evaluation = tagger.evaluate_with_progress(corpus, |_| progress::go_on())?;
        let stopped = || Interrupted(format!(", but {} is saved", self.output.display()));
        report::write(
            path,
            &title,
            &tagger,
            corpus,
            &training.epochs,
            &evaluation.ok_or_else(stopped)?,
        )
    }
}
