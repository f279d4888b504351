//! From the offsets of spans to bytes. Tools differ in what they count, in whether `\r\n` is one,
//! and in whether a span includes its end.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::document::{Annotation, Document};
use crate::formats::options::{Ends, Offsets};
use crate::text::is_gap;
use crate::wording::{counted, excerpt};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::formats) struct OffsetConvention {
    pub unit: Offsets,
    pub counts_crlf_once: bool,
    pub ends: Ends,
}

/// The offsets of one text.
pub(in crate::formats) struct OffsetMap<'a> {
    text: &'a str,
    units: Units<'a>,
    includes_end: bool,
}

enum Units<'a> {
    /// Each is a byte.
    Bytes,
    /// The byte at each offset. Within a character, it is one that is no boundary.
    Starts(Vec<u32>),
    Tokens(Cow<'a, [Range<usize>]>),
}

impl OffsetConvention {
    pub fn map(self, document: &Document) -> OffsetMap<'_> {
        let text = document.text.as_str();
        let starts = |starts: &mut dyn Iterator<Item = usize>| {
            Units::Starts(starts.chain([text.len()]).map(|at| at as u32).collect())
        };
        let unit = if document.has_only_tokens { Offsets::Tokens } else { self.unit };
        let units = match (unit, &document.tokens) {
            (Offsets::Tokens, Some(tokens)) => Units::Tokens(tokens.into()),
            (Offsets::Tokens, None) => {
                let at = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
                Units::Tokens(text.split_whitespace().map(|w| at(w)..at(w) + w.len()).collect())
            }
            _ if text.is_ascii() && !text.contains('\r') => Units::Bytes,
            (Offsets::Graphemes, _) => starts(&mut text.grapheme_indices(true).map(|(at, _)| at)),
            (unit, _) => starts(&mut text.char_indices().flat_map(|(at, c)| {
                at..at
                    + match unit {
                        _ if self.counts_crlf_once && c == '\n' && text[..at].ends_with('\r') => 0,
                        Offsets::Utf16 => c.len_utf16(),
                        Offsets::Bytes => c.len_utf8(),
                        _ => 1,
                    }
            })),
        };
        OffsetMap { text, units, includes_end: self.ends == Ends::Included }
    }
}

impl Display for OffsetConvention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let crlf = if self.counts_crlf_once { " with each line end \\r\\n as one" } else { "" };
        write!(f, "{}{crlf}, with the end {}", self.unit, self.ends)
    }
}

impl OffsetMap<'_> {
    /// The bytes of a span, or what is wrong with its offsets.
    pub fn bytes(&self, span: &Annotation) -> Result<Range<usize>, String> {
        let units = if span.is_in_bytes { &Units::Bytes } else { &self.units };
        let start = span.start;
        let end = span.end.saturating_add(usize::from(self.includes_end && !span.is_in_bytes));
        let past_end = |length| format!("ends after the text, whose length is {length}");
        let bytes = match units {
            _ if start > end => return Err("ends before it starts".to_owned()),
            Units::Bytes if end > self.text.len() => return Err(past_end(self.text.len())),
            Units::Starts(starts) if end >= starts.len() => return Err(past_end(starts.len() - 1)),
            Units::Tokens(tokens) if end > tokens.len() => {
                return Err(format!("ends after its {}", counted(tokens.len(), "token")));
            }
            Units::Bytes => start..end,
            Units::Starts(starts) => starts[start] as usize..starts[end] as usize,
            Units::Tokens(_) if start == end => 0..0,
            Units::Tokens(tokens) => tokens[start].start..tokens[end - 1].end,
        };
        self.text.get(bytes.clone()).map(|_| bytes).ok_or("cuts a character in two".to_owned())
    }

    /// How a span's own text differs from these bytes, if it does in more than white space and case.
    pub fn contradiction(&self, span: &Annotation, bytes: Range<usize>) -> Option<String> {
        let found = &self.text[bytes];
        let quote = span.quote.as_ref().filter(|&quote| quote != found)?;
        let (expected, seen) = (visible(quote), visible(found));
        // The text of a span in pieces lacks their gaps.
        let fits_at_both_ends = span.is_in_pieces
            && expected.chars().next() == seen.chars().next()
            && expected.chars().next_back() == seen.chars().next_back();
        (expected != seen && !fits_at_both_ends).then(|| {
            format!("should be {}, but the text there is {}", excerpt(quote), excerpt(found))
        })
    }
}

/// Whether this byte is within a word or a number of a script that has case.
pub(in crate::formats) fn is_within_word(text: &str, at: usize) -> bool {
    let is_letter = |c: char| c.is_lowercase() || c.is_uppercase() || c.is_ascii_digit();
    text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter)
}

/// A text without its white space and case. Label Studio quotes a line break as `\` and `n`.
pub(super) fn visible(text: &str) -> String {
    text.replace("\\n", "").replace(is_gap, "").to_lowercase()
}
