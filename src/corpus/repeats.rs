//! Telling that a text has been met before, however it is spaced, punctuated or capitalised.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use unicode_normalization::UnicodeNormalization;

use super::corpus::Corpus;
use super::sentence::Sentence;

/// Texts that share a stretch of so many bytes, five English words or ten Chinese characters, overlap.
const SHINGLE_BYTES: usize = 30;

/// The letters and digits of a sentence in lower case, or if it has none, its other characters.
fn wording(sentence: &Sentence) -> String {
    let characters = || sentence.tokens().flat_map(|token| token.nfkc());
    let letters = characters().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    Some(String::from_iter(letters))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| characters().collect())
}

fn fingerprint(text: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

impl Sentence {
    /// The same for all sentences with the same wording.
    pub(crate) fn fingerprint(&self) -> u64 {
        fingerprint(&wording(self))
    }
}

impl Corpus {
    /// For each sentence, the number of the first with the same wording: as a rule, its own.
    pub(crate) fn first_occurrences(&self) -> Vec<usize> {
        let mut first = FxHashMap::default();
        let number_of_first =
            |(i, sentence)| *first.entry(fingerprint(&wording(sentence))).or_insert(i);
        self.sentences.iter().enumerate().map(number_of_first).collect()
    }

    /// The numbers of its sentences whose wording `other` has too.
    pub(crate) fn sentences_also_in(&self, other: &Self) -> Vec<usize> {
        let key = |sentence| fingerprint(&wording(sentence));
        let theirs = FxHashSet::from_iter(other.sentences.iter().map(key));
        (0..self.sentences.len()).filter(|&i| theirs.contains(&key(&self.sentences[i]))).collect()
    }
}

/// Some text, which is recognised even if it has been cut into other sentences.
#[derive(Clone, Default)]
pub(crate) struct KnownText {
    /// Of each sentence, and of each shingle of the running text.
    fingerprints: FxHashSet<u64>,
}

impl KnownText {
    pub fn add(&mut self, sentences: &[Sentence]) {
        let wordings = Vec::from_iter(sentences.iter().map(wording));
        self.fingerprints.extend(wordings.iter().map(fingerprint));
        self.fingerprints.extend(shingles(&wordings.concat()));
    }

    /// Whether this is one of its sentences, or half of this is in it.
    pub fn contains(&self, sentence: &Sentence) -> bool {
        if self.fingerprints.is_empty() {
            return false;
        }
        let wording = wording(sentence);
        let is_known =
            Vec::from_iter(shingles(&wording).map(|key| self.fingerprints.contains(&key)));
        self.fingerprints.contains(&fingerprint(&wording))
            || 2 * is_known.iter().filter(|&&is_known| is_known).count() > is_known.len()
    }
}

fn shingles(text: &str) -> impl Iterator<Item = u64> {
    text.char_indices()
        .map_while(|(at, _)| text.as_bytes().get(at..at + SHINGLE_BYTES))
        .map(fingerprint)
}
