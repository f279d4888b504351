//! Words and punctuation, as CoNLL-2003 has them.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::characters::{fold, fold_char, is_gap, is_latin, is_unspaced, is_word_part};

#[rustfmt::skip]
const ABBREVIATIONS: &[&str] = &[
    "Mr", "Mrs", "Ms", "Messrs", "Dr", "Prof", "Rev", "Hon", "Jr", "Sr", "St", "Mt", "Ft",
    "Gen", "Gov", "Sen", "Rep", "Lt", "Col", "Maj", "Capt", "Sgt", "Adm", "Brig",
    "Inc", "Corp", "Co", "Ltd", "Bros", "Dept", "Univ", "Ave", "Blvd", "Rd",
    "Jan", "Feb", "Aug", "Sep", "Sept", "Oct", "Nov", "Dec",
    "Ariz", "Calif", "Colo", "Conn", "Fla", "Ga", "Kan", "Ky", "Md", "Mich", "Minn", "Okla", "Tenn",
    "vs", "v", "etc", "cf", "approx", "al",
];
/// These are words too, and abbreviations only before a number.
const BEFORE_NUMBERS: &[&str] = &["No", "no", "Nos", "Fig", "Vol", "pp", "p", "Mar", "Apr"];
const CLITICS: &[&str] = &["n't", "'s", "'m", "'d", "'re", "'ve", "'ll"];

/// What the word tokenizer has learnt of the training data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WordRules {
    /// Whether each character of a script such as Chinese is a token.
    pub characters: bool,
    /// Whether a hyphen between letters is a token.
    pub hyphens: bool,
    /// The words that keep their full stop, beyond the common English ones.
    pub abbreviations: BTreeSet<String>,
}

impl WordRules {
    /// The byte ranges of the words and punctuation marks of `text`.
    pub fn tokens(&self, text: &str) -> Vec<Range<usize>> {
        let mut tokens = Vec::with_capacity(text.len() / 5);
        let mut at = 0;
        while let Some(first) = text[at..].chars().next() {
            if is_gap(first) {
                at += first.len_utf8();
                continue;
            }
            let rest = &text[at..];
            let after_word = text[..at].ends_with(is_word_part);
            let length = if let Some(length) = address(rest) {
                length
            } else if stands_alone(first, self) {
                first.len_utf8()
            } else if is_word_part(first) || (!after_word && starts_number(rest)) {
                let length = word(rest, self);
                let (word, after) = rest.split_at(length);
                if owns_next(word, after, tokens.is_empty(), self) {
                    length + 1
                } else if let Some(stem) = stem_before_clitic(word) {
                    tokens.push(at..at + stem);
                    at += stem;
                    length - stem
                } else {
                    length
                }
            } else {
                punctuation(rest, first, self)
            };
            tokens.push(at..at + length);
            at += length;
        }
        tokens
    }

    pub(super) fn is_abbreviation(&self, word: &str) -> bool {
        ABBREVIATIONS.contains(&word) || self.abbreviations.contains(word)
    }
}

fn stands_alone(c: char, rules: &WordRules) -> bool {
    rules.characters && is_unspaced(c) && !is_latin(c)
}

/// The length of the web address that `text` starts with, if it does.
fn address(text: &str) -> Option<usize> {
    if !["http://", "https://", "www."].iter().any(|start| text.starts_with(start)) {
        return None;
    }
    let end = text.find(|c: char| !c.is_ascii_graphic() || "\"<>".contains(c));
    let address = &text[..end.unwrap_or(text.len())];
    Some(address.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']', '\'']).len())
}

/// Whether it starts as `+44`, `-0.5` and `.250` do.
fn starts_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'+' | b'-' | b'.', b'0'..=b'9', ..])
}

/// The length of the word that `text` starts with, with the punctuation that lies within it.
fn word(text: &str, rules: &WordRules) -> usize {
    let continues = |c: char| is_word_part(c) && !stands_alone(c, rules);
    let mut characters = text.char_indices().peekable();
    let mut before = characters.next().map_or(' ', |(_, c)| c);
    while let Some((at, c)) = characters.next() {
        if !continues(c) {
            let after = characters.peek().map_or(' ', |&(_, c)| c);
            let can_join = match c {
                '.' | '\'' | '’' | '&' | '@' => true,
                '-' | '\u{2010}' | '\u{2011}' => !rules.hyphens,
                ',' | ':' | '/' | '–' => before.is_ascii_digit() && after.is_ascii_digit(),
                _ => false,
            };
            // As in `U.S.-led`.
            let ends_initials = c == '.'
                && after == '-'
                && !rules.hyphens
                && before.is_uppercase()
                && text[at + 2..].starts_with(is_word_part);
            if !((can_join && continues(after)) || ends_initials) {
                return at;
            }
        }
        before = c;
    }
    text.len()
}

/// Whether the character after `word` belongs to it, as in `U.S.`, `Dr.` and `C$`.
fn owns_next(word: &str, after: &str, first_in_line: bool, rules: &WordRules) -> bool {
    if after.starts_with('$') {
        return word.len() <= 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    }
    let Some(after) = after.strip_prefix('.').filter(|after| !after.starts_with("..")) else {
        return false;
    };
    let is_short = |part: &str| part.chars().count() <= 2 && part.chars().all(char::is_alphabetic);
    let last_part = word.rsplit('-').next().unwrap_or(word);
    if last_part.contains('.') && last_part.split('.').all(is_short) {
        return true;
    }
    let Some(next) = after.trim_start().chars().next() else { return false };
    let is_initial = word.starts_with(char::is_uppercase) && word.chars().count() == 1;
    let starts_item = first_in_line && is_item_number(word);
    let is_before_number = next.is_ascii_digit() && BEFORE_NUMBERS.contains(&word);
    is_initial || starts_item || is_before_number || rules.is_abbreviation(word)
}

pub(crate) fn is_item_number(word: &str) -> bool {
    (1..=3).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn is_clitic(text: &str) -> bool {
    text.len() <= 5 && CLITICS.iter().any(|clitic| fold(text).eq_ignore_ascii_case(clitic))
}

/// The length of `does` in `doesn't`, or of `Ada` in `Ada's`.
pub(crate) fn stem_before_clitic(word: &str) -> Option<usize> {
    let apostrophe = word.rfind(['\'', '’'])?;
    let mut starts = [apostrophe.saturating_sub(1), apostrophe].into_iter();
    starts.find(|&start| start > 0 && word.get(start..).is_some_and(is_clitic))
}

/// The length of the mark that `text` starts with: a run such as `...`, a clitic that stands alone,
/// or one character as a reader sees it.
fn punctuation(text: &str, first: char, rules: &WordRules) -> usize {
    if fold_char(first) == '\'' {
        let length = word(text, rules);
        if is_clitic(&text[..length]) {
            return length;
        }
    }
    match first {
        '.' | '-' | '*' | '=' | '`' | '\'' => text.len() - text.trim_start_matches(first).len(),
        _ if first.is_ascii() => 1,
        _ => text.graphemes(true).next().map_or(text.len(), str::len),
    }
}
