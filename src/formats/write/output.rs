//! What every writer needs: tags in the scheme that was asked for, and somewhere to put lines.

use std::io::{BufWriter, Write};

use serde_json::Number;

use crate::corpus::inventory::UNKNOWN;
use crate::corpus::{Corpus, Sentence, partial};
use crate::error::{Error, Result};
use crate::formats::layout::SpanColumns;
use crate::formats::options::{Format, Overlaps};
use crate::message::{Advice, message};
use crate::tags::{Scheme, Span, Spelling, Tag, TagShape, Task, depth, outer_to_inner};
use crate::wording::excerpt;

pub(super) struct FileWriter<'a> {
    pub corpus: &'a Corpus,
    format: Format,
    spelling: Spelling,
    writer: BufWriter<&'a mut dyn Write>,
}

/// A span as a part of the text that is written for its sentence.
pub(super) struct WrittenSpan<'a> {
    pub start: usize,
    pub end: usize,
    pub label: &'a str,
    pub text: &'a str,
    pub score: Option<&'a Number>,
}

impl<'a> FileWriter<'a> {
    pub fn new(
        corpus: &'a Corpus,
        format: Format,
        scheme: Option<Scheme>,
        writer: &'a mut dyn Write,
    ) -> Result<Self> {
        let own = corpus.spelling();
        let spelling = match (corpus.task(), scheme) {
            (Task::Labels, None) => own,
            (Task::Labels, Some(scheme)) => {
                let message =
                    format!("each token has a label of its own, so {scheme} cannot apply");
                return Err(Error::data(corpus.name(), None, message));
            }
            (_, Some(scheme)) => own.in_scheme(scheme),
            (_, None) if own.shape == TagShape::TypeOnly => own.in_scheme(Scheme::Bio),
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
        partial::tags_in_scheme(corpus, sentence, spelling.scheme)
            .iter()
            .map(|tags| cell(tags))
            .collect()
    }

    /// How many columns of tags the corpus needs.
    pub fn level_count(&self) -> usize {
        let depths = self.corpus.sentences().iter().map(|s| depth(s.overlapping_spans()));
        1 + depths.max().unwrap_or(0)
    }

    /// The cells of each of so many levels, the outermost first.
    pub fn levels(&self, sentence: &Sentence, count: usize) -> Vec<Vec<String>> {
        let mut levels = vec![self.tags(sentence)];
        for spans in outer_to_inner(sentence.overlapping_spans()) {
            let tags = self.spelling.scheme.encode(&spans, sentence.len()).into_iter();
            let name = |tag: Tag| self.spelling.write(tag.role, &self.corpus.types()[tag.label]);
            levels.push(tags.map(name).collect());
        }
        levels.resize_with(count, || vec!["O".to_owned(); sentence.len()]);
        levels
    }

    /// Whether so many levels would be read as such with no header to name them.
    pub fn are_plainly_levels(&self, count: usize) -> bool {
        let mut columns = SpanColumns { spans: vec![Vec::new(); count], tokens: 0 };
        for sentence in self.corpus.sentences() {
            let first = columns.tokens;
            let placed = |s: Span| Span { start: first + s.start, end: first + s.end, ..s };
            let others = outer_to_inner(sentence.overlapping_spans());
            let levels = [self.corpus.spans(sentence)].into_iter().chain(others);
            for (column, spans) in columns.spans.iter_mut().zip(levels) {
                column.extend(spans.into_iter().map(placed));
            }
            columns.tokens += sentence.len();
        }
        !self.corpus.is_partial() && columns.are_plainly_levels(self.corpus.types())
    }

    /// The spans of a sentence, with offsets into [`text_of`] it, as `length` counts them.
    pub fn entities(
        &self,
        sentence: &'a Sentence,
        length: fn(&str) -> usize,
    ) -> Vec<WrittenSpan<'a>> {
        let (text, shift) = text_of(sentence);
        let scores = sentence.source.as_ref().map_or(&[][..], |source| &source.scores);
        let (mut byte, mut start) = (0, 0);
        let entity = |span: Span| {
            let (tokens, label) = (span.start..span.end, &self.corpus.types()[span.label]);
            let later = &scores[scores.partition_point(|(other, ..)| other.start < span.start)..];
            let mut here = later.iter().take_while(|(other, ..)| other.start == span.start);
            let scored = here.find(|(other, kind, _)| *other == tokens && kind == label);
            let score = scored.map(|(.., score)| score);
            let bytes = shift + sentence.range(tokens.start).start
                ..shift + sentence.range(tokens.end - 1).end;
            start += length(&text[byte..bytes.start]);
            byte = bytes.start;
            WrittenSpan {
                start,
                end: start + length(&text[bytes.clone()]),
                label,
                text: &text[bytes],
                score,
            }
        };
        self.corpus.all_spans(sentence).into_iter().map(entity).collect()
    }

    /// Refuses a corpus whose task is none of these.
    pub fn require(&self, tasks: &[Task]) -> Result<()> {
        let task = self.corpus.task();
        if tasks.contains(&task) {
            return Ok(());
        }
        let message =
            format!("the {} format cannot hold {task}; conll, csv and jsonl can", self.format);
        Err(Error::data(self.corpus.name(), None, message))
    }

    /// Refuses a corpus with spans that overlap, which the format cannot hold in this `case`.
    pub fn require_flat(&self, case: &str) -> Result<()> {
        let Some(sentence) = self.corpus.first_overlap() else { return Ok(()) };
        let fault = format!(
            "the {} format cannot hold spans that overlap{case}; conll and csv can, or give ",
            self.format
        );
        let message = message![fault, Advice::value("overlaps", Overlaps::Longest)];
        Err(Error::data(self.corpus.name(), sentence.line(), message))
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
        Err(Error::data(self.corpus.name(), partial.line(), message))
    }

    /// The error for a field of token `i` that would not be read back as it is.
    pub fn cannot_hold(&self, sentence: &Sentence, i: usize, field: &str) -> Error {
        let message =
            format!("the {} format cannot hold {}; jsonl can", self.format, excerpt(field));
        Error::data(self.corpus.name(), sentence.line_of(i), message)
    }

    pub fn line(&mut self, text: &str) -> Result<()> {
        writeln!(self.writer, "{text}").map_err(Error::io("output".as_ref()))
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.flush().map_err(Error::io("output".as_ref()))
    }
}

/// The text that is written for a sentence, and the byte where the sentence's own starts in it.
pub(super) fn text_of(sentence: &Sentence) -> (&str, usize) {
    match sentence.source.as_ref().and_then(|source| source.whole_text.as_ref()) {
        Some((text, start)) => (text, *start),
        None => (sentence.text(), 0),
    }
}
