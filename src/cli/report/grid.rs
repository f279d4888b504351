//! The shaded tables of a report.

use std::cmp::Reverse;

use askama::Template;

use crate::cli::terminal::plain;
use crate::eval::Confusion;
use crate::model::Model;

/// A larger table could not be read.
const MOST_NAMES: usize = 60;

#[derive(Template)]
#[template(path = "grid.html")]
pub struct Grid {
    corner: &'static str,
    names: Vec<String>,
    rows: Vec<Vec<Cell>>,
    /// How many names were left out.
    omitted: usize,
}

struct Cell {
    text: String,
    hue: u32,
    /// From 0 to 1.
    shade: f64,
}

const BLUE: u32 = 211;
const ORANGE: u32 = 25;

impl Grid {
    fn new(
        corner: &'static str,
        names: &[String],
        shown: &[usize],
        cell: impl Fn(usize, usize) -> Cell,
    ) -> Self {
        Self {
            corner,
            names: shown.iter().map(|&i| plain(&names[i]).into_owned()).collect(),
            rows: shown.iter().map(|&i| shown.iter().map(|&j| cell(i, j)).collect()).collect(),
            omitted: names.len() - shown.len(),
        }
    }

    /// Of many types, those with the most mistakes are shown.
    pub fn confusion(confusion: &Confusion) -> Self {
        let Confusion { types, counts, .. } = confusion;
        let mistakes_of =
            |i: usize| (0..counts.len()).filter(move |&j| j != i).map(move |j| counts[i][j]);
        let mut shown = Vec::from_iter(0..types.len());
        shown.sort_by_cached_key(|&i| Reverse(mistakes_of(i).sum::<usize>()));
        shown.truncate(MOST_NAMES);
        shown.sort_unstable();
        shown.push(types.len());

        let mut names = types.clone();
        names.push("(none)".into());
        let most_mistakes = (0..counts.len()).flat_map(mistakes_of).max().unwrap_or(0);
        Self::new("gold \\ predicted", &names, &shown, |i, j| {
            let count = counts[i][j];
            let text = if count > 0 { count.to_string() } else { String::new() };
            let shade = |whole: usize| (count as f64 / whole.max(1) as f64).sqrt();
            if i == j {
                Cell { text, hue: BLUE, shade: shade(counts[i].iter().sum()) }
            } else {
                Cell { text, hue: ORANGE, shade: shade(most_mistakes) }
            }
        })
    }

    pub fn transitions(model: &Model) -> Self {
        let scores = model.transitions();
        let tags = model.labels();
        let finite = scores.iter().filter(|score| score.is_finite());
        let largest = finite.fold(1e-6, |max, score| score.abs().max(max));
        let shown = Vec::from_iter(0..tags.len().min(MOST_NAMES));
        Self::new("from \\ to", tags, &shown, |i, j| {
            let score = scores[[i, j]];
            if score == f32::NEG_INFINITY {
                return Cell { text: "·".into(), hue: BLUE, shade: 0.0 };
            }
            Cell {
                text: format!("{score:.1}").replace("-0.0", "0.0"),
                hue: if score < 0.0 { ORANGE } else { BLUE },
                shade: (score.abs() / largest).into(),
            }
        })
    }

    /// Whether it is so wide that its column names should be written upward.
    fn is_wide(&self) -> bool {
        self.names.len() > 8
    }
}
