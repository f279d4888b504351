//! Words and punctuation, as CoNLL-2003 has them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::characters::{fold, fold_char, is_gap, is_latin, is_unspaced, is_word_part};
use super::unicode::{EXTENDER, WITHIN_WORD, WORD_PART, is_invisible};
use super::word_set::WordSet;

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
    pub abbreviations: WordSet,
}

impl WordRules {
    /// The byte ranges of the words and punctuation marks of `text`, by Unicode's properties or not.
    pub(super) fn tokens(&self, text: &str, unicode: bool) -> Vec<Range<usize>> {
        let is_lower_case = unicode && !text.contains(char::is_uppercase);
        Scanner { rules: self, unicode, is_lower_case }.tokens(text)
    }

    pub(super) fn is_abbreviation(&self, word: &str) -> bool {
        ABBREVIATIONS.contains(&word) || self.abbreviations.contains(word)
    }
}

/// The rules, as they apply to one text.
struct Scanner<'a> {
    rules: &'a WordRules,
    unicode: bool,
    /// Whether the text has no capitals, so that `dr.` stands for `Dr.`.
    is_lower_case: bool,
}

impl Scanner<'_> {
    fn tokens(&self, text: &str) -> Vec<Range<usize>> {
        let mut tokens = Vec::with_capacity(text.len() / 5);
        let mut at = 0;
        while let Some(first) = text[at..].chars().next() {
            if is_gap(first) || (self.unicode && is_invisible(first)) {
                at += first.len_utf8();
                continue;
            }
            let (before, rest) = text.split_at(at);
            let after_word = before.ends_with(|c| self.is_word_part(c));
            // The name of `@_ada_` has its underscores, but those of `_Ada_` are emphasis.
            let is_handle = before.ends_with(['@', '#']);
            let length = if let Some(length) = self.address(rest) {
                length
            } else if self.stands_alone(first) {
                first.len_utf8()
            } else if self.is_word_part(first)
                || (is_handle && first == '_')
                || (!after_word && starts_number(rest))
            {
                let length = self.word(rest, is_handle);
                let (word, after) = rest.split_at(length);
                if self.owns_next(word, after, tokens.is_empty()) {
                    length + 1
                } else if let Some(stem) = stem_before_clitic(word) {
                    tokens.push(at..at + stem);
                    at += stem;
                    length - stem
                } else {
                    length
                }
            } else {
                self.punctuation(rest, first)
            };
            tokens.push(at..at + length);
            at += length;
        }
        tokens
    }

    fn is_word_part(&self, c: char) -> bool {
        match self.unicode {
            true if c.is_ascii() => c.is_ascii_alphanumeric(),
            true => WORD_PART.has(c),
            false => is_word_part(c),
        }
    }

    fn stands_alone(&self, c: char) -> bool {
        self.rules.characters && is_unspaced(c) && !is_latin(c)
    }

    /// The length of the web address that `text` starts with, if it does.
    fn address(&self, text: &str) -> Option<usize> {
        if !["http://", "https://", "www."].iter().any(|start| text.starts_with(start)) {
            return None;
        }
        let end = if self.unicode {
            end_of_address(text)
        } else {
            text.find(is_beyond_address).unwrap_or(text.len())
        };
        Some(text[..end].trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']', '\'']).len())
    }

    /// The length of the word that `text` starts with, with the punctuation that lies within it.
    fn word(&self, text: &str, keeps_underscores: bool) -> usize {
        let continues = |c: char| {
            (self.is_word_part(c) && !self.stands_alone(c)) || (keeps_underscores && c == '_')
        };
        // Any number of these may stand between two letters.
        let is_link = |c: char| self.unicode && (c == '_' || (is_invisible(c) && !is_gap(c)));
        let mut characters = text.char_indices().peekable();
        let mut before = characters.next().map_or(' ', |(_, c)| c);
        while let Some((at, c)) = characters.next() {
            if !continues(c) {
                let after = characters.peek().map_or(' ', |&(_, c)| c);
                let can_join = match c {
                    '.' | '\'' | '’' | '&' | '@' => true,
                    '-' | '\u{2010}' | '\u{2011}' => !self.rules.hyphens,
                    ',' | ':' | '/' | '–' => before.is_ascii_digit() && after.is_ascii_digit(),
                    _ => self.unicode && !c.is_ascii() && WITHIN_WORD.has(c) && !is_unspaced(after),
                };
                // As in `U.S.-led`.
                let ends_initials = c == '.'
                    && after == '-'
                    && !self.rules.hyphens
                    && (before.is_uppercase() || (self.is_lower_case && is_initials(&text[..at])))
                    && text[at + 2..].starts_with(|c| self.is_word_part(c));
                let links =
                    is_link(c) && text[at..].trim_start_matches(is_link).starts_with(continues);
                if !((can_join && continues(after)) || ends_initials || links) {
                    return at;
                }
                while links && characters.next_if(|&(_, c)| is_link(c)).is_some() {}
            }
            before = c;
        }
        text.len()
    }

    /// Whether the character after `word` belongs to it, as in `U.S.`, `Dr.` and `C$`.
    fn owns_next(&self, word: &str, after: &str, first_in_line: bool) -> bool {
        if after.starts_with('$') {
            return word.len() <= 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
        }
        let Some(after) = after.strip_prefix('.').filter(|after| !after.starts_with("..")) else {
            return false;
        };
        if is_initials(word.rsplit('-').next().unwrap_or(word)) {
            return true;
        }
        let Some(next) = after.trim_start().chars().next() else { return false };
        let is_abbreviation = |word: &str| {
            let is_initial = word.starts_with(char::is_uppercase) && word.chars().count() == 1;
            let is_before_number = next.is_ascii_digit() && BEFORE_NUMBERS.contains(&word);
            is_initial || is_before_number || self.rules.is_abbreviation(word)
        };
        let hides_case = self.is_lower_case || (self.unicode && !word.contains(char::is_lowercase));
        (first_in_line && is_item_number(word))
            || is_abbreviation(word)
            || (hides_case && is_abbreviation(&capitalised(&word.to_lowercase())))
    }

    /// The length of the mark that `text` starts with: a run such as `...`, a clitic that stands
    /// alone, or one character as a reader sees it.
    fn punctuation(&self, text: &str, first: char) -> usize {
        if fold_char(first) == '\'' {
            let length = self.word(text, false);
            if is_clitic(&text[..length]) {
                return length;
            }
        }
        let is_extended = || self.unicode && text[1..].starts_with(|c| EXTENDER.has(c));
        match first {
            _ if !first.is_ascii() || is_extended() => {
                text.graphemes(true).next().map_or(text.len(), str::len)
            }
            '.' | '-' | '*' | '=' | '`' | '\'' | '_' => {
                text.len() - text.trim_start_matches(first).len()
            }
            _ => 1,
        }
    }
}

fn is_beyond_address(c: char) -> bool {
    !c.is_ascii_graphic() || "\"<>".contains(c)
}

/// An address also ends where the text around it goes on with no space: at a bracket that it did not
/// open, at Markdown's marks, or at a comma before a word.
fn end_of_address(text: &str) -> usize {
    let mut open_brackets = 0;
    for (at, c) in text.char_indices() {
        let is_end = match c {
            '(' | '[' => {
                open_brackets += 1;
                false
            }
            ')' | ']' => {
                open_brackets -= 1;
                open_brackets < 0
            }
            ',' | ';' => {
                let rest = text[at + 1..].trim_start_matches(char::is_alphabetic);
                let rest_is_text = rest.trim_start_matches(['.', ',']).chars().next();
                at + 1 + rest.len() < text.len() && rest_is_text.is_none_or(is_beyond_address)
            }
            _ => is_beyond_address(c) || "|*`".contains(c),
        };
        if is_end {
            return at;
        }
    }
    text.len()
}

/// Whether it starts as `+44`, `-0.5` and `.250` do.
fn starts_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'+' | b'-' | b'.', b'0'..=b'9', ..])
}

/// Whether it is like the `U.S` of `U.S.`.
fn is_initials(word: &str) -> bool {
    let is_short =
        |part: &str| part.chars().nth(2).is_none() && part.chars().all(char::is_alphabetic);
    word.contains('.') && word.split('.').all(is_short)
}

/// `word` with its first character in upper case.
pub(crate) fn capitalised(word: &str) -> String {
    let mut characters = word.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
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
