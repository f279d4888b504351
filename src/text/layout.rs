//! Which white space parts a text, and which only lays it out.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use super::characters::{is_line_break, is_unspaced};
use super::unicode::{CLOSING_BRACKET, EXTENDER, QUOTE, STOP, TERMINAL, is_chinese_or_japanese};

/// The narrowest and the widest lines that text is wrapped to, in cells of a terminal. Chinese can be
/// broken anywhere, and so its columns may be half as wide.
const WRAP_WIDTHS: Range<usize> = 30..160;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Layout {
    /// Whether text that is wrapped at a fixed width is read as running text.
    pub unwraps: bool,
    /// Whether a space parts Chinese and Japanese text.
    pub spaces: bool,
    /// Whether a tab or a bar parts text, as it does the cells of a table.
    pub cells: bool,
}

impl Layout {
    /// The tokens before which `text` is parted, in order. Line breaks part it if `at_line_breaks`.
    pub fn partings(self, text: &str, tokens: &[Range<usize>], at_line_breaks: bool) -> Vec<usize> {
        let has_lines = text.contains(is_line_break);
        let at_line_breaks = at_line_breaks && has_lines;
        let at_cells = self.cells && text.contains(['\t', '|']);
        let at_spaces = self.spaces
            && text.contains(is_chinese_or_japanese)
            && text.contains(char::is_whitespace)
            && !is_spaced_throughout(text);
        if !(at_line_breaks || at_cells || at_spaces) {
            return Vec::new();
        }

        let gaps = Gap::all(text);
        // Where a PDF's lines have been joined, spaces stand in place of the line breaks.
        let ends_line =
            |gap: &&Gap| if has_lines { gap.has_line_break() } else { gap.is_unspaced() };
        let line_ends: Vec<&Gap> = gaps.iter().filter(ends_line).collect();
        let wraps = if self.unwraps { wraps(text, &line_ends) } else { Vec::new() };

        let parts = |gap: &&Gap| match gap.own() {
            _ if wraps.binary_search(&gap.bytes.end).is_ok() => false,
            _ if gap.has_line_break() => at_line_breaks,
            own if own.contains(['\t', '|']) => at_cells && gap.is_between_cells(),
            _ => at_spaces && gap.is_between_phrases(),
        };
        let next_token = |gap: &Gap| tokens.partition_point(|token| token.start < gap.bytes.end);
        let mut partings: Vec<usize> = gaps.iter().filter(parts).map(next_token).collect();
        partings.retain(|t| (1..tokens.len()).contains(t));
        partings.dedup();
        partings
    }
}

/// A run of white space and bars within a text.
struct Gap<'a> {
    text: &'a str,
    bytes: Range<usize>,
}

impl<'a> Gap<'a> {
    fn all(text: &'a str) -> Vec<Self> {
        let mut gaps: Vec<Self> = Vec::new();
        for (at, part) in text.match_indices(|c: char| c.is_whitespace() || c == '|') {
            match gaps.last_mut() {
                Some(gap) if gap.bytes.end == at => gap.bytes.end += part.len(),
                _ => gaps.push(Self { text, bytes: at..at + part.len() }),
            }
        }
        gaps.retain(|gap| gap.bytes.start > 0 && gap.bytes.end < text.len());
        gaps
    }

    fn own(&self) -> &'a str {
        &self.text[self.bytes.clone()]
    }

    fn before(&self) -> &'a str {
        &self.text[..self.bytes.start]
    }

    fn after(&self) -> &'a str {
        &self.text[self.bytes.end..]
    }

    fn has_line_break(&self) -> bool {
        self.own().contains(is_line_break)
    }

    /// Whether the text on one side has no spaces between its words.
    fn is_unspaced(&self) -> bool {
        self.before().ends_with(is_unspaced) || self.after().starts_with(is_unspaced)
    }

    /// The bar of `P(a|b)` is not.
    fn is_between_cells(&self) -> bool {
        self.own().contains(char::is_whitespace) || self.is_unspaced()
    }

    /// Whether Chinese or Japanese letters are on both sides, and not one alone on each: a name is
    /// often stretched to `王 明`.
    fn is_between_phrases(&self) -> bool {
        fn letters(side: impl Iterator<Item = char>) -> usize {
            let bases = side.filter(|&c| !EXTENDER.has(c));
            bases.take(2).take_while(|&c| is_chinese_or_japanese(c)).count()
        }
        let before = letters(self.before().chars().rev());
        let after = letters(self.after().chars());
        before * after > 1
    }

    /// Whether a paragraph could go on over it: it is no empty line, and no cell or item follows.
    fn can_wrap(&self) -> bool {
        let starts_item = ["- ", "* ", "# ", "•"].iter().any(|mark| self.after().starts_with(mark));
        self.own().matches('\n').count() < 2 && !self.own().contains(['\t', '|']) && !starts_item
    }
}

/// Where those of `line_ends` end that are only there because a line was full.
fn wraps(text: &str, line_ends: &[&Gap]) -> Vec<usize> {
    let starts = std::iter::once(0).chain(line_ends.iter().map(|gap| gap.bytes.end));
    let ends = line_ends.iter().map(|gap| gap.bytes.start).chain([text.len()]);
    let lines: Vec<&str> = starts.zip(ends).map(|(start, end)| &text[start..end]).collect();
    // A typesetter fills a line with cells, and many a program with characters.
    let widest = lines.iter().map(|line| line.width()).max().unwrap_or(0);
    let longest = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
    let is_full = |line: &str, next: &str| {
        let word = next.split(|c: char| c == ' ' || is_unspaced(c)).next().unwrap_or("");
        line.chars().count() == longest || 10 * (line.width() + word.width() + 2) > 9 * widest
    };

    let mut wraps = Vec::new();
    let mut short_lines = 0;
    for (gap, pair) in line_ends.iter().zip(lines.windows(2)) {
        if gap.can_wrap() && is_full(pair[0], pair[1]) && !pair[0].contains(['\t', '|']) {
            wraps.push(gap.bytes.end);
        } else if gap.can_wrap() && !ends_with_stop(pair[0]) {
            short_lines += 1;
        }
    }

    // The lines of a list may be of one length too, but they have no stops. One full line shows less
    // than several, so then it must be longer.
    let is_unspaced = line_ends.iter().any(|gap| gap.is_unspaced());
    let narrowest = if is_unspaced { WRAP_WIDTHS.start / 2 } else { WRAP_WIDTHS.start };
    let is_running_text = match wraps.len() {
        1 => widest >= 2 * narrowest && ends_with_stop(text),
        _ => widest >= narrowest && lines.iter().any(|line| has_stop(line)),
    };
    if !(is_running_text && wraps.len() > short_lines && widest < WRAP_WIDTHS.end) {
        wraps.clear();
    }
    wraps
}

/// Whether a sentence seems to end in it.
fn has_stop(line: &str) -> bool {
    ends_with_stop(line) || line.contains(". ") || line.contains(|c| c != '.' && STOP.has(c))
}

/// Whether it ends with a stop, and any closing quotes or brackets.
pub(super) fn ends_with_stop(text: &str) -> bool {
    let is_closing =
        |c: char| c.is_whitespace() || "\"'".contains(c) || QUOTE.has(c) || CLOSING_BRACKET.has(c);
    text.trim_end_matches(is_closing).ends_with(|c| STOP.has(c))
}

/// Whether a program has put spaces after all characters, or between all words. Then most commas and
/// stops have one before them too.
fn is_spaced_throughout(text: &str) -> bool {
    let marks = text.match_indices(|c| is_unspaced(c) && TERMINAL.has(c));
    is_spaced_out(text) || is_mostly(marks.map(|(at, _)| text[..at].ends_with(' ')), 1)
}

/// Whether it is Chinese or Japanese with a space after each character, as PDFs and OCR give it.
pub(super) fn is_spaced_out(text: &str) -> bool {
    let letters = text.match_indices(is_chinese_or_japanese);
    is_mostly(letters.map(|(at, letter)| text[at + letter.len()..].starts_with(' ')), 3)
}

/// Whether at least two thirds are true, and at least so many.
fn is_mostly(answers: impl Iterator<Item = bool>, least: usize) -> bool {
    let (all, yes) =
        answers.fold((0, 0), |(all, yes), answer| (all + 1, yes + usize::from(answer)));
    yes >= least && 3 * yes >= 2 * all
}
