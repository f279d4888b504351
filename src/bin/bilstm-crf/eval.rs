//! `eval`: a model against labelled sentences.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use bilstm_crf::{Model, Scores, Tagger};
use serde::Serialize;

use crate::options::{Computing, Reading, read_corpus};
use crate::{files, json, report, terminal};

/// Score a model on labelled sentences.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// The labelled file, or - for standard input
    data: PathBuf,

    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    json: bool,

    /// Write an HTML page of scores, confusions, calibration and mistakes
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    computing: Computing,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf eval news.model test.conll
  bilstm-crf eval news.model test.jsonl --json --report test.html";

#[derive(Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    scores: &'a Scores,
    calibration_error: f64,
    loss: f64,
}

pub fn run(arguments: Arguments) -> Result<()> {
    if let Some(report) = &arguments.report {
        files::check_output(report, [&arguments.model, &arguments.data])?;
    }
    arguments.computing.start_threads()?;
    let tagger = Tagger::on(Model::load(&arguments.model)?, arguments.computing.device)?;
    let corpus =
        read_corpus(&arguments.data, &tagger.model().test_options(arguments.reading.options()))?;
    let evaluation = tagger.evaluate(&corpus)?;
    evaluation.warnings.iter().for_each(terminal::warning);
    if let Some(path) = &arguments.report {
        let subject = format!("{} on {}", arguments.model.display(), corpus.name());
        report::write(path, &subject, tagger.model(), &[], &evaluation)?;
    }

    let (scores, loss) = (&evaluation.scores, evaluation.loss);
    let calibration_error = evaluation.calibration.error();
    if arguments.json {
        return Ok(json::write_line(
            &mut io::stdout(),
            &Figures { scores, calibration_error, loss },
        )?);
    }
    let table = scores.to_string();
    let table = terminal::plain(&table);
    Ok(writeln!(
        io::stdout(),
        "{table}\ncalibration error {calibration_error:.4}, loss {loss:.4} a token"
    )?)
}
