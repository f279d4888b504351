//! Two files with a sentence a line: its tokens in one, and its tags in the other.

use std::path::Path;

use super::builder::Builder;
use super::decoding::labelled_text;
use super::faults::Location;
use super::options::ReadOptions;
use super::words::sentence_for;
use crate::error::{Error, Result};
use crate::io::text::{self, tags_beside};
use crate::message::{Advice, message};

pub(super) struct Files {
    pub name: String,
    texts: String,
    tags_name: String,
    tags: String,
}

impl Files {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let Some(tags_path) = options.tags_file.clone().or_else(|| tags_beside(path)) else {
            let fault =
                "the tags of X.in are looked for in X.out; name any other file of tags with ";
            return Err(Error::data(
                path.display().to_string(),
                None,
                message![fault, Advice::Option("tags")],
            ));
        };
        let ((texts, name), (tags, tags_name)) = (text::open(path)?, text::open(&tags_path)?);
        let texts = labelled_text(texts, &name, options)?;
        Ok(Self { name, texts, tags: labelled_text(tags, &tags_name, options)?, tags_name })
    }

    pub fn read(&self, builder: &mut Builder) -> Result<()> {
        let other = &self.tags_name;
        builder.describe(format!("a sentence a line, with its tags in {other}"));
        let (mut texts, mut tags) = (self.texts.lines(), self.tags.lines());
        for line in 1.. {
            match (texts.next(), tags.next()) {
                (None, None) => break,
                (Some(text), Some(tags)) => {
                    let tags: Vec<&str> = tags.split_whitespace().collect();
                    builder.push(sentence_for(text, tags.len()).at_line(line), tags)?;
                }
                (Some(rest), None) | (None, Some(rest)) if rest.trim().is_empty() => {}
                // Nothing says where a line was lost, so no sentence can be trusted.
                (Some(_), None) => {
                    return Err(builder.error(line, format!("{other} has no such line")));
                }
                (None, Some(_)) => {
                    return Err(builder.error(
                        Location::Anywhere,
                        format!("it has no line {line}, but {other} has"),
                    ));
                }
            }
        }
        Ok(())
    }
}
