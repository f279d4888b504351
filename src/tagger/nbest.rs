//! The best readings of a whole text, from the best paths of each of its sentences.
//!
//! Sentences are independent, so a reading picks one path of each, and its log probability is
//! their sum. The K best readings of the first n + 1 sentences extend only the K best of the first n.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// One path for each sentence, by its rank there.
#[derive(Debug, PartialEq)]
pub(super) struct Choice {
    pub log_probability: f64,
    pub ranks: Vec<usize>,
}

/// A reading of the sentences so far: one of those before the last, and a path of the last.
#[derive(Clone, Copy, PartialEq)]
struct Extension {
    log_probability: f64,
    earlier: usize,
    rank: usize,
}

impl Eq for Extension {}

impl Ord for Extension {
    /// The lower ranks win a tie, so that the first reading is always Viterbi's.
    fn cmp(&self, other: &Self) -> Ordering {
        let by_ranks = (other.earlier, other.rank).cmp(&(self.earlier, self.rank));
        self.log_probability.total_cmp(&other.log_probability).then(by_ranks)
    }
}

impl PartialOrd for Extension {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The `count` best choices, best first. Each sentence gives the log probabilities of one or more
/// paths, best first.
pub(super) fn best_choices(sentences: &[Vec<f64>], count: usize) -> Vec<Choice> {
    let mut levels = vec![vec![Extension { log_probability: 0.0, earlier: 0, rank: 0 }]];
    for paths in sentences {
        levels.push(extend(&levels[levels.len() - 1], paths, count));
    }
    let mut choices = Vec::new();
    for (mut index, last) in levels[sentences.len()].iter().enumerate() {
        let mut ranks = vec![0; sentences.len()];
        for (rank, level) in ranks.iter_mut().zip(&levels[1..]).rev() {
            *rank = level[index].rank;
            index = level[index].earlier;
        }
        choices.push(Choice { log_probability: last.log_probability, ranks });
    }
    choices
}

/// The `count` greatest sums of two sorted lists. A pair is queued when the one before it is taken.
fn extend(readings: &[Extension], paths: &[f64], count: usize) -> Vec<Extension> {
    let pair = |earlier: usize, rank: usize| {
        let log_probability = readings.get(earlier)?.log_probability + paths.get(rank)?;
        Some(Extension { log_probability, earlier, rank })
    };
    let mut queue = BinaryHeap::from_iter(pair(0, 0));
    let mut extensions = Vec::new();
    while extensions.len() < count
        && let Some(best) = queue.pop()
    {
        queue.extend(pair(best.earlier, best.rank + 1));
        if best.rank == 0 {
            queue.extend(pair(best.earlier + 1, 0));
        }
        extensions.push(best);
    }
    extensions
}
