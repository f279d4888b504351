//! Where the tokens of raw text are.

use std::ops::Range;

use super::characters::{is_gap, is_latin};
use super::graphemes;
use super::tokenizer::Tokenizer;
use super::word_exceptions::WordExceptions;
use super::words::WordRules;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TokenRules {
    pub tokenizer: Tokenizer,
    /// By character: whether white space is a token.
    pub spaces: bool,
    /// By character: whether a run of Latin letters and digits is one token.
    pub runs: bool,
    pub words: WordRules,
    pub exceptions: WordExceptions,
    /// Whether the tokens within one grapheme are joined.
    pub whole_graphemes: bool,
}

impl TokenRules {
    pub fn new(tokenizer: Tokenizer) -> Self {
        Self {
            tokenizer,
            spaces: false,
            runs: false,
            words: WordRules::default(),
            exceptions: WordExceptions::default(),
            whole_graphemes: false,
        }
    }

    /// The byte ranges of the tokens of `text`.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let tokens = match self.tokenizer {
            Tokenizer::Char => self.characters(text),
            Tokenizer::Word => self.exceptions.apply(text, &self.words),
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
}
