//! Chinese and Japanese that is typed with ASCII punctuation, which has fewer marks.

use std::ops::Range;

use super::characters::is_latin;
use super::layout::ends_with_stop;
use super::unicode::{DOT, is_chinese_or_japanese};

/// The longest item of a list, in characters. It was chosen on the dev days of People's Daily.
const MAX_ITEM_LENGTH: usize = 5;

/// Whether it is Chinese or Japanese with dots in place of `。`.
pub(super) fn is_half_width(text: &str) -> bool {
    !text.contains(['。', '｡']) && text.contains(is_chinese_or_japanese) && ends_with_stop(text)
}

/// Whether the token at these bytes of such a text is a full stop, and not the dot of a number, an
/// initial or an ellipsis.
pub(super) fn is_stop(text: &str, token: Range<usize>) -> bool {
    let (before, after) = (&text[..token.start], &text[token.end..]);
    let is_dot = |c: char| DOT.has(c);
    DOT.is(&text[token])
        && !(before.ends_with(is_dot) || after.starts_with(is_dot))
        && (!before.ends_with(is_latin) || after.is_empty())
}

/// Whether it is a comma that stands for the `、` of a list, since the text on one side is short.
pub(super) fn is_list_comma(text: &str, token: Range<usize>) -> bool {
    fn is_item(side: impl Iterator<Item = char>) -> bool {
        let phrase = side.take_while(|&c| !",.;:!?\"()".contains(c));
        phrase.take(MAX_ITEM_LENGTH + 1).count() <= MAX_ITEM_LENGTH
    }
    let (before, after) = (&text[..token.start], &text[token.end..]);
    &text[token] == ","
        && !(before.ends_with(is_latin) && after.starts_with(is_latin))
        && (is_item(before.chars().rev()) || is_item(after.chars()))
}
