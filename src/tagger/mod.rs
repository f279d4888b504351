//! A model made ready for inference: text in, spans out.

mod assembly;
mod backend;
mod compare;
mod constraints;
mod crfs;
mod decode;
pub(crate) mod dictionary_file;
mod evaluate;
mod fallback;
mod fragments;
mod input;
mod leaks;
mod level;
mod masks;
mod matcher;
mod nbest;
mod output;
mod pattern;
mod phrase_table;
mod pins;
mod prepared;
mod recall;
mod review;
mod selection;
mod sentences;
mod span_tags;
#[expect(clippy::module_inception, reason = "the other files import it, so it has its own")]
mod tagger;
mod tagging;

pub(crate) use backend::InferenceBackend;
pub(crate) use crfs::Crfs;
pub(crate) use evaluate::Predictions;
pub use evaluate::{Evaluation, RawTextScore};
pub use input::{Input, TagOptions};
pub(crate) use matcher::Matcher;
pub use output::{Entity, Hidden, Reading, Tagged, Token};
pub use recall::Recall;
pub use review::Review;
pub use tagger::Tagger;
