//! A recurrent layer on the GPU. The products with the input are over the whole batch; the loop
//! over time is in `kernels/recurrent.cu`, or for a very wide layer here.

use super::Layout;
use super::layers::Pass;
use super::plan::{Plan, define_cell};
use crate::Result;
use crate::cuda::kernels::{RecurrentKernels, StepKernels};
use crate::cuda::{Card, Grid, Matrix, Product, Ptr, Stream};
use crate::model::architecture::{self, Cell};

pub(super) struct Recurrent {
    cell: Cell,
    inputs: usize,
    hidden: usize,
    directions: usize,
    /// Offsets of tensors that hold all directions.
    weight_ih: usize,
    weight_hh: usize,
    bias_ih: usize,
    bias_hh: usize,
    time_loop: TimeLoop,
}

enum TimeLoop {
    InKernel { kernels: RecurrentKernels, plan: Plan, multiprocessors: usize },
    OnHost(StepKernels),
}

/// What the backward pass needs, with the directions side by side. Outside training, all but
/// `gates` are null.
pub(super) struct Memory {
    gates: Matrix,
    saved: Ptr<f32>,
    h_before: Ptr<f32>,
    /// `W_hh` as the backward kernel reads it.
    arranged: Ptr<f32>,
}

impl Recurrent {
    pub(super) fn new(layer: &architecture::Recurrent, layout: &Layout) -> Result<Self> {
        let &architecture::Recurrent { cell, inputs, hidden, directions, .. } = layer;
        let &Card { multiprocessors, shared_bytes, .. } = Card::get()?;
        let time_loop = match Plan::new(cell, hidden, shared_bytes) {
            Some(plan) => {
                let kernels = RecurrentKernels::load(&plan.defines())?;
                TimeLoop::InKernel { kernels, plan, multiprocessors }
            }
            None => TimeLoop::OnHost(StepKernels::load(&define_cell(cell))?),
        };
        let [weight_ih, weight_hh, bias_ih, bias_hh] =
            layer.tensor_names(0).map(|name| layout.offset(&name));
        Ok(Self {
            cell,
            inputs,
            hidden,
            directions,
            weight_ih,
            weight_hh,
            bias_ih,
            bias_hh,
            time_loop,
        })
    }

    /// The number of gate values of one direction.
    fn width(&self) -> usize {
        self.cell.gates() * self.hidden
    }

    fn weight_ih_in(&self, array: Ptr<f32>) -> Matrix {
        Matrix::new(array.skip(self.weight_ih), self.directions * self.width(), self.inputs)
    }

    fn weight_hh_in(&self, array: Ptr<f32>, direction: usize) -> Matrix {
        let offset = self.weight_hh + direction * self.width() * self.hidden;
        Matrix::new(array.skip(offset), self.width(), self.hidden)
    }

    /// A product for each direction, from its columns of two matrices and its `W_hh` in `array`.
    fn by_direction(
        &self,
        matrices: [Matrix; 2],
        array: Ptr<f32>,
        product: impl Fn([Matrix; 2], Matrix) -> Product,
    ) -> Vec<Product> {
        let product = |direction| {
            let own_columns = |matrix: Matrix| {
                let columns = matrix.columns() / self.directions;
                matrix.slice_columns(direction * columns..(direction + 1) * columns)
            };
            product(matrices.map(own_columns), self.weight_hh_in(array, direction))
        };
        (0..self.directions).map(product).collect()
    }

    pub(super) fn forward(
        &self,
        stream: &mut Stream,
        pass: Pass,
        x: Matrix,
    ) -> Result<(Matrix, Memory)> {
        let Self { hidden, directions, .. } = *self;
        let (packing, sentences) = (pass.packing, pass.host_packing.sentences());
        let gates = stream.matrix(x.rows(), directions * self.width())?;
        stream.multiply(&[Product::new(x, self.weight_ih_in(pass.weights).t(), gates)])?;

        let y = stream.matrix(x.rows(), directions * hidden)?;
        let for_training = |stream: &mut Stream, len| match pass.key {
            Some(_) => stream.scratch(len),
            None => Ok(Ptr::NULL),
        };
        let (saved, h_before) = (for_training(stream, y.len())?, for_training(stream, y.len())?);
        let mut memory = Memory { gates, saved, h_before, arranged: Ptr::NULL };
        let [bias_ih, bias_hh] = [self.bias_ih, self.bias_hh].map(|at| pass.weights.skip(at));

        match &self.time_loop {
            TimeLoop::InKernel { kernels, plan, multiprocessors } => {
                let arranged = stream.scratch(directions * plan.forward.len())?;
                memory.arranged = for_training(stream, directions * plan.backward.len())?;
                let grid =
                    Grid::over(plan.forward.len().max(plan.backward.len())).times(directions);
                let weight_hh = pass.weights.skip(self.weight_hh);
                kernels.recurrent_arrange(stream, grid, weight_hh, arranged, memory.arranged)?;
                let grid = plan.grid(plan.forward, sentences, *multiprocessors).times(directions);
                kernels.recurrent_forward(
                    stream, grid, arranged, bias_ih, bias_hh, packing, gates.data, saved, h_before,
                    y.data,
                )?;
            }
            TimeLoop::OnHost(kernels) => {
                let h = stream.zeros(sentences, y.columns())?;
                let c = stream.zeros(sentences, y.columns())?;
                let products = stream.matrix(sentences, gates.columns())?;
                for step in 0..packing.steps {
                    let running = pass.host_packing.step(step as usize).len();
                    let running_rows = [h, products].map(|all| all.first_rows(running));
                    stream.multiply(&self.by_direction(
                        running_rows,
                        pass.weights,
                        |[h, r], w| Product::new(h, w.t(), r),
                    ))?;
                    kernels.step_forward(
                        stream,
                        Grid::over(running * hidden).times(directions),
                        products.data,
                        bias_ih,
                        bias_hh,
                        packing,
                        step,
                        hidden as u32,
                        h.data,
                        c.data,
                        gates.data,
                        saved,
                        h_before,
                        y.data,
                    )?;
                }
            }
        }
        Ok((y, memory))
    }

    /// With `a = W_ih x + b_ih` and `r = W_hh h + b_hh`:
    ///
    /// ```text
    /// dW_ih = daᵀ x    db_ih = Σ da    dW_hh = drᵀ h_before    db_hh = Σ dr    dx = da W_ih
    /// ```
    pub(super) fn backward(
        &self,
        stream: &mut Stream,
        pass: Pass,
        x: Matrix,
        memory: &Memory,
        dy: Matrix,
        gradients: Ptr<f32>,
    ) -> Result<Matrix> {
        // Only in a GRU does dr differ from da.
        let (da, split) = (memory.gates, self.cell == Cell::Gru);
        let dr = if split { stream.matrix(da.rows(), da.columns())? } else { da };
        self.back_through_time(stream, pass, memory, dy, dr)?;

        let dx = stream.matrix(x.rows(), self.inputs)?;
        let h_before = Matrix::new(memory.h_before, dy.rows(), dy.columns());
        let mut products =
            self.by_direction([dr, h_before], gradients, |[dr, h], dw| Product::new(dr.t(), h, dw));
        products.extend([
            Product::new(da.t(), x, self.weight_ih_in(gradients)),
            Product::sum_of_rows(da, gradients.skip(self.bias_ih)),
            Product::sum_of_rows(dr, gradients.skip(self.bias_hh)),
            Product::new(da, self.weight_ih_in(pass.weights), dx),
        ]);
        stream.multiply(&products)?;
        Ok(dx)
    }

    /// Turns the memory's gates into `da`, and fills `dr`.
    fn back_through_time(
        &self,
        stream: &mut Stream,
        pass: Pass,
        memory: &Memory,
        dy: Matrix,
        dr: Matrix,
    ) -> Result<()> {
        let Self { hidden, directions, .. } = *self;
        let Memory { gates, saved, h_before, arranged } = *memory;
        let (packing, sentences) = (pass.packing, pass.host_packing.sentences());
        match &self.time_loop {
            TimeLoop::InKernel { kernels, plan, multiprocessors } => {
                let grid = plan.grid(plan.backward, sentences, *multiprocessors).times(directions);
                kernels.recurrent_backward(
                    stream, grid, arranged, packing, dy.data, saved, h_before, gates.data, dr.data,
                )
            }
            TimeLoop::OnHost(kernels) => {
                let dh = stream.zeros(sentences, dy.columns())?;
                let carry = stream.zeros(sentences, dy.columns())?;
                let d_products = stream.matrix(sentences, gates.columns())?;
                (0..packing.steps).rev().try_for_each(|step| {
                    let running = pass.host_packing.step(step as usize).len();
                    kernels.step_backward(
                        stream,
                        Grid::over(running * hidden).times(directions),
                        dh.data,
                        packing,
                        step,
                        hidden as u32,
                        dy.data,
                        saved,
                        h_before,
                        carry.data,
                        d_products.data,
                        gates.data,
                        dr.data,
                    )?;
                    let running_rows = [d_products, dh].map(|all| all.first_rows(running));
                    stream.multiply(&self.by_direction(
                        running_rows,
                        pass.weights,
                        |[dr, dh], w| Product::new(dr, w, dh),
                    ))
                })
            }
        }
    }
}
