//! Where the tokens of raw text are.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::characters::{is_gap, is_latin};
use super::graphemes;
use super::layout::is_spaced_out;
use super::markup::drop_markup;
use super::tokenizer::Tokenizer;
use super::unicode::{EXTENDER, VOWEL_MARK, is_invisible, is_plain};
use super::word_exceptions::WordExceptions;
use super::words::WordRules;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TokenRules {
    pub tokenizer: Tokenizer,
    /// Whether letters, punctuation, stops and invisible characters are told by their Unicode
    /// properties. If not, they are told by the short lists that older models were trained with.
    pub unicode: bool,
    /// By character: whether white space is a token.
    pub spaces: bool,
    /// By character: whether a run of Latin letters and digits is one token.
    pub runs: bool,
    pub words: WordRules,
    pub exceptions: WordExceptions,
    /// Whether the tokens within one grapheme are joined.
    pub whole_graphemes: bool,
    /// By word: whether the syllables of `Hà_Nội` are tokens, as they are in `Hà Nội`.
    pub syllables: bool,
    /// Whether the marks of Markdown are no tokens, so that the network reads the text without them.
    pub skips_markup: bool,
}

impl TokenRules {
    pub fn new(tokenizer: Tokenizer) -> Self {
        Self {
            tokenizer,
            unicode: false,
            spaces: false,
            runs: false,
            words: WordRules::default(),
            exceptions: WordExceptions::default(),
            whole_graphemes: false,
            syllables: false,
            skips_markup: false,
        }
    }

    /// The byte ranges of the tokens of `text`.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut tokens = self.cut(text);
        if self.skips_markup {
            drop_markup(text, &mut tokens);
        }
        tokens
    }

    fn cut(&self, text: &str) -> Vec<Range<usize>> {
        let mut tokens = match self.tokenizer {
            Tokenizer::Char => self.characters(text),
            Tokenizer::Word => self.exceptions.apply(text, &self.words, self.unicode),
        };
        if self.syllables && text.contains('_') {
            tokens = tokens.into_iter().flat_map(|token| syllables(text, token)).collect();
        }
        if self.whole_graphemes { graphemes::join_tokens(text, tokens) } else { tokens }
    }

    /// The byte ranges of the parts that a ready token is split into.
    pub fn parts(&self, token: &str) -> Vec<Range<usize>> {
        if self.syllables { syllables(token, 0..token.len()) } else { self.cut(token) }
    }

    fn characters(&self, text: &str) -> Vec<Range<usize>> {
        let keeps_spaces = self.spaces && !(self.unicode && is_spaced_out(text));
        let mut tokens: Vec<Range<usize>> = Vec::with_capacity(text.len() / 3);
        let mut after_run = false;
        for (start, c) in text.char_indices() {
            let end = start + c.len_utf8();
            let in_run = self.runs && is_latin(c);
            let is_unusual = self.unicode && !is_plain(c);
            match tokens.last_mut() {
                Some(last) if after_run && in_run => last.end = end,
                Some(last) if is_unusual && last.end == start && clings(&text[last.clone()], c) => {
                    last.end = end;
                }
                _ if is_gap(c) && !(keeps_spaces && c.is_whitespace()) => {}
                _ if is_unusual && is_invisible(c) => {}
                _ => tokens.push(start..end),
            }
            after_run = in_run;
        }
        tokens
    }
}

/// Whether `c` is part of the character before it in another spelling, as in `ﾎﾞ` for `ボ`, or is a
/// mark on it that another spelling leaves out.
fn clings(before: &str, c: char) -> bool {
    let composes = || before.chars().chain([c]).nfkc().count() == before.nfkc().count();
    VOWEL_MARK.has(c) || (EXTENDER.has(c) && (is_invisible(c) || composes()))
}

/// The syllables of the word at these bytes, if underscores or spaces join them, or else the word.
fn syllables(text: &str, word: Range<usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = word.start;
    for part in text[word.clone()].split(['_', ' ']) {
        if part.is_empty() || part.contains(['/', '@', '#']) {
            return vec![word];
        }
        parts.push(start..start + part.len());
        start += part.len() + 1;
    }
    parts
}
