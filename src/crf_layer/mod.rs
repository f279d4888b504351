//! The public face of the CRF: checked arguments, a matrix for each sentence, and either device.

mod backend;
mod layer;
mod teacher;

pub use layer::{Crf, Gradients};
pub use teacher::Teacher;
