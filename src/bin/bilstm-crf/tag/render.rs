//! A tagged item in each of the output's styles.

use std::io::Write;

use anyhow::Result;
use bilstm_crf::{Model, Tagged, Task, Token};
use clap::builder::styling::AnsiColor::{Blue, Cyan, Green, Magenta, Red, Yellow};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::source::{Content, Item};
use crate::json::{self, Found, Spans};
use crate::report::highlight;
use crate::terminal::plain;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Style {
    /// A JSON object for each line of the input
    #[value(alias = "json")]
    Jsonl,
    /// A token a line, with its tag last
    Conll,
    /// One page, with the entities highlighted
    Html,
    /// For reading: entities in brackets, word/LABEL pairs, or words with spaces between them
    Text,
}

pub struct Renderer {
    pub style: Style,
    pub model: Model,
    pub to_terminal: bool,
    pub marginals: bool,
}

impl Renderer {
    pub fn write(&self, item: &Item, tagged: &Tagged, out: &mut Vec<u8>) -> Result<()> {
        let is_filler =
            matches!(&item.content, Content::Tokens(sentence, _) if sentence.is_empty());
        match self.style {
            Style::Conll => self.columns(item, tagged, out)?,
            _ if is_filler => {}
            Style::Jsonl => json::write_line(out, &Line { renderer: self, item, tagged })?,
            Style::Html => highlight::write_paragraph(tagged, &self.model, out)?,
            Style::Text => self.text(tagged, out)?,
        }
        Ok(())
    }

    fn columns(&self, item: &Item, tagged: &Tagged, out: &mut Vec<u8>) -> Result<()> {
        let mut text = String::new();
        if let Content::Tokens(_, Some(rows)) = &item.content {
            let separator =
                |row: &str| if row.contains(' ') && !row.contains('\t') { ' ' } else { '\t' };
            for skipped in rows.skipped() {
                // This marker is a row to other programs, which expect as many fields in each.
                let is_row = skipped.trim_start().starts_with("-DOCSTART-");
                text.extend([
                    skipped.as_str(),
                    &if is_row { format!("{}O", separator(skipped)) } else { "".into() },
                    "\n",
                ]);
            }
            for (i, token) in tagged.tokens.iter().enumerate() {
                text += rows.row(i);
                text.push(separator(rows.row(i)));
                text.extend([&token.tag, "\n"]);
            }
            text.extend((!rows.is_empty()).then_some('\n'));
        } else {
            for sentence in tagged.tokens.chunk_by(|a, b| a.sentence == b.sentence) {
                for token in sentence {
                    let field = if token.text.trim().is_empty() { " " } else { token.text };
                    text.extend([field, "\t", &token.tag, "\n"]);
                }
                text.push('\n');
            }
        }
        Ok(out.write_all(if self.to_terminal { plain(&text) } else { text.into() }.as_bytes())?)
    }

    fn text(&self, tagged: &Tagged, out: &mut Vec<u8>) -> Result<()> {
        let (task, mut done) = (self.model.task(), 0);
        for entity in &tagged.entities {
            let (before, text) =
                (plain(&tagged.text[done..entity.range.start]), plain(entity.text));
            let kind = self.model.types().iter().position(|kind| kind == entity.label).unwrap_or(0);
            let colour = [Green, Blue, Magenta, Yellow, Cyan, Red][kind % 6].on_default();
            let (label, space) =
                (plain(entity.label), if before.is_empty() && done > 0 { " " } else { "" });
            match task {
                Task::Segmentation => write!(out, "{before}{space}{text}")?,
                Task::Labels => write!(out, "{before}{space}{text}{colour}/{label}{colour:#}")?,
                _ => write!(out, "{before}{colour}[{text} {label}]{colour:#}")?,
            }
            done = entity.range.end;
        }
        Ok(writeln!(out, "{}", plain(&tagged.text[done..]))?)
    }
}

/// The JSON of an item: its own fields, less those that are written anew, and then the results.
struct Line<'a> {
    renderer: &'a Renderer,
    item: &'a Item,
    tagged: &'a Tagged<'a>,
}

#[derive(serde::Serialize)]
struct Reading<'a> {
    probability: f64,
    #[serde(flatten)]
    found: Found<'a>,
}

impl Serialize for Line<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Renderer { model, marginals, .. }, tagged) = (self.renderer, self.tagged);
        let (name, has_nbest) = (Found::name(model.task()), !tagged.nbest.is_empty());
        let mut map = serializer.serialize_map(None)?;
        if let Content::Record { fields, .. } = &self.item.content {
            let is_ours = |key: &str| {
                key == name || key == "nbest" && has_nbest || key == "marginals" && *marginals
            };
            let mut kept = fields.iter().filter(|(key, _)| !is_ours(key));
            kept.try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        } else {
            map.serialize_entry("text", tagged.text)?;
        }
        map.serialize_entry(name, &Spans(&tagged.entities))?;
        if has_nbest {
            let readings = tagged.nbest.iter().map(|reading| Reading {
                probability: json::rounded(reading.probability),
                found: Found::new(model.task(), &reading.entities),
            });
            map.serialize_entry("nbest", &Vec::from_iter(readings))?;
        }
        if *marginals {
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
