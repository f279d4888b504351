//! Characters that are each followed by their position in their word, as in `北0 京1`. Raw text has
//! no such digits, so a model that had learnt them could tag none.

use super::sentence::Sentence;
use crate::text::is_unspaced;

/// Whether these tokens are of that kind. A few may be damaged.
pub(super) fn are_in<'a>(tokens: impl Iterator<Item = &'a str>) -> bool {
    let mut count = 0;
    let mut fitting = 0;
    let mut has_unspaced = false;
    let mut before = 0;
    for token in tokens.take(10_000) {
        count += 1;
        let Some(position) = split(token).1 else { continue };
        fitting += usize::from(position == 0 || position == before + 1);
        has_unspaced |= token.starts_with(is_unspaced);
        before = position;
    }
    has_unspaced && count > 1 && 20 * fitting >= 19 * count
}

/// The sentence without the positions.
pub(super) fn remove(sentence: &Sentence) -> Sentence {
    sentence.with_tokens(sentence.tokens().map(|token| split(token).0))
}

/// What stands before the digits at the end, which is at least a character, and their number.
fn split(token: &str) -> (&str, Option<usize>) {
    let first = token.chars().next().map_or(0, char::len_utf8);
    let end = token.trim_end_matches(|c: char| c.is_ascii_digit()).len().max(first);
    let is_one_character = end == first;
    let position = token[end..].parse::<u16>().ok().filter(|_| is_one_character);
    (&token[..end], position.map(usize::from))
}
