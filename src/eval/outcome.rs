//! Whether a span is right and, if not, how it is wrong. Every metric asks here.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use crate::corpus::{Corpus, Sentence};
use crate::tags::{Coverage, Span};

/// What became of a gold span, or what a predicted one turned out to be.
///
/// Where spans are nested, one that has its match on the other side is no near miss for a third.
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
    /// For each prediction, the place of the gold span with its tokens that it is paired with.
    pub(super) partners: Vec<Option<usize>>,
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
        let mut spans = corpus.all_spans(sentence);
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
        let is_gold = self.spans[same_tokens(&self.spans, predicted)].contains(predicted);
        self.corpus.settles(self.sentence, predicted).then_some(is_gold)
    }

    /// A `misaligned` prediction is given by the tokens that it touches.
    pub(super) fn outcomes(&self, predicted: &[Span], misaligned: &[Span]) -> Outcomes {
        // Spans with the same tokens are paired one to one, first those with the same type too.
        let mut of_gold = vec![None; self.spans.len()];
        let mut partners = vec![None; predicted.len()];
        for outcome in [Outcome::Correct, Outcome::WrongType] {
            for (span, partner) in predicted.iter().zip(&mut partners).filter(|(_, p)| p.is_none())
            {
                let fits = |g: usize| outcome == Outcome::WrongType || self.spans[g] == *span;
                *partner =
                    same_tokens(&self.spans, span).find(|&g| of_gold[g].is_none() && fits(g));
                partner.inspect(|&g| of_gold[g] = Some(outcome));
            }
        }
        let lone_gold = Coverage::of(unpaired(&self.spans, &of_gold));
        let lone_predicted = Coverage::of(unpaired(predicted, &partners).chain(misaligned));
        let outcome = |span: &Span, paired: Option<Outcome>, others: &Coverage, alone| match paired
        {
            _ if !self.corpus.settles(self.sentence, span) => Outcome::Undecided,
            Some(outcome) => outcome,
            None if others.overlaps(span.start..span.end) => Outcome::WrongBoundary,
            None => alone,
        };
        let of_prediction = |span: &Span, partner: Option<usize>| {
            outcome(span, partner.and_then(|g| of_gold[g]), &lone_gold, Outcome::Spurious)
        };
        let gold = self.spans.iter().zip(&of_gold);
        Outcomes {
            gold: gold
                .map(|(s, &paired)| outcome(s, paired, &lone_predicted, Outcome::Missed))
                .collect(),
            predicted: predicted.iter().zip(&partners).map(|(s, &g)| of_prediction(s, g)).collect(),
            misaligned: misaligned.iter().map(|span| of_prediction(span, None)).collect(),
            partners,
        }
    }
}

/// The places of those of `spans`, which are in order, that have just the tokens of `span`.
fn same_tokens(spans: &[Span], span: &Span) -> Range<usize> {
    let tokens = |span: &Span| (span.start, Reverse(span.end));
    let first = spans.partition_point(|other| tokens(other) < tokens(span));
    first..spans.partition_point(|other| tokens(other) <= tokens(span))
}

fn unpaired<'a, T>(spans: &'a [Span], pairs: &'a [Option<T>]) -> impl Iterator<Item = &'a Span> {
    spans.iter().zip(pairs).filter(|(_, pair)| pair.is_none()).map(|(span, _)| span)
}
