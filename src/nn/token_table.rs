//! A linear layer over a token's embedding, computed once for each frequent token.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2, Axis, s};

use super::linear::Linear;
use super::parameter::Parameter;
use super::weight_matrix::Product;
use crate::math::{Float, Matrix, Start, row_mut};

/// The most values that a table may have: enough for all characters, or for the frequent words.
const MAX_VALUES: usize = 1 << 22;
/// Tokens are numbered by falling frequency, so a short text needs few blocks of them.
const BLOCK_TOKENS: usize = 24;

/// With `x = embedding[token] ‖ rest`, `x Wᵀ + b = table[token] + rest W_restᵀ`.
pub(super) struct TokenTable<F> {
    /// The rows of the frequent tokens.
    embedding: Array2<F>,
    bias: Vec<F>,
    of_embedding: Product<F>,
    of_rest: Product<F>,
    /// Each is filled when first read.
    blocks: Vec<OnceLock<Matrix<F>>>,
}

/// One row of `x Wᵀ + b`, read where it lies: `values`, plus `addend` if there is one.
#[derive(Clone, Copy)]
pub(super) struct InputRow<'a, F> {
    pub values: &'a [F],
    pub addend: Option<&'a [F]>,
}

impl<'a, F: Float> InputRow<'a, F> {
    pub fn each_of(matrix: &'a Matrix<F>) -> Vec<Self> {
        let rows = matrix.values().chunks_exact(matrix.view().ncols());
        rows.map(|values| Self { values, addend: None }).collect()
    }
}

impl<F: Float> TokenTable<F> {
    /// `None` if the weights cannot be cut.
    pub fn new(embedding: &Parameter<F>, linear: &Linear<F>) -> Option<Self> {
        let (tokens, size) = embedding.spec.dim();
        let [of_embedding, of_rest] = match &linear.weight.forward {
            Product::Float(_) => {
                let (first, rest) = linear.weight.parameter.value.view().split_at(Axis(1), size);
                [Product::float(first), Product::float(rest)]
            }
            Product::Int8(weights) => weights.split_at(size)?,
        };

        let bias = linear.bias.values().to_vec();
        let frequent = tokens.min(MAX_VALUES / bias.len());
        let embedding = match &embedding.quantized {
            Some(table) => {
                let mut rows = Array2::zeros((frequent, size));
                (0..frequent).for_each(|token| table.copy_row(token, row_mut(&mut rows, token)));
                rows
            }
            None => embedding.value.slice(s![..frequent, ..size]).to_owned(),
        };
        let blocks = (0..frequent).step_by(BLOCK_TOKENS).map(|_| OnceLock::new()).collect();
        Some(Self { embedding, bias, of_embedding, of_rest, blocks })
    }

    /// `x Wᵀ + b`, where each row of `x` starts with the embedding of its token.
    pub fn apply<'a>(
        &'a self,
        tokens: &[u32],
        x: ArrayView2<F>,
        [of_rare_tokens, of_rest]: &'a mut [Matrix<F>; 2],
    ) -> Vec<InputRow<'a, F>> {
        let (embedded, rest) = x.split_at(Axis(1), self.embedding.ncols());
        let mut inputs = self.look_up(tokens, embedded, of_rare_tokens);
        if rest.ncols() == 0 {
            return inputs;
        }
        let mut product = of_rest.resize(x.nrows(), self.bias.len());
        match self.of_rest {
            // The product goes on from the table's sums, and so has the same bits as in training.
            Product::Float(_) => {
                for (i, input) in inputs.iter().enumerate() {
                    row_mut(&mut product, i).copy_from_slice(input.values);
                }
                self.of_rest.multiply(rest, product, Start::Keep);
                InputRow::each_of(of_rest)
            }
            Product::Int8(_) => {
                self.of_rest.multiply(rest, product, Start::Zero);
                let addends = of_rest.values().chunks_exact(self.bias.len());
                for (input, addend) in inputs.iter_mut().zip(addends) {
                    input.addend = Some(addend);
                }
                inputs
            }
        }
    }

    /// `embedded W_embeddingᵀ + b`: from the table, or for a rare token computed into `scratch`.
    fn look_up<'a>(
        &'a self,
        tokens: &[u32],
        embedded: ArrayView2<F>,
        scratch: &'a mut Matrix<F>,
    ) -> Vec<InputRow<'a, F>> {
        let width = self.bias.len();
        let is_rare = |token: u32| token as usize >= self.embedding.nrows();
        let rare: Vec<usize> = (0..tokens.len()).filter(|&i| is_rare(tokens[i])).collect();
        if !rare.is_empty() {
            self.project(embedded.select(Axis(0), &rare).view(), scratch);
        }
        let mut computed = scratch.values().chunks_exact(width);
        let input = |&token: &u32| {
            let values = if is_rare(token) {
                computed.next().expect("each rare token has a row")
            } else {
                let block = self.block(token as usize / BLOCK_TOKENS);
                &block.values()[token as usize % BLOCK_TOKENS * width..][..width]
            };
            InputRow { values, addend: None }
        };
        tokens.iter().map(input).collect()
    }

    fn block(&self, block: usize) -> &Matrix<F> {
        self.blocks[block].get_or_init(|| {
            let first = block * BLOCK_TOKENS;
            let end = self.embedding.nrows().min(first + BLOCK_TOKENS);
            let mut values = Matrix::default();
            self.project(self.embedding.slice(s![first..end, ..]), &mut values);
            values
        })
    }

    fn project(&self, embedded: ArrayView2<F>, values: &mut Matrix<F>) {
        let y = values.resize(embedded.nrows(), self.bias.len());
        self.of_embedding.multiply(embedded, y, Start::Bias(&self.bias));
    }
}
