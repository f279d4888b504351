//! From a line of words to sentences of characters, and the format that is just such lines.

use std::borrow::Cow;
use std::iter::repeat_n;

use super::builder::Builder;
use super::faults::Location;
use crate::corpus::Sentence;
use crate::corpus::sentence::Strings;
use crate::error::Result;
use crate::tags::{Role, Task};
use crate::text::{is_chinese_closer, is_chinese_stop, is_unspaced};

pub(super) struct Word<'a> {
    pub text: Cow<'a, str>,
    pub label: &'a str,
    /// The words that it is made of, if those may be entities too.
    pub parts: Vec<Word<'a>>,
}

impl<'a> Word<'a> {
    pub fn new(text: &'a str, label: &'a str) -> Self {
        Self { text: text.into(), label, parts: Vec::new() }
    }
}

/// Reads text with white space between its words.
pub(super) fn read(text: &str, builder: &mut Builder) -> Result<()> {
    if let Some(task) = builder.task.replace(Task::Segmentation)
        && task != Task::Segmentation
    {
        return Err(
            builder.error(Location::Anywhere, format!("segmented text has no {task}, only words"))
        );
    }
    builder.describe("text with spaces between its words".to_owned());
    for (line, number) in text.lines().zip(1..) {
        let words: Vec<_> = line.split_whitespace().map(|word| Word::new(word, "")).collect();
        builder.start_document();
        for words in sentences(&words) {
            push_segmented(words, number, builder)?;
        }
    }
    Ok(())
}

/// Adds words as a sentence of their characters.
pub(super) fn push_words<'a>(
    words: impl Iterator<Item = &'a str>,
    line: usize,
    builder: &mut Builder,
) -> Result<()> {
    let words: Vec<_> = words.map(|word| Word::new(word, "")).collect();
    push_segmented(&words, line, builder)
}

/// A sentence ends after `。！？` and any closing quotes or brackets.
pub(super) fn sentences<'a, 'w>(words: &'a [Word<'w>]) -> impl Iterator<Item = &'a [Word<'w>]> {
    let mut stopped = false;
    words.chunk_by(move |word, next| {
        stopped |= is_chinese_stop(&word.text);
        let ends = stopped && !is_chinese_stop(&next.text) && !is_chinese_closer(&next.text);
        stopped &= !ends;
        !ends
    })
}

/// Adds the characters of `words`, tagged in BMES.
pub(super) fn push_segmented(words: &[Word], line: usize, builder: &mut Builder) -> Result<()> {
    let tags = roles(words).map(|(role, _)| ["B", "M", "E", "S"][role as usize]);
    builder.push(characters(words).at_line(line), tags)
}

/// Adds the characters of `words`, where each word with a label is an entity, tagged in BIO.
pub(super) fn push_entities(words: &[Word], line: usize, builder: &mut Builder) -> Result<()> {
    let tag = |(role, label): (Role, &str)| match label {
        "" => Cow::Borrowed("O"),
        _ => format!("{}-{label}", if role.joins_left() { 'I' } else { 'B' }).into(),
    };
    let mut levels = vec![Strings::from_iter(roles(words).map(tag))];
    if words.iter().any(|word| !word.parts.is_empty()) {
        let inner = words.iter().flat_map(|word| {
            let outside = if word.parts.is_empty() { word.text.chars().count() } else { 0 };
            roles(&word.parts).chain(repeat_n((Role::Outside, ""), outside))
        });
        levels.push(inner.map(tag).collect());
    }
    builder.push_levels(characters(words).at_line(line), &levels)
}

fn characters(words: &[Word]) -> Sentence {
    let text: String = words.iter().map(|word| &*word.text).collect();
    let ranges: Vec<_> = text.char_indices().map(|(at, c)| at..at + c.len_utf8()).collect();
    Sentence::from_ranges(&text, &ranges)
}

/// For each character, its role in its word and the label of that word.
fn roles<'a>(words: &'a [Word]) -> impl Iterator<Item = (Role, &'a str)> {
    words.iter().flat_map(|word| {
        let length = word.text.chars().count();
        (0..length).map(move |i| (Role::at(i == 0, i + 1 == length), word.label))
    })
}

/// The words of a text; or its characters, if it is of a script such as Chinese and they are `tags`.
pub(super) fn sentence_for(text: &str, tags: usize) -> Sentence {
    let words = Sentence::from_tokens(text.split_whitespace());
    if words.len() == tags || !text.contains(is_unspaced) {
        return words;
    }
    let has_spaces = text.chars().count() == tags;
    let characters = text.char_indices().filter(|(_, c)| has_spaces || !c.is_whitespace());
    let ranges: Vec<_> = characters.map(|(at, c)| at..at + c.len_utf8()).collect();
    if ranges.len() == tags { Sentence::from_ranges(text, &ranges) } else { words }
}
