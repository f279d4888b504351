//! Spans that overlap: one within another, two that cross, or two types on the same tokens.
//!
//! Spans are *in order* when they go by their start, then the longer first, then by label.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::scheme::Span;

/// The most spans that a token may be in.
pub(crate) const MAX_DEPTH: usize = 64;

impl Span {
    /// The key that puts spans in order.
    pub fn order(&self) -> (usize, Reverse<usize>, usize) {
        (self.start, Reverse(self.end), self.label)
    }
}

/// The spans that one tag a token can hold, in order. Of those that overlap it takes the one with
/// the most tokens, or the first in order of those as long.
pub(crate) fn outermost(spans: &[Span]) -> Vec<Span> {
    if spans.is_sorted_by(|a, b| a.end <= b.start) {
        return spans.to_vec();
    }
    let mut longest_first = spans.to_vec();
    longest_first.sort_unstable_by_key(|span| (Reverse(span.end - span.start), span.order()));
    let mut kept: BTreeMap<usize, Span> = BTreeMap::new();
    for span in longest_first {
        let before_its_end = kept.range(..span.end).next_back();
        if before_its_end.is_none_or(|(_, other)| other.end <= span.start) {
            kept.insert(span.start, span);
        }
    }
    kept.into_values().collect()
}

/// The [`outermost`] spans and the others, both in order and each span once.
pub(crate) fn outermost_and_others(mut spans: Vec<Span>) -> (Vec<Span>, Vec<Span>) {
    spans.sort_unstable_by_key(Span::order);
    spans.dedup();
    let outer = outermost(&spans);
    spans.retain(|span| outer.binary_search(span).is_err());
    (outer, spans)
}

/// For each of these spans, which are in order, whether it lies within a longer one.
pub(crate) fn are_inner(spans: &[Span]) -> Vec<bool> {
    let mut are_inner = Vec::with_capacity(spans.len());
    let mut furthest_end = 0;
    for same in spans.chunk_by(|a, b| (a.start, a.end) == (b.start, b.end)) {
        are_inner.extend(same.iter().map(|span| span.end <= furthest_end));
        furthest_end = furthest_end.max(same[0].end);
    }
    are_inner
}

/// The most of these spans that any one token is in.
pub(crate) fn depth(spans: &[Span]) -> usize {
    let mut edges = Vec::from_iter(spans.iter().flat_map(|s| [(s.start, 1), (s.end, -1)]));
    edges.sort_unstable();
    let open = edges.iter().scan(0, |open: &mut usize, &(_, step)| {
        *open = open.saturating_add_signed(step);
        Some(*open)
    });
    open.max().unwrap_or(0)
}

/// These spans, which are in order, as [`depth`] flat lists. Each goes to the first that has room,
/// so one that lies within another comes in a later list.
pub(crate) fn outer_to_inner(spans: &[Span]) -> Vec<Vec<Span>> {
    let mut levels: Vec<Vec<Span>> = Vec::new();
    for &span in spans {
        match levels.iter_mut().find(|level| level[level.len() - 1].end <= span.start) {
            Some(level) => level.push(span),
            None => levels.push(vec![span]),
        }
    }
    levels
}

/// The stretches that some spans cover, which tell in logarithmic time whether any is at a place.
pub(crate) struct Coverage(Vec<Range<usize>>);

impl Coverage {
    pub fn of<'a>(spans: impl IntoIterator<Item = &'a Span>) -> Self {
        let mut stretches = Vec::from_iter(spans.into_iter().map(|span| span.start..span.end));
        stretches.sort_unstable_by_key(|stretch| stretch.start);
        stretches.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            if overlaps {
                last.end = last.end.max(next.end);
            }
            overlaps
        });
        Self(stretches)
    }

    /// Whether a span has one of these tokens, or if there are none, reaches across their place.
    pub fn overlaps(&self, tokens: Range<usize>) -> bool {
        let first = self.0.partition_point(|stretch| stretch.end <= tokens.start);
        self.0.get(first).is_some_and(|stretch| stretch.start < tokens.end)
    }
}
