//! Whether a span is right and, if not, how it is wrong. Every metric asks here.

use std::fmt;
use std::ops::Range;

use crate::corpus::{Corpus, Sentence};
use crate::tags::Span;

/// What became of a gold span, or what a predicted one turned out to be.
///
/// # Example
///
/// ```
/// use bilstm_crf::Outcome;
///
/// assert!(Outcome::WrongBoundary.is_mistake() && !Outcome::Undecided.is_mistake());
/// assert_eq!(Outcome::WrongBoundary.to_string(), "wrong boundary");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The other side has the same tokens with the same type.
    Correct,
    /// The other side has the same tokens with another type.
    WrongType,
    /// A span of the other side overlaps it, but starts or ends elsewhere.
    WrongBoundary,
    /// It is gold, and no prediction overlaps it.
    Missed,
    /// It is predicted, and no gold span overlaps it.
    Spurious,
    /// Partial labels leave it open, so it is not counted.
    Undecided,
}

impl Outcome {
    /// Whether it counts against the model.
    pub fn is_mistake(self) -> bool {
        !matches!(self, Self::Correct | Self::Undecided)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Correct => "correct",
            Self::WrongType => "wrong type",
            Self::WrongBoundary => "wrong boundary",
            Self::Missed => "missed",
            Self::Spurious => "spurious",
            Self::Undecided => "undecided",
        })
    }
}

/// The outcome of each span of a sentence.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcomes {
    pub gold: Vec<Outcome>,
    pub predicted: Vec<Outcome>,
    /// Those of the predictions that start or end inside a token, which are never right.
    pub misaligned: Vec<Outcome>,
}

impl Outcomes {
    pub fn has_mistake(&self) -> bool {
        let mut all = self.gold.iter().chain(&self.predicted).chain(&self.misaligned);
        all.any(|outcome| outcome.is_mistake())
    }
}

/// The gold spans of one sentence, in order, with their types numbered as the predictions' are.
pub(crate) struct GoldSpans<'a> {
    corpus: &'a Corpus,
    sentence: &'a Sentence,
    pub(super) spans: Vec<Span>,
}

impl<'a> GoldSpans<'a> {
    /// `labels` gives the model's type, if it has one, for each type of the corpus.
    pub fn new(corpus: &'a Corpus, sentence: &'a Sentence, labels: &[Option<usize>]) -> Self {
        let mut spans = corpus.spans(sentence);
        for span in &mut spans {
            span.label = labels[span.label].unwrap_or(usize::MAX);
        }
        Self::of(corpus, sentence, spans)
    }

    pub(super) fn of(corpus: &'a Corpus, sentence: &'a Sentence, spans: Vec<Span>) -> Self {
        Self { corpus, sentence, spans }
    }

    /// Whether a prediction is right, unless partial labels leave that open.
    pub fn verdict(&self, predicted: &Span) -> Option<bool> {
        match self.outcome(predicted, &self.spans, Outcome::Spurious) {
            Outcome::Undecided => None,
            outcome => Some(outcome == Outcome::Correct),
        }
    }

    /// `predicted` must be in order. A `misaligned` prediction is given by the tokens that it
    /// touches.
    pub(super) fn outcomes(&self, predicted: &[Span], misaligned: &[Span]) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for span in &self.spans {
            outcomes.gold.push(self.outcome(span, predicted, Outcome::Missed));
        }
        for span in predicted {
            outcomes.predicted.push(self.outcome(span, &self.spans, Outcome::Spurious));
        }
        for span in misaligned {
            outcomes.misaligned.push(match self.outcome(span, &self.spans, Outcome::Spurious) {
                Outcome::Correct | Outcome::WrongType => Outcome::WrongBoundary,
                outcome => outcome,
            });
            for gold in &mut outcomes.gold[overlapping(&self.spans, span)] {
                if *gold == Outcome::Missed {
                    *gold = Outcome::WrongBoundary;
                }
            }
        }
        outcomes
    }

    /// That of `span` beside the spans of the other side. It is `alone` if none of them overlaps it.
    fn outcome(&self, span: &Span, others: &[Span], alone: Outcome) -> Outcome {
        if !self.corpus.settles(self.sentence, span) {
            return Outcome::Undecided;
        }
        match others[overlapping(others, span)].first() {
            None => alone,
            Some(other) if other == span => Outcome::Correct,
            Some(other) if other.start == span.start && other.end == span.end => Outcome::WrongType,
            Some(_) => Outcome::WrongBoundary,
        }
    }
}

/// The places of those of `spans`, which are in order and apart, that share a token with `span`.
pub(super) fn overlapping(spans: &[Span], span: &Span) -> Range<usize> {
    let first = spans.partition_point(|other| other.end <= span.start);
    let end = spans.partition_point(|other| other.start < span.end);
    first..end
}
