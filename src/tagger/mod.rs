//! A model made ready for inference: text in, spans out.

mod assembly;
mod backend;
mod compare;
mod constraints;
mod decode;
mod dictionary;
mod dictionary_file;
mod evaluate;
mod fragments;
mod input;
mod masks;
mod nbest;
mod output;
mod phrase_table;
mod pins;
mod prepared;
mod recall;
mod review;
mod sentences;
mod span_tags;
#[expect(clippy::module_inception, reason = "the other files import it, so it has its own")]
mod tagger;

pub(crate) use backend::InferenceBackend;
pub use dictionary::Entry;
pub(crate) use evaluate::Predictions;
pub use evaluate::{Evaluation, RawTextScore};
pub use input::{Input, TagOptions};
pub(crate) use masks::masked_path;
pub use output::{Entity, Reading, Tagged, Token};
pub use recall::Recall;
pub use review::Review;
pub(crate) use span_tags::SpanTags;
pub use tagger::Tagger;
