//! A line plot, as SVG. It holds numbers and our own words, never a user's text.

use std::ops::Range;

use anyhow::Result;
use plotters::prelude::*;

pub const BLUE: RGBColor = RGBColor(31, 102, 178);
pub const ORANGE: RGBColor = RGBColor(214, 110, 20);
pub const GREY: RGBColor = RGBColor(160, 166, 173);
const FONT: (&str, u32) = ("sans-serif", 15);

pub type Point = (f64, f64);

pub struct Plot {
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<Line>,
    pub legend: Option<SeriesLabelPosition>,
    /// Points with a ring around them.
    pub ringed: Vec<Point>,
    /// Words beside points.
    pub notes: Vec<(Point, String)>,
}

pub struct Line {
    /// A line with no name is a guide: it has no dots and is not in the legend.
    pub name: Option<&'static str>,
    pub colour: RGBColor,
    pub points: Vec<Point>,
}

pub struct Axis {
    pub name: String,
    pub range: Range<f64>,
    /// The most labels that it may have.
    pub labels: usize,
}

impl Axis {
    /// One that shows all these values, none of them negative, with a margin.
    pub fn around(name: &str, values: impl Iterator<Item = f64> + Clone) -> Self {
        let low = values.clone().reduce(f64::min).unwrap_or(0.0);
        let high = values.reduce(f64::max).unwrap_or(0.0);
        let margin = (0.1 * (high - low)).max(0.005 * high).max(1e-3);
        Self { name: name.to_owned(), range: (low - margin).max(0.0)..high + margin, labels: 7 }
    }
}

impl Plot {
    pub fn new(x: Axis, y: Axis, lines: Vec<Line>, legend: Option<SeriesLabelPosition>) -> Self {
        Self { x, y, lines, legend, ringed: Vec::new(), notes: Vec::new() }
    }

    pub fn into_svg(self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg)?;
        Ok(svg)
    }

    fn draw(self, svg: &mut String) -> Result<()> {
        let area = SVGBackend::with_string(svg, (480, 320)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(14)
            .x_label_area_size(42)
            .y_label_area_size(64)
            .build_cartesian_2d(self.x.range, self.y.range)?;
        let short = |value: &f64| ((value * 1e6).round() / 1e6).to_string();
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GREY.mix(0.3))
            .axis_style(GREY)
            .label_style(FONT)
            .x_desc(self.x.name)
            .x_labels(self.x.labels)
            .x_label_formatter(&short)
            .y_desc(self.y.name)
            .y_labels(self.y.labels)
            .y_label_formatter(&short)
            .draw()?;

        for Line { name, colour, points } in &self.lines {
            let stroke = colour.stroke_width(2);
            let drawn = chart.draw_series(LineSeries::new(points.iter().copied(), stroke))?;
            if let Some(name) = *name {
                let sample = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke);
                drawn.label(name).legend(sample);
                let dots = points.iter().map(|&point| Circle::new(point, 3, colour.filled()));
                chart.draw_series(dots)?;
            }
        }
        let rings = self.ringed.iter().map(|&point| Circle::new(point, 7, BLACK.stroke_width(2)));
        chart.draw_series(rings)?;
        let note = |(point, words): (Point, String)| {
            EmptyElement::at(point) + Text::new(words, (7, -17), ("sans-serif", 14))
        };
        chart.draw_series(self.notes.into_iter().map(note))?;

        if let Some(position) = self.legend {
            chart.configure_series_labels().position(position).label_font(FONT).draw()?;
        }
        Ok(area.present()?)
    }
}
