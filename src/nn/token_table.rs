//! A linear layer over a token's embedding, computed once for each frequent token.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::Linear;
use crate::math::{Float, Matrix, Packed, Start, row, row_mut};

/// The most values that a table may have: enough for all characters, or for the frequent words.
const MAX_VALUES: usize = 1 << 22;
/// Tokens are numbered by falling frequency, so a short text needs few blocks of them.
const BLOCK_TOKENS: usize = 24;

/// With `x = embedding[token] ‖ rest`, `x Wᵀ + b = table[token] + rest W_restᵀ`. The terms are added
/// in the same order either way, so the result has the same bits.
pub(super) struct TokenTable<F> {
    /// The rows of the frequent tokens.
    embedding: Array2<F>,
    bias: Vec<F>,
    of_embedding: Packed<F>,
    of_rest: Packed<F>,
    /// Each is filled when first read.
    blocks: Vec<OnceLock<Matrix<F>>>,
}

impl<F: Float> TokenTable<F> {
    pub fn new(embedding: ArrayView2<F>, linear: &Linear<F>) -> Self {
        let bias = linear.bias.values().to_vec();
        let frequent = embedding.nrows().min(MAX_VALUES / bias.len());
        let weights = linear.weight.value.t().split_at(Axis(0), embedding.ncols());
        let (mut of_embedding, mut of_rest) = (Packed::default(), Packed::default());
        of_embedding.pack(weights.0);
        of_rest.pack(weights.1);
        let blocks = (0..frequent).step_by(BLOCK_TOKENS).map(|_| OnceLock::new()).collect();
        let embedding = embedding.slice(s![..frequent, ..]).to_owned();
        Self { embedding, bias, of_embedding, of_rest, blocks }
    }

    /// `y = x Wᵀ + b`, where each row of `x` starts with the embedding of its token.
    pub fn apply(&self, tokens: &[u32], x: ArrayView2<F>, mut y: ArrayViewMut2<F>) {
        let mut rare = Vec::new();
        for (i, token) in tokens.iter().map(|&token| token as usize).enumerate() {
            if token < self.embedding.nrows() {
                let (block, place) = (token / BLOCK_TOKENS, token % BLOCK_TOKENS);
                let block = self.blocks[block].get_or_init(|| self.compute(block));
                row_mut(&mut y, i).copy_from_slice(row(&block.view(), place));
            } else {
                rare.push(i);
            }
        }
        if !rare.is_empty() {
            let embedded = x.slice(s![.., ..self.embedding.ncols()]).select(Axis(0), &rare);
            let values = self.project(embedded.view());
            for (place, &i) in rare.iter().enumerate() {
                row_mut(&mut y, i).copy_from_slice(row(&values.view(), place));
            }
        }
        if x.ncols() > self.embedding.ncols() {
            self.of_rest.multiply(x.slice(s![.., self.embedding.ncols()..]), y, Start::Keep);
        }
    }

    fn compute(&self, block: usize) -> Matrix<F> {
        let first = block * BLOCK_TOKENS;
        let rows =
            self.embedding.slice(s![first..self.embedding.nrows().min(first + BLOCK_TOKENS), ..]);
        self.project(rows)
    }

    fn project(&self, rows: ArrayView2<F>) -> Matrix<F> {
        let mut values = Matrix::default();
        let y = values.resize(rows.nrows(), self.bias.len());
        self.of_embedding.multiply(rows, y, Start::Bias(&self.bias));
        values
    }
}
