//! Lines of `word/pos` pairs, with the ids and brackets of People's Daily.

use super::builder::Builder;
use super::words::{self, Word};
use crate::corpus::Sentence;
use crate::error::Result;
use crate::tags::Task;
use crate::wording::excerpt;

/// The parts of speech of People's Daily that are entities.
const ENTITIES: [(&str, &str); 4] = [("nr", "PER"), ("ns", "LOC"), ("nt", "ORG"), ("t", "T")];

/// One `word/pos`, as in `[中国/ns` or `银行/n]nt`.
pub(super) struct Pair<'a> {
    opens: bool,
    pub word: &'a str,
    /// The word with any `[` before it.
    written: &'a str,
    pub pos: &'a str,
    closes: Option<&'a str>,
}

/// What the tags of a file are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Convention {
    /// Parts of speech, of which some are names: those of People's Daily.
    PeoplesDaily,
    /// Each entity is one piece, and `/o` marks the text between them, as in MSRA's corpus.
    WholeEntities,
    /// Tags such as `B-PER` and `O`, which are read as those of a column are.
    SpanTags,
    OtherLabels,
}

/// If it `nests`, the entities within the brackets of another are read too.
pub(super) fn read(
    text: &str,
    (separator, convention): (char, Convention),
    nests: bool,
    builder: &mut Builder,
) -> Result<()> {
    builder.describe(format!("pairs of a word and its tag, joined by {separator:?}"));
    match convention {
        Convention::PeoplesDaily | Convention::WholeEntities => {
            _ = builder.task.get_or_insert(Task::Spans)
        }
        Convention::OtherLabels => _ = builder.task.get_or_insert(Task::Labels),
        Convention::SpanTags => {}
    }
    for (paragraph, line) in text.lines().zip(1..) {
        let mut pairs =
            match pairs(paragraph, separator).collect::<std::result::Result<Vec<_>, _>>() {
                Ok(pairs) => pairs,
                Err(field) => {
                    let message = format!("expected a word/pos pair, but found {}", excerpt(field));
                    builder.faults.add(line, message);
                    continue;
                }
            };
        // In other corpora, a bracket that opens no group is text.
        if convention != Convention::PeoplesDaily && pairs.iter().all(|pair| pair.closes.is_none())
        {
            for pair in &mut pairs {
                pair.word = pair.written;
            }
        }
        let has_entities = builder.task == Some(Task::Spans) && convention != Convention::SpanTags;
        let words = match convention {
            Convention::WholeEntities if has_entities => pairs.iter().map(whole_entity).collect(),
            _ if has_entities => entities(&pairs, nests),
            _ => pairs.iter().map(|pair| Word::new(pair.word, pair.pos)).collect(),
        };
        builder.start_document();
        for words in words::sentences(&words) {
            if has_entities {
                words::push_entities(words, line, builder)?;
            } else if builder.task == Some(Task::Segmentation) {
                words::push_segmented(words, line, builder)?;
            } else {
                let sentence = Sentence::from_tokens(words.iter().map(|word| &word.text));
                builder.push(sentence.at_line(line), words.iter().map(|word| word.label))?;
            }
        }
    }
    Ok(())
}

/// The pairs of a paragraph, or the field that is not one.
pub(super) fn pairs(
    paragraph: &str,
    separator: char,
) -> impl Iterator<Item = std::result::Result<Pair<'_>, &str>> {
    let fields = paragraph.split_whitespace().filter(|field| !is_paragraph_id(field));
    fields.map(move |field| pair(field, separator).ok_or(field))
}

pub(super) fn pair(field: &str, separator: char) -> Option<Pair<'_>> {
    let (mut word, pos) = field.rsplit_once(separator)?;
    // WikiNER has a part of speech between the two: `Ada|NNP|I-PER`.
    if separator == '|'
        && let Some((before, _)) = word.rsplit_once('|').filter(|(before, _)| !before.is_empty())
    {
        word = before;
    }
    let (pos, closes) = match pos.split_once(']') {
        Some((pos, closes)) if !pos.is_empty() => (pos, Some(closes)),
        _ => (pos, None),
    };
    let inner = word.strip_prefix('[').filter(|inner| !inner.is_empty());
    let opens = inner.is_some();
    let pair = Pair { opens, word: inner.unwrap_or(word), written: word, pos, closes };
    (!word.is_empty() && !pos.is_empty()).then_some(pair)
}

/// Whether it has the form of `19980101-01-001-002/m`.
fn is_paragraph_id(field: &str) -> bool {
    field.strip_suffix("/m").is_some_and(|id| {
        id.split('-').map(str::len).eq([8, 2, 3, 3])
            && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
    })
}

pub(super) fn entity_type(pos: &str) -> Option<&'static str> {
    ENTITIES.iter().find(|(known, _)| *known == pos).map(|&(_, kind)| kind)
}

fn whole_entity<'a>(pair: &Pair<'a>) -> Word<'a> {
    let label = match pair.pos {
        "o" | "O" => "",
        pos => entity_type(pos).unwrap_or(pos),
    };
    Word::new(pair.word, label)
}

/// The words of a paragraph with each entity as one, labelled by its type or not at all.
fn entities<'a>(pairs: &[Pair<'a>], nests: bool) -> Vec<Word<'a>> {
    let mut words: Vec<Word> = Vec::with_capacity(pairs.len());
    let mut opened = None;
    for pair in pairs {
        if pair.opens {
            opened = Some(words.len());
        }
        words.push(Word::new(pair.word, pair.pos));
        if let Some(label) = pair.closes
            && let Some(start) = opened.take()
            && matches!(label, "nt" | "ns")
        {
            let mut parts = joined_entities(words.split_off(start));
            let text: String = parts.iter().map(|word| &*word.text).collect();
            if !nests || parts.len() == 1 {
                parts.clear();
            }
            words.push(Word { text: text.into(), label, parts });
        }
    }
    joined_entities(words)
}

/// Gives words their types for their parts of speech. A surname joins the given name after it, and
/// the parts of a time join each other.
fn joined_entities(words: Vec<Word>) -> Vec<Word> {
    let mut joined: Vec<Word> = Vec::with_capacity(words.len());
    let mut after_surname = false;
    for word in words {
        let is_name = word.label == "nr";
        match joined.last_mut() {
            Some(last) if (is_name && after_surname) || (word.label, last.label) == ("t", "t") => {
                last.text.to_mut().push_str(&word.text);
                after_surname = false;
            }
            _ => {
                after_surname = is_name && word.text.chars().count() <= 2;
                joined.push(word);
            }
        }
    }
    for word in &mut joined {
        word.label = entity_type(word.label).unwrap_or("");
    }
    joined
}
