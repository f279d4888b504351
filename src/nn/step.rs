//! One time step in training: a cell's equations over every unit of every running sentence.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::cell::{Cell, Gates, State};
use crate::math::{Float, Lanes, Twice, for_each_vector, row, row_mut};

/// Gradients below this become 0, before products make them subnormal and slow.
const NEGLIGIBLE: f64 = 1e-20;
/// Columns added to the tape, so that its rows fall into different cache sets.
const SKEW: usize = 16;

/// Where things stand in a token's row of the tape, in blocks of `hidden` columns:
///
/// ```text
/// | gates | previous h | previous c, if the cell has one | d_recurrent, unless it is d_input |
/// ```
///
/// To stay in cache, the gates' blocks serve three times: for `input`, for what the cell saves, and
/// for `d_input`.
pub(super) struct Tape<C>(PhantomData<C>);

impl<C: Cell> Tape<C> {
    const PREVIOUS_STATE: usize = C::SAVED;
    const AFTER_STATE: usize = Self::PREVIOUS_STATE + 1 + C::MEMORY as usize;
    const D_RECURRENT: usize = if C::SUMS { 0 } else { Self::AFTER_STATE };
    const BLOCKS: usize = Self::AFTER_STATE + if C::SUMS { 0 } else { C::GATES };

    pub fn width(hidden: usize) -> usize {
        Self::BLOCKS * hidden + SKEW
    }

    pub fn previous_h<F>(tape: ArrayView2<F>, hidden: usize) -> ArrayView2<F> {
        blocks(tape, hidden, Self::PREVIOUS_STATE, 1)
    }

    pub fn d_input<F>(tape: ArrayView2<F>, hidden: usize) -> ArrayView2<F> {
        blocks(tape, hidden, 0, C::GATES)
    }

    pub fn d_recurrent<F>(tape: ArrayView2<F>, hidden: usize) -> ArrayView2<F> {
        blocks(tape, hidden, Self::D_RECURRENT, C::GATES)
    }
}

fn blocks<F>(tape: ArrayView2<F>, hidden: usize, first: usize, count: usize) -> ArrayView2<F> {
    tape.slice_move(s![.., first * hidden..(first + count) * hidden])
}

/// Reads `input` from the tape. It advances `states`, writes `h` to `y`, and saves to the tape.
#[inline(always)]
pub(super) fn cell_forward<F: Float, V: Lanes<F>, C: Cell>(
    recurrent: ArrayView2<F>,
    mut states: ArrayViewMut2<F>,
    mut tape: ArrayViewMut2<F>,
    mut y: ArrayViewMut2<F>,
) {
    let hidden = y.ncols();
    for rank in 0..y.nrows() {
        let recurrent = row(&recurrent, rank);
        let state = row_mut(&mut states, rank);
        let tape = row_mut(&mut tape, rank);
        let y = row_mut(&mut y, rank);
        for_each_vector(
            hidden,
            Twice::<V>::N,
            #[inline(always)]
            |range| {
                let units = Units { range, hidden };
                let input = units.gates(tape, C::GATES);
                let recurrent = units.gates(recurrent, C::GATES);
                let previous = units.state::<F, Twice<V>, C>(state, 0);
                let (next, saved) = C::forward(input, recurrent, previous);
                units.set_state::<F, _, C>(state, 0, next);
                next.h.store(&mut y[units.block(0)]);
                units.set_gates(tape, 0, &saved[..C::SAVED]);
                units.set_state::<F, _, C>(tape, Tape::<C>::PREVIOUS_STATE, previous);
            },
        );
    }
}

/// Takes `d_states` one step back, and leaves `d_input` and `d_recurrent` on the tape.
#[inline(always)]
pub(super) fn cell_backward<F: Float, V: Lanes<F>, C: Cell>(
    mut d_states: ArrayViewMut2<F>,
    mut tape: ArrayViewMut2<F>,
    dy: ArrayView2<F>,
) {
    let hidden = dy.ncols();
    for rank in 0..dy.nrows() {
        let d_state = row_mut(&mut d_states, rank);
        let tape = row_mut(&mut tape, rank);
        let dy = row(&dy, rank);
        for_each_vector(
            hidden,
            Twice::<V>::N,
            #[inline(always)]
            |range| {
                let units = Units { range, hidden };
                let State { h: dh, c: dc } = units.state::<F, Twice<V>, C>(d_state, 0);
                let dh = dh + Twice::load(&dy[units.block(0)]);
                let d_next = State { h: dh.flush(NEGLIGIBLE), c: dc.flush(NEGLIGIBLE) };
                let previous = units.state::<F, Twice<V>, C>(tape, Tape::<C>::PREVIOUS_STATE);
                let d = C::backward(units.gates(tape, C::SAVED), previous, d_next);
                units.set_state::<F, _, C>(d_state, 0, d.previous);
                units.set_gates(tape, 0, &d.input[..C::GATES]);
                if !C::SUMS {
                    units.set_gates(tape, Tape::<C>::D_RECURRENT, &d.recurrent[..C::GATES]);
                }
            },
        );
    }
}

/// The same few units in each block of a row.
pub(super) struct Units {
    pub range: Range<usize>,
    pub hidden: usize,
}

impl Units {
    #[inline(always)]
    pub fn block(&self, block: usize) -> Range<usize> {
        let start = block * self.hidden + self.range.start;
        start..start + (self.range.end - self.range.start)
    }

    #[inline(always)]
    pub fn gates<F, V: Lanes<F>>(&self, row: &[F], count: usize) -> Gates<V> {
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
    pub fn state<F, V: Lanes<F>, C: Cell>(&self, row: &[F], first: usize) -> State<V> {
        let c = if C::MEMORY { V::load(&row[self.block(first + 1)]) } else { V::of(0.0) };
        State { h: V::load(&row[self.block(first)]), c }
    }

    #[inline(always)]
    pub fn set_state<F, V: Lanes<F>, C: Cell>(&self, row: &mut [F], first: usize, state: State<V>) {
        self.set_gates(row, first, &[state.h, state.c][..1 + C::MEMORY as usize]);
    }
}
