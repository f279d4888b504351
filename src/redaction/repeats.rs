//! The other places of a name that was found once.
//!
//! Texts are compared word by word, or character by character where there are no spaces, so that
//! `Ada` is in `ada's` and not in `Canada`. Case, width and white space make no difference.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use crate::text::{fold, fold_char, is_gap, is_unspaced};

/// A longer span is no name. The limit keeps the search linear.
const MAX_NAME_WORDS: usize = 32;
/// A shorter number comes by chance.
const MIN_DIGITS: usize = 4;

/// What corpora call the type of people.
const PERSON_TYPES: [&str; 6] = ["PER", "PERS", "PERSON", "NAME", "PATIENT", "人名"];

/// Words that are far more often not a name.
const COMMON: &str = "\
    all and any are but can for had has her him his how its may new not now one our out she the \
    two was who why you also been from have here into just more most much only over said some \
    than that them then they this very well were what when will with your about after could \
    other their there these which would das del der des die les los que und une van von \
    一个 不是 他们 今天 什么 可以 因为 已经 我们 所以 没有 现在 自己 这个";

/// A trie of names, by the hashes of their words.
#[derive(Default)]
pub(super) struct Names<'a> {
    /// From a node and a word to the next node. The root is 0.
    steps: FxHashMap<(usize, u64), usize>,
    /// By node, the name that ends there.
    names: FxHashMap<usize, Name<'a>>,
}

#[derive(Clone, Copy)]
struct Name<'a> {
    label: &'a str,
    /// As `US` and `Will` do, which in lower case are other words.
    needs_capital: bool,
}

impl<'a> Names<'a> {
    /// Adds a name. A person comes again by one word of it, so each of those is added too.
    pub fn add(&mut self, name: &str, label: &'a str) {
        self.add_whole(name, label);
        if PERSON_TYPES.iter().any(|kind| kind.eq_ignore_ascii_case(label)) {
            let parts = name.split(|c| is_gap(c) || matches!(c, '·' | '・' | ','));
            let parts = parts.filter(|part| part.len() < name.len() && !part.ends_with('.'));
            parts.for_each(|part| self.add_whole(part, label));
        }
    }

    /// Leaves it out if it is so short or common that hiding it would blank the text.
    fn add_whole(&mut self, name: &str, label: &'a str) {
        let words = words(name);
        let letters = name.chars().filter(|c| c.is_alphabetic()).count();
        let digits = name.chars().filter(|c| c.is_numeric()).count();
        let is_long_enough = if letters == 0 { digits >= MIN_DIGITS } else { letters + digits > 1 };
        let has_case = name.contains(|c: char| c.is_lowercase() || c.is_uppercase());
        let is_common = COMMON.split(' ').any(|word| word.eq_ignore_ascii_case(name));
        if !is_long_enough || words.len() > MAX_NAME_WORDS || (is_common && !has_case) {
            return;
        }
        let is_one_word = words.len() == 1;
        let mut node = 0;
        for (_, hash) in words {
            let new = self.steps.len() + 1;
            node = *self.steps.entry((node, hash)).or_insert(new);
        }
        let needs_capital = is_common || (has_case && digits == 0 && letters == 2 && is_one_word);
        self.names.entry(node).or_insert(Name { label, needs_capital });
    }

    /// The bytes and the type of each place in `text` that has one of them. They may overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &'a str)> {
        let words = if self.names.is_empty() { Vec::new() } else { words(text) };
        let mut found = Vec::new();
        for (first, (start, _)) in words.iter().enumerate() {
            let has_capital = text[start.clone()].starts_with(char::is_uppercase);
            let mut node = 0;
            for (end, hash) in &words[first..] {
                let Some(&next) = self.steps.get(&(node, *hash)) else { break };
                node = next;
                let name = self.names.get(&node).filter(|name| has_capital || !name.needs_capital);
                found.extend(name.map(|name| (start.start..end.end, name.label)));
            }
        }
        found
    }
}

/// The bytes and the hash of each run of letters, each run of digits, and each other character.
fn words(text: &str) -> Vec<(Range<usize>, u64)> {
    // A Korean name has its particle written on to it.
    let is_letter =
        |c: char| c.is_alphabetic() && !is_unspaced(fold_char(c)) && !('가'..='힣').contains(&c);
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut before = ' ';
    for (at, c) in text.char_indices().filter(|&(_, c)| !is_gap(c)) {
        let is_mark = unicode_normalization::char::is_combining_mark(c);
        let continues = is_mark
            || (is_letter(c) && is_letter(before))
            || (c.is_numeric() && before.is_numeric());
        match ranges.last_mut() {
            Some(word) if continues && word.end == at => word.end += c.len_utf8(),
            _ => ranges.push(at..at + c.len_utf8()),
        }
        before = if is_mark { before } else { c };
    }
    let with_hash = |range: Range<usize>| {
        let mut hasher = FxHasher::default();
        // By way of capitals, `ß` meets `SS`, and `ς` meets `σ`.
        let word = fold(&text[range.clone()]);
        for c in word.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase) {
            hasher.write_u32(c.into());
        }
        (range, hasher.finish())
    };
    ranges.into_iter().map(with_hash).collect()
}
