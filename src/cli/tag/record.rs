//! A line of JSON as a record to tag.

use std::fmt;
use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// The fields of a JSON object, just as they were written.
pub type Fields = Vec<(String, Box<RawValue>)>;

/// An object with `"text"` and perhaps `"pinned"`.
pub struct Record {
    pub text: String,
    /// Spans in code points, with their labels.
    pub pinned: Vec<(Range<usize>, String)>,
}

pub fn fields(line: &str) -> Result<Fields> {
    let parse = || -> serde_json::Result<Fields> {
        let mut reader = serde_json::Deserializer::from_str(line.trim_start_matches('\u{feff}'));
        let fields = reader.deserialize_map(InOrder)?;
        reader.end()?;
        Ok(fields)
    };
    parse().map_err(|cause| {
        anyhow!("this is not a JSON object: {}", cause.to_string().replace("line 1 ", ""))
    })
}

impl Record {
    pub fn new(fields: &Fields) -> Result<Self> {
        let field =
            |name| fields.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.get());
        let text = serde_json::from_str(field("text").context("the object has no \"text\"")?);
        let text = text.ok().context("\"text\" must be a string of Unicode characters")?;
        let pinned = pins(field("pinned").unwrap_or("null")).context(
            "\"pinned\" must be a list of spans such as {\"start\": 0, \"end\": 2, \"label\": \"LOC\"}",
        )?;
        Ok(Self { text, pinned })
    }
}

fn pins(json: &str) -> Option<Vec<(Range<usize>, String)>> {
    let spans: Option<Vec<Value>> = serde_json::from_str(json).ok()?;
    spans.unwrap_or_default().iter().map(pin).collect()
}

/// From `{"start": 0, "end": 2, "label": "LOC"}` or `[0, 2, "LOC"]`.
fn pin(span: &Value) -> Option<(Range<usize>, String)> {
    let field = |index: usize, name: &str| span.get(index).or(span.get(name));
    let offset = |value: &Value| usize::try_from(value.as_u64()?).ok();
    let start = offset(field(0, "start")?)?;
    let end = offset(field(1, "end")?)?;
    let label = field(2, "label").map_or(Some(""), Value::as_str)?;
    Some((start..end, label.to_owned()))
}

struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("{\"text\": ...}")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Fields, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
