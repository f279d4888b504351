//! `eval`: a model against labelled sentences.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::decoding::{Decoding, fallback_line};
use super::files::{OutputKind, Overwriting};
use super::options::{Computing, ReadFlags};
use super::{json, report, terminal};
use crate::control::Event;
use crate::tags::Task;
use crate::workflow::{self, Data, EvalReport, EvalRequest, ModelComparison, ScoreReport};

/// Score a model on labelled sentences.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// The labelled file, or - for standard input
    data: PathBuf,

    /// Also score this model, with the same flags, and print the difference with its 95% interval
    #[arg(long, value_name = "OTHER_MODEL")]
    against: Option<PathBuf>,

    #[command(flatten)]
    decoding: Decoding,

    /// Also measure what tag --to masked leaks and hides; --leak-rate implies it
    #[arg(long)]
    redaction: bool,

    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    json: bool,

    /// Write an HTML page of scores, mistakes, confusions and calibration
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    #[command(flatten)]
    overwriting: Overwriting,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    computing: Computing,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf eval news.model test.conll
  bilstm-crf eval news.model test.jsonl --json --report test.html
  bilstm-crf eval new.model test.conll --against old.model
  bilstm-crf eval news.model dev.conll --dictionary names.tsv --min-score 0.5
  bilstm-crf eval news.model test.conll --redaction --leak-rate 0.01";

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { model, against, decoding, computing, .. } = &arguments;
    let data = Data::of_files([&arguments.data], arguments.reading.options());
    if let Some(report) = &arguments.report {
        let files = data.files();
        let inputs = files
            .iter()
            .chain([model])
            .chain(against)
            .chain(&decoding.dictionary)
            .chain(&decoding.fallback);
        arguments.overwriting.check(OutputKind::Report, report, inputs)?;
    }
    computing.start_threads()?;
    let load = |path| decoding.tagger(path, computing.device, data.options.encoding.as_deref());
    let tagger = load(model)?;
    let other = against.as_deref().map(load).transpose();
    let other = other.context("cannot use the model of --against")?;
    let against = against.as_ref().map(|path| path.display().to_string()).zip(other);
    let redaction = arguments.redaction || decoding.leak_rate.is_some();
    let request = EvalRequest { tagger, data, against, redaction };

    let found = evaluate(&request)?;
    if let Some(path) = &arguments.report {
        let corpus = &found.corpus;
        let title = format!("{}{} on {}", model.display(), decoding.description(), corpus.name());
        report::write(path, &title, &request.tagger, corpus, &[], &found.evaluation(&request))?;
    }
    if arguments.json {
        return Ok(json::write_line(&mut io::stdout(), &found)?);
    }
    Ok(writeln!(io::stdout(), "{}", terminal::plain(&text_lines(model, &found).join("\n")))?)
}

/// Evaluates, with a progress bar on a terminal.
fn evaluate(request: &EvalRequest) -> Result<EvalReport> {
    const PARTS: u64 = 1000;
    let style = ProgressStyle::with_template("scoring {wide_bar} {percent:>3}%  {eta} left")?;
    let bar = ProgressBar::new(PARTS).with_style(style).with_finish(ProgressFinish::AndClear);
    let show = |event: &Event| {
        match event {
            Event::Work(work) => bar.set_position((work.fraction * PARTS as f64) as u64),
            Event::Warning(warning) => bar.suspend(|| terminal::warning(warning)),
            _ => {}
        }
        ControlFlow::Continue(())
    };
    Ok(workflow::evaluate(request, show)?)
}

fn text_lines(model: &Path, report: &EvalReport) -> Vec<String> {
    let EvalReport { overall, calibration_error, loss, errors, .. } = report;
    let ScoreReport { scores, intervals } = overall;
    let mut lines = vec![
        scores.to_string(),
        format!("calibration error {calibration_error:.4}, loss {loss:.4} a token"),
    ];
    if scores.task == Task::Spans {
        lines.push(format!("mistakes: {errors}"));
    }
    lines.extend(report.fallback_share.map(fallback_line));
    lines.push(intervals.summary(scores));
    if let (Some(f1), Some(interval)) = (report.raw_text_f1, report.raw_text_f1_interval) {
        let f1 = 100.0 * f1;
        lines.push(format!(
            "from raw text, finding the words too: F1 {f1:.2} (95% interval {interval})"
        ));
    }
    if let Some(ModelComparison { against, difference }) = &report.comparison {
        let interval = difference.intervals.headline(scores.task);
        let verdict = if interval.low > 0.0 {
            format!("{} is better", model.display())
        } else if interval.high < 0.0 {
            format!("{} is better", against.model)
        } else {
            "this data does not show which is better".to_owned()
        };
        let points = 100.0 * difference.headline(scores.task);
        let own = against.overall.intervals.summary(&against.overall.scores);
        lines.push(format!("against {}: {own}", against.model));
        lines.push(format!("difference {points:+.2} (95% interval {interval:+}): {verdict}"));
    }
    lines.extend(report.redaction.as_ref().map(|scores| format!("\n{scores}")));
    lines
}
