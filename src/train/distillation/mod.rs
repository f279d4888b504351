//! A teacher's distribution over paths as the target of training.
//!
//! The teacher runs once. Its emissions go to a file, from which each batch gets its expected
//! counts by forward-backward under the teacher's transitions and any gold labels.

mod labelling;
mod lessons;
mod raw_text;
mod store;
mod swaps;

pub(super) use labelling::{check_teacher, label, student_config};
pub(super) use lessons::Lessons;
