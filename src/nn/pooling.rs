//! From the rows of a word's characters to one row for each token that is that word.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::Pass;
use super::lookup::Lookup;
use crate::math::{Float, Matrix, add_to, row, row_mut};

/// Each column of the result is copied from one character's row, and its gradient goes back there.
/// A word has at least one character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pooling {
    /// The greatest value of each column; the earliest wins a tie.
    Max,
    /// The first half of the last row and the second half of the first: where each direction ends.
    Ends,
}

/// What the forward pass leaves for the backward pass.
#[derive(Default)]
pub(crate) struct Pooled<F> {
    /// For each word: its pooled values, then the place in the word that each came from.
    words: Matrix<F>,
    /// The gradient of each word's pooled values.
    gradient: Matrix<F>,
}

impl Pooling {
    /// `pass` is over the characters of the distinct words, and `tokens` has the rank of each
    /// token's word.
    pub(crate) fn forward<F: Float>(
        self,
        pass: Pass,
        tokens: &Lookup,
        x: ArrayView2<F>,
        y: ArrayViewMut2<F>,
        saved: &mut Pooled<F>,
    ) {
        let size = x.ncols();
        let words = saved.words.resize(pass.packing.sentences(), 2 * size);
        pass.for_blocks(words, |first, mut words| {
            for i in 0..words.nrows() {
                let (values, places) = row_mut(&mut words, i).split_at_mut(size);
                let characters = pass.packing.rows_of(first + i).map(|i| row(&x, i));
                self.pool(characters, values, places);
            }
        });

        let words = saved.words.view();
        pass.for_blocks(y, |first, mut y| {
            for i in 0..y.nrows() {
                let word = tokens.ids[first + i] as usize;
                row_mut(&mut y, i).copy_from_slice(&row(&words, word)[..size]);
            }
        });
    }

    fn pool<'a, F: Float>(
        self,
        mut characters: impl Iterator<Item = &'a [F]>,
        values: &mut [F],
        places: &mut [F],
    ) {
        values.copy_from_slice(characters.next().expect("a word has a character"));
        places.fill(F::zero());
        let later = (1..).map(|place| F::of(place.into())).zip(characters);
        match self {
            Self::Max => {
                for (here, x) in later {
                    for ((value, place), &x) in values.iter_mut().zip(&mut *places).zip(x) {
                        *place = if x > *value { here } else { *place };
                        *value = if x > *value { x } else { *value };
                    }
                }
            }
            Self::Ends => {
                if let Some((here, x)) = later.last() {
                    let half = values.len() / 2;
                    values[..half].copy_from_slice(&x[..half]);
                    places[..half].fill(here);
                }
            }
        }
    }

    pub(crate) fn backward<F: Float>(
        pass: Pass,
        tokens: &Lookup,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        saved: &mut Pooled<F>,
    ) {
        let size = dy.ncols();
        let mut d_words = saved.gradient.zeros(pass.packing.sentences(), size);
        for (token, &word) in tokens.ids.iter().enumerate() {
            add_to(row_mut(&mut d_words, word as usize), row(&dy, token));
        }

        let words = saved.words.view();
        let offsets = pass.packing.offsets();
        pass.for_blocks(dx, |first, mut dx| {
            for i in 0..dx.nrows() {
                let step = offsets.partition_point(|&offset| offset <= first + i) - 1;
                let word = first + i - offsets[step];
                let here = F::of(step as f64);
                let sources = row(&words, word)[size..].iter().zip(row(&d_words, word));
                for (dx, (&place, &d)) in row_mut(&mut dx, i).iter_mut().zip(sources) {
                    *dx = if place == here { d } else { F::zero() };
                }
            }
        });
    }
}
