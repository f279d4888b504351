//! The tasks of Label Studio's JSON export.

use serde_json::{Value, json};

use super::json::{Harvest, Place};
use super::output::{Entity, Output};
use super::records;
use crate::Result;
use crate::data::Task;

pub(super) fn is_task(record: &Value) -> bool {
    record["data"].is_object() && record.get("text").is_none()
}

pub(super) fn read(task: &Value, place: Place, harvest: &mut Harvest) -> Result<()> {
    // Versions before 1.0 called them completions.
    let all = list(task.get("annotations").unwrap_or(&task["completions"]));
    let done = || all.iter().filter(|annotation| annotation["was_cancelled"] != true);
    let truth = done().find(|annotation| annotation["ground_truth"] == true);
    let Some(annotation) = truth.or(done().next_back()) else {
        harvest.note(place, "nobody has annotated the task, so it is left out");
        return Ok(());
    };
    if truth.is_none() && done().count() > 1 {
        harvest.note(place, "the task has several annotations, and the last is read");
    }
    // Choices and relations stand in the same list as the regions.
    let results = list(&annotation["result"]).iter();
    let regions: Vec<_> =
        results.filter(|result| result["value"].get("labels").is_some()).collect();
    let document = text_of(&task["data"], regions.first().copied()).and_then(|text| {
        let spans: Vec<_> = regions.iter().map(|region| region["value"].clone()).collect();
        records::document(text, &spans, task["data"]["tokens"].as_array().map(Vec::as_slice), place)
    });
    harvest.documents.push(document.map_err(|fault| place.error(harvest.builder, fault))?);
    Ok(())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The field that was annotated: the one that a region points to, or `text`, or the only string.
fn text_of<'a>(data: &'a Value, region: Option<&Value>) -> records::Parsed<&'a str> {
    let target = region.and_then(|region| region["to_name"].as_str());
    let named = target.into_iter().chain(["text"]).find_map(|key| data[key].as_str());
    let mut strings =
        data.as_object().into_iter().flat_map(|data| data.values().flat_map(Value::as_str));
    let only = strings.next().filter(|_| strings.next().is_none());
    named.or(only).ok_or_else(|| "which field of \"data\" is the text? Name it \"text\"".to_owned())
}

/// Writes tasks for a project whose labels are named `label` and whose text is named `text`.
pub(super) fn write(output: &mut Output) -> Result<()> {
    output.require(&[Task::Spans])?;
    output.require_exact()?;
    let region = |Entity { start, end, label, text }| {
        let value = json!({"start": start, "end": end, "text": text, "labels": [label]});
        json!({"from_name": "label", "to_name": "text", "type": "labels", "value": value})
    };
    let sentences = output.corpus.sentences();
    output.line("[")?;
    for (sentence, number) in sentences.iter().zip(1..) {
        let regions: Value = output.entities(sentence).into_iter().map(region).collect();
        let data = json!({"text": sentence.text(), "tokens": Vec::from_iter(sentence.tokens())});
        let task = json!({"data": data, "annotations": [{"result": regions}]});
        output.line(&format!("{task}{}", if number < sentences.len() { "," } else { "" }))?;
    }
    output.line("]")
}
