//! `cross-validate`: a score for a labelled file that is too small to spare a test set.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::progress::{self, Display, Interrupted};
use crate::cli::recipe::Recipe;
use crate::control::{Event, Stage};
use crate::train::CrossValidation;
use crate::workflow::TrainJob;

/// Estimate how well settings do on a labelled file, by training on all but one part in turn.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled files
    #[arg(required = true)]
    data: Vec<PathBuf>,

    /// How many parts to split them into; a document stays in one part
    #[arg(long, value_name = "K", default_value_t = 5)]
    folds: usize,

    /// Print the scores as JSON, as fractions
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    recipe: Recipe,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf cross-validate notes.jsonl
  bilstm-crf cross-validate notes.jsonl --transformer bert-base-chinese --folds 10 --json";

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.recipe.computing.start_threads()?;
    let job = TrainJob::open(arguments.recipe.request(&arguments.data)?)?;
    let found = cross_validate(&job, arguments.folds)?;
    let metric = found.folds[0].headline_name();

    let mut out = io::stdout().lock();
    let CrossValidation { folds, mean, deviation, interval, .. } = &found;
    if arguments.json {
        let key = metric.to_lowercase();
        let mut object = json!({ &key: mean });
        object[format!("{key}_interval")] = json!(interval);
        object[format!("{key}_deviation")] = json!(deviation);
        object["folds"] = json!(folds);
        return Ok(writeln!(out, "{object}")?);
    }
    for (fold, scores) in (1..).zip(folds) {
        writeln!(out, "fold {fold:<2}  {metric} {:5.2}", 100.0 * scores.headline())?;
    }
    let (mean, deviation) = (100.0 * mean, 100.0 * deviation);
    writeln!(
        out,
        "mean     {metric} {mean:5.2} (95% interval {interval}; standard deviation of the folds {deviation:.2})"
    )?;
    Ok(())
}

/// Shows which fold is under way and each warning once, but not what each fold would repeat.
fn cross_validate(job: &TrainJob, folds: usize) -> Result<CrossValidation> {
    progress::catch_interrupts()?;
    let mut display = Display::new(job.train.task());
    let mut shown = HashSet::new();
    let found = job.cross_validate(folds, |event| {
        match event {
            Event::Stage(Stage::Fold { number, count }) => {
                display.note(&format!("fold {number} of {count}"))
            }
            Event::Warning(warning) if !shown.insert(warning.to_string()) => {}
            Event::Note(_) | Event::Epoch(_) => {}
            _ => display.show(event),
        }
        progress::go_on()
    })?;
    found.ok_or_else(|| Interrupted(String::new()).into())
}
