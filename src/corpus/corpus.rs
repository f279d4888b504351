//! Labelled sentences.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::inventory::{TagInventory, TypeFilter};
use super::sentence::Sentence;
use crate::message::Message;
use crate::tags::{Role, Scheme, Span, Spelling, Tag, Task, find_type};
use crate::text::TextRules;

/// Between the names of corpora that were joined.
pub(super) const NAME_JOINER: &str = " + ";

/// Sentences with their tags, to train on or to test with.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Corpus, ReadOptions, Task};
///
/// let file = "Ada B-PER\nwrote O\n\nLondon B-LOC\n";
/// let corpus = Corpus::from_reader(file.as_bytes(), "notes.conll", &ReadOptions::default())?;
/// assert_eq!(corpus.task(), Task::Spans);
/// assert_eq!(corpus.types(), ["LOC", "PER"]);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Corpus {
    pub(crate) name: String,
    pub(crate) sentences: Vec<Sentence>,
    pub(crate) inventory: Arc<TagInventory>,
    pub(crate) rules: Option<TextRules>,
    pub(crate) origin: Arc<Origin>,
    pub(crate) unreachable: Vec<UnreachableSpan>,
    pub(crate) warnings: Vec<Message>,
    pub(crate) type_filter: TypeFilter,
    /// Empty, unless it was joined or leaves a type open.
    pub(crate) parts: Arc<Vec<Part>>,
}

/// A span of a file that the tokens and sentences of its corpus cannot express.
#[derive(Clone, Debug)]
pub(crate) struct UnreachableSpan {
    pub kind: String,
    /// Whether it lies within a longer one.
    pub is_inner: bool,
}

/// The documents of one file: from the first, up to those of the next part.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub name: String,
    pub first_document: usize,
    pub open: Vec<OpenType>,
    /// Whether it says nothing of what lies within its spans, though other parts do.
    pub is_flattened: bool,
}

/// A type that a token may have, though it is marked `O`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OpenType {
    pub name: String,
    /// What each such span costs a path: 0 if the labels say nothing of the type.
    pub penalty: f32,
}

/// What the reader of a corpus has understood of its file.
#[derive(Debug, Default)]
pub(crate) struct Origin {
    /// The parts of its layout, in words.
    pub layout: Vec<String>,
    /// Whether no person has vouched for its labels.
    pub are_guesses: bool,
    pub columns: Option<ColumnOrigin>,
    /// If it has JSON records: their number, and the indices of those that have no labels to read.
    pub records: usize,
    pub left_out: Vec<usize>,
}

/// What tells the rows of a column file when a tagger has written them again.
#[derive(Debug)]
pub(crate) struct ColumnOrigin {
    pub width: usize,
    pub token: usize,
    pub tag: usize,
    /// Of the column of tags, if the file was read as the gold for another.
    pub checksum: Option<u32>,
}

impl Corpus {
    /// Ties the sentences to the inventory that their cells index.
    pub(crate) fn set_inventory(&mut self, mut inventory: TagInventory) {
        inventory.checksum = inventory.checksum_of_cells();
        for sentence in &mut self.sentences {
            sentence.inventory_checksum = inventory.checksum;
        }
        self.inventory = Arc::new(inventory);
    }

    /// The name of the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The sentences, none of them empty.
    pub fn sentences(&self) -> &[Sentence] {
        &self.sentences
    }

    /// The tags of one of this corpus's own sentences, as they were written. A part that was
    /// selected from a corpus shares its sentences. Of spans that overlap, the tags hold the longest.
    ///
    /// # Panics
    ///
    /// If the sentence has no tags, or is of another corpus.
    pub fn tags(&self, sentence: &Sentence) -> impl ExactSizeIterator<Item = &str> {
        self.assert_owns(sentence);
        sentence.cells.iter().map(|&cell| self.inventory.cells[cell as usize].text.as_str())
    }

    /// The tokens and the type of each span of one of its own sentences, nested ones too, by their
    /// start and the longer first.
    ///
    /// # Panics
    ///
    /// As for [`tags`](Self::tags).
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Corpus, ReadOptions};
    ///
    /// let texts = [("Bank of Oslo", [(8..12, "LOC"), (0..12, "ORG")])];
    /// let corpus = Corpus::from_spans(texts, &ReadOptions::default())?;
    /// assert_eq!(corpus.entities(&corpus.sentences()[0]), [(0..3, "ORG"), (2..3, "LOC")]);
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn entities(&self, sentence: &Sentence) -> Vec<(Range<usize>, &str)> {
        self.assert_owns(sentence);
        let named = |span: Span| (span.start..span.end, self.types()[span.label].as_str());
        self.all_spans(sentence).into_iter().map(named).collect()
    }

    fn assert_owns(&self, sentence: &Sentence) {
        assert!(
            sentence.is_empty() || sentence.inventory_checksum == self.inventory.checksum,
            "the sentence is not one of {}",
            self.name
        );
    }

    /// The number of tokens in all.
    pub fn token_count(&self) -> usize {
        self.sentences.iter().map(Sentence::len).sum()
    }

    /// What the tags stand for.
    pub fn task(&self) -> Task {
        self.inventory.task
    }

    /// The scheme of the tags, unless each is a label of its own.
    pub fn scheme(&self) -> Option<Scheme> {
        (self.task() != Task::Labels).then_some(self.inventory.spelling.scheme)
    }

    /// The entity types, or the labels, of the file that it was read from, sorted.
    pub fn types(&self) -> &[String] {
        &self.inventory.types
    }

    /// For each of [`types`](Self::types), the number of its spans, words or labelled tokens.
    pub fn type_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.types().len()];
        for span in self.sentences.iter().flat_map(|sentence| self.all_spans(sentence)) {
            counts[span.label] += 1;
        }
        counts
    }

    /// Whether some tag is unknown (`?`) or one of several (`B-PER|B-ORG`).
    pub fn is_partial(&self) -> bool {
        self.sentences.iter().any(|sentence| !self.is_exact(sentence))
    }

    /// What was repaired or assumed in reading it, as messages for the user.
    pub fn warnings(&self) -> &[Message] {
        &self.warnings
    }

    /// The sentences at these indices, in that order. Panics if there is no such sentence.
    #[must_use]
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        Self {
            name: self.name.clone(),
            sentences: indices.into_iter().map(|i| self.sentences[i].clone()).collect(),
            inventory: Arc::clone(&self.inventory),
            rules: self.rules.clone(),
            origin: Arc::clone(&self.origin),
            unreachable: Vec::new(),
            warnings: Vec::new(),
            type_filter: self.type_filter.clone(),
            parts: Arc::clone(&self.parts),
        }
    }

    /// The same corpus with only the spans that its tags hold: of those that overlap, the longest.
    /// It keeps all its [`types`](Self::types).
    #[must_use]
    pub fn flattened(&self) -> Self {
        let mut flat = self.clone();
        flat.sentences.iter_mut().for_each(|sentence| sentence.set_overlapping_spans(Vec::new()));
        flat.unreachable.retain(|span| !span.is_inner);
        flat
    }

    /// The types that the sentences have, which in a part of a file may not be all of the file's.
    pub(super) fn types_in_use(&self) -> impl Iterator<Item = &String> {
        let mut used = vec![false; self.types().len()];
        for sentence in self.sentences() {
            for tag in (0..sentence.len()).flat_map(|i| self.allowed_tags(sentence, i)) {
                if tag.role != Role::Outside {
                    used[tag.label] = true;
                }
            }
            sentence.overlapping_spans().iter().for_each(|span| used[span.label] = true);
        }
        self.types().iter().zip(used).filter_map(|(name, used)| used.then_some(name))
    }

    /// Those of `types` that no token has, or may have by a partial label.
    pub(crate) fn never_marked(&self, types: &[String]) -> Vec<String> {
        let marked = Vec::from_iter(self.types_in_use().cloned());
        types.iter().filter(|kind| find_type(&marked, kind).is_none()).cloned().collect()
    }

    /// The same corpus, on which a model's spans of these `types` are not scored if it has none.
    pub(crate) fn leaving_out_unless_marked(mut self, types: &[String]) -> Self {
        let unmarked = self.never_marked(types);
        self.type_filter.dropped.extend(unmarked);
        self
    }

    /// The files that its name may stand for.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        [self.name()].into_iter().chain(self.name.split(NAME_JOINER)).map(PathBuf::from)
    }

    /// A checksum of the tokens, extra columns, tags and overlapping spans.
    pub(crate) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        let mut bytes = Vec::new();
        for sentence in &self.sentences {
            for (i, tag) in self.tags(sentence).enumerate() {
                let columns = (0..sentence.columns()).map(|c| sentence.column(c, i));
                for field in [sentence.token(i), tag].into_iter().chain(columns) {
                    bytes.extend_from_slice(field.as_bytes());
                    bytes.push(0xff);
                }
                bytes.push(self.tag(sentence, i).map_or(0xfd, |tag| tag.role as u8));
            }
            for &Span { start, end, label } in sentence.overlapping_spans() {
                bytes.extend(format!("{start} {end} {}", self.types()[label]).bytes());
                bytes.push(0xfc);
            }
            bytes.push(0xfe);
            hasher.update(&bytes);
            bytes.clear();
        }
        hasher.finalize()
    }

    /// The way that it writes its tags.
    pub(crate) fn spelling(&self) -> Spelling {
        self.inventory.spelling
    }

    /// The tags that token `i` may have: one as a rule, and none listed if it is unknown.
    pub(crate) fn allowed_tags(&self, sentence: &Sentence, i: usize) -> &[Tag] {
        &self.inventory.cell(sentence, i).tags
    }

    /// The tag of token `i`, if just one is given.
    pub(crate) fn tag(&self, sentence: &Sentence, i: usize) -> Option<Tag> {
        self.inventory.cell(sentence, i).exact()
    }

    pub(crate) fn is_exact(&self, sentence: &Sentence) -> bool {
        (0..sentence.len()).all(|i| self.tag(sentence, i).is_some())
    }

    /// The outermost spans of a sentence, which its tags hold, labelled by index into `types`. A
    /// token with no one tag is outside.
    pub(crate) fn spans(&self, sentence: &Sentence) -> Vec<Span> {
        self.inventory.spans(sentence)
    }

    /// Those and the ones that overlap them: by start, then the longer first, then by label.
    pub(crate) fn all_spans(&self, sentence: &Sentence) -> Vec<Span> {
        let mut spans = self.spans(sentence);
        spans.extend(sentence.overlapping_spans());
        spans.sort_by_key(Span::order);
        spans
    }

    /// Whether partial labels leave it certain that `span` is right, or that it is wrong.
    pub(crate) fn settles(&self, sentence: &Sentence, span: &Span) -> bool {
        let margin = usize::from(self.task() != Task::Labels);
        let start = span.start.saturating_sub(margin);
        let end = sentence.len().min(span.end + margin);
        (start..end).all(|i| self.tag(sentence, i).is_some())
    }

    /// Whether the user had this type dropped in reading, so that no span of it is to be scored.
    pub(crate) fn leaves_out(&self, kind: &str) -> bool {
        !self.type_filter.keeps(kind)
    }

    /// The first sentence that has spans which overlap.
    pub(crate) fn first_overlap(&self) -> Option<&Sentence> {
        self.sentences.iter().find(|sentence| !sentence.overlapping_spans().is_empty())
    }

    pub(crate) fn unreachable(&self) -> &[UnreachableSpan] {
        &self.unreachable
    }

    /// Each place where the tags break their scheme: its line, and what stands there.
    pub fn illegal_sequences(&self) -> impl Iterator<Item = (usize, String)> {
        self.sentences.iter().flat_map(move |sentence| {
            let text = move |i: usize| self.inventory.cell(sentence, i).text.escape_debug();
            self.inventory.illegal(sentence, self.inventory.spelling.scheme).map(move |i| {
                let message = match i {
                    0 => format!("{} starts a sentence", text(0)),
                    _ if i == sentence.len() => format!("{} ends a sentence", text(i - 1)),
                    _ => format!("{} follows {}", text(i), text(i - 1)),
                };
                (sentence.line_of(i.min(sentence.len() - 1)), message)
            })
        })
    }
}
