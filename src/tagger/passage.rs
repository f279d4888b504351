//! An input, cut into sentences that each carry their own constraints.

use std::ops::Range;

use super::constraints::{Constraint, span_across, touching};
use super::dictionary::Dictionary;
use super::{Input, TagOptions, pins};
use crate::data::{Sentence, Task};
use crate::model::Model;
use crate::{Error, Result};

/// A sentence of an input.
pub(super) struct Passage {
    pub sentence: Sentence,
    /// Where it starts in the input, in bytes and in tokens.
    pub offset: usize,
    pub first_token: usize,
    /// By its own tokens.
    pub constraints: Vec<Constraint>,
    /// Whether white space ends a word, as it does in raw text that is to be segmented.
    pub spaces_part_words: bool,
}

impl Passage {
    /// A sentence that is a whole input, with no constraints.
    pub fn of(sentence: Sentence) -> Self {
        let constraints = Vec::new();
        Self { sentence, offset: 0, first_token: 0, constraints, spaces_part_words: false }
    }

    /// The bytes of the input that these tokens, one or more, reach over.
    pub fn bytes(&self, tokens: Range<usize>) -> Range<usize> {
        let (first, last) =
            (self.sentence.range(tokens.start), self.sentence.range(tokens.end - 1));
        self.offset + first.start..self.offset + last.end
    }

    /// Whether white space stands before token `t`, and no constraint reaches across it.
    pub fn is_parted_before(&self, t: usize) -> bool {
        let gap = self.sentence.range(t - 1).end..self.sentence.range(t).start;
        self.sentence.text()[gap].contains(char::is_whitespace)
            && span_across(&self.constraints, t).is_none()
    }
}

/// The passages of an input. None is empty.
pub(super) fn cut(
    input: &Input,
    model: &Model,
    dictionary: Option<&Dictionary>,
    options: &TagOptions,
) -> Result<Vec<Passage>> {
    let text = input.text();
    let sentences = match input.sentence {
        Some(sentence) if sentence.is_empty() => Vec::new(),
        Some(sentence) => vec![(0, sentence.clone())],
        None => model.text_rules().cut(text, options.split),
    };
    if !sentences.is_empty() {
        model.check_columns(input.sentence).map_err(Error::Input)?;
    }
    let spaces_part_words = input.sentence.is_none() && model.task() == Task::Segmentation;
    let mut count = 0;
    let place = |(offset, sentence): (usize, Sentence)| {
        let first_token = count;
        count += sentence.len();
        Passage { offset, first_token, spaces_part_words, ..Passage::of(sentence) }
    };
    let passages: Vec<Passage> = sentences.into_iter().map(place).collect();
    options.check(count)?;
    if input.pins.is_empty() && dictionary.is_none() {
        return Ok(passages);
    }

    let tokens = passages.iter().flat_map(|p| (0..p.sentence.len()).map(|t| p.bytes(t..t + 1)));
    let tokens: Vec<Range<usize>> = tokens.collect();
    let mut constraints = pins::resolve(&input.pins, text, &tokens, model.tag_set())?;
    if let Some(dictionary) = dictionary {
        dictionary.add_matches(text, &tokens, &mut constraints);
    }
    Ok(share_out(&constraints, &passages, text, &tokens))
}

/// Gives each passage its constraints. Sentences that a span reaches across become one.
fn share_out(
    constraints: &[Constraint],
    passages: &[Passage],
    text: &str,
    tokens: &[Range<usize>],
) -> Vec<Passage> {
    let runs = passages.chunk_by(|_, next| span_across(constraints, next.first_token).is_some());
    let join = |run: &[Passage]| {
        let first = &run[0];
        let length: usize = run.iter().map(|passage| passage.sentence.len()).sum();
        let own = first.first_token..first.first_token + length;
        let sentence = match run {
            [only] => only.sentence.clone(),
            _ => Sentence::from_ranges(text, &tokens[own.clone()]),
        };
        let local = |t: usize| t.clamp(own.start, own.end) - own.start;
        let constraints = touching(constraints, &own).iter().map(|constraint| Constraint {
            tokens: local(constraint.tokens.start)..local(constraint.tokens.end),
            ..*constraint
        });
        Passage { sentence, constraints: constraints.collect(), ..*first }
    };
    runs.map(join).collect()
}
