//! All that a model stores about the way that its text is cut.

use std::borrow::Cow;
use std::ops::Range;

use super::characters::{is_line_break, is_unspaced};
use super::half_width;
use super::layout::is_spaced_out;
use super::masks::{Mask, Masks};
use super::simplified::Simplified;
use super::spellings::Spellings;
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
    /// Which spellings are looked up alike.
    pub spellings: Spellings,
    /// Which traditional characters are then looked up as simplified ones.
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
            spellings: Spellings::default(),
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
        rules.tokens.unicode = true;
        rules.tokens.words.characters = true;
        rules.tokens.words.hyphens = true;
        rules
    }

    /// The tokenizer with its switches, and none of the rules that refine it.
    pub fn tokenizer_alone(&self) -> Self {
        let TokenRules { tokenizer, unicode, spaces, runs, syllables, .. } = self.tokens;
        let words = self.tokens.words.clone();
        let tokens =
            TokenRules { unicode, spaces, runs, words, syllables, ..TokenRules::new(tokenizer) };
        Self { tokens, ..Self::new(tokenizer) }
    }

    /// The same rules, with only hashes of the words that came from the data.
    pub fn without_spellings(&self) -> Self {
        let mut rules = self.clone();
        rules.tokens.words.abbreviations.forget_spellings();
        rules.tokens.exceptions.tokens.forget_spellings();
        rules.spellings.distinct.forget_spellings();
        rules
    }

    pub fn tokenizer(&self) -> Tokenizer {
        self.tokens.tokenizer
    }

    /// Whether traditional Chinese characters are looked up as simplified ones.
    pub fn simplifies(&self) -> bool {
        !self.simplified_forms.is_empty()
    }

    /// `token` as the training data would spell it.
    pub fn respelled<'a>(&self, token: &'a str) -> Cow<'a, str> {
        match self.spellings.apply(token) {
            Cow::Borrowed(token) => self.simplified_forms.apply(token),
            Cow::Owned(usual) => self.simplified_forms.apply(&usual).into_owned().into(),
        }
    }

    /// The same for each token of a sentence, where a dot may stand for `。`, and a comma for `、`.
    pub fn respelled_in<'a>(
        &self,
        text: &'a str,
        tokens: impl Iterator<Item = Range<usize>>,
    ) -> impl Iterator<Item = Cow<'a, str>> {
        let has_stops = self.spellings.marks.contains_key(&'.') && half_width::is_half_width(text);
        let has_commas = has_stops && self.spellings.list_commas && !text.contains(['，', '、']);
        tokens.map(move |token| {
            if has_stops && half_width::is_stop(text, token.clone()) {
                "。".into()
            } else if has_commas && half_width::is_list_comma(text, token.clone()) {
                "、".into()
            } else {
                self.respelled(&text[token])
            }
        })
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
        // Then a line break that is within a sentence only wraps it.
        let unwraps = self.sentences.at_line_breaks && self.sentences.layout.unwraps;
        let kinds = Masks { line_breaks: self.masks.line_breaks && !unwraps, ..self.masks };
        let mut masks = kinds.find(text, tokens.clone());
        if words && !(self.sentences.layout.unwraps && is_spaced_out(text)) {
            for (t, (before, token)) in (1..).zip(tokens.clone().zip(tokens.skip(1))) {
                let gap = &text[before.end..token.start];
                let is_wrap =
                    unwraps && gap.contains(is_line_break) && text[token].starts_with(is_unspaced);
                if gap.contains(char::is_whitespace) && !is_wrap && !self.tokens.syllables {
                    masks.push((t, Mask::Break));
                }
            }
            masks.sort_unstable();
        }
        masks
    }
}
