//! A pretrained encoder of the BERT family, forward only: its files, its pieces and its layers.

mod activation;
mod attention;
mod choice;
mod classifier;
mod embeddings;
mod encoder;
mod files;
mod folder;
mod hub;
mod model;
mod pretrained_tokenizer;
mod probe;
#[cfg(all(test, feature = "transformer"))]
mod random_folder;
#[cfg(all(test, feature = "transformer"))]
pub(crate) mod samples;
mod shape;
mod smoothing;
mod source;
mod stored;
mod subwords;
#[cfg(all(test, feature = "transformer"))]
mod tests;
#[cfg(feature = "transformer")]
mod tokenizer_checks;
mod tokenizer_file;
mod windows;

pub(crate) use activation::Activation;
pub(crate) use choice::encoder_for;
pub(crate) use classifier::Classifier;
pub(crate) use encoder::{EncoderLayer, LayerRunner, TransformerEncoder};
pub(crate) use files::{VOCABULARY, is_pretrained, open_weights, read_text};
pub(crate) use hub::{download_missing, locate};
pub(crate) use model::Transformer;
pub(crate) use pretrained_tokenizer::TokenizerReading;
pub use probe::TransformerProbe;
pub(crate) use shape::Shape;
pub(crate) use subwords::SubwordTokenizer;
