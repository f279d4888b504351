//! Lines of `word/pos` pairs, with the ids and brackets of People's Daily.

use super::output::Output;
use super::words::{self, Word};
use crate::Result;
use crate::data::builder::Builder;
use crate::data::{Lines, Sentence, Task, excerpt};

/// The parts of speech of People's Daily that are entities.
const ENTITIES: [(&str, &str); 4] = [("nr", "PER"), ("ns", "LOC"), ("nt", "ORG"), ("t", "T")];

/// One `word/pos`, as in `[中国/ns` or `银行/n]nt`.
struct Pair<'a> {
    opens: bool,
    word: &'a str,
    pos: &'a str,
    closes: Option<&'a str>,
}

pub(super) fn read(lines: Lines, builder: &mut Builder) -> Result<()> {
    // The task depends on the tags of the whole file.
    let text = lines.into_text()?;
    let task = *builder.task.get_or_insert_with(|| guess_task(&text));
    for (paragraph, line) in text.lines().zip(1..) {
        let pairs = pairs(paragraph).collect::<std::result::Result<Vec<_>, _>>();
        let pairs = pairs.map_err(|field| {
            builder.error(line, format!("expected a word/pos pair, but found {}", excerpt(field)))
        })?;
        let plain = || pairs.iter().map(|pair| Word { text: pair.word.into(), label: pair.pos });
        let words = match task {
            Task::Spans => entities(&pairs),
            _ => plain().collect(),
        };
        builder.start_document();
        for words in words::sentences(&words) {
            match task {
                Task::Spans => words::push_entities(words, line, builder)?,
                Task::Segmentation => words::push_segmented(words, line, builder)?,
                Task::Labels => {
                    let sentence = Sentence::from_tokens(words.iter().map(|word| &word.text));
                    builder.push(sentence.at_line(line), words.iter().map(|word| word.label))?;
                }
            }
        }
    }
    Ok(())
}

pub(super) fn write(output: &mut Output) -> Result<()> {
    output.require(&[Task::Labels])?;
    for sentence in output.corpus.sentences() {
        let mut fields = Vec::with_capacity(sentence.len());
        for (i, (token, tag)) in sentence.tokens().zip(output.tags(sentence)).enumerate() {
            let field = format!("{token}/{tag}");
            let read_back = pairs(&field).map(|pair| pair.map(|pair| (pair.word, pair.pos)));
            if !read_back.eq([Ok((token, &*tag))]) || field.contains(['\0', '\u{feff}']) {
                return Err(output.cannot_hold(sentence, i, &field));
            }
            fields.push(field);
        }
        output.line(&fields.join(" "))?;
    }
    Ok(())
}

/// The pairs of a paragraph, or the field that is not one.
fn pairs(paragraph: &str) -> impl Iterator<Item = std::result::Result<Pair<'_>, &str>> {
    let fields = paragraph.split_whitespace().filter(|field| !is_paragraph_id(field));
    fields.map(|field| pair(field).ok_or(field))
}

fn pair(field: &str) -> Option<Pair<'_>> {
    let (word, pos) = field.rsplit_once('/')?;
    let (pos, closes) = match pos.split_once(']') {
        Some((pos, closes)) if !pos.is_empty() => (pos, Some(closes)),
        _ => (pos, None),
    };
    let inner = word.strip_prefix('[').filter(|inner| !inner.is_empty());
    let pair = Pair { opens: inner.is_some(), word: inner.unwrap_or(word), pos, closes };
    (!word.is_empty() && !pos.is_empty()).then_some(pair)
}

pub(super) fn is_pair(field: &str) -> bool {
    pair(field).is_some()
}

/// Whether it has the form of `19980101-01-001-002/m`.
fn is_paragraph_id(field: &str) -> bool {
    field.strip_suffix("/m").is_some_and(|id| {
        id.split('-').map(str::len).eq([8, 2, 3, 3])
            && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
    })
}

/// Entities if the tags are those of People's Daily, and otherwise parts of speech.
fn guess_task(text: &str) -> Task {
    let mut pairs = pairs(text).flatten();
    let is_name = |pair: Pair| matches!(pair.pos, "nr" | "ns" | "nt") && !pair.word.is_ascii();
    if pairs.any(is_name) { Task::Spans } else { Task::Labels }
}

/// The words of a paragraph with each entity as one, labelled by its type or not at all.
fn entities<'a>(pairs: &[Pair<'a>]) -> Vec<Word<'a>> {
    let mut words: Vec<Word> = Vec::with_capacity(pairs.len());
    let mut opened = None;
    for pair in pairs {
        if pair.opens {
            opened = Some(words.len());
        }
        words.push(Word { text: pair.word.into(), label: pair.pos });
        if let Some(label) = pair.closes
            && let Some(start) = opened.take()
            && matches!(label, "nt" | "ns")
        {
            let text: String = words.drain(start..).map(|word| word.text).collect();
            words.push(Word { text: text.into(), label });
        }
    }

    // A surname joins the given name after it, and the parts of a time join each other.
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
        word.label =
            ENTITIES.iter().find(|(pos, _)| *pos == word.label).map_or("", |entity| entity.1);
    }
    joined
}
