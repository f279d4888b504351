//! The types of a file, each with a few of its entities in their context.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use crate::corpus::{Corpus, Sentence};
use crate::tags::Task;

const SHOWN: usize = 3;
/// The cells of a terminal that the text on each side of an entity may take, and the entity itself.
const CONTEXT_WIDTH: usize = 8;
const ENTITY_WIDTH: usize = 40;

pub struct TypeInUse<'a> {
    pub name: &'a str,
    pub count: usize,
    /// As in `left [Oslo] on Mon`: the first, the middle and the last, if it is a type of entity.
    pub examples: Vec<String>,
}

/// The commonest first.
pub fn types_in_use(corpus: &Corpus) -> Vec<TypeInUse<'_>> {
    let mut spans: BTreeMap<&str, Vec<(&Sentence, Range<usize>)>> = BTreeMap::new();
    spans.extend(corpus.types().iter().map(|name| (name.as_str(), Vec::new())));
    for sentence in corpus.sentences() {
        for (tokens, name) in corpus.entities(sentence) {
            spans.entry(name).or_default().push((sentence, tokens));
        }
    }
    let mut types = Vec::new();
    for (name, spans) in spans {
        let shown = if corpus.task() == Task::Spans { SHOWN.min(spans.len()) } else { 0 };
        let spread = (0..shown).map(|i| &spans[i * (spans.len() - 1) / (shown - 1).max(1)]);
        let examples = spread.map(|(sentence, tokens)| in_context(sentence, tokens)).collect();
        types.push(TypeInUse { name, count: spans.len(), examples });
    }
    types.sort_by_key(|kind| Reverse(kind.count));
    types
}

fn in_context(sentence: &Sentence, tokens: &Range<usize>) -> String {
    let text = sentence.text();
    let (start, end) = (sentence.range(tokens.start).start, sentence.range(tokens.end - 1).end);
    let before = &text[start - bytes_within(text[..start].chars().rev(), CONTEXT_WIDTH)..start];
    let after = &text[end..end + bytes_within(text[end..].chars(), CONTEXT_WIDTH)];
    let entity = &text[start..start + bytes_within(text[start..end].chars(), ENTITY_WIDTH)];
    let more = if entity.len() < end - start { "..." } else { "" };
    format!("{}[{entity}{more}]{}", before.trim_start(), after.trim_end())
        .replace(char::is_control, " ")
}

/// The bytes of as many of these characters as fit so many cells.
fn bytes_within(characters: impl Iterator<Item = char>, mut width: usize) -> usize {
    let fits = |c: &char| {
        width.checked_sub(c.width().unwrap_or(1).max(1)).map(|rest| width = rest).is_some()
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}
