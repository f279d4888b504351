//! The one error type of the library.

use std::io;
use std::path::{Path, PathBuf};

use crate::message::{Message, message};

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
        message: Message,
    },
    /// A model or checkpoint file is cut, altered, foreign or too new.
    #[error("{}: {message}", path.display())]
    #[non_exhaustive]
    Model {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        message: Message,
    },
    /// A setting is unknown, out of range or at odds with another.
    #[error("{0}")]
    Config(Message),
    /// An argument has the wrong shape or value.
    #[error("{0}")]
    Input(Message),
    /// No tag sequence meets the constraints.
    #[error("{0}")]
    NoPath(String),
    /// The GPU, or a library that it needs, is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// Training met a loss that is not finite before it had a model to keep.
    #[error("{0}")]
    Diverged(String),
    /// The caller asked the work to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// The text that `Display` gives, with the options that it advises as data.
    pub fn message(&self) -> Message {
        match self {
            Self::Data { message, .. }
            | Self::Model { message, .. }
            | Self::Config(message)
            | Self::Input(message) => {
                let whole = self.to_string();
                message![&whole[..whole.len() - message.len()], message.clone()]
            }
            other => other.to_string().into(),
        }
    }

    pub(crate) fn config(message: impl Into<Message>) -> Self {
        Self::Config(message.into())
    }

    pub(crate) fn input(message: impl Into<Message>) -> Self {
        Self::Input(message.into())
    }

    /// A fault in a model or a checkpoint.
    pub(crate) fn model(path: impl Into<PathBuf>, message: impl Into<Message>) -> Self {
        Self::Model { path: path.into(), message: message.into() }
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// A fault in a data file, or in one line of it.
    pub(crate) fn data(
        file: impl Into<String>,
        line: impl Into<Option<usize>>,
        message: impl Into<Message>,
    ) -> Self {
        Self::Data { file: file.into(), line: line.into(), message: message.into() }
    }
}
