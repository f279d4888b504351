//! 95% confidence intervals, by the percentile bootstrap.
//!
//! A test set is a sample of the documents that the model will meet. Drawing as many from it, with
//! replacement, stands in for taking another sample. The interval holds the middle 95% of the scores
//! of such draws. What is drawn is a block of [`Corpus::blocks`](crate::Corpus::blocks), since the
//! sentences of a document share their names, and so their mistakes.

use std::fmt;
use std::ops::{AddAssign, RangeInclusive};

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

/// How far the scores might move on other text of the same kind, by a seeded bootstrap over
/// documents, or over runs of sentences.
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

    /// That of a figure of the summed counts of some blocks, which lies within `bounds`. A draw in
    /// which the figure is 0/0 says nothing about it, and is left out. If it is 0/0 on all blocks
    /// together, the interval is from 0 to 0.
    pub(super) fn of<T: Copy + Default + AddAssign + Send + Sync, const MODELS: usize>(
        blocks: &[[T; MODELS]],
        figure: impl Fn(&[T; MODELS]) -> Option<f64> + Sync,
        bounds: RangeInclusive<f64>,
    ) -> Self {
        let Some(estimate) = figure(&total(blocks)) else { return Self::default() };
        let (least, most) = bounds.into_inner();
        if blocks.len() < 2 {
            return Self { low: least, high: most };
        }
        let any_block = Uniform::new(0, blocks.len()).expect("there are blocks");
        // A draw has a random stream of its own, so the result does not depend on the threads.
        let draw = |number: u64| {
            let mut rng = ChaCha8Rng::seed_from_u64(SEED);
            rng.set_stream(number);
            figure(&total(blocks.iter().map(|_| &blocks[any_block.sample(&mut rng)])))
        };
        let mut values: Vec<f64> = (0..RESAMPLES).into_par_iter().filter_map(draw).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let left_out = (TAIL * last as f64) as usize;
        let end = |rank: usize| {
            (estimate + (values[rank] - estimate) * widening(blocks.len())).clamp(least, most)
        };
        Self { low: end(left_out), high: end(last - left_out) }
    }
}

/// Draws from n blocks vary less than new samples would, by √((n - 1) / n), and their spread is
/// itself uncertain, by Student's t over the normal's 1.96. This is its series in 1 / (n - 1).
fn widening(blocks: usize) -> f64 {
    let x = 1.0 / (blocks - 1) as f64;
    (1.0 + x).sqrt() * (1.0 + x * (1.21 + x * (1.44 + x * (1.30 + x * 0.81))))
}

fn total<'a, T: Copy + Default + AddAssign + 'a, const MODELS: usize>(
    blocks: impl IntoIterator<Item = &'a [T; MODELS]>,
) -> [T; MODELS] {
    let mut totals = [T::default(); MODELS];
    for block in blocks {
        for (total, &counts) in totals.iter_mut().zip(block) {
            *total += counts;
        }
    }
    totals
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

    /// Those of one model's counts for each block.
    pub(super) fn of(blocks: &[Counts]) -> Self {
        let of_rate = |rate: fn(&Counts) -> Option<f64>| {
            Interval::of(blocks.as_chunks().0, |[total]| rate(total), 0.0..=1.0)
        };
        Self { f1: of_rate(Counts::f1), accuracy: of_rate(Counts::accuracy) }
    }

    /// Those of the first model's scores less the second's. Both are scored on the same draw, so
    /// what makes a block easy or hard for both cancels.
    pub(super) fn of_difference(blocks: &[[Counts; 2]]) -> Self {
        let of_rate = |rate: fn(&Counts) -> Option<f64>| {
            Interval::of(blocks, |totals| difference(totals, rate), -1.0..=1.0)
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
