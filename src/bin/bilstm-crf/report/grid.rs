//! The shaded tables of a report.

use askama::Template;
use bilstm_crf::{Confusion, Model};

use crate::terminal::plain;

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
    pub fn confusion(Confusion { types, counts, .. }: &Confusion) -> Self {
        let mistakes =
            |i: usize| (0..counts.len()).filter(move |&j| j != i).map(move |j| counts[i][j]);
        let mut shown = Vec::from_iter(0..types.len());
        shown.sort_by_cached_key(|&i| std::cmp::Reverse(mistakes(i).sum::<usize>()));
        shown.truncate(MOST_NAMES);
        shown.sort_unstable();
        shown.push(types.len());
        let worst = (0..counts.len()).flat_map(mistakes).max().unwrap_or(0).max(1);
        Self::new("gold \\ predicted", &[types, &["(none)".into()][..]].concat(), &shown, |i, j| {
            let count = counts[i][j];
            let (hue, whole) = if i == j {
                (BLUE, counts[i].iter().sum::<usize>().max(1))
            } else {
                (ORANGE, worst)
            };
            let text = if count > 0 { count.to_string() } else { String::new() };
            Cell { text, hue, shade: (count as f64 / whole as f64).sqrt() }
        })
    }

    pub fn transitions(model: &Model) -> Self {
        let (scores, tags) = (model.transitions(), model.labels());
        let largest = scores
            .iter()
            .filter(|score| score.is_finite())
            .fold(1e-6, |max, score| score.abs().max(max));
        Self::new("from \\ to", tags, &Vec::from_iter(0..tags.len().min(MOST_NAMES)), |i, j| {
            match scores[[i, j]] {
                f32::NEG_INFINITY => Cell { text: "·".into(), hue: BLUE, shade: 0.0 },
                score => {
                    let hue = if score < 0.0 { ORANGE } else { BLUE };
                    Cell {
                        text: format!("{score:.1}").replace("-0.0", "0.0"),
                        hue,
                        shade: (score.abs() / largest).into(),
                    }
                }
            }
        })
    }
}
