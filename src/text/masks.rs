//! The places in a text where a span's boundary, or a span, would make no sense.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::characters::{fold_char, is_latin, is_line_break};
use super::graphemes;

const MARKUP: [char; 4] = ['*', '_', '`', '|'];

/// What is forbidden at a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mask {
    /// No span starts or ends between it and the token before.
    Join,
    /// No span reaches from the token before into it.
    Break,
    /// It is in no entity.
    Outside,
}

/// Which kinds of mask a model applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Masks {
    /// No boundary within a grapheme.
    pub graphemes: bool,
    /// No boundary within a run of Latin letters and digits, or within a number.
    pub runs: bool,
    /// No emoji in an entity, or in a word with other characters.
    pub emoji: bool,
    /// No span across a line break.
    pub line_breaks: bool,
    /// None of Markdown's marks of emphasis, code and cells in an entity.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub markup: bool,
}

impl Masks {
    /// The masks for these tokens of `text`, each after the index of its token, in order.
    pub fn find(
        self,
        text: &str,
        tokens: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Vec<(usize, Mask)> {
        let mut masks = Vec::new();
        if self.runs {
            find_runs(text, tokens.clone(), &mut masks);
        }
        if self.line_breaks && text.contains(is_line_break) {
            find_line_breaks(text, tokens.clone(), &mut masks);
        }
        if self.markup && text.contains(MARKUP) {
            find_marks(text, tokens.clone(), &mut masks);
        }
        if (self.graphemes || self.emoji) && !graphemes::are_all_plain(text) {
            self.find_graphemes(text, tokens, &mut masks);
        }
        masks.sort_unstable();
        // A join sorts first, and so it wins over a break at the same place.
        masks.dedup_by(|later, earlier| {
            later == earlier || (later.0 == earlier.0 && later.1 == Mask::Break)
        });
        masks
    }

    fn find_graphemes(
        self,
        text: &str,
        tokens: impl Iterator<Item = Range<usize>> + Clone,
        masks: &mut Vec<(usize, Mask)>,
    ) {
        let graphemes = graphemes::at_token_starts(text, tokens.clone());
        let mut previous_end = None;
        let mut previous_grapheme = 0..0;
        let mut is_emoji = false;
        for (t, (token, grapheme)) in tokens.zip(graphemes).enumerate() {
            let after_emoji = is_emoji;
            if grapheme != previous_grapheme {
                is_emoji = self.emoji && graphemes::is_emoji(&text[grapheme.clone()]);
            }
            if grapheme.start < token.start && previous_end == Some(token.start) {
                if self.graphemes {
                    masks.push((t, Mask::Join));
                }
            } else if t > 0 && (is_emoji || after_emoji) {
                masks.push((t, Mask::Break));
            }
            if is_emoji {
                masks.push((t, Mask::Outside));
            }
            previous_end = Some(token.end);
            previous_grapheme = grapheme;
        }
    }
}

fn find_runs(
    text: &str,
    tokens: impl Iterator<Item = Range<usize>>,
    masks: &mut Vec<(usize, Mask)>,
) {
    let mut previous_end = None;
    for (t, token) in tokens.enumerate() {
        if previous_end == Some(token.start) && is_within_run(text, token.start) {
            masks.push((t, Mask::Join));
        }
        previous_end = Some(token.end);
    }
}

/// Whether byte `at` lies within a run such as `iPhone`, `N95`, `3.5` or `45,210`.
fn is_within_run(text: &str, at: usize) -> bool {
    let is_run_part = |c: char| is_latin(c) || (matches!(c, 'À'..='ɏ') && c.is_alphabetic());
    let (before, after) = text.split_at(at);
    let Some(last) = before.chars().next_back() else { return false };
    if is_run_part(last) {
        after.starts_with(is_run_part) || is_number_separator(text, at)
    } else {
        is_number_separator(text, at - last.len_utf8())
    }
}

/// Whether a decimal point, or a comma between thousands, starts at byte `at`.
fn is_number_separator(text: &str, at: usize) -> bool {
    let is_digit = |c: char| fold_char(c).is_ascii_digit();
    let mut after = text[at..].chars();
    let digits_wanted = match after.next() {
        Some('.' | '．') => 1..=4,
        Some(',') => 3..=3,
        _ => return false,
    };
    let digits = after.take(4).take_while(|&c| is_digit(c)).count();
    text[..at].ends_with(is_digit) && digits_wanted.contains(&digits)
}

/// Within a word, as in `M*A*S*H`, these are no markup.
fn find_marks(
    text: &str,
    tokens: impl Iterator<Item = Range<usize>>,
    masks: &mut Vec<(usize, Mask)>,
) {
    for (t, token) in tokens.enumerate() {
        let is_within_word =
            || text[..token.start].ends_with(is_latin) && text[token.end..].starts_with(is_latin);
        if text[token.clone()].trim_matches(MARKUP).is_empty() && !is_within_word() {
            masks.push((t, Mask::Outside));
        }
    }
}

/// A line break lies between tokens, unless white space is a token too.
fn find_line_breaks(
    text: &str,
    tokens: impl Iterator<Item = Range<usize>>,
    masks: &mut Vec<(usize, Mask)>,
) {
    let mut previous_start = 0;
    for (t, token) in tokens.enumerate() {
        if t > 0 && text[previous_start..token.end].contains(is_line_break) {
            masks.push((t, Mask::Break));
        }
        if text[token.clone()].starts_with(is_line_break) {
            masks.push((t, Mask::Outside));
        }
        previous_start = token.start;
    }
}
