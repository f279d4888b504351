//! A line of JSON with a text to tag or to learn from. Its other fields stay as they were written.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::layout::TEXT_FIELDS;

/// The fields of a JSON object, in order.
#[derive(Default)]
pub(crate) struct TextRecord {
    pub fields: Vec<(String, Box<RawValue>)>,
}

impl TextRecord {
    pub fn parse(line: &str) -> Result<Self, String> {
        let mut reader = serde_json::Deserializer::from_str(line.trim_start_matches('\u{feff}'));
        let record = reader.deserialize_map(Self::default());
        record.and_then(|record| reader.end().map(|()| record)).map_err(|cause| {
            format!("this is not a JSON object: {}", cause.to_string().replace("line 1 ", ""))
        })
    }

    /// The JSON of a field. Of two with one name, the last counts.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.get())
    }

    /// Its text, after the name of the field that holds it: the one that is `asked` for, or else one
    /// of those that a labelled record may use, here or within `data`.
    pub fn text(&self, asked: Option<&str>) -> Result<(&str, String), String> {
        let names = if asked.is_some() { asked.as_slice() } else { TEXT_FIELDS };
        let wanted = asked.unwrap_or("text");
        let invalid = || format!("{wanted:?} must be a string of Unicode characters");
        // Another field must not stand in for a text that is damaged.
        if self.field(wanted).is_some_and(|json| json != "null" && string(json).is_none()) {
            return Err(invalid());
        }
        let within_data = || {
            let (_, text) = Self::parse(self.field("data")?).ok()?.first_string(names)?;
            Some(("data", text))
        };
        self.first_string(names).or_else(within_data).ok_or_else(|| match self.field(wanted) {
            Some(_) => invalid(),
            None => format!("the object has no {wanted:?}"),
        })
    }

    /// A name is known in any case, and with or without its underscores.
    fn first_string(&self, names: &[&str]) -> Option<(&str, String)> {
        let letters = |name: &str| name.replace(['_', '-', ' '], "").to_ascii_lowercase();
        names.iter().find_map(|name| {
            let exact = self.fields.iter().rfind(|(key, _)| key == name);
            let alike = || self.fields.iter().rfind(|(key, _)| letters(key) == letters(name));
            let (key, value) = exact.or_else(alike)?;
            Some((key.as_str(), string(value.get())?))
        })
    }
}

fn string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

impl<'de> Visitor<'de> for TextRecord {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("{\"text\": ...}")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(field) = map.next_entry()? {
            self.fields.push(field);
        }
        Ok(self)
    }
}
