//! Masked text as a record, beside only the fields that the user has named.

use std::sync::Once;

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use super::source::{Content, Item};
use crate::cli::{json, terminal};

pub struct KeptFields {
    names: Vec<String>,
    /// The field of the text, if the user has named it.
    text_field: Option<String>,
    missing_is_told: Once,
}

/// Pairs of a name and a value, as an object.
struct Object<'a>(Vec<(&'a str, &'a RawValue)>);

impl KeptFields {
    pub fn new(names: &[String], text_field: Option<String>) -> Self {
        let names = names.iter().map(|name| name.trim().to_owned());
        let names = names.filter(|name| !name.is_empty()).collect();
        Self { names, text_field, missing_is_told: Once::new() }
    }

    /// Writes the item's kept fields, and then `last`, which is its masked `text` or its `error`.
    /// The field that held the text is never kept.
    pub fn write(&self, item: &Item, last: (&str, &str), out: &mut Vec<u8>) -> Result<()> {
        let mut fields = item.all_fields()?;
        if matches!(item.content, Content::Record(..) | Content::Tokens(..))
            && let Some(name) = self
                .names
                .iter()
                .find(|&name| name != "text" && fields.iter().all(|(key, _)| key != name))
        {
            let warning = format!("the record on line {} has no field {name:?} to keep", item.line);
            self.missing_is_told.call_once(|| terminal::warning(warning));
        }
        let mut withheld = vec!["text", last.0];
        withheld.extend(self.text_field.as_deref());
        if let Content::Record(_, record) | Content::Bad(_, record) = &item.content {
            withheld.extend(record.text(self.text_field.as_deref()).ok().map(|(key, _)| key));
        }
        fields.retain(|(key, _)| {
            self.names.iter().any(|name| name == key) && !withheld.contains(key)
        });
        let value = to_raw_value(last.1)?;
        fields.push((last.0, &value));
        Ok(json::write_line(out, &Object(fields))?)
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}
