//! `score`: predicted tags against gold ones, from any tagger.

use std::io::{self, Write};
use std::path::PathBuf;

use crate::{Corpus, Format, Intervals, Matching, Scores, Task};
use anyhow::{Result, ensure};

use crate::cli::options::Reading;
use crate::cli::{json, terminal};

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
    reading: Reading,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf score test.conll predictions.jsonl
  bilstm-crf score both.conll --strict
  bilstm-crf tag news.model test.conll --from conll --to conll | bilstm-crf score --json";

#[derive(serde::Serialize)]
struct Summary {
    #[serde(flatten)]
    scores: Scores,
    #[serde(flatten)]
    intervals: Intervals,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let mut options = arguments.reading.options();
    options.task = arguments.task;
    let (gold, predicted) = match &arguments.predicted {
        Some(predicted) => Corpus::read_gold_and_predicted(&arguments.gold, predicted, &options)?,
        None => {
            let is_columns = options.format.is_none_or(|format| format == Format::Conll);
            ensure!(
                is_columns && options.tags_file.is_none(),
                "one file is read as columns, with the gold and the predicted tags last; for \
                 anything else, name two files, GOLD and PREDICTED"
            );
            Corpus::read_predictions(&arguments.gold, &options)?
        }
    };
    for warning in gold.warnings().iter().chain(predicted.warnings()) {
        terminal::warning(warning);
    }
    let matching = if arguments.strict { Matching::Strict } else { Matching::Lenient };
    let (scores, intervals) = Scores::compare_with_intervals(&gold, &predicted, matching)?;
    if arguments.json {
        return Ok(json::write_line(&mut io::stdout(), &Summary { scores, intervals })?);
    }
    let table = format!("{scores}\n{}", intervals.summary(&scores));
    Ok(writeln!(io::stdout(), "{}", terminal::plain(&table))?)
}
