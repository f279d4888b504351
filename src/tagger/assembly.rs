//! From the decoded fragments of an input, in the model's tokens, to a result in the caller's.

use std::borrow::Cow;
use std::ops::Range;

use super::constraints::Label;
use super::decode::Decoded;
use super::input::TagOptions;
use super::level::Scored;
use super::nbest::best_choices;
use super::output::{Entity, Hidden, Reading, Tagged, Token};
use super::selection::Selection;
use super::sentences::ConstrainedSentence;
use crate::corpus::Sentence;
use crate::redaction::{Evidence, TypedBytes};
use crate::tags::{Span, TagSet, Task, outermost};
use crate::text::Alignment;

/// Puts the decoded fragments of the sentences of one input together.
pub(super) struct Assembly<'a> {
    pub text: &'a str,
    pub set: &'a TagSet,
    pub selection: &'a Selection,
    pub sentences: Vec<ConstrainedSentence>,
    /// The fragments of each sentence.
    pub decoded: Vec<Vec<Decoded>>,
}

/// A sentence with the spans of one path, which count the caller's tokens.
struct AlignedPath<'b> {
    sentence: &'b ConstrainedSentence,
    alignment: Cow<'b, Alignment>,
    spans: Vec<Scored>,
}

impl<'b> AlignedPath<'b> {
    /// `spans` count the model's tokens.
    fn new(sentence: &'b ConstrainedSentence, mut spans: Vec<Scored>, set: &TagSet) -> Self {
        let alignment = if set.labels_words() && sentence.alignment.is_identity() {
            // No words were given, so the caller gets those of the path.
            Cow::Owned(Alignment::of_words(spans.iter().map(|(span, _)| span.end)))
        } else {
            Cow::Borrowed(&sentence.alignment)
        };
        // Only where masks cannot keep words whole does this widen or drop a span.
        for scored in &mut spans {
            *scored = widened(*scored, &alignment);
        }
        if set.nesting().is_flat() {
            spans.dedup_by(|(span, _), (before, _)| span.start < before.end);
        } else if !alignment.is_identity() {
            spans = set.nesting().merge(spans, |_| true);
        }
        Self { sentence, alignment, spans }
    }

    fn token_count(&self) -> usize {
        self.alignment.to_caller(0..self.sentence.tokens.len()).len()
    }

    fn bytes(&self, tokens: Range<usize>) -> Range<usize> {
        self.sentence.bytes(self.alignment.to_model(tokens))
    }
}

/// A span of the model's tokens, as one of all the caller's tokens that it touches.
pub(super) fn widened((span, score): Scored, alignment: &Alignment) -> Scored {
    let Range { start, end } = alignment.to_caller(span.start..span.end);
    (Span { start, end, ..span }, score)
}

impl<'a> Assembly<'a> {
    pub fn finish(&self, options: &TagOptions, hidden: Vec<TypedBytes<'a>>) -> Tagged<'a> {
        let best = self.paths(|fragment| &fragment.spans);
        let mut entities = self.entities(&best);
        entities.retain(|entity| {
            entity.score >= options.min_score && self.selection.keeps(entity.label)
        });
        let wants_tokens = options.tokens || options.marginals;
        // Sentences are independent, so their entropies add up.
        let entropy = || self.decoded.iter().flatten().fold(0.0, |sum, own| sum + own.entropy);
        let mut code_points = CodePoints::new(self.text);
        let hidden = hidden.into_iter().map(|(range, label)| Hidden {
            chars: code_points.range(&range),
            range,
            label,
        });
        let sent = best.iter().zip(&self.decoded).filter(|(_, own)| own[0].is_from_fallback);
        Tagged {
            text: self.text,
            entities,
            hidden: hidden.collect(),
            nbest: self.nbest(options.nbest),
            tokens: if wants_tokens { self.tokens(&best, options.min_score) } else { Vec::new() },
            entropy: options.entropy.then(entropy),
            token_count: best.iter().map(AlignedPath::token_count).sum(),
            fallback_tokens: sent.map(|(path, _)| path.token_count()).sum(),
        }
    }

    /// All that bears on what to hide. It must have been decoded for that.
    pub fn evidence(&self) -> Evidence<'a> {
        let mut evidence = Evidence { text: self.text, ..Evidence::default() };
        for (path, fragments) in self.paths(|fragment| &fragment.spans).iter().zip(&self.decoded) {
            let AlignedPath { sentence, spans, .. } = path;
            let entities = spans.iter().map(|(span, _)| {
                (path.bytes(span.start..span.end), &*self.set.types()[span.label])
            });
            evidence.entities.extend(entities.filter(|(_, label)| self.selection.keeps(label)));

            // What the user has forced is left to no threshold.
            let mut is_forced = vec![false; sentence.tokens.len()];
            for forced in sentence.constraints.iter().filter(|own| own.weight.is_none()) {
                is_forced[forced.tokens.clone()].fill(true);
                if forced.label == Label::Outside {
                    evidence.exempt.push(sentence.bytes(forced.tokens.clone()));
                }
            }
            let rows = fragments.iter().flat_map(|fragment| fragment.type_probabilities.rows());
            for (t, row) in rows.enumerate().filter(|&(t, _)| !is_forced[t]) {
                evidence.tokens.push(sentence.bytes(t..t + 1));
                evidence.probabilities.extend(row);
            }
        }
        evidence
    }

    /// A path through each sentence, from the spans that `choose` gives for each fragment in turn.
    fn paths<'b>(
        &'b self,
        mut choose: impl FnMut(&'b Decoded) -> &'b [Scored],
    ) -> Vec<AlignedPath<'b>> {
        let mut paths = Vec::with_capacity(self.sentences.len());
        for (sentence, fragments) in self.sentences.iter().zip(&self.decoded) {
            let spans = fragments.iter().flat_map(&mut choose).copied().collect();
            paths.push(AlignedPath::new(sentence, spans, self.set));
        }
        paths
    }

    fn entities(&self, paths: &[AlignedPath]) -> Vec<Entity<'a>> {
        let mut code_points = CodePoints::new(self.text);
        let mut entities = Vec::with_capacity(paths.iter().map(|path| path.spans.len()).sum());
        let mut first_token = 0;
        for path in paths {
            for &(Span { start, end, label }, score) in &path.spans {
                let range = path.bytes(start..end);
                entities.push(Entity {
                    text: &self.text[range.clone()],
                    label: &self.set.types()[label],
                    score,
                    chars: code_points.range(&range),
                    range,
                    tokens: first_token + start..first_token + end,
                });
            }
            first_token += path.token_count();
        }
        entities
    }

    fn nbest(&self, count: usize) -> Vec<Reading<'a>> {
        if count == 0 {
            return Vec::new();
        }
        let of_fragment = |fragment: &Decoded| fragment.nbest.iter().map(|path| path.0).collect();
        let log_probabilities: Vec<_> = self.decoded.iter().flatten().map(of_fragment).collect();
        let mut readings = Vec::new();
        for choice in best_choices(&log_probabilities, count) {
            let mut ranks = choice.ranks.into_iter();
            let paths =
                self.paths(|fragment| &fragment.nbest[ranks.next().expect("a rank a fragment")].1);
            let probability = choice.log_probability.exp();
            readings.push(Reading { probability, entities: self.entities(&paths) });
        }
        readings
    }

    fn tokens(&self, paths: &[AlignedPath], min_score: f64) -> Vec<Token<'a>> {
        let mut code_points = CodePoints::new(self.text);
        let mut tokens = Vec::new();
        for (sentence, (path, fragments)) in paths.iter().zip(&self.decoded).enumerate() {
            let marginals = Vec::from_iter(fragments.iter().flat_map(|own| own.marginals.rows()));
            for (t, tag) in self.tags(path, fragments, min_score).into_iter().enumerate() {
                let range = path.bytes(t..t + 1);
                let first_part = path.alignment.to_model(t..t + 1).start;
                tokens.push(Token {
                    text: &self.text[range.clone()],
                    tag,
                    chars: code_points.range(&range),
                    range,
                    sentence,
                    marginals: marginals
                        .get(first_part)
                        .map(|row| row.to_vec())
                        .unwrap_or_default(),
                });
            }
        }
        tokens
    }

    /// A tag for each of the caller's tokens, less the spans that are dropped.
    fn tags(&self, path: &AlignedPath, fragments: &[Decoded], min_score: f64) -> Vec<String> {
        let (kept, dropped): (Vec<Scored>, Vec<Scored>) =
            path.spans.iter().partition(|(span, score)| {
                *score >= min_score && self.selection.keeps(&self.set.types()[span.label])
            });
        // The model's own tags may break their scheme, which its spans would hide.
        if let ([whole], [], true) = (fragments, &dropped[..], path.alignment.is_identity())
            && !whole.path.is_empty()
        {
            return self.set.spell(&whole.path);
        }
        let kept = outermost(&Vec::from_iter(kept.into_iter().map(|(span, _)| span)));
        let mut tags = self.set.spell_spans(&kept, path.token_count());
        if self.set.task() != Task::Spans {
            for (span, _) in dropped {
                tags[span.start..span.end].fill("?".to_owned());
            }
        }
        tags
    }
}

/// Turns bytes of a text into code points. It is quick if they are asked for in order.
struct CodePoints<'a> {
    text: &'a str,
    bytes: usize,
    count: usize,
}

impl<'a> CodePoints<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, bytes: 0, count: 0 }
    }

    fn range(&mut self, bytes: &Range<usize>) -> Range<usize> {
        self.before(bytes.start)..self.before(bytes.end)
    }

    fn before(&mut self, byte: usize) -> usize {
        if byte >= self.bytes {
            self.count += self.text[self.bytes..byte].chars().count();
        } else {
            self.count -= self.text[byte..self.bytes].chars().count();
        }
        self.bytes = byte;
        self.count
    }
}

/// The entities for these spans of the tokens of `sentence`.
pub(super) fn entities_in<'a>(
    sentence: &'a Sentence,
    spans: &[Scored],
    types: &'a [String],
) -> Vec<Entity<'a>> {
    let mut code_points = CodePoints::new(sentence.text());
    let entity = |&(Span { start, end, label }, score): &Scored| {
        let range = sentence.range(start).start..sentence.range(end - 1).end;
        let chars = code_points.range(&range);
        let text = &sentence.text()[range.clone()];
        Entity { text, label: &types[label], score, range, chars, tokens: start..end }
    };
    spans.iter().map(entity).collect()
}
