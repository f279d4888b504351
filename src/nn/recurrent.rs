//! A recurrent layer: the matrix products around a cell, in one direction or both.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::cell::Cell;
use super::layer::beside;
use super::sweep::{Blocks, Sweep};
use super::token_table::TokenTable;
use super::{Layer, Linear, Mode, Parameter, Pass, Tape};
use crate::math::{Float, Matrix, Packing, Start};

/// In tagging, the input product is made for about this many rows at a time, so it stays in cache.
const ROWS_AHEAD: usize = 48;
/// Columns added to the tape, so that its rows fall into different cache sets.
const SKEW: usize = 16;

/// `y` is the forward direction's `h`, then the reverse one's.
pub(crate) struct Recurrent<F, C> {
    directions: Vec<Direction<F, C>>,
}

struct Direction<F, C> {
    /// `W_ih` and `b_ih`
    input: Linear<F>,
    /// `W_hh` and `b_hh`
    recurrent: Linear<F>,
    reverse: bool,
    table: Option<TokenTable<F>>,
    cell: PhantomData<C>,
}

impl<F: Float, C: Cell> Recurrent<F, C> {
    /// Takes `W_ih`, `W_hh`, `b_ih` and `b_hh` for each direction.
    pub(crate) fn new(directions: impl Iterator<Item = [Parameter<F>; 4]>) -> Self {
        let directions = directions.enumerate().map(|(i, [w_ih, w_hh, b_ih, b_hh])| Direction {
            input: Linear::new(w_ih, b_ih),
            recurrent: Linear::new(w_hh, b_hh),
            reverse: i == 1,
            table: None,
            cell: PhantomData,
        });
        Self { directions: directions.collect() }
    }

    fn hidden(&self) -> usize {
        self.directions[0].hidden()
    }

    /// How many sentences one thread takes through time. Sentences do not meet, so it changes no sum.
    fn team_size(&self, packing: &Packing) -> usize {
        let teams = rayon::current_num_threads().div_ceil(self.directions.len());
        packing.sentences().div_ceil(teams).max(4)
    }
}

impl<F: Float, C: Cell> Layer<F> for Recurrent<F, C> {
    fn outputs(&self, _inputs: usize) -> usize {
        self.directions.len() * self.hidden()
    }

    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        let directions = self.directions.iter_mut();
        directions
            .flat_map(|Direction { input, recurrent, .. }| {
                [&mut input.weight, &mut recurrent.weight, &mut input.bias, &mut recurrent.bias]
            })
            .collect()
    }

    fn prepare(&mut self, mode: Mode) {
        let linears = self.directions.iter_mut().flat_map(|d| [&mut d.input, &mut d.recurrent]);
        match mode {
            Mode::Training => Vec::from_iter(linears).into_par_iter().for_each(|l| l.prepare(mode)),
            Mode::Tagging => linears.for_each(|linear| linear.prepare(mode)),
        }
    }

    fn tabulate(&mut self, table: ArrayView2<F>) {
        for direction in &mut self.directions {
            direction.table = Some(TokenTable::new(table, &direction.input));
        }
    }

    fn forward(&self, pass: Pass, x: ArrayView2<F>, mut y: ArrayViewMut2<F>, tape: &mut Tape<F>) {
        let halves = y.axis_chunks_iter_mut(Axis(1), self.hidden());
        let parts = self.directions.iter().zip(halves).zip(tape);
        if pass.mode == Mode::Tagging {
            return parts.for_each(|((direction, y), tape)| direction.tag(pass, x, y, tape));
        }
        let team = self.team_size(pass.packing);
        Vec::from_iter(parts)
            .into_par_iter()
            .for_each(|((direction, y), tape)| direction.forward(pass, team, x, y, tape));
    }

    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        _: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        tape: &mut Tape<F>,
    ) {
        let (team, hidden) = (self.team_size(pass.packing), self.hidden());
        let halves = dy.axis_chunks_iter(Axis(1), hidden);
        Vec::from_iter(self.directions.iter_mut().zip(halves).zip(&mut *tape))
            .into_par_iter()
            .for_each(|((direction, dy), tape)| direction.backward(pass, team, x, dy, tape));

        // dx = Σ over directions of d_input W_ih
        pass.for_blocks(dx, |first, mut dx| {
            for (direction, tape) in self.directions.iter().zip(&*tape) {
                let d_input = tape.view().slice_move(s![.., ..C::GATES * hidden]);
                let start = if direction.reverse { Start::Keep } else { Start::Zero };
                direction.input.input_gradient(beside(d_input, first, &dx), dx.view_mut(), start);
            }
        });
    }
}

impl<F: Float, C: Cell> Direction<F, C> {
    fn hidden(&self) -> usize {
        self.recurrent.weight.value.ncols()
    }

    /// The steps of `range`, in the order that this direction reads them.
    fn order(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> + use<F, C> {
        let (reverse, ends) = (self.reverse, range.start + range.end);
        range.map(move |t| if reverse { ends - 1 - t } else { t })
    }

    fn forward(
        &self,
        pass: Pass,
        team: usize,
        x: ArrayView2<F>,
        y: ArrayViewMut2<F>,
        tape: &mut Matrix<F>,
    ) {
        let mut tape = tape.resize(x.nrows(), Blocks::<C>::COUNT * self.hidden() + SKEW);
        let input = tape.slice_mut(s![.., ..C::GATES * self.hidden()]);
        pass.for_blocks(input, |first, input| self.input.apply(beside(x, first, &input), input));

        let teams = pass
            .packing
            .split_by_sentence(tape, team)
            .into_par_iter()
            .zip(pass.packing.split_by_sentence(y, team));
        teams.with_max_len(1).for_each(|(mut tape, mut y)| {
            let mut sweep = Sweep::<F, C>::new(&self.recurrent, y[0].nrows());
            for t in self.order(0..y.len()) {
                sweep.forward::<true>(tape[t].view_mut(), y[t].view_mut());
            }
        });
    }

    fn backward(
        &mut self,
        pass: Pass,
        team: usize,
        x: ArrayView2<F>,
        dy: ArrayView2<F>,
        tape: &mut Matrix<F>,
    ) {
        let teams =
            pass.packing.split_by_sentence(tape.view_mut(), team).into_par_iter().enumerate();
        teams.with_max_len(1).for_each(|(i, mut tape)| {
            let mut sweep = Sweep::<F, C>::new(&self.recurrent, tape[0].nrows());
            for t in self.order(0..tape.len()).rev() {
                let dy = beside(dy, pass.packing.row(i * team, t), &tape[t]);
                sweep.backward(tape[t].view_mut(), dy);
            }
        });

        let (tape, hidden) = (tape.view(), self.hidden());
        let blocks = |first, count| tape.slice(s![.., first * hidden..(first + count) * hidden]);
        let previous_h = blocks(Blocks::<C>::PREVIOUS_H, 1);
        rayon::join(
            || self.input.set_gradients(x, blocks(0, C::GATES)),
            || self.recurrent.set_gradients(previous_h, blocks(Blocks::<C>::D_RECURRENT, C::GATES)),
        );
    }

    /// As `forward`, on this thread and with no tape.
    fn tag(&self, pass: Pass, x: ArrayView2<F>, mut y: ArrayViewMut2<F>, input: &mut Matrix<F>) {
        let (packing, offsets) = (pass.packing, pass.packing.offsets());
        let mut sweep = Sweep::<F, C>::new(&self.recurrent, packing.sentences());
        let stride = ROWS_AHEAD.div_ceil(packing.sentences().max(1));
        for run in self.order(0..packing.steps().div_ceil(stride)) {
            let steps = run * stride..packing.steps().min((run + 1) * stride);
            let rows = offsets[steps.start]..offsets[steps.end];
            let mut input = input.resize(rows.len(), C::GATES * self.hidden());
            let x = x.slice(s![rows.clone(), ..]);
            match &self.table {
                Some(table) => table.apply(&pass.tokens[rows.clone()], x, input.view_mut()),
                None => self.input.apply(x, input.view_mut()),
            }
            for step in self.order(steps).map(|t| packing.step(t)) {
                let input = input.slice_mut(s![step.start - rows.start..step.end - rows.start, ..]);
                sweep.forward::<false>(input, y.slice_mut(s![step, ..]));
            }
        }
    }
}
