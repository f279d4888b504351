//! Graphemes: what a reader sees as one character, such as a letter with its accents, or an emoji.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// Whether every character of `text` is a grapheme by itself, and no emoji. Most text is like
/// that, and this is far quicker than finding its graphemes.
pub(super) fn are_all_plain(text: &str) -> bool {
    let is_plain = |c: char| {
        matches!(c,
            '\0'..='\u{2ff}' // Latin
            | '\u{370}'..='\u{482}' // Greek, Cyrillic
            | '\u{2010}'..='\u{2027}' // dashes, quotes
            | '\u{3000}'..='\u{3029}' | '\u{ff01}'..='\u{ff9d}' // CJK punctuation
            | '\u{3041}'..='\u{3096}' | '\u{30a0}'..='\u{30ff}' // kana
            | '\u{3400}'..='\u{9fff}' // Han
        )
    };
    text.is_ascii() || text.chars().all(is_plain)
}

/// Whether a grapheme is a pictograph, a flag or a keycap. Stars are left out, as names have them.
pub(super) fn is_emoji(grapheme: &str) -> bool {
    let is_sign = |c: char| {
        matches!(c,
            '\u{1f000}'..='\u{1faff}'
            | '\u{2600}'..='\u{2604}' | '\u{2607}'..='\u{27bf}'
            | '\u{231a}' | '\u{231b}' | '\u{23e9}'..='\u{23fa}'
            | '\u{2b1b}' | '\u{2b1c}' | '\u{2b50}' | '\u{2b55}'
            | '\u{fe0f}' // asks for the emoji form of the character before it
            | '\u{20e3}' // keycap
        )
    };
    grapheme.contains(is_sign)
}

/// For each token, the bytes of the grapheme in which it starts.
pub(super) fn at_token_starts(
    text: &str,
    tokens: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let mut graphemes = text.grapheme_indices(true);
    let mut current = 0..0;
    tokens.map(move |token| {
        while current.end <= token.start {
            let Some((start, grapheme)) = graphemes.next() else { break };
            current = start..start + grapheme.len();
        }
        current.clone()
    })
}

/// Joins each token that starts within a grapheme to the token that it touches.
pub(super) fn join_tokens(text: &str, tokens: Vec<Range<usize>>) -> Vec<Range<usize>> {
    if are_all_plain(text) {
        return tokens;
    }
    let mut joined: Vec<Range<usize>> = Vec::with_capacity(tokens.len());
    for (token, grapheme) in tokens.iter().zip(at_token_starts(text, tokens.iter().cloned())) {
        match joined.last_mut() {
            Some(last) if grapheme.start < token.start && last.end == token.start => {
                last.end = token.end;
            }
            _ => joined.push(token.clone()),
        }
    }
    joined
}
