//! Gathers the sentences that a reader finds into a corpus.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::legend::{Cell, Legend};
use super::spelling::{Shape, Written};
use super::{Corpus, MAX_TAGS, ReadOptions, Scheme, Sentence, Task, TextRules, counted};
use crate::{Error, Result};

/// The most distinct cells, where each mix of alternatives counts as one.
const MAX_CELLS: usize = 64 * MAX_TAGS;

pub(super) struct Builder<'a> {
    pub name: String,
    pub options: &'a ReadOptions,
    /// The task, if the user or the format settles it.
    pub task: Option<Task>,
    /// Whether each token has a line to itself, so that a message can name it.
    pub line_per_token: bool,
    /// The rules that cut the texts, if the file did not come in tokens.
    pub rules: Option<TextRules>,
    pub unreachable: Vec<String>,
    pub warnings: Vec<String>,
    sentences: Vec<Sentence>,
    cells: Vec<Cell>,
    index: FxHashMap<String, u32>,
    plain_cells: usize,
}

impl<'a> Builder<'a> {
    pub fn new(name: &str, options: &'a ReadOptions) -> Self {
        Self {
            name: name.to_owned(),
            options,
            task: options.task,
            line_per_token: false,
            rules: None,
            unreachable: Vec::new(),
            warnings: Vec::new(),
            sentences: Vec::new(),
            cells: Vec::new(),
            index: FxHashMap::default(),
            plain_cells: 0,
        }
    }

    pub fn error(&self, line: impl Into<Option<usize>>, message: impl Into<String>) -> Error {
        Error::Data { file: self.name.clone(), line: line.into(), message: message.into() }
    }

    /// Adds a sentence with a tag for each token. One with no tokens is left out.
    pub fn push<T: AsRef<str>>(
        &mut self,
        mut sentence: Sentence,
        tags: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        let mut cells = Vec::with_capacity(sentence.len());
        for (i, tag) in tags.into_iter().enumerate() {
            let line = sentence.line + if self.line_per_token { i } else { 0 };
            cells.push(self.intern(tag.as_ref().trim(), line)?);
        }
        if cells.len() != sentence.len() {
            let (tokens, tags) = (counted(sentence.len(), "token"), counted(cells.len(), "tag"));
            return Err(self.error(sentence.line, format!("the sentence has {tokens} but {tags}")));
        }
        if !sentence.is_empty() {
            sentence.cells = cells.into();
            self.sentences.push(sentence);
        }
        Ok(())
    }

    fn intern(&mut self, text: &str, line: usize) -> Result<u32> {
        if let Some(&id) = self.index.get(text) {
            self.cells[id as usize].count += 1;
            return Ok(id);
        }
        if text.is_empty() {
            return Err(self.error(line, "a tag is empty; write O for none, or ? if it is unknown"));
        }
        self.plain_cells += usize::from(!text.contains('|'));
        if self.plain_cells > MAX_TAGS || self.cells.len() == MAX_CELLS {
            let message = format!(
                "with {text:?} there are more than {MAX_TAGS} different tags, which is the limit; \
                 was a column of tokens taken for the tags? The token comes first and the tag last"
            );
            return Err(self.error(line, message));
        }
        let id = self.cells.len() as u32;
        self.index.insert(text.to_owned(), id);
        self.cells.push(Cell { text: text.into(), tags: Vec::new(), count: 1, first_line: line });
        Ok(id)
    }

    pub fn finish(mut self) -> Result<Corpus> {
        if self.sentences.is_empty() {
            return Err(self.error(None, "there are no sentences in it"));
        }
        let cells = std::mem::take(&mut self.cells);
        let legend = Legend::new(cells, &self.sentences, self.task, self.options);
        self.refuse_swapped_columns(legend.as_ref().ok())?;
        let legend = legend.map_err(|(line, message)| self.error(line, message))?;
        self.sentences.shrink_to_fit();
        let mut corpus = Corpus {
            name: self.name,
            sentences: self.sentences,
            legend: Arc::new(legend),
            line_per_token: self.line_per_token,
            rules: self.rules,
            unreachable: self.unreachable,
            warnings: self.warnings,
        };
        let warnings = warnings(&corpus, self.options);
        corpus.warnings.extend(warnings);
        Ok(corpus)
    }

    /// Catches a file with its tags first that is too small to pass the limit on tags.
    fn refuse_swapped_columns(&self, legend: Option<&Legend>) -> Result<()> {
        let tokens = || self.sentences.iter().flat_map(Sentence::tokens).map(Written::parse);
        if legend.is_none_or(|legend| legend.spelling.shape == Shape::TypeOnly)
            && tokens().all(|token| token.is_typed() || token.is_outside())
            && tokens().any(|token| token.is_typed())
        {
            let message = "the tokens look like tags, so a column of tokens was taken for the \
                           tags; the token comes first and the tag last";
            return Err(self.error(self.sentences[0].line, message));
        }
        Ok(())
    }
}

/// What a user should know about the way that the tags were understood.
fn warnings(corpus: &Corpus, options: &ReadOptions) -> Vec<String> {
    let name = corpus.name();
    let mut warnings = Vec::new();
    let mut illegal = corpus.illegal_sequences();
    if corpus.scheme() != Some(Scheme::Iob1)
        && let Some((line, first)) = illegal.next()
    {
        warnings.push(format!(
            "{name}:{line}: {first} ({} like this); a tag that continues no span is read as \
             opening one, and a span that is not continued as closed",
            counted(1 + illegal.count(), "place")
        ));
    }
    if corpus.task() == Task::Spans {
        if corpus.legend.spelling.shape == Shape::TypeOnly && options.task.is_none() {
            warnings.push(format!(
                "{name}: the tags have no B- or I-, so each run of one tag is read as a span; give \
                 --task labels if each token has a label of its own"
            ));
        }
        for label in &options.labels {
            if !corpus.types().iter().any(|kind| kind.eq_ignore_ascii_case(label)) {
                warnings.push(format!("{name}: no span has the type {label:?} of --labels"));
            }
        }
    }
    warnings
}
