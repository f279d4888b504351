//! Words from the training data, which a model file holds only as hashes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// FNV-1a, over code points. Model files hold these hashes, so it may never change.
pub(crate) fn hash_of_chars(chars: impl Iterator<Item = char>) -> u64 {
    chars.fold(0xcbf2_9ce4_8422_2325, |hash, c| (hash ^ c as u64).wrapping_mul(0x100_0000_01b3))
}

/// By its hash, each word's spelling, if that is known. Only the hashes are compared or looked up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "BTreeSet<StoredWord>", into = "BTreeSet<StoredWord>")]
pub(crate) struct WordSet(BTreeMap<u64, Option<String>>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
enum StoredWord {
    Spelled(String),
    Hashed(u64),
}

impl WordSet {
    pub fn contains(&self, word: &str) -> bool {
        !self.is_empty() && self.0.contains_key(&hash_of_chars(word.chars()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn forget_spellings(&mut self) {
        self.0.values_mut().for_each(|spelling| *spelling = None);
    }
}

impl PartialEq for WordSet {
    fn eq(&self, other: &Self) -> bool {
        self.0.keys().eq(other.0.keys())
    }
}

impl Eq for WordSet {}

impl Extend<String> for WordSet {
    fn extend<I: IntoIterator<Item = String>>(&mut self, words: I) {
        self.0.extend(words.into_iter().map(|word| (hash_of_chars(word.chars()), Some(word))));
    }
}

impl FromIterator<String> for WordSet {
    fn from_iter<I: IntoIterator<Item = String>>(words: I) -> Self {
        let mut set = Self::default();
        set.extend(words);
        set
    }
}

impl From<BTreeSet<StoredWord>> for WordSet {
    fn from(stored: BTreeSet<StoredWord>) -> Self {
        let entries = stored.into_iter().map(|word| match word {
            StoredWord::Spelled(word) => (hash_of_chars(word.chars()), Some(word)),
            StoredWord::Hashed(hash) => (hash, None),
        });
        Self(entries.collect())
    }
}

impl From<WordSet> for BTreeSet<StoredWord> {
    fn from(set: WordSet) -> Self {
        let stored = |(hash, word): (u64, Option<String>)| {
            word.map_or(StoredWord::Hashed(hash), StoredWord::Spelled)
        };
        set.0.into_iter().map(stored).collect()
    }
}
