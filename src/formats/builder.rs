//! Gathers the sentences that a reader finds into a corpus.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::affix::Affix;
use super::faults::{FaultKind, Faults, Location, Remedy};
use super::options::{Overlaps, ReadOptions};
use super::overlaps::{self, LevelReader, is_filler};
use super::renaming::Renaming;
use super::warnings;
use crate::corpus::inventory::{TagCell, TagInventory, UNKNOWN};
use crate::corpus::sentence::{Fields, SourceRecord, Strings};
use crate::corpus::{Corpus, Origin, Sentence, UnreachableSpan};
use crate::error::{Error, Result};
use crate::message::{Advice, Message};
use crate::tags::{MAX_DEPTH, MAX_TAGS, Span, TagShape, Task, are_span_tags};
use crate::text::TextRules;
use crate::wording::counted;

/// The most distinct cells, where each mix of alternatives counts as one.
const MAX_CELLS: usize = 64 * MAX_TAGS;
/// The most sentences or records of a file. Even the shortest takes 200 bytes of memory.
const MAX_SENTENCES: usize = 5_000_000;
/// The most tokens of a file. Each takes 12 bytes beside its text.
const MAX_TOKENS: usize = 150_000_000;

pub(super) struct Builder<'a> {
    pub name: String,
    pub options: &'a ReadOptions,
    /// The task, if the user or the format settles it.
    pub task: Option<Task>,
    /// The rules that cut the texts, if the file did not come in tokens.
    pub rules: Option<TextRules>,
    pub origin: Origin,
    pub unreachable: Vec<UnreachableSpan>,
    warnings: Vec<Message>,
    notes: Vec<Note>,
    pub faults: Faults,
    /// What may help, if the file is refused.
    pub remedies: Vec<Remedy>,
    pub has_unknown_layout: bool,
    /// Whether the finished corpus has any type.
    pub has_labels: bool,
    pub renaming: Renaming<'a>,
    /// Whether each sentence is added twice: with its gold tags, and then with predicted ones.
    in_pairs: bool,
    sentences: Vec<Sentence>,
    tokens: usize,
    /// The index of each sentence that a document is marked to start with.
    document_starts: Vec<usize>,
    /// The id of the last document, if it has one.
    document_id: Option<String>,
    cells: Vec<TagCell>,
    index: FxHashMap<String, u32>,
    plain_cells: usize,
}

/// The tokens of each span, and the tag of its first.
type WrittenSpans = Vec<(Range<usize>, String)>;

/// What is true of some records or spans, and is said once.
struct Note {
    what: &'static str,
    /// Where the first of them stands, and what it is.
    first: (Location, String),
    count: usize,
    noun: &'static str,
}

impl<'a> Builder<'a> {
    pub fn new(name: &str, options: &'a ReadOptions) -> Self {
        Self {
            name: name.to_owned(),
            options,
            task: options.task,
            rules: None,
            origin: Origin::default(),
            unreachable: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            faults: Faults::default(),
            remedies: Vec::new(),
            has_unknown_layout: false,
            has_labels: false,
            renaming: Renaming::new(options),
            in_pairs: false,
            sentences: Vec::new(),
            tokens: 0,
            document_starts: Vec::new(),
            document_id: None,
            cells: Vec::new(),
            index: FxHashMap::default(),
            plain_cells: 0,
        }
    }

    pub fn error(&self, location: impl Into<Location>, message: impl Into<Message>) -> Error {
        location.into().error(&self.name, message)
    }

    /// The refusal of a file that is in no layout that is read, in which this was `found`.
    pub fn unknown_layout(&mut self, location: impl Into<Location>, found: String) -> Error {
        self.has_unknown_layout = true;
        self.error(location, found)
    }

    pub fn no_sentences(&self) -> Error {
        let why = self.notes.first().map_or(String::new(), |note| format!(": {}", note.what));
        self.error(Location::Anywhere, format!("there are no labelled sentences in it{why}"))
    }

    pub fn warn(&mut self, location: impl Into<Location>, message: impl Into<Message>) {
        self.warnings.push(self.error(location, message).message());
    }

    /// Warns once of `what`, after the `subject` that it is first true of, and counts each `noun`.
    pub fn note(
        &mut self,
        location: impl Into<Location>,
        noun: &'static str,
        what: &'static str,
        subject: impl FnOnce() -> String,
    ) {
        match self.notes.iter_mut().find(|note| note.what == what) {
            Some(note) => note.count += 1,
            None => {
                self.notes.push(Note { what, first: (location.into(), subject()), count: 1, noun })
            }
        }
    }

    /// Adds to the line that says how the file was understood.
    pub fn describe(&mut self, part: String) {
        self.origin.layout.push(part);
    }

    /// Gives the last sentence the other fields of its record.
    pub fn keep_fields(&mut self, fields: Option<Fields>) {
        if let Some((sentence, fields)) = self.sentences.last_mut().zip(fields) {
            sentence
                .source
                .get_or_insert(Arc::new(SourceRecord { fields, ..SourceRecord::default() }));
        }
    }

    /// The number of sentences so far.
    pub fn len(&self) -> usize {
        self.sentences.len()
    }

    /// Refuses a file once it has this many sentences or records, and that is too many.
    pub fn check_size(&self, count: usize, line: usize) -> Result<()> {
        let limit = if count > MAX_SENTENCES {
            counted(MAX_SENTENCES, "sentence")
        } else if self.tokens > MAX_TOKENS {
            counted(MAX_TOKENS, "token")
        } else {
            return Ok(());
        };
        let message = format!(
            "the file has more than the limit of {limit}, since a corpus is held in memory; use a \
             part of it"
        );
        Err(self.error(line, message))
    }

    /// Says that the next sentence opens a document. Without any such call, each is a document.
    pub fn start_document(&mut self) {
        if self.document_starts.last() != Some(&self.sentences.len()) {
            self.document_starts.push(self.sentences.len());
        }
    }

    /// The same for the sentences of a record, unless it has the `id` of the document before.
    pub fn enter_document(&mut self, id: Option<String>) {
        if id.is_none() || id != self.document_id {
            self.start_document();
        }
        self.document_id = id;
    }

    /// Adds a sentence with a tag for each token, as the file has them. One with no tokens is left
    /// out, and one that is at odds with its tags is a fault.
    pub fn push<T: AsRef<str>>(
        &mut self,
        sentence: Sentence,
        tags: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        match self.checked(&sentence, tags) {
            Some(tags) => self.push_renamed(sentence, tags.iter(), &[]),
            None => Ok(()),
        }
    }

    /// The same, with a row of tags for each of one or more levels of nested entities.
    pub fn push_levels(&mut self, sentence: Sentence, levels: &[Strings]) -> Result<()> {
        let Some((tags, spans)) = self.checked_levels(&sentence, levels) else { return Ok(()) };
        self.push_renamed(sentence, tags.iter(), &spans)
    }

    /// Adds a sentence with the levels of its gold and of its predictions, for [`Self::finish_pairs`].
    pub fn push_pair(
        &mut self,
        sentence: Sentence,
        gold: &[Strings],
        predicted: &[Strings],
    ) -> Result<()> {
        self.in_pairs = true;
        let Some(gold) = self.checked_levels(&sentence, gold) else { return Ok(()) };
        let Some(predicted) = self.checked_levels(&sentence, predicted) else { return Ok(()) };
        self.push_renamed(sentence.clone(), gold.0.iter(), &gold.1)?;
        self.push_renamed(sentence, predicted.0.iter(), &predicted.1)
    }

    /// Adds a sentence with a tag for each token, which is not to be renamed again, and any
    /// `overlapping` spans: the tokens of each, and the tag of its first.
    pub fn push_renamed<T: AsRef<str>>(
        &mut self,
        mut sentence: Sentence,
        tags: impl IntoIterator<Item = T>,
        overlapping: &[(Range<usize>, String)],
    ) -> Result<()> {
        if sentence.is_empty() {
            return Ok(());
        }
        self.tokens += sentence.len();
        self.check_size(self.sentences.len() + 1, sentence.line())?;
        let mut cells = Vec::with_capacity(sentence.len());
        for (i, tag) in tags.into_iter().enumerate() {
            cells.push(self.intern(tag.as_ref(), sentence.line_of(i))?);
        }
        sentence.cells = cells.into();
        let mut spans = Vec::with_capacity(overlapping.len());
        for (Range { start, end }, tag) in overlapping {
            let cell = self.intern(tag, sentence.line_of(*start))?;
            spans.push(Span { start: *start, end: *end, label: cell as usize });
        }
        sentence.set_overlapping_spans(spans);
        self.sentences.push(sentence);
        Ok(())
    }

    /// The tags under their new names, unless the sentence has a fault.
    fn checked<T: AsRef<str>>(
        &mut self,
        sentence: &Sentence,
        written: impl IntoIterator<Item = T>,
    ) -> Option<Strings> {
        let mut tags = Strings::with_capacity(sentence.len());
        for tag in written {
            tags.push(tag.as_ref().trim());
        }
        let outcome = match first_fault(sentence, &tags) {
            Some(fault) => Err(fault),
            None => self.renaming.tags(tags).map_err(|(i, fault)| (sentence.line_of(i), fault)),
        };
        outcome.map_err(|(line, message)| self.faults.add(line, message)).ok()
    }

    /// The same for the first level, and the spans of the others.
    fn checked_levels(
        &mut self,
        sentence: &Sentence,
        levels: &[Strings],
    ) -> Option<(Strings, WrittenSpans)> {
        let tags = self.checked(sentence, levels[0].iter())?;
        let mut spans = Vec::new();
        if levels.len() > 1 && *self.task.get_or_insert(Task::Spans) != Task::Spans {
            self.faults.add(sentence.line(), "it has several levels of tags, and only spans nest");
            return None;
        }
        if levels.len() > MAX_DEPTH {
            let fault = format!("it has more levels of tags than the limit of {MAX_DEPTH}");
            self.faults.add(sentence.line(), fault);
            return None;
        }
        for level in &levels[1..] {
            let filled = level.iter().map(|tag| if is_filler(tag.trim()) { "O" } else { tag });
            let mut reader = LevelReader::default();
            for (i, tag) in self.checked(sentence, filled)?.iter().enumerate() {
                let is_partial = tag == UNKNOWN || tag.contains('|');
                if is_partial && (tag, tags.get(i)) != (UNKNOWN, UNKNOWN) {
                    let fault =
                        format!("{tag:?} is a partial label, which only the first level may have");
                    self.faults.add(sentence.line_of(i), fault);
                    return None;
                }
                reader.push(if is_partial { "O" } else { tag });
            }
            spans.extend(reader.spans);
        }
        Some((tags, spans))
    }

    fn intern(&mut self, text: &str, line: usize) -> Result<u32> {
        if let Some(&id) = self.index.get(text) {
            self.cells[id as usize].count += 1;
            return Ok(id);
        }
        self.plain_cells += usize::from(!text.contains('|'));
        if self.plain_cells > MAX_TAGS || self.cells.len() == MAX_CELLS {
            let message = format!(
                "with {text:?} there are more than {MAX_TAGS} different tags, which is the limit; \
                 was a column of tokens taken for the tags?"
            );
            return Err(self.error(line, message));
        }
        let id = self.cells.len() as u32;
        self.index.insert(text.to_owned(), id);
        self.cells.push(TagCell { text: text.into(), tags: Vec::new(), count: 1 });
        Ok(id)
    }

    /// Refuses the file for its faults so far, unless the user wants them left out.
    pub fn check_faults(&mut self) -> Result<()> {
        self.refuse_faults(self.sentences.len())
    }

    /// The same, where so many sentences are `sound`.
    fn refuse_faults(&mut self, sound: usize) -> Result<()> {
        let is_skipped = self.options.skip_bad && sound > 0;
        let Some(refusal) = self.faults.refusal(&self.name, "").filter(|_| !is_skipped) else {
            return Ok(());
        };
        if self.faults.has(FaultKind::Overlap) {
            self.remedies.push(keeping_the_longest());
        } else if self.faults.has(FaultKind::Extent) {
            let widening = Advice::value("overlaps", self.options.overlaps.widening());
            self.remedies.push(Remedy::new(widening, "to close their gaps and drop empty spans"));
        }
        // Where most of a file is faulty, the rest is likely to be misread too.
        if sound >= self.faults.records {
            let effect = format!("to leave out {}", counted(self.faults.records, "faulty record"));
            self.remedies.push(Remedy::new(Advice::Switch("skip-bad"), effect));
        }
        Err(refusal)
    }

    pub fn finish(&mut self) -> Result<Corpus> {
        let options = self.options;
        let mut corpus = self.interpret()?;
        corpus.warnings.extend(warnings::about_tags(&corpus, options));
        Ok(corpus)
    }

    /// The corpora of the gold and of the predicted tags. Both are read by one inventory, in the
    /// scheme of the gold.
    pub fn finish_pairs(&mut self) -> Result<(Corpus, Corpus)> {
        let options = self.options;
        let mut both = self.interpret()?;
        let scheme = both.inventory.guess_scheme(both.sentences.iter().step_by(2));
        Arc::make_mut(&mut both.inventory).spelling.scheme = scheme;
        let mut gold = both.select((0..both.sentences.len()).step_by(2));
        let predicted = both.select((1..both.sentences.len()).step_by(2));
        gold.warnings = both.warnings;
        gold.warnings.extend(warnings::about_tags(&gold, options));
        Ok((gold, predicted))
    }

    fn interpret(&mut self) -> Result<Corpus> {
        self.check_faults()?;
        if self.sentences.is_empty() {
            return Err(self.no_sentences());
        }
        self.number_documents();
        if self.renaming.has_made_outside() {
            self.task.get_or_insert(Task::Spans);
        }
        let mut inventory = self.inventory()?;
        overlaps::resolve(&mut self.sentences, &mut inventory);
        self.apply_rule_for_overlaps()?;
        self.has_labels = !inventory.types.is_empty();
        for Note { what, first: (location, subject), count, noun } in take(&mut self.notes) {
            self.warn(location, format!("{subject}{what} ({} like this)", counted(count, noun)));
        }
        if let Some(affix) = Affix::of(self.sentences.iter().flat_map(Sentence::tokens)) {
            self.sentences = self.sentences.iter().map(|sentence| affix.remove(sentence)).collect();
            self.warn(Location::Anywhere, affix.warning());
        }
        for old in self.renaming.unused() {
            self.warn(
                Location::Anywhere,
                format!("no tag or type is named {old:?}, so it is not renamed"),
            );
        }
        if let Some((location, first)) = self.faults.first().cloned() {
            let records = counted(self.faults.records, "faulty record");
            self.warn(location, format!("left out {records}, of which this is the first: {first}"));
        }
        self.sentences.shrink_to_fit();
        let mut corpus = Corpus {
            name: self.name.clone(),
            sentences: take(&mut self.sentences),
            inventory: Arc::new(inventory.clone()),
            rules: self.rules.take(),
            origin: Arc::new(take(&mut self.origin)),
            unreachable: take(&mut self.unreachable),
            warnings: take(&mut self.warnings),
            type_filter: self.options.type_filter(),
            parts: Arc::default(),
        };
        corpus.set_inventory(inventory);
        Ok(corpus)
    }

    /// For levels of tags. Spans that come with offsets have met the rule already.
    fn apply_rule_for_overlaps(&mut self) -> Result<()> {
        let mut sentences = take(&mut self.sentences);
        let mut faults = Faults::default();
        for sentence in &mut sentences {
            let Some(span) = sentence.overlapping_spans().first() else { continue };
            let line = sentence.line_of(span.start);
            let fault = || "spans overlap here".to_owned();
            match self.options.overlaps {
                Overlaps::Keep | Overlaps::Widen => break,
                Overlaps::Error => faults.add(line, fault()),
                Overlaps::Longest => {
                    self.note(line, "sentence", "; the longest is kept", fault);
                    sentence.set_overlapping_spans(Vec::new());
                }
            }
        }
        self.sentences = sentences;
        let Some(refusal) = faults.refusal(&self.name, "") else { return Ok(()) };
        self.remedies.push(keeping_the_longest());
        Err(refusal)
    }

    fn number_documents(&mut self) {
        let step = if self.in_pairs { 2 } else { 1 };
        let mut document = 0;
        for (i, sentence) in self.sentences.iter_mut().enumerate().skip(1) {
            let is_unmarked = self.document_starts.is_empty() && i % step == 0;
            if is_unmarked || self.document_starts.binary_search(&i).is_ok() {
                document += 1;
            }
            sentence.set_document(document);
        }
    }

    /// What the tags mean. A sentence with a tag that has no place among the others is a fault.
    fn inventory(&mut self) -> Result<TagInventory> {
        loop {
            let inventory =
                TagInventory::new(self.cells.clone(), &self.sentences, self.task, self.options);
            self.refuse_swapped_columns(inventory.as_ref().ok())?;
            let strays = match inventory {
                Ok(inventory) => return Ok(inventory),
                Err(strays) => strays,
            };
            let is_stray = |cell: &u32| strays.cells.binary_search(cell).is_ok();
            let mut kept = Vec::new();
            for group in self.sentences.chunks(if self.in_pairs { 2 } else { 1 }) {
                let found = group.iter().find_map(|sentence| {
                    let others = sentence.overlapping_spans().iter();
                    let others = others.map(|span| (span.start, span.label as u32));
                    let mut cells = sentence.cells.iter().copied().enumerate().chain(others);
                    let (i, cell) = cells.find(|(_, cell)| is_stray(cell))?;
                    Some((sentence.line_of(i), &self.cells[cell as usize]))
                });
                match found {
                    Some((line, cell)) => self.faults.add(line, strays.describe(cell)),
                    None => kept.extend_from_slice(group),
                }
            }
            self.remedies.extend(strays.remedy);
            self.refuse_faults(kept.len())?;
            self.keep_only(kept)?;
        }
    }

    /// Forgets the other sentences, with their tags and documents.
    fn keep_only(&mut self, kept: Vec<Sentence>) -> Result<()> {
        let cells = take(&mut self.cells);
        self.index.clear();
        self.sentences.clear();
        self.document_starts.clear();
        self.plain_cells = 0;
        self.tokens = 0;
        for document in kept.chunk_by(|a, b| a.document() == b.document()) {
            self.start_document();
            for sentence in document {
                let tags = sentence.cells.iter().map(|&cell| &cells[cell as usize].text);
                let spelt = |span: &Span| (span.start..span.end, cells[span.label].text.clone());
                let overlapping = Vec::from_iter(sentence.overlapping_spans().iter().map(spelt));
                self.push_renamed(sentence.clone().in_document(0), tags, &overlapping)?;
            }
        }
        self.number_documents();
        Ok(())
    }

    /// Catches swapped tokens and tags that are too few to pass the limit on tags.
    fn refuse_swapped_columns(&self, inventory: Option<&TagInventory>) -> Result<()> {
        if self.in_pairs || !are_span_tags(self.sentences.iter().flat_map(Sentence::tokens)) {
            return Ok(());
        }
        let message =
            if inventory.is_none_or(|inventory| inventory.spelling.shape == TagShape::TypeOnly) {
                "the tokens look like tags, so a column of tokens was taken for the tags"
            } else if self.origin.columns.is_some() {
                "the tokens look like tags; is the column of tokens missing?"
            } else {
                return Ok(());
            };
        Err(self.error(self.sentences[0].line(), message))
    }
}

fn keeping_the_longest() -> Remedy {
    let longest = Advice::value("overlaps", Overlaps::Longest);
    Remedy::new(longest, "to keep the longest of spans that overlap")
}

/// The line and the message of the first way in which a sentence and its tags are at odds.
fn first_fault(sentence: &Sentence, tags: &Strings) -> Option<(usize, String)> {
    if tags.len() != sentence.len() {
        let token_count = counted(sentence.len(), "token");
        let tag_count = counted(tags.len(), "tag");
        return Some((sentence.line(), format!("the sentence has {token_count} but {tag_count}")));
    }
    if let Some(i) = tags.iter().position(str::is_empty) {
        let message = "a tag is empty; write O for none, or ? if it is unknown";
        return Some((sentence.line_of(i), message.to_owned()));
    }
    let i = (0..sentence.len()).find(|&i| sentence.range(i).is_empty())?;
    Some((sentence.line_of(i), format!("token {} is empty", i + 1)))
}
