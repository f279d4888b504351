//! The one error type of the library.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. Each message is whole, and fit to show to a user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A data file holds something that cannot be used.
    #[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    #[non_exhaustive]
    Data {
        /// The file, as the user named it.
        file: String,
        /// The line, counted from 1, if one line is at fault.
        line: Option<usize>,
        /// The cause and, where there is one, the cure.
        message: String,
    },
    /// A model or checkpoint file is cut, altered, foreign or too new.
    #[error("{}: {message}", path.display())]
    #[non_exhaustive]
    Model {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        message: String,
    },
    /// A setting is unknown, out of range or at odds with another.
    #[error("{0}")]
    Config(String),
    /// An argument has the wrong shape or value.
    #[error("{0}")]
    Input(String),
    /// No tag sequence meets the constraints.
    #[error("{0}")]
    NoPath(String),
    /// The GPU, or a library that it needs, is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// Training met a loss that is not finite before it had a model to keep.
    #[error("{0}")]
    Diverged(String),
}

impl Error {
    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
