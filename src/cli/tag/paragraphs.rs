//! Hard-wrapped text, put together again.

use crate::error::Result;
use crate::io::text::{Lines, MAX_LINE_BYTES};
use crate::text::is_unspaced;

/// The paragraphs of a text, each joined into one line. An empty line ends a paragraph, and so does
/// the indent of full-width spaces that Chinese starts one with.
pub struct Paragraphs<'a> {
    lines: Lines<'a>,
    paragraph: String,
    /// Where the paragraph that is being read starts, and where the last one did.
    first_line: usize,
    last_first_line: usize,
}

impl<'a> Paragraphs<'a> {
    /// Joins these lines.
    pub fn new(lines: Lines<'a>) -> Self {
        Self { lines, paragraph: String::new(), first_line: 0, last_first_line: 0 }
    }

    /// The number of the line, from 1, where the last paragraph that was given starts.
    pub fn line(&self) -> usize {
        self.last_first_line
    }

    fn read(&mut self) -> Result<Option<String>> {
        loop {
            let number = self.lines.number() + 1;
            let Some(line) = self.lines.next_line()? else { break };
            let words = line.trim();
            if self.paragraph.is_empty() {
                self.first_line = number;
            } else if words.is_empty() || line.starts_with('\u{3000}') {
                self.last_first_line = self.first_line;
                self.first_line = number;
                return Ok(Some(std::mem::replace(&mut self.paragraph, words.to_owned())));
            }
            let tight = self.paragraph.ends_with(is_unspaced) || words.starts_with(is_unspaced);
            if !(self.paragraph.is_empty() || tight) {
                self.paragraph.push(' ');
            }
            self.paragraph.push_str(words);
            if self.paragraph.len() > MAX_LINE_BYTES {
                self.paragraph.clear();
                return Err(self.lines.error("the paragraph is longer than the limit of 64 MiB"));
            }
        }
        if self.paragraph.is_empty() {
            return Ok(None);
        }
        self.last_first_line = self.first_line;
        Ok(Some(std::mem::take(&mut self.paragraph)))
    }
}

impl Iterator for Paragraphs<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::{Lines, Paragraphs};

    #[test]
    fn wrapped_lines_are_joined_as_their_script_would_be() {
        let text = "New\r\n York\n\n\n北\n京\n\u{3000}苏州";
        let mut paragraphs = Paragraphs::new(Lines::new(text.as_bytes(), "a", None).unwrap());
        for (expected, line) in [("New York", 1), ("北京", 5), ("苏州", 7)] {
            assert_eq!(paragraphs.next().unwrap().unwrap(), expected);
            assert_eq!(paragraphs.line(), line);
        }
        assert!(paragraphs.next().is_none());
    }
}
