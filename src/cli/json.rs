//! JSON lines that are safe on a terminal, and one line to every reader.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::cli::terminal;
use crate::tagger::Entity;
use crate::tags::Task;

/// Writes `value` and a line feed.
pub fn write_line(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *output, Escaping))?;
    output.write_all(b"\n")
}

/// Entities, words or labelled tokens, with offsets in code points.
pub struct Spans<'a>(pub &'a [Entity<'a>]);

/// The same, as the one field of an object.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Found<'a> {
    Entities(Spans<'a>),
    Tokens(Spans<'a>),
}

impl<'a> Found<'a> {
    pub fn new(task: Task, spans: &'a [Entity<'a>]) -> Self {
        if task == Task::Spans { Self::Entities(Spans(spans)) } else { Self::Tokens(Spans(spans)) }
    }

    pub fn name(task: Task) -> &'static str {
        if task == Task::Spans { "entities" } else { "tokens" }
    }
}

impl Serialize for Spans<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Span<'a> {
            start: usize,
            end: usize,
            label: &'a str,
            text: &'a str,
            score: f64,
        }
        serializer.collect_seq(self.0.iter().map(|entity| Span {
            start: entity.chars.start,
            end: entity.chars.end,
            label: entity.label,
            text: entity.text,
            score: rounded(entity.score),
        }))
    }
}

/// A probability to six significant digits, which is all that single precision gives.
pub fn rounded(value: f64) -> f64 {
    // Powers of ten up to 1e22 are exact, so dividing by one gives the float nearest the decimal.
    let mut scale = 1e6;
    while (0.0..=1.0).contains(&value) && scale <= 1e22 {
        if value * scale >= 1e5 {
            return (value * scale).round() / scale;
        }
        scale *= 10.0;
    }
    format!("{value:.5e}").parse().unwrap_or(value)
}

/// JSON must escape only the characters below U+0020. This also escapes the rest that a terminal
/// obeys, and those at which Python's `splitlines` cuts.
struct Escaping;

impl Formatter for Escaping {
    fn write_string_fragment<W>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        // Each character to escape starts with one of these bytes. Most text has none.
        if !fragment.bytes().any(|byte| matches!(byte, 0..0x20 | 0x7f | 0xc2 | 0xe2)) {
            return writer.write_all(fragment.as_bytes());
        }
        let mut written = 0;
        for (at, character) in fragment.char_indices() {
            if terminal::is_command(character) || matches!(character, '\u{2028}' | '\u{2029}') {
                writer.write_all(&fragment.as_bytes()[written..at])?;
                write!(writer, "\\u{:04x}", u32::from(character))?;
                written = at + character.len_utf8();
            }
        }
        writer.write_all(&fragment.as_bytes()[written..])
    }

    fn write_raw_fragment<W>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        // In valid JSON these stand only between values, where they mean nothing.
        fragment
            .split(['\t', '\r', '\n'])
            .try_for_each(|piece| self.write_string_fragment(writer, piece))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_no_control_character_and_reads_back_the_same() {
        let text = "a\u{1b}\u{7f}\u{85}\u{9b}\u{2028}\u{202e}茶\n";
        let mut line = Vec::new();
        write_line(&mut line, &text).unwrap();
        let line = String::from_utf8(line).unwrap();
        assert_eq!(line, "\"a\\u001b\\u007f\\u0085\\u009b\\u2028\\u202e茶\\n\"\n");
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
    }

    #[test]
    fn every_character_that_a_terminal_obeys_is_escaped_even_alone() {
        for character in ('\0'..=char::MAX).filter(|&character| terminal::is_command(character)) {
            let mut line = Vec::new();
            write_line(&mut line, &character).unwrap();
            assert!(line.starts_with(b"\"\\"), "{character:?}");
        }
    }

    #[test]
    fn small_probabilities_keep_their_digits() {
        assert_eq!(rounded(0.987_654_321), 0.987_654);
        assert_eq!(rounded(1.234_567_89e-40), 1.234_57e-40);
        assert_eq!(rounded(0.0), 0.0);
        for exponent in 0..30 {
            let parsed = |digits: &str| format!("{digits}e-{exponent}").parse::<f64>().unwrap();
            assert_eq!(rounded(parsed("0.7182818")), parsed("0.718282"));
        }
    }
}
