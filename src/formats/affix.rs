//! What some corpora attach to every token. Raw text has none of it, so a model that had learnt it
//! could tag none.

use crate::corpus::Sentence;
use crate::text::is_unspaced;

#[derive(Clone, Copy, Debug)]
pub(super) enum Affix {
    /// A character's position in its word, as in `北0 京1`.
    Position,
    /// The code of the language, as in WikiANN's `en:Oslo`.
    Language,
}

impl Affix {
    /// The affix that these tokens have, if any.
    pub fn of<'a>(tokens: impl Iterator<Item = &'a str>) -> Option<Self> {
        let tokens: Vec<&str> = tokens.take(10_000).collect();
        let [first, _, ..] = tokens[..] else { return None };
        if language(first).is_some()
            && tokens.iter().all(|&token| language(token) == language(first))
        {
            return Some(Self::Language);
        }
        have_positions(&tokens).then_some(Self::Position)
    }

    /// The sentence without it.
    pub fn remove(self, sentence: &Sentence) -> Sentence {
        sentence.with_tokens(sentence.tokens().map(|token| match self {
            Self::Position => split(token).0,
            Self::Language => language(token).map_or(token, |code| &token[code.len() + 1..]),
        }))
    }

    pub fn warning(self) -> &'static str {
        match self {
            Self::Position => {
                "each character is followed by its position in its word, which is dropped"
            }
            Self::Language => "each token starts with the code of its language, which is dropped",
        }
    }
}

/// The `en` of `en:Oslo`.
fn language(token: &str) -> Option<&str> {
    let (code, word) = token.split_once(':')?;
    let is_code = matches!(code.len(), 2 | 3) && code.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_code && !word.is_empty()).then_some(code)
}

/// A few tokens may be damaged.
fn have_positions(tokens: &[&str]) -> bool {
    let mut fitting = 0;
    let mut has_unspaced = false;
    let mut before = 0;
    for token in tokens {
        let Some(position) = split(token).1 else { continue };
        fitting += usize::from(position == 0 || position == before + 1);
        has_unspaced |= token.starts_with(is_unspaced);
        before = position;
    }
    has_unspaced && 20 * fitting >= 19 * tokens.len()
}

/// What stands before the digits at the end, which is at least a character, and their number.
fn split(token: &str) -> (&str, Option<usize>) {
    let first = token.chars().next().map_or(0, char::len_utf8);
    let end = token.trim_end_matches(|c: char| c.is_ascii_digit()).len().max(first);
    let is_one_character = end == first;
    let position = token[end..].parse::<u16>().ok().filter(|_| is_one_character);
    (&token[..end], position.map(usize::from))
}
