//! Labelled data that is yet to be read, from files or from memory.

use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::formats::ReadOptions;
use crate::io::output::is_stream;

/// Labelled data, and how to read it. Each model reads it anew, by its own rules.
#[derive(Clone, Debug)]
pub struct Data {
    /// Where it is.
    pub content: Content,
    /// What the user has said of it.
    pub options: ReadOptions,
}

/// Where labelled data is.
#[derive(Clone, Debug)]
pub enum Content {
    /// In these files or folders. `-` is standard input.
    Files(Vec<PathBuf>),
    /// In what would be a file of this name.
    Bytes(String, Vec<u8>),
    /// In sentences, each with its tokens and their tags.
    Tags(Vec<(Vec<String>, Vec<String>)>),
    /// In texts, each with the place and the type of its spans.
    Spans(Vec<(String, Vec<LabelledSpan>)>),
}

type LabelledSpan = (Range<usize>, String);

impl Data {
    /// The data in these files.
    pub fn of_files(paths: impl IntoIterator<Item: Into<PathBuf>>, options: ReadOptions) -> Self {
        Self { content: Content::Files(paths.into_iter().map(Into::into).collect()), options }
    }

    /// Reads it. `adapt` fits the options to a model, or to other data.
    ///
    /// # Errors
    ///
    /// As for [`Corpus::read`].
    pub fn read(&self, adapt: impl FnOnce(ReadOptions) -> ReadOptions) -> Result<Corpus> {
        let options = adapt(self.options.clone());
        match &self.content {
            Content::Files(paths) => Corpus::read_all(paths, &options),
            Content::Bytes(name, bytes) => Corpus::from_reader(&bytes[..], name, &options),
            Content::Tags(pairs) => Corpus::from_pairs(pairs.iter().map(|(a, b)| (a, b)), &options),
            Content::Spans(texts) => {
                let texts = texts.iter().map(|(text, spans)| (text, spans.iter().cloned()));
                Corpus::from_spans(texts, &options)
            }
        }
    }

    /// The same data, which can be read more than once: what comes through a pipe is kept.
    ///
    /// # Errors
    ///
    /// If the pipe cannot be read.
    pub fn rereadable(self) -> Result<Self> {
        let Content::Files(paths) = &self.content else { return Ok(self) };
        let content = match &paths[..] {
            [path] if path == Path::new("-") => {
                let (name, mut bytes) = ("standard input", Vec::new());
                io::stdin().read_to_end(&mut bytes).map_err(Error::io(name.as_ref()))?;
                Content::Bytes(name.into(), bytes)
            }
            [path] if is_stream(path) => {
                Content::Bytes(path.display().to_string(), fs::read(path).map_err(Error::io(path))?)
            }
            _ => return Ok(self),
        };
        Ok(Self { content, ..self })
    }

    /// The files that it is read from, which no output may replace.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.options.tags_file.clone());
        if let Content::Files(paths) = &self.content {
            files.extend_from_slice(paths);
        }
        files
    }
}
