//! From the offsets of character spans to bytes. Tools differ in what they count, in whether `\r\n`
//! is one, and in whether a span includes its end.

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use super::document::{Document, Mark};
use crate::formats::builder::Builder;
use crate::formats::options::Offsets;
use crate::text::{Tokenizer, is_gap};
use crate::wording::excerpt;

/// The most documents of each kind that the ways of counting are tried on.
const MAX_EVIDENCE: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Counting {
    unit: Offsets,
    crlf_as_one: bool,
    includes_end: bool,
}

/// The byte at each offset of one text; none within a character.
pub(super) struct Ruler<'a> {
    text: &'a str,
    bytes: Vec<Option<u32>>,
    includes_end: bool,
}

/// How badly a way of counting fits some spans. The fields are in the order of their weight.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    /// The spans that are impossible, or contradict their own text.
    wrong: usize,
    /// Whether it is a way that few tools have.
    is_unusual: bool,
    /// The spans that start or end where people's seldom do.
    odd: usize,
}

impl Counting {
    /// The way of counting that fits the spans best, of those that the user allows. Of equals it is
    /// the one with the unit of the `tool` that wrote them, or code points. The user is told of a
    /// choice that was not plain.
    pub fn choose(documents: &[Document], tool: Option<Offsets>, builder: &mut Builder) -> Self {
        let asked = builder.options.offsets;
        let expected = Self::plain(asked.or(tool).unwrap_or(Offsets::CodePoints));
        let is_quoted =
            |document: &&Document| document.marks.iter().any(|mark| mark.quote.is_some());
        let mut evidence: Vec<_> = documents.iter().filter(is_quoted).take(MAX_EVIDENCE).collect();
        let has_quotes = !evidence.is_empty();
        evidence.extend(documents.iter().filter(|d| units_differ_in(d)).take(MAX_EVIDENCE));

        let misfit = |way: Self| {
            let is_unusual = way.includes_end || way.unit == Offsets::Bytes;
            let mut misfit = Misfit { is_unusual, ..Misfit::default() };
            for document in &evidence {
                way.ruler(&document.text).count_misfits(&document.marks, &mut misfit);
            }
            misfit
        };
        let mut best = expected;
        let mut least = misfit(expected);
        for way in Self::ways(asked, has_quotes) {
            if least == Misfit::default() {
                break;
            }
            let found = misfit(way);
            if found < least {
                best = way;
                least = found;
            }
        }

        let sample = &documents[..documents.len().min(MAX_EVIDENCE)];
        let may_guess = asked.is_none() && builder.options.tokenizer != Some(Tokenizer::Char);
        if may_guess && !has_quotes && best.stops_short_of_words(sample) {
            let message =
                "offsets are read with the end included, as spans stop short of their words";
            builder.warn(None, message);
            return Self { includes_end: true, ..best };
        }

        let first_difference = |rival: Self| {
            evidence.iter().find(|document| {
                let ours = best.ruler(&document.text);
                let theirs = rival.ruler(&document.text);
                document.marks.iter().any(|mark| ours.range(mark) != theirs.range(mark))
            })
        };
        let mut warn = |document: &Document, message: String| {
            builder.warn(document.place.shown_line(), document.place.about(message));
        };
        if best != expected {
            if let Some(document) = first_difference(expected) {
                warn(
                    document,
                    format!("offsets are read as {}, as the spans fit best so", best.describe()),
                );
            }
        } else if asked.is_none() {
            // Outside of doccano, hardly a tool counts graphemes.
            let rivals: &[Offsets] = match tool {
                Some(_) => &[Offsets::Graphemes, Offsets::CodePoints],
                None => &[Offsets::Utf16],
            };
            for &unit in rivals {
                if let Some(document) = first_difference(Self::plain(unit))
                    && misfit(Self::plain(unit)) == least
                {
                    let message = format!(
                        "offsets are read as {0}, but would fit as well as {unit}, which counts an \
                         emoji or a rare character otherwise; give --offsets {0} or --offsets {unit}",
                        best.unit
                    );
                    warn(document, message);
                    break;
                }
            }
        }
        best
    }

    /// Whether most spans end within a word, and none does if it includes its end.
    fn stops_short_of_words(self, documents: &[Document]) -> bool {
        let misfits = |way: Self| {
            let mut misfit = Misfit::default();
            for document in documents {
                way.ruler(&document.text).count_misfits(&document.marks, &mut misfit);
            }
            misfit.wrong + misfit.odd
        };
        let spans: usize = documents.iter().map(|document| document.marks.len()).sum();
        spans > 1
            && 3 * misfits(self) >= 2 * spans
            && misfits(Self { includes_end: true, ..self }) == 0
    }

    fn plain(unit: Offsets) -> Self {
        Self { unit, crlf_as_one: false, includes_end: false }
    }

    /// The ways to try, the likeliest first.
    fn ways(asked: Option<Offsets>, has_quotes: bool) -> Vec<Self> {
        let mut units = vec![Offsets::CodePoints, Offsets::Utf16, Offsets::Graphemes];
        let mut ends = vec![false];
        if has_quotes {
            units.push(Offsets::Bytes);
            ends.push(true);
        }
        if let Some(unit) = asked {
            units = vec![unit];
        }
        let mut ways = Vec::new();
        for &includes_end in &ends {
            for &unit in &units {
                ways.push(Self { unit, crlf_as_one: false, includes_end });
                // As a grapheme, it is one already.
                if unit != Offsets::Graphemes {
                    ways.push(Self { unit, crlf_as_one: true, includes_end });
                }
            }
        }
        ways
    }

    fn describe(self) -> String {
        let crlf = if self.crlf_as_one { ", with \\r\\n as one" } else { "" };
        let end = if self.includes_end { ", with the end included" } else { "" };
        format!("{}{crlf}{end}", self.unit)
    }

    pub fn ruler(self, text: &str) -> Ruler<'_> {
        let mut bytes = Vec::with_capacity(text.len() + 1);
        if self.unit == Offsets::Graphemes {
            bytes.extend(text.grapheme_indices(true).map(|(at, _)| Some(at as u32)));
        } else {
            for (at, c) in text.char_indices() {
                if self.crlf_as_one && c == '\n' && text[..at].ends_with('\r') {
                    continue;
                }
                let units = match self.unit {
                    Offsets::Utf16 => c.len_utf16(),
                    Offsets::Bytes => c.len_utf8(),
                    _ => 1,
                };
                bytes.push(Some(at as u32));
                bytes.resize(bytes.len() + units - 1, None);
            }
        }
        bytes.push(Some(text.len() as u32));
        Ruler { text, bytes, includes_end: self.includes_end }
    }
}

/// Whether code points, UTF-16 units and graphemes part ways before the end of some span.
fn units_differ_in(document: &Document) -> bool {
    let text = &document.text;
    if text.is_ascii() && !text.contains('\r') {
        return false;
    }
    let end = document.marks.iter().map(|mark| mark.end).max().unwrap_or(0);
    text.graphemes(true).take(end).any(|grapheme| grapheme.encode_utf16().count() > 1)
}

impl Ruler<'_> {
    /// The bytes of a span, or what is wrong with its offsets.
    pub fn range(&self, mark: &Mark) -> Result<Range<usize>, String> {
        let length = self.bytes.len() - 1;
        let end = mark.end.saturating_add(usize::from(self.includes_end));
        if mark.start > end {
            return Err("ends before it starts".to_owned());
        }
        if end > length {
            return Err(format!("ends after the text, whose length is {length}"));
        }
        match (self.bytes[mark.start], self.bytes[end]) {
            (Some(start), Some(end)) => Ok(start as usize..end as usize),
            _ => Err("cuts a character in two".to_owned()),
        }
    }

    /// How a span's own text differs from these bytes, if it does in more than white space.
    pub fn contradiction(&self, mark: &Mark, bytes: Range<usize>) -> Option<String> {
        let found = &self.text[bytes];
        let quote = mark.quote.as_ref().filter(|&quote| quote != found)?;
        let (expected, seen) = (visible(quote), visible(found));
        // The text of a span in pieces lacks their gaps.
        let fits_at_both_ends = mark.is_in_pieces
            && expected.chars().next() == seen.chars().next()
            && expected.chars().next_back() == seen.chars().next_back();
        if expected == seen || fits_at_both_ends {
            return None;
        }
        Some(format!("should be {}, but the text there is {}", excerpt(quote), excerpt(found)))
    }

    fn count_misfits(&self, marks: &[Mark], misfit: &mut Misfit) {
        for mark in marks {
            match self.range(mark) {
                Ok(bytes) if self.contradiction(mark, bytes.clone()).is_none() => {
                    let span = &self.text[bytes.clone()];
                    let is_odd = span.trim() != span
                        || self.is_odd_boundary(bytes.start)
                        || self.is_odd_boundary(bytes.end);
                    misfit.odd += usize::from(is_odd);
                }
                _ => misfit.wrong += 1,
            }
        }
    }

    /// Whether this byte is within a word of a script that has spaces, or within a grapheme.
    fn is_odd_boundary(&self, at: usize) -> bool {
        let text = self.text;
        let is_letter = |c: char| c.is_lowercase() || c.is_uppercase() || c.is_ascii_digit();
        let is_in_word = text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter);
        is_in_word || GraphemeCursor::new(at, text.len(), true).is_boundary(text, 0) == Ok(false)
    }
}

/// A text without its white space. Label Studio quotes a line break as a backslash and an `n`.
pub(super) fn visible(text: &str) -> String {
    text.replace("\\n", "").replace(is_gap, "")
}
