//! From the rows of a word's characters to one row for each token that is that word.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::Lookup;
use crate::math::{Float, Packing, add_to, row, row_mut};

/// Each column of the result is copied from one character's row, and its gradient goes back there.
/// A word has at least one character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pooling {
    /// The greatest value of each column; the earliest wins a tie.
    Max,
    /// The first half of the last row and the second half of the first: where each direction ends.
    Ends,
}

impl Pooling {
    /// `x` is packed by `words`, and `tokens` has the rank of each token's word.
    pub(crate) fn forward<F: Float>(
        self,
        words: &Packing,
        tokens: &Lookup,
        x: ArrayView2<F>,
        mut y: ArrayViewMut2<F>,
    ) {
        let half = x.ncols() / 2;
        for (token, &word) in tokens.ids.iter().enumerate() {
            let mut rows = words.rows_of(word as usize).map(|i| row(&x, i));
            let y = row_mut(&mut y, token);
            y.copy_from_slice(rows.next().expect("a word has a character"));
            match self {
                Self::Max => rows.for_each(|x| {
                    y.iter_mut().zip(x).for_each(|(y, &x)| *y = if x > *y { x } else { *y });
                }),
                Self::Ends => rows.next_back().into_iter().for_each(|last| {
                    y[..half].copy_from_slice(&last[..half]);
                }),
            }
        }
    }

    pub(crate) fn backward<F: Float>(
        self,
        words: &Packing,
        tokens: &Lookup,
        x: ArrayView2<F>,
        dy: ArrayView2<F>,
        mut dx: ArrayViewMut2<F>,
    ) {
        dx.fill(F::zero());
        let mut d_word = vec![F::zero(); x.ncols()];
        for (group, &word) in tokens.groups.ids.iter().enumerate() {
            d_word.fill(F::zero());
            for &token in tokens.groups.positions(group) {
                add_to(&mut d_word, row(&dy, token as usize));
            }
            for (j, &d) in d_word.iter().enumerate() {
                let mut rows = words.rows_of(word as usize);
                let source = match self {
                    Self::Max => rows.reduce(|a, b| if x[[b, j]] > x[[a, j]] { b } else { a }),
                    Self::Ends if j < x.ncols() / 2 => rows.next_back(),
                    Self::Ends => rows.next(),
                };
                dx[[source.expect("a word has a character"), j]] = d;
            }
        }
    }
}
