//! Where sentences end.

use std::ops::Range;

use super::characters::is_line_break;
use super::tokenizer::Tokenizer;
use super::tokens::TokenRules;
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
}

impl SentenceRules {
    /// For each sentence of `text`, the index after its last token.
    pub(super) fn ends(
        self,
        text: &str,
        tokens: &[Range<usize>],
        rules: &TokenRules,
    ) -> Vec<usize> {
        let splitter = Splitter {
            tokenizer: rules.tokenizer,
            at_line_breaks: self.at_line_breaks,
            at_glued_stops: rules.exceptions.glued_stops,
        };
        splitter.sentence_ends(text, tokens)
    }
}

struct Splitter {
    tokenizer: Tokenizer,
    at_line_breaks: bool,
    /// Whether a full stop needs no space after it, as in `Berlin.Then`.
    at_glued_stops: bool,
}

impl Splitter {
    /// A sentence ends after a stop and any closing quotes or brackets, or at an empty line.
    fn sentence_ends(&self, text: &str, tokens: &[Range<usize>]) -> Vec<usize> {
        let at_line_breaks = self.at_line_breaks && text.contains(is_line_break);
        let mut ends = Vec::new();
        let mut stop = Stop::None;
        let mut in_quotes = false;
        let mut previous = 0..0;
        for (i, range) in tokens.iter().enumerate() {
            let gap = &text[previous.end..range.start];
            let token = &text[range.clone()];
            let new_paragraph = gap.len() > 1 && gap.matches('\n').count() > 1;
            let new_line =
                at_line_breaks && text[previous.start..range.start].contains(is_line_break);
            if new_paragraph || new_line {
                ends.push(i);
                stop = Stop::None;
            } else if stop != Stop::None && !self.closes(token, gap, in_quotes) {
                if stop == Stop::Certain || self.opens(token, gap, &text[previous]) {
                    ends.push(i);
                }
                stop = Stop::None;
            }
            let own_stop = self.stop_of(token);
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

    fn stop_of(&self, token: &str) -> Stop {
        match token {
            _ if is_chinese_stop(token) => Stop::Certain,
            "।" | "؟" | "۔" => Stop::Certain,
            "." if self.tokenizer == Tokenizer::Word => Stop::Likely,
            _ if token.bytes().all(|byte| matches!(byte, b'!' | b'?')) => Stop::Likely,
            _ => Stop::None,
        }
    }

    /// Whether `token`, after a stop, still belongs to the sentence.
    fn closes(&self, token: &str, gap: &str, in_quotes: bool) -> bool {
        match token {
            ")" | "]" | "''" | "】" => true,
            "\"" if self.tokenizer == Tokenizer::Char => in_quotes,
            "\"" | "'" | "»" => gap.is_empty(),
            _ if is_chinese_closer(token) || token.trim().is_empty() => true,
            _ => self.stop_of(token) != Stop::None,
        }
    }

    /// Whether `token`, after a likely stop, starts a sentence.
    fn opens(&self, token: &str, gap: &str, previous: &str) -> bool {
        let Some(first) = token.chars().next() else { return false };
        let is_apart = !gap.is_empty()
            || (self.tokenizer == Tokenizer::Char && !first.is_ascii())
            || (self.at_glued_stops && previous == "." && is_first_word(token));
        is_apart && !first.is_lowercase() && !",;:，；：、".contains(first)
    }
}
