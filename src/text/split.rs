//! Where sentences end.

use std::ops::Range;

use super::characters::is_line_break;
use super::half_width;
use super::layout::Layout;
use super::tokenizer::Tokenizer;
use super::tokens::TokenRules;
use super::unicode::is_plain;
use super::unicode::{CLOSING_BRACKET, DOT, QUOTE, STOP, TERMINAL};
use super::word_exceptions::is_first_word;

pub(crate) fn is_chinese_stop(token: &str) -> bool {
    matches!(token, "。" | "！" | "？")
}

pub(crate) fn is_chinese_closer(token: &str) -> bool {
    matches!(token, "”" | "’" | "』" | "」" | "》" | "）")
}

/// The kind of stop that the sentence has reached.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    None,
    /// One that also has other uses, so that it needs a space and no small letter after it.
    Likely,
    Certain,
}

/// What ends a sentence beside a stop and an empty line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SentenceRules {
    /// Whether one line break does.
    pub at_line_breaks: bool,
    pub layout: Layout,
}

impl SentenceRules {
    /// For each sentence of `text`, the index after its last token.
    pub(super) fn ends(
        self,
        text: &str,
        tokens: &[Range<usize>],
        rules: &TokenRules,
    ) -> Vec<usize> {
        let by_character = rules.tokenizer == Tokenizer::Char;
        let splitter = Splitter {
            text,
            rules,
            at_line_breaks: self.at_line_breaks
                && !self.layout.unwraps
                && text.contains(is_line_break),
            is_lower_case: rules.unicode && !text.contains(char::is_uppercase),
            has_half_width_stops: rules.unicode && by_character && half_width::is_half_width(text),
        };
        splitter.sentence_ends(tokens, &self.partings(text, tokens))
    }

    /// The tokens before which the layout parts `text`.
    pub fn partings(self, text: &str, tokens: &[Range<usize>]) -> Vec<usize> {
        self.layout.partings(text, tokens, self.at_line_breaks && self.layout.unwraps)
    }
}

/// The rules, as they apply to one text.
struct Splitter<'a> {
    text: &'a str,
    rules: &'a TokenRules,
    at_line_breaks: bool,
    /// Whether it has no capitals, so that a small letter may start a sentence.
    is_lower_case: bool,
    has_half_width_stops: bool,
}

impl Splitter<'_> {
    /// A sentence ends after a stop and any closing quotes or brackets, at an empty line, and before
    /// the tokens of `partings`.
    fn sentence_ends(&self, tokens: &[Range<usize>], partings: &[usize]) -> Vec<usize> {
        let text = self.text;
        let mut ends = Vec::new();
        let mut stop = Stop::None;
        let mut in_quotes = false;
        let mut previous = 0..0;
        for (i, range) in tokens.iter().enumerate() {
            let gap = &text[previous.end..range.start];
            let token = &text[range.clone()];
            let own_stop = self.stop_at(range.clone());
            let new_paragraph = gap.len() > 1 && gap.matches('\n').count() > 1;
            let new_line =
                self.at_line_breaks && text[previous.start..range.start].contains(is_line_break);
            if new_paragraph || new_line || partings.binary_search(&i).is_ok() {
                ends.push(i);
                stop = Stop::None;
            } else if stop != Stop::None
                && own_stop == Stop::None
                && !self.closes(token, gap, in_quotes)
            {
                if stop == Stop::Certain || self.opens(token, gap, &text[previous]) {
                    ends.push(i);
                }
                stop = Stop::None;
            }
            if own_stop != Stop::None && stop != Stop::Certain {
                stop = own_stop;
            }
            in_quotes ^= token == "\"";
            previous = range.clone();
        }
        ends.push(tokens.len());
        ends.retain(|&end| end > 0);
        ends
    }

    fn by_character(&self) -> bool {
        self.rules.tokenizer == Tokenizer::Char
    }

    fn stop_at(&self, bytes: Range<usize>) -> Stop {
        match &self.text[bytes.clone()] {
            "。" | "！" | "？" | "।" | "؟" | "۔" => Stop::Certain,
            "." if !self.by_character() => Stop::Likely,
            token if token.bytes().all(|byte| matches!(byte, b'!' | b'?')) => Stop::Likely,
            token if !self.rules.unicode || (token != "." && token.starts_with(is_plain)) => {
                Stop::None
            }
            _ if self.has_half_width_stops && half_width::is_stop(self.text, bytes) => Stop::Likely,
            token if STOP.is(token) && !DOT.is(token) => Stop::Certain,
            _ => Stop::None,
        }
    }

    /// Whether `token`, after a stop, still belongs to the sentence.
    fn closes(&self, token: &str, gap: &str, in_quotes: bool) -> bool {
        match token {
            ")" | "]" | "''" | "】" => true,
            "\"" if self.by_character() => in_quotes,
            "\"" | "'" | "»" => gap.is_empty(),
            _ if is_chinese_closer(token) || token.trim().is_empty() => true,
            _ if !self.rules.unicode => false,
            _ if self.by_character() => CLOSING_BRACKET.is(token),
            _ => {
                let is_emphasis = token.bytes().all(|byte| b"*_".contains(&byte));
                CLOSING_BRACKET.is(token) || (gap.is_empty() && (QUOTE.is(token) || is_emphasis))
            }
        }
    }

    /// Whether `token`, after a likely stop, starts a sentence.
    fn opens(&self, token: &str, gap: &str, previous: &str) -> bool {
        let Some(first) = token.chars().next() else { return false };
        let is_apart = !gap.is_empty()
            || (self.by_character() && !first.is_ascii())
            || (self.rules.exceptions.glued_stops && previous == "." && is_first_word(token));
        let goes_on = ",;:，；：、".contains(first) || (self.rules.unicode && TERMINAL.is(token));
        is_apart && !goes_on && (self.is_lower_case || !first.is_lowercase())
    }
}
