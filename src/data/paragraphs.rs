//! Hard-wrapped text, put together again.

use super::Lines;
use crate::Result;
use crate::text::is_unspaced;

/// The paragraphs of a text, each joined into one line. An empty line ends a paragraph, and so does
/// the indent of full-width spaces that Chinese starts one with.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Lines, Paragraphs};
///
/// let lines = Lines::new("New\nYork\n\n北\n京".as_bytes(), "cities", None)?;
/// let paragraphs: Vec<String> = Paragraphs::new(lines).collect::<Result<_, _>>()?;
/// assert_eq!(paragraphs, ["New York", "北京"]);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
pub struct Paragraphs<'a> {
    lines: Lines<'a>,
    paragraph: String,
}

impl<'a> Paragraphs<'a> {
    /// Joins these lines.
    pub fn new(lines: Lines<'a>) -> Self {
        Self { lines, paragraph: String::new() }
    }

    fn read(&mut self) -> Result<Option<String>> {
        while let Some(line) = self.lines.next_line()? {
            let words = line.trim();
            if !self.paragraph.is_empty() && (words.is_empty() || line.starts_with('\u{3000}')) {
                return Ok(Some(std::mem::replace(&mut self.paragraph, words.to_owned())));
            }
            let tight = self.paragraph.ends_with(is_unspaced) || words.starts_with(is_unspaced);
            if !(self.paragraph.is_empty() || tight) {
                self.paragraph.push(' ');
            }
            self.paragraph.push_str(words);
            if self.paragraph.len() > super::lines::MAX_LINE_BYTES {
                self.paragraph.clear();
                return Err(self.lines.error("the paragraph is longer than the limit of 64 MiB"));
            }
        }
        Ok(Some(std::mem::take(&mut self.paragraph)).filter(|last| !last.is_empty()))
    }
}

impl Iterator for Paragraphs<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
