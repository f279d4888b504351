//! Corpora that are made from others: joined, cut anew, or labelled anew.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::corpus::{Corpus, NAME_JOINER, Part};
use super::inventory::{TagCell, TagInventory, UNKNOWN};
use super::partial;
use super::sentence::Sentence;
use crate::error::{Error, Result};
use crate::tags::{Scheme, Span, Spelling, Tag, TagShape, Task, outermost_and_others};

/// Gathers sentences whose tags are known by their meaning, and need not be read. Every label is
/// an index into the types of the corpus that it started from.
pub(crate) struct DerivedCorpus {
    corpus: Corpus,
    inventory: TagInventory,
    index: FxHashMap<Vec<Tag>, u32>,
}

impl DerivedCorpus {
    /// With no sentences yet, but the name, task, types, scheme and text rules of `origin`.
    pub fn like(origin: &Corpus) -> Self {
        Self::new(origin, origin.task(), origin.spelling())
    }

    /// The same, for another task or spelling.
    pub(super) fn new(origin: &Corpus, task: Task, spelling: Spelling) -> Self {
        let inventory = TagInventory {
            task,
            spelling,
            types: origin.types().to_vec(),
            cells: Vec::new(),
            checksum: 0,
        };
        Self { corpus: origin.select([]), inventory, index: FxHashMap::default() }
    }

    /// Adds a sentence with these spans, which may overlap. Unless the task is spans, they must
    /// cover every token once.
    pub fn push_spans(&mut self, sentence: Sentence, spans: &[Span]) {
        let (outer, others) = outermost_and_others(spans.to_vec());
        let tags = self.inventory.spelling.scheme.encode(&outer, sentence.len());
        self.push_tags(sentence, tags.into_iter().map(|tag| [tag]), others);
    }

    /// Adds a sentence with the tags that each token may have, of which none are listed if it is
    /// unknown, and the spans that overlap theirs. A sentence with no tokens is left out.
    pub fn push_tags<T: AsRef<[Tag]>>(
        &mut self,
        mut sentence: Sentence,
        tags: impl IntoIterator<Item = T>,
        overlapping: Vec<Span>,
    ) {
        sentence.set_overlapping_spans(overlapping);
        sentence.cells = tags.into_iter().map(|tags| self.intern(tags.as_ref())).collect();
        assert_eq!(sentence.cells.len(), sentence.len(), "each token needs its tags");
        if !sentence.is_empty() {
            self.corpus.sentences.push(sentence);
        }
    }

    pub fn finish(mut self) -> Corpus {
        self.corpus.set_inventory(self.inventory);
        self.corpus
    }

    fn intern(&mut self, tags: &[Tag]) -> u32 {
        if let Some(&id) = self.index.get(tags) {
            self.inventory.cells[id as usize].count += 1;
            return id;
        }
        let names = Vec::from_iter(tags.iter().map(|&tag| self.inventory.spell(tag)));
        let text = if names.is_empty() { UNKNOWN.to_owned() } else { names.join("|") };
        let id = self.inventory.cells.len() as u32;
        self.inventory.cells.push(TagCell { text, tags: tags.to_vec(), count: 1 });
        self.index.insert(tags.to_vec(), id);
        id
    }

    /// Adds the sentences of `part`, whose types are all among ours, as new documents.
    fn append(&mut self, part: &Corpus) {
        let position = |kind: &String| self.inventory.types.partition_point(|other| other < kind);
        let labels: Vec<usize> = part.types().iter().map(position).collect();
        let documents = self.corpus.sentences.iter().map(|sentence| sentence.document() + 1);
        let first_document = documents.max().unwrap_or(0);
        let moved = |own: Part| Part { first_document: first_document + own.first_document, ..own };
        Arc::make_mut(&mut self.corpus.parts).extend(part.parts().into_iter().map(moved));
        for sentence in part.sentences() {
            let mut tags = partial::tags_in_scheme(part, sentence, self.inventory.spelling.scheme);
            for tag in tags.iter_mut().flatten().filter(|tag| **tag != Tag::OUTSIDE) {
                tag.label = labels[tag.label];
            }
            let document = first_document + sentence.document();
            let relabel = |&span: &Span| Span { label: labels[span.label], ..span };
            let overlapping = sentence.overlapping_spans().iter().map(relabel).collect();
            self.push_tags(sentence.clone().in_document(document), tags, overlapping);
        }
        self.corpus.unreachable.extend_from_slice(&part.unreachable);
        self.corpus.warnings.extend_from_slice(&part.warnings);
    }
}

impl Corpus {
    /// A corpus like this one, but of these sentences, whose spans have labels that index `types`.
    pub(crate) fn relabelled(
        &self,
        types: &[String],
        sentences: impl Iterator<Item = (Sentence, Vec<Span>)>,
    ) -> Self {
        let mut derived = DerivedCorpus::like(self);
        (derived.corpus.type_filter, derived.corpus.parts) = Default::default();
        derived.inventory.types = types.to_vec();
        derived.inventory.types.sort_unstable();
        let sorted = Vec::from_iter(
            types.iter().map(|kind| derived.inventory.types.partition_point(|other| other < kind)),
        );
        for (sentence, mut spans) in sentences {
            spans.iter_mut().for_each(|span| span.label = sorted[span.label]);
            derived.push_spans(sentence, &spans);
        }
        derived.finish()
    }

    /// Joins corpora of one task, in order, with the types of all and the tag scheme of the first.
    /// No document reaches from one into the next.
    ///
    /// # Errors
    ///
    /// If there are none, or their tasks differ.
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Corpus, ReadOptions};
    ///
    /// let people = Corpus::from_pairs([(["Ada"], ["B-PER"])], &ReadOptions::default())?;
    /// let places = Corpus::from_pairs([(["Oslo"], ["S-LOC"])], &ReadOptions::default())?;
    /// assert_eq!(Corpus::join([people, places])?.types(), ["LOC", "PER"]);
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut parts: Vec<Self> = parts.into_iter().collect();
        if parts.len() < 2 {
            return parts.pop().ok_or_else(|| Error::input("there is no corpus to join"));
        }
        let first = &parts[0];
        if let Some(other) = parts.iter().find(|part| part.task() != first.task()) {
            let message = format!(
                "its task is {}, but that of {} is {}",
                other.task(),
                first.name(),
                first.task()
            );
            return Err(Error::data(other.name(), None, message));
        }

        let mut spelling = first.spelling();
        // Bare types cannot spell two neighbouring spans of a type, nor bare roles two types.
        let is_typed = matches!(spelling.shape, TagShape::Prefix(_) | TagShape::Suffix(_));
        let is_mixed = parts.iter().any(|part| part.spelling().shape != spelling.shape);
        if first.task() == Task::Spans && is_mixed && !is_typed {
            spelling = Spelling::new(Scheme::Bio, TagShape::Prefix('-'));
        }
        let mut joined = DerivedCorpus::new(first, first.task(), spelling);
        joined.inventory.types = parts.iter().flat_map(Self::types).cloned().collect();
        joined.inventory.types.sort_unstable();
        joined.inventory.types.dedup();
        let mut names: Vec<&str> = parts.iter().map(Self::name).collect();
        names.dedup();
        joined.corpus.name = names.join(NAME_JOINER);
        if parts.iter().any(|part| part.rules != first.rules) {
            joined.corpus.rules = None;
        }
        joined.corpus.parts = Arc::default();
        for part in parts {
            joined.append(&part);
        }
        Ok(joined.finish())
    }
}
