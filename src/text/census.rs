//! What the tokens of a corpus show of the way that its text was cut.

use super::characters::{is_latin, is_unspaced};
use crate::data::{Corpus, Tokenizer};

/// Counts of tokens, by kind.
#[derive(Default)]
pub(super) struct Census {
    tokens: usize,
    spaces: usize,
    /// Those of several characters.
    words: usize,
    /// Those of one character, and of several, in a script such as Chinese.
    unspaced_characters: usize,
    unspaced_words: usize,
    /// Those of several Latin letters or digits.
    runs: usize,
    /// Those of one Latin letter or digit that follow another such.
    broken_runs: usize,
}

impl Census {
    pub fn of(corpus: &Corpus) -> Self {
        let mut census = Self { tokens: corpus.token_count(), ..Self::default() };
        for sentence in corpus.sentences() {
            let mut after_letter = false;
            for token in sentence.tokens() {
                let single = token.chars().nth(1).is_none();
                let latin = token.chars().all(is_latin);
                let unspaced = !latin && token.starts_with(is_unspaced);
                census.spaces += usize::from(token.trim().is_empty());
                census.words += usize::from(!single);
                census.unspaced_characters += usize::from(unspaced && single);
                census.unspaced_words += usize::from(unspaced && !single);
                census.runs += usize::from(latin && !single);
                census.broken_runs += usize::from(latin && single && after_letter);
                after_letter = latin && single;
            }
        }
        census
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
}
