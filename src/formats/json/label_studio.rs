//! The tasks of Label Studio's exports: JSON, and JSON-MIN, which has a flat record an annotation.

use std::collections::BTreeSet;

use serde_json::Value;

use super::object::{Parsed, fields, is_among, items};
use super::reading::{Content, Reading, Record, only_string};
use super::{records, spans};

pub(super) const UNANNOTATED: &str = "nobody has annotated the task, so it is left out";
pub(super) const SEVERAL: &str = "the task has several annotations, and the last is read";

/// Whether it is a task of the full export, or one for import.
pub(super) fn is_task(record: &Value) -> bool {
    // Versions before 1.0 called annotations completions.
    const LISTS: &[&str] = &["annotations", "completions", "predictions", "drafts"];
    let is_other_list =
        |(key, value): (&str, &Value)| !is_among(key, LISTS) && spans::has_types(value);
    let has_own_lists = fields(record).any(|(key, _)| is_among(key, LISTS));
    record["data"].is_object()
        && record.get("text").is_none()
        && (has_own_lists
            || !fields(record).any(|field| is_other_list(field) || spans::has_offsets(field.1)))
}

/// Whether it is a record of JSON-MIN.
pub(super) fn is_minimal(record: &Value) -> bool {
    record.get("annotation_id").is_some() && record.get("annotator").is_some()
}

/// Whether such a record stands for a task with no annotation.
pub(super) fn is_unannotated(record: &Value) -> bool {
    record["annotation_id"].is_null() || record["annotation_id"] == ""
}

pub(super) fn read<'a>(task: &'a Value, reading: &mut Reading) -> Parsed<Record<'a>> {
    let all = items(task.get("annotations").unwrap_or(&task["completions"]));
    let done = || all.iter().filter(|annotation| annotation["was_cancelled"] != true);
    let truth = done().find(|annotation| annotation["ground_truth"] == true);
    let guess = items(&task["predictions"]).last().filter(|_| reading.options.predictions);
    let guess = guess.filter(|guess| guess["result"].is_array());
    let Some(annotation) = guess.or(truth).or(done().next_back()) else {
        return Ok(Record::left_out(UNANNOTATED));
    };
    if guess.or(truth).is_none() && done().count() > 1 {
        reading.note(SEVERAL);
    }

    // Choices and relations stand in the same list as the regions.
    let results = items(&annotation["result"]);
    let is_region = |result: &&Value| result["value"].get("labels").is_some();
    let regions: Vec<&Value> = results.iter().filter(is_region).collect();
    let offsets =
        |result: &Value| (result["value"]["start"].as_u64(), result["value"]["end"].as_u64());
    let labelled: BTreeSet<_> = regions.iter().map(|region| offsets(region)).collect();
    let mut unread_kinds = BTreeSet::new();
    for result in results.iter().filter(|result| !is_region(result)) {
        let kind = result["type"].as_str().unwrap_or("untyped");
        if result["value"].get("start").is_none() {
            reading.note_unread(kind, || {
                format!("it has no spans of text, only results of the kind {kind:?}")
            });
        } else if !labelled.contains(&offsets(result)) {
            // A choice or a remark on a labelled region has that region's offsets.
            unread_kinds.insert(kind);
        }
    }
    if !unread_kinds.is_empty() {
        let kinds: Vec<&str> = unread_kinds.into_iter().collect();
        return Err(format!(
            "it has regions of the kind {:?}, which cannot be read; only \"labels\" on plain text can",
            kinds.join(", ")
        ));
    }

    let data = &task["data"];
    let key = text_key(data, regions.first().copied(), reading)?;
    let text = data[key].as_str().unwrap_or_default();
    let marks = spans::read(&regions.into_iter().cloned().collect(), text)?;
    let tokens = data["tokens"].as_array().and_then(|tokens| records::token_texts(tokens).ok());
    Ok(Record { content: Content::Spans { text, marks, tokens }, used: vec![key, "tokens"] })
}

/// The field that was annotated. A region names the tag that shows it, which may be named otherwise.
fn text_key<'a>(data: &'a Value, region: Option<&Value>, reading: &Reading) -> Parsed<&'a str> {
    let candidates = [
        reading.options.token_column.as_deref(),
        region.and_then(|region| region["to_name"].as_str()),
        reading.text_key.as_deref(),
        Some("text"),
        only_string(data),
    ];
    let strings = candidates.into_iter().flatten().filter_map(|name| {
        let (key, value) = fields(data).find(|(key, _)| *key == name)?;
        Some((key, value.as_str()?))
    });
    let quote = region.and_then(spans::first_quote).unwrap_or_default();
    let quoted = strings.clone().find(|(_, text)| text.contains(quote));
    match quoted.or(strings.clone().next()) {
        Some((key, _)) => Ok(key),
        None => {
            Err("which field of \"data\" is the text? Name that with --token-column".to_owned())
        }
    }
}
