//! The result of scoring, as figures and as a table.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::tags::Task;
use crate::wording::{counted, display_width, printable};

/// How well predictions match the gold tags. Every rate is a fraction, and 0 where it would be 0/0.
///
/// What is counted is a span with its type, a word, or a token with its label, by the task.
/// [`Scores::compare`] has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// What the tags stand for.
    pub task: Task,
    /// The share of predictions that are correct.
    pub precision: f64,
    /// The share of the gold that was found.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The share of tokens whose tag is correct.
    pub accuracy: f64,
    /// The number in the gold data.
    pub gold: usize,
    /// The number predicted.
    pub predicted: usize,
    /// The number in both.
    pub correct: usize,
    /// The number of tokens that were scored.
    pub tokens: usize,
    /// The scores of each entity type or label.
    pub types: BTreeMap<String, TypeScores>,
    /// How many of the nested entities were found, if the gold has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inner: Option<InnerRecall>,
}

/// The recall of the gold entities that lie within a longer one, in [`Scores::inner`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InnerRecall {
    /// The share of them that was found.
    pub recall: f64,
    /// The number in the gold data.
    pub gold: usize,
    /// The number found.
    pub correct: usize,
}

/// The scores of one entity type or label, in [`Scores::types`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TypeScores {
    /// The share of its predictions that are correct.
    pub precision: f64,
    /// The share of its gold that was found.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The share of its gold tokens whose tag is correct.
    pub accuracy: f64,
    /// The number in the gold data.
    pub gold: usize,
    /// The number predicted.
    pub predicted: usize,
    /// The number in both.
    pub correct: usize,
}

impl Scores {
    /// The one figure that the task is judged by: accuracy for labels, and otherwise F1.
    pub fn headline(&self) -> f64 {
        if self.task == Task::Labels { self.accuracy } else { self.f1 }
    }

    /// The name of that figure: `accuracy` or `F1`.
    pub fn headline_name(&self) -> &'static str {
        if self.task == Task::Labels { "accuracy" } else { "F1" }
    }

    /// A message for the user if the gold has nothing to find, so that the scores say nothing.
    pub fn warning(&self) -> Option<String> {
        if self.gold > 0 {
            return None;
        }
        let what = match self.task {
            Task::Spans => "entity",
            Task::Segmentation => "word",
            _ => "label",
        };
        Some(format!(
            "the gold has no {what} to score, so precision, recall and F1 are 0 whatever is \
             predicted; is this the right file, and the right column of tags?"
        ))
    }
}

/// A line of the table of scores.
struct TableLine {
    name: String,
    precision: f64,
    recall: f64,
    f1: f64,
    gold: usize,
    predicted: usize,
}

impl Scores {
    fn rows(&self) -> Vec<TableLine> {
        let mut rows = Vec::new();
        let is_words = self.task == Task::Segmentation;
        if !is_words {
            for (name, scores) in &self.types {
                let TypeScores { precision, recall, f1, gold, predicted, .. } = *scores;
                rows.push(TableLine {
                    name: printable(name),
                    precision,
                    recall,
                    f1,
                    gold,
                    predicted,
                });
            }
        }
        let name = if is_words { "words" } else { "all" }.to_owned();
        let Self { precision, recall, f1, gold, predicted, .. } = *self;
        rows.push(TableLine { name, precision, recall, f1, gold, predicted });
        rows
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows();
        let width = rows.iter().map(|row| display_width(&row.name)).max().unwrap_or(0);
        writeln!(f, "{:width$}  precision  recall      F1     gold  predicted", "")?;
        for TableLine { name, precision, recall, f1, gold, predicted } in rows {
            let [precision, recall, f1] = [precision, recall, f1].map(|rate| 100.0 * rate);
            let pad = width - display_width(&name);
            write!(f, "{name}{:pad$}  {precision:9.2}  {recall:6.2}  {f1:6.2}", "")?;
            writeln!(f, "  {gold:7}  {predicted:9}")?;
        }
        if let Some(InnerRecall { recall, gold, correct }) = self.inner {
            writeln!(f, "recall of inner entities {:.2} ({correct} of {gold})", 100.0 * recall)?;
        }
        write!(f, "accuracy {:.2} on {}", 100.0 * self.accuracy, counted(self.tokens, "token"))
    }
}
