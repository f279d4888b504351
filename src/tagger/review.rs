//! Labelled sentences beside what the model finds in them, the least likely first.

use super::assembly::entities_in;
use super::compare::{Comparison, WordBoundaries};
use super::level::Scored;
use super::output::Entity;
use super::tagger::Tagger;
use crate::corpus::Corpus;
use crate::error::Result;
use crate::eval::{Outcome, Outcomes, Scorer};
use crate::tags::Span;

/// A labelled sentence beside what the model makes of it.
///
/// [`Tagger::evaluate`] has an example.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Review<'a> {
    /// Its place in [`Corpus::sentences`].
    pub index: usize,
    /// The line of the file where it starts.
    pub line: usize,
    /// Its text, which the offsets of the spans refer to.
    pub text: &'a str,
    /// Minus the log probability of its gold tags, in nats, at the model's temperature.
    pub loss: f64,
    /// Its gold spans, each with the probability that the model gives it.
    pub gold: Vec<Entity<'a>>,
    /// The spans of the best path.
    pub predicted: Vec<Entity<'a>>,
    /// For each gold span, whether it was found, and if not, what went wrong.
    pub gold_outcomes: Vec<Outcome>,
    /// For each predicted span, whether it is right, and if not, how it is wrong.
    pub predicted_outcomes: Vec<Outcome>,
}

/// The comparisons of a corpus's sentences with their gold, counted.
pub(super) struct Judged<'a> {
    pub scorer: Scorer<'a>,
    /// For each sentence.
    pub outcomes: Vec<Outcomes>,
}

impl Tagger {
    /// Every sentence of a corpus, from the one whose gold tags the model finds least likely.
    /// Labelling mistakes gather at the top.
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate).
    pub fn rank_by_loss<'a>(&'a self, corpus: &'a Corpus) -> Result<Vec<Review<'a>>> {
        let comparisons =
            self.compare_with_gold(corpus, WordBoundaries::for_task(corpus.task()))?;
        let Judged { outcomes, .. } = self.judge(corpus, &comparisons);
        let review = |i: usize| self.review(corpus, i, &comparisons[i], &outcomes[i]);
        Ok(by_falling_loss(&comparisons).into_iter().map(review).collect())
    }

    pub(super) fn judge<'a>(&self, corpus: &'a Corpus, comparisons: &[Comparison]) -> Judged<'a> {
        let mut scorer = Scorer::new(corpus, self.types());
        let mut outcomes = Vec::with_capacity(comparisons.len());
        for (sentence, comparison) in corpus.sentences().iter().zip(comparisons) {
            let predicted = without_scores(&comparison.predicted);
            let misaligned = without_scores(&comparison.misaligned);
            outcomes.push(scorer.add(sentence, &predicted, &misaligned));
        }
        Judged { scorer, outcomes }
    }

    pub(super) fn review<'a>(
        &'a self,
        corpus: &'a Corpus,
        index: usize,
        comparison: &Comparison,
        outcomes: &Outcomes,
    ) -> Review<'a> {
        let sentence = &corpus.sentences()[index];
        let types = self.types();
        let whole = entities_in(sentence, &comparison.predicted, types);
        let mut misaligned = entities_in(sentence, &comparison.misaligned, types);
        for (entity, bytes) in misaligned.iter_mut().zip(&comparison.misaligned_bytes) {
            entity.narrow_to(bytes.clone());
        }

        let mut predicted: Vec<_> = whole.into_iter().zip(&outcomes.predicted).collect();
        predicted.extend(misaligned.into_iter().zip(&outcomes.misaligned));
        predicted.sort_by_key(|(entity, _)| entity.range.start);
        let (predicted, predicted_outcomes) = predicted.into_iter().unzip();
        Review {
            index,
            line: sentence.line(),
            text: sentence.text(),
            loss: comparison.loss,
            gold: entities_in(sentence, &comparison.gold, corpus.types()),
            predicted,
            gold_outcomes: outcomes.gold.clone(),
            predicted_outcomes,
        }
    }
}

/// The places of the sentences, from the one with the highest loss.
pub(super) fn by_falling_loss(comparisons: &[Comparison]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..comparisons.len());
    order.sort_by(|&a, &b| comparisons[b].loss.total_cmp(&comparisons[a].loss));
    order
}

pub(super) fn without_scores(scored: &[Scored]) -> Vec<Span> {
    scored.iter().map(|&(span, _)| span).collect()
}
