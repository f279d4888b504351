//! `eval`: a model against labelled sentences.

use std::fs;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::{
    Corpus, Difference, ErrorCounts, Evaluation, Interval, Intervals, Model, Recall, Scores,
    Tagger, Task,
};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::cli::files::{OutputKind, Overwriting};
use crate::cli::options::{Computing, Reading};
use crate::cli::{json, report, terminal};

/// Score a model on labelled sentences.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// The labelled file, or - for standard input
    data: PathBuf,

    /// Also score this model, and print the difference with its 95% interval
    #[arg(long, value_name = "OTHER_MODEL")]
    against: Option<PathBuf>,

    /// Trade precision for recall, as tag does: a bonus such as 0.5, or PER=1,LOC=0.5
    #[arg(long, value_name = "BONUS", allow_hyphen_values = true)]
    recall: Option<Recall>,

    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    json: bool,

    /// Write an HTML page of scores, mistakes, confusions and calibration
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    #[command(flatten)]
    overwriting: Overwriting,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    computing: Computing,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf eval news.model test.conll
  bilstm-crf eval news.model test.jsonl --json --report test.html
  bilstm-crf eval new.model test.conll --against old.model
  bilstm-crf eval news.model dev.conll --recall 0.5";

/// What `--json` prints.
#[derive(Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    scores: &'a Scores,
    calibration_error: f64,
    loss: f64,
    #[serde(flatten)]
    intervals: Intervals,
    errors: ErrorCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    raw_text_f1: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    raw_text_f1_interval: Option<Interval>,
    #[serde(flatten)]
    comparison: Option<&'a Comparison>,
}

/// The result of `--against`.
#[derive(Serialize)]
struct Comparison {
    against: OtherModel,
    difference: Difference,
}

#[derive(Serialize)]
struct OtherModel {
    model: String,
    #[serde(flatten)]
    scores: Scores,
    #[serde(flatten)]
    intervals: Intervals,
}

pub fn run(arguments: Arguments) -> Result<()> {
    if let Some(report) = &arguments.report {
        let inputs = [&arguments.model, &arguments.data].into_iter().chain(&arguments.against);
        arguments.overwriting.check(OutputKind::Report, report, inputs)?;
    }
    arguments.computing.start_threads()?;
    let tagger = arguments.load(&arguments.model)?;
    let other = match &arguments.against {
        Some(path) => Some((path, arguments.load_other(path, tagger.model())?)),
        None => None,
    };

    let mut data = Data::new(&arguments)?;
    let corpus = data.read_for(tagger.model())?;
    let evaluation = evaluate(&tagger, &corpus)?;
    data.warn(&evaluation.warnings);

    let mut comparison = None;
    if let Some((path, other)) = &other {
        let corpus = data.read_for(other.model())?;
        let own = evaluate(other, &corpus)?;
        for warning in own.warnings.iter().filter(|&own| !evaluation.warnings.contains(own)) {
            terminal::warning(format_args!("for {}, {warning}", path.display()));
        }
        let difference = evaluation.difference_from(&own)?;
        let model = path.display().to_string();
        let against = OtherModel { model, scores: own.scores, intervals: own.intervals };
        comparison = Some(Comparison { against, difference });
    }

    if let Some(path) = &arguments.report {
        let bonus = if arguments.recall.is_some() { " with a recall bonus" } else { "" };
        let title = format!("{}{bonus} on {}", arguments.model.display(), corpus.name());
        report::write(path, &title, &tagger, &corpus, &[], &evaluation)?;
    }
    if arguments.json {
        json::write_line(&mut io::stdout(), &Figures::new(&evaluation, comparison.as_ref()))?;
    } else {
        let lines = text_lines(&arguments.model, &evaluation, comparison.as_ref());
        writeln!(io::stdout(), "{}", terminal::plain(&lines.join("\n")))?;
    }
    Ok(())
}

impl Arguments {
    fn load(&self, path: &Path) -> Result<Tagger> {
        let tagger = Tagger::on(Model::load(path)?, self.computing.device)?;
        match &self.recall {
            Some(recall) => Ok(tagger.with_recall(recall)?),
            None => Ok(tagger),
        }
    }

    /// The model of `--against`, which must have the task of the first.
    fn load_other(&self, path: &Path, first: &Model) -> Result<Tagger> {
        let other = self.load(path).context("cannot use the model of --against")?;
        anyhow::ensure!(
            other.model().task() == first.task(),
            "the models cannot be compared: the task of {} is {}, but that of {} is {}",
            self.model.display(),
            first.task(),
            path.display(),
            other.model().task()
        );
        Ok(other)
    }
}

/// The labelled data, which each model reads by its own rules.
struct Data<'a> {
    arguments: &'a Arguments,
    /// The name and the content of a pipe that two models have to read.
    kept: Option<(String, Vec<u8>)>,
    shown_warnings: Vec<String>,
}

impl<'a> Data<'a> {
    fn new(arguments: &'a Arguments) -> Result<Self> {
        let path = &arguments.data;
        let mut kept = None;
        if arguments.against.is_some() {
            let is_pipe = fs::metadata(path).is_ok_and(|data| !data.is_file() && !data.is_dir());
            if path == Path::new("-") {
                let mut content = Vec::new();
                io::stdin().read_to_end(&mut content).context("cannot read standard input")?;
                kept = Some(("standard input".to_owned(), content));
            } else if is_pipe {
                let name = path.display().to_string();
                let content = fs::read(path).with_context(|| format!("cannot read {name}"))?;
                kept = Some((name, content));
            }
        }
        Ok(Self { arguments, kept, shown_warnings: Vec::new() })
    }

    fn read_for(&mut self, model: &Model) -> Result<Corpus> {
        let options = model.test_options(self.arguments.reading.options());
        let corpus = match &self.kept {
            Some((name, content)) => Corpus::from_reader(content.as_slice(), name, &options)?,
            None => Corpus::read(&self.arguments.data, &options)?,
        };
        self.warn(corpus.warnings());
        Ok(corpus)
    }

    /// Shows each warning once, however often the data is read.
    fn warn(&mut self, warnings: &[impl ToString]) {
        for warning in warnings.iter().map(ToString::to_string) {
            if !self.shown_warnings.contains(&warning) {
                terminal::warning(&warning);
                self.shown_warnings.push(warning);
            }
        }
    }
}

/// Evaluates, with a progress bar on a terminal.
fn evaluate<'a>(tagger: &'a Tagger, corpus: &'a Corpus) -> Result<Evaluation<'a>> {
    const PARTS: u64 = 1000;
    let style = ProgressStyle::with_template("scoring {wide_bar} {percent:>3}%  {eta} left")?;
    let bar = ProgressBar::new(PARTS).with_style(style).with_finish(ProgressFinish::AndClear);
    let evaluation = tagger.evaluate_with_progress(corpus, |share| {
        bar.set_position((share * PARTS as f64) as u64);
        ControlFlow::Continue(())
    })?;
    Ok(evaluation.expect("nothing interrupts it"))
}

impl<'a> Figures<'a> {
    fn new(evaluation: &'a Evaluation, comparison: Option<&'a Comparison>) -> Self {
        Self {
            scores: &evaluation.scores,
            calibration_error: evaluation.calibration.error(),
            loss: evaluation.loss,
            intervals: evaluation.intervals,
            errors: evaluation.errors,
            raw_text_f1: evaluation.raw_text.map(|score| score.f1),
            raw_text_f1_interval: evaluation.raw_text.map(|score| score.f1_interval),
            comparison,
        }
    }
}

fn text_lines(
    model: &Path,
    evaluation: &Evaluation,
    comparison: Option<&Comparison>,
) -> Vec<String> {
    let Evaluation { scores, loss, errors, .. } = evaluation;
    let calibration_error = evaluation.calibration.error();
    let mut lines = vec![
        scores.to_string(),
        format!("calibration error {calibration_error:.4}, loss {loss:.4} a token"),
    ];
    if scores.task == Task::Spans {
        lines.push(format!("mistakes: {errors}"));
    }
    lines.push(evaluation.intervals.summary(scores));
    if let Some(raw_text) = evaluation.raw_text {
        lines.push(format!(
            "from raw text, finding the words too: F1 {:.2} (95% interval {})",
            100.0 * raw_text.f1,
            raw_text.f1_interval
        ));
    }
    if let Some(Comparison { against, difference }) = comparison {
        let interval = difference.intervals.headline(scores.task);
        let verdict = if interval.low > 0.0 {
            format!("{} is better", model.display())
        } else if interval.high < 0.0 {
            format!("{} is better", against.model)
        } else {
            "this data does not show which is better".to_owned()
        };
        let points = 100.0 * difference.headline(scores.task);
        lines.push(format!(
            "against {}: {}",
            against.model,
            against.intervals.summary(&against.scores)
        ));
        lines.push(format!("difference {points:+.2} (95% interval {interval:+}): {verdict}"));
    }
    lines
}
