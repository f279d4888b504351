//! What tagging gives, and how the decoded pieces of an input are put together into it.

use std::ops::Range;

use super::TagOptions;
use super::decode::{Decoded, Scored};
use super::nbest::best_choices;
use super::passage::Passage;
use crate::data::{Span, TagSet, Task};

/// The result for one input. It borrows from the input and from the tagger.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tagged<'a> {
    /// The text of the input, which all offsets refer to.
    pub text: &'a str,
    /// The spans of the best path, in order: entities, words or labelled tokens, by the task.
    pub entities: Vec<Entity<'a>>,
    /// The most probable readings, best first, if [`TagOptions::nbest`] asked for them.
    pub nbest: Vec<Reading<'a>>,
    /// Every token, if [`TagOptions::tokens`] or [`TagOptions::marginals`] asked for them.
    pub tokens: Vec<Token<'a>>,
    /// The entropy over all tag sequences, in nats, if [`TagOptions::entropy`] asked for it.
    pub entropy: Option<f64>,
    /// The number of tokens in the input.
    pub token_count: usize,
}

/// A span of the text with a label: an entity, a word, or a token with its part of speech.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entity<'a> {
    /// Its slice of the input, with any white space within it.
    pub text: &'a str,
    /// Its type.
    pub label: &'a str,
    /// The probability of just this span with this type, summed over all paths, at the model's
    /// temperature and given any constraints.
    pub score: f64,
    /// Its place in the input, in bytes.
    pub range: Range<usize>,
    /// Its place in code points.
    pub chars: Range<usize>,
    /// Its place in tokens.
    pub tokens: Range<usize>,
}

/// One tag sequence for a whole input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading<'a> {
    /// Its probability among all sequences, and not only among those listed.
    pub probability: f64,
    /// Its spans.
    pub entities: Vec<Entity<'a>>,
}

/// A token, with its tag on the best path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Token<'a> {
    /// Its slice of the input.
    pub text: &'a str,
    /// Its tag, spelled as the training data spelled its tags. Where the minimum score dropped a
    /// span it is `O`, or `?` if the task leaves no token outside.
    pub tag: String,
    /// Its place in the input, in bytes.
    pub range: Range<usize>,
    /// Its place in code points.
    pub chars: Range<usize>,
    /// Which sentence of the input it is in, from 0.
    pub sentence: usize,
    /// The probability of each of [`Model::labels`](crate::Model::labels) here, if
    /// [`TagOptions::marginals`] asked for them.
    pub marginals: Vec<f32>,
}

/// Finds tokens in a text. It counts code points as it goes, so they must be asked for in order.
pub(super) struct Locator<'a> {
    text: &'a str,
    bytes: usize,
    chars: usize,
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, bytes: 0, chars: 0 }
    }

    pub fn entity(&mut self, passage: &Passage, scored: Scored, types: &'a [String]) -> Entity<'a> {
        let (Span { start, end, label }, score) = scored;
        let range = passage.bytes(start..end);
        Entity {
            text: &self.text[range.clone()],
            label: &types[label],
            score,
            chars: self.chars(&range),
            range,
            tokens: passage.first_token + start..passage.first_token + end,
        }
    }

    fn chars(&mut self, bytes: &Range<usize>) -> Range<usize> {
        let [start, end] = [bytes.start, bytes.end].map(|to| {
            self.chars += self.text[self.bytes..to].chars().count();
            self.bytes = to;
            self.chars
        });
        start..end
    }
}

/// The result for `text`, from the pieces of each of its passages.
pub(super) fn assemble<'a>(
    text: &'a str,
    set: &'a TagSet,
    passages: &[Passage],
    decoded: &[Vec<Decoded>],
    options: &TagOptions,
) -> Tagged<'a> {
    let by_passage = || passages.iter().zip(decoded);
    let pieces = || by_passage().flat_map(|(passage, own)| own.iter().map(move |d| (passage, d)));

    let best = pieces().map(|(passage, piece)| (passage, piece.spans.as_slice()));
    let mut entities = entities_of(text, set, best);
    entities.retain(|entity| entity.score >= options.min_score);

    let mut nbest = Vec::new();
    if options.nbest > 0 {
        let paths = pieces().map(|(_, piece)| piece.nbest.iter().map(|path| path.0).collect());
        for choice in best_choices(&paths.collect::<Vec<_>>(), options.nbest) {
            let chosen = pieces().zip(choice.ranks);
            let spans = chosen.map(|((passage, piece), rank)| (passage, &piece.nbest[rank].1[..]));
            let probability = choice.log_probability.exp();
            nbest.push(Reading { probability, entities: entities_of(text, set, spans) });
        }
    }

    let token_count = passages.iter().map(|passage| passage.sentence.len()).sum();
    let mut tokens = Vec::new();
    if options.tokens || options.marginals {
        tokens.reserve_exact(token_count);
        let mut locator = Locator::new(text);
        for (sentence, (passage, own)) in by_passage().enumerate() {
            let mut marginals = own.iter().flat_map(|piece| piece.marginals.chunks(set.len()));
            for (t, tag) in spell(set, own, options.min_score).into_iter().enumerate() {
                let range = passage.bytes(t..t + 1);
                let (text, chars) = (&text[range.clone()], locator.chars(&range));
                let marginals = marginals.next().unwrap_or_default().to_vec();
                tokens.push(Token { text, tag, range, chars, sentence, marginals });
            }
        }
    }

    // Sentences are independent, so their entropies add up.
    let entropy =
        options.entropy.then(|| pieces().fold(0.0, |sum, (_, piece)| sum + piece.entropy));
    Tagged { text, entities, nbest, tokens, entropy, token_count }
}

fn entities_of<'a, 'p>(
    text: &'a str,
    set: &'a TagSet,
    pieces: impl Iterator<Item = (&'p Passage, &'p [Scored])>,
) -> Vec<Entity<'a>> {
    let (mut locator, mut entities) = (Locator::new(text), Vec::new());
    for (passage, spans) in pieces {
        entities.extend(spans.iter().map(|&span| locator.entity(passage, span, set.types())));
    }
    entities
}

/// The tags of a sentence, without the spans that score too low.
fn spell(set: &TagSet, pieces: &[Decoded], min_score: f64) -> Vec<String> {
    let spans = || pieces.iter().flat_map(|piece| &piece.spans);
    if let [whole] = pieces
        && spans().all(|&(_, score)| score >= min_score)
    {
        return set.spell(&whole.path);
    }
    let (kept, dropped): (Vec<Scored>, Vec<Scored>) = spans().partition(|span| span.1 >= min_score);
    let kept: Vec<Span> = kept.into_iter().map(|(span, _)| span).collect();
    let mut tags = set.spell_spans(&kept, pieces.iter().map(|piece| piece.path.len()).sum());
    if set.task() != Task::Spans {
        dropped.iter().for_each(|(span, _)| tags[span.start..span.end].fill("?".to_owned()));
    }
    tags
}
