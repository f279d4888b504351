//! The fields of JSON records that may hold the labels, and how they stand against each other.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem::discriminant;
use std::ops::Range;

use serde_json::Value;

use super::choice::{Candidate, Holds};
use super::names::{self, LABEL_FIELDS, OTHER_FIELDS, asked};
use super::shapes::{self, Example};
use super::survey::{Survey, Surveyed};
use crate::formats::faults::Remedy;
use crate::formats::json::object::{is_among, is_named};
use crate::formats::json::raw::Json;
use crate::formats::json::record::{FieldRole, Record, Status};
use crate::formats::json::records::{LabelField, LabelShape, RecordContent, RecordLayout};
use crate::formats::options::{Guesses, Purpose, ReadOptions};
use crate::formats::words::sentence_for;
use crate::message::Advice;
use crate::tags::{Tag, TagParts, Task, spans_of};

pub(super) struct Labels<'a> {
    pub surveyed: &'a Surveyed,
    pub field: LabelField,
    pub holds: Holds,
    pub standing: Standing,
    /// The field that its spans quote from, if that is not the usual one.
    pub own_text: Option<&'a str>,
    pub is_guess: bool,
    pub is_asked: bool,
}

/// What speaks for a field, beside its content. A later one is preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// Any other field will do better.
    Doubtful,
    Guess,
    UnknownName,
    KnownName,
    /// doccano's `label`, with nothing in it. What stands beside it may be anybody's guess.
    Unlabelled,
    WantedGuess,
    Asked,
    /// The gold is never scored as predictions, even where a flag names its field.
    Prediction,
}

impl Candidate for Labels<'_> {
    fn rank(&self) -> impl Ord {
        (self.standing, self.is_asked, self.holds)
    }

    fn name(&self) -> String {
        format!("{:?}", self.field.name)
    }

    fn remedy(&self) -> Remedy {
        field_remedy("tag-column", &self.field.name)
    }
}

pub(super) fn field_remedy(flag: &'static str, field: &str) -> Remedy {
    Remedy::new(Advice::value(flag, field.replace(' ', "_")), format!("for {field:?}"))
}

impl<'a> Labels<'a> {
    /// The field as a candidate, if it can hold labels.
    pub fn new(
        surveyed: &'a Surveyed,
        survey: &'a Survey,
        layout: &RecordLayout,
        options: &ReadOptions,
    ) -> Option<Self> {
        let name = surveyed.name.as_str();
        let is_this = |asked: &str| is_named(asked, name) || name.rsplit('.').next() == Some(asked);
        let is_asked = asked(&options.tag_column)
            .is_some_and(|all| is_this(all) || all.split(',').any(is_this));
        let is_tokens = layout.tokens.contains(&surveyed.name);
        let is_other =
            surveyed.role == FieldRole::Data || is_among(name, OTHER_FIELDS) && !is_asked;
        if !surveyed.has_lists || is_other && !is_tokens {
            return None;
        }
        let is_apt = is_asked
            || is_known(surveyed)
            || names::sounds_like_guesses(name)
            || names::sounds_like_labels(name);
        let own_text = survey.quoted_field(surveyed, layout);
        let examples = examples(surveyed, survey.records, layout, own_text);
        let (shape, holds) = match is_tokens {
            true => shapes::of_tokens(&examples)?,
            false => shapes::of_field(&examples, is_apt, !layout.tokens.is_empty(), options)?,
        };
        let field = LabelField { name: name.to_owned(), shape };
        let mut labels = Self {
            surveyed,
            field,
            holds,
            standing: Standing::Doubtful,
            own_text,
            is_guess: false,
            is_asked,
        };
        labels.rate(!layout.tokens.is_empty(), options);
        Some(labels)
    }

    fn rate(&mut self, has_tokens: bool, options: &ReadOptions) {
        let (name, wanted, is_empty) =
            (self.field.name.as_str(), options.purpose.guesses(), self.holds == Holds::Nothing);
        let is_scored = |(_, list): &(usize, Value)| {
            list.as_array().is_some_and(|spans| spans.iter().all(|span| span["score"].is_number()))
        };
        // `tag` gives each span a score. Where it has found none, it has left nothing to know it by.
        let is_of_tag = matches!(name, "entities" | "tokens")
            && self.surveyed.previews.iter().all(is_scored)
            && (!is_empty || wanted >= Guesses::OfTag && !has_tokens);
        self.is_guess = is_of_tag
            || names::sounds_like_guesses(name)
            || name == "entities" && wanted == Guesses::Any && options.tag_column.is_none();
        let is_wanted = wanted == Guesses::Any || wanted == Guesses::OfTag && is_of_tag;
        let is_for_other_task =
            options.task == Some(Task::Labels) && matches!(self.field.shape, LabelShape::Spans(_));

        self.standing = if self.is_guess && matches!(options.purpose, Purpose::Predictions(_)) {
            Standing::Prediction
        } else if self.is_asked {
            Standing::Asked
        } else if self.is_guess {
            if is_wanted { Standing::WantedGuess } else { Standing::Guess }
        } else if self.holds == Holds::StrayMentions
            || is_for_other_task
            || is_empty && wanted > Guesses::None
        {
            Standing::Doubtful
        } else if is_empty && name == "label" {
            Standing::Unlabelled
        } else if is_known(self.surveyed) {
            Standing::KnownName
        } else {
            Standing::UnknownName
        };
    }

    /// Whether the two give different labels in some sampled record that has both.
    pub fn differs_from(&self, other: &Self, records: &[Record], layout: &RecordLayout) -> bool {
        // Tags and spans have no offsets in common, and are compared by their types.
        let is_alike = discriminant(&self.field.shape) == discriminant(&other.field.shape);
        let outline = |labels: &Self, record: &Record| {
            let spans = labels.spans_in(record, layout)?.into_iter();
            let mut spans = Vec::from_iter(
                spans.map(|(kind, at)| (kind, is_alike.then_some((at.start, at.end)))),
            );
            spans.sort_unstable();
            Some(spans)
        };
        let differ_in = |(i, _): &(usize, Value)| {
            outline(self, &records[*i])
                .zip(outline(other, &records[*i]))
                .is_some_and(|(a, b)| a != b)
        };
        let mut sampled = self.surveyed.previews.iter().chain(&other.surveyed.previews);
        self.field.name != other.field.name
            && (self.own_text != other.own_text || sampled.any(differ_in))
    }

    /// The type and the offsets of each, if the record has this field and it can be read.
    fn spans_in(
        &self,
        record: &Record,
        layout: &RecordLayout,
    ) -> Option<Vec<(String, Range<usize>)>> {
        // Label Studio leaves out a field that has no regions.
        let is_complete = matches!(record.status, Status::Annotated { .. });
        let value = record.labels(&self.field.name).or(is_complete.then_some(Json("[]")))?;
        match layout.read(record, Some((&self.field, value))).ok()? {
            RecordContent::Document(text) => {
                Some(text.annotations.into_iter().map(|s| (s.label, s.start..s.end)).collect())
            }
            RecordContent::Tags(_, levels) => {
                let tags = levels[0].iter().map(TagParts::parse);
                let types = Vec::from_iter(BTreeSet::from_iter(tags.clone().map(|tag| tag.kind)));
                let spans = spans_of(tags.map(|tag| Tag {
                    role: tag.role,
                    label: types.partition_point(|&t| t < tag.kind),
                }));
                let kind =
                    |label: usize| if types[label].is_empty() { "ENTITY" } else { types[label] };
                Some(
                    spans
                        .into_iter()
                        .map(|span| (kind(span.label).to_owned(), span.start..span.end))
                        .collect(),
                )
            }
            RecordContent::Words(_) => Some(Vec::new()),
        }
    }
}

fn is_known(field: &Surveyed) -> bool {
    is_among(&field.name, LABEL_FIELDS) || field.role == FieldRole::Regions
}

fn examples<'a>(
    field: &'a Surveyed,
    records: &[Record],
    layout: &RecordLayout,
    own_text: Option<&str>,
) -> Vec<Example<'a>> {
    let example = |(i, value): &'a (usize, Value)| {
        let record = &records[*i];
        let tokens = layout.tokens_of(record).and_then(|tokens| tokens.within_limit().ok());
        let joined = || {
            Vec::from_iter(tokens.into_iter().flat_map(Json::items).filter_map(Json::as_str))
                .join(" ")
        };
        let text =
            own_text.map_or_else(|| layout.text_of(record), |name| record.content(name)?.as_str());
        let text = text.map_or_else(joined, Cow::into_owned);
        let is_parallel = record
            .labels(&field.name)
            .filter(|_| value[0].is_string() || value[0].is_number())
            .is_some_and(|list| {
                let length = list.items().take(text.len() + 1).count();
                length
                    == tokens.map_or_else(
                        || sentence_for(&text, length).len(),
                        |tokens| tokens.items().count(),
                    )
            });
        Example { value, text, is_parallel }
    };
    field.previews.iter().map(example).collect()
}
