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
        for (token, &word) in tokens.ids.iter().enumerate() {
            self.pool(words, word as usize, x, row_mut(&mut y, token));
        }
    }

    fn pool<F: Float>(self, words: &Packing, word: usize, x: ArrayView2<F>, y: &mut [F]) {
        let (mut rows, half) = (words.rows_of(word).map(|i| row(&x, i)), x.ncols() / 2);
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

    pub(crate) fn backward<F: Float>(
        self,
        words: &Packing,
        tokens: &Lookup,
        x: ArrayView2<F>,
        dy: ArrayView2<F>,
        mut dx: ArrayViewMut2<F>,
    ) {
        let (zero, half) = (F::zero(), x.ncols() / 2);
        let (mut y, mut d_word) = (vec![zero; x.ncols()], vec![zero; x.ncols()]);
        dx.fill(zero);
        for (group, &word) in tokens.groups.ids.iter().enumerate() {
            d_word.fill(zero);
            for &token in tokens.groups.positions(group) {
                add_to(&mut d_word, row(&dy, token as usize));
            }
            let rows = || words.rows_of(word as usize);
            match self {
                Self::Max => {
                    self.pool(words, word as usize, x, &mut y);
                    for i in rows() {
                        let columns = row(&x, i).iter().zip(&y).zip(&mut d_word);
                        for (dx, ((x, y), d)) in row_mut(&mut dx, i).iter_mut().zip(columns) {
                            (*dx, *d) = if x == y { (*d, zero) } else { (zero, *d) };
                        }
                    }
                }
                Self::Ends => {
                    let ends = rows().next_back().into_iter().chain(rows().next());
                    for (i, part) in ends.zip([0..half, half..x.ncols()]) {
                        row_mut(&mut dx, i)[part.clone()].copy_from_slice(&d_word[part]);
                    }
                }
            }
        }
    }
}
