//! One self-contained HTML page about a model. The templates escape all that a user wrote.

mod charts;
mod grid;
pub mod highlight;
pub mod marks;
mod plot;

use std::path::Path;

use anyhow::Result;
use askama::Template;

use crate::cli::files::OutputKind;
use crate::cli::terminal;
use crate::control::Epoch;
use crate::corpus::Corpus;
use crate::eval::{Outcome, RedactionScores, Scores};
use crate::model::Model;
use crate::tagger::{Evaluation, Review, Tagger};
use crate::tags::Task;
use charts::{Figure, RecallPoint};
use grid::Grid;
use highlight::{Highlighted, class_of};

/// The sentences with mistakes after so many are folded away.
const FIRST_MISTAKES: usize = 10;

/// The recall bonuses of the precision-recall curve.
const BONUSES: [f32; 9] = [-1.0, -0.5, 0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0];

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    title: &'a str,
    evaluation: &'a Evaluation<'a>,
    scores: &'a Scores,
    kinds: Vec<MistakeKind>,
    mistakes: Vec<Mistake<'a>>,
    /// False if all sentences are on one line, as in Label Studio's export.
    shows_lines: bool,
    confusion: Grid,
    recall: Option<RecallCurve>,
    redaction: Option<RedactionScores>,
    reliability: Figure,
    curves: Vec<Figure>,
    outline: String,
    transitions: Grid,
}

/// A kind of mistake.
struct MistakeKind {
    outcome: Outcome,
    count: usize,
    meaning: &'static str,
}

struct Mistake<'a> {
    line: usize,
    loss: f64,
    /// The kinds that the sentence has.
    kinds: Vec<Outcome>,
    gold: Highlighted<'a>,
    predicted: Highlighted<'a>,
}

struct RecallCurve {
    figure: Figure,
    points: Vec<RecallPoint>,
}

/// Writes the report of `evaluation`, which is that of `tagger` on `corpus`.
pub fn write(
    path: &Path,
    title: &str,
    tagger: &Tagger,
    corpus: &Corpus,
    epochs: &[Epoch],
    evaluation: &Evaluation,
) -> Result<()> {
    let model = tagger.model();
    let mut recall = None;
    let has_entities = model.task() == Task::Spans && evaluation.scores.gold > 0;
    if has_entities && evaluation.scores.f1 < 1.0 {
        recall = Some(RecallCurve::new(tagger, corpus)?);
    }
    let report = Report {
        title,
        evaluation,
        scores: &evaluation.scores,
        kinds: kinds(evaluation),
        mistakes: evaluation.mistakes.iter().map(|review| Mistake::new(review, model)).collect(),
        shows_lines: corpus.sentences().iter().any(|sentence| sentence.line() > 1),
        confusion: Grid::confusion(&evaluation.confusion),
        recall,
        redaction: has_entities.then(|| tagger.evaluate_redaction(corpus)).transpose()?,
        reliability: charts::reliability(&evaluation.calibration)?,
        curves: charts::learning_curves(epochs, evaluation.scores.headline_name())?,
        outline: model.to_string(),
        transitions: Grid::transitions(model),
    };
    let page = report.render()?;
    OutputKind::Report.write(path, terminal::plain(&page).as_bytes())?;
    terminal::note(format_args!("wrote the report to {}", path.display()));
    Ok(())
}

/// The kinds of mistake that the model makes.
fn kinds(evaluation: &Evaluation) -> Vec<MistakeKind> {
    let errors = evaluation.errors;
    let kind = |outcome, count, meaning| MistakeKind { outcome, count, meaning };
    let mut kinds = vec![
        kind(Outcome::WrongBoundary, errors.wrong_boundary, "found, but with another start or end"),
        kind(Outcome::WrongType, errors.wrong_type, "the right tokens, with another type"),
        kind(Outcome::Missed, errors.missed, "in the gold, with no prediction on it"),
        kind(Outcome::Spurious, errors.spurious, "predicted where the gold has nothing"),
    ];
    kinds.retain(|kind| kind.count > 0);
    kinds
}

impl RecallCurve {
    fn new(tagger: &Tagger, corpus: &Corpus) -> Result<Self> {
        let curve = tagger.recall_curve(corpus, &BONUSES)?;
        let mut points = Vec::new();
        for (bonus, (scores, errors)) in BONUSES.into_iter().zip(curve) {
            points.push(RecallPoint { bonus, scores, missed: errors.missed });
        }
        Ok(Self { figure: charts::precision_and_recall(&points)?, points })
    }
}

impl<'a> Mistake<'a> {
    fn new(review: &'a Review, model: &Model) -> Self {
        let mut kinds = Vec::new();
        for outcome in review.gold_outcomes.iter().chain(&review.predicted_outcomes) {
            if outcome.is_mistake() && !kinds.contains(outcome) {
                kinds.push(*outcome);
            }
        }
        let text = review.text;
        Self {
            line: review.line,
            loss: review.loss,
            kinds,
            gold: Highlighted::new(text, &review.gold, &review.gold_outcomes, model),
            predicted: Highlighted::new(text, &review.predicted, &review.predicted_outcomes, model),
        }
    }
}
