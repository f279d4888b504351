//! A tagged item in each of the output's styles.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;

use anyhow::{Result, ensure};
use clap::builder::styling::AnsiColor::{Blue, Cyan, Green, Magenta, Red, Yellow};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::kept_fields::KeptFields;
use super::source::{Content, Item};
use crate::cli::json::{self, Found, Spans};
use crate::cli::report::highlight;
use crate::cli::report::marks::{self, Piece};
use crate::cli::terminal::plain;
use crate::formats::Rows;
use crate::model::Model;
use crate::tagger::{Entity, Tagged, Token};
use crate::tags::{Span, Tag, Task, outer_to_inner, outermost_and_others};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Style {
    /// A JSON object for each line of the input
    #[value(alias = "json")]
    Jsonl,
    /// A token a line, with its tag last, or a tag for each level of a nested model
    Conll,
    /// One page, with the entities highlighted
    Html,
    /// For reading: entities in brackets, word/LABEL pairs, or words with spaces between them
    Text,
    /// The text, with a type such as [PER] in place of all that may be an entity
    Masked,
}

pub struct Renderer {
    pub style: Style,
    pub model: Model,
    pub to_terminal: bool,
    pub marginals: bool,
    /// Whether the field `error` is ours, which says that a record could not be tagged.
    pub keeps_errors: bool,
    /// If masked text is to be written as records.
    pub kept_fields: Option<KeptFields>,
}

impl Renderer {
    pub fn write(&self, item: &Item, tagged: &Tagged, out: &mut Vec<u8>) -> Result<()> {
        let is_filler =
            matches!(&item.content, Content::Tokens(sentence, _) if sentence.is_empty());
        match self.style {
            Style::Conll => match &item.content {
                Content::Tokens(_, Some(rows)) => {
                    self.write_plain(&self.with_tags(rows, tagged)?, out)
                }
                _ => self.write_plain(&self.as_columns(tagged)?, out),
            },
            _ if is_filler => {}
            Style::Jsonl => json::write_line(out, &Line { renderer: self, item, tagged })?,
            Style::Html => highlight::write_paragraph(tagged, &self.model, out)?,
            Style::Text => self.text(tagged, out)?,
            Style::Masked => match &self.kept_fields {
                Some(kept) => kept.write(item, ("text", &tagged.masked()), out)?,
                None => self.write_plain(&(tagged.masked() + "\n"), out),
            },
        }
        Ok(())
    }

    /// What stands for an item that cannot be tagged. Only JSON keeps its text, which elsewhere
    /// would pass for one with no entities.
    pub fn write_failure(&self, item: &Item, error: &str, out: &mut Vec<u8>) -> Result<()> {
        if let Some(kept) = &self.kept_fields {
            // The cause may quote the text.
            return kept.write(
                item,
                ("error", &format!("line {} cannot be tagged", item.line)),
                out,
            );
        }
        match self.style {
            Style::Jsonl => json::write_line(out, &Failure { renderer: self, item, error })?,
            Style::Text | Style::Masked => out.push(b'\n'),
            Style::Conll | Style::Html => {}
        }
        Ok(())
    }

    fn write_plain(&self, text: &str, out: &mut Vec<u8>) {
        let text = if self.to_terminal { plain(text) } else { text.into() };
        out.extend_from_slice(text.as_bytes());
    }

    /// Whether a record's field of this name is written anew.
    fn replaces(&self, key: &str, has_nbest: bool) -> bool {
        (key == "error" && self.keeps_errors)
            || (key == "nbest" && has_nbest)
            || (key == "marginals" && self.marginals)
    }

    fn text(&self, tagged: &Tagged, out: &mut Vec<u8>) -> Result<()> {
        let colour = |span: usize| {
            let label = tagged.entities[span].label;
            let kind = self.model.types().iter().position(|kind| kind == label).unwrap_or(0);
            [Green, Blue, Magenta, Yellow, Cyan, Red][kind % 6].on_default()
        };
        let task = self.model.task();
        let mut open = Vec::new();
        let mut follows_word = false;
        for piece in marks::pieces(tagged.text, &tagged.entities) {
            match piece {
                Piece::Text(text) => write!(out, "{}", plain(text))?,
                Piece::Open(part) if task == Task::Spans => {
                    open.push(part.span);
                    write!(out, "{}[", colour(part.span))?;
                }
                Piece::Open(_) => out.extend(follows_word.then_some(b' ')),
                Piece::Close(_) if task == Task::Segmentation => {}
                Piece::Close(part) => {
                    let label = part.label(&plain(tagged.entities[part.span].label));
                    let own = colour(part.span);
                    match task {
                        Task::Spans => write!(out, " {label}]{own:#}")?,
                        _ => write!(out, "{own}/{label}{own:#}")?,
                    }
                    open.pop();
                    if let Some(&outer) = open.last() {
                        write!(out, "{}", colour(outer))?;
                    }
                }
            }
            follows_word = matches!(piece, Piece::Close(_));
        }
        Ok(writeln!(out)?)
    }

    /// The rows of a column file as they were written, each with its tags as further fields.
    fn with_tags(&self, rows: &Rows, tagged: &Tagged) -> Result<String> {
        let separator =
            |row: &str| if row.contains(' ') && !row.contains('\t') { " " } else { "\t" };
        let mut text = String::new();
        for skipped in rows.skipped() {
            text += skipped;
            // This marker is a row to other programs, which expect as many fields in each.
            if skipped.trim_start().starts_with("-DOCSTART-") {
                (0..self.model.levels()).for_each(|_| text.extend([separator(skipped), "O"]));
            }
            text.push('\n');
        }
        let levels = self.levels(tagged, 0..tagged.tokens.len())?;
        for i in 0..tagged.tokens.len() {
            text += rows.row(i);
            levels.iter().for_each(|tags| text.extend([separator(rows.row(i)), &tags[i]]));
            text.push('\n');
        }
        if !rows.is_empty() {
            text.push('\n');
        }
        Ok(text)
    }

    /// A token a line, with an empty line after each sentence.
    fn as_columns(&self, tagged: &Tagged) -> Result<String> {
        let mut text = String::new();
        let mut first = 0;
        for sentence in tagged.tokens.chunk_by(|a, b| a.sentence == b.sentence) {
            let levels = self.levels(tagged, first..first + sentence.len())?;
            first += sentence.len();
            for (i, token) in sentence.iter().enumerate() {
                // A pinned word may hold any white space, which would end its field or its row.
                if token.text.trim().is_empty() {
                    text.push(' ');
                } else {
                    text.extend(token.text.chars().map(|c| if c.is_control() { ' ' } else { c }));
                }
                levels.iter().for_each(|tags| text.extend(["\t", &tags[i]]));
                text.push('\n');
            }
            text.push('\n');
        }
        Ok(text)
    }

    /// The tags of the tokens of one sentence, for each level of the model, the outermost first.
    fn levels<'a>(
        &self,
        tagged: &'a Tagged,
        tokens: Range<usize>,
    ) -> Result<Vec<Vec<Cow<'a, str>>>> {
        let count = self.model.levels();
        if count == 1 {
            return Ok(vec![
                tagged.tokens[tokens].iter().map(|token| Cow::from(&token.tag)).collect(),
            ]);
        }
        let before = |token| tagged.entities.partition_point(|own| own.tokens.start < token);
        let entities = &tagged.entities[before(tokens.start)..before(tokens.end)];
        let types = Vec::from_iter(BTreeSet::from_iter(entities.iter().map(|own| own.label)));
        let span = |entity: &Entity| Span {
            start: entity.tokens.start - tokens.start,
            end: entity.tokens.end.min(tokens.end) - tokens.start,
            label: types.partition_point(|&kind| kind < entity.label),
        };
        let mut spans = Vec::from_iter(entities.iter().map(span));
        let (outer, others) = outermost_and_others(spans.clone());
        let mut levels = Vec::from_iter([outer].into_iter().chain(outer_to_inner(&others)));
        if levels.len() > count {
            // Where spans cross, the longest may not all fit the first column.
            spans.sort_by_key(Span::order);
            spans.dedup();
            levels = outer_to_inner(&spans);
        }
        ensure!(
            levels.len() <= count,
            "more entities overlap than {count} columns hold; give --to jsonl"
        );
        levels.resize(count, Vec::new());
        let spelling = self.model.tag_set().stored.data;
        let name = |tag: Tag| spelling.write(tag.role, types.get(tag.label).unwrap_or(&"")).into();
        let tags = |spans: &Vec<Span>| spelling.scheme.encode(spans, tokens.len()).into_iter();
        Ok(levels.iter().map(|spans| tags(spans).map(name).collect()).collect())
    }
}

/// The JSON of an item that cannot be tagged: its own fields, and the cause.
struct Failure<'a> {
    renderer: &'a Renderer,
    item: &'a Item,
    error: &'a str,
}

impl Serialize for Failure<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match &self.item.content {
            Content::Text(text) => map.serialize_entry("text", text)?,
            Content::Tokens(sentence, _) => map.serialize_entry("text", sentence.text())?,
            Content::Record(..) | Content::Bad(..) => {}
        }
        for (key, value) in self.item.fields() {
            if !self.renderer.replaces(key, false) {
                map.serialize_entry(key, value)?;
            }
        }
        map.serialize_entry("error", self.error)?;
        map.end()
    }
}

/// The JSON of an item: its own fields, less those that are written anew, and then the results.
struct Line<'a> {
    renderer: &'a Renderer,
    item: &'a Item,
    tagged: &'a Tagged<'a>,
}

#[derive(serde::Serialize)]
struct ReadingJson<'a> {
    probability: f64,
    #[serde(flatten)]
    found: Found<'a>,
}

impl Serialize for Line<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { renderer, item, tagged } = self;
        let model = &renderer.model;
        let has_nbest = !tagged.nbest.is_empty();
        let mut map = serializer.serialize_map(None)?;
        if !matches!(item.content, Content::Record(..)) {
            map.serialize_entry("text", tagged.text)?;
        }
        for (key, value) in item.fields() {
            if !renderer.replaces(key, has_nbest) {
                map.serialize_entry(key, value)?;
            }
        }
        map.serialize_entry(Found::name(model.task()), &Spans(&tagged.entities))?;
        if has_nbest {
            let readings = tagged.nbest.iter().map(|reading| ReadingJson {
                probability: json::rounded(reading.probability),
                found: Found::new(model.task(), &reading.entities),
            });
            map.serialize_entry("nbest", &Vec::from_iter(readings))?;
        }
        if renderer.marginals {
            let tokens = tagged.tokens.iter().map(|token| Marginals::new(token, model.labels()));
            map.serialize_entry("marginals", &Vec::from_iter(tokens))?;
        }
        map.end()
    }
}

#[derive(serde::Serialize)]
struct Marginals<'a> {
    start: usize,
    end: usize,
    text: &'a str,
    #[serde(serialize_with = "by_tag")]
    tags: (&'a [String], &'a [f32]),
}

impl<'a> Marginals<'a> {
    fn new(token: &'a Token, tags: &'a [String]) -> Self {
        Self {
            start: token.chars.start,
            end: token.chars.end,
            text: token.text,
            tags: (tags, &token.marginals),
        }
    }
}

fn by_tag<S: Serializer>(
    (tags, values): &(&[String], &[f32]),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tags.iter().zip(*values))
}
