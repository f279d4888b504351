//! The windows in which the encoder reads some sentences.
//!
//! The sentences of a document are shared out evenly over as few windows as hold them. A sentence
//! that is too long for one is read in windows that overlap, and each of its tokens takes its
//! vector from one in which it has context on both sides.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::subwords::SubwordTokenizer;
use crate::corpus::Sentence;

/// The pieces of some sentences, one after another.
#[derive(Default)]
pub(super) struct PieceSequence {
    pub ids: Vec<u32>,
    /// For each token, the place in `ids` of the piece that stands for it.
    pub firsts: Vec<usize>,
    /// For each sentence, its places in `ids`.
    sentences: Vec<Range<usize>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Window {
    /// Places in [`PieceSequence::ids`].
    pub pieces: Range<usize>,
    /// The tokens that take their vectors from it. Those of the next window follow.
    pub tokens: Range<usize>,
}

impl PieceSequence {
    pub fn new(tokenizer: &SubwordTokenizer, sentences: &[&Sentence]) -> Self {
        let mut sequence = Self::default();
        let mut known = FxHashMap::default();
        for sentence in sentences {
            let start = sequence.ids.len();
            for token in sentence.tokens() {
                let pieces = known.entry(token).or_insert_with(|| tokenizer.pieces(token));
                sequence.firsts.push(sequence.ids.len() + pieces.first);
                sequence.ids.extend(&pieces.ids);
            }
            sequence.sentences.push(start..sequence.ids.len());
        }
        sequence
    }

    /// Windows of at most `capacity` pieces. Neighbours with equal `documents` may share one.
    pub fn windows(&self, documents: &[usize], capacity: usize) -> Vec<Window> {
        assert_eq!(documents.len(), self.sentences.len());
        let mut windows = Vec::new();
        let mut next = 0;
        for document in documents.chunk_by(|a, b| a == b) {
            let mut rest = &self.sentences[next..next + document.len()];
            next += document.len();
            while !rest.is_empty() {
                let (taken, others) = rest.split_at(sentences_in_window(rest, capacity));
                self.cover(taken[0].start..taken[taken.len() - 1].end, capacity, &mut windows);
                rest = others;
            }
        }
        windows
    }

    /// Adds one window for `pieces`, or overlapping ones if they are too many.
    fn cover(&self, pieces: Range<usize>, capacity: usize, windows: &mut Vec<Window>) {
        let margin = capacity / 8;
        let mut done = pieces.start;
        while done < pieces.end {
            let end = (done.saturating_sub(margin).max(pieces.start) + capacity).min(pieces.end);
            let start = end.saturating_sub(capacity).max(pieces.start);
            let until = if end == pieces.end { end } else { end - margin };
            let tokens = self.tokens_before(done)..self.tokens_before(until);
            if !tokens.is_empty() {
                windows.push(Window { pieces: start..end, tokens });
            }
            done = until;
        }
    }

    fn tokens_before(&self, place: usize) -> usize {
        self.firsts.partition_point(|&first| first < place)
    }
}

/// How many of the remaining sentences of a document go into the next window: at least one.
fn sentences_in_window(sentences: &[Range<usize>], capacity: usize) -> usize {
    let start = sentences[0].start;
    let remaining = sentences[sentences.len() - 1].end - start;
    if remaining <= capacity {
        return sentences.len();
    }
    // Aiming below the capacity leaves room to end on a whole sentence.
    let target = remaining / remaining.div_ceil(capacity * 4 / 5);
    let fits = |sentence: &&Range<usize>| {
        let middle = sentence.start.midpoint(sentence.end);
        middle - start <= target && sentence.end - start <= capacity
    };
    sentences.iter().take_while(fits).count().max(1)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// Sentences of these lengths, with a piece for each token.
    fn sequence(lengths: &[usize]) -> PieceSequence {
        let mut sequence = PieceSequence::default();
        for length in lengths {
            let start = sequence.ids.len();
            sequence.ids.resize(start + length, 0);
            sequence.firsts.extend(start..start + length);
            sequence.sentences.push(start..start + length);
        }
        sequence
    }

    fn pieces(lengths: &[usize], documents: &[usize], capacity: usize) -> Vec<Range<usize>> {
        sequence(lengths).windows(documents, capacity).into_iter().map(|w| w.pieces).collect()
    }

    #[test]
    fn a_document_is_shared_out_evenly_and_never_meets_another() {
        assert_eq!(pieces(&[3, 4, 0, 5], &[0, 0, 1, 2], 20), [0..7, 7..12]);
        assert_eq!(pieces(&[4; 6], &[0; 6], 20), [0..12, 12..24]);
    }

    #[test]
    fn a_long_sentence_is_read_in_overlapping_windows() {
        let windows = sequence(&[2, 30]).windows(&[0, 1], 16);
        let expected = [(0..2, 0..2), (2..18, 2..16), (14..30, 16..28), (16..32, 28..32)];
        assert_eq!(windows, expected.map(|(pieces, tokens)| Window { pieces, tokens }));
    }

    #[test]
    fn every_token_is_in_one_window_that_fits() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..300 {
            let lengths: Vec<usize> = (0..12).map(|_| rng.random_range(0..40)).collect();
            let documents: Vec<usize> = (0..12).map(|_| rng.random_range(0..2)).collect();
            let capacity = rng.random_range(6..70);
            let mut next = 0;
            for Window { pieces, tokens } in sequence(&lengths).windows(&documents, capacity) {
                assert!(pieces.len() <= capacity);
                assert!(pieces.start <= tokens.start && tokens.end <= pieces.end);
                assert_eq!(tokens.start, next);
                next = tokens.end;
            }
            assert_eq!(next, lengths.iter().sum::<usize>());
        }
    }
}
