//! Every kind of layer, as plain data. This is the one list to extend for a new layer.

use crate::math::Float;
use crate::nn::{
    Activation, AnyLayer, CellKind, Convolution, Dropout, LayerNorm, Linear, Mode, RecurrentSpec,
    Residual, Stack, StoredWeights, TensorSpec,
};

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "layer norm is the field's name")]
pub(crate) enum Layer {
    /// `salt` differs from one such layer to the next; see [`dropout_key`](crate::nn::dropout_key).
    Dropout {
        rate: f64,
        salt: u64,
    },
    Recurrent(RecurrentSpec),
    /// `width` is odd.
    Convolution {
        name: String,
        inputs: usize,
        outputs: usize,
        width: usize,
    },
    Linear {
        name: String,
        inputs: usize,
        outputs: usize,
    },
    LayerNorm {
        name: String,
        size: usize,
    },
    /// Its input plus what these layers make of it, which is as wide.
    Residual(Vec<Layer>),
    Tanh,
    Relu,
}

impl Layer {
    /// The width of the output, for an input of width `inputs`.
    pub(crate) fn outputs(&self, inputs: usize) -> usize {
        match self {
            Self::Recurrent(layer) => layer.directions * layer.hidden,
            Self::Convolution { outputs, .. } | Self::Linear { outputs, .. } => *outputs,
            _ => inputs,
        }
    }

    pub(crate) fn tensors(&self) -> Vec<TensorSpec> {
        match self {
            Self::Recurrent(layer) => layer.tensors(),
            Self::Convolution { name, inputs, outputs, width } => {
                Convolution::tensors(name, *inputs, *outputs, *width).into()
            }
            Self::Linear { name, inputs, outputs } => {
                Linear::tensors(name, *inputs, *outputs).into()
            }
            Self::LayerNorm { name, size } => LayerNorm::tensors(name, *size).into(),
            Self::Residual(layers) => layers.iter().flat_map(Self::tensors).collect(),
            Self::Dropout { .. } | Self::Tanh | Self::Relu => Vec::new(),
        }
    }

    /// The layer that runs on the CPU.
    pub(crate) fn build<F: Float>(
        &self,
        stored: StoredWeights<F>,
        mode: Mode,
    ) -> Box<dyn AnyLayer<F>> {
        match self {
            &Self::Dropout { rate, salt } => Box::new(Dropout { rate, salt }),
            Self::Recurrent(layer) => layer.build(stored),
            Self::Convolution { name, inputs, outputs, width } => {
                let tensors = Convolution::tensors(name, *inputs, *outputs, *width);
                Box::new(Convolution::new(tensors, *width, stored))
            }
            Self::Linear { name, inputs, outputs } => {
                Box::new(Linear::new(Linear::tensors(name, *inputs, *outputs), stored))
            }
            Self::LayerNorm { name, size } => {
                Box::new(LayerNorm::new(LayerNorm::tensors(name, *size), stored))
            }
            Self::Residual(layers) => Box::new(Residual(build_stack(layers, stored, mode))),
            Self::Tanh => Box::new(Activation::Tanh),
            Self::Relu => Box::new(Activation::Relu),
        }
    }

    /// What `info` calls it, unless it goes without saying.
    pub(crate) fn describe(&self, inputs: usize) -> Option<String> {
        match self {
            Self::Recurrent(RecurrentSpec { cell, hidden, directions, .. }) => {
                let both = if *directions == 2 { "Bi" } else { "" };
                let cell = match cell {
                    CellKind::Lstm => "LSTM",
                    CellKind::Gru => "GRU",
                    CellKind::Rnn => "RNN",
                };
                Some(format!("{both}{cell} of {hidden}"))
            }
            Self::Convolution { outputs, .. } => Some(format!("CNN of {outputs}")),
            Self::LayerNorm { .. } => Some("layer norm".into()),
            Self::Residual(layers) => {
                Some(format!("residual {}", describe_stack(layers, inputs).join(" and ")))
            }
            Self::Tanh => Some(format!("tanh of {inputs}")),
            Self::Dropout { .. } | Self::Linear { .. } | Self::Relu => None,
        }
    }

    /// About how many values training holds for each token: the output, and what is saved.
    pub(crate) fn values_per_token(&self, inputs: usize) -> usize {
        let saved = match self {
            Self::Recurrent(layer) => layer.directions * layer.hidden * (layer.cell.gates() + 2),
            Self::Convolution { width, .. } => 2 * width * inputs,
            Self::LayerNorm { .. } => inputs,
            Self::Residual(layers) => values_per_token(layers, inputs),
            _ => 0,
        };
        self.outputs(inputs) + saved
    }
}

/// Each layer with the width of its input.
fn with_inputs(layers: &[Layer], mut width: usize) -> impl Iterator<Item = (&Layer, usize)> {
    layers.iter().map(move |layer| {
        let inputs = width;
        width = layer.outputs(inputs);
        (layer, inputs)
    })
}

/// Tagging has no dropout.
pub(super) fn build_stack<F: Float>(
    layers: &[Layer],
    stored: StoredWeights<F>,
    mode: Mode,
) -> Stack<F> {
    let is_used =
        |layer: &&Layer| mode == Mode::Training || !matches!(layer, Layer::Dropout { .. });
    Stack { layers: layers.iter().filter(is_used).map(|layer| layer.build(stored, mode)).collect() }
}

/// Equal layers in a row are counted, as in `2 x BiLSTM of 100`.
pub(super) fn describe_stack(layers: &[Layer], inputs: usize) -> Vec<String> {
    let each = with_inputs(layers, inputs).filter_map(|(layer, inputs)| layer.describe(inputs));
    let each: Vec<String> = each.collect();
    let runs = each.chunk_by(|a, b| a == b).map(|run| match run {
        [one] => one.clone(),
        _ => format!("{} x {}", run.len(), run[0]),
    });
    runs.collect()
}

pub(super) fn values_per_token(layers: &[Layer], inputs: usize) -> usize {
    let each = with_inputs(layers, inputs).map(|(layer, inputs)| layer.values_per_token(inputs));
    inputs + each.sum::<usize>()
}
