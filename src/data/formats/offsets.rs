//! From the offsets of character spans to bytes. Tools that run in a browser may count an emoji as
//! two, and `\r\n` as one.

use std::ops::Range;

use super::documents::{Document, Mark};
use crate::data::builder::Builder;
use crate::data::{Offsets, excerpt};
use crate::text::is_gap;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Counting {
    unit: Offsets,
    crlf_as_one: bool,
}

/// The byte at each offset of one text; none within a character.
pub(super) struct Ruler<'a> {
    text: &'a str,
    bytes: Vec<Option<u32>>,
}

impl Counting {
    /// The way of counting that fits the spans best, of those that the user allows. The user is told
    /// of a choice that was not plain.
    pub fn choose(documents: &[Document], builder: &mut Builder) -> Self {
        let asked = builder.options.offsets;
        let plain = Self { unit: asked.unwrap_or(Offsets::CodePoints), crlf_as_one: false };
        let affected = |document: &&Document| {
            let end = document.marks.iter().map(|mark| mark.end).max().unwrap_or(0);
            document.text.chars().take(end).any(|c| c == '\r' || c.len_utf16() == 2)
        };
        let affected: Vec<_> = documents.iter().filter(affected).collect();
        let misfits = |counting: Self| -> usize {
            affected.iter().map(|document| counting.misfits(document)).sum()
        };
        let units = [plain.unit, asked.unwrap_or(Offsets::Utf16)];
        let ways = [false, true].map(|crlf_as_one| units.map(|unit| Self { unit, crlf_as_one }));
        let best = ways.into_iter().flatten().min_by_key(|&way| misfits(way)).unwrap_or(plain);

        let other = Self { unit: Offsets::Utf16, ..plain };
        let rival = if best == plain { other } else { plain };
        let differs = |document: &&&Document| {
            let (ours, theirs) = (best.ruler(&document.text), rival.ruler(&document.text));
            document.marks.iter().any(|mark| ours.range(mark) != theirs.range(mark))
        };
        if let Some(Document { place, .. }) = affected.iter().find(differs) {
            let crlf = if best.crlf_as_one { ", with \\r\\n as one" } else { "" };
            if best != plain {
                let message =
                    format!("offsets are read as {}{crlf}, as the spans fit best so", best.unit);
                builder.warn(place.line, place.about(message));
            } else if asked.is_none() && misfits(other) == misfits(plain) {
                let message = "offsets are read as code points, but would fit as well with an emoji \
                               or a rare character as two, as doccano counts; give --offsets \
                               code-points or --offsets utf-16";
                builder.warn(place.line, place.about(message));
            }
        }
        best
    }

    pub fn ruler(self, text: &str) -> Ruler<'_> {
        let mut bytes = Vec::with_capacity(text.len() + 1);
        for (at, c) in text.char_indices() {
            if !(self.crlf_as_one && c == '\n' && text[..at].ends_with('\r')) {
                bytes.push(Some(at as u32));
            }
            if self.unit == Offsets::Utf16 && c.len_utf16() == 2 {
                bytes.push(None);
            }
        }
        bytes.push(Some(text.len() as u32));
        Ruler { text, bytes }
    }

    /// The number of spans that are impossible, or that start or end where people's seldom do.
    fn misfits(self, document: &Document) -> usize {
        let (text, ruler) = (document.text.as_str(), self.ruler(&document.text));
        let in_word = |at: usize| {
            let is_letter = |c: char| c.is_lowercase() || c.is_uppercase() || c.is_ascii_digit();
            text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter)
        };
        let fits = |range: Range<usize>| {
            let span = &text[range.clone()];
            span.trim() == span && !in_word(range.start) && !in_word(range.end)
        };
        document.marks.iter().filter(|mark| !ruler.range(mark).is_ok_and(fits)).count()
    }
}

impl Ruler<'_> {
    /// The bytes of a span, or what is wrong with it.
    pub fn range(&self, mark: &Mark) -> Result<Range<usize>, String> {
        let length = self.bytes.len() - 1;
        if mark.start > mark.end {
            return Err("ends before it starts".to_owned());
        }
        if mark.end > length {
            return Err(format!("ends after the text, whose length is {length}"));
        }
        let (Some(start), Some(end)) = (self.bytes[mark.start], self.bytes[mark.end]) else {
            return Err("cuts a character in two".to_owned());
        };
        let range = start as usize..end as usize;
        // Label Studio quotes a line break as a backslash and an `n`.
        let visible = |text: &str| text.replace("\\n", "").replace(is_gap, "");
        let found = &self.text[range.clone()];
        match &mark.quote {
            Some(quote) if quote != found && visible(quote) != visible(found) => Err(format!(
                "should be {}, but the text there is {}",
                excerpt(quote),
                excerpt(found)
            )),
            _ => Ok(range),
        }
    }
}
