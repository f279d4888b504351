//! The figures of a report.

use anyhow::Result;
use plotters::prelude::{RGBColor, SeriesLabelPosition};

use super::plot::{Axis, BLUE, GREY, Line, ORANGE, Plot, Point};
use crate::control::Epoch;
use crate::eval::{Calibration, Scores};

/// A plot with its caption.
pub struct Figure {
    pub svg: String,
    pub caption: String,
}

/// What one recall bonus gives.
pub struct RecallPoint {
    pub bonus: f32,
    pub scores: Scores,
    /// The gold spans that no prediction overlaps.
    pub missed: usize,
}

/// The loss by epoch and, if there is one, the `metric` on the dev set. The kept epoch is marked.
pub fn learning_curves(epochs: &[Epoch], metric: &str) -> Result<Vec<Figure>> {
    let losses = vec![
        line_by_epoch(epochs, "training", BLUE, |epoch| Some(epoch.loss)),
        line_by_epoch(epochs, "dev", ORANGE, |epoch| epoch.dev_loss),
    ];
    let scores = vec![line_by_epoch(epochs, "dev", ORANGE, |epoch| Some(100.0 * epoch.dev_score?))];
    let plots = [
        (losses, "loss per token".to_owned(), SeriesLabelPosition::UpperRight),
        (scores, format!("{metric} on the dev set"), SeriesLabelPosition::LowerRight),
    ];
    let kept = epochs.iter().rfind(|epoch| epoch.kept).map(|epoch| epoch.number);

    let mut figures = Vec::new();
    for (mut lines, name, legend) in plots {
        lines.retain(|line| !line.points.is_empty());
        if lines.is_empty() {
            continue;
        }
        let points: Vec<Point> = lines.iter().flat_map(|line| line.points.clone()).collect();
        let last = epochs.len();
        let x = Axis { name: "epoch".into(), range: 0.5..last as f64 + 0.5, labels: last.min(10) };
        let y = Axis::around(&name, points.iter().map(|&(_, value)| value));
        let mut plot = Plot::new(x, y, lines, Some(legend));
        let mut caption = format!("The {name}, by epoch.");
        if let Some(kept) = kept {
            plot.ringed = points.into_iter().filter(|&(epoch, _)| epoch == kept as f64).collect();
            caption += &format!(" The ring marks epoch {kept}, which was chosen.");
        }
        figures.push(Figure { svg: plot.into_svg()?, caption });
    }
    Ok(figures)
}

fn line_by_epoch(
    epochs: &[Epoch],
    name: &'static str,
    colour: RGBColor,
    value: fn(&Epoch) -> Option<f64>,
) -> Line {
    let mut points = Vec::new();
    for epoch in epochs {
        if let Some(value) = value(epoch).filter(|value| value.is_finite()) {
            points.push((epoch.number as f64, value));
        }
    }
    Line { name: Some(name), colour, points }
}

/// Precision against recall, a dot for each recall bonus with which anything is predicted.
pub fn precision_and_recall(by_bonus: &[RecallPoint]) -> Result<Figure> {
    let mut dots = Vec::new();
    for RecallPoint { bonus, scores, .. } in by_bonus {
        if scores.predicted > 0 {
            dots.push((*bonus, (100.0 * scores.recall, 100.0 * scores.precision)));
        }
    }
    let points: Vec<Point> = dots.iter().map(|&(_, point)| point).collect();
    let x = Axis::around("recall", points.iter().map(|&(recall, _)| recall));
    let y = Axis::around("precision", points.iter().map(|&(_, precision)| precision));
    let width = x.range.end - x.range.start;
    let height = y.range.end - y.range.start;
    let line = Line { name: Some("by recall bonus"), colour: BLUE, points };
    let mut plot = Plot::new(x, y, vec![line], None);

    // The smallest bonuses are named first. A name that would cover another is left out.
    dots.sort_by(|(a, _), (b, _)| a.abs().total_cmp(&b.abs()));
    for (bonus, (x, y)) in dots {
        let is_near = |&((other_x, other_y), _): &(Point, String)| {
            (x - other_x).abs() < 0.08 * width && (y - other_y).abs() < 0.07 * height
        };
        if !plot.notes.iter().any(is_near) {
            plot.notes.push(((x, y), bonus.to_string()));
        }
        if bonus == 0.0 {
            plot.ringed.push((x, y));
        }
    }
    let caption = "Each dot is a value of --recall, and the ring marks 0, the default. A larger \
                   bonus misses fewer entities, but also makes spans too long, so recall may fall \
                   again."
        .to_owned();
    Ok(Figure { svg: plot.into_svg()?, caption })
}

/// The share of right predictions against their mean score, a dot for each bin that has any.
pub fn reliability(calibration: &Calibration) -> Result<Figure> {
    let bins = calibration.bins.iter().filter(|bin| bin.count > 0);
    let points = bins.map(|bin| (bin.mean_score(), bin.accuracy())).collect();
    let lines = vec![
        Line { name: None, colour: GREY, points: vec![(0.0, 0.0), (1.0, 1.0)] },
        Line { name: Some("this model"), colour: BLUE, points },
    ];
    let axis = |name: &str| Axis { name: name.to_owned(), range: 0.0..1.02, labels: 6 };
    let legend = Some(SeriesLabelPosition::LowerRight);
    let plot = Plot::new(axis("score"), axis("share that is right"), lines, legend);
    let caption = format!(
        "Scores that can be read as probabilities lie on the diagonal. Expected calibration error: \
         {:.4}.",
        calibration.error()
    );
    Ok(Figure { svg: plot.into_svg()?, caption })
}
