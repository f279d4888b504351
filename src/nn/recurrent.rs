//! A recurrent layer, in one direction or both.

use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::cell::Cell;
use super::gru::Gru;
use super::layer::{Layer, Mode, Module, Pass, matching_rows};
use super::linear::Linear;
use super::lstm::Lstm;
use super::parameter::{Parameter, StoredWeights};
use super::recurrent_tagging::{TaggingMemory, tag};
use super::rnn::Rnn;
use super::stack::AnyLayer;
use super::step::Tape;
use super::through_time::Direction;
use super::token_table::TokenTable;
use super::weight_matrix::WeightMatrix;
use super::weights::{Initial, TensorSpec};
use crate::math::{Float, Matrix, Packing, Start};

/// The description of one level of a recurrent stack.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RecurrentSpec {
    pub name: String,
    pub level: usize,
    pub cell: CellKind,
    pub inputs: usize,
    pub hidden: usize,
    pub directions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellKind {
    Lstm,
    Gru,
    Rnn,
}

impl CellKind {
    /// The number of blocks of `hidden` rows in each weight.
    pub(crate) fn gates(self) -> usize {
        match self {
            Self::Lstm => Lstm::GATES,
            Self::Gru => Gru::GATES,
            Self::Rnn => Rnn::GATES,
        }
    }
}

impl RecurrentSpec {
    /// PyTorch's names for `W_ih`, `W_hh`, `b_ih` and `b_hh` of direction 0 or 1.
    pub(crate) fn tensor_names(&self, direction: usize) -> [String; 4] {
        let suffix = ["", "_reverse"][direction];
        ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
            .map(|kind| format!("{}.{kind}_l{}{suffix}", self.name, self.level))
    }

    fn direction_tensors(&self, direction: usize) -> [TensorSpec; 4] {
        let gates = self.cell.gates() * self.hidden;
        let initial = Initial::for_fan_in(self.hidden);
        let [w_ih, w_hh, b_ih, b_hh] = self.tensor_names(direction);
        [
            TensorSpec::new(w_ih, &[gates, self.inputs], initial),
            TensorSpec::new(w_hh, &[gates, self.hidden], initial),
            TensorSpec::new(b_ih, &[gates], initial),
            TensorSpec::new(b_hh, &[gates], initial),
        ]
    }

    pub(crate) fn tensors(&self) -> Vec<TensorSpec> {
        (0..self.directions).flat_map(|direction| self.direction_tensors(direction)).collect()
    }

    pub(crate) fn build<F: Float>(&self, stored: StoredWeights<F>) -> Box<dyn AnyLayer<F>> {
        match self.cell {
            CellKind::Lstm => Box::new(Recurrent::<F, Lstm>::new(self, stored)),
            CellKind::Gru => Box::new(Recurrent::<F, Gru>::new(self, stored)),
            CellKind::Rnn => Box::new(Recurrent::<F, Rnn>::new(self, stored)),
        }
    }
}

/// `y` is the forward direction's `h`, then the reverse one's.
struct Recurrent<F, C> {
    directions: Vec<Direction<F, C>>,
    hidden: usize,
    /// For tagging: one for each direction, or none.
    token_tables: Vec<TokenTable<F>>,
}

#[derive(Default)]
struct Saved<F> {
    /// One for each direction, laid out as [`Tape`] says.
    tapes: [Matrix<F>; 2],
    tagging: TaggingMemory<F>,
}

impl<F: Float, C: Cell> Recurrent<F, C> {
    fn new(spec: &RecurrentSpec, stored: StoredWeights<F>) -> Self {
        let directions = (0..spec.directions).map(|direction| {
            let [w_ih, w_hh, b_ih, b_hh] = spec.direction_tensors(direction);
            let input = Linear::new([w_ih, b_ih], stored);
            let recurrent = Linear::new([w_hh, b_hh], stored);
            Direction::new(input, recurrent, direction == 1)
        });
        Self { directions: directions.collect(), hidden: spec.hidden, token_tables: Vec::new() }
    }

    /// How many sentences one thread takes through time. Sentences do not meet, so it changes no sum.
    fn sentences_per_thread(&self, packing: &Packing) -> usize {
        let threads = rayon::current_num_threads().div_ceil(self.directions.len());
        packing.sentences().div_ceil(threads).max(4)
    }
}

impl<F: Float, C: Cell> Module<F> for Recurrent<F, C> {
    fn outputs(&self, _inputs: usize) -> usize {
        self.directions.len() * self.hidden
    }

    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        let mut all = Vec::new();
        for Direction { input, recurrent, .. } in &mut self.directions {
            all.extend([&mut input.weight.parameter, &mut recurrent.weight.parameter]);
            all.extend([&mut input.bias, &mut recurrent.bias]);
        }
        all
    }

    fn matrices(&mut self) -> Vec<&mut WeightMatrix<F>> {
        let directions = self.directions.iter_mut();
        directions.flat_map(|one| [&mut one.input.weight, &mut one.recurrent.weight]).collect()
    }

    fn tabulate(&mut self, embedding: &Parameter<F>) {
        let tables = self.directions.iter().map(|one| TokenTable::new(embedding, &one.input));
        self.token_tables = tables.collect::<Option<_>>().unwrap_or_default();
    }

    fn limit_input_gradient(&mut self, columns: usize) {
        for direction in &mut self.directions {
            direction.input.limit_input_gradient(columns);
        }
    }
}

impl<F: Float, C: Cell> Layer<F> for Recurrent<F, C> {
    type Saved = Saved<F>;

    fn forward(&self, pass: Pass, x: ArrayView2<F>, mut y: ArrayViewMut2<F>, saved: &mut Saved<F>) {
        let halves = self.directions.iter().zip(y.axis_chunks_iter_mut(Axis(1), self.hidden));
        if pass.mode == Mode::Tagging {
            for (i, (direction, y)) in halves.enumerate() {
                tag(direction, self.token_tables.get(i), pass, x, y, &mut saved.tagging);
            }
            return;
        }
        let share = self.sentences_per_thread(pass.packing);
        let jobs: Vec<_> = halves.zip(&mut saved.tapes).collect();
        jobs.into_par_iter()
            .for_each(|((direction, y), tape)| direction.forward(pass, share, x, y, tape));
    }

    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        _: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        saved: &mut Saved<F>,
    ) {
        let share = self.sentences_per_thread(pass.packing);
        let halves = self.directions.iter_mut().zip(dy.axis_chunks_iter(Axis(1), self.hidden));
        let jobs: Vec<_> = halves.zip(&mut saved.tapes).collect();
        jobs.into_par_iter()
            .for_each(|((direction, dy), tape)| direction.backward(pass, share, x, dy, tape));

        // dx = Σ over the directions of d_input W_ih
        let tapes = &saved.tapes;
        pass.for_blocks(dx, |first, mut dx| {
            for (direction, tape) in self.directions.iter().zip(tapes) {
                let rows = matching_rows(tape.view(), first, &dx);
                let d_input = Tape::<C>::d_input(rows, self.hidden);
                let start = if direction.reverse { Start::Keep } else { Start::Zero };
                direction.input.weight.backward.multiply(d_input, dx.view_mut(), start);
            }
        });
    }
}
