//! Traditional Chinese characters, looked up as the simplified ones that a model knows.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hanconv::RawDictionary;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

// OpenCC's tables of characters. They are picked at compile time, so that its far larger tables of
// phrases stay out of the binary.
const TRADITIONAL_TO_SIMPLIFIED: &str = RawDictionary::TSCharacters.text();
const TRADITIONAL_TO_REGIONAL: [&str; 2] =
    [RawDictionary::TWVariants.text(), RawDictionary::HKVariants.text()];

/// The quotation marks of traditional text, with those of simplified text.
const QUOTES: [(char, char); 4] = [('「', '“'), ('」', '”'), ('『', '‘'), ('』', '’')];

/// A simplified form for each of some characters. It is stored as one string of pairs, so that a
/// model does not depend on the version of the tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct Simplified(FxHashMap<char, char>);

impl Simplified {
    /// For each character that is not `known`, the first of its simplified forms that is.
    pub fn fit(known: &FxHashSet<char>) -> Self {
        if !known.iter().any(|c| ('\u{4e00}'..='\u{9fff}').contains(c)) {
            return Self::default();
        }
        Self::new(|from| !known.contains(&from), |to| known.contains(&to))
    }

    /// For each traditional character, its first simplified form.
    pub fn all() -> Self {
        // Some regional variants, such as 户 and 温, are simplified forms themselves.
        let forms = rows(TRADITIONAL_TO_SIMPLIFIED).map(|(_, candidates)| candidates[0]);
        let mut all = Self::new(|_| true, |_| true);
        all.keep(&forms.collect());
        all
    }

    fn new(is_source: impl Fn(char) -> bool, is_target: impl Fn(char) -> bool) -> Self {
        let mut forms = FxHashMap::default();
        let mut add = |from: char, candidates: &[char]| {
            if is_source(from)
                && let Some(&to) = candidates.iter().find(|&&to| is_target(to))
            {
                forms.entry(from).or_insert(to);
            }
        };
        let simplified: BTreeMap<char, Vec<char>> = rows(TRADITIONAL_TO_SIMPLIFIED).collect();
        for (&traditional, candidates) in &simplified {
            add(traditional, candidates);
        }
        for (standard, variants) in TRADITIONAL_TO_REGIONAL.into_iter().flat_map(rows) {
            let mut candidates = simplified.get(&standard).cloned().unwrap_or_default();
            candidates.push(standard);
            for variant in variants {
                add(variant, &candidates);
            }
        }
        for (corner, curly) in QUOTES {
            add(corner, &[curly]);
        }
        Self(forms)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the forms that [`fit`](Self::fit) gives for characters that have none yet.
    pub fn extend(&mut self, known: &FxHashSet<char>) {
        for (from, to) in Self::fit(known).0 {
            self.0.entry(from).or_insert(to);
        }
    }

    /// Leaves these characters as they are from now on.
    pub fn keep(&mut self, known: &FxHashSet<char>) {
        self.0.retain(|from, _| !known.contains(from));
    }

    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_empty() || !text.contains(|c| self.0.contains_key(&c)) {
            return text.into();
        }
        text.chars().map(|c| self.0.get(&c).copied().unwrap_or(c)).collect()
    }
}

/// The rows of a table: a character, a tab, and its forms with spaces between them.
fn rows(table: &str) -> impl Iterator<Item = (char, Vec<char>)> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut characters = line.chars().filter(|c| !c.is_whitespace());
        let key = characters.next()?;
        Some((key, characters.collect()))
    })
}

impl From<String> for Simplified {
    fn from(pairs: String) -> Self {
        let from = pairs.chars().step_by(2);
        let to = pairs.chars().skip(1).step_by(2);
        Self(from.zip(to).collect())
    }
}

impl From<Simplified> for String {
    fn from(simplified: Simplified) -> Self {
        let sorted: BTreeMap<char, char> = simplified.0.into_iter().collect();
        sorted.into_iter().flat_map(|(from, to)| [from, to]).collect()
    }
}
