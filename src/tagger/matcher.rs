//! Dictionaries and patterns, made ready, and where they match in a text.
//!
//! Phrases and texts are cut by the model's tokenizer and folded as for its look-ups, so a match is
//! always of whole tokens. That of a pattern is widened to them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::constraints::{Constraint, FRAGMENT_TOKENS, Label};
use super::pattern::Pattern;
use super::phrase_table::{FoldedTokens, PhraseLabel, PhraseTable};
use crate::corpus::Sentence;
use crate::error::Error;
use crate::model::{Entry, Matches, Rule};
use crate::tags::{MAX_TAGS, Span, TagSet, Task};
use crate::text::{Simplified, TextRules, is_gap};
use crate::wording::excerpt;

/// Far more than any emission, and far from what single precision can hold.
const MAX_WEIGHT: f32 = 10_000.0;
/// Each is a pass over the text.
const MAX_PATTERNS: usize = 256;

/// The rules of a model.
pub(crate) struct Matcher {
    /// The model's tags, with the labels that only the rules have as more types.
    pub set: TagSet,
    /// Each pair has the phrases that must have their case, and those that may have any.
    forced: [PhraseTable; 2],
    weighted: [PhraseTable; 2],
    gap_filling: [PhraseTable; 2],
    /// The later rules first.
    patterns: Vec<(Pattern, Label)>,
    /// They say which spellings of a phrase match.
    text_rules: TextRules,
}

/// The model's tags, with the labels that only these rules have as more types.
pub(super) fn tag_set_with(own: &TagSet, rules: &[Rule]) -> Result<TagSet, Error> {
    let mut set = own.clone();
    for label in rules.iter().flat_map(Rule::labels) {
        let is_name =
            !label.is_empty() && !label.contains(|c: char| c.is_whitespace() || is_gap(c));
        if is_name && set.task() == Task::Spans && Label::find(label, &set).is_none() {
            if set.types().len() - own.types().len() == MAX_TAGS {
                return Err(Error::input(format!(
                    "the rules have more than {MAX_TAGS} labels of their own, such as {}; does \
                     each line have the phrase first?",
                    excerpt(label)
                )));
            }
            set.add_untagged_type(label);
        }
    }
    Ok(set)
}

impl Matcher {
    /// Where two rules have the same phrase, the later one counts. Each label must be in `set`.
    pub fn new(rules: &[Rule], text_rules: &TextRules, set: TagSet) -> Result<Self, Error> {
        let simplifies = text_rules.simplifies() && !rules.is_empty();
        let mut text_rules = text_rules.clone();
        // All of the table, as a dictionary is mostly for what training never saw.
        text_rules.simplified_forms =
            if simplifies { Simplified::all() } else { Simplified::default() };
        // Each rule says that for itself.
        text_rules.spellings.ignores_case = false;
        let mut matcher = Self {
            set,
            forced: Default::default(),
            weighted: Default::default(),
            gap_filling: Default::default(),
            patterns: Vec::new(),
            text_rules,
        };
        let mut phrase = FoldedTokens::default();
        for (number, rule) in rules.iter().enumerate().rev() {
            match &rule.matches {
                Matches::Pattern { label, regex } => {
                    let refuse =
                        |fault| Error::input(format!("the pattern {} {fault}", excerpt(regex)));
                    matcher.add_pattern(label, regex, rule.ignores_case).map_err(refuse)?;
                }
                Matches::Dictionary { name, entries } => {
                    for entry in entries.iter() {
                        let added = matcher.add_entry(entry, number, rule, &mut phrase);
                        added.map_err(|fault| {
                            let message = format!("the entry {} {fault}", excerpt(&entry.phrase));
                            match entry.line {
                                Some(line) => Error::data(name, line as usize, message),
                                None => Error::input(message),
                            }
                        })?;
                    }
                }
            }
        }
        Ok(matcher)
    }

    pub fn is_empty(&self) -> bool {
        let mut tables = self.forced.iter().chain(&self.weighted).chain(&self.gap_filling);
        self.patterns.is_empty() && tables.all(PhraseTable::is_empty)
    }

    fn add_pattern(&mut self, label: &str, regex: &str, ignores_case: bool) -> Result<(), String> {
        if self.patterns.len() == MAX_PATTERNS {
            return Err(format!("is past the limit of {MAX_PATTERNS} patterns"));
        }
        let label = Label::named(label.trim(), &self.set)?;
        self.patterns.push((Pattern::new(regex, ignores_case)?, label));
        Ok(())
    }

    /// Adds an entry of the rule with this number. `phrase` is room to fold it in.
    fn add_entry(
        &mut self,
        entry: &Entry,
        number: usize,
        rule: &Rule,
        phrase: &mut FoldedTokens,
    ) -> Result<(), String> {
        let set = &self.set;
        let label = Label::named(entry.label.trim(), set)?;
        let new = PhraseLabel { label, weight: entry.weight, rule: number as u32 };
        let text = entry.phrase.trim();
        let tokens = self.text_rules.tokens(text);
        if !(1..=FRAGMENT_TOKENS).contains(&tokens.len()) {
            return Err(format!("must have from 1 to {FRAGMENT_TOKENS} tokens"));
        }
        if new.weight.is_some_and(|weight| !(-MAX_WEIGHT..=MAX_WEIGHT).contains(&weight)) {
            return Err(format!("must have a weight from -{MAX_WEIGHT} to {MAX_WEIGHT}"));
        }
        if new.weight.is_some() && label.is_untagged(set) {
            return Err(format!("cannot have a weight, as the model lacks {:?}", label.name(set)));
        }

        let ignores_case = rule.ignores_case;
        phrase.set(text, &tokens, &self.text_rules, ignores_case);
        let tables = match new.weight {
            _ if rule.fills_gaps => &mut self.gap_filling,
            Some(_) => &mut self.weighted,
            None => &mut self.forced,
        };
        let table = &mut tables[usize::from(ignores_case)];
        let is_rival = |other: &PhraseLabel| new.weight.is_none() || other.label == new.label;
        let rival = table.labels(phrase).find(is_rival);
        match rival {
            None => table.insert(phrase, new),
            Some(other) if other == new || other.rule > new.rule || rule.fills_gaps => Ok(()),
            // A bare word, and the same word with its label, agree.
            Some(PhraseLabel { label: Label::AnyWord, weight: None, .. }) => {
                table.insert(phrase, new)
            }
            Some(PhraseLabel { weight: None, .. }) if label == Label::AnyWord => Ok(()),
            Some(PhraseLabel { weight: Some(other), .. }) => {
                Err(format!("already has the weight {other} for this label"))
            }
            Some(PhraseLabel { label: other, .. }) => Err(format!(
                "is forced to be both {:?} and {:?}; give each a weight",
                other.name(set),
                label.name(set)
            )),
        }
    }

    /// Adds its matches among the tokens that `constraints` leave free, and keeps them in order.
    /// Forced phrases and patterns go before weighted phrases, then the leftmost, and then the
    /// longest. A match starts and ends only where `is_edge`.
    pub(super) fn add_matches(
        &self,
        text: &str,
        tokens: &[Range<usize>],
        is_edge: impl Fn(usize) -> bool,
        constraints: &mut Vec<Constraint>,
    ) {
        let by_pattern = self.pattern_matches(text, tokens, &is_edge);
        for (tables, by_pattern) in [(&self.forced, by_pattern), (&self.weighted, <_>::default())] {
            let free = free_ranges(constraints, tokens.len());
            constraints.extend(self.matches(tables, &by_pattern, (text, tokens), &is_edge, free));
            constraints.sort_by_key(|constraint| constraint.tokens.start);
        }
    }

    /// The matches of the phrases that fill gaps, among the tokens that no forced constraint has.
    pub(super) fn fillers(
        &self,
        text: &str,
        tokens: &[Range<usize>],
        is_edge: impl Fn(usize) -> bool,
        constraints: &[Constraint],
    ) -> Vec<Span> {
        let forced = Vec::from_iter(constraints.iter().filter(|own| own.weight.is_none()).cloned());
        let free = free_ranges(&forced, tokens.len());
        let found = self.matches(&self.gap_filling, &<_>::default(), (text, tokens), is_edge, free);
        found.iter().filter_map(Constraint::forced_span).collect()
    }

    /// The same for a sentence in the model's own tokens.
    pub fn fillers_in(&self, sentence: &Sentence) -> Vec<Span> {
        let tokens = Vec::from_iter((0..sentence.len()).map(|t| sentence.range(t)));
        self.fillers(sentence.text(), &tokens, |_| true, &[])
    }

    /// The leftmost and longest matches of these tables and patterns, within the `free` tokens.
    fn matches(
        &self,
        tables: &[PhraseTable; 2],
        by_pattern: &FxHashMap<usize, (usize, Label)>,
        (text, tokens): (&str, &[Range<usize>]),
        is_edge: impl Fn(usize) -> bool,
        free: Vec<Range<usize>>,
    ) -> Vec<Constraint> {
        let in_use = tables.iter().zip([false, true]).filter(|(table, _)| !table.is_empty());
        let in_use = Vec::from_iter(in_use.map(|(table, ignores_case)| {
            let mut folded = FoldedTokens::default();
            folded.set(text, tokens, &self.text_rules, ignores_case);
            (table, folded)
        }));
        let longest = |free: Range<usize>| {
            let phrases =
                in_use.iter().filter_map(|(t, text)| t.find(text, free.clone(), &is_edge));
            let phrase = phrases.max_by_key(|(end, labels)| (*end, labels[0].rule));
            // A pin may have taken the end of a pattern's match.
            let pattern = by_pattern.get(&free.start).map(|&(end, label)| {
                (end.min(free.end), vec![PhraseLabel { label, weight: None, rule: 0 }])
            });
            // Of two that tie, this gives the last.
            pattern.into_iter().chain(phrase).max_by_key(|(end, _)| *end)
        };
        let mut matches = Vec::new();
        if in_use.is_empty() && by_pattern.is_empty() {
            return matches;
        }
        for Range { mut start, end: free_end } in free {
            while start < free_end {
                let (end, labels) = longest(start..free_end).unwrap_or((start + 1, Vec::new()));
                for PhraseLabel { label, weight, .. } in labels {
                    matches.push(Constraint { tokens: start..end, label, weight });
                }
                start = end;
            }
        }
        matches
    }

    /// By its first token, the end and the label of the longest match of any pattern.
    fn pattern_matches(
        &self,
        text: &str,
        tokens: &[Range<usize>],
        is_edge: impl Fn(usize) -> bool,
    ) -> FxHashMap<usize, (usize, Label)> {
        let mut matches = FxHashMap::default();
        for (pattern, label) in &self.patterns {
            let mut widened: Vec<Range<usize>> = Vec::new();
            for bytes in pattern.find(text) {
                let start = tokens.partition_point(|token| token.end <= bytes.start);
                let end = tokens.partition_point(|token| token.start < bytes.end);
                if start >= end || widened.last().is_some_and(|last| end <= last.end) {
                    continue;
                }
                let start = (1..=start).rfind(|&t| is_edge(t)).unwrap_or(0);
                let end = (end..tokens.len()).find(|&t| is_edge(t)).unwrap_or(tokens.len());
                // Two matches may share a token.
                match widened.last_mut() {
                    Some(last) if start < last.end => last.end = end,
                    _ => widened.push(start..end),
                }
            }
            for Range { start, end } in widened {
                let end = end.min(start + FRAGMENT_TOKENS);
                let longest = matches.entry(start).or_insert((end, *label));
                if end > longest.0 {
                    *longest = (end, *label);
                }
            }
        }
        matches
    }
}

/// The runs of the first `length` tokens that no constraint has.
fn free_ranges(constraints: &[Constraint], length: usize) -> Vec<Range<usize>> {
    let mut free = Vec::new();
    let mut start = 0;
    for constraint in constraints {
        free.push(start..constraint.tokens.start.max(start));
        start = constraint.tokens.end;
    }
    free.push(start..length);
    free
}
