//! Spans whose offsets count tokens and not characters, as those of SpERT and GLiNER do.

use std::ops::Range;

use crate::formats::standoff::{Document, Mark};

/// Whether every span fits within the tokens of its record, if its offsets count them.
pub(super) fn fit(documents: &[Document]) -> bool {
    marks(documents).all(|(_, tokens, mark)| {
        mark.start < tokens.len() && mark.start <= mark.end && mark.end <= tokens.len()
    })
}

/// Whether most spans would cut a token, if their offsets counted characters.
pub(super) fn miss_as_characters(documents: &[Document]) -> bool {
    let misses = marks(documents).filter(|(text, tokens, mark)| {
        let byte = |offset| text.char_indices().nth(offset).map_or(text.len(), |(at, _)| at);
        let (start, end) = (byte(mark.start), byte(mark.end));
        !tokens.iter().any(|token| token.start == start)
            || !tokens.iter().any(|token| token.end == end)
    });
    let misses = misses.count();
    misses > 1 && 2 * misses > marks(documents).count()
}

/// Whether a span's end is its last token. A span's own text shows that, and so does a span of one
/// token, which then ends where it starts.
pub(super) fn include_their_ends(documents: &[Document]) -> bool {
    let ends_within = marks(documents).all(|(_, tokens, mark)| mark.end < tokens.len());
    ends_within
        && marks(documents).any(|(text, tokens, mark)| {
            let covered = &text[tokens[mark.start].start..tokens[mark.end].end];
            mark.start == mark.end || mark.quote.as_deref() == Some(covered)
        })
}

/// Makes the offsets count code points. The spans must [`fit`].
pub(super) fn to_characters(documents: &mut [Document], includes_end: bool) {
    for Document { text, tokens, marks, .. } in documents {
        let tokens = tokens.as_deref().unwrap_or_default();
        for mark in marks {
            let start = tokens[mark.start].start;
            let covered = &tokens[mark.start..mark.end + usize::from(includes_end)];
            let end = covered.last().map_or(start, |token| token.end);
            mark.start = text[..start].chars().count();
            mark.end = text[..end].chars().count();
        }
    }
}

/// Each span, with the text and the tokens of its record.
fn marks(documents: &[Document]) -> impl Iterator<Item = (&str, &[Range<usize>], &Mark)> {
    documents.iter().flat_map(|document| {
        let tokens = document.tokens.as_deref().unwrap_or_default();
        document.marks.iter().map(move |mark| (document.text.as_str(), tokens, mark))
    })
}
