//! What every layer offers, and what it is told about a pass.

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::parameter::Parameter;
use super::weight_matrix::WeightMatrix;
use crate::math::{Float, Packing, for_row_blocks};

/// Rows that one thread takes at a time.
const BLOCK_ROWS: usize = 96;

/// A function from the rows `x` of a batch to its rows `y`.
pub(crate) trait Layer<F: Float>: Module<F> {
    /// What a forward pass leaves for the backward pass. Its storage is reused from batch to batch.
    type Saved: Default + Send + 'static;

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, saved: &mut Self::Saved);

    /// Sets `dx` and the parameters' gradients, after a forward pass from `x` to `y` in training.
    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        y: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        saved: &mut Self::Saved,
    );
}

/// A layer apart from its passes. The defaults suit one that has no weights.
pub(crate) trait Module<F: Float>: Send + Sync {
    /// The width of `y`, for an `x` of width `inputs`.
    fn outputs(&self, inputs: usize) -> usize {
        inputs
    }

    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        Vec::new()
    }

    /// The weights that are packed for products, and must be again after each change.
    fn matrices(&mut self) -> Vec<&mut WeightMatrix<F>> {
        Vec::new()
    }

    /// A hint for tagging: the first columns of `x` are always the rows [`Pass::tokens`] of
    /// `embedding`, so their share of the work need be done only once for each token.
    fn tabulate(&mut self, _embedding: &Parameter<F>) {}

    /// A hint for training: only so many columns of `dx` are read, and the others may be 0.
    fn limit_input_gradient(&mut self, _columns: usize) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// On all threads, and a backward pass may follow.
    Training,
    /// On the calling thread, in little memory. The values are those of training with no dropout.
    Tagging,
}

/// One pass of one batch through a network.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub packing: &'a Packing,
    pub mode: Mode,
    /// What dropout is drawn from, if it is on.
    pub dropout_seed: Option<u64>,
    /// The token id of each row; see [`Module::tabulate`].
    pub tokens: &'a [u32],
}

impl Pass<'_> {
    /// Calls `job(first row, block)` on blocks of rows that cover `matrix`.
    pub(crate) fn for_blocks<F: Float>(
        &self,
        matrix: ArrayViewMut2<F>,
        job: impl Fn(usize, ArrayViewMut2<F>) + Sync,
    ) {
        match self.mode {
            Mode::Training => for_row_blocks(matrix, BLOCK_ROWS, job),
            Mode::Tagging => job(0, matrix),
        }
    }
}

/// The rows of `matrix` that belong with `block`, whose first row is `first`.
pub(super) fn matching_rows<'a, F>(
    matrix: ArrayView2<'a, F>,
    first: usize,
    block: &ArrayViewMut2<F>,
) -> ArrayView2<'a, F> {
    matrix.slice_move(s![first..first + block.nrows(), ..])
}
