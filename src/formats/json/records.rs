//! A record: a text with character spans, or tokens with tags.

use serde_json::Value;

use super::object::{Parsed, fields, find, is_among, is_named, items};
use super::reading::{Content, Reading, Record};
use super::spans;
use crate::corpus::Sentence;
use crate::formats::parallel::sentence_for;
use crate::formats::standoff::Mark;
use crate::tags::{are_span_tags, is_span_tag};
use crate::wording::excerpt;

#[rustfmt::skip]
pub(crate) const TEXT_FIELDS: &[&str] = &[
    "text", "data", "content", "sentence", "raw_text", "original_text", "full_text", "source_text",
    "utterance", "text_content",
];
/// People's labels come before `entities`, which `tag` adds to a record that it passes through.
const SPANS: &[&str] = &["label", "labels", "spans", "annotations", "entities", "ents"];
const TOKENS: &[&str] =
    &["tokens", "words", "token", "chars", "characters", "tokenized_text", "text", "sentence"];
const TAGS: &[&str] = &["tags", "ner_tags", "labels", "label", "ner", "upos", "pos_tags"];
/// These have offsets or types too, but are never the gold spans.
#[rustfmt::skip]
const NEVER_SPANS: &[&str] = &[
    "tokens", "words", "pinned", "nbest", "marginals", "relations", "comments",
];

/// Whether an object has a text or tokens of its own, or this is spaCy's pair of text and labels.
pub(super) fn is_record(value: &Value) -> bool {
    items(value).first().is_some_and(Value::is_string)
        || find(value, TEXT_FIELDS, Value::as_str).is_some()
        || find(value, TOKENS, Value::as_array).is_some()
}

pub(super) fn read<'a>(whole: &'a Value, reading: &mut Reading) -> Parsed<Record<'a>> {
    if let Some(content) = rows_of_tags(whole) {
        return Ok(Record { content, used: Vec::new() });
    }
    let asked = reading.options.token_column.as_deref();
    let (text, record) = match items(whole) {
        [Value::String(text), labels] => (Some(("", text.as_str())), labels),
        _ => (find_text(whole, reading), whole),
    };
    if matches!(record["answer"].as_str(), Some("reject" | "ignore")) {
        return Ok(Record::left_out("it was not accepted, and is left out"));
    }
    let tokens = asked
        .and_then(|key| find(record, &[key], Value::as_array))
        .or_else(|| find(record, TOKENS, Value::as_array));
    if let Some(key) = asked.filter(|&key| find(record, &[key], Some).is_none() && text.is_none()) {
        return Err(format!("it has no field {key:?}"));
    }
    let mut used: Vec<&str> = text.iter().map(|(key, _)| *key).collect();
    used.extend(tokens.map(|(key, _)| key));
    let text = text.map(|(_, text)| text);
    let tokens = tokens.map(|(_, tokens)| tokens.as_slice());
    let tokens = tokens.filter(|tokens| !tokens.is_empty() || text.is_none());

    let usual_spans = usual_span_fields(record, reading);
    let tags = find_tags(record, tokens, reading);
    let has_usual_spans = text.is_some() && !usual_spans.is_empty();
    if let Some(tokens) = tokens
        && !has_usual_spans
        && (tags.is_some() || is_tagger_output(tokens) || tag_field(tokens).is_some())
    {
        used.extend(tags.map(|(key, _)| key));
        let content = tagged_tokens(text, tokens, tags.map(|(_, tags)| tags), reading)?;
        return Ok(Record { content, used });
    }
    let Some(text) = text else {
        let tokens = tokens.and_then(|tokens| token_texts(tokens).ok());
        let sentence = Sentence::from_tokens(tokens.ok_or_else(|| without_text(record))?);
        let found = find_spans(record, sentence.text(), &usual_spans, reading)?;
        let found = found.or_else(|| empty_spans(record).map(|key| (key, Vec::new())));
        let (key, marks) = found.ok_or_else(|| without_text(record))?;
        used.push(key);
        return Ok(Record { content: Content::TokenSpans(sentence, marks), used });
    };

    let found = match record {
        // `["text", [[0, 4, "PER"]]]`
        Value::Array(_) => Some(("", spans::read(record, text)?)),
        _ => find_spans(record, text, &usual_spans, reading)?,
    };
    let marks = match (found, tags) {
        (Some((key, marks)), _) => {
            used.push(key);
            marks
        }
        (None, Some((key, tags)))
            if tags.iter().all(|tag| tag.as_str().is_some_and(is_span_tag)) =>
        {
            used.push(key);
            let tags: Vec<String> =
                tags.iter().filter_map(Value::as_str).map(String::from).collect();
            return Ok(Record {
                content: Content::Tags(sentence_for(text, tags.len()), tags),
                used,
            });
        }
        (None, tags) if tags.is_some() || record["label"].is_string() => {
            let key = tags.map_or("label", |(key, _)| key);
            return Err(format!(
                "its labels have no offsets; under {key:?}, expected spans such as [0, 4, \"PER\"], \
                 or a tag for each of its tokens"
            ));
        }
        (None, _) if empty_spans(record).is_some() => Vec::new(),
        (None, _)
            if fields(record).any(|(key, value)| is_guess(key) && spans::has_offsets(value)) =>
        {
            return Ok(Record::left_out("it has only a tagger's guesses, and is left out"));
        }
        (None, _) => {
            // Label Studio leaves the list out where a person has found no span.
            if !text.trim().is_empty() && record.get("annotation_id").is_none() {
                reading.note("it has no list of spans, and is read as having no entities");
            }
            Vec::new()
        }
    };
    let tokens = tokens.and_then(|tokens| token_texts(tokens).ok());
    Ok(Record { content: Content::Spans { text, marks, tokens }, used })
}

/// The text, under the name that was asked for, a usual one, or the one that spans quote from.
fn find_text<'a>(record: &'a Value, reading: &Reading) -> Option<(&'a str, &'a str)> {
    let under =
        |object: &'a Value, key: &Option<String>| find(object, &[key.as_deref()?], Value::as_str);
    let inner = &record["data"];
    if let Some(asked) = &reading.options.token_column
        && find(record, &[asked], Value::as_array).is_none()
    {
        let asked = &reading.options.token_column;
        return under(record, asked).or_else(|| under(inner, asked));
    }
    find(record, TEXT_FIELDS, Value::as_str)
        .or_else(|| under(record, &reading.text_key))
        .or_else(|| find(inner, TEXT_FIELDS, Value::as_str))
}

fn without_text(record: &Value) -> String {
    let is_spans =
        |&(key, value): &(&str, &Value)| !is_among(key, NEVER_SPANS) && spans::has_offsets(value);
    if let Some((key, _)) = fields(record).find(is_spans) {
        if find(record, TOKENS, Value::as_array).is_some() {
            return format!("it has only tokens, and the spans under {key:?} cannot be read");
        }
        if fields(record).any(|(_, value)| value.is_string()) {
            return "which field is its text? Name that with --token-column".to_owned();
        }
    }
    let names: Vec<&str> = fields(record).map(|(key, _)| key).take(8).collect();
    format!(
        "expected \"text\" with spans under \"label\" or \"entities\", or \"tokens\" and \"tags\", \
         but found {}",
        if names.is_empty() {
            excerpt(&record.to_string())
        } else {
            format!("the fields {names:?}")
        }
    )
}

/// Whether a list is one of spans, and not of tags. An empty one may be either.
fn holds_spans(list: &[Value]) -> bool {
    list.first().is_none_or(|first| first.is_array() || first.is_object())
}

/// The fields that are lists of spans by their name, the one to read first.
fn usual_span_fields<'a>(record: &'a Value, reading: &Reading) -> Vec<(&'a str, &'a Value)> {
    let asked = reading.options.tag_column.as_deref();
    let is_spans = |value: &'a Value| match value {
        Value::Array(list) => holds_spans(list).then_some(value),
        Value::Object(groups) => {
            let is_empty = groups.values().all(|group| group.as_array().is_some_and(Vec::is_empty));
            (is_empty || spans::has_offsets(value)).then_some(value)
        }
        _ => None,
    };
    let names = asked.as_ref().map_or(SPANS, std::slice::from_ref);
    let named = |name: &&str| {
        find(record, &[name], is_spans).or_else(|| find(&record["data"], &[name], is_spans))
    };
    let mut found: Vec<_> = names.iter().filter_map(named).collect();
    if reading.options.predictions {
        let guesses =
            fields(record).filter(|&(key, value)| is_guess(key) && is_spans(value).is_some());
        found.extend(guesses);
        found.sort_by_key(|(key, _)| (!is_guess(key), *key != "entities"));
    }
    found
}

/// Whether a field of this name holds what a tagger has guessed, as Argilla's `prediction` does.
fn is_guess(key: &str) -> bool {
    const WORDS: &[&str] =
        &["pred", "preds", "predict", "predicted", "prediction", "predictions", "suggestions"];
    key.split(['_', '-']).any(|word| is_among(word, WORDS))
}

/// The name of an empty list that would hold the gold spans.
fn empty_spans(record: &Value) -> Option<&str> {
    let mut empty = fields(record).filter(|(_, value)| value.as_array().is_some_and(Vec::is_empty));
    empty.find(|(key, _)| sounds_like_spans(key) && !is_guess(key)).map(|(key, _)| key)
}

/// Whether people would give this name to a field of spans.
fn sounds_like_spans(key: &str) -> bool {
    let key = key.to_lowercase();
    let parts = ["label", "entit", "span", "annot", "mention", "slot", "tag", "实体"];
    parts.iter().any(|part| key.contains(part)) || key.split(['_', '-']).any(|word| word == "ner")
}

/// The field to read and its spans: the first usual one, or else any other that holds spans.
fn find_spans<'a>(
    record: &'a Value,
    text: &str,
    usual: &[(&'a str, &'a Value)],
    reading: &mut Reading,
) -> Parsed<Option<(&'a str, Vec<Mark>)>> {
    let read = |key: &str, value| {
        spans::read(value, text).map_err(|fault| format!("under {key:?}, {fault}"))
    };
    let mut chosen = match usual.first() {
        Some(&(key, value)) => Some((key, read(key, value)?)),
        None => None,
    };
    let is_asked = reading.options.tag_column.is_some();
    // The user has said which field is meant, so an empty one is no sign of a misreading.
    let are_guesses =
        |key: &str| reading.options.predictions && (key == "entities" || is_guess(key));
    if chosen.as_ref().is_some_and(|(key, _)| is_asked || are_guesses(key)) {
        return Ok(chosen);
    }
    for (key, value) in candidate_fields(record) {
        if chosen.as_ref().is_some_and(|(used, _)| *used == key || value.is_string()) {
            continue;
        }
        let is_named_so = sounds_like_spans(key) || is_named(key, "ents");
        // Under any other name, only a list of spans that have their own types is trusted.
        let is_trusted = is_named_so || value.is_array();
        let remedy = format!("--tag-column {} reads those", key.replace(' ', "_"));
        // Numbers under an unknown name are suspect only where the record has no list of spans,
        // or where Label Studio has put each kind of region in a field of its own.
        let is_minimal = record.get("annotation_id").is_some();
        let is_suspect = chosen.is_none() || is_minimal;
        let has_ranges = || is_suspect && spans::has_range_within(value, text);
        match (read(key, value), &chosen) {
            (Ok(marks), _) if marks.is_empty() || !(is_trusted || has_ranges()) => {}
            (Ok(_), _) if is_guess(key) => {
                reading.note_unread(key, || format!("{key:?} has a tagger's guesses; {remedy}"));
            }
            (Err(_), _) if is_guess(key) => {}
            (Ok(marks), None) if is_trusted && !is_asked => {
                if !is_named_so {
                    reading.note(&format!("its spans are read from {key:?}"));
                }
                chosen = Some((key, marks));
            }
            (Ok(_), _) => {
                if let Some((used, _)) = chosen.as_ref().filter(|_| is_trusted) {
                    reading.note(&format!(
                        "its spans are read from {used:?}, not from {key:?}; {remedy}"
                    ));
                }
                reading.note_unread(key, || format!("{key:?} has spans; {remedy}"));
            }
            (Err(fault), None) if is_named_so && !is_asked && spans::has_offsets(value) => {
                return Err(fault);
            }
            (Err(fault), _) if is_named_so || spans::has_types(value) || has_ranges() => {
                if is_minimal && has_ranges() {
                    reading.note(&format!("the regions under {key:?} cannot be read"));
                }
                reading.note_unread(key, || fault);
            }
            (Err(_), _) => {}
        }
    }
    Ok(chosen)
}

/// The fields that may hold spans, with those of the object under `data`.
fn candidate_fields(record: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let own = fields(record).filter(|(key, value)| *key != "data" || !value.is_object());
    own.chain(fields(&record["data"])).filter(|&(key, value)| match value {
        _ if is_among(key, NEVER_SPANS) => false,
        // Tags that are all `O` agree with a record that has no spans.
        Value::Array(list) => list.iter().any(|item| item != "O"),
        Value::Object(groups) => !groups.is_empty(),
        // Such as a list that a spreadsheet has left as a string.
        Value::String(text) => {
            !text.trim().is_empty() && (is_among(key, SPANS) || is_among(key, TAGS))
        }
        _ => false,
    })
}

/// The list of tags: under the name that was asked for, a usual one, or any if they are span tags.
fn find_tags<'a>(
    record: &'a Value,
    tokens: Option<&[Value]>,
    reading: &Reading,
) -> Option<(&'a str, &'a [Value])> {
    let tags = |value: &'a Value| Some(items(value)).filter(|list| !holds_spans(list));
    if reading.options.predictions
        && let Some(tokens) = tokens
        && let Some(guesses) = fields(record)
            .filter_map(|(key, value)| Some((key, tags(value)?)))
            .find(|(key, list)| is_guess(key) && list.len() == tokens.len() && !list[0].is_f64())
    {
        return Some(guesses);
    }
    if let Some(asked) = &reading.options.tag_column {
        return find(record, &[asked], tags);
    }
    find(record, TAGS, tags).or_else(|| {
        let count = tokens?.len();
        let lists = fields(record).filter_map(|(key, value)| Some((key, tags(value)?)));
        let mut fitting = lists.filter(|(key, list)| list.len() == count && !is_among(key, TOKENS));
        fitting.find(|(key, list)| {
            let all_outside = list.iter().all(|tag| tag == "O");
            let names = list.iter().map(|tag| tag.as_str().unwrap_or_default());
            sounds_like_spans(key) || all_outside || are_span_tags(names)
        })
    })
}

/// Whether these are tokens that carry their own labels or scores, as `tag` writes them.
fn is_tagger_output(tokens: &[Value]) -> bool {
    tokens.iter().all(|token| token.get("label").or(token.get("score")).is_some())
}

/// The field in which each of these tokens has its own tag, such as `B-PER`.
fn tag_field(tokens: &[Value]) -> Option<&str> {
    let (key, _) = find(tokens.first()?, &["ner", "tag", "entity", "bio", "iob"], |tag| {
        tag.as_str().filter(|tag| is_span_tag(tag))
    })?;
    Some(key)
}

/// A sentence such as `[["Ada", "B-PER"], ["left", "O"]]`.
fn rows_of_tags(record: &Value) -> Option<Content<'_>> {
    let mut tokens = Vec::new();
    let mut tags = Vec::new();
    for row in items(record) {
        let [token, .., tag] = items(row) else { return None };
        tokens.push(token.as_str()?);
        tags.push(tag.as_str()?.to_owned());
    }
    let has_tags = tags.iter().any(|tag| is_span_tag(tag));
    has_tags.then(|| Content::Tags(Sentence::from_tokens(&tokens), tags))
}

pub(super) fn token_texts(tokens: &[Value]) -> Parsed<Vec<&str>> {
    let texts = tokens.iter().map(|token| {
        let text = token
            .as_str()
            .or_else(|| Some(find(token, &["text", "token", "word"], Value::as_str)?.1));
        text.ok_or_else(|| {
            format!("expected a token in quotes, but found {}", excerpt(&token.to_string()))
        })
    });
    texts.collect()
}

/// Tokens with a list of tags or, failing that, with the label that each carries.
fn tagged_tokens<'a>(
    text: Option<&str>,
    tokens: &'a [Value],
    tags: Option<&[Value]>,
    reading: &Reading,
) -> Parsed<Content<'a>> {
    let texts = token_texts(tokens)?;
    let field = tag_field(tokens).filter(|_| !is_tagger_output(tokens)).unwrap_or("label");
    let labels = || tokens.iter().map(|token| &token[field]);
    if tags.is_none() && labels().all(|label| label.is_null() || label == "WORD") {
        return Ok(Content::Words(texts));
    }
    let name = |tag: &Value| match tag {
        Value::String(name) => Ok(name.clone()),
        Value::Number(_) if !reading.options.tag_names.is_empty() => Ok(tag.to_string()),
        Value::Number(_) => {
            Err("its tags are numbers; give their names in order, as in --tag-names \
                                 O,B-PER,I-PER"
                .to_owned())
        }
        _ => Err(format!(
            "expected a tag's name, such as \"B-PER\", but found {}",
            excerpt(&tag.to_string())
        )),
    };
    let tags = match tags {
        Some(tags) => tags.iter().map(name).collect::<Parsed<_>>()?,
        None => labels().map(name).collect::<Parsed<_>>()?,
    };
    let sentence = text.and_then(|text| Sentence::within(text, &texts));
    Ok(Content::Tags(sentence.unwrap_or_else(|| Sentence::from_tokens(&texts)), tags))
}
