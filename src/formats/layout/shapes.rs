//! What a field of JSON records holds, and in which shape. The few shapes are tried on a sample.

use std::collections::BTreeSet;

use serde_json::Value;

use super::choice::Holds;
use crate::formats::json::mentions;
use crate::formats::json::object::{fields, find, items};
use crate::formats::json::records::LabelShape;
use crate::formats::json::spans::{self, SpanShape};
use crate::formats::options::ReadOptions;
use crate::tags::{TagParts, is_span_tag};

/// A value of the field that is not empty, in its record.
pub(super) struct Example<'a> {
    pub value: &'a Value,
    pub text: String,
    /// Whether it has an item for each of the record's tokens.
    pub is_parallel: bool,
}

/// The shape of a field, and what it holds, if that can be labels. Unless its name `is_apt`, only a
/// list whose items say what they are is trusted.
pub(super) fn of_field(
    examples: &[Example],
    is_apt: bool,
    has_tokens: bool,
    options: &ReadOptions,
) -> Option<(LabelShape, Holds)> {
    let plain = LabelShape::Spans(SpanShape::default());
    if let Some(holds) = tags(examples, is_apt, has_tokens) {
        Some((LabelShape::Tags, holds))
    } else if !is_apt && !examples.first()?.value.is_array() {
        None
    } else if let Some(shape) = spans(examples, !options.tag_names.is_empty()) {
        Some((LabelShape::Spans(shape), Holds::Entities))
    } else if is_apt && examples.iter().any(|example| spans::has_offsets(example.value)) {
        Some((plain, Holds::UnreadSpans))
    } else if let Some(found) = mentions(examples) {
        Some(found).filter(|(_, holds)| is_apt || *holds == Holds::Entities)
    } else {
        let is_empty =
            |example: &Example| spans::read(example.value, "", SpanShape::default()).is_ok();
        (is_apt && examples.iter().all(is_empty)).then_some((plain, Holds::Nothing))
    }
}

fn are_most<T>(all: &[T], test: impl Fn(&T) -> bool) -> bool {
    2 * all.iter().filter(|one| test(one)).count() > all.len()
}

fn all_items<'a>(examples: &[Example<'a>]) -> Vec<&'a Value> {
    examples.iter().flat_map(|example| items(example.value)).collect()
}

/// What a list of tags holds, if that is what the field is.
fn tags(examples: &[Example], is_apt: bool, has_tokens: bool) -> Option<Holds> {
    let tags = all_items(examples);
    let names = Vec::from_iter(tags.iter().map(|tag| tag.as_str().unwrap_or_default()));
    let is_parallel = are_most(examples, |example| example.is_parallel);
    let are_plain = are_most(&tags, |tag| tag.is_string() || tag.is_i64());
    match are_most(&names, |tag| is_span_tag(tag)) {
        true => is_parallel || is_apt,
        false => are_plain && is_apt && is_parallel && has_tokens,
    }
    .then(|| if is_parallel { holds(&names) } else { Holds::Labels })
}

fn holds(tags: &[&str]) -> Holds {
    let are_chunks = tags.iter().any(|tag| TagParts::parse(tag).kind == "NP");
    if are_most(tags, |tag| is_span_tag(tag)) && !are_chunks {
        Holds::Entities
    } else {
        Holds::Labels
    }
}

/// The shape of tokens that carry their own tags, or of those that `tag` writes.
pub(super) fn of_tokens(examples: &[Example]) -> Option<(LabelShape, Holds)> {
    let tokens = all_items(examples);
    let span_tag = |tag| Value::as_str(tag).filter(|tag| is_span_tag(tag));
    let labels = Vec::from_iter(tokens.iter().filter_map(|token| token["label"].as_str()));
    let first = *tokens.first()?;
    if are_most(&tokens, |row| matches!(items(row), [_, .., tag] if span_tag(tag).is_some())) {
        Some((LabelShape::TokenTags(None), Holds::Entities))
    } else if labels.iter().all(|&label| label == "WORD")
        && (first["score"].is_number() || !labels.is_empty())
    {
        Some((LabelShape::Words, Holds::Labels))
    } else if labels.len() == tokens.len() {
        Some((LabelShape::TokenTags(Some("label".to_owned())), holds(&labels)))
    } else {
        let (key, _) = find(first, &["ner", "tag", "entity", "bio", "iob"], span_tag)?;
        Some((LabelShape::TokenTags(Some(key.to_owned())), Holds::Entities))
    }
}

/// What one place in the lists of spans holds, which is tried as that of their type.
struct Trial {
    labels: Vec<String>,
    quotes: usize,
    ids: usize,
}

impl Trial {
    fn new(examples: &[Example], type_at: usize, has_tag_names: bool) -> Self {
        let mut trial = Self { labels: Vec::new(), quotes: 0, ids: 0 };
        for Example { value, text, .. } in examples {
            let lower_text = text.to_lowercase();
            for span in spans::read(value, text, SpanShape { type_at, ..SpanShape::default() })
                .unwrap_or_default()
            {
                let fits = spans::fits(&span.label, &(span.start..span.end));
                trial.quotes +=
                    usize::from(fits && lower_text.contains(&span.label.to_lowercase()));
                // As `T1`, or a number that the user has no name for.
                let number = span.label.trim_start_matches(|c: char| c.is_ascii_alphabetic());
                let letters = span.label.len() - number.len();
                trial.ids += usize::from(
                    number.parse::<f64>().is_ok()
                        && letters <= 2
                        && (letters > 0 || !has_tag_names),
                );
                trial.labels.push(span.label);
            }
        }
        trial
    }

    fn is_mostly(&self, count: usize) -> bool {
        2 * count >= self.labels.len().max(1)
    }

    fn types(&self) -> usize {
        BTreeSet::from_iter(&self.labels).len()
    }
}

/// The shape of the field's spans, if it has any that can be read. Beside its offsets and its type, a
/// list may have the span's text and an id, in any order.
fn spans(examples: &[Example], has_tag_names: bool) -> Option<SpanShape> {
    let has_lists = all_items(examples).iter().any(|span| span.is_array())
        || examples.first()?.value.is_object();
    let trials =
        (0..if has_lists { 3 } else { 1 }).map(|at| (at, Trial::new(examples, at, has_tag_names)));
    let trials = Vec::from_iter(trials.filter(|(_, trial)| !trial.labels.is_empty()));
    let fewest = trials.iter().map(|(_, trial)| trial.types()).min()?;
    let (type_at, types) = trials.iter().min_by_key(|(_, trial)| {
        (
            trial.is_mostly(trial.quotes),
            trial.is_mostly(trial.ids),
            trial.types() > 4 * fewest.max(10),
        )
    })?;
    let quotes = trials
        .iter()
        .find(|(_, trial)| trial.labels != types.labels && trial.is_mostly(trial.quotes));
    // A pipeline of Hugging Face that groups nothing gives a span for each token, with its tag.
    let labels = || types.labels.iter();
    let joins_tags = labels().all(|tag| tag.starts_with("B-") || tag.starts_with("I-"))
        && (labels().any(|tag| tag.starts_with('I'))
            || labels().all(|tag| *tag == tag.to_uppercase()));
    Some(SpanShape { type_at: *type_at, quote_at: quotes.map(|(at, _)| *at), joins_tags })
}

/// The shape of the field's mentions, if it has any: the order in which more are in their texts.
fn mentions(examples: &[Example]) -> Option<(LabelShape, Holds)> {
    let (mut all, mut in_text) = (0, [0, 0]);
    for Example { value, text, .. } in examples {
        for (count, is_type_second) in in_text.iter_mut().zip([false, true]) {
            let mentions = mentions::list(value, is_type_second).unwrap_or_default();
            *count += mentions.iter().filter(|(mention, _)| text.contains(mention)).count();
            all += if is_type_second { mentions.len() } else { 0 };
        }
    }
    let holds =
        if 3 * in_text[0].max(in_text[1]) >= all { Holds::Entities } else { Holds::StrayMentions };
    (all > 0).then_some((LabelShape::Mentions { is_type_second: in_text[1] > in_text[0] }, holds))
}

/// Whether some string in it is a part of this text, and not all of it.
pub(super) fn quotes_from(value: &Value, text: &str) -> bool {
    let is_part = |part: &str| part.chars().nth(1).is_some() && part != text && text.contains(part);
    let mut parts = items(value).iter().chain(fields(value).map(|(_, part)| part));
    value.as_str().is_some_and(is_part) || parts.any(|part| quotes_from(part, text))
}
