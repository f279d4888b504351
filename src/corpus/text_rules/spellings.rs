//! Which spellings a corpus lets a model look up alike.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::corpus::Corpus;
use crate::corpus::sentence::Sentence;
use crate::tags::Role;
use crate::text::{HALF_WIDTH_MARKS, Spellings, fold, has_vowel_mark};

/// How often a spelling has each type. `None` is outside.
type TypeCounts = BTreeMap<Option<usize>, usize>;

pub(super) fn fit(corpus: &Corpus) -> Spellings {
    let mut spellings =
        Spellings { equivalents: true, drops_vowel_marks: true, ..Spellings::default() };
    let mut distinct = told_apart(corpus, &spellings);
    // If the marks decide the labels of so many tokens, they will of new words too.
    let marked = distinct.iter().filter(|(token, _)| has_vowel_mark(token));
    if 50 * marked.map(|(_, count)| count).sum::<usize>() > corpus.token_count() {
        spellings.drops_vowel_marks = false;
        distinct = told_apart(corpus, &spellings);
    }
    spellings.distinct = distinct.into_keys().collect();
    spellings.ignores_case = LetterCounts::of(corpus).has_one_case();
    spellings.marks = half_width_marks(corpus);
    spellings.list_commas = corpus.sentences().iter().any(|s| s.text().contains('、'));
    spellings
}

/// These rules for a model that is trained further on `corpus`, less what that contradicts.
pub(super) fn grown(old: &Spellings, corpus: &Corpus) -> Spellings {
    let mut spellings = old.clone();
    spellings.distinct.extend(told_apart(corpus, old).into_keys());
    spellings.ignores_case &= !corpus.has_case();
    spellings
}

/// The spellings whose types show that they are other words than their equivalents, with their counts.
fn told_apart(corpus: &Corpus, spellings: &Spellings) -> BTreeMap<String, usize> {
    let usual = |token: &str| fold(&spellings.apply(token)).into_owned();
    let tokens: FxHashSet<&str> = corpus.sentences().iter().flat_map(Sentence::tokens).collect();
    let usual_of: FxHashMap<&str, String> = tokens.into_iter().map(|t| (t, usual(t))).collect();
    let respelled = usual_of.iter().filter(|(token, usual)| fold(token) != **usual);
    let mut groups: FxHashMap<&str, BTreeMap<String, TypeCounts>> =
        respelled.map(|(_, usual)| (usual.as_str(), BTreeMap::new())).collect();
    for sentence in corpus.sentences() {
        for (t, token) in sentence.tokens().enumerate() {
            if let Some(group) = groups.get_mut(&*usual_of[token])
                && let Some(tag) = corpus.tag(sentence, t)
            {
                let kind = (tag.role != Role::Outside).then_some(tag.label);
                *group.entry(fold(token).into_owned()).or_default().entry(kind).or_default() += 1;
            }
        }
    }

    let total = |counts: &TypeCounts| counts.values().sum::<usize>();
    let mut distinct = BTreeMap::new();
    for (usual, group) in &groups {
        // The others are looked up as this one.
        let main = group.get(*usual).or(group.values().max_by_key(|counts| total(counts)));
        let Some(main) = main else { continue };
        for (spelling, counts) in group {
            let differs = |(kind, &count): (&Option<usize>, &usize)| {
                let chance =
                    (*main.get(kind).unwrap_or(&0) as f64 + 0.5) / (total(main) + 1) as f64;
                10 * count >= 9 * total(counts) && chance < 0.5 && chance.powf(count as f64) < 0.01
            };
            if counts.iter().any(differs) {
                distinct.insert(spelling.clone(), total(counts));
            }
        }
    }
    distinct
}

/// The marks that the corpus has in their Chinese form at least ten times as often as in ASCII. Of
/// dots, only those at the end of a sentence count.
fn half_width_marks(corpus: &Corpus) -> BTreeMap<char, char> {
    let mut counts: FxHashMap<char, usize> = FxHashMap::default();
    for sentence in corpus.sentences() {
        for (t, token) in sentence.tokens().enumerate() {
            if let Ok(c) = fold(token).parse::<char>()
                && !c.is_alphanumeric()
                && (c != '.' || t + 1 == sentence.len())
            {
                *counts.entry(c).or_default() += 1;
            }
        }
    }
    let count = |c: char| counts.get(&c).copied().unwrap_or(0);
    HALF_WIDTH_MARKS.into_iter().filter(|&(ascii, mark)| count(mark) > 10 * count(ascii)).collect()
}

#[derive(Default)]
struct LetterCounts {
    all: usize,
    small: usize,
    capitals: usize,
}

impl LetterCounts {
    fn of(corpus: &Corpus) -> Self {
        let mut counts = Self::default();
        for c in corpus.sentences().iter().flat_map(|sentence| sentence.text().chars()) {
            counts.all += usize::from(c.is_alphabetic());
            counts.small += usize::from(c.is_lowercase());
            counts.capitals += usize::from(c.is_uppercase());
        }
        counts
    }

    fn is_of_script_with_case(&self) -> bool {
        2 * (self.small + self.capitals) > self.all
    }

    /// But for a stray letter in 2,000.
    fn has_one_case(&self) -> bool {
        self.is_of_script_with_case() && 2000 * self.small.min(self.capitals) < self.all
    }
}

impl Corpus {
    /// Whether it is mostly in a script that has capitals, and it uses both cases.
    pub(crate) fn has_case(&self) -> bool {
        let letters = LetterCounts::of(self);
        letters.is_of_script_with_case() && !letters.has_one_case()
    }
}
