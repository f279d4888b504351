//! `score`: predicted tags against gold ones, from any tagger.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use bilstm_crf::{Corpus, Matching, ReadOptions, Scores, Task};

use crate::{json, terminal};

/// Score a column file whose last two columns are the gold and the predicted tags.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The column file
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    json: bool,

    /// Count only spans that are legal in the gold's scheme [default: as conlleval]
    #[arg(long)]
    strict: bool,

    /// What the tags stand for: spans, labels or segmentation [default: told from the data]
    #[arg(long)]
    task: Option<Task>,

    /// The encoding, such as gb18030 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf score predictions.conll --strict
  bilstm-crf tag news.model test.conll --from conll --to conll | bilstm-crf score --json";

pub fn run(arguments: Arguments) -> Result<()> {
    let mut options = ReadOptions::default();
    (options.task, options.encoding) = (arguments.task, arguments.encoding);
    let (gold, predicted) = Corpus::read_predictions(&arguments.file, &options)?;
    gold.warnings().iter().for_each(terminal::warning);
    let matching = if arguments.strict { Matching::Strict } else { Matching::Lenient };
    let scores = Scores::compare(&gold, &predicted, matching)?;
    if arguments.json {
        return Ok(json::write_line(&mut io::stdout(), &scores)?);
    }
    Ok(writeln!(io::stdout(), "{}", terminal::plain(&scores.to_string()))?)
}
