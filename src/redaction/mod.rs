//! What to hide of a text. `docs/redaction.md` says what that promises.
//!
//! | File | Finds |
//! |---|---|
//! | `leak_scores`, `thresholds` | The tokens that are likely enough to be in an entity, by conformal risk control |
//! | `repeats` | The other places of each name that was found |
//! | `contacts` | E-mail addresses, phone numbers and long numbers |
//! | `redactor` | All of these and the best path's entities, joined into spans |

mod contacts;
mod leak_scores;
mod redactor;
mod repeats;
#[cfg(test)]
mod tests;
mod thresholds;

pub(crate) use contacts::CONTACT_TYPES;
pub(crate) use leak_scores::{LeakScores, entity_scores, type_probabilities};
pub(crate) use redactor::{Evidence, Redactor, TypedBytes};
pub(crate) use thresholds::{DEFAULT_LEAK_RATE, Promise, Thresholds};
