//! A hash table of phrases, small enough for millions of them.
//!
//! The hash of a phrase is built up token by token, so one pass from a token of a text tries every
//! length. A second table says how far that pass needs to go. A hit is compared byte for byte.
//!
//! Phrases are stored in simplified characters, so two spellings may meet, such as 乾坤 and 干坤.
//! Each keeps its own labels, and a text gets those of its own spelling if the table has that.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::constraints::Label;
use crate::text::{TextRules, fold};

/// The most bytes that the phrases of a table may have in all.
const MAX_BYTES: usize = 1 << 30;
/// Ends each token. UTF-8 never has this byte.
const TOKEN_END: u8 = 0xff;

/// Tokens in the form in which they are compared.
#[derive(Default)]
pub(super) struct FoldedTokens {
    bytes: Vec<u8>,
    /// Where each token starts in `bytes`, and then their length.
    starts: Vec<usize>,
    hashes: Vec<u64>,
    /// The hash of each token before it was respelled.
    spellings: Vec<u64>,
}

impl FoldedTokens {
    pub fn set(
        &mut self,
        text: &str,
        tokens: &[Range<usize>],
        rules: &TextRules,
        ignores_case: bool,
    ) {
        self.bytes.clear();
        self.starts.clear();
        self.hashes.clear();
        self.spellings.clear();
        for token in tokens {
            let mut written = fold(&text[token.clone()]);
            if ignores_case {
                written = written.to_uppercase().to_lowercase().into();
            }
            self.spellings.push(FxBuildHasher.hash_one(written.as_bytes()));
            let token = match rules.respelled(&written) {
                Cow::Borrowed(same) => Cow::Borrowed(same),
                // A corner bracket becomes a curly quote, which folds too.
                Cow::Owned(changed) => Cow::Owned(fold(&changed).into_owned()),
            };
            self.starts.push(self.bytes.len());
            self.hashes.push(FxBuildHasher.hash_one(token.as_bytes()));
            self.bytes.extend_from_slice(token.as_bytes());
            self.bytes.push(TOKEN_END);
        }
        self.starts.push(self.bytes.len());
    }

    fn len(&self) -> usize {
        self.hashes.len()
    }

    fn bytes(&self, tokens: Range<usize>) -> &[u8] {
        &self.bytes[self.starts[tokens.start]..self.starts[tokens.end]]
    }

    fn hash(&self, tokens: Range<usize>) -> u64 {
        self.hashes[tokens].iter().copied().fold(0, extend_hash)
    }

    fn spelling(&self, tokens: Range<usize>) -> u64 {
        self.spellings[tokens].iter().copied().fold(0, extend_hash)
    }
}

fn extend_hash(hash: u64, token: u64) -> u64 {
    (hash.rotate_left(29) ^ token).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A label of a phrase, with its weight unless it is forced.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct PhraseLabel {
    pub label: Label,
    pub weight: Option<f32>,
    /// The number of the rule that it is from.
    pub rule: u32,
}

struct StoredPhrase {
    phrase: Range<u32>,
    spelling: u64,
    labelled: PhraseLabel,
    /// The row before it that has the same hash.
    previous: Option<u32>,
}

#[derive(Default)]
pub(super) struct PhraseTable {
    phrases: Vec<u8>,
    rows: Vec<StoredPhrase>,
    /// By the hash of a phrase, its last row.
    last_rows: FxHashMap<u64, u32>,
    /// By the hash of two tokens, the length of the longest phrase that starts with them.
    longest: FxHashMap<u64, u32>,
}

impl PhraseTable {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn insert(&mut self, phrase: &FoldedTokens, labelled: PhraseLabel) -> Result<(), String> {
        let start = self.phrases.len();
        if start + phrase.bytes.len() > MAX_BYTES {
            return Err("takes the dictionary past its limit of 1 GiB".into());
        }
        self.phrases.extend_from_slice(&phrase.bytes);
        let previous = self.last_rows.insert(phrase.hash(0..phrase.len()), self.rows.len() as u32);
        let bytes = start as u32..self.phrases.len() as u32;
        let spelling = phrase.spelling(0..phrase.len());
        self.rows.push(StoredPhrase { phrase: bytes, spelling, labelled, previous });
        if phrase.len() > 1 {
            let longest = self.longest.entry(phrase.hash(0..2)).or_default();
            *longest = (*longest).max(phrase.len() as u32);
        }
        Ok(())
    }

    /// The labels of a phrase in just this spelling, the last added first.
    pub fn labels(&self, phrase: &FoldedTokens) -> impl Iterator<Item = PhraseLabel> {
        let spelling = phrase.spelling(0..phrase.len());
        let rows = self.rows_of(&phrase.bytes, phrase.hash(0..phrase.len()));
        rows.filter(move |row| row.spelling == spelling).map(|row| row.labelled)
    }

    /// The labels of these tokens: those of their own spelling, or else of the one added first.
    fn labels_in(
        &self,
        text: &FoldedTokens,
        tokens: Range<usize>,
    ) -> impl Iterator<Item = PhraseLabel> {
        let rows = self.rows_of(text.bytes(tokens.clone()), text.hash(tokens.clone()));
        let own = text.spelling(tokens);
        let spellings = rows.clone().map(|row| row.spelling);
        let chosen = spellings.clone().find(|&spelling| spelling == own).or(spellings.last());
        rows.filter(move |row| Some(row.spelling) == chosen).map(|row| row.labelled)
    }

    /// The rows of a phrase in any spelling, the last added first.
    fn rows_of(&self, phrase: &[u8], hash: u64) -> impl Iterator<Item = &StoredPhrase> + Clone {
        let row = |index: u32| &self.rows[index as usize];
        let last = self.last_rows.get(&hash).copied().map(row);
        let rows = std::iter::successors(last, move |later| later.previous.map(row));
        let text_of =
            |row: &StoredPhrase| &self.phrases[row.phrase.start as usize..row.phrase.end as usize];
        rows.filter(move |row| text_of(row) == phrase)
    }

    /// The end and the labels of the longest phrase that these tokens of `text` start with.
    pub fn find(
        &self,
        text: &FoldedTokens,
        tokens: Range<usize>,
        is_edge: impl Fn(usize) -> bool,
    ) -> Option<(usize, Vec<PhraseLabel>)> {
        let start = tokens.start;
        if !is_edge(start) {
            return None;
        }
        let mut length = 1;
        if tokens.len() > 1
            && let Some(&longest) = self.longest.get(&text.hash(start..start + 2))
        {
            length = tokens.len().min(longest as usize);
        }
        let mut hash = 0;
        let mut longest_end = None;
        for end in start + 1..=start + length {
            hash = extend_hash(hash, text.hashes[end - 1]);
            if self.rows_of(text.bytes(start..end), hash).next().is_some() && is_edge(end) {
                longest_end = Some(end);
            }
        }
        longest_end.map(|end| (end, self.labels_in(text, start..end).collect()))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn letters(text: &str) -> FoldedTokens {
        let mut folded = FoldedTokens::default();
        let tokens: Vec<_> = (0..text.len()).map(|i| i..i + 1).collect();
        folded.set(text, &tokens, &TextRules::new(crate::text::Tokenizer::Char), false);
        folded
    }

    #[test]
    fn matches_are_those_of_trying_every_phrase_at_every_place() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut word = |lengths: Range<usize>| -> String {
            let length = rng.random_range(lengths);
            (0..length).map(|_| rng.random_range('a'..='c')).collect()
        };
        for _ in 0..200 {
            let mut phrases: Vec<String> = (0..12).map(|_| word(1..6)).collect();
            phrases.sort();
            phrases.dedup();
            let mut table = PhraseTable::default();
            for phrase in &phrases {
                table
                    .insert(
                        &letters(phrase),
                        PhraseLabel { label: Label::Outside, weight: None, rule: 0 },
                    )
                    .unwrap();
            }
            let text = word(0..40);
            for start in 0..text.len() {
                let here = phrases.iter().filter(|phrase| text[start..].starts_with(*phrase));
                let found = table.find(&letters(&text), start..text.len(), |_| true);
                assert_eq!(found.map(|(end, _)| end - start), here.map(String::len).max());
            }
        }
    }
}
