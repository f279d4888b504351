//! The records of a file, whether they come one a line, in a list, or in a list within an object.

use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::label_studio;
use super::raw::{Json, not_json};
use super::record::Record;
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::Location;

/// How many objects may stand around the list of records.
const MAX_WRAPPERS: usize = 3;

/// Gathers the values of a text, which come in order, and counts the lines up to each.
struct Splitter<'a> {
    text: &'a str,
    byte: usize,
    line: usize,
    values: Vec<(Json<'a>, Location)>,
}

impl<'a> Splitter<'a> {
    fn line_of(&mut self, part: &str) -> usize {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.byte..start].matches('\n').count();
        self.byte = start;
        self.line
    }

    fn push(&mut self, value: Json<'a>, item: Option<usize>, builder: &Builder) -> Result<()> {
        let line = self.line_of(value.0);
        self.values.push((value, item.map_or(line.into(), |item| Location::Item(line, item))));
        builder.check_size(self.values.len(), line)
    }
}

/// `has_text` tells a record from an object that wraps records.
pub(in crate::formats) fn records<'a>(
    text: &'a str,
    has_text: fn(&Record) -> bool,
    builder: &mut Builder,
) -> Result<Vec<Record<'a>>> {
    let text = unfenced(text);
    let mut splitter = Splitter { text, byte: 0, line: 1, values: Vec::new() };
    let mut stream = Deserializer::from_str(text).into_iter::<&RawValue>();
    let broken_rest = loop {
        let rest = text[stream.byte_offset()..].trim_start();
        let value = match stream.next() {
            None => break "",
            Some(Ok(value)) => Json(value.get()),
            // A line that is cut short is at fault, not the one after it where that comes to light.
            Some(Err(_)) if has_a_record_a_line(rest, splitter.values.len()) => break rest,
            Some(Err(cause)) => return Err(builder.error(cause.line(), not_json(&cause))),
        };
        // Only a file's one value wraps the others.
        let is_alone = splitter.values.is_empty() && text[stream.byte_offset()..].trim().is_empty();
        let wrapped = || wrapped_list(value, if is_alone { MAX_WRAPPERS } else { 0 }, has_text);
        match is_list_of_records(value).then_some(value).or_else(wrapped) {
            Some(list) => {
                list.items().zip(1..).try_for_each(|(v, i)| splitter.push(v, Some(i), builder))?
            }
            None => splitter.push(value, None, builder)?,
        }
    };
    for line in broken_rest.lines().filter(|line| !line.trim().is_empty()) {
        match serde_json::from_str::<&RawValue>(line) {
            Ok(value) => splitter.push(Json(value.get()), None, builder)?,
            Err(cause) => builder.faults.add(splitter.line_of(line), not_json(&cause)),
        }
    }
    let mut records = Vec::from_iter(splitter.values.into_iter().map(|(v, at)| Record::new(v, at)));
    records.iter_mut().for_each(label_studio::flatten);
    Ok(records)
}

/// A text without the fence of Markdown that a language model puts around it. Its lines stay.
pub(in crate::formats) fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches(char::is_alphanumeric))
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

/// Whether it is a list, and not itself a record, as spaCy's `["text", {...}]` is.
fn is_list_of_records(value: Json) -> bool {
    value.is_list() && !value.0[1..].trim_start().starts_with('"')
}

/// The list of records in an object that is no record itself, if it has just one such list.
fn wrapped_list(value: Json, depth: usize, has_text: fn(&Record) -> bool) -> Option<Json> {
    let is_record = |value: Json| {
        let record = Record::new(value, Location::Anywhere);
        // A span may have a text too.
        let is_task = || {
            label_studio::is_task(&record)
                && record
                    .get("data")
                    .is_some_and(|data| data.fields().all(|(_, v)| !is_list_of_records(v)))
        };
        record.get("start").is_none() && (has_text(&record) || is_task())
    };
    if depth == 0 || !value.is_object() || is_record(value) {
        return None;
    }
    let mut lists = value.fields().filter_map(|(_, value)| {
        let first =
            value.items().find(|item| !item.is_null()).filter(|_| is_list_of_records(value));
        let is_rows = first.is_some_and(|first| first.items().next().is_some_and(Json::is_list));
        (!is_rows && first.is_some_and(is_record))
            .then_some(value)
            .or_else(|| wrapped_list(value, depth - 1, has_text))
    });
    lists.next().filter(|_| lists.next().is_none())
}
