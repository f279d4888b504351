//! A teacher's distribution over paths as the target of training.
//!
//! The teacher runs once. Its emissions go to a file, from which each batch gets its expected
//! counts by forward-backward under the teacher's transitions and any gold labels.

mod labeller;
mod labelling;
mod raw_text;
mod selection;
pub(super) mod store;
mod swaps;
mod targets;
pub(super) mod teacher;

pub(super) use labelling::{LABELLING, LABELLING_SWAPPED, Labelling};
pub(super) use selection::{LABELLING_LEAST_SURE, SEARCHING};
pub(super) use store::is_store;
pub(super) use targets::TeacherTargets;
pub(crate) use teacher::labelled_by;
pub(super) use teacher::{check_teacher, student_config};
