//! A stack of layers on the GPU, forward beside backward.

use super::Layout;
use super::recurrent::{self, Recurrent};
use crate::cuda::kernels::{Activation, LayerKernels, Packing};
use crate::cuda::{Grid, Matrix, Product, Ptr, Stream};
use crate::math;
use crate::model::architecture;
use crate::nn::dropout_key;
use crate::{Error, Result};

/// What all the layers of a stack see of one pass.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub kernels: &'a LayerKernels,
    pub weights: Ptr<f32>,
    pub packing: Packing,
    pub host_packing: &'a math::Packing,
    /// Present in training: what dropout is drawn from.
    pub key: Option<u64>,
}

pub(super) struct Stack(Vec<Layer>);

enum Layer {
    Dropout(Dropout),
    Activation(Activation),
    Linear(Linear),
    Convolution { linear: Linear, width: usize },
    Recurrent(Box<Recurrent>),
}

/// What a layer's forward pass leaves for its backward pass.
pub(super) struct Tape {
    /// For a convolution, its windows.
    input: Matrix,
    output: Matrix,
    memory: Option<recurrent::Memory>,
}

impl Stack {
    pub(super) fn new(layers: &[architecture::Layer], layout: &Layout) -> Result<Self> {
        use architecture::Layer as Kind;
        let linear = |name, inputs, outputs| {
            let [weight, bias] =
                ["weight", "bias"].map(|kind| layout.offset(&format!("{name}.{kind}")));
            Linear { weight, bias, inputs, outputs }
        };
        let layers = layers.iter().map(|layer| {
            Ok(match *layer {
                Kind::Dropout { rate, salt } => Layer::Dropout(Dropout { rate, salt }),
                Kind::Tanh => Layer::Activation(Activation::Tanh),
                Kind::Relu => Layer::Activation(Activation::Relu),
                Kind::Linear { ref name, inputs, outputs } => {
                    Layer::Linear(linear(name, inputs, outputs))
                }
                Kind::Convolution { ref name, inputs, outputs, width } => {
                    Layer::Convolution { linear: linear(name, width * inputs, outputs), width }
                }
                Kind::Recurrent(ref layer) => {
                    Layer::Recurrent(Recurrent::new(layer, layout)?.into())
                }
                #[allow(unreachable_patterns, reason = "a new layer may come to the CPU first")]
                ref other => return Err(refuse(other)),
            })
        });
        layers.collect::<Result<_>>().map(Self)
    }

    pub(super) fn forward(
        &self,
        stream: &mut Stream,
        pass: Pass,
        mut x: Matrix,
    ) -> Result<(Matrix, Vec<Tape>)> {
        let mut tapes = Vec::with_capacity(self.0.len());
        for layer in &self.0 {
            let tape = layer.forward(stream, pass, x)?;
            x = tape.output;
            tapes.push(tape);
        }
        Ok((x, tapes))
    }

    /// The gradient by the input. Those by the weights go to their places in `gradients`.
    pub(super) fn backward(
        &self,
        stream: &mut Stream,
        pass: Pass,
        tapes: &[Tape],
        dy: Matrix,
        gradients: Ptr<f32>,
    ) -> Result<Matrix> {
        let mut layers = self.0.iter().zip(tapes).rev();
        layers.try_fold(dy, |dy, (layer, tape)| layer.backward(stream, pass, tape, dy, gradients))
    }
}

/// The error for a layer that has no kernels.
fn refuse(layer: &architecture::Layer) -> Error {
    let description = format!("{layer:?}");
    let name: String = description.chars().take_while(char::is_ascii_alphanumeric).collect();
    Error::Device(format!("the cuda device has no {name} layer: use the cpu device"))
}

impl Layer {
    fn forward(&self, stream: &mut Stream, pass: Pass, x: Matrix) -> Result<Tape> {
        let (mut input, mut memory) = (x, None);
        let output = match self {
            Self::Dropout(_) if pass.key.is_none() => x,
            Self::Dropout(dropout) => {
                let y = stream.matrix(x.rows(), x.columns())?;
                dropout.apply(stream, pass, x, y)?
            }
            &Self::Activation(kind) => {
                let (y, grid) = (stream.matrix(x.rows(), x.columns())?, Grid::over(x.len()));
                pass.kernels.activation_forward(
                    stream,
                    grid,
                    kind,
                    x.data,
                    y.data,
                    x.len() as u64,
                )?;
                y
            }
            Self::Linear(linear) => linear.forward(stream, pass, x)?,
            Self::Convolution { linear, width } => {
                input = stream.matrix(x.rows(), linear.inputs)?;
                let grid = Grid::over(input.len());
                pass.kernels.unfold(stream, grid, x, pass.packing, *width as u32, input)?;
                linear.forward(stream, pass, input)?
            }
            Self::Recurrent(layer) => {
                let (y, kept) = layer.forward(stream, pass, x)?;
                memory = Some(kept);
                y
            }
        };
        Ok(Tape { input, output, memory })
    }

    /// Dropout and activations overwrite `dy`.
    fn backward(
        &self,
        stream: &mut Stream,
        pass: Pass,
        tape: &Tape,
        dy: Matrix,
        gradients: Ptr<f32>,
    ) -> Result<Matrix> {
        match self {
            Self::Dropout(dropout) => dropout.apply(stream, pass, dy, dy),
            &Self::Activation(kind) => {
                let (y, grid) = (tape.output.data, Grid::over(dy.len()));
                pass.kernels.activation_backward(
                    stream,
                    grid,
                    kind,
                    y,
                    dy.data,
                    dy.len() as u64,
                )?;
                Ok(dy)
            }
            Self::Linear(linear) => linear.backward(stream, pass, tape.input, dy, gradients),
            Self::Convolution { linear, width } => {
                let d_windows = linear.backward(stream, pass, tape.input, dy, gradients)?;
                let dx = stream.matrix(dy.rows(), linear.inputs / width)?;
                let grid = Grid::over(dx.len());
                pass.kernels.fold(stream, grid, d_windows, pass.packing, *width as u32, dx)?;
                Ok(dx)
            }
            Self::Recurrent(layer) => {
                let memory = tape.memory.as_ref().expect("the forward pass left it");
                layer.backward(stream, pass, tape.input, memory, dy, gradients)
            }
        }
    }
}

struct Dropout {
    rate: f64,
    salt: u64,
}

impl Dropout {
    fn apply(&self, stream: &mut Stream, pass: Pass, from: Matrix, to: Matrix) -> Result<Matrix> {
        let key = dropout_key(pass.key.expect("only training drops"), self.salt);
        let (threshold, gain) = ((self.rate * 4_294_967_296.0) as u32, 1.0 / (1.0 - self.rate));
        let (grid, count) = (Grid::over(from.len()), from.len() as u64);
        pass.kernels.dropout(
            stream,
            grid,
            from.data,
            to.data,
            count,
            key,
            threshold,
            gain as f32,
        )?;
        Ok(to)
    }
}

/// `y = x Wᵀ + b;  dW = dyᵀ x;  db = Σ dy;  dx = dy W`
struct Linear {
    weight: usize,
    bias: usize,
    inputs: usize,
    outputs: usize,
}

impl Linear {
    fn weight_in(&self, array: Ptr<f32>) -> Matrix {
        Matrix::new(array.skip(self.weight), self.outputs, self.inputs)
    }

    fn forward(&self, stream: &mut Stream, pass: Pass, x: Matrix) -> Result<Matrix> {
        let y = stream.matrix(x.rows(), self.outputs)?;
        let (weight, bias) = (self.weight_in(pass.weights), pass.weights.skip(self.bias));
        stream.multiply(&[Product::new(x, weight.t(), y).plus(bias)])?;
        Ok(y)
    }

    fn backward(
        &self,
        stream: &mut Stream,
        pass: Pass,
        x: Matrix,
        dy: Matrix,
        gradients: Ptr<f32>,
    ) -> Result<Matrix> {
        let dx = stream.matrix(x.rows(), self.inputs)?;
        stream.multiply(&[
            Product::new(dy.t(), x, self.weight_in(gradients)),
            Product::sum_of_rows(dy, gradients.skip(self.bias)),
            Product::new(dy, self.weight_in(pass.weights), dx),
        ])?;
        Ok(dx)
    }
}
