//! The plots of a report, as SVG. They hold numbers and our own words, never a user's text.

use std::ops::Range;

use anyhow::Result;
use bilstm_crf::{Calibration, Epoch};
use plotters::prelude::*;

const BLUE: RGBColor = RGBColor(31, 102, 178);
const ORANGE: RGBColor = RGBColor(214, 110, 20);
const GREY: RGBColor = RGBColor(160, 166, 173);

/// A plot with its caption.
pub struct Figure {
    pub svg: String,
    pub caption: String,
}

struct Line {
    /// A line with no name is a guide: it has no dots and is not in the legend.
    name: Option<&'static str>,
    colour: RGBColor,
    points: Vec<(f64, f64)>,
}

struct Axis {
    name: &'static str,
    range: Range<f64>,
    /// The most labels that it may have.
    labels: usize,
}

/// The loss by epoch and, if there is one, the score on the dev set.
pub fn learning_curves(epochs: &[Epoch]) -> Result<Vec<Figure>> {
    let line = |name, colour, value: fn(&Epoch) -> Option<f64>| {
        let point =
            |epoch: &Epoch| Some((epoch.number as f64, value(epoch).filter(|y| y.is_finite())?));
        Line { name: Some(name), colour, points: epochs.iter().filter_map(point).collect() }
    };
    let losses = vec![
        line("training", BLUE, |epoch| Some(epoch.loss)),
        line("dev", ORANGE, |epoch| epoch.dev_loss),
    ];
    let scores = vec![line("dev", ORANGE, |epoch| epoch.dev_score.map(|score| 100.0 * score))];
    let plots = [
        (losses, "loss", "The loss a token, by epoch.", SeriesLabelPosition::UpperRight),
        (
            scores,
            "score, %",
            "The score on the dev set, by epoch.",
            SeriesLabelPosition::LowerRight,
        ),
    ];
    let mut figures = Vec::new();
    for (mut lines, name, caption, legend) in plots {
        lines.retain(|line| !line.points.is_empty());
        let values = || lines.iter().flat_map(|line| &line.points).map(|point| point.1);
        let Some((low, high)) = values().reduce(f64::min).zip(values().reduce(f64::max)) else {
            continue;
        };
        let margin = (0.06 * (high - low)).max(0.01 * high).max(1e-6);
        let last = epochs.len();
        let x = Axis { name: "epoch", range: 0.5..last as f64 + 0.5, labels: last.min(10) };
        let y = Axis { name, range: (low - margin).max(0.0)..high + margin, labels: 7 };
        figures.push(Figure { svg: draw(x, y, &lines, legend)?, caption: caption.to_owned() });
    }
    Ok(figures)
}

/// The share of right predictions against their mean score, a dot for each bin that has any.
pub fn reliability(calibration: &Calibration) -> Result<Figure> {
    let bins = calibration.bins.iter().filter(|bin| bin.count > 0);
    let points = bins.map(|bin| (bin.mean_score(), bin.accuracy())).collect();
    let lines = [
        Line { name: None, colour: GREY, points: vec![(0.0, 0.0), (1.0, 1.0)] },
        Line { name: Some("this model"), colour: BLUE, points },
    ];
    let axis = |name| Axis { name, range: 0.0..1.02, labels: 6 };
    let svg = draw(axis("score"), axis("share right"), &lines, SeriesLabelPosition::LowerRight)?;
    let caption = format!(
        "Scores that can be read as probabilities lie on the diagonal. Expected calibration error: {:.4}.",
        calibration.error()
    );
    Ok(Figure { svg, caption })
}

fn draw(x: Axis, y: Axis, lines: &[Line], legend: SeriesLabelPosition) -> Result<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (480, 320)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .x_label_area_size(42)
            .y_label_area_size(64)
            .build_cartesian_2d(x.range, y.range)?;
        let font = ("sans-serif", 15);
        let short = |value: &f64| ((value * 1e6).round() / 1e6).to_string();
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GREY.mix(0.3))
            .axis_style(GREY)
            .label_style(font)
            .x_desc(x.name)
            .x_labels(x.labels)
            .x_label_formatter(&short)
            .y_desc(y.name)
            .y_labels(y.labels)
            .y_label_formatter(&short)
            .draw()?;
        for Line { name, colour, points } in lines {
            let stroke = colour.stroke_width(2);
            let drawn = chart.draw_series(LineSeries::new(points.iter().copied(), stroke))?;
            if let Some(name) = *name {
                drawn
                    .label(name)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke));
                chart.draw_series(
                    points.iter().map(|&point| Circle::new(point, 3, colour.filled())),
                )?;
            }
        }
        chart.configure_series_labels().position(legend).label_font(font).draw()?;
        area.present()?;
    }
    Ok(svg)
}
