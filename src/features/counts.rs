//! How often each feature occurs in the training text.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::inputs::Features;
use super::source::Source;
use super::vocabulary::Key;
use crate::corpus::{Corpus, Sentence};
use crate::error::Result;

/// Of unlabelled text, so many distinct features are counted for each table, in about 70 MB.
const MAX_COUNTED: usize = 3_500_000;

/// Shows each sentence of some unlabelled text to a closure.
pub(crate) type VisitText<'a> = &'a (dyn Fn(&mut dyn FnMut(&Sentence)) -> Result<()> + Sync);

/// How often each key occurs.
#[derive(Clone, Default)]
pub(super) struct Counts(FxHashMap<Key, u32>);

impl Counts {
    pub fn add(&mut self, key: Key) {
        let count = self.0.entry(key).or_insert(0);
        *count = count.saturating_add(1);
    }

    pub fn get(&self, key: Key) -> u32 {
        self.0.get(&key).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.0.values().map(|&count| u64::from(count)).sum()
    }

    /// The keys with at least this count: the most frequent first, and then by key.
    pub fn ranked(&self, min_count: u32) -> Vec<Key> {
        let kept = self.0.iter().filter(|&(_, &count)| count >= min_count);
        let mut ranked: Vec<_> = kept.map(|(&key, &count)| (Reverse(count), key)).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, key)| key).collect()
    }

    /// If there are more keys than `limit`, forgets the rarest until at most half of that remain,
    /// and returns true.
    pub fn prune(&mut self, limit: usize) -> bool {
        if self.0.len() <= limit {
            return false;
        }
        let mut least = 2;
        while self.0.len() > limit / 2 {
            self.0.retain(|_, count| *count >= least);
            least += 1;
        }
        true
    }
}

pub(super) struct FeatureCounts {
    /// In the order of [`Features::inputs`].
    pub by_input: Vec<Counts>,
    /// For each counted token, how the text spells it: as its normal form if it ever does.
    pub spellings: FxHashMap<Key, String>,
}

impl FeatureCounts {
    /// The rare features of `unlabelled` text may be forgotten, but never those of the corpus.
    pub fn of(features: &Features, corpus: &Corpus, unlabelled: Option<VisitText>) -> Result<Self> {
        let by_input = vec![Counts::default(); features.inputs.len()];
        let mut counts = Self { by_input, spellings: FxHashMap::default() };
        if let Some(visit) = unlabelled {
            visit(&mut |sentence| {
                counts.add(features, sentence);
                counts.prune(features);
            })?;
        }
        for sentence in corpus.sentences() {
            counts.add(features, sentence);
        }
        Ok(counts)
    }

    fn add(&mut self, features: &Features, sentence: &Sentence) {
        let sentence = features.respelled(sentence);
        let token_keys = features.token_keys(&sentence);
        let mut keys = Vec::new();
        for (&(source, _), counts) in features.inputs.iter().zip(&mut self.by_input) {
            features.keys(source, &sentence, &token_keys, &mut keys);
            for (i, key) in keys.drain(..).enumerate() {
                // Two tokens read the bigram between them, and it counts once.
                let is_repeat = source == Source::Bigrams && i > 0 && i.is_multiple_of(2);
                if !is_repeat {
                    counts.add(key);
                }
            }
        }
        if features.token_vocabulary().is_none() {
            return;
        }
        for (token, &key) in sentence.tokens().zip(&token_keys) {
            let spelling = self.spellings.entry(key).or_insert_with(|| token.to_owned());
            if spelling != token && features.normal_form(token) == token {
                token.clone_into(spelling);
            }
        }
    }

    fn prune(&mut self, features: &Features) {
        for (&(source, _), counts) in features.inputs.iter().zip(&mut self.by_input) {
            if counts.prune(MAX_COUNTED) && source == Source::Tokens {
                self.spellings.retain(|&key, _| counts.get(key) > 0);
            }
        }
    }
}
