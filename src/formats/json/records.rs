//! What a record comes to, by the layout of its file.

use std::borrow::Cow;

use serde_json::Value;

use super::mentions;
use super::object::is_among;
use super::raw::{Json, Parsed};
use super::record::Record;
use super::spans::{self, SpanShape};
use crate::corpus::Sentence;
use crate::corpus::sentence::{Strings, token_ranges};
use crate::formats::standoff::{Annotation, Document};
use crate::formats::words::sentence_for;
use crate::wording::excerpt;

/// Which fields hold what. Each list has names that stand for one another, the likeliest first.
#[derive(Default)]
pub(in crate::formats) struct RecordLayout {
    pub texts: Vec<String>,
    pub tokens: Vec<String>,
    pub labels: Vec<LabelField>,
    /// Records in a row with one value in this field are one document.
    pub document_id: Option<String>,
    /// Whether the spans of all those fields are read together, and lists of tags as levels.
    pub joins_labels: bool,
    /// A record that has one of these, and no labels, is left out.
    pub guesses: Vec<String>,
    /// The fields that are not kept, as they would pass for the labels or say what those are.
    pub dropped: Vec<String>,
    /// The fields that are not kept on a part of the text.
    pub with_offsets: Vec<String>,
    /// Whether it is doccano's export, which has the records that nobody has touched too.
    pub has_untouched: bool,
}

#[derive(Clone)]
pub(in crate::formats) struct LabelField {
    pub name: String,
    pub shape: LabelShape,
}

#[derive(Clone, PartialEq)]
pub(in crate::formats) enum LabelShape {
    Spans(SpanShape),
    Mentions {
        is_type_second: bool,
    },
    /// A list with a tag for each token.
    Tags,
    /// Each token has its tag in this field, or as the last of its list.
    TokenTags(Option<String>),
    /// The tokens are the words of a segmented text.
    Words,
}

pub(in crate::formats) enum RecordContent {
    Document(Document),
    /// With the tags of each level.
    Tags(Sentence, Vec<Strings>),
    Words(Strings),
}

impl RecordLayout {
    pub fn text_of<'a>(&self, record: &'a Record) -> Option<Cow<'a, str>> {
        self.texts.iter().find_map(|name| record.content(name)?.as_str())
    }

    pub fn tokens_of<'a>(&self, record: &'a Record) -> Option<Json<'a>> {
        self.tokens.iter().find_map(|name| record.content(name).filter(|value| value.is_list()))
    }

    /// The first of its fields of labels, or if that is empty, a later one that has spans.
    pub fn labels_of<'a>(&'a self, record: &'a Record) -> Option<(&'a LabelField, Json<'a>)> {
        let mut present =
            self.labels.iter().filter_map(|field| Some((field, record.labels(&field.name)?)));
        let first = present.next()?;
        let has_spans = |(field, value): &(&LabelField, Json)| {
            value.has_parts() && matches!(field.shape, LabelShape::Spans(_))
        };
        Some(present.filter(|_| !first.1.has_parts()).find(has_spans).unwrap_or(first))
    }

    /// The record with these labels, or with none.
    pub fn read(
        &self,
        record: &Record,
        labels: Option<(&LabelField, Json)>,
    ) -> Parsed<RecordContent> {
        let text = self.text_of(record);
        let tokens = self.tokens_of(record).filter(|tokens| tokens.has_parts() || text.is_none());
        let tokens = tokens.map(|tokens| strings(tokens, token_text, "a token in quotes"));
        let missing = || match (self.texts.first(), self.tokens.first()) {
            (Some(name), _) => format!("it has no valid text under {name:?}"),
            (_, name) => format!("it has no tokens under {:?}", name.map_or("tokens", |name| name)),
        };
        let tags = match labels.map(|(field, value)| (&field.shape, value)) {
            Some((LabelShape::Words, _)) => {
                return tokens.ok_or_else(missing)?.map(RecordContent::Words);
            }
            Some((LabelShape::Tags, list)) if list.has_parts() || text.is_none() => {
                strings(list, tag_text, "a tag")?
            }
            Some((LabelShape::TokenTags(key), list)) => {
                let tag = |token| {
                    tag_text(
                        key.as_ref()
                            .map_or_else(|| Json::items(token).last(), |key| token.get(key))?,
                    )
                };
                strings(list, tag, "a token with its tag")?
            }
            _ => {
                return self
                    .document(record, text, tokens, labels)
                    .unwrap_or_else(|| Err(missing()));
            }
        };
        let sentence = match (tokens.transpose()?, text) {
            (Some(tokens), text) => {
                let ranges =
                    text.as_ref().and_then(|text| Some((text, token_ranges(text, tokens.iter())?)));
                ranges.map_or_else(
                    || Sentence::from_tokens(tokens.iter()),
                    |(text, ranges)| Sentence::from_ranges(text, &ranges),
                )
            }
            (None, Some(text)) => sentence_for(&text, tags.len()),
            (None, None) => return Err(missing()),
        };
        let mut levels = vec![tags];
        let is_further = |field: &&LabelField| {
            self.joins_labels && labels.is_some_and(|(first, _)| first.name != field.name)
        };
        for field in self.labels.iter().filter(is_further) {
            if let Some(list) = record.labels(&field.name).filter(|list| list.has_parts()) {
                levels.push(strings(list, tag_text, "a tag")?);
            }
        }
        Ok(RecordContent::Tags(sentence, levels))
    }

    /// None if there is neither a text nor tokens.
    fn document(
        &self,
        record: &Record,
        text: Option<Cow<str>>,
        tokens: Option<Parsed<Strings>>,
        labels: Option<(&LabelField, Json)>,
    ) -> Option<Parsed<RecordContent>> {
        let mut document = Document::new(record.location.clone(), String::new(), Vec::new());
        if let Some(text) = text {
            document.tokens = tokens.and_then(|tokens| token_ranges(&text, tokens.ok()?.iter()));
            document.text = text.into_owned();
        } else {
            let sentence = match tokens? {
                Ok(tokens) => Sentence::from_tokens(tokens.iter()),
                Err(fault) => return Some(Err(fault)),
            };
            document.tokens = Some((0..sentence.len()).map(|i| sentence.range(i)).collect());
            sentence.text().clone_into(&mut document.text);
            document.has_only_tokens = true;
        }
        let others = self.labels.iter().filter(|_| self.joins_labels);
        let others = others.filter_map(|field| Some((field, record.labels(&field.name)?)));
        for (field, value) in labels.filter(|_| !self.joins_labels).into_iter().chain(others) {
            match value.parse().and_then(|value| field.shape.annotations(&value, &document.text)) {
                Ok(annotations) => document.annotations.extend(annotations),
                Err(fault) => return Some(Err(format!("under {:?}, {fault}", field.name))),
            }
        }
        Some(Ok(RecordContent::Document(document)))
    }
}

impl LabelShape {
    pub fn annotations(&self, value: &Value, text: &str) -> Parsed<Vec<Annotation>> {
        match *self {
            Self::Mentions { is_type_second } => {
                mentions::locate(&mentions::list(value, is_type_second)?, text)
            }
            Self::Spans(shape) => spans::read(value, text, shape),
            _ => Ok(Vec::new()),
        }
    }
}

fn strings<'a>(
    list: Json<'a>,
    text_of: impl Fn(Json<'a>) -> Option<Cow<'a, str>>,
    expected: &str,
) -> Parsed<Strings> {
    let unexpected = |found: Json| format!("expected {expected}, but found {}", excerpt(found.0));
    let items =
        list.is_list().then_some(list).ok_or_else(|| unexpected(list))?.within_limit()?.items();
    items.map(|item| text_of(item).ok_or_else(|| unexpected(item))).collect()
}

fn token_text(token: Json<'_>) -> Option<Cow<'_, str>> {
    let named =
        |name| token.fields().find(|(own, value)| is_among(own, &[name]) && value.is_string());
    let inner = || {
        token
            .items()
            .next()
            .or_else(|| Some(["text", "token", "word"].into_iter().find_map(named)?.1))
    };
    token.as_str().or_else(|| inner()?.as_str())
}

fn tag_text(tag: Json<'_>) -> Option<Cow<'_, str>> {
    tag.as_str().or_else(|| tag.0.parse::<f64>().is_ok().then_some(tag.0.into()))
}
