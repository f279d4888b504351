//! What there is to tag, an item at a time.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use bilstm_crf::{
    ColumnReader, Format, Input, Lines, Model, Paragraphs, ReadOptions, Rows, Sentence,
};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::options::read_corpus;

/// The layout of the input.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A document a line.
    Text,
    Paragraphs,
    /// Its labels are not used, and columns and JSON lines need none.
    Labelled(Format),
}

/// A document or a sentence, and the line where it starts.
pub struct Item {
    pub line: usize,
    pub content: Content,
}

pub enum Content {
    Text(String),
    Record { text: String, pinned: Vec<(Range<usize>, String)>, fields: Fields },
    Tokens(Sentence, Option<Rows>),
}

/// The fields of a JSON object, just as they were written.
pub type Fields = Vec<(String, Box<RawValue>)>;

/// Each comes with its size in bytes.
pub type Items = Box<dyn Iterator<Item = Result<(Item, usize)>> + Send>;

impl FromStr for Layout {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "text" | "txt" => Ok(Self::Text),
            "paragraphs" => Ok(Self::Paragraphs),
            _ => name
                .parse()
                .map(Self::Labelled)
                .map_err(|error| anyhow!("{error}, text, paragraphs")),
        }
    }
}

impl Layout {
    /// The name of the input, and its items.
    pub fn open(
        self,
        path: &Path,
        encoding: Option<&str>,
        model: &Model,
    ) -> Result<(String, Items)> {
        let (lines, columns) = (|| Lines::open(path, encoding), model.columns());
        let text = |(text, line): (bilstm_crf::Result<String>, _)| {
            Ok(Item { line, content: Content::Text(text?) })
        };
        let name = if path == Path::new("-") {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        let items: Box<dyn Iterator<Item = Result<Item>> + Send> = match self {
            Self::Text => Box::new(lines()?.zip(1..).map(text)),
            Self::Paragraphs => Box::new(Paragraphs::new(lines()?).zip(1..).map(text)),
            Self::Labelled(Format::Jsonl | Format::Doccano) => {
                let name = name.clone();
                Box::new(lines()?.zip(1..).map(move |(json, line)| {
                    Ok(Item {
                        line,
                        content: record(&json?).with_context(|| format!("{name}:{line}"))?,
                    })
                }))
            }
            Self::Labelled(Format::Conll) => {
                Box::new(ColumnReader::new(lines()?).map(move |rows| {
                    let rows = rows?;
                    let sentence = rows.sentence(columns);
                    Ok(Item {
                        line: sentence.line(),
                        content: Content::Tokens(sentence, Some(rows)),
                    })
                }))
            }
            Self::Labelled(format) => {
                let mut options = model.test_options(ReadOptions::default().format(format));
                options.encoding = encoding.map(String::from);
                let sentences = read_corpus(path, &options)?.sentences().to_vec();
                let item =
                    |s: Sentence| Ok(Item { line: s.line(), content: Content::Tokens(s, None) });
                Box::new(sentences.into_iter().map(item))
            }
        };
        Ok((name, Box::new(items.map(|item| item.map(Item::with_size)))))
    }
}

impl Item {
    pub fn input(&self) -> Input<'_> {
        match &self.content {
            Content::Text(text) => text.into(),
            Content::Tokens(sentence, _) => sentence.into(),
            Content::Record { text, pinned, .. } => {
                pinned.iter().fold(text.into(), |input: Input, (chars, label)| {
                    input.pin_chars(chars.clone(), label)
                })
            }
        }
    }

    /// Even an empty item takes some memory.
    fn with_size(self) -> (Self, usize) {
        let size = match &self.content {
            Content::Text(text) => text.len(),
            Content::Tokens(sentence, _) => sentence.text().len(),
            Content::Record { fields, .. } => {
                fields.iter().map(|(_, value)| value.get().len()).sum()
            }
        };
        (self, size + 8)
    }
}

/// An object with `"text"` and perhaps `"pinned"`. An empty line stands for an empty text.
fn record(line: &str) -> Result<Content> {
    if line.trim().is_empty() {
        return Ok(Content::Text(String::new()));
    }
    let mut reader = serde_json::Deserializer::from_str(line.trim_start_matches('\u{feff}'));
    let fields = reader.deserialize_map(InOrder).and_then(|fields| reader.end().map(|()| fields));
    let fields = fields.map_err(|cause| {
        anyhow!("this is not a JSON object: {}", cause.to_string().replace("line 1 ", ""))
    })?;
    let field = |name| fields.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.get());
    let text = serde_json::from_str(field("text").context("the object has no \"text\"")?);
    let text = text.ok().context("\"text\" must be a string of Unicode characters")?;
    let spans: Option<Option<Vec<Value>>> =
        serde_json::from_str(field("pinned").unwrap_or("null")).ok();
    let pinned = spans.and_then(|spans| spans.iter().flatten().map(pin).collect()).context(
        "\"pinned\" must be a list of spans such as {\"start\": 0, \"end\": 2, \"label\": \"LOC\"}",
    )?;
    Ok(Content::Record { text, pinned, fields })
}

/// From `{"start": 0, "end": 2, "label": "LOC"}` or `[0, 2, "LOC"]`.
fn pin(span: &Value) -> Option<(Range<usize>, String)> {
    let field = |index: usize, name: &str| span.get(index).or(span.get(name));
    let [start, end] =
        [field(0, "start")?, field(1, "end")?].map(|offset| usize::try_from(offset.as_u64()?).ok());
    Some((start?..end?, field(2, "label").map_or(Some(""), Value::as_str)?.to_owned()))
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
