//! What to tag, and what to find out about it.

use std::ops::Range;

use super::pins::{Pin, Unit};
use crate::corpus::Sentence;
use crate::error::{Error, Result};

/// The most that n-best may multiply an input by: readings times tokens.
const MAX_NBEST_TOKENS: usize = 4_000_000;

/// Raw text, or a [`Sentence`] of ready tokens, with any spans that are known beforehand.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Input, Sentence};
///
/// let text = Input::from("Ada left Oslo.").pin(0..3, "PER");
/// let sentence = Sentence::from_tokens(["She", "came", "back"]);
/// let tokens = Input::from(&sentence).continuing();
/// ```
#[derive(Clone, Debug)]
pub struct Input<'a> {
    text: &'a str,
    pub(super) sentence: Option<&'a Sentence>,
    pub(super) pins: Vec<Pin>,
    pub(super) continues_document: bool,
}

impl<'a> Input<'a> {
    /// Forces these bytes of the text to be one span of this type, and decodes the rest around it.
    ///
    /// White space at its ends is left out. The label `O` forces the bytes to be in no span, and a
    /// model that labels tokens gives the label to each. For a model of one type, as in
    /// segmentation, the label may be empty. So it may for a model that segments and labels, which
    /// then picks the word's label.
    #[must_use]
    pub fn pin(mut self, bytes: Range<usize>, label: impl Into<String>) -> Self {
        self.pins.push(Pin { range: bytes, unit: Unit::Bytes, label: label.into() });
        self
    }

    /// As [`pin`](Self::pin), with offsets in code points, as Python and JSON tools count them.
    #[must_use]
    pub fn pin_chars(mut self, chars: Range<usize>, label: impl Into<String>) -> Self {
        self.pins.push(Pin { range: chars, unit: Unit::Chars, label: label.into() });
        self
    }

    /// Says that, in [`Tagger::tag_many`](crate::Tagger::tag_many), this is of the same document as
    /// the input before it. A transformer reads the sentences of a document together, and a name
    /// that is found in one is hidden in all.
    #[must_use]
    pub fn continuing(self) -> Self {
        Self { continues_document: true, ..self }
    }

    pub(super) fn text(&self) -> &'a str {
        self.text
    }
}

impl<'a> From<&'a str> for Input<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, sentence: None, pins: Vec::new(), continues_document: false }
    }
}

impl<'a> From<&&'a str> for Input<'a> {
    fn from(text: &&'a str) -> Self {
        Self::from(*text)
    }
}

impl<'a> From<&'a String> for Input<'a> {
    fn from(text: &'a String) -> Self {
        Self::from(text.as_str())
    }
}

impl<'a> From<&'a Sentence> for Input<'a> {
    fn from(sentence: &'a Sentence) -> Self {
        Self {
            text: sentence.text(),
            sentence: Some(sentence),
            pins: Vec::new(),
            continues_document: false,
        }
    }
}

/// How to tag, and what to give beside the entities and their scores.
///
/// # Example
///
/// ```
/// let options = bilstm_crf::TagOptions::default().min_score(0.9).nbest(3).tokens(true);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TagOptions {
    pub(super) split: bool,
    pub(super) nbest: usize,
    pub(super) min_score: f64,
    pub(super) tokens: bool,
    pub(super) marginals: bool,
    pub(super) entropy: bool,
    pub(super) hidden: bool,
}

impl Default for TagOptions {
    fn default() -> Self {
        Self {
            split: true,
            nbest: 0,
            min_score: 0.0,
            tokens: false,
            marginals: false,
            entropy: false,
            hidden: true,
        }
    }
}

impl TagOptions {
    /// The most readings that [`nbest`](Self::nbest) may ask for. Their number times the tokens of
    /// one input may be at most four million.
    pub const MAX_NBEST: usize = crate::crf::MAX_NBEST;

    /// Whether raw text is split into sentences, as it is by default.
    #[must_use]
    pub fn split(self, split: bool) -> Self {
        Self { split, ..self }
    }

    /// Gives this many of the most probable readings of each input as a whole.
    #[must_use]
    pub fn nbest(self, nbest: usize) -> Self {
        Self { nbest, ..self }
    }

    /// Drops the entities whose score is lower. The readings of n-best keep all of theirs.
    #[must_use]
    pub fn min_score(self, min_score: f64) -> Self {
        Self { min_score, ..self }
    }

    /// Whether to give each token with its tag.
    #[must_use]
    pub fn tokens(self, tokens: bool) -> Self {
        Self { tokens, ..self }
    }

    /// Whether to give each token with its tag, and with the probability of every tag there.
    #[must_use]
    pub fn marginals(self, marginals: bool) -> Self {
        Self { marginals, ..self }
    }

    /// Whether to give the entropy of the distribution over all tag sequences.
    #[must_use]
    pub fn entropy(self, entropy: bool) -> Self {
        Self { entropy, ..self }
    }

    /// Whether to find what [`Tagged::masked`](crate::Tagged::masked) hides beside the entities, as it
    /// does by default.
    #[must_use]
    pub(crate) fn hidden(self, hidden: bool) -> Self {
        Self { hidden, ..self }
    }

    /// Refuses options that are out of range for an input of this many tokens.
    pub(super) fn check(&self, tokens: usize) -> Result<()> {
        let Self { nbest, min_score, .. } = *self;
        check_min_score(min_score)?;
        let message = if nbest > Self::MAX_NBEST {
            format!("n-best is {nbest}, and the limit is {}", Self::MAX_NBEST)
        } else if nbest > 1 && nbest * tokens > MAX_NBEST_TOKENS {
            let most = (MAX_NBEST_TOKENS / tokens).max(1);
            format!("n-best is {nbest}, and the limit for a text of {tokens} tokens is {most}")
        } else {
            return Ok(());
        };
        Err(Error::input(message))
    }
}

pub(super) fn check_min_score(min_score: f64) -> Result<()> {
    if (0.0..=1.0).contains(&min_score) {
        return Ok(());
    }
    Err(Error::input(format!("the minimum score is {min_score}, but must be from 0 to 1")))
}
