//! Layers, one after another.

use std::any::Any;
use std::mem::swap;

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::{Layer, Module, Pass};
use super::parameter::Parameter;
use super::weight_matrix::WeightMatrix;
use crate::math::{Float, Matrix};

pub(crate) struct Stack<F> {
    pub layers: Vec<Box<dyn AnyLayer<F>>>,
}

/// The values of one pass through a [`Stack`]. Their storage is reused by the next.
#[derive(Default)]
pub(crate) struct Activations<F> {
    /// The input, then the output of each layer.
    values: Vec<Matrix<F>>,
    /// By layer.
    saved: Vec<AnySaved>,
    /// The gradient that is on its way back.
    dy: Matrix<F>,
    /// Space for the next one.
    dx: Matrix<F>,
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
    pub(crate) fn output_and_gradient(&mut self) -> (ArrayView2<'_, F>, ArrayViewMut2<'_, F>) {
        let y = self.values.last().expect("a forward pass came first").view();
        (y, self.dy.resize(y.nrows(), y.ncols()))
    }
}

impl<F: Float> Stack<F> {
    pub(crate) fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        self.layers.iter_mut().flat_map(|layer| layer.parameters()).collect()
    }

    pub(crate) fn matrices(&mut self) -> Vec<&mut WeightMatrix<F>> {
        self.layers.iter_mut().flat_map(|layer| layer.matrices()).collect()
    }

    /// From [`Activations::input`] to the output.
    pub(crate) fn forward<'a>(
        &self,
        pass: Pass,
        activations: &'a mut Activations<F>,
    ) -> ArrayViewMut2<'a, F> {
        let Activations { values, saved, .. } = activations;
        values.resize_with(self.layers.len() + 1, Matrix::default);
        saved.resize_with(self.layers.len(), AnySaved::default);
        for (i, layer) in self.layers.iter().enumerate() {
            let (before, after) = values.split_at_mut(i + 1);
            let x = before[i].view();
            let y = after[0].resize(x.nrows(), layer.outputs(x.ncols()));
            layer.forward_any(pass, x, y, &mut saved[i]);
        }
        values[self.layers.len()].view_mut()
    }

    /// From the gradient in [`Activations::output_and_gradient`] to that of the input.
    pub(crate) fn backward<'a>(
        &mut self,
        pass: Pass,
        activations: &'a mut Activations<F>,
    ) -> ArrayView2<'a, F> {
        let Activations { values, saved, dy, dx } = activations;
        for (i, layer) in self.layers.iter_mut().enumerate().rev() {
            let x = values[i].view();
            let y = values[i + 1].view();
            let dx_view = dx.resize(x.nrows(), x.ncols());
            layer.backward_any(pass, x, y, dy.view(), dx_view, &mut saved[i]);
            swap(dy, dx);
        }
        dy.view()
    }
}

/// The [`Layer::Saved`] of some layer.
#[derive(Default)]
pub(crate) struct AnySaved(Option<Box<dyn Any + Send>>);

impl AnySaved {
    /// It starts afresh if it last served another kind of layer, as one of another model.
    fn get<T: Default + Send + 'static>(&mut self) -> &mut T {
        self.0.take_if(|saved| !saved.is::<T>());
        let saved = self.0.get_or_insert_with(|| Box::new(T::default()));
        saved.downcast_mut().expect("it has this type")
    }
}

/// Any [`Layer`], whatever it saves, so that a list can hold layers of several kinds.
pub(crate) trait AnyLayer<F: Float>: Module<F> {
    fn forward_any(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, saved: &mut AnySaved);

    fn backward_any(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        y: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        saved: &mut AnySaved,
    );
}

impl<F: Float, L: Layer<F>> AnyLayer<F> for L {
    fn forward_any(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, saved: &mut AnySaved) {
        self.forward(pass, x, y, saved.get());
    }

    fn backward_any(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        y: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        saved: &mut AnySaved,
    ) {
        self.backward(pass, x, y, dy, dx, saved.get());
    }
}
