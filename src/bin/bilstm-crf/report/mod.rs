//! One self-contained HTML page about a model. The templates escape all that a user wrote.

mod charts;
mod grid;
pub mod highlight;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use askama::Template;
use bilstm_crf::{Entity, Epoch, Evaluation, Model, Review, Scores};

use crate::terminal;
use charts::Figure;
use grid::Grid;
use highlight::Highlighted;

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    title: &'a str,
    outline: String,
    scores: &'a Scores,
    curves: Vec<Figure>,
    reliability: Figure,
    confusion: Grid,
    transitions: Grid,
    mistakes: Vec<Mistake<'a>>,
}

struct Mistake<'a> {
    line: usize,
    loss: f64,
    gold: Highlighted<'a>,
    predicted: Highlighted<'a>,
}

pub fn write(
    path: &Path,
    title: &str,
    model: &Model,
    epochs: &[Epoch],
    evaluation: &Evaluation,
) -> Result<()> {
    let report = Report {
        title,
        outline: model.to_string(),
        scores: &evaluation.scores,
        curves: charts::learning_curves(epochs)?,
        reliability: charts::reliability(&evaluation.calibration)?,
        confusion: Grid::confusion(&evaluation.confusion),
        transitions: Grid::transitions(model),
        mistakes: evaluation.mistakes.iter().map(|review| Mistake::new(review, model)).collect(),
    };
    let page = report.render()?;
    fs::write(path, &*terminal::plain(&page))
        .with_context(|| format!("cannot write {}", path.display()))?;
    terminal::note(format_args!("wrote {}", path.display()));
    Ok(())
}

impl<'a> Mistake<'a> {
    fn new(review: &'a Review, model: &Model) -> Self {
        let beside = |own, other: &[Entity]| {
            Highlighted::new(review.text, own, model, |span| {
                let twin = other.binary_search_by_key(&span.range.start, |other| other.range.start);
                !twin.is_ok_and(|i| {
                    other[i].range == span.range && other[i].label.eq_ignore_ascii_case(span.label)
                })
            })
        };
        let (gold, predicted) = (&review.gold, &review.predicted);
        Self {
            line: review.line,
            loss: review.loss,
            gold: beside(gold, predicted),
            predicted: beside(predicted, gold),
        }
    }
}
