//! From the spans that a caller pins, by offsets into a text, to constraints on its tokens.

use std::cmp::Reverse;
use std::ops::Range;

use super::constraints::{Constraint, FRAGMENT_TOKENS, Label};
use crate::error::{Error, Result};
use crate::tags::TagSet;
use crate::text::is_gap;
use crate::wording::excerpt;

#[derive(Clone, Debug)]
pub(super) struct Pin {
    pub range: Range<usize>,
    pub unit: Unit,
    pub label: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    Bytes,
    Chars,
}

/// The constraints for `pins`, in order: the outermost, and the spans within those, which only a
/// nested model takes. `tokens` are byte ranges of `text`.
pub(super) fn resolve(
    pins: &[Pin],
    text: &str,
    tokens: &[Range<usize>],
    set: &TagSet,
) -> Result<[Vec<Constraint>; 2]> {
    let mut offsets = Vec::new();
    if pins.iter().any(|pin| pin.unit == Unit::Chars) {
        offsets.extend(text.char_indices().map(|(at, _)| at).chain([text.len()]));
    }
    let mut resolved = Vec::with_capacity(pins.len());
    for pin in pins {
        let bytes = pin.bytes(text, &offsets)?;
        let name = format!("{:?} ({})", pin.range, excerpt(&text[bytes.clone()]));
        let refuse = |fault| Error::input(format!("the pinned span {name} {fault}"));
        let label = Label::named(pin.label.trim(), set).map_err(refuse)?;
        let tokens = covered(text, bytes, tokens).map_err(refuse)?;
        let constraint = Constraint { tokens, label, weight: None };
        if constraint.is_span() && constraint.tokens.len() > FRAGMENT_TOKENS {
            return Err(refuse(format!("is longer than the limit of {FRAGMENT_TOKENS} tokens")));
        }
        resolved.push((constraint, name));
    }
    resolved.sort_by_key(|(pin, _)| (pin.tokens.start, Reverse(pin.tokens.end)));
    resolved.dedup_by(|a, b| a.0 == b.0);
    let mut outermost: Vec<(Constraint, String)> = Vec::new();
    let mut inner = Vec::new();
    for (pin, name) in resolved {
        match outermost.last().filter(|(last, _)| pin.tokens.start < last.tokens.end) {
            None => outermost.push((pin, name)),
            Some((last, _)) if may_lie_within(&pin, last, set) => inner.push(pin),
            Some((last, last_name)) => {
                return Err(Error::NoPath(format!(
                    "no legal path exists: the pinned spans {last_name} as {:?} and {name} as {:?} overlap",
                    last.label.name(set),
                    pin.label.name(set)
                )));
            }
        }
    }
    Ok([outermost.into_iter().map(|(pin, _)| pin).collect(), inner])
}

fn may_lie_within(inner: &Constraint, outer: &Constraint, set: &TagSet) -> bool {
    let are_spans = inner.is_span() && outer.is_span();
    !set.nesting().is_flat() && are_spans && inner.tokens.end <= outer.tokens.end
}

impl Pin {
    /// Its bytes in `text`, whose code points start at `offsets`.
    fn bytes(&self, text: &str, offsets: &[usize]) -> Result<Range<usize>> {
        let Range { start, end } = self.range;
        let refuse = |fault: &str| Error::input(format!("the pinned span {start}..{end} {fault}"));
        let (length, unit) = match self.unit {
            Unit::Bytes => (text.len(), "bytes"),
            Unit::Chars => (offsets.len() - 1, "code points"),
        };
        if start > end {
            return Err(refuse("ends before it starts"));
        }
        if end > length {
            return Err(refuse(&format!("reaches past the text, which has {length} {unit}")));
        }
        match self.unit {
            Unit::Chars => Ok(offsets[start]..offsets[end]),
            Unit::Bytes if text.get(start..end).is_some() => Ok(start..end),
            Unit::Bytes => Err(refuse("cuts a character")),
        }
    }
}

/// The tokens that make up these bytes, less any white space at their ends.
fn covered(
    text: &str,
    bytes: Range<usize>,
    tokens: &[Range<usize>],
) -> std::result::Result<Range<usize>, String> {
    let start = bytes.end - text[bytes.clone()].trim_start_matches(is_gap).len();
    let end = bytes.start + text[bytes].trim_end_matches(is_gap).len();
    let covered = tokens.partition_point(|token| token.end <= start)
        ..tokens.partition_point(|token| token.start < end);
    if start >= end || covered.is_empty() {
        return Err("holds no token".to_owned());
    }
    let edges = [&tokens[covered.start], &tokens[covered.end - 1]];
    match edges.into_iter().find(|token| token.start < start || token.end > end) {
        Some(token) => Err(format!("cuts the token {}", excerpt(&text[token.clone()]))),
        None => Ok(covered),
    }
}
