//! A test set as the bootstrap sees it, and two models compared on the same one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bootstrap::{Intervals, difference};
use super::counts::Counts;
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::tags::Task;

/// One model's counts on a corpus, in the blocks of sentences that the bootstrap draws.
#[derive(Clone, Debug)]
pub(crate) struct BlockCounts {
    task: Task,
    /// Of the letters and digits of the corpus, which do not depend on how it is cut.
    checksum: u32,
    sentences: Vec<Counts>,
    /// The document and the line of each sentence.
    places: Vec<(usize, usize)>,
    /// The sentences of each block.
    blocks: Vec<Vec<usize>>,
    /// The number of gold spans that the tokens cannot express.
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

/// The sentences of each block. If all are repeats of one, only their tags can tell them apart.
pub(super) fn blocks_of(corpus: &Corpus) -> Vec<Vec<usize>> {
    match corpus.blocks() {
        blocks if blocks.len() > 1 => blocks,
        _ => (0..corpus.sentences().len()).map(|sentence| vec![sentence]).collect(),
    }
}

impl BlockCounts {
    pub(super) fn new(corpus: &Corpus, sentences: Vec<Counts>) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        let mut places = Vec::new();
        for sentence in corpus.sentences() {
            let letters: String = sentence.text().chars().filter(|c| c.is_alphanumeric()).collect();
            hasher.update(letters.as_bytes());
            places.push((sentence.document(), sentence.line()));
        }
        let blocks = blocks_of(corpus);
        let (task, unreachable) = (corpus.task(), corpus.unreachable().len());
        Self { task, checksum: hasher.finalize(), sentences, places, blocks, unreachable }
    }

    pub(crate) fn intervals(&self) -> Intervals {
        Intervals::of(&self.totals(&self.blocks))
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
        let pairs = self.paired_with(other);
        let totals = [0, 1].map(|model| pairs.iter().map(|pair| &pair[model]).sum());
        Ok(Difference {
            f1: difference(&totals, Counts::f1).unwrap_or(0.0),
            accuracy: difference(&totals, Counts::accuracy).unwrap_or(0.0),
            intervals: Intervals::of_difference(&pairs),
        })
    }

    /// Both models' counts for each of this one's blocks. If they cut the documents into different
    /// sentences, each document is in the block where it starts, unless that is one for all.
    fn paired_with(&self, other: &Self) -> Vec<[Counts; 2]> {
        let mut block_of_document = BTreeMap::new();
        for (block, sentences) in self.blocks.iter().enumerate() {
            for &sentence in sentences {
                block_of_document.entry(self.places[sentence].0).or_insert(block);
            }
        }
        if block_of_document.values().all(|&block| block == 0) {
            block_of_document.values_mut().zip(0..).for_each(|(block, own)| *block = own);
        }
        let [first, second] = [self, other].map(|model| {
            if self.places == other.places {
                return model.totals(&self.blocks);
            }
            let mut blocks = BTreeMap::from_iter(block_of_document.values().map(|&b| (b, vec![])));
            for (sentence, (document, _)) in model.places.iter().enumerate() {
                let block = block_of_document.get(document).copied().unwrap_or(0);
                blocks.entry(block).or_default().push(sentence);
            }
            model.totals(&Vec::from_iter(blocks.into_values()))
        });
        first.into_iter().zip(second).map(Into::into).collect()
    }

    /// The counts of each block. The places of the unreachable spans are not known, so the blocks
    /// take them in turn.
    fn totals(&self, blocks: &[Vec<usize>]) -> Vec<Counts> {
        let total = |block: &Vec<usize>| block.iter().map(|&i| &self.sentences[i]).sum();
        let mut totals: Vec<Counts> = blocks.iter().map(total).collect();
        for block in (0..totals.len()).cycle().take(self.unreachable) {
            totals[block].gold += 1;
        }
        totals
    }
}
