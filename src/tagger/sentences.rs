//! An input, cut into sentences that each carry their own constraints and masks.

use std::ops::Range;

use super::constraints::{Constraint, Label, span_across, touching};
use super::input::{Input, TagOptions};
use super::matcher::Matcher;
use super::{masks, pins};
use crate::corpus::Sentence;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::tags::Span;
use crate::text::{Alignment, Mask};

/// A sentence of an input.
#[derive(Clone, Default)]
pub(super) struct ConstrainedSentence {
    /// The tokens that the model reads. Constraints, masks and paths count these.
    pub tokens: Sentence,
    /// How they make up the ready tokens of the input, if it has any.
    pub alignment: Alignment,
    /// Where it starts in the input, in bytes and in the model's tokens.
    pub offset: usize,
    pub first_token: usize,
    /// Equal for neighbours that are each other's context.
    pub document: usize,
    pub constraints: Vec<Constraint>,
    /// The pinned spans that lie within others, by their start.
    pub inner_pins: Vec<Constraint>,
    /// The phrases that count where the model finds nothing, in order.
    pub fillers: Vec<Span>,
    pub masks: Vec<(usize, Mask)>,
}

impl ConstrainedSentence {
    /// A sentence of a corpus, in the model's own tokens.
    pub fn unconstrained(sentence: &Sentence) -> Self {
        Self { tokens: sentence.clone(), document: sentence.document(), ..Self::default() }
    }

    /// The bytes of the input that these tokens, one or more, reach over.
    pub fn bytes(&self, tokens: Range<usize>) -> Range<usize> {
        let of_token = |t: usize| self.alignment.bytes(t).unwrap_or_else(|| self.tokens.range(t));
        self.offset + of_token(tokens.start).start..self.offset + of_token(tokens.end - 1).end
    }
}

/// The sentences of an input, with no constraints or masks. None is empty.
pub(super) fn cut(input: &Input, model: &Model, split: bool) -> Result<Vec<ConstrainedSentence>> {
    let sentences = match input.sentence {
        Some(ready) if ready.is_empty() => Vec::new(),
        Some(ready) => {
            let (tokens, alignment) = model.text_rules().align(ready);
            vec![ConstrainedSentence { tokens, alignment, ..Default::default() }]
        }
        None => cut_raw_text(input.text(), model, split),
    };
    if !sentences.is_empty() {
        model.check_columns(input.sentence).map_err(Error::input)?;
    }
    Ok(sentences)
}

/// The same, ready to be decoded.
pub(super) fn prepare(
    input: &Input,
    model: &Model,
    matcher: &Matcher,
    options: &TagOptions,
) -> Result<Vec<ConstrainedSentence>> {
    let sentences = cut(input, model, options.split)?;
    options.check(sentences.iter().map(|sentence| sentence.tokens.len()).sum())?;
    if options.nbest > 0 && model.levels() > 1 {
        return Err(Error::input(
            "n-best readings are not for a nested model, whose levels each have their own",
        ));
    }
    let mut sentences = constrain(sentences, input, matcher)?;
    for sentence in &mut sentences {
        let is_raw = input.sentence.is_none();
        let mut masks = masks::find(&sentence.tokens, &sentence.alignment, model, is_raw);
        if is_raw && !options.split {
            model.text_rules().add_partings(&sentence.tokens, &mut masks);
        }
        let masks = sentence.inner_pins.chunks(1).fold(masks, masks::overridden);
        sentence.masks = masks::overridden(masks, &sentence.constraints);
    }
    Ok(sentences)
}

/// The sentences of `input`, with its pins and the rules' matches as their constraints.
pub(super) fn constrain(
    sentences: Vec<ConstrainedSentence>,
    input: &Input,
    matcher: &Matcher,
) -> Result<Vec<ConstrainedSentence>> {
    if input.pins.is_empty() && matcher.is_empty() {
        return Ok(sentences);
    }
    let mut tokens = Vec::new();
    for sentence in &sentences {
        tokens.extend((0..sentence.tokens.len()).map(|t| sentence.bytes(t..t + 1)));
    }
    let same = Alignment::default();
    let alignment = sentences.first().map_or(&same, |sentence| &sentence.alignment);
    let [constraints, inner_pins] = find_constraints(input, &tokens, alignment, matcher)?;
    let fillers = matcher.fillers(input.text(), &tokens, |t| alignment.is_edge(t), &constraints);
    let mut sentences = share_out(&constraints, sentences, input.text(), &tokens);
    for pin in inner_pins {
        let (sentence, tokens) = sentence_at(&mut sentences, pin.tokens.clone());
        sentence.inner_pins.push(Constraint { tokens, ..pin });
    }
    for filler in fillers {
        let (sentence, Range { start, end }) =
            sentence_at(&mut sentences, filler.start..filler.end);
        if end <= sentence.tokens.len() {
            sentence.fillers.push(Span { start, end, ..filler });
        }
    }
    Ok(sentences)
}

/// The sentence in which these tokens of the input start, and their places in it.
fn sentence_at(
    sentences: &mut [ConstrainedSentence],
    tokens: Range<usize>,
) -> (&mut ConstrainedSentence, Range<usize>) {
    let after = sentences.partition_point(|sentence| sentence.first_token <= tokens.start);
    let first = sentences[after - 1].first_token;
    (&mut sentences[after - 1], tokens.start - first..tokens.end - first)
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

/// The pins and the rules' matches in a whole input, where the model's tokens have these
/// bytes; and the pins within others. Each is made of whole tokens of the caller.
fn find_constraints(
    input: &Input,
    tokens: &[Range<usize>],
    alignment: &Alignment,
    matcher: &Matcher,
) -> Result<[Vec<Constraint>; 2]> {
    let set = &matcher.set;
    let ready =
        input.sentence.map(|ready| Vec::from_iter((0..ready.len()).map(|t| ready.range(t))));
    let callers_tokens = ready.as_deref().unwrap_or(tokens);
    let [mut constraints, mut inner] =
        pins::resolve(&input.pins, input.text(), callers_tokens, set)?;
    for constraint in constraints.iter_mut().chain(&mut inner) {
        constraint.tokens = alignment.to_model(constraint.tokens.clone());
    }
    if !matcher.is_empty() {
        matcher.add_matches(input.text(), tokens, |t| alignment.is_edge(t), &mut constraints);
    }
    let labels_ready_words = set.labels_words() && ready.is_some();
    Ok([if labels_ready_words { one_a_word(&constraints, alignment) } else { constraints }, inner])
}

/// Gives the label of each constraint to each of its words, which stay apart.
fn one_a_word(constraints: &[Constraint], alignment: &Alignment) -> Vec<Constraint> {
    let mut split = Vec::with_capacity(constraints.len());
    for constraint in constraints.iter().filter(|constraint| constraint.label != Label::AnyWord) {
        for w in alignment.to_caller(constraint.tokens.clone()) {
            let tokens = alignment.to_model(w..w + 1);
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
