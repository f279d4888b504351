//! The tasks of Label Studio, made flat, as those of its JSON-MIN export are.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::raw::{Json, Parsed};
use super::record::{Field, FieldRole, Record, Status};

/// What a person or a model has made of a task.
#[derive(Deserialize)]
struct Submission<'a> {
    #[serde(borrow)]
    result: Option<Vec<Region<'a>>>,
    was_cancelled: Option<bool>,
    ground_truth: Option<bool>,
    created_at: Option<&'a RawValue>,
}

/// A choice or a relation stands in the same list, and has no offsets.
#[derive(Deserialize)]
struct Region<'a> {
    from_name: Option<String>,
    to_name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    score: Option<&'a RawValue>,
}

/// Versions before 1.0 called annotations completions.
const LISTS: [&str; 4] = ["annotations", "completions", "predictions", "drafts"];

/// Whether it is a task of the full export, or one for import.
pub(super) fn is_task(record: &Record) -> bool {
    let is_bare = |field: &Field| field.name == "data" || !field.value().has_parts();
    let lacks_labels =
        |data: Json| data.fields().all(|(name, value)| name == "tokens" || !value.is_list());
    record.get("text").is_none()
        && record.get("data").is_some_and(|data| {
            let has_lists = LISTS.iter().any(|list| record.get(list).is_some());
            data.is_object()
                && (has_lists || record.fields.iter().all(is_bare) && lacks_labels(data))
        })
}

/// Flattens a task or an object under `data`, and says whether anybody has annotated a task.
pub(super) fn flatten(record: &mut Record) {
    if is_task(record) {
        record.status = flatten_task(record).unwrap_or_else(Status::Faulty);
        return;
    }
    record.flatten_data(FieldRole::Any);
    let has = |name: &str| record.fields.iter().any(|field| field.name == name);
    if has("annotation_id") && has("annotator") {
        let is_done = record.get("annotation_id").is_some_and(|id| id.0 != "\"\"");
        record.status = if is_done {
            Status::Annotated { is_one_of_several: false }
        } else {
            Status::Unannotated
        };
    }
}

/// Leaves the task's id and data, and the regions of its ground truth or else its newest annotation.
fn flatten_task(task: &mut Record) -> Parsed<Status> {
    let mut list = |names: &[&str]| -> Parsed<Vec<Submission>> {
        let Some(list) =
            names.iter().find_map(|name| task.take(name)).filter(|list| list.has_parts())
        else {
            return Ok(Vec::new());
        };
        let expected = |_| format!("expected Label Studio's {} with their results", names[0]);
        serde_json::from_str(list.within_limit()?.0).map_err(expected)
    };
    let mut done = list(&LISTS[..2])?;
    // An export may have only the ids of its predictions.
    let guesses = list(&LISTS[2..3]).unwrap_or_default();
    let has_own_id = task.get("data").is_some_and(|data| data.get("id").is_some());
    task.fields.retain(|field| field.name == "data" || field.name == "id" && !has_own_id);
    task.flatten_data(FieldRole::Data);
    if let Some(Submission { result: Some(regions), .. }) = guesses.last() {
        let spans = regions.iter().filter(|region| region.has("labels")).map(Region::as_span);
        task.fields.push(list_field("predictions".to_owned(), spans.collect(), FieldRole::Any));
    }

    done.retain(|submission| submission.was_cancelled != Some(true));
    let truth = done.iter().find(|submission| submission.ground_truth == Some(true));
    let newest = done.iter().max_by_key(|submission| submission.created_at.map(RawValue::get));
    let Some(submission) = truth.or(newest) else { return Ok(Status::Unannotated) };
    let regions = submission.result.as_deref().unwrap_or_default();
    let (spans, others): (Vec<_>, Vec<_>) = regions.iter().partition(|region| region.has("labels"));
    let mut sets: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for region in &spans {
        let name = region.from_name.as_deref().unwrap_or("label");
        let text =
            region.to_name.as_deref().filter(|&to| to != "text" && task.content(to).is_some());
        let name = text.map_or(name.to_owned(), |text| format!("{text}.{name}"));
        sets.entry(name).or_default().push(region.as_span());
    }
    task.fields
        .extend(sets.into_iter().map(|(name, spans)| list_field(name, spans, FieldRole::Regions)));
    // A project of another kind, such as one of images, must not pass for texts with no entities.
    if let (Some(Region { kind: Some(kind), .. }), []) = (others.first(), &spans[..]) {
        let result = serde_json::json!({"type": kind}).to_string();
        task.fields.push(list_field(kind.clone(), vec![result], FieldRole::Regions));
    }
    // A choice or a remark on a labelled region has that region's offsets.
    let labelled =
        BTreeSet::from_iter(spans.iter().filter(|_| !others.is_empty()).map(|span| span.offsets()));
    let is_unread = |other: &&&Region| other.has("start") && !labelled.contains(&other.offsets());
    if let Some(other) = others.iter().find(is_unread) {
        let kind = other.kind.as_deref().unwrap_or("untyped");
        return Err(format!(
            "it has regions of the kind {kind:?}; only \"labels\" on plain text are read"
        ));
    }
    Ok(Status::Annotated { is_one_of_several: truth.is_none() && done.len() > 1 })
}

fn list_field<'a>(name: String, spans: Vec<String>, role: FieldRole) -> Field<'a> {
    Field { name: name.into(), json: format!("[{}]", spans.join(",")).into(), role }
}

impl Region<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        Some(Json(self.value?.get()).get(name)?.0)
    }

    fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    fn offsets(&self) -> [Option<&str>; 2] {
        [self.get("start"), self.get("end")]
    }

    /// Its value, which is an object, with any score.
    fn as_span(&self) -> String {
        let value = self.value.map_or("{}", RawValue::get);
        self.score.map_or(value.to_owned(), |score| format!("{{\"score\":{score},{}", &value[1..]))
    }
}
