//! A recurrent layer on the GPU. The products with the input are over the whole batch; the loop
//! over time is in `kernels/recurrent.cu`, or for a wide layer here.

use super::layout::{Layout, Place, names_by_kind};
use super::pass::Pass;
use super::plan::{Plan, define_cell};
use crate::cuda::card::Card;
use crate::cuda::kernels::{RecurrentKernels, StepKernels};
use crate::cuda::launch::Grid;
use crate::cuda::memory::{Matrix, Slice};
use crate::cuda::product::{Product, multiply};
use crate::cuda::stream::Queue;
use crate::error::Result;
use crate::model::architecture::{self, Cell};

pub(super) struct Recurrent {
    cell: Cell,
    inputs: usize,
    hidden: usize,
    directions: usize,
    /// Each holds all directions.
    weight_ih: Place,
    weight_hh: Place,
    bias_ih: Place,
    bias_hh: Place,
    persistent: Option<Persistent>,
    /// Absent if the persistent kernels suit every batch.
    stepwise: Option<&'static StepKernels>,
}

/// The kernels that keep `W_hh` on the chip through all time steps.
#[derive(Clone, Copy)]
struct Persistent {
    kernels: &'static RecurrentKernels,
    plan: Plan,
}

enum TimeLoop {
    Persistent(Persistent),
    Stepwise(&'static StepKernels),
}

/// What the backward pass needs, with the directions side by side.
#[derive(Clone, Copy)]
pub(super) struct Saved<'s> {
    x: Matrix<'s>,
    gates: Matrix<'s>,
    /// What the cell keeps besides its gates: an LSTM's `c` of the step before.
    cell_values: Slice<'s, f32>,
    h_before: Slice<'s, f32>,
    /// `W_hh` as the persistent backward kernel reads it.
    arranged: Option<Slice<'s, f32>>,
}

impl Recurrent {
    pub(super) fn new(
        card: &Card,
        spec: &architecture::Recurrent,
        layout: &Layout,
    ) -> Result<Self> {
        let &architecture::Recurrent { cell, inputs, hidden, directions, .. } = spec;
        let plan = Plan::new(cell, hidden, card.shared_bytes);
        let mut persistent = None;
        if let Some(plan) = plan {
            let kernels = RecurrentKernels::load(card, &plan.defines())?;
            persistent = Some(Persistent { kernels, plan });
        }
        let mut stepwise = None;
        if plan.is_none_or(|plan| plan.streamed_bytes() > 0) {
            stepwise = Some(StepKernels::load(card, &define_cell(cell))?);
        }
        let [weight_ih, weight_hh, bias_ih, bias_hh] =
            names_by_kind(spec).map(|names| layout.find_run(&names));
        Ok(Self {
            cell,
            inputs,
            hidden,
            directions,
            weight_ih,
            weight_hh,
            bias_ih,
            bias_hh,
            persistent,
            stepwise,
        })
    }

    fn time_loop(&self, card: &Card, pass: Pass) -> TimeLoop {
        let tokens = self.directions * pass.host_packing.rows();
        let steps = pass.host_packing.steps();
        match self.persistent {
            Some(persistent) if persistent.plan.suits(tokens, steps, card.multiprocessors) => {
                TimeLoop::Persistent(persistent)
            }
            _ => TimeLoop::Stepwise(self.stepwise.expect("a plan that streams nothing suits")),
        }
    }

    /// The number of gate values of one direction.
    fn width(&self) -> usize {
        self.cell.gates() * self.hidden
    }

    fn weight_ih_in<'a>(&self, array: Slice<'a, f32>) -> Matrix<'a> {
        Matrix::new(self.weight_ih.of(array), self.directions * self.width(), self.inputs)
    }

    fn weight_hh_in<'a>(&self, array: Slice<'a, f32>, direction: usize) -> Matrix<'a> {
        let len = self.width() * self.hidden;
        let values = self.weight_hh.of(array).part(direction * len..(direction + 1) * len);
        Matrix::new(values, self.width(), self.hidden)
    }

    /// The columns of `matrix` that belong to one direction.
    fn columns_of<'a>(&self, direction: usize, matrix: Matrix<'a>) -> Matrix<'a> {
        let columns = matrix.columns() / self.directions;
        matrix.slice_columns(direction * columns..(direction + 1) * columns)
    }

    /// The output and, in training, what the backward pass needs.
    pub(super) fn forward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix<'s>,
    ) -> Result<(Matrix<'s>, Option<Saved<'s>>)> {
        let gates = queue.matrix(x.rows(), self.directions * self.width())?;
        multiply(queue, &[Product::new(x, self.weight_ih_in(pass.weights).t(), gates)])?;

        let y = queue.matrix(x.rows(), self.directions * self.hidden)?;
        let mut saved = None;
        if pass.is_training() {
            let cell_values = queue.scratch(y.len())?;
            let h_before = queue.scratch(y.len())?;
            saved = Some(Saved { x, gates, cell_values, h_before, arranged: None });
        }
        match self.time_loop(queue.card(), pass) {
            TimeLoop::Persistent(persistent) => {
                if let Some(saved) = &mut saved {
                    let len = self.directions * persistent.plan.backward.len();
                    saved.arranged = Some(queue.scratch(len)?);
                }
                self.forward_persistent(persistent, queue, pass, gates, saved, y)?;
            }
            TimeLoop::Stepwise(kernels) => {
                self.forward_stepwise(kernels, queue, pass, gates, saved, y)?;
            }
        }
        Ok((y, saved))
    }

    fn forward_persistent(
        &self,
        Persistent { kernels, plan }: Persistent,
        queue: &mut Queue,
        pass: Pass,
        gates: Matrix,
        saved: Option<Saved>,
        y: Matrix,
    ) -> Result<()> {
        let arranged = queue.scratch(self.directions * plan.forward.len())?;
        kernels.recurrent_arrange(
            queue,
            Grid::over(plan.forward.len().max(plan.backward.len())).times(self.directions),
            self.weight_hh.of(pass.weights),
            arranged,
            saved.and_then(|saved| saved.arranged),
        )?;
        let grid = plan.grid(plan.forward, pass.packing.sentences(), queue.card().multiprocessors);
        kernels.recurrent_forward(
            queue,
            grid.times(self.directions),
            arranged,
            self.bias_ih.of(pass.weights),
            self.bias_hh.of(pass.weights),
            pass.packing,
            gates.values(),
            saved.map(|saved| saved.cell_values),
            saved.map(|saved| saved.h_before),
            y.values(),
        )
    }

    fn forward_stepwise(
        &self,
        kernels: &StepKernels,
        queue: &mut Queue,
        pass: Pass,
        gates: Matrix,
        saved: Option<Saved>,
        y: Matrix,
    ) -> Result<()> {
        let sentences = pass.packing.sentences();
        let h = queue.zeros(sentences, y.columns())?;
        let c = queue.zeros(sentences, y.columns())?;
        let r = queue.matrix(sentences, gates.columns())?;
        for step in 0..pass.host_packing.steps() {
            let running = pass.host_packing.step(step).len();
            // r = h W_hhᵀ
            let product = |direction| {
                let h = self.columns_of(direction, h.first_rows(running));
                let r = self.columns_of(direction, r.first_rows(running));
                Product::new(h, self.weight_hh_in(pass.weights, direction).t(), r)
            };
            multiply(queue, &Vec::from_iter((0..self.directions).map(product)))?;
            kernels.step_forward(
                queue,
                Grid::over(running * self.hidden).times(self.directions),
                r.values(),
                self.bias_ih.of(pass.weights),
                self.bias_hh.of(pass.weights),
                pass.packing,
                step,
                self.hidden,
                h.values(),
                c.values(),
                gates.values(),
                saved.map(|saved| saved.cell_values),
                saved.map(|saved| saved.h_before),
                y.values(),
            )?;
        }
        Ok(())
    }

    /// With `a = W_ih x + b_ih` and `r = W_hh h + b_hh`:
    ///
    /// ```text
    /// dW_ih = daᵀ x    db_ih = Σ da    dW_hh = drᵀ h_before    db_hh = Σ dr    dx = da W_ih
    /// ```
    pub(super) fn backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        saved: Saved,
        dy: Matrix,
        gradients: Slice<f32>,
    ) -> Result<Matrix<'s>> {
        // Backpropagation through time turns the gates into da. Only in a GRU does dr differ.
        let da = saved.gates;
        let dr = if self.cell == Cell::Gru { queue.matrix_like(da)? } else { da };
        match self.time_loop(queue.card(), pass) {
            TimeLoop::Persistent(persistent) => {
                self.backward_persistent(persistent, queue, pass, saved, dy, dr)?;
            }
            TimeLoop::Stepwise(kernels) => {
                self.backward_stepwise(kernels, queue, pass, saved, dy, dr)?;
            }
        }

        let dx = queue.matrix_like(saved.x)?;
        let h_before = Matrix::new(saved.h_before, dy.rows(), dy.columns());
        let mut products = Vec::new();
        for direction in 0..self.directions {
            let dr = self.columns_of(direction, dr);
            let h_before = self.columns_of(direction, h_before);
            products.push(Product::new(dr.t(), h_before, self.weight_hh_in(gradients, direction)));
        }
        products.extend([
            Product::new(da.t(), saved.x, self.weight_ih_in(gradients)),
            Product::sum_of_rows(da, self.bias_ih.of(gradients)),
            Product::sum_of_rows(dr, self.bias_hh.of(gradients)),
            Product::new(da, self.weight_ih_in(pass.weights), dx),
        ]);
        multiply(queue, &products)?;
        Ok(dx)
    }

    fn backward_persistent(
        &self,
        Persistent { kernels, plan }: Persistent,
        queue: &mut Queue,
        pass: Pass,
        saved: Saved,
        dy: Matrix,
        dr: Matrix,
    ) -> Result<()> {
        let grid = plan.grid(plan.backward, pass.packing.sentences(), queue.card().multiprocessors);
        kernels.recurrent_backward(
            queue,
            grid.times(self.directions),
            saved.arranged.expect("the forward pass was persistent too"),
            pass.packing,
            dy.values(),
            saved.cell_values,
            saved.h_before,
            saved.gates.values(),
            dr.values(),
        )
    }

    fn backward_stepwise(
        &self,
        kernels: &StepKernels,
        queue: &mut Queue,
        pass: Pass,
        saved: Saved,
        dy: Matrix,
        dr: Matrix,
    ) -> Result<()> {
        let sentences = pass.packing.sentences();
        let dh = queue.zeros(sentences, dy.columns())?;
        let carry = queue.zeros(sentences, dy.columns())?;
        let dr_of_step = queue.matrix(sentences, dr.columns())?;
        for step in (0..pass.host_packing.steps()).rev() {
            let running = pass.host_packing.step(step).len();
            kernels.step_backward(
                queue,
                Grid::over(running * self.hidden).times(self.directions),
                dh.values(),
                pass.packing,
                step,
                self.hidden,
                dy.values(),
                saved.cell_values,
                saved.h_before,
                carry.values(),
                dr_of_step.values(),
                saved.gates.values(),
                dr.values(),
            )?;
            // dh = dr W_hh
            let product = |direction| {
                let dr = self.columns_of(direction, dr_of_step.first_rows(running));
                let dh = self.columns_of(direction, dh.first_rows(running));
                Product::new(dr, self.weight_hh_in(pass.weights, direction), dh)
            };
            multiply(queue, &Vec::from_iter((0..self.directions).map(product)))?;
        }
        Ok(())
    }
}
