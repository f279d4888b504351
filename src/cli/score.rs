//! `score`: predicted tags against gold ones, from any tagger.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;

use super::options::ReadFlags;
use super::{json, terminal};
use crate::control::Event;
use crate::eval::Matching;
use crate::formats::ReadOptions;
use crate::tags::Task;
use crate::workflow::{self, Data, ScoreRequest};

/// Score any tagger's predictions against gold tags, from two files or from the last two columns of
/// one.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled file; or alone, a column file that ends with the gold and the predicted tags
    #[arg(default_value = "-")]
    gold: PathBuf,

    /// The predictions for the same text, in any format
    predicted: Option<PathBuf>,

    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    json: bool,

    /// Count only spans that are legal in the gold's scheme [default: as conlleval]
    #[arg(long)]
    strict: bool,

    /// What the tags stand for: spans, labels or segmentation [default: told from the data]
    #[arg(long)]
    task: Option<Task>,

    #[command(flatten)]
    reading: ReadFlags,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf score test.conll predictions.jsonl
  bilstm-crf score both.conll --strict
  bilstm-crf tag news.model test.conll --from conll --to conll | bilstm-crf score --json";

pub fn run(arguments: Arguments) -> Result<()> {
    let options = ReadOptions { task: arguments.task, ..arguments.reading.options() };
    let request = ScoreRequest {
        predicted: arguments.predicted.map(|path| Data::of_files([path], options.clone())),
        gold: Data::of_files([arguments.gold], options),
        matching: if arguments.strict { Matching::Strict } else { Matching::Lenient },
    };
    let report = workflow::score(&request, |event| {
        if let Event::Warning(warning) = event {
            terminal::warning(warning);
        }
        ControlFlow::Continue(())
    })?;
    if arguments.json {
        return Ok(json::write_line(&mut io::stdout(), &report)?);
    }
    let table = format!("{}\n{}", report.scores, report.intervals.summary(&report.scores));
    Ok(writeln!(io::stdout(), "{}", terminal::plain(&table))?)
}
