//! An input, cut into sentences that each carry their own constraints and masks.

use std::ops::Range;

use super::constraints::{Constraint, Label, span_across, touching};
use super::dictionary::Dictionary;
use super::input::{Input, TagOptions};
use super::{masks, pins};
use crate::corpus::{Sentence, SplitWords};
use crate::model::Model;
use crate::text::Mask;
use crate::{Error, Result};

/// A sentence of an input.
#[derive(Default)]
pub(super) struct ConstrainedSentence {
    /// The tokens that the model reads. Constraints, masks and paths count these.
    pub tokens: Sentence,
    /// The ready words of the input, if they were split to get those tokens.
    pub words: Option<Box<SplitWords>>,
    /// Where it starts in the input, in bytes and in the model's tokens.
    pub offset: usize,
    pub first_token: usize,
    /// Equal for neighbours that are each other's context.
    pub document: usize,
    pub constraints: Vec<Constraint>,
    pub masks: Vec<(usize, Mask)>,
}

impl ConstrainedSentence {
    /// A sentence of a corpus, in the model's own tokens.
    pub fn unconstrained(sentence: &Sentence) -> Self {
        Self { tokens: sentence.clone(), document: sentence.document(), ..Self::default() }
    }

    /// Ready tokens that are a whole input, with no constraints or masks yet.
    fn of_ready_tokens(sentence: &Sentence, model: &Model) -> Self {
        let rules = model.text_rules();
        let needs_split = model.tag_set().labels_words()
            || (rules.splits_tokens() && sentence.tokens().any(|token| rules.splits(token)));
        if !needs_split {
            return Self { tokens: sentence.clone(), ..Self::default() };
        }
        let words = Box::new(SplitWords::new(sentence, rules));
        Self { tokens: words.characters.clone(), words: Some(words), ..Self::default() }
    }

    /// The number of its ready words, or else of its tokens.
    pub fn input_token_count(&self) -> usize {
        self.words.as_ref().map_or(self.tokens.len(), |words| words.starts.len() - 1)
    }

    /// The bytes of the input that these tokens, one or more, reach over.
    pub fn bytes(&self, tokens: Range<usize>) -> Range<usize> {
        let of_token = |t: usize| match &self.words {
            Some(words) => words.bytes[t].clone(),
            None => self.tokens.range(t),
        };
        self.offset + of_token(tokens.start).start..self.offset + of_token(tokens.end - 1).end
    }
}

/// The sentences of an input. None is empty.
pub(super) fn cut(
    input: &Input,
    model: &Model,
    dictionary: Option<&Dictionary>,
    options: &TagOptions,
) -> Result<Vec<ConstrainedSentence>> {
    let mut sentences = match input.sentence {
        Some(ready) if ready.is_empty() => Vec::new(),
        Some(ready) => vec![ConstrainedSentence::of_ready_tokens(ready, model)],
        None => cut_raw_text(input.text(), model, options.split),
    };
    if !sentences.is_empty() {
        model.check_columns(input.sentence).map_err(Error::input)?;
    }
    options.check(sentences.iter().map(|sentence| sentence.tokens.len()).sum())?;

    if !input.pins.is_empty() || dictionary.is_some() {
        let mut tokens = Vec::new();
        for sentence in &sentences {
            tokens.extend((0..sentence.tokens.len()).map(|t| sentence.bytes(t..t + 1)));
        }
        let words = sentences.first().and_then(|sentence| sentence.words.as_deref());
        let constraints = find_constraints(input, &tokens, words, model, dictionary)?;
        sentences = share_out(&constraints, sentences, input.text(), &tokens);
    }
    for sentence in &mut sentences {
        let masks = match &sentence.words {
            Some(words) => masks::of_ready_words(words, model),
            None => masks::of_text(&sentence.tokens, model, input.sentence.is_none()),
        };
        sentence.masks = masks::overridden(masks, &sentence.constraints);
    }
    Ok(sentences)
}

fn cut_raw_text(text: &str, model: &Model, split: bool) -> Vec<ConstrainedSentence> {
    let mut sentences = Vec::with_capacity(1);
    let mut first_token = 0;
    for (offset, tokens) in model.text_rules().cut(text, split) {
        let length = tokens.len();
        sentences.push(ConstrainedSentence { tokens, offset, first_token, ..Default::default() });
        first_token += length;
    }
    sentences
}

/// The pins and the dictionary's matches in a whole input, whose tokens have these bytes. If it
/// came in `words`, each is made of whole words.
fn find_constraints(
    input: &Input,
    tokens: &[Range<usize>],
    words: Option<&SplitWords>,
    model: &Model,
    dictionary: Option<&Dictionary>,
) -> Result<Vec<Constraint>> {
    let set = model.tag_set();
    let mut constraints;
    if let (Some(words), Some(ready)) = (words, input.sentence) {
        let word_bytes: Vec<_> = (0..ready.len()).map(|w| ready.range(w)).collect();
        constraints = pins::resolve(&input.pins, input.text(), &word_bytes, set)?;
        for constraint in &mut constraints {
            constraint.tokens = words.characters_of(constraint.tokens.clone());
        }
    } else {
        constraints = pins::resolve(&input.pins, input.text(), tokens, set)?;
    }
    if let Some(dictionary) = dictionary {
        let is_edge = |t| words.is_none_or(|words| words.starts.binary_search(&t).is_ok());
        dictionary.add_matches(input.text(), tokens, is_edge, &mut constraints);
    }
    Ok(match words {
        Some(words) if set.labels_words() => one_a_word(&constraints, words),
        _ => constraints,
    })
}

/// Gives the label of each constraint to each of its words, which stay apart.
fn one_a_word(constraints: &[Constraint], words: &SplitWords) -> Vec<Constraint> {
    let mut split = Vec::with_capacity(constraints.len());
    for constraint in constraints.iter().filter(|constraint| constraint.label != Label::AnyWord) {
        for w in words.words_of(constraint.tokens.clone()) {
            let tokens = words.characters_of(w..w + 1);
            let share = tokens.len() as f32 / constraint.tokens.len() as f32;
            let weight = constraint.weight.map(|weight| weight * share);
            split.push(Constraint { tokens, weight, label: constraint.label });
        }
    }
    split.sort_by_key(|constraint| constraint.tokens.start);
    split
}

/// Gives each sentence its constraints. Sentences that a span reaches across become one.
fn share_out(
    constraints: &[Constraint],
    sentences: Vec<ConstrainedSentence>,
    text: &str,
    tokens: &[Range<usize>],
) -> Vec<ConstrainedSentence> {
    let mut joined = Vec::with_capacity(sentences.len());
    let mut sentences = sentences.into_iter().peekable();
    while let Some(mut sentence) = sentences.next() {
        let mut own = sentence.first_token..sentence.first_token + sentence.tokens.len();
        while let Some(next) = sentences.next_if(|_| span_across(constraints, own.end).is_some()) {
            own.end += next.tokens.len();
        }
        if own.len() > sentence.tokens.len() {
            sentence.tokens = Sentence::from_ranges(text, &tokens[own.clone()]);
        }
        let local = |t: usize| t.clamp(own.start, own.end) - own.start;
        for constraint in touching(constraints, &own) {
            let tokens = local(constraint.tokens.start)..local(constraint.tokens.end);
            sentence.constraints.push(Constraint { tokens, ..*constraint });
        }
        joined.push(sentence);
    }
    joined
}
