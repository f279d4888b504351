//! The tags of one corpus, scored against those of another.

use std::fmt::Display;

use super::bootstrap::Intervals;
use super::scorer::{Matching, Scorer};
use super::scores::Scores;
use crate::corpus::Corpus;
use crate::error::{Error, Result};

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
        Ok(scorer_of(gold, predicted, matching)?.scores())
    }

    /// As [`compare`](Self::compare), with 95% confidence intervals. [`Intervals`] has an example.
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn compare_with_intervals(
        gold: &Corpus,
        predicted: &Corpus,
        matching: Matching,
    ) -> Result<(Self, Intervals)> {
        let scorer = scorer_of(gold, predicted, matching)?;
        Ok((scorer.scores(), scorer.into_blocks().intervals()))
    }
}

pub(super) fn scorer_of<'a>(
    gold: &'a Corpus,
    predicted: &Corpus,
    matching: Matching,
) -> Result<Scorer<'a>> {
    check_equal("the task", gold.task(), predicted.task())?;
    check_equal("the number of sentences", gold.sentences().len(), predicted.sentences().len())?;
    let mut scorer = Scorer::new(gold, predicted.types());
    for (sentence, prediction) in gold.sentences().iter().zip(predicted.sentences()) {
        let what = format!("the length of the sentence on line {}", sentence.line());
        check_equal(&what, sentence.len(), prediction.len())?;
        scorer.add_tags(sentence, (predicted, prediction), matching);
    }
    Ok(scorer)
}

fn check_equal<T: PartialEq + Display>(what: &str, gold: T, predicted: T) -> Result<()> {
    if gold != predicted {
        let message = format!("{what} is {gold} in the gold but {predicted} as predicted");
        return Err(Error::input(message));
    }
    Ok(())
}
