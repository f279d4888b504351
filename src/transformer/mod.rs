//! A pretrained encoder of the BERT family, forward only: its files, its pieces and its layers.

mod activation;
mod attention;
mod dense;
#[cfg(feature = "download")]
mod download;
mod embeddings;
mod encoder;
mod folder;
mod hub;
mod model;
mod norm;
mod pieces;
mod probe;
#[cfg(all(test, feature = "transformer"))]
mod random_folder;
mod safetensors;
#[cfg(all(test, feature = "transformer"))]
pub(crate) mod samples;
mod shape;
mod smoothing;
mod tensors;
#[cfg(all(test, feature = "transformer"))]
mod tests;
mod tokenizer;
mod windows;

pub(crate) use activation::Activation;
pub(crate) use dense::{Dense, Weight};
pub(crate) use encoder::{Encoder, EncoderLayer, LayerRunner};
pub(crate) use folder::read_text;
pub(crate) use norm::Norm;

pub(crate) use hub::{download_missing, locate};
pub(crate) use model::Transformer;
pub(crate) use pieces::{PieceCutter, VOCABULARY};
#[doc(hidden)]
pub use probe::TransformerProbe;
pub(crate) use safetensors::TensorFiles;
pub(crate) use shape::Shape;
pub(crate) use tensors::{TensorSource, Values};
