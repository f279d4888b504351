//! A cell stepping through time for a team of sentences, forward or backward.
//!
//! Each step gets the rows of the sentences that are running. These are always the team's first,
//! so the state is held by rank, and a sentence that joins finds its row still 0.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::Linear;
use super::cell::{Cell, Gates, State};
use crate::math::{Float, Lanes, Matrix, Start, for_each_vector, row, row_mut, simd};

/// Gradients below this become 0, before products make them subnormal and slow.
const NEGLIGIBLE: f64 = 1e-20;

/// Where things stand in a token's row of the tape, in blocks of `hidden` columns. The first blocks
/// hold `input`, then what the cell saves, and at last the gradient of `input`.
pub(super) struct Blocks<C>(PhantomData<C>);

impl<C: Cell> Blocks<C> {
    pub const PREVIOUS_H: usize = C::SAVED;
    const PREVIOUS_C: usize = Self::PREVIOUS_H + 1;
    const AFTER_STATE: usize = Self::PREVIOUS_C + C::MEMORY as usize;
    pub const D_RECURRENT: usize = if C::SUMS { 0 } else { Self::AFTER_STATE };
    pub const COUNT: usize = Self::AFTER_STATE + if C::SUMS { 0 } else { C::GATES };
}

pub(super) struct Sweep<'a, F, C> {
    recurrent: &'a Linear<F>,
    hidden: usize,
    /// `h ‖ c` by rank; on the way back, their gradients.
    state: Matrix<F>,
    /// The recurrent product of one step.
    product: Matrix<F>,
    cell: PhantomData<C>,
}

impl<'a, F: Float, C: Cell> Sweep<'a, F, C> {
    pub fn new(recurrent: &'a Linear<F>, sentences: usize) -> Self {
        let (hidden, mut state) = (recurrent.weight.value.ncols(), Matrix::default());
        state.zeros(sentences, 2 * hidden);
        Self { recurrent, hidden, state, product: Matrix::default(), cell: PhantomData }
    }

    /// Reads `input` from `tape`, and writes `h` to `y`. With `SAVE` it fills the tape.
    pub fn forward<const SAVE: bool>(&mut self, tape: ArrayViewMut2<F>, y: ArrayViewMut2<F>) {
        let h = self.state.view().slice_move(s![..y.nrows(), ..self.hidden]);
        self.recurrent.apply(h, self.product.resize(y.nrows(), C::GATES * self.hidden));
        simd!(forward_units::<F, C, SAVE>(self.product.view(), self.state.view_mut(), tape, y));
    }

    /// Reads `dy` and the tape, and leaves the gradients of `input` and `recurrent` on the tape.
    pub fn backward(&mut self, mut tape: ArrayViewMut2<F>, dy: ArrayView2<F>) {
        simd!(backward_units::<F, C>(self.state.view_mut(), tape.view_mut(), dy));
        let first = Blocks::<C>::D_RECURRENT * self.hidden;
        let d_recurrent = tape.slice(s![.., first..first + C::GATES * self.hidden]);
        let dh = self.state.view_mut().slice_move(s![..dy.nrows(), ..self.hidden]);
        self.recurrent.input_gradient(d_recurrent, dh, Start::Keep);
    }
}

#[inline(always)]
fn forward_units<F: Float, V: Lanes<F>, C: Cell, const SAVE: bool>(
    product: ArrayView2<F>,
    mut states: ArrayViewMut2<F>,
    mut tape: ArrayViewMut2<F>,
    mut y: ArrayViewMut2<F>,
) {
    let hidden = y.ncols();
    for rank in 0..y.nrows() {
        let (product, state) = (row(&product, rank), row_mut(&mut states, rank));
        let (tape, y) = (row_mut(&mut tape, rank), row_mut(&mut y, rank));
        for_each_vector(
            hidden,
            V::N,
            #[inline(always)]
            |range| {
                let at = Units { range, hidden };
                let previous = at.state::<F, V, C>(state, 0);
                let (input, recurrent) = (at.gates(tape, C::GATES), at.gates(product, C::GATES));
                let (next, saved) = C::forward(input, recurrent, previous);
                at.set_state::<F, V, C>(state, 0, next);
                next.h.store(&mut y[at.block(0)]);
                if SAVE {
                    at.set_gates(tape, 0, &saved[..C::SAVED]);
                    at.set_state::<F, V, C>(tape, Blocks::<C>::PREVIOUS_H, previous);
                }
            },
        );
    }
}

#[inline(always)]
fn backward_units<F: Float, V: Lanes<F>, C: Cell>(
    mut states: ArrayViewMut2<F>,
    mut tape: ArrayViewMut2<F>,
    dy: ArrayView2<F>,
) {
    let hidden = dy.ncols();
    for rank in 0..dy.nrows() {
        let (state, tape) = (row_mut(&mut states, rank), row_mut(&mut tape, rank));
        let dy = row(&dy, rank);
        for_each_vector(
            hidden,
            V::N,
            #[inline(always)]
            |range| {
                let at = Units { range, hidden };
                let State { h, c } = at.state::<F, V, C>(state, 0);
                let h = h + V::load(&dy[at.block(0)]);
                let d = State { h: h.flush(NEGLIGIBLE), c: c.flush(NEGLIGIBLE) };
                let previous = at.state::<F, V, C>(tape, Blocks::<C>::PREVIOUS_H);
                let d = C::backward(at.gates(tape, C::SAVED), previous, d);
                at.set_state::<F, V, C>(state, 0, d.previous);
                at.set_gates(tape, 0, &d.input[..C::GATES]);
                if !C::SUMS {
                    at.set_gates(tape, Blocks::<C>::D_RECURRENT, &d.recurrent[..C::GATES]);
                }
            },
        );
    }
}

/// The same few units in each block of a row.
struct Units {
    range: Range<usize>,
    hidden: usize,
}

impl Units {
    #[inline(always)]
    fn block(&self, block: usize) -> Range<usize> {
        let start = block * self.hidden + self.range.start;
        start..start + (self.range.end - self.range.start)
    }

    #[inline(always)]
    fn gates<F, V: Lanes<F>>(&self, row: &[F], count: usize) -> Gates<V> {
        let mut gates = [V::of(0.0); 4];
        for (block, gate) in gates[..count].iter_mut().enumerate() {
            *gate = V::load(&row[self.block(block)]);
        }
        gates
    }

    #[inline(always)]
    fn set_gates<F, V: Lanes<F>>(&self, row: &mut [F], first: usize, gates: &[V]) {
        for (block, gate) in gates.iter().enumerate() {
            gate.store(&mut row[self.block(first + block)]);
        }
    }

    #[inline(always)]
    fn state<F, V: Lanes<F>, C: Cell>(&self, row: &[F], first: usize) -> State<V> {
        let c = if C::MEMORY { V::load(&row[self.block(first + 1)]) } else { V::of(0.0) };
        State { h: V::load(&row[self.block(first)]), c }
    }

    #[inline(always)]
    fn set_state<F, V: Lanes<F>, C: Cell>(&self, row: &mut [F], first: usize, state: State<V>) {
        self.set_gates(row, first, &[state.h, state.c][..1 + C::MEMORY as usize]);
    }
}
