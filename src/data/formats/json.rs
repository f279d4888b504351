//! JSON records, whether they come one a line or in one list.

use std::fmt::Display;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::documents::{self, Document};
use super::{label_studio, records};
use crate::data::builder::Builder;
use crate::data::{Lines, counted};
use crate::{Error, Result};

/// Where a record stands: its line and, as a list may be all on one line, its number in a list.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub line: usize,
    pub item: Option<usize>,
}

impl Place {
    /// `message`, after the record's number if it has one.
    pub fn about(self, message: impl Display) -> String {
        match self.item {
            Some(item) => format!("record {item}: {message}"),
            None => message.to_string(),
        }
    }

    pub fn error(self, builder: &Builder, message: impl Display) -> Error {
        builder.error(self.line, self.about(message))
    }
}

/// What the records of a file come to.
pub(super) struct Harvest<'a, 'b> {
    pub builder: &'a mut Builder<'b>,
    /// The texts with character spans, which are cut once all have been seen.
    pub documents: Vec<Document>,
    /// What was assumed about some records: the first of them, and how many.
    notes: Vec<(String, Place, usize)>,
}

impl Harvest<'_, '_> {
    /// Warns of something once, however many records it is true of.
    pub fn note(&mut self, place: Place, message: &str) {
        match self.notes.iter_mut().find(|(known, ..)| known == message) {
            Some((.., count)) => *count += 1,
            None => self.notes.push((message.to_owned(), place, 1)),
        }
    }

    fn add(&mut self, record: &RawValue, place: Place) -> Result<()> {
        let record: Value = serde_json::from_str(record.get())
            .map_err(|cause| place.error(self.builder, not_json(&cause)))?;
        if label_studio::is_task(&record) {
            label_studio::read(&record, place, self)
        } else {
            records::read(&record, place, self)
        }
    }
}

pub(super) fn read(lines: Lines, builder: &mut Builder) -> Result<()> {
    let text = lines.into_text()?;
    let (mut byte, mut line) = (0, 1);
    let mut line_of = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        line += text.as_bytes()[byte..start].iter().filter(|&&byte| byte == b'\n').count();
        byte = start;
        line
    };
    let mut harvest = Harvest { builder, documents: Vec::new(), notes: Vec::new() };
    let mut values = Deserializer::from_str(&text).into_iter::<&RawValue>();
    loop {
        let rest = text[values.byte_offset()..].trim_start();
        let Some(value) = values.next() else { break };
        let value = value.map_err(|cause| {
            // A line that is cut short is at fault, not the one after it where that comes to light.
            let one_line = rest.starts_with("{\"") || rest.starts_with("[\"");
            let line = if one_line { line_of(rest) } else { cause.line() };
            harvest.builder.error(line, not_json(&cause))
        })?;
        match list_of_records(value) {
            Some(list) => list.into_iter().zip(1..).try_for_each(|(record, item)| {
                harvest.add(record, Place { line: line_of(record.get()), item: Some(item) })
            })?,
            None => harvest.add(value, Place { line: line_of(value.get()), item: None })?,
        }
    }
    drop(text);
    let Harvest { builder, documents, notes } = harvest;
    for (message, place, count) in notes {
        let count = counted(count, "record");
        builder.warn(place.line, place.about(format!("{message} ({count} like this)")));
    }
    documents::push(&documents, builder)
}

/// The items of a list, unless it is itself a record, as spaCy's `["text", {...}]` is.
fn list_of_records(value: &RawValue) -> Option<Vec<&RawValue>> {
    let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
    items.first().is_none_or(|first| !first.get().starts_with('"')).then_some(items)
}

fn not_json(cause: &serde_json::Error) -> String {
    let cause = cause.to_string();
    format!("this is not valid JSON: {}", cause.split(" at line ").next().unwrap_or(&cause))
}
