//! JSON records: ours, and those of annotation tools and public data sets.

mod exports;
mod label_studio;
pub(super) mod mentions;
pub(super) mod object;
pub(super) mod raw;
pub(super) mod record;
pub(super) mod records;
pub(super) mod spans;
pub(super) mod split;

use std::sync::Arc;

use record::{FieldRole, Record, Status};
use records::{RecordContent, RecordLayout};

use super::builder::Builder;
use super::faults::Remedy;
use super::options::Purpose;
use super::standoff::Document;
use super::words;
use crate::corpus::sentence::{Fields, SourceRecord};
use crate::error::Result;
use crate::message::Advice;

/// Adds the records that come with tags, and gives those with spans.
pub(super) fn read(
    records: &[Record],
    layout: &RecordLayout,
    builder: &mut Builder,
) -> Result<Vec<Document>> {
    let options = builder.options;
    let gold = match &options.purpose {
        Purpose::Predictions(gold) if gold.records == records.len() => Some(gold),
        _ => None,
    };
    builder.origin.records = records.len();
    let mut documents = Vec::new();
    for (i, record) in records.iter().enumerate() {
        // Predictions are scored for the records that the gold has labels for.
        if gold.is_some_and(|gold| gold.left_out.binary_search(&i).is_ok()) {
            continue;
        }
        let fields =
            || (options.keep_fields || options.whole_records).then(|| other_fields(record, layout));
        let line = record.location.number();
        let part_of = layout.document_id.as_ref().and_then(|name| record.get(name));
        let part_of = part_of.map(|id| id.0.to_owned());
        match content(record, layout, builder) {
            Ok(None) => builder.origin.left_out.push(i),
            Err(fault) => builder.faults.add(record.location.clone(), fault),
            Ok(Some(RecordContent::Document(document))) => {
                documents.push((i, Document { fields: fields(), part_of, ..document }))
            }
            Ok(Some(RecordContent::Words(words))) => {
                builder.enter_document(part_of);
                words::push_words(words.iter(), line, builder)?;
                builder.keep_fields(fields().map(|(all, _)| all));
            }
            Ok(Some(RecordContent::Tags(mut sentence, levels))) => {
                sentence.source = fields().map(|(fields, _)| {
                    Arc::new(SourceRecord { fields, ..SourceRecord::default() })
                });
                builder.enter_document(part_of);
                builder.push_levels(sentence.at_line(line), &levels)?;
            }
        }
    }
    let mut documents = exports::merge(documents, records, builder);
    let is_gold = !options.purpose.wants_guesses() && !builder.origin.are_guesses;
    if layout.has_untouched && is_gold && !options.keep_untouched {
        let untouched = exports::remove_untouched(&mut documents, records, builder);
        if documents.is_empty() && !untouched.is_empty() {
            builder
                .remedies
                .push(Remedy::new(Advice::Switch("keep-untouched"), "if they are all right"));
            let fault =
                "every record has just the guesses that it was given, so nobody has reviewed them";
            return Err(builder.error(records[0].location.clone(), fault));
        }
        builder.origin.left_out.extend(untouched);
        builder.origin.left_out.sort_unstable();
    }
    Ok(documents.into_iter().map(|(_, document)| document).collect())
}

/// None, with a note, for a record that has nothing to learn from.
fn content(
    record: &Record,
    layout: &RecordLayout,
    builder: &mut Builder,
) -> raw::Parsed<Option<RecordContent>> {
    let reads_guesses = builder.origin.are_guesses && builder.options.purpose.wants_guesses();
    let is_bare_text = layout.labels.is_empty() && builder.options.purpose.is_for_annotators();
    let mut note = |note| builder.note(record.location.clone(), "record", note, String::new);
    let labels = layout.labels_of(record);
    let has_only_guesses =
        labels.is_none() && layout.guesses.iter().any(|name| record.labels(name).is_some());
    let left_out = match &record.status {
        Status::Faulty(fault) => return Err(fault.clone()),
        Status::LeftOut(reason) => Some(*reason),
        Status::Unannotated if labels.is_none() && !reads_guesses => {
            Some("nobody has annotated the task, so it is left out")
        }
        Status::Plain if has_only_guesses => {
            Some("it has only a tagger's guesses, and is left out")
        }
        _ => None,
    };
    if let Some(reason) = left_out {
        note(reason);
        return Ok(None);
    }
    let content = layout.read(record, labels)?;
    match (&record.status, &content) {
        (Status::Annotated { is_one_of_several: true }, _) if !reads_guesses => {
            note(exports::SEVERAL)
        }
        (Status::Plain, RecordContent::Document(document))
            if labels.is_none() && !is_bare_text && !document.text.trim().is_empty() =>
        {
            let has_tags = |field: &records::LabelField| field.shape == records::LabelShape::Tags;
            if document.has_only_tokens || layout.labels.first().is_some_and(has_tags) {
                return Err("it has no labels, as the other records have".to_owned());
            }
            note("it has no list of spans, and is read as having no entities");
        }
        _ => {}
    }
    Ok(Some(content))
}

/// The fields of a record but its text and labels, and those of them that hold no offsets. They stay
/// as written, so that a long number keeps all its digits.
fn other_fields(record: &Record, layout: &RecordLayout) -> (Fields, Fields) {
    let is_text = |name: &&String| record.content(name).is_some_and(|value| value.is_string());
    let is_list = |name: &&String| record.content(name).is_some_and(|value| value.is_list());
    let content = [layout.texts.iter().find(is_text), layout.tokens.iter().find(is_list)];
    let mut kept: Vec<(String, String)> = Vec::new();
    let mut names = rustc_hash::FxHashSet::default();
    for field in record.fields.iter().rev() {
        let is = |name: &String| *name == field.name;
        let is_labels =
            field.role != FieldRole::Data && layout.labels.iter().any(|labels| is(&labels.name));
        let is_used =
            field.role == FieldRole::Regions || is_labels || content.into_iter().flatten().any(is);
        if !is_used && !layout.dropped.iter().any(is) && names.insert(&field.name) {
            // A line feed in JSON is white space between its parts.
            kept.push((field.name.to_string(), field.json.lines().map(str::trim).collect()));
        }
    }
    kept.reverse();
    let all = Fields::from(kept);
    let has_offsets = |(name, _): &(String, String)| layout.with_offsets.contains(name);
    let rest = all
        .iter()
        .any(has_offsets)
        .then(|| all.iter().filter(|f| !has_offsets(f)).cloned().collect());
    (all.clone(), rest.unwrap_or(all))
}
