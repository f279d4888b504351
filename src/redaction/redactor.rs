//! From all that speaks for hiding a part of a text to the spans that are hidden.

use std::cmp::Reverse;
use std::ops::Range;

use super::contacts;
use super::repeats::Names;
use super::thresholds::Thresholds;
use crate::text::{is_gap, is_line_break};

/// Some bytes of a text, and their type.
pub(crate) type TypedBytes<'a> = (Range<usize>, &'a str);

/// What tagging has found in one text.
#[derive(Default)]
pub(crate) struct Evidence<'a> {
    pub text: &'a str,
    /// The bytes of each of the model's tokens that no pin or rule has settled.
    pub tokens: Vec<Range<usize>>,
    /// That each token is in an entity of each of the model's types, token by token.
    pub probabilities: Vec<f32>,
    /// Those of the best path, of the types to hide.
    pub entities: Vec<TypedBytes<'a>>,
    /// What a pin or a rule has marked `O`, in order.
    pub exempt: Vec<Range<usize>>,
}

/// What is to be hidden, and how readily.
pub(crate) struct Redactor {
    pub thresholds: Thresholds,
    /// Those of [`CONTACT_TYPES`](contacts::CONTACT_TYPES) that are hidden.
    pub contact_types: Vec<&'static str>,
}

/// A reason to hide some bytes.
struct Candidate<'a> {
    bytes: Range<usize>,
    label: &'a str,
    /// The length of the entity, repeat or contact that has given it its label. It is 0 if it has
    /// only tokens that passed a threshold.
    certain_bytes: usize,
}

impl Redactor {
    /// For each text of a document, its hidden spans, in order and apart. `types` are the model's.
    pub fn hide<'a>(
        &self,
        document: &[Evidence<'a>],
        types: &'a [String],
    ) -> Vec<Vec<TypedBytes<'a>>> {
        let mut names = Names::default();
        for Evidence { text, entities, .. } in document {
            for (bytes, label) in entities {
                names.add(&text[bytes.clone()], label);
            }
        }
        let hide = |evidence: &Evidence<'a>| {
            let mut by_shape = contacts::find(evidence.text);
            by_shape.retain(|(_, label)| self.contact_types.contains(label));
            let others = by_shape.into_iter().chain(names.find(evidence.text));
            let others = others.filter(|(bytes, _)| !evidence.is_exempt(bytes));
            let certain = evidence.entities.iter().cloned().chain(others);
            let certain = certain.map(|(bytes, label)| Candidate {
                certain_bytes: bytes.len(),
                bytes,
                label,
            });

            let tokens = evidence.tokens.iter().zip(evidence.probabilities.chunks(types.len()));
            let likely = tokens.filter_map(|(bytes, probabilities)| {
                let label = &types[self.thresholds.type_to_hide(probabilities)?];
                Some(Candidate { bytes: bytes.clone(), label, certain_bytes: 0 })
            });
            join(certain.chain(likely).collect(), evidence.text)
        };
        document.iter().map(hide).collect()
    }
}

impl Evidence<'_> {
    fn is_exempt(&self, bytes: &Range<usize>) -> bool {
        let first = self.exempt.partition_point(|exempt| exempt.end < bytes.end);
        self.exempt.get(first).is_some_and(|exempt| exempt.start <= bytes.start)
    }
}

/// Candidates that overlap become one span, with the type of the longest. A token that has only
/// passed a threshold also joins its neighbour on the same line, of which it may well be a part.
fn join<'a>(mut candidates: Vec<Candidate<'a>>, text: &str) -> Vec<TypedBytes<'a>> {
    candidates.sort_by_key(|next| (next.bytes.start, Reverse(next.certain_bytes)));
    candidates.dedup_by(|next, span| {
        let joins = match text.get(span.bytes.end..next.bytes.start) {
            None => true,
            Some(between) => {
                let is_space = |c| is_gap(c) && !is_line_break(c) && c != '\t';
                span.certain_bytes.min(next.certain_bytes) == 0 && between.chars().all(is_space)
            }
        };
        if joins {
            span.bytes.end = span.bytes.end.max(next.bytes.end);
            if next.certain_bytes > span.certain_bytes {
                (span.label, span.certain_bytes) = (next.label, next.certain_bytes);
            }
        }
        joins
    });
    candidates.into_iter().map(|span| (span.bytes, span.label)).collect()
}
