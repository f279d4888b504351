//! From sentences to the inputs of a batch.

pub(crate) mod batch;
mod contextual;
mod counts;
mod fit;
mod fit_tokens;
mod gazetteer;
mod inputs;
mod keys;
mod lookups;
mod pretrained;
mod recasing;
mod source;
mod spelling;
mod teacher;
#[cfg(test)]
mod tests;
mod token_vectors;
pub(crate) mod vectors;
mod vocabulary;

pub(crate) use batch::{Batch, Words};
pub(crate) use contextual::ENCODING;
pub(crate) use fit::{FitSources, Fitted};
pub(crate) use gazetteer::Gazetteer;
pub(crate) use inputs::Features;
pub(crate) use pretrained::VectorCache;
pub(crate) use recasing::Case;
pub(crate) use source::Source;
pub(crate) use teacher::TeacherTable;
pub(crate) use token_vectors::TokenVectors;
pub(crate) use vocabulary::{UNKNOWN, Vocabulary, key};
