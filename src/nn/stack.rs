//! Layers, one after another.

use std::mem::swap;

use ndarray::{ArrayView2, ArrayViewMut2};

use super::{Layer, Mode, Parameter, Pass, Tape};
use crate::math::{Float, Matrix};

pub(crate) struct Stack<F> {
    pub layers: Vec<Box<dyn Layer<F>>>,
}

/// The values of one pass through a [`Stack`]. Their storage is reused by the next.
#[derive(Default)]
pub(crate) struct Activations<F> {
    /// The input, then the output of each layer.
    values: Vec<Matrix<F>>,
    tapes: Vec<Tape<F>>,
    /// The gradient that is on its way back, and space for the next.
    gradients: [Matrix<F>; 2],
}

impl<F: Float> Activations<F> {
    /// The input of the next pass, to be filled.
    pub(crate) fn input(&mut self, rows: usize, columns: usize) -> ArrayViewMut2<'_, F> {
        if self.values.is_empty() {
            self.values.push(Matrix::default());
        }
        self.values[0].resize(rows, columns)
    }

    /// The output of the last forward pass, and its gradient, to be filled.
    pub(crate) fn output(&mut self) -> (ArrayView2<'_, F>, ArrayViewMut2<'_, F>) {
        let y = self.values.last().expect("a forward pass came first").view();
        (y, self.gradients[0].resize(y.nrows(), y.ncols()))
    }
}

impl<F: Float> Stack<F> {
    pub(crate) fn parameters(&mut self) -> impl Iterator<Item = &mut Parameter<F>> {
        self.layers.iter_mut().flat_map(|layer| layer.parameters())
    }

    pub(crate) fn prepare(&mut self, mode: Mode) {
        self.layers.iter_mut().for_each(|layer| layer.prepare(mode));
    }

    /// From [`Activations::input`] to the output.
    pub(crate) fn forward<'a>(
        &self,
        pass: Pass,
        Activations { values, tapes, .. }: &'a mut Activations<F>,
    ) -> ArrayViewMut2<'a, F> {
        values.resize_with(self.layers.len() + 1, Matrix::default);
        tapes.resize_with(self.layers.len(), Tape::default);
        for (i, (layer, tape)) in self.layers.iter().zip(tapes).enumerate() {
            let (before, after) = values.split_at_mut(i + 1);
            let x = before[i].view();
            layer.forward(pass, x, after[0].resize(x.nrows(), layer.outputs(x.ncols())), tape);
        }
        values[self.layers.len()].view_mut()
    }

    /// From the gradient of [`Activations::output`] to that of the input.
    pub(crate) fn backward<'a>(
        &mut self,
        pass: Pass,
        Activations { values, tapes, gradients: [dy, dx] }: &'a mut Activations<F>,
    ) -> ArrayView2<'a, F> {
        for (i, (layer, tape)) in self.layers.iter_mut().zip(tapes).enumerate().rev() {
            let (x, y) = (values[i].view(), values[i + 1].view());
            layer.backward(pass, x, y, dy.view(), dx.resize(x.nrows(), x.ncols()), tape);
            swap(dy, dx);
        }
        dy.view()
    }
}
