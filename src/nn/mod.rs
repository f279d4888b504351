//! The layers, each with its forward pass beside its hand-derived backward pass.
//!
//! A matrix has a row for each token of a packed batch. `dx` stands for ∂loss/∂x.

mod activation;
mod cell;
#[cfg(test)]
pub(crate) mod check;
mod convolution;
mod dropout;
mod embedding;
mod gru;
mod layer;
mod linear;
mod lookup;
mod lstm;
mod parameter;
mod pooling;
mod recurrent;
mod rnn;
mod stack;
mod sweep;
#[cfg(test)]
mod tests;
mod token_table;

pub(crate) use activation::Activation;
pub(crate) use convolution::Convolution;
pub(crate) use dropout::{Dropout, dropout_key};
pub(crate) use embedding::Embedding;
pub(crate) use gru::Gru;
pub(crate) use layer::{Layer, Mode, Pass, Tape};
pub(crate) use linear::Linear;
pub(crate) use lookup::Lookup;
pub(crate) use lstm::Lstm;
pub(crate) use parameter::Parameter;
pub(crate) use pooling::Pooling;
pub(crate) use recurrent::Recurrent;
pub(crate) use rnn::Rnn;
pub(crate) use stack::{Activations, Stack};
