//! Labelled sentences in memory, and what is told from them. It knows of no file format.

mod by_character;
pub(crate) mod common_tokens;
#[expect(clippy::module_inception, reason = "the other files import it, so it has its own")]
mod corpus;
mod derived;
mod gold;
pub(crate) mod inventory;
pub(crate) mod partial;
mod parts;
mod reachability;
mod repeats;
pub(crate) mod sentence;
mod splits;
mod tag_set;
#[cfg(test)]
mod tests;
mod text_rules;
mod unlabelled;

pub use corpus::Corpus;
pub(crate) use corpus::{ColumnOrigin, OpenType, Origin, Part, UnreachableSpan};
pub(crate) use gold::GoldEncoder;
pub use reachability::Reachability;
pub(crate) use repeats::KnownText;
pub use sentence::Sentence;
