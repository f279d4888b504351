//! All that a model stores about the way that its text is cut.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::characters::{is_gap, is_latin, is_unspaced};
use super::graphemes;
use super::masks::Masks;
use super::simplified::Simplified;
use super::split::Splitter;
use super::tokenizer::Tokenizer;
use super::word_exceptions::WordExceptions;
use super::words::WordRules;

/// How a model cuts text: as its training data was cut.
///
/// The fields that have a default came with format version 2. The default is what a version 1
/// model does, and is not written, so that such a model's rules are still the same JSON text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TextRules {
    tokenizer: Tokenizer,
    /// By character: whether white space is a token.
    pub spaces: bool,
    /// By character: whether a run of Latin letters and digits is one token.
    pub runs: bool,
    #[serde(flatten)]
    pub word_rules: WordRules,

    /// By character: whether ready tokens, such as words, are split into the model's own.
    #[serde(default, skip_serializing_if = "is_default")]
    splits_tokens: bool,
    /// By character: whether each span is a word, and its type that word's label.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels_words: bool,
    /// Whether the tokens within one grapheme are joined.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole_graphemes: bool,
    /// Whether one line break ends a sentence, as an empty line always does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line_ends_sentence: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub masks: Masks,
    #[serde(default, skip_serializing_if = "is_default", rename = "words")]
    pub word_exceptions: WordExceptions,
    #[serde(default, skip_serializing_if = "is_default", rename = "simplified")]
    pub simplified_forms: Simplified,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl TextRules {
    pub fn new(tokenizer: Tokenizer) -> Self {
        Self {
            tokenizer,
            spaces: false,
            runs: false,
            word_rules: WordRules::default(),
            splits_tokens: false,
            labels_words: false,
            whole_graphemes: false,
            line_ends_sentence: false,
            masks: Masks::default(),
            word_exceptions: WordExceptions::default(),
            simplified_forms: Simplified::default(),
        }
    }

    /// The rules for texts that come without tokens: by character if a fifth of their words and
    /// characters are of a script that has no spaces. Hyphens part words, so that a span can be
    /// the `Oslo` of `Oslo-based`.
    pub fn for_texts<'a>(
        texts: impl Iterator<Item = &'a str>,
        tokenizer: Option<Tokenizer>,
    ) -> Self {
        let mut characters = 0;
        let mut words = 0;
        for text in texts {
            characters += text.chars().filter(|&c| is_unspaced(c)).count();
            let parts = text.split(|c: char| is_unspaced(c) || !c.is_alphabetic());
            words += parts.filter(|part| !part.is_empty()).count();
        }
        let guess = if 4 * characters > words { Tokenizer::Char } else { Tokenizer::Word };
        let mut rules = Self::new(tokenizer.unwrap_or(guess));
        rules.word_rules.characters = true;
        rules.word_rules.hyphens = true;
        rules
    }

    /// Only the rules that format version 1 has.
    pub fn as_released(&self) -> Self {
        Self {
            spaces: self.spaces,
            runs: self.runs,
            word_rules: self.word_rules.clone(),
            ..Self::new(self.tokenizer)
        }
    }

    pub fn tokenizer(&self) -> Tokenizer {
        self.tokenizer
    }

    pub fn splits_tokens(&self) -> bool {
        self.splits_tokens
    }

    pub fn set_splits_tokens(&mut self, splits_tokens: bool) {
        self.splits_tokens = splits_tokens;
    }

    /// Whether [`simplified`](Self::simplified) changes any token.
    pub fn simplifies(&self) -> bool {
        !self.simplified_forms.is_empty()
    }

    /// `token` with simplified characters for the traditional ones that training never saw.
    pub fn simplified<'a>(&self, token: &'a str) -> Cow<'a, str> {
        self.simplified_forms.apply(token)
    }

    /// The byte ranges of the tokens of `text`.
    pub fn tokens(&self, text: &str) -> Vec<Range<usize>> {
        let tokens = match self.tokenizer {
            Tokenizer::Char => self.characters(text),
            Tokenizer::Word => self.word_exceptions.apply(text, &self.word_rules),
        };
        if self.whole_graphemes { graphemes::join_tokens(text, tokens) } else { tokens }
    }

    fn characters(&self, text: &str) -> Vec<Range<usize>> {
        let mut tokens: Vec<Range<usize>> = Vec::with_capacity(text.len() / 3);
        let mut after_run = false;
        for (start, c) in text.char_indices() {
            let end = start + c.len_utf8();
            let in_run = self.runs && is_latin(c);
            match tokens.last_mut() {
                Some(last) if after_run && in_run => last.end = end,
                _ if is_gap(c) && !(self.spaces && c.is_whitespace()) => {}
                _ => tokens.push(start..end),
            }
            after_run = in_run;
        }
        tokens
    }

    /// For each sentence of `text`, the index after its last token.
    pub fn sentence_ends(&self, text: &str, tokens: &[Range<usize>]) -> Vec<usize> {
        let splitter = Splitter {
            tokenizer: self.tokenizer,
            at_line_breaks: self.line_ends_sentence,
            at_glued_stops: self.word_exceptions.glued_stops,
        };
        splitter.sentence_ends(text, tokens)
    }
}
