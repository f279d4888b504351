//! The fields that the records of a file have, each with a sample of its values.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::names::{TEXT_FIELDS, TOKEN_FIELDS};
use crate::formats::json::object::is_named;
use crate::formats::json::record::{FieldRole, Record, Status};
use crate::formats::json::records::RecordLayout;
use crate::formats::json::spans::{first_quote, has_offsets};

/// The most names that are looked at, since they may differ in every record.
const MAX_FIELDS: usize = 256;
/// How many values of a field are looked at, unless they pass so many bytes first.
const MAX_PREVIEWS: usize = 100;
const MAX_PREVIEW_BYTES: usize = 1 << 17;

pub(super) struct Survey<'a> {
    pub records: &'a [Record<'a>],
    pub fields: Vec<Surveyed>,
    pub is_label_studio: bool,
}

pub(super) struct Surveyed {
    pub name: String,
    pub role: FieldRole,
    pub has_strings: bool,
    /// Whether it has lists or objects, if only empty ones.
    pub has_lists: bool,
    /// The first of those that are not empty, each after the index of its record.
    pub previews: Vec<(usize, Value)>,
    preview_bytes: usize,
}

impl Surveyed {
    pub fn has_offsets(&self) -> bool {
        self.previews.iter().any(|(_, value)| has_offsets(value))
    }
}

impl<'a> Survey<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let mut fields: Vec<Surveyed> = Vec::new();
        let mut index = FxHashMap::default();
        for (i, record) in records.iter().enumerate() {
            for field in &record.fields {
                let (name, role, value) = (&*field.name, field.role, field.value());
                if fields.len() < MAX_FIELDS
                    && *index.entry((name, role)).or_insert(fields.len()) == fields.len()
                {
                    let (name, previews) = (name.to_owned(), Vec::new());
                    fields.push(Surveyed {
                        name,
                        role,
                        has_strings: false,
                        has_lists: false,
                        previews,
                        preview_bytes: 0,
                    });
                }
                let Some(surveyed) = index.get(&(name, role)).map(|&at| &mut fields[at]) else {
                    continue;
                };
                surveyed.has_strings |= value.is_string();
                surveyed.has_lists |= value.is_list() || value.is_object();
                let has_room = surveyed.previews.len() < MAX_PREVIEWS
                    && surveyed.preview_bytes < MAX_PREVIEW_BYTES;
                if has_room && value.has_parts() {
                    let preview = value.preview();
                    // As `{"PER": [], "LOC": []}`.
                    let groups = preview.as_object().map(|groups| groups.values());
                    if groups.is_none_or(|mut all| {
                        all.any(|group| !group.is_null() && *group != Value::Array(Vec::new()))
                    }) {
                        surveyed.preview_bytes += value.0.len();
                        surveyed.previews.push((i, preview));
                    }
                }
            }
        }
        let is_label_studio = records
            .iter()
            .any(|r| matches!(r.status, Status::Annotated { .. } | Status::Unannotated));
        Self { records, fields, is_label_studio }
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name)
    }

    /// The first few, for a message.
    pub fn names(&self) -> String {
        format!("{:?}", Vec::from_iter(self.fields.iter().take(12).map(|field| &field.name)))
    }

    /// The fields of the text and of the tokens: the one that was `asked` for, or those with usual
    /// names, or the one that spans quote from.
    pub fn texts_and_tokens(&self, asked: Option<&str>) -> RecordLayout {
        let named = |names: &[&str], test: fn(&Surveyed) -> bool| {
            let fields = || {
                self.fields.iter().filter(|field| test(field) && field.role != FieldRole::Regions)
            };
            let found = names
                .iter()
                .flat_map(|name| fields().filter(move |field| is_named(&field.name, name)));
            Vec::from_iter(found.map(|field| field.name.clone()))
        };
        let is_list =
            |field: &Surveyed| field.has_lists && field.previews.iter().all(|(_, v)| v.is_array());
        let mut layout = RecordLayout::default();
        (layout.texts, layout.tokens) =
            (named(TEXT_FIELDS, |f| f.has_strings), named(TOKEN_FIELDS, is_list));
        if let Some(asked) = asked {
            match (named(&[asked], |field| field.has_strings), named(&[asked], is_list)) {
                (texts, tokens) if texts.is_empty() && tokens.is_empty() => {
                    return RecordLayout::default();
                }
                (texts, tokens) if tokens.is_empty() => layout.texts = texts,
                (_, tokens) => layout.tokens = tokens,
            }
        } else if layout.texts.is_empty() {
            let strings = Vec::from_iter(
                self.fields
                    .iter()
                    .filter(|f| f.has_strings && f.role == FieldRole::Data && f.name != "id"),
            );
            let only_string = (strings.len() == 1).then(|| strings[0].name.as_str());
            let quoted = self.fields.iter().find_map(|field| self.quoted_field(field, &layout));
            layout.texts.extend(quoted.or(only_string).map(String::from));
        }
        layout
    }

    /// The field that the spans of `labels` are on, if it is not the layout's text. Label Studio names
    /// it; or else it is the longest that holds more of their quotes.
    pub fn quoted_field(&self, labels: &Surveyed, layout: &RecordLayout) -> Option<&str> {
        let quotes = Vec::from_iter(
            labels.previews.iter().filter_map(|(i, v)| Some((&self.records[*i], first_quote(v)?))),
        );
        let named = labels
            .name
            .rsplit_once('.')
            .filter(|_| labels.role == FieldRole::Regions)
            .map(|(text, _)| text);
        let standing = |field: &Surveyed| {
            let texts = quotes.iter().filter_map(|(record, quote)| {
                record.content(&field.name)?.as_str().filter(|text| text.contains(quote))
            });
            let (count, length) =
                texts.fold((0, 0), |(count, length), text| (count + 1, length + text.len()));
            (named == Some(&field.name), count, layout.texts.contains(&field.name), length)
        };
        let best = self
            .fields
            .iter()
            .filter(|field| field.has_strings)
            .max_by_key(|field| standing(field))?;
        let (is_named, count, is_usual, _) = standing(best);
        let is_in_tokens =
            layout.texts.is_empty() && !layout.tokens.is_empty() && 2 * count <= quotes.len();
        ((is_named || count > 0) && !is_usual && !is_in_tokens).then_some(&best.name)
    }
}
