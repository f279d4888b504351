//! The layers, each with its tensors, its forward pass and its hand-derived backward pass.
//!
//! A matrix has a row for each token of a packed batch. `dx` stands for ∂loss/∂x.
//!
//! `lstm.rs` has the LSTM's equations, and `through_time.rs` backpropagation through time.

mod activation;
mod cell;
#[cfg(test)]
pub(crate) mod check;
mod convolution;
mod dropout;
mod embedding;
mod gru;
mod layer;
mod layer_norm;
mod linear;
mod lookup;
mod lstm;
mod parameter;
mod pooling;
mod quantized;
mod recurrent;
mod recurrent_tagging;
mod residual;
mod rnn;
mod stack;
mod step;
#[cfg(test)]
mod tests;
mod through_time;
mod token_table;
mod weight_matrix;
mod weights;

pub(crate) use activation::Activation;
pub(crate) use convolution::Convolution;
pub(crate) use dropout::{Dropout, dropout_key};
pub(crate) use embedding::{Embedding, Table};
pub(crate) use layer::{Mode, Pass};
pub(crate) use layer_norm::LayerNorm;
pub(crate) use linear::Linear;
pub(crate) use lookup::Lookup;
pub(crate) use parameter::{Parameter, StoredWeights};
pub(crate) use pooling::{Pooled, Pooling};
pub(crate) use quantized::{QuantizedMatrix, QuantizedWeights};
pub(crate) use recurrent::{CellKind, RecurrentSpec};
pub(crate) use residual::Residual;
pub(crate) use stack::{Activations, AnyLayer, Stack};
pub(crate) use weight_matrix::WeightMatrix;
pub(crate) use weights::{Initial, TensorSpec, Weights};
