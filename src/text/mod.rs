//! The one way from raw text to sentences of tokens.

mod census;
mod characters;
mod split;
pub(crate) mod tokenizer;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use census::Census;
use characters::is_latin;
pub(crate) use characters::{fold, is_gap, is_unspaced};
pub(crate) use split::{is_chinese_closer, is_chinese_stop};

use crate::data::{Corpus, Sentence, Tokenizer};

/// How a model cuts text: as its training data was cut.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TextRules {
    tokenizer: Tokenizer,
    /// By character: whether white space is a token.
    spaces: bool,
    /// By character: whether a run of Latin letters and digits is one token.
    runs: bool,
    /// By word: whether each character of a script such as Chinese is a token.
    characters: bool,
    /// By word: whether a hyphen between letters is a token.
    hyphens: bool,
    /// By word: those that keep their full stop, beyond the common English ones.
    abbreviations: BTreeSet<String>,
}

impl TextRules {
    pub fn new(tokenizer: Tokenizer) -> Self {
        Self {
            tokenizer,
            spaces: false,
            runs: false,
            characters: false,
            hyphens: false,
            abbreviations: BTreeSet::new(),
        }
    }

    /// The rules that come nearest to the tokens of `corpus`.
    pub fn fit(corpus: &Corpus, tokenizer: Option<Tokenizer>) -> Self {
        if let Some(rules) = &corpus.rules
            && tokenizer.is_none_or(|tokenizer| tokenizer == rules.tokenizer)
        {
            return rules.clone();
        }
        let census = Census::of(corpus);
        let mut rules = Self::new(tokenizer.unwrap_or(census.tokenizer()));
        match rules.tokenizer {
            Tokenizer::Char => {
                (rules.spaces, rules.runs) = (census.has_spaces(), census.has_runs())
            }
            Tokenizer::Word => {
                rules.characters = census.parts_characters();
                rules.learn_words(corpus);
            }
        }
        rules
    }

    /// The rules for texts that come without tokens: by character if a fifth of their words and
    /// characters are of a script that has no spaces. Hyphens part words, so that a span can be
    /// the `Oslo` of `Oslo-based`.
    pub(crate) fn for_texts<'a>(
        texts: impl Iterator<Item = &'a str>,
        tokenizer: Option<Tokenizer>,
    ) -> Self {
        let (mut characters, mut words) = (0, 0);
        for text in texts {
            characters += text.chars().filter(|&c| is_unspaced(c)).count();
            let parts = text.split(|c: char| is_unspaced(c) || !c.is_alphabetic());
            words += parts.filter(|part| !part.is_empty()).count();
        }
        let guess = if 4 * characters > words { Tokenizer::Char } else { Tokenizer::Word };
        Self { characters: true, hyphens: true, ..Self::new(tokenizer.unwrap_or(guess)) }
    }

    fn learn_words(&mut self, corpus: &Corpus) {
        let tokens = || corpus.sentences().iter().flat_map(Sentence::tokens);
        let is_word = |token: &str| !token.is_empty() && token.chars().all(char::is_alphabetic);
        let is_compound = |token: &&str| token.contains('-') && token.split('-').all(is_word);
        let (mut apart, mut stems) = (0, BTreeMap::new());
        for sentence in corpus.sentences() {
            for i in 1..sentence.len() {
                let (before, token) = (sentence.token(i - 1), sentence.token(i));
                apart += usize::from(token == "-" && before.chars().all(char::is_lowercase));
                if let Some(stem) = before.strip_suffix('.').filter(|stem| is_word(stem)) {
                    *stems.entry(stem).or_insert(0_isize) += 1;
                }
            }
        }
        self.hyphens = apart > tokens().filter(is_compound).count();
        // A word that is more often seen without a full stop does not own one.
        for token in tokens() {
            stems.entry(token).and_modify(|balance| *balance -= 1);
        }
        let owners = stems.into_iter().filter(|&(_, balance)| balance > 0);
        self.abbreviations = owners.map(|(stem, _)| stem.to_owned()).collect();
    }

    pub fn tokenizer(&self) -> Tokenizer {
        self.tokenizer
    }

    /// The sentences of `line`, each after its byte offset in the line. Unless `split` is set there
    /// is only one; a line with no tokens has none.
    pub fn cut(&self, line: &str, split: bool) -> Vec<(usize, Sentence)> {
        let tokens = self.tokens(line);
        let ends = if split { self.sentence_ends(line, &tokens) } else { vec![tokens.len()] };
        let mut start = 0;
        let parts = ends.into_iter().map(|end| &tokens[std::mem::replace(&mut start, end)..end]);
        let parts = parts.filter(|tokens| !tokens.is_empty());
        parts.map(|tokens| (tokens[0].start, Sentence::from_ranges(line, tokens))).collect()
    }

    /// The byte ranges of the tokens of `text`.
    pub fn tokens(&self, text: &str) -> Vec<Range<usize>> {
        match self.tokenizer {
            Tokenizer::Word => words::tokens(text, self),
            Tokenizer::Char => self.by_character(text),
        }
    }

    fn by_character(&self, text: &str) -> Vec<Range<usize>> {
        let mut tokens: Vec<Range<usize>> = Vec::with_capacity(text.len() / 3);
        let mut in_run = false;
        for (at, c) in text.char_indices() {
            let after_run = std::mem::replace(&mut in_run, self.runs && is_latin(c));
            match tokens.last_mut() {
                Some(last) if after_run && in_run => last.end = at + c.len_utf8(),
                _ if is_gap(c) && !(self.spaces && c.is_whitespace()) => {}
                _ => tokens.push(at..at + c.len_utf8()),
            }
        }
        tokens
    }

    /// For each sentence of `text`, the index after its last token.
    pub(crate) fn sentence_ends(&self, text: &str, tokens: &[Range<usize>]) -> Vec<usize> {
        split::sentence_ends(text, tokens, self.tokenizer)
    }
}
