//! Corpora that no file has labelled.

use std::sync::Arc;

use super::corpus::Corpus;
use super::derived::DerivedCorpus;
use super::inventory::TagInventory;
use super::sentence::Sentence;
use crate::tags::{Scheme, Spelling, Tag, TagSet, TagShape, Task};
use crate::text::TextRules;

/// A corpus with no sentences, for training from a teacher or a dictionary alone.
impl Default for Corpus {
    fn default() -> Self {
        Self::empty(Task::Spans, Spelling::new(Scheme::Bio, TagShape::Prefix('-')), Vec::new())
    }
}

impl Corpus {
    /// One with no sentences, as the data of a model with these tags would be.
    pub(crate) fn empty_for(set: &TagSet) -> Self {
        Self::empty(set.task(), set.stored.data, set.types().to_vec())
    }

    fn empty(task: Task, spelling: Spelling, mut types: Vec<String>) -> Self {
        types.sort_unstable();
        let inventory = TagInventory { task, spelling, types, cells: Vec::new(), checksum: 0 };
        Self {
            name: "the raw text".into(),
            sentences: Vec::new(),
            inventory: Arc::new(inventory),
            rules: None,
            origin: Arc::default(),
            unreachable: Vec::new(),
            warnings: Vec::new(),
            type_filter: Default::default(),
            parts: Arc::default(),
        }
    }

    /// A corpus like this one, but of these sentences, whose tags are all unknown.
    pub(crate) fn unlabelled(&self, sentences: impl IntoIterator<Item = Sentence>) -> Self {
        let mut derived = DerivedCorpus::like(self);
        for sentence in sentences {
            let tags = std::iter::repeat_n([Tag::OUTSIDE; 0], sentence.len());
            derived.push_tags(sentence, tags, Vec::new());
        }
        derived.finish()
    }
}

impl TextRules {
    /// The sentences of these texts, each text a document.
    pub fn cut_all<'a>(&'a self, texts: &'a [String]) -> impl Iterator<Item = Sentence> {
        texts.iter().enumerate().flat_map(|(document, text)| {
            self.cut_raw(text).into_iter().map(move |sentence| sentence.in_document(document))
        })
    }

    /// The sentences of a text that is to be trained on.
    pub fn cut_raw(&self, text: &str) -> Vec<Sentence> {
        /// Text with no full stops is cut into sentences of this many tokens.
        const MAX_SENTENCE_TOKENS: usize = 2048;
        let mut sentences = Vec::new();
        for (_, sentence) in self.cut(text, true) {
            let tokens: Vec<&str> = sentence.tokens().collect();
            sentences.extend(tokens.chunks(MAX_SENTENCE_TOKENS).map(Sentence::from_tokens));
        }
        sentences
    }
}
