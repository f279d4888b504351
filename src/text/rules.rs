//! All that a model stores about the way that its text is cut.

use std::borrow::Cow;
use std::ops::Range;

use super::characters::is_unspaced;
use super::masks::{Mask, Masks};
use super::simplified::Simplified;
use super::split::SentenceRules;
use super::tokenizer::Tokenizer;
use super::tokens::TokenRules;

/// How a model reads text: as its training data was written and cut. Each field is one stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TextRules {
    /// Where the tokens of raw text are.
    pub tokens: TokenRules,
    /// What becomes of text that comes in tokens.
    pub ready_tokens: ReadyTokens,
    /// Where sentences end.
    pub sentences: SentenceRules,
    /// Where no span may be.
    pub masks: Masks,
    /// How tokens are looked up.
    pub simplified_forms: Simplified,
}

/// What a model makes of the tokens that its caller gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadyTokens {
    /// It reads them as they are.
    Kept,
    /// It reads their parts, such as the characters of a word.
    Split,
    /// It reads their parts, and each is a span whose type is its label. In raw text the model
    /// finds the words too.
    Labelled,
}

impl TextRules {
    pub fn new(tokenizer: Tokenizer) -> Self {
        Self {
            tokens: TokenRules::new(tokenizer),
            ready_tokens: ReadyTokens::Kept,
            sentences: SentenceRules::default(),
            masks: Masks::default(),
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
        rules.tokens.words.characters = true;
        rules.tokens.words.hyphens = true;
        rules
    }

    /// The tokenizer with its switches, and none of the rules that refine it.
    pub fn tokenizer_alone(&self) -> Self {
        let TokenRules { tokenizer, spaces, runs, .. } = self.tokens;
        let words = self.tokens.words.clone();
        let tokens = TokenRules { spaces, runs, words, ..TokenRules::new(tokenizer) };
        Self { tokens, ..Self::new(tokenizer) }
    }

    pub fn tokenizer(&self) -> Tokenizer {
        self.tokens.tokenizer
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
        self.tokens.find(text)
    }

    /// For each sentence of `text`, the index after its last token.
    pub fn sentence_ends(&self, text: &str, tokens: &[Range<usize>]) -> Vec<usize> {
        self.sentences.ends(text, tokens, &self.tokens)
    }

    /// The masks for the tokens of a sentence. If its spans are `words` that are to be found in raw
    /// text, white space ends one too.
    pub fn masks_in(
        &self,
        text: &str,
        tokens: impl Iterator<Item = Range<usize>> + Clone,
        words: bool,
    ) -> Vec<(usize, Mask)> {
        let mut masks = self.masks.find(text, tokens.clone());
        if words {
            for (t, (before, token)) in (1..).zip(tokens.clone().zip(tokens.skip(1))) {
                if text[before.end..token.start].contains(char::is_whitespace) {
                    masks.push((t, Mask::Break));
                }
            }
            masks.sort_unstable();
        }
        masks
    }
}
