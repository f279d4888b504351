//! Phrases with labels, and where they match in a text.
//!
//! Phrases and texts are cut by the model's tokenizer and folded as for its look-ups. Each token
//! is then written between two bytes that UTF-8 never has, so a match is always of whole tokens.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

use super::constraints::{Constraint, Label};
use super::network::PIECE_TOKENS;
use crate::data::excerpt;
use crate::model::Model;
use crate::text::fold;
use crate::{Error, Result};

/// Far more than any emission, and far from what single precision can hold.
const MAX_WEIGHT: f32 = 10_000.0;
const OPEN: u8 = 0xfe;
const CLOSE: u8 = 0xff;

/// An entry of a dictionary, for [`Tagger::with_dictionary`](crate::Tagger::with_dictionary).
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

    /// Sets its type, which only a model of one type, as in segmentation, can do without. `O`
    /// keeps the phrase out of all spans.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Makes it a bonus and not a rule: this is added to the score of a path that has the span.
    /// It may be negative, and at most 10,000 either way.
    #[must_use]
    pub fn weight(self, weight: f32) -> Self {
        Self { weight: Some(weight), ..self }
    }
}

/// The labels of a phrase, each with its weight unless it is forced.
type Senses = Vec<(Label, Option<f32>)>;

pub(super) struct Dictionary {
    /// The forced phrases and then the weighted, if there are any.
    tiers: Vec<Tier>,
}

struct Tier {
    phrases: AhoCorasick,
    senses: Vec<Senses>,
}

impl Dictionary {
    /// From entries with their lines. `refuse` makes an error about a line.
    pub fn new(
        model: &Model,
        entries: impl Iterator<Item = (usize, Result<Entry>)>,
        refuse: impl Fn(usize, String) -> Error,
    ) -> Result<Self> {
        let set = model.tag_set();
        let mut tiers: [BTreeMap<Vec<u8>, Senses>; 2] = Default::default();
        for (line, entry) in entries {
            let Entry { phrase, label, weight } = entry?;
            let refuse = |fault| refuse(line, format!("the entry {} {fault}", excerpt(&phrase)));
            let label = Label::named(label.trim(), set).map_err(refuse)?;
            let text = phrase.trim();
            let tokens = model.text_rules().tokens(text);
            if !(1..=PIECE_TOKENS).contains(&tokens.len()) {
                return Err(refuse(format!("must have from 1 to {PIECE_TOKENS} tokens")));
            }
            if weight.is_some_and(|weight| !(-MAX_WEIGHT..=MAX_WEIGHT).contains(&weight)) {
                return Err(refuse(format!(
                    "must have a weight from -{MAX_WEIGHT} to {MAX_WEIGHT}"
                )));
            }
            let senses =
                tiers[usize::from(weight.is_some())].entry(mark(text, &tokens).0).or_default();
            match senses.iter().find(|(other, _)| weight.is_none() || *other == label) {
                None => senses.push((label, weight)),
                Some(&same) if same == (label, weight) => {}
                Some((_, Some(other))) => {
                    return Err(refuse(format!("already has the weight {other} for this label")));
                }
                Some((other, None)) => {
                    let (label, other) = (label.name(set), other.name(set));
                    return Err(refuse(format!(
                        "is forced to be both {other:?} and {label:?}; give each a weight"
                    )));
                }
            }
        }
        let tiers = tiers.into_iter().filter(|tier| !tier.is_empty()).map(Tier::new);
        Ok(Self { tiers: tiers.collect::<Result<_>>()? })
    }

    /// Adds its matches among the tokens that `constraints` leave free, and keeps them in order.
    pub fn add_matches(
        &self,
        text: &str,
        tokens: &[Range<usize>],
        constraints: &mut Vec<Constraint>,
    ) {
        let (marked, starts) = mark(text, tokens);
        for Tier { phrases, senses } in &self.tiers {
            let taken = constraints.iter().map(|constraint| constraint.tokens.clone());
            let (mut matches, mut free) = (Vec::new(), 0);
            for taken in taken.chain(std::iter::once(tokens.len()..tokens.len())) {
                let gap =
                    aho_corasick::Input::new(&marked).range(starts[free]..starts[taken.start]);
                for found in phrases.find_iter(gap) {
                    let token_at = |byte| starts.partition_point(|&start| start < byte);
                    let tokens = token_at(found.start())..token_at(found.end());
                    let constraint =
                        |&(label, weight)| Constraint { tokens: tokens.clone(), label, weight };
                    matches.extend(senses[found.pattern()].iter().map(constraint));
                }
                free = taken.end;
            }
            constraints.append(&mut matches);
            constraints.sort_by_key(|constraint| constraint.tokens.start);
        }
    }
}

impl Tier {
    fn new(phrases: BTreeMap<Vec<u8>, Senses>) -> Result<Self> {
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(phrases.keys())
            .map_err(|cause| Error::Input(format!("the dictionary is too large: {cause}")))?;
        Ok(Self { phrases: automaton, senses: phrases.into_values().collect() })
    }
}

/// The tokens between their marks; and where each starts in that, and then the length.
fn mark(text: &str, tokens: &[Range<usize>]) -> (Vec<u8>, Vec<usize>) {
    let mut marked = Vec::with_capacity(text.len() + 2 * tokens.len());
    let mut starts = Vec::with_capacity(tokens.len() + 1);
    for token in tokens {
        starts.push(marked.len());
        marked.push(OPEN);
        marked.extend_from_slice(fold(&text[token.clone()]).as_bytes());
        marked.push(CLOSE);
    }
    starts.push(marked.len());
    (marked, starts)
}
