//! One direction of a recurrent layer in tagging: on one thread, and with no tape.

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::cell::Cell;
use super::layer::Pass;
use super::step::Units;
use super::through_time::Direction;
use super::token_table::{InputRow, TokenTable};
use crate::math::{Float, Lanes, Matrix, Twice, for_each_vector, prefetch, row, row_mut, simd};

/// The input product is made for about this many rows at a time, so that it stays in cache.
const ROWS_AHEAD: usize = 48;

#[derive(Default)]
pub(super) struct TaggingMemory<F> {
    /// `h ‖ c` by rank.
    state: Matrix<F>,
    input: [Matrix<F>; 2],
    recurrent: Matrix<F>,
}

/// Writes each `h` to `y`.
pub(super) fn tag<F: Float, C: Cell>(
    direction: &Direction<F, C>,
    table: Option<&TokenTable<F>>,
    pass: Pass,
    x: ArrayView2<F>,
    mut y: ArrayViewMut2<F>,
    memory: &mut TaggingMemory<F>,
) {
    let packing = pass.packing;
    let hidden = direction.hidden();
    let mut state = memory.state.zeros(packing.sentences(), 2 * hidden);
    let steps_ahead = ROWS_AHEAD.div_ceil(packing.sentences().max(1));
    for run in direction.order(0..packing.steps().div_ceil(steps_ahead)) {
        let steps = run * steps_ahead..packing.steps().min((run + 1) * steps_ahead);
        let rows = packing.offsets()[steps.start]..packing.offsets()[steps.end];
        let x = x.slice(s![rows.clone(), ..]);
        let inputs = match table {
            Some(table) => table.apply(&pass.tokens[rows.clone()], x, &mut memory.input),
            None => {
                let input = &mut memory.input[0];
                direction.input.apply(x, input.resize(rows.len(), C::GATES * hidden));
                InputRow::each_of(input)
            }
        };

        for t in direction.order(steps) {
            let step = packing.step(t);
            let mut recurrent = memory.recurrent.resize(step.len(), C::GATES * hidden);
            let h = state.slice(s![..step.len(), ..hidden]);
            direction.recurrent.apply(h, recurrent.view_mut());

            let inputs = &inputs[step.start - rows.start..];
            let y = y.slice_mut(s![step, ..]);
            simd!(advance::<F, C>(inputs, recurrent.view(), state.view_mut(), y));
        }
    }
}

/// Advances `states` by one step, and writes `h` to `y`.
#[inline(always)]
fn advance<F: Float, V: Lanes<F>, C: Cell>(
    inputs: &[InputRow<F>],
    recurrent: ArrayView2<F>,
    mut states: ArrayViewMut2<F>,
    mut y: ArrayViewMut2<F>,
) {
    let hidden = y.ncols();
    for (rank, input) in inputs[..y.nrows()].iter().enumerate() {
        let recurrent = row(&recurrent, rank);
        let state = row_mut(&mut states, rank);
        let y = row_mut(&mut y, rank);
        let next = inputs.get(rank + 1).unwrap_or(input).values;
        for_each_vector(
            hidden,
            Twice::<V>::N,
            #[inline(always)]
            |range| {
                let units = Units { range, hidden };
                // A row of the token table is seldom in cache.
                prefetch(&next[C::GATES * units.range.start..][..C::GATES * units.range.len()]);
                let mut gates = units.gates::<F, Twice<V>>(input.values, C::GATES);
                if let Some(addend) = input.addend {
                    let addend = units.gates::<F, Twice<V>>(addend, C::GATES);
                    for gate in 0..C::GATES {
                        gates[gate] = gates[gate] + addend[gate];
                    }
                }
                let previous = units.state::<F, _, C>(state, 0);
                let (next, _) = C::forward(gates, units.gates(recurrent, C::GATES), previous);
                units.set_state::<F, _, C>(state, 0, next);
                next.h.store(&mut y[units.block(0)]);
            },
        );
    }
}
