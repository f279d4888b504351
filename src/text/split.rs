//! Where sentences end.

use std::ops::Range;

use crate::data::Tokenizer;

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

/// A sentence ends after a stop and any closing quotes or brackets, or at an empty line.
pub(crate) fn sentence_ends(text: &str, tokens: &[Range<usize>], by: Tokenizer) -> Vec<usize> {
    let mut ends = Vec::new();
    let (mut stop, mut in_quotes, mut previous_end) = (Stop::None, false, 0);
    for (i, range) in tokens.iter().enumerate() {
        let (gap, token) = (&text[previous_end..range.start], &text[range.clone()]);
        previous_end = range.end;
        let own_stop = match token {
            _ if is_chinese_stop(token) || matches!(token, "।" | "؟" | "۔") => Stop::Certain,
            "!" | "?" => Stop::Likely,
            "." if by == Tokenizer::Word => Stop::Likely,
            _ => Stop::None,
        };
        let new_paragraph = gap.len() > 1 && gap.matches('\n').count() > 1;
        if stop != Stop::None || new_paragraph {
            let closes = match token {
                ")" | "]" | "''" | "】" => true,
                "\"" if by == Tokenizer::Char => in_quotes,
                "\"" | "'" | "»" => gap.is_empty(),
                _ => own_stop != Stop::None || is_chinese_closer(token) || token.trim().is_empty(),
            };
            let opens = |c: char| {
                let apart = !gap.is_empty() || (by == Tokenizer::Char && !c.is_ascii());
                apart && !c.is_lowercase() && !",;:，；：、".contains(c)
            };
            if new_paragraph || (!closes && (stop == Stop::Certain || token.starts_with(opens))) {
                ends.push(i);
            }
            if new_paragraph || !closes {
                stop = Stop::None;
            }
        }
        if own_stop != Stop::None && stop != Stop::Certain {
            stop = own_stop;
        }
        in_quotes ^= token == "\"";
    }
    ends.push(tokens.len());
    ends.retain(|&end| end > 0);
    ends
}
