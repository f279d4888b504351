//! What a token looks like.

use super::vocabulary::{Key, key};
use crate::text::hash_of_chars;

/// How many keys [`features`] gives.
pub(super) const FEATURES: usize = 19;

/// All capitals, initial capital, lower case, mixed, or no letters with a case.
pub(super) fn capitalisation(token: &str) -> Key {
    let upper = token.chars().any(char::is_uppercase);
    let lower = token.chars().any(char::is_lowercase);
    match (upper, lower) {
        (true, false) => 1,
        (true, true) if !token.chars().skip(1).any(char::is_uppercase) => 2,
        (false, true) => 3,
        (true, true) => 4,
        (false, false) => 5,
    }
}

/// Each character's class: `A`, `a`, `0`, `一` for a Chinese numeral, `x` for another letter, or itself.
fn shape(token: &str) -> impl Iterator<Item = char> {
    token.chars().map(|c| match c {
        _ if c.is_uppercase() => 'A',
        _ if c.is_lowercase() => 'a',
        _ if !c.is_ascii() && "〇○零一二两三四五六七八九十百千万亿".contains(c) => {
            '一'
        }
        _ if c.is_numeric() => '0',
        _ if c.is_alphabetic() => 'x',
        _ => c,
    })
}

/// The shape, with each run of one class as one.
pub(super) fn short_shape(token: &str) -> Key {
    let mut last = None;
    hash_of_chars(shape(token).filter(|&class| last.replace(class) != Some(class)))
}

/// The spelling features of Huang et al. (2015).
pub(super) fn features(token: &str) -> [Key; FEATURES] {
    let any = |test: fn(char) -> bool| token.chars().any(test);
    let all = |test: fn(char) -> bool| token.chars().all(test);
    let lower = token.to_lowercase();
    let prefix = |length| hash_of_chars(lower.chars().take(length));
    let suffix = |length| hash_of_chars(lower.chars().rev().take(length));
    [
        token.starts_with(char::is_uppercase).into(),
        all(char::is_uppercase).into(),
        all(char::is_lowercase).into(),
        token.chars().skip(1).any(char::is_uppercase).into(),
        (any(char::is_alphabetic) && any(char::is_numeric)).into(),
        (!all(char::is_alphanumeric)).into(),
        lower.ends_with("'s").into(),
        prefix(2),
        prefix(3),
        prefix(4),
        prefix(5),
        suffix(2),
        suffix(3),
        suffix(4),
        suffix(5),
        key(&lower.replace(|c: char| !c.is_alphabetic(), "")),
        key(&lower.replace(char::is_alphabetic, "")),
        hash_of_chars(shape(token)),
        short_shape(token),
    ]
}
