//! What every layer offers, and what it is told about a pass.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::Parameter;
use crate::math::{Float, Matrix, Packing, for_row_blocks};

/// Rows that one thread takes at a time.
const BLOCK_ROWS: usize = 96;

/// A function from the rows `x` of a batch to its rows `y`.
pub(crate) trait Layer<F: Float>: Send + Sync {
    /// The width of `y`, for an `x` of width `inputs`.
    fn outputs(&self, inputs: usize) -> usize {
        inputs
    }

    /// In the order of the model file.
    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        Vec::new()
    }

    /// Packs the weights for passes of this mode. It must follow every change to them.
    fn prepare(&mut self, _mode: Mode) {}

    /// Tells a layer that is prepared for tagging that the first columns of `x` are always the
    /// rows [`Pass::tokens`] of `table`, so that it can do their share of its work only once.
    fn tabulate(&mut self, _table: ArrayView2<'_, F>) {}

    fn forward(
        &self,
        pass: Pass<'_>,
        x: ArrayView2<'_, F>,
        y: ArrayViewMut2<'_, F>,
        tape: &mut Tape<F>,
    );

    /// Sets `dx` and the parameters' gradients, after a forward pass from `x` to `y` in training.
    fn backward(
        &mut self,
        pass: Pass<'_>,
        x: ArrayView2<'_, F>,
        y: ArrayView2<'_, F>,
        dy: ArrayView2<'_, F>,
        dx: ArrayViewMut2<'_, F>,
        tape: &mut Tape<F>,
    );
}

/// A layer's scratch space, in which a forward pass leaves what the backward pass needs.
pub(crate) type Tape<F> = [Matrix<F>; 2];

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
    pub key: Option<u64>,
    /// The token id of each row; see [`Layer::tabulate`].
    pub tokens: &'a [u32],
}

impl Pass<'_> {
    /// Calls `job(first row, block)` on blocks of rows that cover `matrix`.
    pub(crate) fn for_blocks<F: Float>(
        &self,
        matrix: ArrayViewMut2<'_, F>,
        job: impl Fn(usize, ArrayViewMut2<'_, F>) + Sync,
    ) {
        match self.mode {
            Mode::Training => for_row_blocks(matrix, BLOCK_ROWS, job),
            Mode::Tagging => job(0, matrix),
        }
    }
}

/// The rows of `matrix` that stand beside `block`, whose first row is `first`.
pub(super) fn beside<'a, F>(
    matrix: ArrayView2<'a, F>,
    first: usize,
    block: &ArrayViewMut2<'_, F>,
) -> ArrayView2<'a, F> {
    matrix.slice_move(ndarray::s![first..first + block.nrows(), ..])
}
