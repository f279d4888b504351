//! Telling that a text has been met before, however it is spaced, punctuated or capitalised.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::corpus::Corpus;
use super::sentence::Sentence;

/// The letters and digits of a sentence in lower case, or if it has none, its other characters.
fn wording(sentence: &Sentence) -> String {
    let characters = || sentence.tokens().flat_map(|token| token.nfkc());
    let letters = characters().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    Some(String::from_iter(letters))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| characters().collect())
}

fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

impl Corpus {
    /// For each sentence, the number of the first with the same wording: as a rule, its own.
    pub(crate) fn first_occurrences(&self) -> Vec<usize> {
        let mut first = FxHashMap::default();
        let number_of_first =
            |(i, sentence)| *first.entry(fingerprint(&wording(sentence))).or_insert(i);
        self.sentences.iter().enumerate().map(number_of_first).collect()
    }
}
