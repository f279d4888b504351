//! Classes of characters, and the folding of those that look alike.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The form of a token for look-up: full-width characters become half-width; curly quotes,
/// dashes and odd spaces become plain; and an accent that stands apart joins its letter.
pub(crate) fn fold(token: &str) -> Cow<'_, str> {
    match token {
        "``" | "''" => "\"".into(),
        _ if token.is_ascii() => token.into(),
        _ if token.chars().all(|c| matches!(c, '\u{4e00}'..='\u{9fff}')) => token.into(),
        _ if token.chars().all(|c| fold_char(c) == c) && is_nfc(token) => token.into(),
        _ => token.nfc().map(fold_char).collect(),
    }
}

pub(crate) fn fold_char(c: char) -> char {
    match c {
        '！'..='～' => char::from((c as u32 - 0xfee0) as u8),
        '‘' | '’' | '‚' | '‛' | 'ʼ' => '\'',
        '“' | '”' | '„' | '‟' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => ' ',
        _ => c,
    }
}

/// Whether it is white space or invisible, and so lies between tokens.
pub(crate) fn is_gap(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}

pub(crate) fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Whether it is of a script that puts no spaces between words.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan, Burmese
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3001}'..='\u{312f}' // CJK punctuation, kana, Bopomofo
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // Han
        | '\u{ff01}'..='\u{ff9f}' // full-width forms, half-width kana
    )
}

/// Whether it is a Latin letter or a digit, of either width.
pub(crate) fn is_latin(c: char) -> bool {
    fold_char(c).is_ascii_alphanumeric()
}

/// Whether it can be within a word: a letter, a digit or a combining mark.
pub(crate) fn is_word_part(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric() || c == '_';
    }
    let is_sign = matches!(c,
        '\u{80}'..='\u{ac}' | '\u{ae}'..='\u{bf}' | '×' | '÷' | '։' | '،' | '؛' | '؟' | '۔' | '।' | '॥'
        | '\u{2010}'..='\u{303f}' | '・' | '\u{fe10}'..='\u{fe6f}' | '\u{ff00}'..='\u{ffff}'
        | '\u{1f000}'..='\u{1faff}'
    );
    c.is_alphanumeric() || !(is_sign || is_gap(c))
}
