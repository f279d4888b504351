//! Sentences in words, split into their characters or syllables.
//!
//! Raw Chinese, Japanese or Thai has no spaces to find words by. So a corpus that comes in words is
//! learnt by character: an entity keeps its bounds, and a word with a label becomes a span of that
//! type, which gives a model that segments and labels in one pass. In the same way, Vietnamese is
//! learnt by syllable, since only its corpora show which syllables make a word.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::corpus::Corpus;
use super::derived::DerivedCorpus;
use super::partial;
use super::sentence::Sentence;
use super::text_rules::TokenStats;
use crate::tags::{Role, Scheme, Span, Spelling, Tag, TagShape, Task};
use crate::text::tokenizer::Tokenizer;
use crate::text::{Alignment, ReadyTokens, TextRules, is_unspaced};

/// Each label becomes four tags, and the CRF's time grows with the square of their number.
pub(super) const MAX_WORD_LABELS: usize = 128;
/// As in `nghiêng`.
const MAX_SYLLABLE_LETTERS: usize = 7;

impl TextRules {
    /// A sentence of ready tokens as the model reads it, and how the two sentences align.
    pub fn align(&self, ready: &Sentence) -> (Sentence, Alignment) {
        let needs_split = match self.ready_tokens {
            ReadyTokens::Kept => false,
            ReadyTokens::Split => ready.tokens().any(|token| self.splits(token)),
            ReadyTokens::Labelled => true,
        };
        if needs_split { self.split(ready) } else { (ready.clone(), Alignment::default()) }
    }

    /// The parts of these words, in a text that has spaces only where running text would.
    pub fn split(&self, words: &Sentence) -> (Sentence, Alignment) {
        let mut text = String::with_capacity(words.text().len());
        let mut ranges = Vec::new();
        let mut bytes = Vec::new();
        let mut starts = Vec::with_capacity(words.len() + 1);
        let mut columns = Vec::new();
        for (w, word) in words.tokens().enumerate() {
            if w > 0 && self.needs_space(words, w) {
                text.push(' ');
            }
            starts.push(ranges.len());
            let mut parts = self.tokens.parts(word);
            if parts.is_empty() {
                parts.push(0..word.len());
            }
            let in_words = words.range(w).start;
            for part in parts {
                ranges.push(text.len() + part.start..text.len() + part.end);
                bytes.push(in_words + part.start..in_words + part.end);
                columns.extend((0..words.columns()).map(|c| words.column_as_written(c, w)));
            }
            match self.tokens.syllables && ranges.len() > starts[w] + 1 {
                true => text.push_str(&word.replace('_', " ")),
                false => text.push_str(word),
            }
        }
        let parts = Sentence::from_ranges(&text, &ranges)
            .with_columns(columns)
            .at_line(words.line())
            .in_document(words.document());
        (parts, Alignment::of_parts(starts, bytes))
    }

    /// Whether running text has a space before word `w`. By character, only words of a spaced script
    /// have one between them.
    fn needs_space(&self, words: &Sentence, w: usize) -> bool {
        let is_spaced = |c: char| self.tokens.syllables || (c.is_alphanumeric() && !is_unspaced(c));
        let are_apart = words.range(w - 1).end < words.range(w).start;
        are_apart
            && words.token(w - 1).ends_with(is_spaced)
            && words.token(w).starts_with(is_spaced)
    }
}

impl Corpus {
    /// Whether it is Chinese, Japanese or Thai in words, with at most 128 labels or types. Unless
    /// its settings need words, a model learns such a corpus [by character](Self::by_character).
    pub fn is_learnt_by_character(&self) -> bool {
        self.has_unspaced_words() && self.types().len() <= MAX_WORD_LABELS
    }

    pub(super) fn has_unspaced_words(&self) -> bool {
        self.task() != Task::Segmentation && TokenStats::of(self).has_unspaced_words()
    }

    /// The same sentences with each token split into its characters. Spans keep their bounds. If
    /// each token has a label, each becomes a span of that type.
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Corpus, ReadOptions};
    ///
    /// let words = Corpus::from_pairs([(["林岚", "在"], ["B-PER", "O"])], &ReadOptions::default())?;
    /// let characters = words.by_character();
    /// assert!(characters.tags(&characters.sentences()[0]).eq(["B-PER", "I-PER", "O"]));
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    #[must_use]
    pub fn by_character(&self) -> Self {
        let mut rules = TextRules::new(Tokenizer::Char);
        rules.tokens.unicode = true;
        rules.tokens.spaces = TokenStats::of(self).has_spaces();
        if self.has_token_split_by(&rules) { self.split(rules) } else { self.clone() }
    }

    /// Whether a twentieth of its tokens are words like `Hà_Nội`, so that it is learnt by syllable.
    pub(crate) fn has_joined_syllables(&self) -> bool {
        let is_syllable = |part: &str| {
            part.chars().all(|c| c.is_ascii_alphabetic() || !(c.is_ascii() || is_unspaced(c)))
                && part.nfc().count() <= MAX_SYLLABLE_LETTERS
        };
        let tokens = self.sentences().iter().flat_map(Sentence::tokens);
        let joined = tokens.filter(|token| {
            token.contains(['_', ' '])
                && token.split(['_', ' ']).all(|part| !part.is_empty() && is_syllable(part))
        });
        let suits = self.task() != Task::Segmentation && self.types().len() <= MAX_WORD_LABELS;
        suits && 20 * joined.count() > self.token_count()
    }

    /// As [`by_character`](Self::by_character), with each such word split into its syllables.
    pub(crate) fn by_syllable(&self) -> Self {
        let mut rules = TextRules::tokenizer_for(self, Some(Tokenizer::Word));
        rules.tokens.syllables = true;
        self.split(rules)
    }

    /// The corpus in the tokens of a model with these rules.
    pub(crate) fn split_like(&self, rules: &TextRules) -> Cow<'_, Self> {
        let needs_split = match self.task() {
            Task::Labels => rules.ready_tokens == ReadyTokens::Labelled,
            Task::Spans => {
                rules.ready_tokens != ReadyTokens::Kept && self.has_token_split_by(rules)
            }
            Task::Segmentation => false,
        };
        if needs_split {
            Cow::Owned(self.split(rules.tokenizer_alone()))
        } else {
            Cow::Borrowed(self)
        }
    }

    fn has_token_split_by(&self, rules: &TextRules) -> bool {
        self.sentences().iter().flat_map(Sentence::tokens).any(|token| rules.splits(token))
    }

    fn split(&self, mut rules: TextRules) -> Self {
        if self.given_task() == Task::Labels {
            rules.ready_tokens = ReadyTokens::Labelled;
        }
        let (task, spelling) = match self.task() {
            Task::Labels => (Task::Spans, Spelling::new(Scheme::Bioes, TagShape::Prefix('-'))),
            task => (task, self.spelling()),
        };
        let mut derived = DerivedCorpus::new(self, task, spelling);
        for sentence in self.sentences() {
            let (parts, alignment) = rules.split(sentence);
            let widen = |&span: &Span| {
                let Range { start, end } = alignment.to_model(span.start..span.end);
                Span { start, end, ..span }
            };
            if self.is_exact(sentence) {
                let spans = Vec::from_iter(self.all_spans(sentence).iter().map(widen));
                derived.push_spans(parts, &spans);
            } else {
                let readings = self.readings_by_character(sentence, &alignment);
                let tags = partial::in_scheme(&readings, spelling.scheme);
                let overlapping = sentence.overlapping_spans().iter().map(widen).collect();
                derived.push_tags(parts, tags.map(Option::unwrap_or_default), overlapping);
            }
        }
        let mut corpus = derived.finish();
        corpus.rules = Some(rules);
        corpus.unreachable.clone_from(&self.unreachable);
        corpus.warnings.clone_from(&self.warnings);
        corpus
    }

    /// For each character of a partly labelled sentence, the BIOES tags that it may have.
    fn readings_by_character(
        &self,
        sentence: &Sentence,
        alignment: &Alignment,
    ) -> Vec<Option<Vec<Tag>>> {
        let mut characters = Vec::new();
        for (w, mut tags) in partial::readings(self, sentence).into_iter().enumerate() {
            if tags.is_none() && self.task() == Task::Labels {
                // Its label is unknown, but it is still one word.
                let labels = 0..self.types().len();
                tags = Some(labels.map(|label| Tag { role: Role::Single, label }).collect());
            }
            let length = alignment.to_model(w..w + 1).len();
            for i in 0..length {
                let of_character = |tag: &Tag| tag_of_character(*tag, i, length);
                characters.push(tags.as_ref().map(|tags| tags.iter().map(of_character).collect()));
            }
        }
        characters
    }
}

/// The BIOES tag of character `i` of a word that has `length` characters and the BIOES tag `word`.
fn tag_of_character(word: Tag, i: usize, length: usize) -> Tag {
    if word == Tag::OUTSIDE {
        return word;
    }
    let is_first = i == 0 && !word.role.joins_left();
    let is_last = i + 1 == length && !word.role.joins_right();
    Tag { role: Role::at(is_first, is_last), ..word }
}
