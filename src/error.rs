//! The one error type of the library.

use std::io;
use std::ops::Range;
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
    /// The options that the message advises, for a program that has its own names for them.
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Corpus, ReadOptions};
    ///
    /// let file: &[u8] = b"\xB1\xB1 B-LOC\n";
    /// let error = Corpus::from_reader(file, "cities", &ReadOptions::default()).unwrap_err();
    /// let hint = &error.hints()[0];
    /// assert_eq!((hint.flag, hint.value.as_deref()), ("encoding", Some("gb18030")));
    /// ```
    pub fn hints(&self) -> Vec<Hint> {
        Hint::all_in(&self.to_string())
    }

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

/// The flags that a message may name with a value. The next word is that value, so a message that
/// gives none has punctuation there, or ends.
#[rustfmt::skip]
const FLAGS_WITH_VALUES: &[&str] = &[
    "dev", "device", "encoding", "ends", "errors", "folds", "from", "init", "labels", "offsets", "overlaps",
    "preset", "recall", "rename", "set", "split", "tag-column", "tag-names", "tags", "task", "teacher",
    "token-column", "tokenizer", "transformer", "unlabelled", "vectors",
];
/// The flags that a message may name, and that take no value.
const SWITCHES: &[&str] = &["alternatives", "force", "keep-untouched", "resume", "skip-bad"];

/// An option that an error or a warning advises, such as `--from jsonl`.
///
/// Messages spell options as the command line does. A program with other names for them, such as
/// keywords, can put its own in their place.
///
/// # Example
///
/// ```
/// use bilstm_crf::Hint;
///
/// let keyword = |hint: &Hint| format!("{}={:?}", hint.flag, hint.value.as_deref().unwrap_or(""));
/// assert_eq!(Hint::respell("give --task labels.", keyword), "give task=\"labels\".");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hint {
    /// The flag, without its leading dashes: `tag-column`.
    pub flag: &'static str,
    /// The value that is advised for it, if there is one.
    pub value: Option<String>,
    /// Whether the flag takes no value.
    pub is_switch: bool,
    /// Where both stand in the message.
    bytes: Range<usize>,
}

impl Hint {
    /// The hints of a message, such as a warning. Users' text, which stands in quotes, has none.
    pub fn all_in(message: &str) -> Vec<Self> {
        let mut hints = Vec::new();
        let mut in_quotes = false;
        let mut before = ' ';
        let mut characters = message.char_indices();
        while let Some((at, character)) = characters.next() {
            match character {
                '\\' if in_quotes => _ = characters.next(),
                '"' => in_quotes = !in_quotes,
                '\n' => in_quotes = false,
                '-' if !in_quotes && matches!(before, ' ' | '\n' | '(') => {
                    hints.extend(Self::starting_at(message, at));
                }
                _ => {}
            }
            before = character;
        }
        hints
    }

    /// `message`, with each of its hints as `spell` writes it.
    pub fn respell(message: &str, mut spell: impl FnMut(&Self) -> String) -> String {
        let mut respelled = String::new();
        let mut done = 0;
        for hint in Self::all_in(message) {
            respelled += &message[done..hint.bytes.start];
            respelled += &spell(&hint);
            done = hint.bytes.end;
        }
        respelled + &message[done..]
    }

    fn starting_at(message: &str, start: usize) -> Option<Self> {
        let rest = message[start..].strip_prefix("--")?;
        let name = rest.split(|c: char| !c.is_ascii_lowercase() && c != '-').next()?;
        let flag = *FLAGS_WITH_VALUES.iter().chain(SWITCHES).find(|&&flag| flag == name)?;
        let is_switch = SWITCHES.contains(&flag);
        let mut hint = Self { flag, value: None, is_switch, bytes: start..start + 2 + flag.len() };
        if !is_switch && let Some(after) = rest[flag.len()..].strip_prefix(' ') {
            let word = after.split(char::is_whitespace).next()?;
            let value = word.trim_end_matches([',', ';', '.', ':', ')']);
            if !value.is_empty() && !value.starts_with("--") {
                hint.bytes.end += 1 + value.len();
                hint.value = Some(value.to_owned());
            }
        }
        Some(hint)
    }
}

#[cfg(test)]
mod tests {
    use super::Hint;

    #[test]
    fn hints_are_the_known_flags_outside_of_users_text() {
        let message =
            "\"a \\\" --from x\" is odd; give --rename A=O, --skip-bad or --labels. --gpus all";
        let spell = |hint: &Hint| format!("<{} {:?}>", hint.flag, hint.value);
        assert_eq!(
            Hint::respell(message, spell),
            "\"a \\\" --from x\" is odd; give <rename Some(\"A=O\")>, <skip-bad None> or \
             <labels None>. --gpus all"
        );
    }
}
