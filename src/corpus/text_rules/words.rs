//! What the word tokenizer learns from a corpus.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::token_stats::TokenStats;
use crate::corpus::corpus::Corpus;
use crate::corpus::sentence::Sentence;
use crate::text::{
    MAX_WHOLE_TOKEN_BYTES, TokenRules, WordExceptions, WordRules, WordSet, address_length, fold,
    is_clitic, is_elision, is_gap, is_item_number, is_marked_name, is_unspaced, stem_before_clitic,
};

fn tokens(corpus: &Corpus) -> impl Iterator<Item = &str> {
    corpus.sentences().iter().flat_map(Sentence::tokens)
}

/// Each token with the next one of its sentence.
fn pairs(corpus: &Corpus) -> impl Iterator<Item = (&str, &str)> {
    corpus.sentences().iter().flat_map(|s| s.tokens().zip(s.tokens().skip(1)))
}

fn is_word(token: &str) -> bool {
    !token.is_empty() && token.chars().all(char::is_alphabetic)
}

pub(super) fn fit_rules(corpus: &Corpus, stats: &TokenStats) -> WordRules {
    let is_lone_hyphen =
        |&(before, token): &(&str, &str)| token == "-" && before.chars().all(char::is_lowercase);
    let is_compound = |token: &&str| token.contains('-') && token.split('-').all(is_word);
    let lone_hyphens = pairs(corpus).filter(is_lone_hyphen).count();
    let compounds = tokens(corpus).filter(is_compound).count();
    WordRules {
        characters: stats.parts_characters(),
        hyphens: lone_hyphens > compounds,
        abbreviations: abbreviations(corpus),
    }
}

/// The words that have a full stop within a sentence more often than they are seen without one.
fn abbreviations(corpus: &Corpus) -> WordSet {
    let mut balances: BTreeMap<&str, isize> = BTreeMap::new();
    for (token, _) in pairs(corpus) {
        if let Some(stem) = token.strip_suffix('.').filter(|stem| is_word(stem)) {
            *balances.entry(stem).or_default() += 1;
        }
    }
    for token in tokens(corpus) {
        if let Some(balance) = balances.get_mut(token) {
            *balance -= 1;
        }
    }
    balances.retain(|_, balance| *balance > 0);
    balances.into_keys().map(str::to_owned).collect()
}

/// A kind of token stays whole if the corpus has it whole more often than in pieces.
pub(super) fn fit_exceptions(corpus: &Corpus, rules: &TokenRules) -> WordExceptions {
    let mut exceptions = WordExceptions { glued_stops: true, ..WordExceptions::default() };
    // If our own tokenizer cut the corpus, its tokens show nothing new.
    if corpus.rules.as_ref().is_none_or(|own| own.tokens.syllables) {
        let count = |test: &dyn Fn(&str) -> bool| tokens(corpus).filter(|t| test(t)).count();
        let keeps_names = |mark: char| {
            let is_in_pieces = |&(first, name): &(&str, &str)| {
                first.strip_prefix(mark) == Some("") && name.starts_with(char::is_alphabetic)
            };
            count(&|token| is_marked_name(token, mark)) > pairs(corpus).filter(is_in_pieces).count()
        };
        exceptions.mentions = keeps_names('@');
        exceptions.hashtags = keeps_names('#');
        let addresses = count(&is_address);
        exceptions.addresses =
            addresses > count(&|token| matches!(token, "http" | "https" | "www"));
        let with_clitics = count(&|token| stem_before_clitic(token).is_some());
        exceptions.clitics = with_clitics > count(&is_clitic);
    }
    let rules = TokenRules { exceptions: exceptions.clone(), ..rules.clone() };
    exceptions.tokens = whole_tokens(corpus, &rules);
    exceptions
}

fn is_address(token: &str) -> bool {
    token.contains("://") || token.starts_with("www.") || address_length(token) == Some(token.len())
}

/// The `3.` that starts an item of a list stays whole anyway, and says nothing of other places.
fn tokens_after_item_number(sentence: &Sentence) -> impl Iterator<Item = &str> {
    let first = sentence.tokens().next().and_then(|token| token.strip_suffix('.'));
    sentence.tokens().skip(usize::from(first.is_some_and(is_item_number)))
}

/// The tokens that the tokenizer would not give, less those that the corpus has in pieces more often.
fn whole_tokens(corpus: &Corpus, rules: &TokenRules) -> WordSet {
    let mut balances: FxHashMap<String, isize> = FxHashMap::default();
    for token in corpus.sentences().iter().flat_map(tokens_after_item_number) {
        let is_plain = token.chars().all(|c| c.is_alphanumeric() && !is_unspaced(c));
        if !is_plain && token.len() <= MAX_WHOLE_TOKEN_BYTES && !token.contains(is_gap) {
            *balances.entry(fold(token).into_owned()).or_default() += 1;
        }
    }
    // Amid words an abbreviation keeps its full stop, and an ordinal such as `3.` does not.
    balances.retain(|token, _| rules.find(&format!("X {token} x")).len() > 3);

    let mut prefixes = FxHashSet::default();
    for token in balances.keys() {
        prefixes.extend(token.char_indices().skip(1).map(|(end, _)| token[..end].to_owned()));
    }
    let mut joined = String::new();
    for sentence in corpus.sentences() {
        for start in 0..sentence.len() {
            joined.clear();
            joined.push_str(&fold(sentence.token(start)));
            for t in start + 1..sentence.len() {
                if !prefixes.contains(&joined) {
                    break;
                }
                joined.push_str(&fold(sentence.token(t)));
                if let Some(balance) = balances.get_mut(&joined) {
                    *balance -= 1;
                }
            }
        }
    }
    // An elision also splits words, so a tie is not enough for one.
    balances.retain(|token, balance| *balance >= isize::from(is_elision(token)));
    balances.into_keys().collect()
}
