//! Parting a corpus so that one part says something about new text.
//!
//! The sentences of an article share its names, and a repeated sentence shares everything. So a
//! corpus is parted only between *blocks*, and a repeat goes with its first occurrence.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::corpus::Corpus;
use crate::error::{Error, Result};
use crate::wording::counted;

/// A block has so many sentences or more, if the corpus can afford it: about a news article.
const BLOCK_SENTENCES: usize = 20;
/// A small corpus gets shorter blocks, so as to have this many.
const USUAL_BLOCKS: usize = 10;
/// A document stays whole up to this many sentences, or a tenth of the corpus.
const LONG_DOCUMENT: usize = 500;

impl Corpus {
    /// The numbers of its sentences, in groups that are nearly independent of each other: runs of
    /// whole documents, or with no document marks, runs of consecutive sentences.
    pub fn blocks(&self) -> Vec<Vec<usize>> {
        self.at_least_blocks(USUAL_BLOCKS)
    }

    /// The sentences of blocks drawn at random, about a `share` of all, sorted. There is at least one
    /// block if one can be spared: the rest keeps an example of each type, and most of the sentences.
    pub(crate) fn hold_out(&self, share: f64, seed: u64) -> Vec<usize> {
        if share == 0.0 {
            return Vec::new();
        }
        let count = self.sentences.len();
        let wanted = ((count as f64 * share).round() as usize).max(1);
        let most = (2 * wanted).max(count.div_ceil(3)).min(count - 1);
        let mut blocks = self.blocks();
        blocks.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
        // One that is far too long is the last resort.
        blocks.sort_by_key(|block| block.len().max(2 * wanted));

        let mut examples_left = self.type_counts();
        let mut drawn = Vec::new();
        for block in blocks {
            let comes_nearer = drawn.is_empty() || 2 * drawn.len() + block.len() <= 2 * wanted;
            if comes_nearer
                && drawn.len() + block.len() <= most
                && self.can_spare(&block, &mut examples_left)
            {
                drawn.extend(block);
            }
        }
        drawn.sort_unstable();
        drawn
    }

    /// Takes the spans of these sentences from the count of their types, unless that leaves one none.
    pub(crate) fn can_spare(&self, sentences: &[usize], examples_left: &mut [usize]) -> bool {
        let spans =
            Vec::from_iter(sentences.iter().flat_map(|&i| self.all_spans(&self.sentences[i])));
        spans.iter().for_each(|span| examples_left[span.label] -= 1);
        let can_spare = spans.iter().all(|span| examples_left[span.label] > 0);
        if !can_spare {
            spans.iter().for_each(|span| examples_left[span.label] += 1);
        }
        can_spare
    }

    /// The sentences of each of so many even parts, made of whole blocks, sorted.
    pub(crate) fn folds(&self, count: usize, seed: u64) -> Result<Vec<Vec<usize>>> {
        let mut blocks = self.at_least_blocks(count.max(USUAL_BLOCKS));
        if blocks.len() < count {
            let found = counted(blocks.len(), "document");
            let message = format!(
                "without its repeats it has {found}, too few for {count} folds that keep each one whole"
            );
            return Err(Error::data(self.name(), None, message));
        }
        // The longest go first, each to the smallest fold so far.
        blocks.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
        blocks.sort_by_key(|block| std::cmp::Reverse(block.len()));
        let mut folds = vec![Vec::new(); count];
        for block in blocks {
            folds.iter_mut().min_by_key(|fold| fold.len()).expect("there are folds").extend(block);
        }
        folds.iter_mut().for_each(|fold| fold.sort_unstable());
        Ok(folds)
    }

    /// As [`blocks`](Self::blocks), but short enough to be `count`, if there are so many documents.
    fn at_least_blocks(&self, count: usize) -> Vec<Vec<usize>> {
        let first = self.first_occurrences();
        let distinct = Vec::from_iter((0..first.len()).filter(|&i| first[i] == i));
        let mut length = (distinct.len() / (2 * count)).clamp(1, BLOCK_SENTENCES);
        let costs = self.costs_of_cuts(&distinct);
        let mut ends = block_ends(&costs, length);
        while ends.len() < count && length > 1 {
            length /= 2;
            ends = block_ends(&costs, length);
        }

        let mut blocks = vec![Vec::new(); ends.len()];
        for (sentence, first) in first.iter().enumerate() {
            let place = distinct.partition_point(|other| other < first);
            blocks[ends.partition_point(|&end| end <= place)].push(sentence);
        }
        blocks
    }

    /// For a cut before each of these sentences, how many names or words come close by on both of
    /// its sides, which is least between two articles. `None` within a document that stays whole.
    fn costs_of_cuts(&self, numbers: &[usize]) -> Vec<Option<usize>> {
        let mut costs = vec![Some(0); numbers.len()];
        let mut last_seen = FxHashMap::default();
        for (place, sentence) in numbers.iter().map(|&i| &self.sentences[i]).enumerate() {
            for span in self.spans(sentence) {
                let text = String::from_iter((span.start..span.end).map(|i| sentence.token(i)));
                let last = last_seen.insert(text.to_lowercase(), place);
                if let Some(last) = last.filter(|last| place - last <= BLOCK_SENTENCES) {
                    costs[last + 1..=place].iter_mut().flatten().for_each(|cost| *cost += 1);
                }
            }
        }

        let longest = numbers.len().div_ceil(3).min(LONG_DOCUMENT.max(numbers.len() / 10));
        let document = |&i: &usize| self.sentences[i].document();
        let mut start = 0;
        for length in numbers.chunk_by(|a, b| document(a) == document(b)).map(<[_]>::len) {
            if length <= longest {
                costs[start + 1..start + length].fill(None);
            }
            start += length;
        }
        costs
    }
}

/// Each block ends at the cheapest cut that leaves it from `length` to twice as many sentences, or
/// else at the first cut after that.
fn block_ends(costs: &[Option<usize>], length: usize) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut end = 0;
    while end < costs.len() {
        let last = costs.len().saturating_sub(length / 2).max(1) - 1;
        let cuts = (end + length..=last).filter_map(|cut| Some((costs[cut]?, cut)));
        let near = cuts.clone().take_while(|&(_, cut)| cut < end + 2 * length).min();
        end = near.or(cuts.clone().next()).map_or(costs.len(), |(_, cut)| cut);
        ends.push(end);
    }
    ends
}
