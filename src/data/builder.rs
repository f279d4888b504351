//! Gathers the sentences that a reader finds into a corpus.

use std::fmt::Display;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::legend::{Cell, Legend};
use super::spelling::{Shape, Written};
use super::{Corpus, MAX_TAGS, ReadOptions, Scheme, Sentence, Task};
use super::{counted, find_type};
use crate::text::TextRules;
use crate::{Error, Result};

/// The most distinct cells, where each mix of alternatives counts as one.
const MAX_CELLS: usize = 64 * MAX_TAGS;

pub(super) struct Builder<'a> {
    pub name: String,
    pub options: &'a ReadOptions,
    /// The task, if the user or the format settles it.
    pub task: Option<Task>,
    /// The rules that cut the texts, if the file did not come in tokens.
    pub rules: Option<TextRules>,
    pub unreachable: Vec<String>,
    pub warnings: Vec<String>,
    sentences: Vec<Sentence>,
    /// The index of each sentence that a document is marked to start with.
    document_starts: Vec<usize>,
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
            rules: None,
            unreachable: Vec::new(),
            warnings: Vec::new(),
            sentences: Vec::new(),
            document_starts: Vec::new(),
            cells: Vec::new(),
            index: FxHashMap::default(),
            plain_cells: 0,
        }
    }

    pub fn error(&self, line: impl Into<Option<usize>>, message: impl Into<String>) -> Error {
        Error::Data { file: self.name.clone(), line: line.into(), message: message.into() }
    }

    pub fn warn(&mut self, line: usize, message: impl Display) {
        self.warnings.push(format!("{}:{line}: {message}", self.name));
    }

    /// Says that the next sentence opens a document. Without any such call, each is a document.
    pub fn start_document(&mut self) {
        if self.document_starts.last() != Some(&self.sentences.len()) {
            self.document_starts.push(self.sentences.len());
        }
    }

    fn number_documents(&mut self) {
        let mut document = 0;
        for (i, sentence) in self.sentences.iter_mut().enumerate().skip(1) {
            if self.document_starts.is_empty() || self.document_starts.binary_search(&i).is_ok() {
                document += 1;
            }
            sentence.set_document(document);
        }
    }

    /// Adds a sentence with a tag for each token. One with no tokens is left out.
    pub fn push<T: AsRef<str>>(
        &mut self,
        mut sentence: Sentence,
        tags: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        let mut cells = Vec::with_capacity(sentence.len());
        for (i, tag) in tags.into_iter().enumerate() {
            cells.push(self.intern(tag.as_ref().trim(), sentence.line_of(i))?);
        }
        if cells.len() != sentence.len() {
            let (tokens, tags) = (counted(sentence.len(), "token"), counted(cells.len(), "tag"));
            return Err(
                self.error(sentence.line(), format!("the sentence has {tokens} but {tags}"))
            );
        }
        if let Some(i) = (0..sentence.len()).find(|&i| sentence.range(i).is_empty()) {
            return Err(self.error(sentence.line_of(i), format!("token {} is empty", i + 1)));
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

    pub fn finish(self) -> Result<Corpus> {
        let options = self.options;
        Ok(self.interpret()?.with_warnings(options))
    }

    /// For a file of gold and predicted tags, each sentence of which was added with the one and
    /// then with the other. Both are read by one legend, in the scheme of the gold.
    pub fn finish_pairs(self) -> Result<(Corpus, Corpus)> {
        let options = self.options;
        let mut both = self.interpret()?;
        let scheme = both.legend.guess_scheme(both.sentences.iter().step_by(2));
        Arc::make_mut(&mut both.legend).spelling.scheme = scheme;
        let every_other = |first| both.select((first..both.sentences.len()).step_by(2));
        Ok((every_other(0).with_warnings(options), every_other(1)))
    }

    fn interpret(mut self) -> Result<Corpus> {
        if self.sentences.is_empty() {
            return Err(self.error(None, "there are no labelled sentences in it"));
        }
        self.refuse_row_numbers()?;
        let cells = std::mem::take(&mut self.cells);
        let legend = Legend::new(cells, &self.sentences, self.task, self.options);
        self.refuse_swapped_columns(legend.as_ref().ok())?;
        let legend = legend.map_err(|(line, message)| self.error(line, message))?;
        self.number_documents();
        self.sentences.shrink_to_fit();
        Ok(Corpus {
            name: self.name,
            sentences: self.sentences,
            legend: Arc::new(legend),
            rules: self.rules,
            unreachable: self.unreachable,
            warnings: self.warnings,
        })
    }

    /// Catches a file whose first column only counts the rows.
    fn refuse_row_numbers(&self) -> Result<()> {
        let counts = |sentence: &Sentence| {
            let first = sentence.token(0).parse::<u32>().map(u64::from);
            let rises = |first| sentence.tokens().zip(first..).all(|(t, n)| t.parse() == Ok(n));
            sentence.columns() > 0 && first.is_ok_and(rises)
        };
        if self.sentences.iter().all(counts) && self.sentences.iter().any(|s| s.len() > 1) {
            let message = "the first column numbers the rows, where the token should be; remove \
                           it, or give --from conllu if this is CoNLL-U";
            return Err(self.error(self.sentences[0].line(), message));
        }
        Ok(())
    }

    /// Catches a file with its tags first that is too small to pass the limit on tags.
    fn refuse_swapped_columns(&self, legend: Option<&Legend>) -> Result<()> {
        if legend.is_none_or(|legend| legend.spelling.shape == Shape::TypeOnly)
            && are_span_tags(self.sentences.iter().flat_map(Sentence::tokens))
        {
            let message = "the tokens look like tags, so a column of tokens was taken for the \
                           tags; the token comes first and the tag last";
            return Err(self.error(self.sentences[0].line(), message));
        }
        Ok(())
    }
}

fn are_span_tags<'a>(values: impl Iterator<Item = &'a str>) -> bool {
    let mut within = values.map(Written::parse).filter(|tag| !tag.is_outside()).peekable();
    within.peek().is_some() && within.all(|tag| tag.is_typed())
}

impl Corpus {
    /// Adds what a user should know about the way that the tags were understood.
    fn with_warnings(mut self, options: &ReadOptions) -> Self {
        let name = self.name();
        let mut warnings = Vec::from_iter(self.repair_warning());
        if self.task() == Task::Spans {
            if self.legend.spelling.shape == Shape::TypeOnly && options.task.is_none() {
                warnings.push(format!(
                    "{name}: the tags have no B- or I-, so each run of one tag is read as a span; \
                     give --task labels if each token has a label of its own"
                ));
            }
            for (i, kind) in self.types().iter().enumerate() {
                if let Some(twin) = find_type(&self.types()[..i], kind) {
                    let twin = &self.types()[twin];
                    warnings.push(format!("{name}: {twin:?} and {kind:?} are read as two types"));
                }
            }
            for label in &options.labels {
                if find_type(self.types(), label).is_none() {
                    warnings.push(format!("{name}: no span has the type {label:?} of --labels"));
                }
            }
        } else if !options.labels.is_empty() {
            warnings.push(format!("{name}: it has no typed spans, so --labels does nothing"));
        }
        if self.task() == Task::Labels && options.task.is_none() && options.tag_column.is_none() {
            warnings.extend(self.overlooked_column_warning());
        }
        self.warnings.extend(warnings);
        self
    }

    /// For a spreadsheet with remarks after its tags.
    fn overlooked_column_warning(&self) -> Option<String> {
        let columns = self.sentences.iter().map(Sentence::columns).min()?;
        let values =
            |c| self.sentences.iter().flat_map(move |s| (0..s.len()).map(move |t| s.column(c, t)));
        (0..columns).any(|c| are_span_tags(values(c))).then(|| {
            format!(
                "{}: the last column is read as a label for each token, though an earlier one \
                 has tags such as B-PER; --tag-column chooses another",
                self.name()
            )
        })
    }

    fn repair_warning(&self) -> Option<String> {
        // In IOB1 a needless `B-` has one meaning, and needs no repair.
        self.scheme().filter(|&scheme| scheme != Scheme::Iob1)?;
        let mut illegal = self.illegal_sequences();
        let (line, first) = illegal.next()?;
        Some(format!(
            "{}:{line}: {first} ({} like this); a tag that continues no span is read as opening \
             one, and a span that is not continued as closed",
            self.name(),
            counted(1 + illegal.count(), "place")
        ))
    }
}
