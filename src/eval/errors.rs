//! Error analysis: the kinds of mistake, and which types are taken for which.

use std::fmt;

use serde::Serialize;

use super::calibration::Calibration;
use super::outcome::{Outcome, Outcomes};
use crate::corpus::Corpus;
use crate::tags::{Span, TagSet};

/// The mistakes, by kind. The first three and the correct spans add up to the gold.
///
/// [`Tagger::evaluate`](crate::Tagger::evaluate) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ErrorCounts {
    /// Gold spans that a prediction overlaps, but with another start or end.
    pub wrong_boundary: usize,
    /// Gold spans whose tokens were found, but with another type.
    pub wrong_type: usize,
    /// Gold spans that no prediction overlaps, and those that the tokens cannot express.
    pub missed: usize,
    /// Predictions that overlap no gold span.
    pub spurious: usize,
}

impl fmt::Display for ErrorCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wrong_boundary, wrong_type, missed, spurious } = self;
        write!(f, "{wrong_boundary} with a wrong boundary, {wrong_type} with a wrong type, ")?;
        write!(f, "{missed} missed, {spurious} spurious")
    }
}

/// The confusion matrix: spans counted by their gold type and their predicted type.
///
/// [`Tagger::evaluate`](crate::Tagger::evaluate) has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Confusion {
    /// The model's types, and then those that only the data has.
    pub types: Vec<String>,
    /// `counts[gold][predicted]`, for spans with the same tokens. One more column holds the gold
    /// spans that no prediction has the tokens of, and one more row the predictions likewise.
    pub counts: Vec<Vec<usize>>,
}

impl Confusion {
    fn add(&mut self, gold: Option<usize>, predicted: Option<usize>) {
        let none = self.types.len();
        self.counts[gold.unwrap_or(none)][predicted.unwrap_or(none)] += 1;
    }
}

/// Gathers all that an evaluation has beside its scores, a sentence at a time.
pub(crate) struct ErrorAnalysis {
    pub errors: ErrorCounts,
    pub confusion: Confusion,
    pub calibration: Calibration,
    /// For each type of the corpus, its place in the confusion matrix.
    gold_labels: Vec<usize>,
}

impl ErrorAnalysis {
    pub fn new(tags: &TagSet, corpus: &Corpus) -> Self {
        let mut types = tags.types().to_vec();
        let mut gold_labels = Vec::new();
        for (label, name) in tags.labels_of(corpus).into_iter().zip(corpus.types()) {
            gold_labels.push(label.unwrap_or(types.len()));
            if label.is_none() {
                types.push(name.clone());
            }
        }
        let counts = vec![vec![0; types.len() + 1]; types.len() + 1];
        Self {
            errors: ErrorCounts { missed: corpus.unreachable().len(), ..ErrorCounts::default() },
            confusion: Confusion { types, counts },
            calibration: Calibration::default(),
            gold_labels,
        }
    }

    /// Adds a sentence. The gold has the types of the corpus; each prediction has one of the
    /// model's, and a probability.
    pub fn add(
        &mut self,
        gold: &[Span],
        predicted: &[(Span, f64)],
        misaligned: &[(Span, f64)],
        outcomes: &Outcomes,
    ) {
        for (span, &outcome) in gold.iter().zip(&outcomes.gold) {
            self.add_gold(span, outcome);
        }
        let predictions = predicted.iter().zip(&outcomes.predicted);
        let misaligned = misaligned.iter().zip(&outcomes.misaligned);
        for (i, (&(span, probability), &outcome)) in predictions.chain(misaligned).enumerate() {
            let gold_label = match outcome {
                Outcome::Undecided => continue,
                Outcome::Correct => Some(span.label),
                Outcome::WrongType => outcomes.partners[i].map(|g| self.gold_labels[gold[g].label]),
                _ => None,
            };
            self.confusion.add(gold_label, Some(span.label));
            self.calibration.add(probability, outcome == Outcome::Correct);
            self.errors.spurious += usize::from(outcome == Outcome::Spurious);
        }
    }

    fn add_gold(&mut self, span: &Span, outcome: Outcome) {
        match outcome {
            Outcome::WrongType => self.errors.wrong_type += 1,
            Outcome::WrongBoundary => self.errors.wrong_boundary += 1,
            Outcome::Missed => self.errors.missed += 1,
            _ => {}
        }
        if matches!(outcome, Outcome::WrongBoundary | Outcome::Missed) {
            self.confusion.add(Some(self.gold_labels[span.label]), None);
        }
    }
}
