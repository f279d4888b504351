//! E-mail addresses, phone numbers and long ID or card numbers, found by their shape.

use std::ops::Range;

use crate::text::{fold_char, is_unspaced};

const EMAIL: &str = "EMAIL";
const PHONE: &str = "PHONE";
const ID: &str = "ID";
/// The types that need no model.
pub(crate) const CONTACT_TYPES: [&str; 3] = [EMAIL, PHONE, ID];

/// The digits of the shortest local phone number, and of the longest international one (E.164).
const PHONE_DIGITS: std::ops::RangeInclusive<usize> = 7..=15;
/// The most digits of a phone number with no prefix for the country or the area.
const NATIONAL_DIGITS: usize = 11;

/// The bytes and the type of each. They come in no order, and may overlap.
pub(super) fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let signs = text.match_indices(['@', '＠']).map(|(at, sign)| at..at + sign.len());
    let mut found = Vec::from_iter(signs.filter_map(|sign| address(text, sign)));
    let groups = runs(text, is_digit);
    if !groups.is_empty() {
        for chain in groups.chunk_by(|a, b| is_separator(&text[a.end..b.start])) {
            found.extend(Number { text, groups: chain }.parts().filter_map(Number::typed));
        }
        let words = runs(text, |c| fold_char(c).is_ascii_alphanumeric()).into_iter();
        found.extend(words.filter(|word| is_code(&text[word.clone()])).map(|word| (word, ID)));
    }
    found
}

/// The e-mail address around this `@`. Chinese has no space to end one, so only where no letter
/// stands before the sign are a few of its characters taken for the name.
fn address(text: &str, sign: Range<usize>) -> Option<(Range<usize>, &'static str)> {
    let is_part = |c: char, marks: &str| {
        let c = fold_char(c);
        (c.is_alphanumeric() && !is_unspaced(c)) || marks.contains(c)
    };
    let before = &text[..sign.start];
    let mut start = before.trim_end_matches(|c| is_part(c, "._-+%'=")).len();
    start = sign.start - before[start..].trim_start_matches(['.', '\'']).len();
    if start == sign.start {
        let name = before.char_indices().rev().take_while(|&(_, c)| c.is_alphabetic());
        (start, _) = name.take(4).last()?;
    }
    let after = &text[sign.end..];
    let host = &after[..after.len() - after.trim_start_matches(|c| is_part(c, ".-")).len()];
    let host = host.trim_end_matches(|c: char| !c.is_alphanumeric());
    let (_, domain) = host.rsplit_once(['.', '．'])?;
    domain.starts_with(char::is_alphabetic).then_some((start..sign.end + host.len(), EMAIL))
}

/// Whether it is letters with many digits, as the number of a passport is.
fn is_code(word: &str) -> bool {
    let digits = word.chars().filter(|&c| is_digit(c)).count();
    let length = word.chars().count();
    digits >= 6 && length >= 8 && length > digits
}

/// A decimal digit of any script. `〇`, `½` and `Ⅳ` are numeric too, but spell no such number.
fn is_digit(c: char) -> bool {
    matches!(c, '0'..='9' | '０'..='９') || (matches!(c, '\u{660}'..='\u{1cff}') && c.is_numeric())
}

/// Whether it can stand between two groups of the digits of one number.
fn is_separator(between: &str) -> bool {
    let marks: String = between.chars().take(4).map(fold_char).collect();
    let is_spacing = marks.chars().all(|c| matches!(c, ' ' | '-' | '(' | ')'));
    matches!(&*marks, "." | "/" | " / ") || (is_spacing && marks.len() < 4 && !marks.contains("  "))
}

/// The bytes of each longest run of characters that pass the test.
fn runs(text: &str, is_part: impl Fn(char) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, c) in text.char_indices().filter(|&(_, c)| is_part(c)) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += c.len_utf8(),
            _ => runs.push(at..at + c.len_utf8()),
        }
    }
    runs
}

/// One or more groups of digits, with separators between them.
#[derive(Clone, Copy)]
struct Number<'a> {
    text: &'a str,
    groups: &'a [Range<usize>],
}

impl Number<'_> {
    /// The numbers in it. A space may lie within one or between two, so it is cut only around a
    /// date or a decimal, and between two that are each long enough alone.
    fn parts(self) -> impl Iterator<Item = Self> {
        let is_space = |c: char| c.is_whitespace();
        let words = self.groups.chunk_by(|a, b| !self.text[a.end..b.start].contains(is_space));
        let words = Vec::from_iter(words.map(|groups| Self { groups, ..self }));
        let are_one = |a: &Self, b: &Self| {
            !(a.is_date_or_decimal() || b.is_date_or_decimal() || (a.is_long() && b.is_long()))
        };
        let mut parts = Vec::new();
        let mut rest = self.groups;
        for words in words.chunk_by(are_one) {
            let groups;
            (groups, rest) = rest.split_at(words.iter().map(|word| word.groups.len()).sum());
            let whole = Self { groups, ..self };
            parts.extend_from_slice(if whole.is_long() {
                std::slice::from_ref(&whole)
            } else {
                words
            });
        }
        parts.into_iter()
    }

    /// Its bytes with any `+` or `(` before them, and its type, if it is one to hide.
    fn typed(self) -> Option<(Range<usize>, &'static str)> {
        if !self.is_long() || self.is_date_or_decimal() || self.is_years_or_amount() {
            return None;
        }
        let digits: usize = self.lengths().sum();
        let has_prefix = self.is_international() || self.group(0).starts_with(['0', '０']);
        let most = if has_prefix { *PHONE_DIGITS.end() } else { NATIONAL_DIGITS };
        let is_social_security = self.lengths().eq([3, 2, 4]);
        let label = if digits <= most && !is_social_security { PHONE } else { ID };

        let Range { mut start, end } = self.groups[0].start..self.groups[self.groups.len() - 1].end;
        start = self.before().trim_end_matches(['+', '＋']).len().min(start);
        if self.text[self.groups[0].end..end].starts_with([')', '）']) {
            start = self.text[..start].trim_end_matches(['(', '（']).len();
        }
        Some((start..end, label))
    }

    /// Whether it has enough digits, and is no row of small numbers such as `6-4 7-5 6-3 6-2`.
    fn is_long(self) -> bool {
        let digits: usize = self.lengths().sum();
        let is_dense = digits >= 2 * self.groups.len() || self.is_international();
        digits >= *PHONE_DIGITS.start() && is_dense
    }

    fn is_international(self) -> bool {
        self.before().ends_with(['+', '＋'])
    }

    fn is_date_or_decimal(self) -> bool {
        match *Vec::from_iter(self.lengths()) {
            [4, 1..=2, 1..=2] => self.is_year(0),
            [1..=2, 1..=2, 4] => self.is_year(2),
            // As in `555.0123`.
            [3, 4] => false,
            [..9, ..9] => self.text[self.groups[0].end..].starts_with(['.', '．']),
            _ => false,
        }
    }

    /// As in `1998-1999` and `12 500 000`.
    fn is_years_or_amount(self) -> bool {
        let last = self.groups.len() - 1;
        let is_round = self.group(last) == "000" && self.lengths().all(|length| length <= 3);
        (is_round && !self.is_international()) || (0..=last).all(|i| self.is_year(i))
    }

    fn is_year(self, i: usize) -> bool {
        let digits: String = self.group(i).chars().map(fold_char).collect();
        digits.len() == 4 && ("1800".."2100").contains(&digits.as_str())
    }

    fn before(&self) -> &str {
        &self.text[..self.groups[0].start]
    }

    fn group(&self, i: usize) -> &str {
        &self.text[self.groups[i].clone()]
    }

    fn lengths(self) -> impl Iterator<Item = usize> {
        self.groups.iter().map(move |group| self.text[group.clone()].chars().count())
    }
}
