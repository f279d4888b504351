//! Where a model's training data has other words than the word tokenizer would give.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::characters::{fold, is_word_part};
use super::word_set::WordSet;
use super::words::{WordRules, is_clitic};

/// The longest of the data's own tokens that is kept whole, in bytes.
pub(crate) const MAX_WHOLE_TOKEN_BYTES: usize = 64;
/// The longest address that is kept whole, in bytes.
const MAX_ADDRESS_BYTES: usize = 512;
/// After a full stop, these end a name and start no sentence.
const DOMAINS: [&str; 8] = ["Com", "Net", "Org", "Edu", "Gov", "Co", "Io", "Js"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WordExceptions {
    /// Tokens that stay whole, such as `:)` and `f.eks.`, folded.
    pub tokens: WordSet,
    /// Whether `@ada_l` is one token.
    pub mentions: bool,
    /// Whether `#SundayRun` is one token.
    pub hashtags: bool,
    /// Whether `ada+news@example.com` and `example.com/a/b` are each one token.
    pub addresses: bool,
    /// Whether `don't` and `Ada's` are each one token.
    pub clitics: bool,
    /// Whether `Berlin.Then` is three tokens, of two sentences.
    pub glued_stops: bool,
}

impl WordExceptions {
    /// The tokens that `rules` give for `text`, split and joined again as the data has them.
    pub(super) fn apply(&self, text: &str, rules: &WordRules, unicode: bool) -> Vec<Range<usize>> {
        let words = rules.tokens(text, unicode);
        if *self == Self::default() {
            return words;
        }
        let mut pieces = Vec::with_capacity(words.len());
        for word in words {
            self.split(text, word, rules, &mut pieces);
        }
        let mut tokens = Vec::with_capacity(pieces.len());
        let mut rest = &pieces[..];
        while let Some(first) = rest.first() {
            let count = self.pieces_to_join(text, rest);
            tokens.push(first.start..rest[count - 1].end);
            rest = &rest[count..];
        }
        tokens
    }

    /// Adds the pieces of a word: itself, unless it holds a glued stop or starts with an elision.
    fn split(
        &self,
        text: &str,
        range: Range<usize>,
        rules: &WordRules,
        pieces: &mut Vec<Range<usize>>,
    ) {
        let word = &text[range.clone()];
        let Some(at) = word.find(['.', '\'', '’']) else {
            pieces.push(range);
            return;
        };
        let after = at + word[at..].chars().next().map_or(0, char::len_utf8);
        let (stem, rest) = (&word[..at], &word[after..]);
        if rest.is_empty() || is_clitic(word) {
            pieces.push(range);
        } else if self.glued_stops && word[at..].starts_with('.') && is_glued(stem, rest, rules) {
            pieces.push(range.start..range.start + at);
            pieces.push(range.start + at..range.start + after);
            pieces.push(range.start + after..range.end);
        } else if is_elision(&word[..after]) && self.tokens.contains(&fold(&word[..after])) {
            pieces.push(range.start..range.start + after);
            pieces.push(range.start + after..range.end);
        } else {
            pieces.push(range);
        }
    }

    /// How many of these pieces, from the first, make one token.
    fn pieces_to_join(&self, text: &str, pieces: &[Range<usize>]) -> usize {
        let [first, second, ..] = pieces else { return 1 };
        if first.end != second.start {
            return 1;
        }
        let after_word = text[..first.start].ends_with(is_word_part);
        let pair = &text[first.start..second.end];
        let is_pair = (self.mentions && !after_word && is_marked_name(pair, '@'))
            || (self.hashtags && !after_word && is_marked_name(pair, '#'))
            || (self.clitics && is_clitic(&text[second.clone()]) && pair.starts_with(is_word_part));

        let mut count = if is_pair { 2 } else { 1 };
        count = count.max(self.longest_known(text, pieces));
        if self.addresses
            && !after_word
            && let Some(length) = address_length(&text[first.start..])
            && let Ok(last) =
                pieces.binary_search_by_key(&(first.start + length), |piece| piece.end)
        {
            count = count.max(last + 1);
        }
        count
    }

    /// The most pieces, from the first, that make one of `self.tokens`; 1 if none do.
    fn longest_known(&self, text: &str, pieces: &[Range<usize>]) -> usize {
        let mut longest = 1;
        for last in 1..pieces.len() {
            if self.tokens.is_empty() || pieces[last - 1].end != pieces[last].start {
                break;
            }
            let joined = fold(&text[pieces[0].start..pieces[last].end]);
            if self.tokens.contains(&joined) {
                longest = last + 1;
            } else if joined.len() >= MAX_WHOLE_TOKEN_BYTES {
                break;
            }
        }
        longest
    }
}

/// Whether a full stop between these two ends a sentence, and is not part of a name.
fn is_glued(before: &str, after: &str, rules: &WordRules) -> bool {
    let is_long_enough = match before.chars().count() {
        0 | 1 => false,
        2 => before.chars().all(char::is_lowercase),
        _ => true,
    };
    is_long_enough
        && before.chars().all(|c| c.is_alphanumeric() || c == '-')
        && !rules.is_abbreviation(before)
        && is_first_word(after)
}

/// Whether it looks like the first word of a sentence: a capital, and then small letters.
pub(super) fn is_first_word(word: &str) -> bool {
    let mut letters = word.chars();
    let is_capitalised =
        letters.next().is_some_and(char::is_uppercase) && letters.all(char::is_lowercase);
    let is_initial = word.chars().count() == 1 && !matches!(word, "I" | "A");
    is_capitalised && !is_initial && !DOMAINS.contains(&word)
}

/// Whether it is letters and an apostrophe, as the `l'` of `l'homme` is.
pub(crate) fn is_elision(token: &str) -> bool {
    let stem = token.strip_suffix(['\'', '’']).unwrap_or("");
    !stem.is_empty() && stem.chars().all(char::is_alphabetic)
}

/// Whether it is `mark` and then a name, as a mention or a hashtag is.
pub(crate) fn is_marked_name(token: &str, mark: char) -> bool {
    let name = token.strip_prefix(mark).unwrap_or("");
    name.starts_with(is_word_part) && name.contains(char::is_alphabetic)
}

/// The length of the email address, or the host with a path, that `text` starts with.
pub(crate) fn address_length(text: &str) -> Option<usize> {
    let length_of = |text: &str, marks: &[u8]| {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || marks.contains(byte);
        text.bytes().take(MAX_ADDRESS_BYTES).take_while(is_part).count()
    };
    let is_host = |host: &str| {
        let domain = host.rsplit_once('.').map_or("", |(_, domain)| domain);
        domain.len() >= 2 && domain.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return None;
    }
    let (head, rest) = text.split_at(length_of(text, b".-_+"));
    if let Some(rest) = rest.strip_prefix('@') {
        let host = rest[..length_of(rest, b".-")].trim_end_matches(['.', '-']);
        is_host(host).then_some(head.len() + 1 + host.len())
    } else if rest.starts_with('/') && is_host(head) {
        let path = rest[..length_of(rest, b"/.-_+~%?=&#")].trim_end_matches(['.', '?']);
        Some(head.len() + path.len())
    } else {
        None
    }
}
