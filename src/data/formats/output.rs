//! What every writer needs: tags in the scheme that was asked for, and somewhere to put lines.

use std::io::{BufWriter, Write};

use crate::data::legend::UNKNOWN;
use crate::data::spelling::{Shape, Spelling};
use crate::data::{Corpus, Format, Scheme, Sentence, Tag, Task, excerpt, partial};
use crate::{Error, Result};

pub(super) struct Output<'a> {
    pub corpus: &'a Corpus,
    format: Format,
    spelling: Spelling,
    writer: BufWriter<&'a mut dyn Write>,
}

/// A span as a part of its sentence's text, with offsets in code points.
pub(super) struct Entity<'a> {
    pub start: usize,
    pub end: usize,
    pub label: &'a str,
    pub text: &'a str,
}

impl<'a> Output<'a> {
    pub fn new(
        corpus: &'a Corpus,
        format: Format,
        scheme: Option<Scheme>,
        writer: &'a mut dyn Write,
    ) -> Result<Self> {
        let own = corpus.legend.spelling;
        let spelling = match (corpus.task(), scheme) {
            (Task::Labels, None) => own,
            (Task::Labels, Some(scheme)) => {
                let message =
                    format!("each token has a label of its own, so {scheme} cannot apply");
                return Err(refusal(corpus, None, message));
            }
            (_, Some(scheme)) => own.in_scheme(scheme),
            (_, None) if own.shape == Shape::TypeOnly => own.in_scheme(Scheme::Bio),
            (_, None) => own.in_scheme(own.scheme),
        };
        Ok(Self { corpus, format, spelling, writer: BufWriter::new(writer) })
    }

    /// The cell of each token.
    pub fn tags(&self, sentence: &Sentence) -> Vec<String> {
        let Self { corpus, spelling, .. } = self;
        let kind = |tag: &Tag| corpus.types().get(tag.label).map_or("", String::as_str);
        let name = |tag: &Tag| spelling.write(tag.role, kind(tag));
        let cell = |tags: &[Tag]| match tags {
            [] => UNKNOWN.to_owned(),
            _ => tags.iter().map(name).collect::<Vec<_>>().join("|"),
        };
        if corpus.is_exact(sentence) {
            let tags = spelling.scheme.encode(&corpus.spans(sentence), sentence.len());
            tags.iter().map(name).collect()
        } else if spelling.scheme == corpus.legend.spelling.scheme {
            (0..sentence.len()).map(|i| cell(&corpus.legend.cell(sentence, i).tags)).collect()
        } else {
            let readings = partial::readings(corpus, sentence);
            let tags = partial::in_scheme(&readings, spelling.scheme);
            tags.map(|tags| cell(&tags.unwrap_or_default())).collect()
        }
    }

    pub fn entities(&self, sentence: &'a Sentence) -> Vec<Entity<'a>> {
        let (mut byte, mut offset) = (0, 0);
        let mut advance_to = |next: usize| {
            offset += sentence.text()[byte..next].chars().count();
            byte = next;
            offset
        };
        let entities = self.corpus.spans(sentence).into_iter().map(|span| {
            let bytes = sentence.range(span.start).start..sentence.range(span.end - 1).end;
            let (start, end) = (advance_to(bytes.start), advance_to(bytes.end));
            let label = &self.corpus.types()[span.label];
            Entity { start, end, label, text: &sentence.text()[bytes] }
        });
        entities.collect()
    }

    /// Refuses a corpus whose task is none of these.
    pub fn require(&self, tasks: &[Task]) -> Result<()> {
        let (format, task) = (self.format, self.corpus.task());
        let message =
            || format!("the {format} format cannot hold {task}; conll, csv and jsonl can");
        if tasks.contains(&task) { Ok(()) } else { Err(refusal(self.corpus, None, message())) }
    }

    /// Refuses a corpus with partial labels.
    pub fn require_exact(&self) -> Result<()> {
        let Some(partial) = self.corpus.sentences().iter().find(|s| !self.corpus.is_exact(s))
        else {
            return Ok(());
        };
        let format = self.format;
        let message =
            format!("the {format} format cannot hold partial labels; conll and jsonl can");
        Err(refusal(self.corpus, Some(partial.line()), message))
    }

    /// The error for a field of token `i` that would not be read back as it is.
    pub fn cannot_hold(&self, sentence: &Sentence, i: usize, field: &str) -> Error {
        let message =
            format!("the {} format cannot hold {}; jsonl can", self.format, excerpt(field));
        refusal(self.corpus, Some(sentence.line_of(i)), message)
    }

    pub fn line(&mut self, text: &str) -> Result<()> {
        writeln!(self.writer, "{text}").map_err(Error::io("output".as_ref()))
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.flush().map_err(Error::io("output".as_ref()))
    }
}

fn refusal(corpus: &Corpus, line: Option<usize>, message: String) -> Error {
    Error::Data { file: corpus.name().to_owned(), line, message }
}
