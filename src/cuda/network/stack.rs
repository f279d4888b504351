//! Layers one after another, forward beside backward.

use super::layers::{Convolution, Dropout, LayerNorm, Linear};
use super::layout::Layout;
use super::pass::Pass;
use super::recurrent::{self, Recurrent};
use crate::cuda::card::Card;
use crate::cuda::kernels::Activation;
use crate::cuda::launch::Grid;
use crate::cuda::memory::{Matrix, Slice};
use crate::cuda::stream::Queue;
use crate::error::{Error, Result};
use crate::model::architecture;

pub(crate) struct Stack(Vec<Layer>);

enum Layer {
    Dropout(Dropout),
    Activation(Activation),
    Linear(Linear),
    Convolution(Convolution),
    LayerNorm(LayerNorm),
    Recurrent(Box<Recurrent>),
    /// `y = x + stack(x)`
    Residual(Stack),
}

/// What the forward pass leaves for the backward pass, layer by layer.
#[derive(Default)]
pub(crate) struct Tape<'s>(Vec<Saved<'s>>);

enum Saved<'s> {
    Nothing,
    /// An activation's output, a convolution's windows, and else the input.
    Matrix(Matrix<'s>),
    Recurrent(recurrent::Saved<'s>),
    Residual(Tape<'s>),
}

impl Stack {
    pub(crate) fn new(
        card: &Card,
        layers: &[architecture::Layer],
        layout: &Layout,
    ) -> Result<Self> {
        let layers = layers.iter().map(|layer| Layer::new(card, layer, layout));
        layers.collect::<Result<_>>().map(Self)
    }

    pub(crate) fn forward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        mut x: Matrix<'s>,
    ) -> Result<(Matrix<'s>, Tape<'s>)> {
        let mut tape = Tape::default();
        for layer in &self.0 {
            let (y, saved) = layer.forward(queue, pass, x)?;
            tape.0.push(saved);
            x = y;
        }
        Ok((x, tape))
    }

    /// The gradient by the input. Those by the weights go to their places in `gradients`.
    pub(crate) fn backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        tape: &Tape,
        mut dy: Matrix<'s>,
        gradients: Slice<f32>,
    ) -> Result<Matrix<'s>> {
        for (layer, saved) in self.0.iter().zip(&tape.0).rev() {
            dy = layer.backward(queue, pass, saved, dy, gradients)?;
        }
        Ok(dy)
    }
}

impl Layer {
    fn new(card: &Card, layer: &architecture::Layer, layout: &Layout) -> Result<Self> {
        use architecture::Layer as Spec;
        Ok(match *layer {
            Spec::Dropout { rate, salt } => Self::Dropout(Dropout { rate, salt }),
            Spec::Tanh => Self::Activation(Activation::Tanh),
            Spec::Relu => Self::Activation(Activation::Relu),
            Spec::Linear { ref name, inputs, outputs } => {
                Self::Linear(Linear::new(name, inputs, outputs, layout))
            }
            Spec::Convolution { ref name, inputs, outputs, width } => {
                let linear = Linear::new(name, width * inputs, outputs, layout);
                Self::Convolution(Convolution { linear, width })
            }
            Spec::LayerNorm { ref name, .. } => Self::LayerNorm(LayerNorm::new(name, layout)),
            Spec::Recurrent(ref spec) => {
                Self::Recurrent(Recurrent::new(card, spec, layout)?.into())
            }
            Spec::Residual(ref inner) => Self::Residual(Stack::new(card, inner, layout)?),
            #[allow(unreachable_patterns, reason = "a new layer may come to the CPU first")]
            _ => return Err(refuse(layer)),
        })
    }

    fn forward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        x: Matrix<'s>,
    ) -> Result<(Matrix<'s>, Saved<'s>)> {
        match self {
            Self::Dropout(layer) => Ok((layer.apply(queue, pass, x)?, Saved::Nothing)),
            &Self::Activation(kind) => {
                let y = queue.matrix_like(x)?;
                pass.kernels.activation_forward(queue, Grid::over(x.len()), kind, x, y)?;
                Ok((y, Saved::Matrix(y)))
            }
            Self::Linear(layer) => Ok((layer.forward(queue, pass, x)?, Saved::Matrix(x))),
            Self::LayerNorm(layer) => Ok((layer.forward(queue, pass, x)?, Saved::Matrix(x))),
            Self::Convolution(layer) => {
                let (y, windows) = layer.forward(queue, pass, x)?;
                Ok((y, Saved::Matrix(windows)))
            }
            Self::Recurrent(layer) => {
                let (y, saved) = layer.forward(queue, pass, x)?;
                Ok((y, saved.map_or(Saved::Nothing, Saved::Recurrent)))
            }
            Self::Residual(stack) => {
                let (branch, tape) = stack.forward(queue, pass, x)?;
                Ok((add(queue, pass, x, branch)?, Saved::Residual(tape)))
            }
        }
    }

    fn backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        pass: Pass,
        saved: &Saved,
        dy: Matrix<'s>,
        gradients: Slice<f32>,
    ) -> Result<Matrix<'s>> {
        match (self, saved) {
            (Self::Dropout(layer), _) => layer.apply(queue, pass, dy),
            (&Self::Activation(kind), &Saved::Matrix(y)) => {
                let dx = queue.matrix_like(dy)?;
                pass.kernels.activation_backward(queue, Grid::over(y.len()), kind, y, dy, dx)?;
                Ok(dx)
            }
            (Self::Linear(layer), &Saved::Matrix(x)) => {
                layer.backward(queue, pass, x, dy, gradients)
            }
            (Self::LayerNorm(layer), &Saved::Matrix(x)) => {
                layer.backward(queue, pass, x, dy, gradients)
            }
            (Self::Convolution(layer), &Saved::Matrix(windows)) => {
                layer.backward(queue, pass, windows, dy, gradients)
            }
            (Self::Recurrent(layer), &Saved::Recurrent(saved)) => {
                layer.backward(queue, pass, saved, dy, gradients)
            }
            (Self::Residual(stack), Saved::Residual(tape)) => {
                let through_branch = stack.backward(queue, pass, tape, dy, gradients)?;
                add(queue, pass, dy, through_branch)
            }
            _ => unreachable!("in training, each layer saves what its backward pass takes"),
        }
    }
}

fn add<'s>(queue: &mut Queue<'s>, pass: Pass, left: Matrix, right: Matrix) -> Result<Matrix<'s>> {
    assert_eq!(left.values().len(), right.values().len());
    let sum = queue.matrix_like(left)?;
    pass.kernels.add(queue, Grid::over(sum.len()), left, right, sum)?;
    Ok(sum)
}

/// The error for a layer that has no kernels.
fn refuse(layer: &architecture::Layer) -> Error {
    let description = format!("{layer:?}");
    let name: String = description.chars().take_while(char::is_ascii_alphanumeric).collect();
    Error::Device(format!("the cuda device has no {name} layer: use the cpu device"))
}

#[test]
fn a_refusal_names_the_layer() {
    let layer = architecture::Layer::LayerNorm { name: "norm".into(), size: 3 };
    assert_eq!(
        refuse(&layer).to_string(),
        "the cuda device has no LayerNorm layer: use the cpu device"
    );
}
