//! What a JSON record has beside its text: pinned spans, and labels that must not be lost.

use std::ops::Range;

use serde_json::Value;

use crate::formats::TextRecord;

/// The text of a record, and what the record says of it.
pub struct PinnedText {
    pub text: String,
    /// Spans in code points, with their labels.
    pub pinned: Vec<(Range<usize>, String)>,
}

impl PinnedText {
    /// `asked` is the field of the text, if the user has named it.
    pub fn of(record: &TextRecord, asked: Option<&str>) -> Result<Self, String> {
        let (_, text) = record.text(asked)?;
        let pinned = pins(record.field("pinned").unwrap_or("null")).ok_or(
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

/// Clears the field that the results will take, in each record of a file in turn. Earlier results,
/// whose spans all have a score, are dropped. Anything else is the user's, and is renamed.
pub struct ResultsField {
    name: &'static str,
    /// Whether the last list with a span in it held results. An empty one is taken for the same.
    held_results: bool,
}

impl ResultsField {
    pub fn new(name: &'static str) -> Self {
        Self { name, held_results: false }
    }

    pub fn clear(&mut self, record: &mut TextRecord, has_text: bool) {
        let Some(json) = record.field(self.name) else { return };
        let items: Option<Vec<Value>> = serde_json::from_str(json).ok();
        let all_have =
            |key| items.as_ref().is_some_and(|all| all.iter().all(|s| s.get(key).is_some()));
        let is_empty = json == "null" || items.as_ref().is_some_and(Vec::is_empty);
        if !is_empty {
            self.held_results = all_have("score");
        }
        let is_needless =
            is_empty && (!has_text || json == "null" || record.field("gold").is_some());
        if self.held_results || is_needless {
            return record.fields.retain(|(key, _)| key != self.name);
        }
        let is_labels = self.name == "entities" || all_have("label");
        let mut name = String::from(if is_labels { "gold" } else { "input_tokens" });
        while record.field(&name).is_some() {
            name.push('_');
        }
        for (key, _) in record.fields.iter_mut().filter(|(key, _)| key == self.name) {
            key.clone_from(&name);
        }
    }
}
