//! The layers, each with its forward pass beside its hand-derived backward pass.

mod dropout;
mod lookup;

pub(crate) use dropout::dropout_key;
pub(crate) use lookup::{Groups, Lookup};
