//! The result of scoring, as figures and as a table.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Scorer;
use crate::data::{Corpus, Tag, Task, counted, display_width, printable};
use crate::{Error, Result};

/// What to make of tags that break their scheme.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Matching {
    /// As `conlleval`: a tag that continues no span opens one.
    #[default]
    Lenient,
    /// A span counts only if it is written just as the scheme of the gold would write it.
    Strict,
}

/// How well predictions match the gold tags. Every rate is a fraction, and 0 where it would be 0/0.
///
/// What is counted is a span with its type, a word, or a token with its label, by the task.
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
}

/// The scores of one entity type or label.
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
    /// Scores the tags of one corpus against those of another with the same sentences.
    ///
    /// # Errors
    ///
    /// If the two differ in their task, or in the number or the lengths of their sentences.
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Corpus, Matching, ReadOptions, Scores};
    ///
    /// let tagged = |tags| Corpus::from_pairs([(["New", "York"], tags)], &ReadOptions::default());
    /// let (gold, predicted) = (tagged(["B-LOC", "I-LOC"])?, tagged(["I-LOC", "I-LOC"])?);
    /// assert_eq!(Scores::compare(&gold, &predicted, Matching::Lenient)?.f1, 1.0);
    /// assert_eq!(Scores::compare(&gold, &predicted, Matching::Strict)?.f1, 0.0);
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn compare(gold: &Corpus, predicted: &Corpus, matching: Matching) -> Result<Self> {
        let differ = |what: &str, expected: &dyn fmt::Display, found: &dyn fmt::Display| {
            Err(Error::Input(format!("{what} is {expected} in the gold but {found} as predicted")))
        };
        if gold.task() != predicted.task() {
            return differ("the task", &gold.task(), &predicted.task());
        }
        let (sentences, guesses) = (gold.sentences(), predicted.sentences());
        if sentences.len() != guesses.len() {
            return differ("the number of sentences", &sentences.len(), &guesses.len());
        }
        let mut scorer = Scorer::new(gold, predicted.types());
        for (sentence, guess) in sentences.iter().zip(guesses) {
            if sentence.len() != guess.len() {
                let what = format!("the length of the sentence on line {}", sentence.line());
                return differ(&what, &sentence.len(), &guess.len());
            }
            let tags = (0..guess.len()).map(|i| predicted.tag(guess, i).unwrap_or(Tag::OUTSIDE));
            scorer.add_tags(sentence, &tags.collect::<Vec<_>>(), matching);
        }
        Ok(scorer.scores())
    }

    /// The one figure that the task is judged by: accuracy for labels, and otherwise F1.
    pub fn headline(&self) -> f64 {
        if self.task == Task::Labels { self.accuracy } else { self.f1 }
    }

    /// The name of that figure: `accuracy` or `F1`.
    pub fn headline_name(&self) -> &'static str {
        if self.task == Task::Labels { "accuracy" } else { "F1" }
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::new();
        if self.task != Task::Segmentation {
            rows.extend(self.types.iter().map(|(name, s)| {
                (printable(name), [s.precision, s.recall, s.f1], [s.gold, s.predicted])
            }));
        }
        let all = if self.task == Task::Segmentation { "words" } else { "all" };
        rows.push((
            all.into(),
            [self.precision, self.recall, self.f1],
            [self.gold, self.predicted],
        ));
        let width = rows.iter().map(|row| display_width(&row.0)).max().unwrap_or(0);
        writeln!(f, "{:width$}  precision  recall      F1     gold  predicted", "")?;
        for (name, rates, [gold, predicted]) in rows {
            let [precision, recall, f1] = rates.map(|rate| 100.0 * rate);
            let pad = width - display_width(&name);
            write!(f, "{name}{:pad$}  {precision:9.2}  {recall:6.2}  {f1:6.2}", "")?;
            writeln!(f, "  {gold:7}  {predicted:9}")?;
        }
        write!(f, "accuracy {:.2} on {}", 100.0 * self.accuracy, counted(self.tokens, "token"))
    }
}
