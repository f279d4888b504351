//! `train`: from labelled sentences to a model file.

mod progress;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, process};

use anyhow::{Context, Result, bail};
use bilstm_crf::{Config, Corpus, Ending, Model, Tagger, Task, Trainer, Training};
use clap::builder::PossibleValuesParser;

use crate::options::{Computing, Meaning, Reading, read_corpus};
use crate::{files, report, terminal};

/// Train a model on labelled sentences.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled file to learn from
    train: PathBuf,

    /// The labelled file that picks the best epoch [default: a tenth of TRAIN, held out]
    #[arg(long, value_name = "FILE")]
    dev: Option<PathBuf>,

    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,

    /// The settings of a paper or another tagger [default: picked to suit the data]
    #[arg(long, value_name = "NAME", ignore_case = true, conflicts_with = "config")]
    #[arg(value_parser = PossibleValuesParser::new(Config::PRESETS))]
    preset: Option<String>,

    /// Settings in TOML, as `info` prints them
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Change one setting, as in encoder.hidden=256
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Passes over the data
    #[arg(long, value_name = "N")]
    epochs: Option<u64>,

    /// The same seed gives the same model [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Pretrained vectors: GloVe, word2vec, fastText, or a Hugging Face model folder
    #[arg(long, value_name = "FILE")]
    vectors: Option<String>,

    /// Go on from MODEL.checkpoint, which a stopped run leaves
    #[arg(long)]
    resume: bool,

    /// Start from this model, and grow its vocabularies and labels
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,

    /// Write an HTML page of learning curves, scores and mistakes
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    meaning: Meaning,
    #[command(flatten)]
    computing: Computing,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf train train.conll --dev dev.conll -o news.model
  bilstm-crf train doccano.jsonl -o notes.model --report notes.html
  bilstm-crf train eng.train --preset ncrfpp --vectors glove.6B.100d.txt -o english.model
  bilstm-crf train more.conll --init news.model -o wider.model";

/// The user has pressed Ctrl-C, and the run is saved in this file.
#[derive(Debug, thiserror::Error)]
#[error("stopped; the same command with --resume goes on from {}", .0.display())]
pub struct Interrupted(PathBuf);

pub fn run(arguments: Arguments) -> Result<()> {
    let (config, output) = (arguments.settings()?, &arguments.output);
    arguments.check_outputs()?;
    arguments.computing.start_threads()?;
    let init = arguments.init.as_ref().map(Model::load).transpose()?;
    let (train, dev) = arguments.read(&config, init.as_ref())?;

    let checkpoint = output.with_added_extension("checkpoint");
    let trainer = Trainer::new(config).device(arguments.computing.device);
    let trainer = init.into_iter().fold(trainer, Trainer::init);
    let trainer = trainer.checkpoint(&checkpoint).resume(arguments.resume);
    let Training { model, epochs, ending, held_out, .. } = fit(&trainer, &train, dev.as_ref())?;
    let Some(model) = model.filter(|_| ending != Ending::Interrupted) else {
        return Err(Interrupted(checkpoint).into());
    };
    model.save(output)?;
    // It is missing after a run of one epoch, and harmless if it has to stay.
    let _ = fs::remove_file(checkpoint);

    if ending == Ending::Stalled {
        terminal::note("stopped early, as the dev set no longer improves");
    }
    let best = epochs.iter().rfind(|epoch| epoch.best).map_or(0, |epoch| epoch.number);
    terminal::note(format_args!("saved epoch {best} as {}", output.display()));
    if let Some(path) = &arguments.report {
        let (corpus, role) = match (&dev, &held_out) {
            (Some(dev), _) => (dev, "the dev set"),
            (_, Some(held_out)) => (held_out, "the sentences held out of"),
            _ => (&train, "its own training set"),
        };
        let tagger = Tagger::new(model)?;
        let subject = format!("{} on {role} {}", output.display(), corpus.name());
        report::write(path, &subject, tagger.model(), &epochs, &tagger.evaluate(corpus)?)?;
    }
    match ending {
        Ending::Diverged(advice) => bail!(advice),
        _ => Ok(()),
    }
}

/// Trains with a progress bar. The first Ctrl-C saves the run, and a second ends it at once.
fn fit(trainer: &Trainer, train: &Corpus, dev: Option<&Corpus>) -> Result<Training> {
    static STOP: AtomicBool = AtomicBool::new(false);
    let on_interrupt = || {
        if STOP.swap(true, Relaxed) {
            process::exit(130);
        }
    };
    ctrlc::set_handler(on_interrupt).context("cannot catch Ctrl-C")?;
    let metric = if train.task() == Task::Labels { "accuracy" } else { "F1" };
    let mut display = progress::Display::new(metric);
    Ok(trainer.fit(train, dev, |event| {
        display.show(event);
        if STOP.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?)
}

impl Arguments {
    fn settings(&self) -> Result<Config> {
        let mut config = match (&self.preset, &self.config) {
            (Some(name), _) => Config::preset(name)?,
            (_, Some(path)) => Config::from_file(path)?,
            _ => Config::default(),
        };
        for setting in &self.set {
            let expected = || format!("expected KEY=VALUE after --set, but found {setting:?}");
            let (key, value) = setting.split_once('=').with_context(expected)?;
            config.set(key, value)?;
        }
        let flags = [
            ("training.epochs", self.epochs.map(|epochs| epochs.to_string())),
            ("training.seed", self.seed.map(|seed| seed.to_string())),
            ("vectors.path", self.vectors.clone()),
            ("task", self.meaning.task.map(|task| task.to_string())),
            ("text.tokenizer", self.meaning.tokenizer.map(|tokenizer| tokenizer.to_string())),
        ];
        flags
            .into_iter()
            .try_for_each(|(key, value)| value.map_or(Ok(()), |v| config.set(key, v)))?;
        Ok(config)
    }

    fn check_outputs(&self) -> Result<()> {
        let vectors = self.vectors.as_ref().map(PathBuf::from);
        let inputs = [&self.dev, &self.config, &vectors].into_iter().flatten().chain([&self.train]);
        files::check_output(&self.output, inputs.clone())?;
        let others = inputs.chain(&self.init).chain([&self.output]);
        self.report.as_ref().map_or(Ok(()), |report| files::check_output(report, others))
    }

    fn read(&self, config: &Config, init: Option<&Model>) -> Result<(Corpus, Option<Corpus>)> {
        let train =
            read_corpus(&self.train, &config.training_options(self.reading.options(), init))?;
        let read_dev =
            |path| read_corpus(path, &config.dev_options(self.reading.options(), init, &train));
        let dev = self.dev.as_deref().map(read_dev).transpose()?;
        Ok((train, dev))
    }
}
