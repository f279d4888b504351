//! Opening text, writing files safely, and downloading.

pub(crate) mod download;
pub(crate) mod output;
pub(crate) mod text;
