//! Phrases with labels, and where they match in a text.
//!
//! Phrases and texts are cut by the model's tokenizer and folded as for its look-ups, so a match is
//! always of whole tokens.

use std::ops::Range;

use super::constraints::{Constraint, FRAGMENT_TOKENS, Label};
use super::phrase_table::{FoldedTokens, PhraseLabel, PhraseTable};
use crate::model::Model;
use crate::text::Simplified;
use crate::wording::excerpt;

/// Far more than any emission, and far from what single precision can hold.
const MAX_WEIGHT: f32 = 10_000.0;

/// An entry of a dictionary, for [`Tagger::with_dictionary`](crate::Tagger::with_dictionary).
///
/// # Example
///
/// ```
/// use bilstm_crf::Entry;
///
/// let forced = Entry::new("Blue Harbour").label("ORG");
/// let favoured = Entry::new("Oslo").label("LOC").weight(2.0);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    phrase: String,
    label: String,
    weight: Option<f32>,
}

impl Entry {
    /// A phrase that is forced to be one span wherever it matches.
    pub fn new(phrase: impl Into<String>) -> Self {
        Self { phrase: phrase.into(), label: String::new(), weight: None }
    }

    /// Sets its type, which only a model of one type, or one that finds words, can do without. `O`
    /// keeps the phrase out of all spans.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Makes it a bonus and not a rule. The phrase's tokens share it, so a path that has the span
    /// gains all of it, and one that agrees in part gains a part. It may be negative, and at most
    /// 10,000 either way.
    #[must_use]
    pub fn weight(self, weight: f32) -> Self {
        Self { weight: Some(weight), ..self }
    }
}

pub(super) struct Dictionary {
    forced: PhraseTable,
    weighted: PhraseTable,
    /// All of the table, as a dictionary is mostly for what training never saw.
    simplified: Simplified,
    /// Room for the phrase that is being added.
    phrase: FoldedTokens,
}

impl Dictionary {
    pub fn new(model: &Model) -> Self {
        let simplifies = model.text_rules().simplifies();
        Self {
            forced: PhraseTable::default(),
            weighted: PhraseTable::default(),
            simplified: if simplifies { Simplified::all() } else { Simplified::default() },
            phrase: FoldedTokens::default(),
        }
    }

    /// Adds an entry, or says why it cannot.
    pub fn add(&mut self, entry: &Entry, model: &Model) -> Result<(), String> {
        self.try_add(entry, model)
            .map_err(|fault| format!("the entry {} {fault}", excerpt(&entry.phrase)))
    }

    fn try_add(&mut self, entry: &Entry, model: &Model) -> Result<(), String> {
        let set = model.tag_set();
        let labelled =
            PhraseLabel { label: Label::named(entry.label.trim(), set)?, weight: entry.weight };
        let text = entry.phrase.trim();
        let tokens = model.text_rules().tokens(text);
        if !(1..=FRAGMENT_TOKENS).contains(&tokens.len()) {
            return Err(format!("must have from 1 to {FRAGMENT_TOKENS} tokens"));
        }
        if labelled.weight.is_some_and(|weight| !(-MAX_WEIGHT..=MAX_WEIGHT).contains(&weight)) {
            return Err(format!("must have a weight from -{MAX_WEIGHT} to {MAX_WEIGHT}"));
        }
        self.phrase.set(text, &tokens, &self.simplified);
        let table = if labelled.weight.is_some() { &mut self.weighted } else { &mut self.forced };
        let is_rival =
            |other: &PhraseLabel| labelled.weight.is_none() || other.label == labelled.label;
        let rival = table.labels(&self.phrase).find(is_rival);
        match rival {
            None => table.insert(&self.phrase, labelled),
            Some(same) if same == labelled => Ok(()),
            // A bare word, and the same word with its label, agree.
            Some(PhraseLabel { label: Label::AnyWord, weight: None }) => {
                table.insert(&self.phrase, labelled)
            }
            Some(PhraseLabel { weight: None, .. }) if labelled.label == Label::AnyWord => Ok(()),
            Some(PhraseLabel { weight: Some(other), .. }) => {
                Err(format!("already has the weight {other} for this label"))
            }
            Some(PhraseLabel { label: other, .. }) => Err(format!(
                "is forced to be both {:?} and {:?}; give each a weight",
                other.name(set),
                labelled.label.name(set)
            )),
        }
    }

    /// Adds its matches among the tokens that `constraints` leave free, and keeps them in order.
    /// Forced phrases go first. A match starts and ends only where `is_edge`.
    pub fn add_matches(
        &self,
        text: &str,
        tokens: &[Range<usize>],
        is_edge: impl Fn(usize) -> bool,
        constraints: &mut Vec<Constraint>,
    ) {
        let mut folded = FoldedTokens::default();
        folded.set(text, tokens, &self.simplified);
        for table in [&self.forced, &self.weighted].into_iter().filter(|table| !table.is_empty()) {
            let mut matches = Vec::new();
            for free in free_ranges(constraints, tokens.len()) {
                for (tokens, labelled) in table.find(&folded, free, &is_edge) {
                    matches.push(Constraint {
                        tokens,
                        label: labelled.label,
                        weight: labelled.weight,
                    });
                }
            }
            constraints.append(&mut matches);
            constraints.sort_by_key(|constraint| constraint.tokens.start);
        }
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
