//! The choice between characters and words.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// What a token of raw text is.
///
/// # Example
///
/// ```
/// use bilstm_crf::Tokenizer;
///
/// assert_eq!("char".parse::<Tokenizer>()?, Tokenizer::Char);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tokenizer {
    /// A character, as for Chinese.
    Char,
    /// A word or a punctuation mark, as for English.
    Word,
}

impl fmt::Display for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Char => "char",
            Self::Word => "word",
        })
    }
}

impl FromStr for Tokenizer {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "char" => Ok(Self::Char),
            "word" => Ok(Self::Word),
            _ => Err(Error::config(format!(
                "unknown tokenizer {name:?}; the choices are char, word"
            ))),
        }
    }
}
