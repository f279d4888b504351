//! A test set as the bootstrap sees it, and two models compared on the same one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bootstrap::{Intervals, difference};
use super::counts::Counts;
use crate::corpus::Corpus;
use crate::tags::Task;
use crate::{Error, Result};

/// One model's counts for each sentence of a corpus.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    task: Task,
    /// Of the letters and digits of the corpus, which do not depend on how it is cut.
    checksum: u32,
    sentences: Vec<Counts>,
    /// The document and the line of each sentence.
    places: Vec<(usize, usize)>,
    /// The number of gold spans that the tokens cannot express. Each is drawn like a sentence.
    unreachable: usize,
}

/// One model's scores less another's, on the same sentences.
///
/// [`Evaluation::difference_from`](crate::Evaluation::difference_from) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// In F1, as a fraction.
    pub f1: f64,
    /// In the share of tokens whose tag is correct.
    pub accuracy: f64,
    /// By a paired bootstrap. If one contains 0, the data does not show which model is better.
    #[serde(flatten)]
    pub intervals: Intervals,
}

impl Difference {
    /// That in [`Scores::headline`](crate::Scores::headline).
    pub fn headline(&self, task: Task) -> f64 {
        if task == Task::Labels { self.accuracy } else { self.f1 }
    }
}

impl Sample {
    pub(super) fn new(corpus: &Corpus, sentences: Vec<Counts>) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        let mut places = Vec::new();
        for sentence in corpus.sentences() {
            let letters: String = sentence.text().chars().filter(|c| c.is_alphanumeric()).collect();
            hasher.update(letters.as_bytes());
            places.push((sentence.document(), sentence.line()));
        }
        let unreachable = corpus.unreachable().len();
        Self { task: corpus.task(), checksum: hasher.finalize(), sentences, places, unreachable }
    }

    pub(crate) fn intervals(&self) -> Intervals {
        let mut units = self.sentences.clone();
        units.extend((0..self.unreachable).map(|i| self.unreachable_span(i)));
        Intervals::of(&units)
    }

    /// This model's scores less the other's.
    pub(crate) fn difference_from(&self, other: &Self) -> Result<Difference> {
        if self.task != other.task {
            return Err(Error::input(format!(
                "the two models cannot be compared: the task of one is {}, and of the other {}",
                self.task, other.task
            )));
        }
        if self.checksum != other.checksum {
            let message = "the two models cannot be compared: they were scored on different text";
            return Err(Error::input(message));
        }
        let mut pairs = self.paired_with(other);
        for i in 0..self.unreachable.max(other.unreachable) {
            pairs.push([self.unreachable_span(i), other.unreachable_span(i)]);
        }
        let totals = [0, 1].map(|model| pairs.iter().map(|pair| &pair[model]).sum());
        Ok(Difference {
            f1: difference(&totals, Counts::f1).unwrap_or(0.0),
            accuracy: difference(&totals, Counts::accuracy).unwrap_or(0.0),
            intervals: Intervals::of_difference(&pairs),
        })
    }

    /// Both models' counts for each sentence; or for each document, if they cut the documents into
    /// different sentences.
    fn paired_with(&self, other: &Self) -> Vec<[Counts; 2]> {
        if self.places == other.places {
            return self.sentences.iter().zip(&other.sentences).map(|(&a, &b)| [a, b]).collect();
        }
        let mut by_document: BTreeMap<usize, [Counts; 2]> = BTreeMap::new();
        for (model, sample) in [self, other].into_iter().enumerate() {
            for (&(document, _), &counts) in sample.places.iter().zip(&sample.sentences) {
                by_document.entry(document).or_default()[model] += counts;
            }
        }
        by_document.into_values().collect()
    }

    /// The counts of the unreachable span `i`, which are 0 if there is none.
    fn unreachable_span(&self, i: usize) -> Counts {
        Counts { gold: usize::from(i < self.unreachable), ..Counts::default() }
    }
}
