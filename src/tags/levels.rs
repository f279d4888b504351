//! Spans that overlap, dealt into levels that each have none, and put together again.
//!
//! The first level has the innermost spans, and the last the outermost. A span stays in the levels
//! above its own until a longer one covers it, so each level is a whole reading of the sentence:
//!
//! ```text
//!           Ada   joined   Bank   of   Oslo
//! level 2   PER            └─── ORG ─────┘
//! level 1   PER                        LOC
//! ```

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::scheme::Span;

/// Each level adds to the time of training and of tagging.
pub(crate) const MAX_LEVELS: usize = 8;
/// So many spans, or this share of all, are taken for slips, and not for a way of labelling.
const STRAY_SPANS: usize = 2;
const STRAY_SHARE: f64 = 0.002;

/// How the spans of a model may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Nesting {
    pub levels: usize,
    /// Whether a span may lie within one of its own type.
    pub same_type: bool,
    /// Whether the same tokens may have two types.
    pub same_tokens: bool,
    /// Whether two spans may overlap with neither in the other.
    pub crossing: bool,
}

impl Default for Nesting {
    fn default() -> Self {
        Self { levels: 1, same_type: false, same_tokens: false, crossing: false }
    }
}

impl Nesting {
    /// What suits the spans of these sentences, each by start. It has so many `levels`, if that is given.
    pub fn fit(sentences: impl Iterator<Item = Vec<Span>>, levels: Option<usize>) -> Self {
        let mut by_height = [0; MAX_LEVELS];
        let mut pairs = [0; 4];
        for spans in sentences {
            heights(&spans).into_iter().for_each(|own| by_height[own.min(MAX_LEVELS - 1)] += 1);
            for (i, j) in overlapping_pairs(&spans) {
                pairs[Overlap::of(spans[i], spans[j]) as usize] += 1;
            }
        }
        let all: usize = by_height.iter().sum();
        let is_usual = |count: usize| count > STRAY_SPANS.max((STRAY_SHARE * all as f64) as usize);
        let needed = (1..MAX_LEVELS).find(|&levels| !is_usual(by_height[levels..].iter().sum()));
        // Levels that were asked for are to hold whatever the data has.
        let has = |kind: Overlap| match levels {
            Some(_) => pairs[kind as usize] > 0,
            None => pairs[kind as usize] > 0 && 200 * pairs[kind as usize] > pairs.iter().sum(),
        };
        match levels.or(needed).unwrap_or(MAX_LEVELS) {
            1 => Self::default(),
            levels => Self {
                levels,
                same_type: has(Overlap::SameType),
                same_tokens: has(Overlap::SameTokens),
                crossing: has(Overlap::Crossing),
            },
        }
    }

    pub fn is_flat(&self) -> bool {
        self.levels == 1
    }

    /// All that either allows.
    pub fn or(self, other: Self) -> Self {
        Self {
            levels: self.levels.max(other.levels),
            same_type: self.same_type || other.same_type,
            same_tokens: self.same_tokens || other.same_tokens,
            crossing: self.crossing || other.crossing,
        }
    }

    /// The spans of each level, in order. With too few levels, the last keeps the outermost spans,
    /// and those between it and the others are lost.
    pub fn deal(&self, spans: &[Span]) -> Vec<Vec<Span>> {
        let mut by_height = Vec::from_iter(heights(spans).into_iter().zip(spans.iter().copied()));
        by_height.sort_by_key(|&(height, _)| Reverse(height));
        let length = spans.iter().map(|span| span.end).max().unwrap_or(0);
        let of_level = |level: usize| {
            let mut is_taken = vec![false; length];
            let mut own = Vec::new();
            for &(height, span) in &by_height {
                let tokens = &mut is_taken[span.start..span.end];
                if (height <= level || level + 1 == self.levels) && !tokens.contains(&true) {
                    tokens.fill(true);
                    own.push(span);
                }
            }
            own.sort_unstable();
            own
        };
        (0..self.levels).map(of_level).collect()
    }

    /// The spans that the levels found, each once and with its highest probability: by start, and the
    /// longer first. Of two that may not overlap as they do, the less probable goes, unless it `is_fixed`.
    pub fn merge(
        &self,
        mut found: Vec<(Span, f64)>,
        is_fixed: impl Fn(&Span) -> bool,
    ) -> Vec<(Span, f64)> {
        found.sort_by(|(a, p), (b, q)| a.order().cmp(&b.order()).then(q.total_cmp(p)));
        found.dedup_by_key(|(span, _)| *span);

        let spans = Vec::from_iter(found.iter().map(|&(span, _)| span));
        let mut is_kept = vec![true; found.len()];
        for (i, j) in overlapping_pairs(&spans) {
            let claim = |k: usize| (is_fixed(&spans[k]), found[k].1);
            let weaker = if claim(i) < claim(j) { i } else { j };
            is_kept[weaker] &= self.allows(Overlap::of(spans[i], spans[j])) || claim(weaker).0;
        }
        found.into_iter().zip(is_kept).filter_map(|(own, is_kept)| is_kept.then_some(own)).collect()
    }

    fn allows(&self, overlap: Overlap) -> bool {
        match overlap {
            Overlap::OtherType => true,
            Overlap::SameType => self.same_type,
            Overlap::SameTokens => self.same_tokens,
            Overlap::Crossing => self.crossing,
        }
    }
}

/// In the first two, one span lies within the other.
#[derive(Clone, Copy)]
enum Overlap {
    OtherType,
    SameType,
    SameTokens,
    Crossing,
}

impl Overlap {
    fn of(a: Span, b: Span) -> Self {
        match (a.contains(&b), b.contains(&a)) {
            (true, true) => Self::SameTokens,
            (false, false) => Self::Crossing,
            _ if a.label == b.label => Self::SameType,
            _ => Self::OtherType,
        }
    }
}

impl Span {
    fn contains(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// The places of each two that share a token, among spans that are sorted by their start.
fn overlapping_pairs(spans: &[Span]) -> impl Iterator<Item = (usize, usize)> {
    (0..spans.len()).flat_map(move |i| {
        (i + 1..spans.len())
            .take_while(move |&j| spans[j].start < spans[i].end)
            .map(move |j| (i, j))
    })
}

/// For each span, from 0, the lowest level that is free for it and above all spans within it.
fn heights(spans: &[Span]) -> Vec<usize> {
    let mut neighbours = vec![Vec::new(); spans.len()];
    for (i, j) in overlapping_pairs(spans) {
        neighbours[i].push(j);
        neighbours[j].push(i);
    }
    let mut by_length = Vec::from_iter(0..spans.len());
    by_length.sort_by_key(|&i| spans[i].end - spans[i].start);
    let mut heights = vec![None; spans.len()];
    for i in by_length {
        let dealt = neighbours[i].iter().filter_map(|&j| Some((heights[j]?, spans[j])));
        let within = dealt.clone().filter(|(_, other)| spans[i].contains(other));
        let lowest: usize = within.map(|(height, _)| height + 1).max().unwrap_or(0);
        heights[i] = (lowest..).find(|&height| dealt.clone().all(|(taken, _)| taken != height));
    }
    heights.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn spans(list: &[(usize, usize, usize)]) -> Vec<Span> {
        list.iter().map(|&(start, end, label)| Span { start, end, label }).collect()
    }

    #[test]
    fn a_span_stays_in_the_levels_above_its_own_until_another_covers_it() {
        let nesting = Nesting { levels: 3, ..Nesting::default() };
        let [person, whole, bank, place] = [(0, 1, 0), (2, 7, 1), (2, 5, 1), (4, 5, 2)];
        let all = spans(&[person, whole, bank, place]);
        let expected = [[person, place], [person, bank], [person, whole]].map(|own| spans(&own));
        assert_eq!(nesting.deal(&all), expected);
        let [innermost, _, outermost] = expected;
        assert_eq!(Nesting { levels: 2, ..nesting }.deal(&all), [innermost, outermost]);
    }

    #[test]
    fn any_spans_survive_being_dealt_and_merged() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        for _ in 0..500 {
            let mut draw = |_| {
                let start = rng.random_range(0..10);
                Span { start, end: start + rng.random_range(1..5), label: rng.random_range(0..2) }
            };
            let mut all = Vec::from_iter((0..7).map(&mut draw));
            all.sort_by_key(Span::order);
            all.dedup();
            let nesting = Nesting::fit(std::iter::repeat_n(all.clone(), 3), None);
            let levels = nesting.deal(&all);
            assert!(levels.iter().all(|own| overlapping_pairs(own).count() == 0), "{all:?}");
            let found = levels.concat().into_iter().map(|span| (span, 0.9)).collect();
            let merged = nesting.merge(found, |_| false).into_iter().map(|(span, _)| span);
            assert_eq!(Vec::from_iter(merged), all);
        }
    }

    #[test]
    fn a_stray_overlap_or_two_leave_a_model_flat() {
        let nested = spans(&[(0, 3, 0), (2, 3, 1)]);
        let fit = |count| Nesting::fit(std::iter::repeat_n(nested.clone(), count), None);
        assert_eq!([fit(2).levels, fit(3).levels], [1, 2]);
        assert_eq!(Nesting::fit([nested].into_iter(), Some(2)).levels, 2);
    }

    #[test]
    fn of_two_spans_that_the_data_never_had_together_the_likelier_or_the_fixed_one_stays() {
        let nesting = Nesting { levels: 2, ..Nesting::default() };
        let all = spans(&[(0, 3, 0), (0, 3, 1), (1, 2, 2), (1, 2, 2), (2, 4, 2)]);
        let found = Vec::from_iter(all.iter().copied().zip([0.9, 0.6, 0.5, 0.7, 0.8]));
        assert_eq!(nesting.merge(found.clone(), |_| false), [found[0], found[3]]);
        assert_eq!(nesting.merge(found.clone(), |span| *span == all[4]), [found[3], found[4]]);
    }
}
