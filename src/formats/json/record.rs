//! A record as a flat list of named values, whatever shape it has in its file.

use std::borrow::Cow;

use super::object::is_named;
use super::raw::Json;
use crate::formats::faults::Location;

pub(in crate::formats) struct Record<'a> {
    pub location: Location,
    pub fields: Vec<Field<'a>>,
    pub status: Status,
}

pub(in crate::formats) struct Field<'a> {
    pub name: Cow<'a, str>,
    pub json: Cow<'a, str>,
    pub role: FieldRole,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::formats) enum FieldRole {
    Any,
    /// In a task of Label Studio: a field of its `data`, which is never its labels.
    Data,
    /// In such a task: the regions of one of the project's sets of labels.
    Regions,
}

/// What the tool that wrote a record says of it.
#[derive(Clone, PartialEq)]
pub(in crate::formats) enum Status {
    Plain,
    /// It is of Label Studio, where a record with no regions has been found to have no entities.
    Annotated {
        is_one_of_several: bool,
    },
    Unannotated,
    LeftOut(&'static str),
    Faulty(String),
}

impl<'a> Field<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, value: Json<'a>, role: FieldRole) -> Self {
        Self { name: name.into(), json: value.0.into(), role }
    }

    pub fn value(&self) -> Json<'_> {
        Json(&self.json)
    }
}

impl<'a> Record<'a> {
    /// Of an object, with the fields of its `data` as its own; of spaCy's `["text", labels]`; or of
    /// rows such as `[["Ada", "B-PER"]]`.
    pub fn new(json: Json<'a>, location: Location) -> Self {
        let field = |(name, value): (Cow<'a, str>, _)| Field::new(name, value, FieldRole::Any);
        let mut fields = Vec::from_iter(json.fields().map(field));
        let mut items = json.items();
        match (items.next(), items.next()) {
            (Some(text), Some(labels)) if text.is_string() && items.next().is_none() => {
                fields.push(field(("text".into(), text)));
                fields.extend(labels.fields().map(field));
                fields.extend(labels.is_list().then(|| field(("spans".into(), labels))));
            }
            (Some(row), _) if row.is_list() => fields.push(field(("tokens".into(), json))),
            _ => {}
        }
        fields.shrink_to_fit();
        let mut record = Self { location, fields, status: Status::Plain };
        if json.is_null() {
            record.status = Status::LeftOut("it is null, and is left out");
        } else if record.get("answer").is_some_and(is_rejection) {
            record.status = Status::LeftOut("it was not accepted, and is left out");
        }
        record
    }

    /// Takes out a field that is as the file has it.
    pub fn take(&mut self, name: &str) -> Option<Json<'a>> {
        let i = self.fields.iter().position(|field| field.name == name)?;
        let Cow::Borrowed(json) = self.fields.remove(i).json else { return None };
        Some(Json(json))
    }

    /// Puts the fields of the object under `data` in its place.
    pub fn flatten_data(&mut self, role: FieldRole) {
        if self.get("data").is_some_and(Json::is_object) {
            let inner = self.take("data").into_iter().flat_map(Json::fields);
            let inner = inner.map(|(name, value)| Field::new(name, value, role));
            self.fields.extend(inner);
        }
    }

    /// The value of a field, unless it is null. Of two with one name, it is the later.
    pub fn get(&self, name: &str) -> Option<Json<'_>> {
        self.find(name, |_| true)
    }

    /// The same, for a field that may hold labels.
    pub fn labels(&self, name: &str) -> Option<Json<'_>> {
        self.find(name, |field| field.role != FieldRole::Data)
    }

    /// The same, for one that may hold a text or its tokens.
    pub fn content(&self, name: &str) -> Option<Json<'_>> {
        self.find(name, |field| field.role != FieldRole::Regions)
    }

    fn find(&self, name: &str, test: impl Fn(&Field) -> bool) -> Option<Json<'_>> {
        let field = self.fields.iter().rfind(|field| field.name == name && test(field))?;
        Some(field.value()).filter(|value| !value.is_null())
    }

    /// Whether it has a field of one of these names, however that is spelt, that passes a test.
    pub fn has(&self, names: &[&str], test: fn(Json) -> bool) -> bool {
        self.fields
            .iter()
            .any(|f| test(f.value()) && names.iter().any(|name| is_named(&f.name, name)))
    }
}

/// Whether Prodigy's answer is no.
fn is_rejection(answer: Json) -> bool {
    matches!(answer.0, "\"reject\"" | "\"ignore\"")
}
