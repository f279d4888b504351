//! The records of JSON lines: a text with character spans, or tokens with tags.

use serde_json::{Value, json};

use super::documents::{Document, Mark};
use super::json::{Harvest, Place};
use super::output::{Entity, Output};
use super::words;
use crate::Result;
use crate::data::sentence::token_ranges;
use crate::data::{Sentence, Task, excerpt};

const TEXT_KEYS: [&str; 4] = ["text", "data", "content", "sentence"];
/// People's labels come before `entities`, which `tag` adds to a record that it passes through.
const SPAN_KEYS: [&str; 6] = ["label", "labels", "spans", "annotations", "entities", "ents"];
const TOKEN_KEYS: [&str; 2] = ["tokens", "words"];
const TAG_KEYS: [&str; 7] = ["tags", "ner_tags", "labels", "label", "ner", "upos", "pos_tags"];

/// What is wrong with a record.
pub(super) type Parsed<T> = std::result::Result<T, String>;

pub(super) fn read(record: &Value, place: Place, harvest: &mut Harvest) -> Result<()> {
    // spaCy's examples are pairs: `["text", {"entities": [...]}]`.
    let (text, record) = match record.as_array().map(Vec::as_slice) {
        Some([Value::String(text), record]) => (Some(text.as_str()), record),
        _ => (TEXT_KEYS.iter().find_map(|key| record.get(key)?.as_str()), record),
    };
    if matches!(record["answer"].as_str(), Some("reject" | "ignore")) {
        harvest.note(place, "it was not accepted, and is left out");
        return Ok(());
    }
    let lists = |keys: &'static [&'static str]| {
        keys.iter().filter_map(|&key| Some((key, record.get(key)?.as_array()?.as_slice())))
    };
    let tokens = lists(&TOKEN_KEYS).next().map(|(_, tokens)| tokens);
    let asked = harvest.builder.options.tag_column.as_deref();
    let tags = match asked {
        Some(key) => record[key].as_array().map(Vec::as_slice),
        None => lists(&TAG_KEYS).map(|(_, list)| list).find(|list| !holds_spans(list)),
    };
    let tags = tags.filter(|tags| !holds_spans(tags) || tags.is_empty());
    let mut span_lists: Vec<_> = match asked {
        Some(key) => Vec::from_iter(record[key].as_array().map(|list| (key, list.as_slice()))),
        None => lists(&SPAN_KEYS).collect(),
    };
    span_lists.retain(|(_, list)| holds_spans(list));

    match (text, &span_lists[..], tokens) {
        (Some(text), [(key, spans), others @ ..], _) => {
            if let Some((other, _)) = others.iter().find(|(_, list)| !list.is_empty()) {
                let remedy = format!("--tag-column {other} reads those");
                harvest.note(place, &format!("its spans are read from {key:?}, not from {other:?}; {remedy}"));
            }
            let document = document(text, spans, tokens, place);
            harvest.documents.push(document.map_err(|fault| place.error(harvest.builder, fault))?);
            Ok(())
        }
        (_, _, Some(tokens)) if tags.is_some() || is_tagger_output(tokens) => {
            push_tokens(text, tokens, tags, place, harvest)
        }
        (Some(_), ..) if record["label"].is_string() || tags.is_some() => Err(place.error(
            harvest.builder,
            "its labels have no offsets; expected spans such as [0, 4, \"PER\"], or tokens and tags",
        )),
        (Some(text), ..) => {
            if !text.trim().is_empty() {
                harvest.note(place, "it has no list of spans, and is read as having no entities");
            }
            let document = document(text, &[], tokens, place);
            harvest.documents.push(document.map_err(|fault| place.error(harvest.builder, fault))?);
            Ok(())
        }
        _ => Err(place.error(
            harvest.builder,
            "expected \"text\" with spans under \"label\" or \"entities\", or \"tokens\" and \"tags\"",
        )),
    }
}

fn holds_spans(list: &[Value]) -> bool {
    list.first().is_none_or(|first| first.is_array() || first.is_object())
}

/// Whether these are tokens that carry their own labels or scores, as `tag` writes them.
fn is_tagger_output(tokens: &[Value]) -> bool {
    tokens.iter().all(|token| token.get("label").or(token.get("score")).is_some())
}

pub(super) fn document(
    text: &str,
    spans: &[Value],
    tokens: Option<&[Value]>,
    place: Place,
) -> Parsed<Document> {
    let mut marks = Vec::with_capacity(spans.len());
    spans.iter().try_for_each(|span| add_marks(span, &mut marks))?;
    let tokens = tokens.and_then(|tokens| token_texts(tokens).ok());
    let tokens = tokens.and_then(|tokens| token_ranges(text, &tokens));
    Ok(Document { place, text: text.to_owned(), tokens, marks })
}

/// Reads `[0, 4, "PER"]` or `{"start": 0, "end": 4, "label": "PER"}`, which may have several labels.
fn add_marks(span: &Value, marks: &mut Vec<Mark>) -> Parsed<()> {
    let field = |index: usize, keys: &[&str]| {
        span.get(index).or_else(|| keys.iter().find_map(|key| span.get(key)))
    };
    let fault = || {
        let found = excerpt(&span.to_string());
        format!("expected a span with a start, an end and a label, but found {found}")
    };
    let start = field(0, &["start", "start_offset", "start_char"]).and_then(offset);
    let end = field(1, &["end", "end_offset", "end_char"]).and_then(offset);
    let labels = field(2, &["label", "labels", "type", "entity_group", "entity", "tag"]);
    let (Some(start), Some(end), Some(labels)) = (start, end, labels) else { return Err(fault()) };
    for label in labels.as_array().map_or(std::slice::from_ref(labels), Vec::as_slice) {
        let label = match label {
            Value::String(name) if !name.trim().is_empty() => name.trim().to_owned(),
            Value::Number(id) => id.to_string(),
            _ => return Err(fault()),
        };
        marks.push(Mark { start, end, label, quote: span["text"].as_str().map(str::to_owned) });
    }
    Ok(())
}

/// A whole number, though a spreadsheet may have left it as `4.0` or `"4"`.
fn offset(value: &Value) -> Option<usize> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
}

fn token_texts(tokens: &[Value]) -> Parsed<Vec<&str>> {
    let texts = tokens.iter().map(|token| {
        let text = token.as_str().or(token["text"].as_str());
        text.ok_or_else(|| {
            format!("expected a token in quotes, but found {}", excerpt(&token.to_string()))
        })
    });
    texts.collect()
}

/// Adds tokens with a list of tags or, failing that, with the label that each carries.
fn push_tokens(
    text: Option<&str>,
    tokens: &[Value],
    tags: Option<&[Value]>,
    place: Place,
    Harvest { builder, .. }: &mut Harvest,
) -> Result<()> {
    builder.start_document();
    let texts = token_texts(tokens).map_err(|fault| place.error(builder, fault))?;
    let labels = || tokens.iter().map(|token| &token["label"]);
    if tags.is_none() && labels().all(|label| label.is_null() || label == "WORD") {
        return words::push_words(texts.into_iter(), place.line, builder);
    }
    let tags: Vec<&Value> = tags.map_or_else(|| labels().collect(), |tags| tags.iter().collect());
    if let Some(tag) = tags.iter().find(|tag| !tag.is_string()) {
        let found = excerpt(&tag.to_string());
        let message = format!("expected a tag's name, such as \"B-PER\", but found {found}");
        return Err(place.error(builder, message));
    }
    let sentence = text.and_then(|text| Sentence::within(text, &texts));
    let sentence = sentence.unwrap_or_else(|| Sentence::from_tokens(&texts));
    builder.push(sentence.at_line(place.line), tags.iter().filter_map(|tag| tag.as_str()))
}

pub(super) fn write(output: &mut Output) -> Result<()> {
    let with_spans = output.corpus.task() == Task::Spans && !output.corpus.is_partial();
    for sentence in output.corpus.sentences() {
        let (tokens, tags) = (Vec::from_iter(sentence.tokens()), output.tags(sentence));
        let mut record = json!({"text": sentence.text(), "tokens": tokens, "tags": tags});
        if with_spans {
            let entity = |Entity { start, end, label, text }| json!({"start": start, "end": end, "label": label, "text": text});
            record["entities"] = output.entities(sentence).into_iter().map(entity).collect();
        }
        output.line(&record.to_string())?;
    }
    Ok(())
}

pub(super) fn write_for_doccano(output: &mut Output) -> Result<()> {
    output.require(&[Task::Spans])?;
    output.require_exact()?;
    for sentence in output.corpus.sentences() {
        let entities = output.entities(sentence).into_iter();
        let spans: Value = entities.map(|span| json!([span.start, span.end, span.label])).collect();
        let tokens = Vec::from_iter(sentence.tokens());
        let record = json!({"text": sentence.text(), "label": spans, "tokens": tokens});
        output.line(&record.to_string())?;
    }
    Ok(())
}
