//! Named tensors in files.
//!
//! | Files | Job |
//! |---|---|
//! | `header` | The one reader of a safetensors header |
//! | `archive`, `tensor`, `read`, `write` | Our own models and checkpoints, held whole |
//! | `files`, `location`, `pytorch`, `pickle` | Other people's weights, read a tensor at a time |

mod archive;
mod files;
mod header;
mod location;
mod pickle;
mod pytorch;
mod read;
mod tensor;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use archive::{Archive, Kind};
pub(crate) use files::TensorFiles;
pub(crate) use header::Header;
pub(crate) use location::TensorReader;

/// What is wrong with a file, without its name.
pub(crate) type Fault = String;
