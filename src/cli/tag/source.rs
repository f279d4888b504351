//! What there is to tag, an item at a time.

use std::iter;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use serde_json::value::RawValue;

use super::paragraphs::Paragraphs;
use super::record::{PinnedText, ResultsField};
use crate::cli::json::Found;
use crate::cli::options::read_corpus;
use crate::corpus::Sentence;
use crate::error::Error;
use crate::formats::{ColumnReader, Format, ReadOptions, Rows, TextRecord};
use crate::io::text::Lines;
use crate::model::Model;
use crate::tagger::{Input, TagOptions, Tagged, Tagger};
use crate::tags::Task;

/// A longer document is read in parts of this size, so that memory stays bounded.
const MAX_DOCUMENT_BYTES: usize = 64 << 20;

/// What `--from` says of the input.
#[derive(Clone, Copy, PartialEq)]
pub enum InputFormat {
    /// A document a line.
    Text,
    /// The same, but a line that is a JSON object is a record.
    TextOrRecords,
    Paragraphs,
    /// Its labels are not used, and columns and JSON lines need none.
    Labelled(Format),
}

/// A document or a sentence, and the line where it starts.
pub struct Item {
    pub line: usize,
    pub content: Content,
    /// The number of its document, if it may share that with its neighbours.
    document: Option<usize>,
}

#[expect(clippy::large_enum_variant, reason = "a file has one kind, and few are held at once")]
pub enum Content {
    Text(String),
    Record(PinnedText, TextRecord),
    Tokens(Sentence, Option<Rows>),
    /// A line that cannot be tagged: why, and any fields that it has.
    Bad(String, TextRecord),
}

/// Each comes with its size in bytes.
pub type Items = Box<dyn Iterator<Item = Result<(Item, usize)>> + Send>;

type Unsized = Box<dyn Iterator<Item = Result<Item>> + Send>;

impl FromStr for InputFormat {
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

impl InputFormat {
    /// The name of the input, and its items. A bad line of text or JSON is an item too.
    pub fn open(
        self,
        path: &Path,
        options: &ReadOptions,
        model: Option<&Model>,
    ) -> Result<(String, Items)> {
        let lines = || Lines::open(path, options.encoding.as_deref());
        let items = match self {
            Self::Text => by_line(lines()?, Content::Text),
            Self::TextOrRecords | Self::Labelled(Format::Jsonl | Format::Doccano) => {
                let asked = options.token_column.clone();
                let mut results =
                    ResultsField::new(Found::name(model.map_or(Task::Spans, Model::task)));
                by_line(lines()?, move |line| match self {
                    Self::TextOrRecords if TextRecord::parse(&line).is_err() => Content::Text(line),
                    _ => json_content(&line, asked.as_deref(), &mut results),
                })
            }
            Self::Paragraphs => paragraphs(lines()?),
            Self::Labelled(Format::Conll) => {
                columns(ColumnReader::open(path, options)?, model.map_or(0, Model::columns))
            }
            Self::Labelled(format) => {
                let mut options =
                    ReadOptions { keep_untouched: true, ..options.clone() }.format(format);
                if let Some(model) = model {
                    options = model.test_options(options);
                }
                let sentences = read_corpus(path, &options)?.sentences().to_vec();
                Box::new(sentences.into_iter().map(|sentence| {
                    let document = Some(sentence.document());
                    Ok(Item {
                        line: sentence.line(),
                        content: Content::Tokens(sentence, None),
                        document,
                    })
                }))
            }
        };
        let is_piped = path == Path::new("-");
        let name = if is_piped { "standard input".into() } else { path.display().to_string() };
        Ok((name, Box::new(items.map(|item| item.map(Item::with_size)))))
    }
}

fn by_line(
    lines: Lines<'static>,
    mut content_of: impl FnMut(String) -> Content + Send + 'static,
) -> Unsized {
    Box::new(lines.zip(1..).map(move |(text, line)| {
        let content = match text {
            Ok(text) => content_of(text),
            Err(Error::Data { message, .. }) => {
                Content::Bad(message.to_string(), TextRecord::default())
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Item { line, content, document: None })
    }))
}

/// An empty line stands for an empty text.
fn json_content(line: &str, asked: Option<&str>, results: &mut ResultsField) -> Content {
    if line.trim().is_empty() {
        return Content::Text(String::new());
    }
    let mut record = match TextRecord::parse(line) {
        Ok(record) => record,
        Err(fault) => return Content::Bad(fault, TextRecord::default()),
    };
    let text = PinnedText::of(&record, asked);
    results.clear(&mut record, text.is_ok());
    match text {
        Ok(text) => Content::Record(text, record),
        Err(fault) => Content::Bad(fault, record),
    }
}

fn paragraphs(lines: Lines<'static>) -> Unsized {
    let mut paragraphs = Paragraphs::new(lines);
    Box::new(iter::from_fn(move || {
        let (line, content) = match paragraphs.next()? {
            Ok(text) => (paragraphs.line(), Content::Text(text)),
            Err(Error::Data { line: Some(line), message, .. }) => {
                (line, Content::Bad(message.to_string(), TextRecord::default()))
            }
            Err(error) => return Some(Err(error.into())),
        };
        Some(Ok(Item { line, content, document: None }))
    }))
}

/// The sentences of a column file. Until a document is marked, each is one by itself.
fn columns(reader: ColumnReader, extra_columns: usize) -> Unsized {
    let mut document = None;
    Box::new(reader.map(move |rows| {
        let rows = rows?;
        if rows.starts_document() {
            document = Some(document.map_or(0, |last| last + 1));
        }
        let sentence = rows.sentence(extra_columns);
        Ok(Item { line: sentence.line(), content: Content::Tokens(sentence, Some(rows)), document })
    }))
}

/// Gathers the items of each document, with their size. Unless `together`, each item is alone, and
/// so none waits for the next.
pub fn documents(items: Items, together: bool) -> impl Iterator<Item = Result<(Vec<Item>, usize)>> {
    let mut items = items.peekable();
    iter::from_fn(move || {
        let (first, mut size) = match items.next()? {
            Ok(first) => first,
            Err(error) => return Some(Err(error)),
        };
        let number = first.document;
        let mut document = vec![first];
        while together && number.is_some() && size < MAX_DOCUMENT_BYTES {
            let belongs = |next: &Result<(Item, usize)>| {
                next.as_ref().is_ok_and(|(item, _)| item.document == number)
            };
            let Some(Ok((item, own_size))) = items.next_if(belongs) else { break };
            document.push(item);
            size += own_size;
        }
        Some(Ok((document, size)))
    })
}

/// Each item of these documents with its result, or with why it has none. An error that no later
/// item would escape is the outer one.
pub fn tag<'a>(
    tagger: &'a Tagger,
    documents: &'a [Vec<Item>],
    options: &TagOptions,
) -> impl Iterator<Item = Result<(&'a Item, Result<Tagged<'a>, String>)>> {
    let mut inputs = Vec::with_capacity(documents.len());
    for document in documents {
        for (i, item) in document.iter().enumerate() {
            inputs.push(if i == 0 { item.input() } else { item.input().continuing() });
        }
    }
    let results = documents.iter().flatten().zip(tagger.tag_many(inputs, options));
    results.map(|(item, result)| match (&item.content, result) {
        (Content::Bad(fault, _), _) => Ok((item, Err(fault.clone()))),
        (_, Err(error @ (Error::Device(_) | Error::Io { .. }))) => Err(error.into()),
        (_, result) => Ok((item, result.map_err(|error| error.to_string()))),
    })
}

impl Item {
    fn input(&self) -> Input<'_> {
        match &self.content {
            Content::Text(text) => text.into(),
            Content::Tokens(sentence, _) => sentence.into(),
            Content::Record(PinnedText { text, pinned }, _) => {
                let mut input = Input::from(text);
                for (chars, label) in pinned {
                    input = input.pin_chars(chars.clone(), label);
                }
                input
            }
            Content::Bad(..) => "".into(),
        }
    }

    /// None unless it is a record.
    pub fn fields(&self) -> &[(String, Box<RawValue>)] {
        match &self.content {
            Content::Record(_, record) | Content::Bad(_, record) => &record.fields,
            Content::Text(_) | Content::Tokens(..) => &[],
        }
    }

    /// The same, or those that a sentence has kept of its record.
    pub fn all_fields(&self) -> Result<Fields<'_>> {
        match &self.content {
            Content::Tokens(sentence, _) => fields_of(sentence),
            _ => Ok(self.fields().iter().map(|(key, value)| (key.as_str(), &**value)).collect()),
        }
    }

    /// Even an empty item takes some memory.
    fn with_size(self) -> (Self, usize) {
        let size = match &self.content {
            Content::Text(text) => text.len(),
            Content::Tokens(sentence, _) => sentence.text().len(),
            _ => self.fields().iter().map(|(_, value)| value.get().len()).sum(),
        };
        (self, size + 8)
    }
}

/// The fields of a record, each with its value as JSON.
pub type Fields<'a> = Vec<(&'a str, &'a RawValue)>;

pub fn fields_of(sentence: &Sentence) -> Result<Fields<'_>> {
    let fields = sentence.fields().iter();
    fields.map(|(key, value)| Ok((key.as_str(), serde_json::from_str(value)?))).collect()
}
