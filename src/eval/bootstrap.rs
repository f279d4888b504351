//! 95% confidence intervals, by the percentile bootstrap.
//!
//! A test set is a sample of the sentences that the model will meet. Drawing as many sentences
//! from it, with replacement, stands in for taking another sample. The interval holds the middle
//! 95% of the scores of such draws.

use std::fmt;

use rand::SeedableRng;
use rand::distr::{Distribution, Uniform};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::counts::Counts;
use super::scores::Scores;
use crate::tags::Task;

/// With so many, another seed would move each end by about 1.5% of the interval's width.
const RESAMPLES: u64 = 2000;
const SEED: u64 = 0;
/// The share of the draws that is left out on each side.
const TAIL: f64 = 0.025;

/// A 95% confidence interval of a rate, or of a difference of rates, as fractions.
///
/// It displays in percent, as `91.20 to 93.05`, and serializes as `[low, high]`. [`Intervals`] has
/// an example.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// Its lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// How far the scores might move on other sentences of the same kind, by a seeded bootstrap over
/// sentences.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Corpus, Matching, ReadOptions, Scores};
///
/// let tagged = |found: usize| {
///     let tag = |i| if i < found { ["B-LOC"] } else { ["O"] };
///     Corpus::from_pairs((0..100).map(|i| (["Oslo"], tag(i))), &ReadOptions::default())
/// };
/// let (scores, intervals) =
///     Scores::compare_with_intervals(&tagged(100)?, &tagged(80)?, Matching::Lenient)?;
/// assert_eq!(scores.accuracy, 0.8);
/// assert!(intervals.accuracy.contains(0.75) && !intervals.accuracy.contains(0.9));
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Intervals {
    /// That of F1.
    #[serde(rename = "f1_interval")]
    pub f1: Interval,
    /// That of the share of tokens whose tag is correct.
    #[serde(rename = "accuracy_interval")]
    pub accuracy: Interval,
}

impl Interval {
    /// Whether `value` lies in it, its ends included.
    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// The middle 95% of some values; from 0 to 0 if there are none.
    fn around(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        if values.is_empty() {
            return Self::default();
        }
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let left_out = (TAIL * last as f64) as usize;
        Self { low: values[left_out], high: values[last - left_out] }
    }
}

impl Intervals {
    /// That of [`Scores::headline`].
    pub fn headline(&self, task: Task) -> Interval {
        if task == Task::Labels { self.accuracy } else { self.f1 }
    }

    /// The headline score with its interval, as in `F1 92.10 (95% interval 91.20 to 93.05)`.
    pub fn summary(&self, scores: &Scores) -> String {
        let name = scores.headline_name();
        let percent = 100.0 * scores.headline();
        format!("{name} {percent:.2} (95% interval {})", self.headline(scores.task))
    }

    /// Those of one model's counts for each sentence. A draw in which a rate is 0/0 says nothing
    /// about that rate, and is left out.
    pub(super) fn of(sentences: &[Counts]) -> Self {
        let totals = resample(sentences.as_chunks::<1>().0);
        Self {
            f1: Interval::around(totals.iter().filter_map(|[total]| total.f1())),
            accuracy: Interval::around(totals.iter().filter_map(|[total]| total.accuracy())),
        }
    }

    /// Those of the first model's scores less the second's. Both are scored on the same draw, so
    /// what makes a sentence easy or hard for both cancels.
    pub(super) fn of_difference(sentences: &[[Counts; 2]]) -> Self {
        let totals = resample(sentences);
        let of_rate = |rate: fn(&Counts) -> Option<f64>| {
            Interval::around(totals.iter().filter_map(|pair| difference(pair, rate)))
        };
        Self { f1: of_rate(Counts::f1), accuracy: of_rate(Counts::accuracy) }
    }
}

/// The first rate less the second, unless both are 0/0.
pub(super) fn difference(pair: &[Counts; 2], rate: fn(&Counts) -> Option<f64>) -> Option<f64> {
    match pair.each_ref().map(rate) {
        [None, None] => None,
        [first, second] => Some(first.unwrap_or(0.0) - second.unwrap_or(0.0)),
    }
}

/// Each model's total counts in each draw. A draw has a random stream of its own, so the result
/// does not depend on the threads.
fn resample<const MODELS: usize>(sentences: &[[Counts; MODELS]]) -> Vec<[Counts; MODELS]> {
    let Ok(any_sentence) = Uniform::new(0, sentences.len()) else {
        return Vec::new();
    };
    let draw = |number: u64| {
        let mut rng = ChaCha8Rng::seed_from_u64(SEED);
        rng.set_stream(number);
        let mut totals = [Counts::default(); MODELS];
        for _ in 0..sentences.len() {
            let sentence = &sentences[any_sentence.sample(&mut rng)];
            for (total, &counts) in totals.iter_mut().zip(sentence) {
                *total += counts;
            }
        }
        totals
    };
    (0..RESAMPLES).into_par_iter().map(draw).collect()
}

impl fmt::Display for Interval {
    /// `{:+}` gives both ends a sign.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let low = 100.0 * self.low;
        let high = 100.0 * self.high;
        if f.sign_plus() {
            write!(f, "{low:+.2} to {high:+.2}")
        } else {
            write!(f, "{low:.2} to {high:.2}")
        }
    }
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [self.low, self.high].serialize(serializer)
    }
}
