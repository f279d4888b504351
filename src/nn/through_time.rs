//! One direction of a recurrent layer in training: the loop forward through time, and
//! backpropagation through time (BPTT).
//!
//! A step has the rows of the sentences that are running. These are always the first ranks, so the
//! state is held by rank, and a sentence that joins finds its row still 0.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, s};
use rayon::prelude::*;

use super::cell::Cell;
use super::layer::{Pass, matching_rows};
use super::linear::Linear;
use super::step::{Tape, cell_backward, cell_forward};
use crate::math::{Float, Matrix, Start, simd};

pub(super) struct Direction<F, C> {
    /// `W_ih` and `b_ih`
    pub input: Linear<F>,
    /// `W_hh` and `b_hh`
    pub recurrent: Linear<F>,
    pub reverse: bool,
    cell: PhantomData<C>,
}

impl<F: Float, C: Cell> Direction<F, C> {
    pub fn new(input: Linear<F>, recurrent: Linear<F>, reverse: bool) -> Self {
        Self { input, recurrent, reverse, cell: PhantomData }
    }

    pub fn hidden(&self) -> usize {
        self.recurrent.inputs()
    }

    /// The steps of `range`, in the order that this direction reads them.
    pub fn order(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = usize> + use<F, C> {
        let reverse = self.reverse;
        let Range { start, end } = range;
        range.map(move |t| if reverse { start + end - 1 - t } else { t })
    }

    /// Writes each `h` to `y`, and fills the tape. A thread takes `share` sentences.
    pub fn forward(
        &self,
        pass: Pass,
        share: usize,
        x: ArrayView2<F>,
        y: ArrayViewMut2<F>,
        tape: &mut Matrix<F>,
    ) {
        let hidden = self.hidden();
        let mut tape = tape.resize(x.nrows(), Tape::<C>::width(hidden));

        // input = x W_ihᵀ + b_ih, for all steps at once
        let input = tape.slice_mut(s![.., ..C::GATES * hidden]);
        pass.for_blocks(input, |first, input| {
            self.input.apply(matching_rows(x, first, &input), input)
        });

        let tapes = pass.packing.split_by_sentence(tape, share);
        let ys = pass.packing.split_by_sentence(y, share);
        tapes.into_par_iter().zip(ys).with_max_len(1).for_each(|(mut tape, mut y)| {
            // h ‖ c for each sentence
            let mut state = Matrix::default();
            let mut state = state.zeros(y[0].nrows(), 2 * hidden);
            let mut recurrent = Matrix::default();
            for t in self.order(0..y.len()) {
                let running = y[t].nrows();

                // recurrent = hₜ₋₁ W_hhᵀ + b_hh
                let h = state.slice(s![..running, ..hidden]);
                self.recurrent.apply(h, recurrent.resize(running, C::GATES * hidden));

                // hₜ, cₜ = cell(input, recurrent, hₜ₋₁, cₜ₋₁)
                simd!(cell_forward::<F, C>(
                    recurrent.view(),
                    state.view_mut(),
                    tape[t].view_mut(),
                    y[t].view_mut()
                ));
            }
        });
    }

    /// Backpropagation through time. It sets the weights' gradients, and leaves that of `input` on
    /// the tape.
    pub fn backward(
        &mut self,
        pass: Pass,
        share: usize,
        x: ArrayView2<F>,
        dy: ArrayView2<F>,
        tape: &mut Matrix<F>,
    ) {
        let hidden = self.hidden();
        let tapes = pass.packing.split_by_sentence(tape.view_mut(), share);
        tapes.into_par_iter().enumerate().with_max_len(1).for_each(|(thread, mut tape)| {
            // dh ‖ dc for each sentence: what the later steps pass back
            let mut d_state = Matrix::default();
            let mut d_state = d_state.zeros(tape[0].nrows(), 2 * hidden);
            for t in self.order(0..tape.len()).rev() {
                let dy = matching_rows(dy, pass.packing.row(thread * share, t), &tape[t]);

                // From dhₜ + dyₜ and dcₜ, the cell gives d_input, d_recurrent, dcₜ₋₁, and the part of
                // dhₜ₋₁ that does not pass through W_hh.
                simd!(cell_backward::<F, C>(d_state.view_mut(), tape[t].view_mut(), dy));

                // dhₜ₋₁ += d_recurrent W_hh
                let d_recurrent = Tape::<C>::d_recurrent(tape[t].view(), hidden);
                let dh = d_state.slice_mut(s![..dy.nrows(), ..hidden]);
                self.recurrent.weight.backward.multiply(d_recurrent, dh, Start::Keep);
            }
        });

        // dW_ih = Σₜ d_inputᵀ xₜ and dW_hh = Σₜ d_recurrentᵀ hₜ₋₁, each as one product
        let d_input = Tape::<C>::d_input(tape.view(), hidden);
        let d_recurrent = Tape::<C>::d_recurrent(tape.view(), hidden);
        let previous_h = Tape::<C>::previous_h(tape.view(), hidden);
        if C::SUMS {
            let layers = [&mut self.input, &mut self.recurrent];
            return Linear::set_gradients_of_sum(layers, [x.view(), previous_h], d_input);
        }
        let (set_input, _) = self.input.gradients(x.view(), d_input);
        let (set_recurrent, _) = self.recurrent.gradients(previous_h, d_recurrent);
        rayon::join(set_input, set_recurrent);
    }
}
