//! The formats that have a token or a sentence on each line.

use std::borrow::Cow;

use super::output::FileWriter;
use crate::corpus::Sentence;
use crate::corpus::inventory::UNKNOWN;
use crate::error::Result;
use crate::formats::table::cells::{is_formula, needs_quotes};
use crate::formats::word_pos::pairs;
use crate::tags::{Span, Task};

#[rustfmt::skip]
const UNIVERSAL_TAGS: [&str; 17] = [
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN",
    "PUNCT", "SCONJ", "SYM", "VERB", "X",
];

pub(super) fn columns(output: &mut FileWriter) -> Result<()> {
    let count = output.level_count();
    let width = output.corpus.sentences().first().map_or(0, Sentence::columns);
    if count > 1 && (width > 0 || !output.are_plainly_levels(count)) {
        output.line(&header(width, count).join("\t"))?;
    }
    for sentence in output.corpus.sentences() {
        let mut text = String::new();
        let levels = output.levels(sentence, count);
        for i in 0..sentence.len() {
            for field in fields(sentence, i, sentence.columns(), &levels) {
                if field.contains(['\t', '\r', '\n', '\0']) {
                    return Err(output.cannot_hold(sentence, i, field));
                }
                // A row may start with a bare space, and other tools expect it so.
                let bare = field == " " && (text.is_empty() || text.ends_with('\n'));
                text += &if bare { field.into() } else { column_cell(field) };
                text.push('\t');
            }
            text.pop();
            text.push('\n');
        }
        output.line(&text)?;
    }
    Ok(())
}

/// The names of the token, so many extra columns, and so many levels of tags.
fn header(width: usize, levels: usize) -> Vec<String> {
    let extra = (0..width).map(|c| format!("column{}", c + 2));
    let tags = (1..=levels).map(|n| if levels == 1 { "tag".into() } else { format!("level{n}") });
    ["token".to_owned()].into_iter().chain(extra).chain(tags).collect()
}

/// What those columns hold for token `i`.
fn fields<'a>(
    sentence: &'a Sentence,
    i: usize,
    width: usize,
    levels: &'a [Vec<String>],
) -> impl Iterator<Item = &'a str> {
    let extra = (0..width).map(move |c| sentence.column_as_written(c, i));
    [sentence.token(i)].into_iter().chain(extra).chain(levels.iter().map(move |tags| &*tags[i]))
}

fn column_cell(field: &str) -> Cow<'_, str> {
    match field {
        "" => "_".into(),
        _ if needs_quotes(field) => quoted(field).into(),
        _ => field.into(),
    }
}

/// A field in quotes, as a spreadsheet writes it.
fn quoted(field: &str) -> String {
    format!("\"{}\"", field.replace('"', "\"\""))
}

pub(super) fn csv(output: &mut FileWriter) -> Result<()> {
    let sentences = output.corpus.sentences();
    let width = sentences.first().map_or(0, Sentence::columns);
    let count = output.level_count();
    output.line(&format!("sentence,{}", header(width, count).join(",")))?;
    for (sentence, number) in sentences.iter().zip(1..) {
        let levels = output.levels(sentence, count);
        for i in 0..sentence.len() {
            let mut row = format!("{number}");
            for field in fields(sentence, i, width, &levels) {
                let padded = field != " " && field.trim_matches(' ') != field;
                if padded || field.contains(['\r', '\n', '\0']) {
                    return Err(output.cannot_hold(sentence, i, field));
                }
                row.push(',');
                row += &csv_cell(field);
            }
            output.line(&row)?;
        }
    }
    Ok(())
}

/// A field that any spreadsheet shows as text, whichever delimiter it expects. The `csv` crate
/// would quote for its own delimiter only.
fn csv_cell(field: &str) -> Cow<'_, str> {
    let field: Cow<str> = if is_formula(field) { format!("'{field}").into() } else { field.into() };
    if field.contains([',', ';', '"', '\t', ' ']) { quoted(&field).into() } else { field }
}

/// Universal tags go in their own column, and any others in that of a language's own.
pub(super) fn conllu(output: &mut FileWriter) -> Result<()> {
    output.require_flat("")?;
    let corpus = output.corpus;
    let universal = corpus.task() == Task::Labels
        && corpus.types().iter().all(|label| UNIVERSAL_TAGS.contains(&label.as_str()));
    for (sentence, number) in corpus.sentences().iter().zip(1..) {
        let text = sentence.text().replace(|c: char| c.is_control(), " ");
        let mut rows = format!("# sent_id = {number}\n# text = {text}\n");
        for (i, (token, tag)) in sentence.tokens().zip(&output.tags(sentence)).enumerate() {
            let is_unfit = |field: &str| {
                field.contains(['\t', '\r', '\n', '\0']) || field.trim_matches(' ') != field
            };
            if is_unfit(token) {
                return Err(output.cannot_hold(sentence, i, token));
            }
            if is_unfit(tag) || tag == "_" {
                return Err(output.cannot_hold(sentence, i, tag));
            }
            let tag = if tag == UNKNOWN && corpus.tag(sentence, i).is_none() { "_" } else { tag };
            let (upos, xpos) = if universal { (tag, "_") } else { ("_", tag) };
            let tight =
                i + 1 < sentence.len() && sentence.range(i).end == sentence.range(i + 1).start;
            let misc = if tight { "SpaceAfter=No" } else { "_" };
            rows += &format!("{}\t{token}\t_\t{upos}\t{xpos}\t_\t_\t_\t_\t{misc}\n", i + 1);
        }
        output.line(&rows)?;
    }
    Ok(())
}

pub(super) fn word_pos(output: &mut FileWriter) -> Result<()> {
    output.require(&[Task::Labels])?;
    for sentence in output.corpus.sentences() {
        let mut fields = Vec::with_capacity(sentence.len());
        for (i, (token, tag)) in sentence.tokens().zip(output.tags(sentence)).enumerate() {
            let field = format!("{token}/{tag}");
            let read_back = pairs(&field, '/').map(|pair| pair.map(|pair| (pair.word, pair.pos)));
            if !read_back.eq([Ok((token, &*tag))]) || field.contains(['\0', '\u{feff}']) {
                return Err(output.cannot_hold(sentence, i, &field));
            }
            fields.push(field);
        }
        output.line(&fields.join(" "))?;
    }
    Ok(())
}

pub(super) fn segmented(output: &mut FileWriter) -> Result<()> {
    output.require(&[Task::Segmentation, Task::Labels])?;
    output.require_exact()?;
    for sentence in output.corpus.sentences() {
        let is_unfit = |c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}');
        if let Some(i) = sentence.tokens().position(|token| token.contains(is_unfit)) {
            return Err(output.cannot_hold(sentence, i, sentence.token(i)));
        }
        let word = |span: Span| (span.start..span.end).map(|i| sentence.token(i)).collect();
        let words: Vec<String> = output.corpus.spans(sentence).into_iter().map(word).collect();
        output.line(&words.join(" "))?;
    }
    Ok(())
}
