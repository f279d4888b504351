//! Lists of phrases, and where a sentence has them.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::vocabulary::{Key, key, pair};
use crate::error::{Error, Result};
use crate::io::text::Lines;
use crate::tags::Role;
use crate::text::{TextRules, fold};

const MAX_PHRASE_TOKENS: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<Vec<String>>", into = "Vec<Vec<String>>")]
pub(crate) struct Gazetteer {
    phrases: Vec<Vec<String>>,
    /// For each beginning of a phrase, whether it is a whole one.
    prefixes: FxHashMap<Key, bool>,
}

/// Matching overlooks case, width and the kind of quote.
fn token_key(token: &str) -> Key {
    key(&fold(token).to_lowercase())
}

impl Gazetteer {
    /// Reads a file with a phrase on each line.
    pub fn read(path: &str, rules: &TextRules) -> Result<Self> {
        let refusal = |line: Option<usize>, message: String| Error::data(path, line, message);
        let mut phrases = Vec::new();
        for (i, line) in Lines::open(path, None)?.enumerate() {
            let line = line?;
            let phrase = line.trim();
            let tokens = rules.tokens(phrase);
            if tokens.len() > MAX_PHRASE_TOKENS {
                let message = format!(
                    "a phrase may have {MAX_PHRASE_TOKENS} tokens; put each on a line of its own"
                );
                return Err(refusal(Some(i + 1), message));
            }
            let tokens: Vec<_> = tokens.into_iter().map(|at| phrase[at].to_owned()).collect();
            if !tokens.is_empty() {
                phrases.push(tokens);
            }
        }
        if phrases.is_empty() {
            return Err(refusal(None, "this gazetteer has no phrases".into()));
        }
        Ok(phrases.into())
    }

    /// Spells the phrases as the sentences are spelt when they are matched.
    pub(super) fn respell(&mut self, rules: &TextRules) {
        let mut phrases = std::mem::take(&mut self.phrases);
        for token in phrases.iter_mut().flatten() {
            *token = rules.respelled(token).into_owned();
        }
        *self = phrases.into();
    }

    /// Each token's role in a match. Longer matches go first, and none overlap.
    pub fn roles<'a>(&self, tokens: impl Iterator<Item = &'a str>) -> Vec<Role> {
        let keys: Vec<_> = tokens.map(token_key).collect();
        let mut matches = Vec::new();
        for start in 0..keys.len() {
            let mut prefix = 0;
            for (end, &token) in (start + 1..).zip(&keys[start..]) {
                prefix = pair(prefix, token);
                let Some(&whole) = self.prefixes.get(&prefix) else { break };
                if whole {
                    matches.push(start..end);
                }
            }
        }
        matches.sort_by_key(|tokens| Reverse(tokens.len()));
        let mut roles = vec![Role::Outside; keys.len()];
        for tokens in matches {
            if roles[tokens.clone()].iter().all(|&role| role == Role::Outside) {
                for i in tokens.clone() {
                    roles[i] = Role::at(i == tokens.start, i + 1 == tokens.end);
                }
            }
        }
        roles
    }
}

impl From<Vec<Vec<String>>> for Gazetteer {
    fn from(phrases: Vec<Vec<String>>) -> Self {
        let mut prefixes = FxHashMap::default();
        for phrase in &phrases {
            let mut prefix = 0;
            for (i, token) in phrase.iter().enumerate() {
                prefix = pair(prefix, token_key(token));
                *prefixes.entry(prefix).or_insert(false) |= i + 1 == phrase.len();
            }
        }
        Self { phrases, prefixes }
    }
}

impl From<Gazetteer> for Vec<Vec<String>> {
    fn from(gazetteer: Gazetteer) -> Self {
        gazetteer.phrases
    }
}
