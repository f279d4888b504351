//! The records of a file, whether they come one a line, in a list, or in a list within an object.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::{label_studio, records};
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::standoff::Place;

/// How many objects may stand around the list of records.
const MAX_WRAPPERS: usize = 3;

/// Counts the lines up to parts of a text, which come in order.
struct LineCounter<'a> {
    text: &'a str,
    byte: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn line_of(&mut self, part: &str) -> usize {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.byte..start].bytes().filter(|&byte| byte == b'\n').count();
        self.byte = start;
        self.line
    }
}

pub(super) fn records<'a>(
    text: &'a str,
    builder: &mut Builder,
) -> Result<Vec<(&'a RawValue, Place)>> {
    let mut lines = LineCounter { text, byte: 0, line: 1 };
    let mut records = Vec::new();
    let mut broken_rest = "";
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        let rest = text[values.byte_offset()..].trim_start();
        let value = match values.next() {
            None => break,
            Some(Ok(value)) => value,
            // A line that is cut short is at fault, not the one after it where that comes to light.
            Some(Err(_)) if has_a_record_a_line(rest, records.len()) => {
                broken_rest = rest;
                break;
            }
            Some(Err(cause)) => return Err(builder.error(cause.line(), not_json(&cause))),
        };
        // Only a file's one value wraps the others, and to look into each line would be slow.
        let is_alone = records.is_empty() && text[values.byte_offset()..].trim().is_empty();
        match list_of_records(value)
            .or_else(|| wrapped_list(value, if is_alone { MAX_WRAPPERS } else { 0 }))
        {
            Some(list) => {
                for (record, item) in list.into_iter().zip(1..) {
                    let line = lines.line_of(record.get());
                    builder.check_size(records.len() + 1, line)?;
                    records.push((record, Place::at(line, Some(item))));
                }
            }
            None => records.push((value, Place::at(lines.line_of(value.get()), None))),
        }
        builder.check_size(records.len(), lines.line)?;
    }
    for text in broken_rest.lines().filter(|line| !line.trim().is_empty()) {
        let line = lines.line_of(text);
        builder.check_size(records.len() + 1, line)?;
        match serde_json::from_str(text) {
            Ok(record) => records.push((record, Place::at(line, None))),
            Err(cause) => builder.faults.add(line, not_json(&cause)),
        }
    }
    Ok(records)
}

/// Whether the `rest` of a file, after so many sound records, is JSON lines.
fn has_a_record_a_line(rest: &str, records: usize) -> bool {
    let opens_record = |line: &str| line.starts_with("{\"") || line.starts_with("[\"");
    let mut lines = rest.lines().filter(|line| !line.trim().is_empty());
    let first = lines.next().unwrap_or_default();
    let is_list_or_indented = rest.starts_with(['[', '{']) && !opens_record(first);
    match lines.next() {
        Some(second) => opens_record(second) && !rest.starts_with("[\n") && !rest.starts_with("[{"),
        None => records > 0 || !is_list_or_indented,
    }
}

/// The items of a list, unless it is itself a record, as spaCy's `["text", {...}]` is.
fn list_of_records(value: &RawValue) -> Option<Vec<&RawValue>> {
    if !value.get().starts_with('[') {
        return None;
    }
    let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
    items.first().is_none_or(|first| !first.get().starts_with('"')).then_some(items)
}

/// The list of records in an object that is no record itself, if it has just one such list.
fn wrapped_list(value: &RawValue, depth: usize) -> Option<Vec<&RawValue>> {
    if depth == 0 {
        return None;
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
    // A likeness of the object, with only the kind of each value, which is enough to tell a record.
    let kind = |value: &RawValue| match value.get().as_bytes() {
        [b'"', ..] => Value::from(""),
        [b'[', ..] => Value::Array(Vec::new()),
        [b'{', ..] => Value::Object(serde_json::Map::new()),
        _ => Value::Null,
    };
    let likeness: Value = fields.iter().map(|(key, value)| (key.as_str(), kind(value))).collect();
    if records::is_record(&likeness)
        || (likeness["data"].is_object() && likeness["annotations"].is_array())
    {
        return None;
    }
    let mut lists = fields.values().filter_map(|value| {
        list_of_records(value)
            .filter(|list| starts_with_record(list))
            .or_else(|| wrapped_list(value, depth - 1))
    });
    let only = lists.next()?;
    lists.next().is_none().then_some(only)
}

fn starts_with_record(list: &[&RawValue]) -> bool {
    let first = list.iter().find(|item| item.get() != "null");
    let first = first.and_then(|first| serde_json::from_str::<Value>(first.get()).ok());
    // A span may have a text too.
    first.is_some_and(|first| {
        first.get("start").is_none()
            && (records::is_record(&first) || label_studio::is_task(&first))
    })
}

pub(super) fn not_json(cause: &serde_json::Error) -> String {
    let cause = cause.to_string();
    format!("this is not valid JSON: {}", cause.split(" at line ").next().unwrap_or(&cause))
}
