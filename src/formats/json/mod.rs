//! JSON records: ours, and those of annotation tools and public data sets.

mod label_studio;
mod object;
mod reading;
mod records;
mod spans;
mod split;
mod token_spans;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use object::fields;
use reading::{Content, Reading, Record};
pub(crate) use records::TEXT_FIELDS;
use rustc_hash::FxHashMap;
use serde_json::Value;
use serde_json::value::RawValue;
pub(super) use write::{write_for_doccano, write_for_label_studio, write_lines};

use super::builder::Builder;
use super::lines::Lines;
use super::options::{Format, Offsets};
use super::standoff::{self, Document, Place};
use super::words;
use crate::corpus::sentence::{Fields, Source, token_ranges};
use crate::error::Result;
use crate::wording::counted;

/// How many records are searched for a span that shows which field is the text.
const MAX_SEARCHED: usize = 200;

/// Gathers what the records of a file come to.
struct Collector<'a, 'b> {
    builder: &'a mut Builder<'b>,
    reading: Reading<'b>,
    /// The texts with character spans, which are cut once all have been seen.
    documents: Vec<Document>,
    /// For Label Studio's JSON-MIN, the document of each task by its id.
    tasks: FxHashMap<String, usize>,
    is_from_doccano: bool,
    /// The records that have a list of spans and tokens, but no text.
    without_text: Vec<Document>,
}

pub(super) fn read(lines: Lines, builder: &mut Builder) -> Result<()> {
    let text = lines.into_text()?;
    let records = split::records(&text, builder)?;
    let options = builder.options;
    let reading = Reading {
        options,
        text_key: records.iter().take(MAX_SEARCHED).find_map(|(record, _)| quoted_field(record)),
        place: Place::at(0, None),
        notes: Vec::new(),
        unread: Vec::new(),
    };
    let mut collector = Collector {
        builder,
        reading,
        documents: Vec::new(),
        tasks: FxHashMap::default(),
        is_from_doccano: options.format == Some(Format::Doccano),
        without_text: Vec::new(),
    };
    for (record, place) in records {
        collector.add(record, place)?;
    }
    drop(text);
    collector.finish()
}

impl Collector<'_, '_> {
    fn add(&mut self, raw: &RawValue, place: Place) -> Result<()> {
        self.reading.place = place.clone();
        let value: Value = match serde_json::from_str(raw.get()) {
            Ok(value) => value,
            Err(cause) => {
                self.builder.faults.add(place.line, place.about(split::not_json(&cause)));
                return Ok(());
            }
        };
        self.is_from_doccano |= value.get("Comments").is_some();
        let is_task = label_studio::is_task(&value);
        let is_minimal = label_studio::is_minimal(&value);
        let record = if value.is_null() {
            Ok(Record::left_out("it is null, and is left out"))
        } else if is_minimal && label_studio::is_unannotated(&value) {
            Ok(Record::left_out(label_studio::UNANNOTATED))
        } else if is_task {
            label_studio::read(&value, &mut self.reading)
        } else {
            records::read(&value, &mut self.reading)
        };
        let Record { content, used } = match record {
            Ok(record) => record,
            Err(fault) => {
                self.builder.faults.add(place.line, place.about(fault));
                return Ok(());
            }
        };

        let options = self.builder.options;
        let keeps_fields = options.whole_records || options.keep_fields;
        let fields = keeps_fields.then(|| other_fields(raw, &value, is_task, &used));
        match content {
            Content::LeftOut(reason) => self.reading.note(reason),
            Content::Words(words) => {
                self.builder.start_document();
                words::push_words(words.into_iter(), place.line, self.builder)?;
            }
            Content::Tags(mut sentence, tags) => {
                sentence.source =
                    fields.map(|fields| Arc::new(Source { fields, ..Source::default() }));
                self.builder.start_document();
                self.builder.push(sentence.at_line(place.line), tags)?;
            }
            Content::TokenSpans(sentence, marks) => {
                let mut document = Document::new(place, sentence.text().to_owned(), marks);
                document.tokens = Some((0..sentence.len()).map(|i| sentence.range(i)).collect());
                document.fields = fields;
                self.without_text.push(document);
            }
            Content::Spans { text, marks, tokens } => {
                let mut document = Document::new(place, text.to_owned(), marks);
                document.tokens = tokens.and_then(|tokens| token_ranges(text, &tokens));
                document.fields = fields;
                self.add_document(document, value.get("id").filter(|_| is_minimal));
            }
        }
        Ok(())
    }

    /// A later annotation of the same task takes the place of the earlier.
    fn add_document(&mut self, document: Document, task: Option<&Value>) {
        let next = self.documents.len();
        let index = task.map_or(next, |id| *self.tasks.entry(id.to_string()).or_insert(next));
        if index < next && self.documents[index].text == document.text {
            self.reading.note(label_studio::SEVERAL);
            self.documents[index] = document;
        } else {
            self.documents.push(document);
        }
    }

    /// Makes offsets that count tokens count characters, and says so.
    fn convert_token_spans(&mut self) -> Result<()> {
        let without_text = self.without_text.first().map(|document| document.place.clone());
        let documents = &mut self.documents;
        if without_text.is_some() {
            documents.append(&mut self.without_text);
            documents.sort_by_key(|document| document.place.line);
        }
        if !token_spans::fit(documents) {
            let Some(place) = without_text else { return Ok(()) };
            let message = "it has only tokens, and no \"text\", but some spans of the file reach \
                           past their tokens";
            return Err(self.builder.error(place.line, place.about(message)));
        }
        let may_be_tokens = self.builder.options.offsets.is_none();
        if without_text.is_some() || (may_be_tokens && token_spans::miss_as_characters(documents)) {
            let includes_end = token_spans::include_their_ends(documents);
            token_spans::to_characters(documents, includes_end);
            let end = if includes_end { "included" } else { "excluded" };
            self.builder.warn(None, format!("offsets are read as tokens, with the end {end}"));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        // Where no such list has a span, it is rather a list of tags that is empty.
        if self.without_text.iter().all(|document| document.marks.is_empty()) {
            for Document { place, .. } in self.without_text.drain(..) {
                self.builder.faults.add(place.line, place.about("it has tokens, but no tags"));
            }
        }
        let records = self.documents.len() + self.without_text.len();
        self.builder.check_faults(self.builder.len() + records)?;
        self.convert_token_spans()?;
        let Self { builder, reading, documents, is_from_doccano, .. } = self;
        let has_labels =
            builder.len() > 0 || documents.iter().any(|document| !document.marks.is_empty());
        if let Some((_, _, first)) = reading.unread.first().filter(|_| !has_labels) {
            let reasons: Vec<&str> =
                reading.unread.iter().map(|(_, reason, _)| reason.as_str()).collect();
            let message = format!("no span could be read: {}", reasons.join("; "));
            return Err(builder.error(first.line, first.about(message)));
        }
        for (note, place, count) in reading.notes {
            let message = place.about(format!("{note} ({} like this)", counted(count, "record")));
            if builder.len() + documents.len() == 0 {
                return Err(builder
                    .error(None, format!("there are no labelled sentences in it: {message}")));
            }
            builder.warn(place.line, message);
        }
        standoff::push(documents, is_from_doccano.then_some(Offsets::Utf16), builder)
    }
}

/// The field of a record, or of its `data`, that holds the text of the record's first span.
fn quoted_field(record: &RawValue) -> Option<String> {
    let record: Value = serde_json::from_str(record.get()).ok()?;
    let quote = spans::first_quote(&record).filter(|quote| !quote.is_empty())?;
    let strings = fields(&record["data"])
        .chain(fields(&record))
        .filter_map(|(key, value)| Some((key, value.as_str()?)));
    let holders = strings.filter(|(_, text)| text.contains(quote));
    let (key, _) = holders.max_by_key(|&(key, text)| (key == "text", text.len()))?;
    Some(key.to_owned())
}

/// The fields of a record but the `used` ones; for a task, its id and those of its `data`. They are
/// kept as written, so that a long number keeps all its digits.
fn other_fields(raw: &RawValue, record: &Value, is_task: bool, used: &[&str]) -> Fields {
    fn written(object: &RawValue) -> BTreeMap<String, &RawValue> {
        serde_json::from_str(object.get()).unwrap_or_default()
    }
    let mut kept = Vec::new();
    let mut texts = written(raw);
    let mut object = record;
    if is_task {
        object = &record["data"];
        if let Some(id) = texts.get("id").filter(|_| object.get("id").is_none()) {
            kept.push(("id".to_owned(), id.get().to_owned()));
        }
        texts = texts.get("data").map(|data| written(data)).unwrap_or_default();
    }
    for (key, value) in fields(object).filter(|(key, _)| !used.contains(key)) {
        let on_one_line = texts.get(key).map(|text| text.get()).filter(|text| !text.contains('\n'));
        kept.push((key.to_owned(), on_one_line.map_or_else(|| value.to_string(), String::from)));
    }
    kept.into()
}
