//! What the tokens of a corpus show of the way that its text was cut.

use crate::corpus::corpus::Corpus;
use crate::text::tokenizer::Tokenizer;
use crate::text::{is_latin, is_unspaced};

/// Counts of tokens, by kind.
#[derive(Default)]
pub(in crate::corpus) struct TokenStats {
    tokens: usize,
    spaces: usize,
    /// Those of several characters.
    words: usize,
    /// Those of one character, and of several, that start in a script such as Chinese.
    unspaced_characters: usize,
    unspaced_words: usize,
    /// Those of the latter whose second character is of such a script too, unlike `林0`.
    pure_unspaced_words: usize,
    /// Those of several Latin letters or digits.
    runs: usize,
    /// Those of one Latin letter or digit that follow another such.
    broken_runs: usize,
}

impl TokenStats {
    pub fn of(corpus: &Corpus) -> Self {
        let mut stats = Self { tokens: corpus.token_count(), ..Self::default() };
        for sentence in corpus.sentences() {
            let mut after_letter = false;
            for token in sentence.tokens() {
                let second = token.chars().nth(1);
                let single = second.is_none();
                let latin = token.chars().all(is_latin);
                let unspaced = !latin && token.starts_with(is_unspaced);
                stats.spaces += usize::from(token.trim().is_empty());
                stats.words += usize::from(!single);
                stats.unspaced_characters += usize::from(unspaced && single);
                stats.unspaced_words += usize::from(unspaced && !single);
                stats.pure_unspaced_words +=
                    usize::from(unspaced && second.is_some_and(is_unspaced));
                stats.runs += usize::from(latin && !single);
                stats.broken_runs += usize::from(latin && single && after_letter);
                after_letter = latin && single;
            }
        }
        stats
    }

    /// By character if nearly every token is one, or if most are those of a script such as Chinese.
    pub fn tokenizer(&self) -> Tokenizer {
        let chinese = self.parts_characters() && 2 * self.unspaced_characters > self.tokens;
        if chinese || 10 * self.words <= self.tokens { Tokenizer::Char } else { Tokenizer::Word }
    }

    pub fn has_spaces(&self) -> bool {
        self.spaces > 0
    }

    /// Whether `CT` and `1998` are mostly left whole.
    pub fn has_runs(&self) -> bool {
        self.runs > self.broken_runs
    }

    /// Whether a script such as Chinese, if there is any, is cut into characters and not words.
    pub fn parts_characters(&self) -> bool {
        10 * self.unspaced_words <= self.unspaced_characters
    }

    /// Whether much of it is in a script such as Chinese, and that is cut into words.
    pub fn has_unspaced_words(&self) -> bool {
        let unspaced = self.unspaced_characters + self.unspaced_words;
        3 * unspaced > self.tokens && 10 * self.pure_unspaced_words > self.unspaced_characters
    }
}
