//! The layout of a batch with no padding, which PyTorch calls a packed sequence.

use std::cmp::Reverse;
use std::ops::Range;

use ndarray::{ArrayViewMut2, Axis};

/// Where each token of a batch stands among the rows of a matrix.
///
/// Sentences are ranked by falling length, and rows are grouped by time step. For lengths 2 and 3
/// the rows are `b0 a0 | b1 a1 | b2`. So each step's rows are contiguous, and the sentences that
/// are still running are always the first ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Packing {
    /// By rank: the sentence's place in the caller's order.
    order: Vec<usize>,
    /// By rank.
    lengths: Vec<usize>,
    /// The first row of each step, and then the number of rows.
    offsets: Vec<usize>,
}

impl Packing {
    pub(crate) fn new(lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut ranked: Vec<_> = lengths.into_iter().enumerate().collect();
        ranked.sort_by_key(|&(_, length)| Reverse(length));
        let (order, lengths): (Vec<_>, Vec<_>) = ranked.into_iter().unzip();
        let mut offsets = vec![0];
        let mut running = lengths.len();
        for t in 0..lengths.first().copied().unwrap_or(0) {
            while lengths[running - 1] <= t {
                running -= 1;
            }
            offsets.push(offsets[t] + running);
        }
        Self { order, lengths, offsets }
    }

    /// The number of tokens.
    pub(crate) fn rows(&self) -> usize {
        self.offsets.last().copied().unwrap_or(0)
    }

    pub(crate) fn sentences(&self) -> usize {
        self.order.len()
    }

    /// The length of the longest sentence.
    pub(crate) fn steps(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// By rank: the sentence's place in the order that [`Packing::new`] was given.
    pub(crate) fn order(&self) -> &[usize] {
        &self.order
    }

    /// By rank.
    pub(crate) fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// The first row of each step, and then the number of rows.
    pub(crate) fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The rows of step `t`.
    #[inline]
    pub(crate) fn step(&self, t: usize) -> Range<usize> {
        self.offsets[t]..self.offsets[t + 1]
    }

    /// The row of token `t` of the sentence of rank `rank`.
    #[inline]
    pub(crate) fn row(&self, rank: usize, t: usize) -> usize {
        self.offsets[t] + rank
    }

    /// The rows of one sentence, from its first token to its last.
    #[inline]
    pub(crate) fn rows_of(
        &self,
        rank: usize,
    ) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone + '_ {
        self.offsets[..self.lengths[rank]].iter().map(move |offset| offset + rank)
    }

    /// The row of the token `distance` places on from that of `row`, if its sentence has one.
    pub(crate) fn neighbour(&self, row: usize, distance: isize) -> Option<usize> {
        let t = self.offsets.partition_point(|&offset| offset <= row) - 1;
        let rank = row - self.offsets[t];
        let t = t.checked_add_signed(distance).filter(|&t| t < self.lengths[rank])?;
        Some(self.row(rank, t))
    }

    /// Splits the rows of `matrix` into chunks of `size` ranks. A chunk gets one view for each step
    /// that its longest sentence has.
    pub(crate) fn split_by_sentence<'a, F>(
        &self,
        mut matrix: ArrayViewMut2<'a, F>,
        size: usize,
    ) -> Vec<Vec<ArrayViewMut2<'a, F>>> {
        let longest = self.lengths.iter().step_by(size).take_while(|&&length| length > 0);
        let mut chunks: Vec<_> = longest.map(|&steps| Vec::with_capacity(steps)).collect();
        for t in 0..self.steps() {
            let running = self.step(t).len();
            for (chunk, first) in chunks.iter_mut().zip((0..running).step_by(size)) {
                let rows;
                (rows, matrix) = matrix.split_at(Axis(0), size.min(running - first));
                chunk.push(rows);
            }
        }
        chunks
    }

    /// One value a rank, in the caller's order.
    pub(crate) fn in_order<T>(&self, by_rank: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut placed: Vec<_> = self.order.iter().zip(by_rank).collect();
        placed.sort_unstable_by_key(|&(place, _)| place);
        placed.into_iter().map(|(_, value)| value).collect()
    }

    /// One value a row, as one list a sentence, in the caller's order.
    pub(crate) fn unpack<T: Copy>(&self, by_row: &[T]) -> Vec<Vec<T>> {
        let sentence = |rank| self.rows_of(rank).map(|row| by_row[row]).collect();
        self.in_order((0..self.sentences()).map(sentence))
    }
}
