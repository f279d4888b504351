//! From the spans that a caller pins, by offsets into a text, to constraints on its tokens.

use std::ops::Range;

use super::constraints::{Constraint, Label};
use super::network::PIECE_TOKENS;
use crate::data::{TagSet, excerpt};
use crate::text::is_gap;
use crate::{Error, Result};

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

/// The constraints for `pins`, in order. `tokens` are byte ranges of `text`.
pub(super) fn resolve(
    pins: &[Pin],
    text: &str,
    tokens: &[Range<usize>],
    set: &TagSet,
) -> Result<Vec<Constraint>> {
    let mut offsets = Vec::new();
    if pins.iter().any(|pin| pin.unit == Unit::Chars) {
        offsets.extend(text.char_indices().map(|(at, _)| at).chain([text.len()]));
    }
    let mut resolved = Vec::with_capacity(pins.len());
    for pin in pins {
        let bytes = pin.bytes(text, &offsets)?;
        let name = format!("{:?} ({})", pin.range, excerpt(&text[bytes.clone()]));
        let refuse = |fault| Error::Input(format!("the pinned span {name} {fault}"));
        let label = Label::named(pin.label.trim(), set).map_err(refuse)?;
        let tokens = covered(text, bytes, tokens).map_err(refuse)?;
        if tokens.len() > PIECE_TOKENS && matches!(label, Label::Span(_)) {
            return Err(refuse(format!("is longer than the limit of {PIECE_TOKENS} tokens")));
        }
        resolved.push((Constraint { tokens, label, weight: None }, name));
    }
    resolved.sort_by_key(|(constraint, _)| (constraint.tokens.start, constraint.tokens.end));
    resolved.dedup_by(|a, b| a.0 == b.0);
    if let Some([(a, first), (b, second)]) =
        resolved.array_windows().find(|[(a, _), (b, _)]| b.tokens.start < a.tokens.end)
    {
        let (a, b) = (a.label.name(set), b.label.name(set));
        return Err(Error::NoPath(format!(
            "no legal path exists: the pinned spans {first} as {a:?} and {second} as {b:?} overlap"
        )));
    }
    Ok(resolved.into_iter().map(|(constraint, _)| constraint).collect())
}

impl Pin {
    /// Its bytes in `text`, whose code points start at `offsets`.
    fn bytes(&self, text: &str, offsets: &[usize]) -> Result<Range<usize>> {
        let Range { start, end } = self.range;
        let (bytes, length, unit) = match self.unit {
            Unit::Bytes => (Some(start..end), text.len(), "bytes"),
            Unit::Chars => {
                let bytes = offsets.get(start).zip(offsets.get(end)).map(|(&a, &b)| a..b);
                (bytes, offsets.len() - 1, "code points")
            }
        };
        bytes.filter(|bytes| text.get(bytes.clone()).is_some()).ok_or_else(|| {
            let fault = match () {
                () if start > end => "ends before it starts".to_owned(),
                () if end > length => format!("reaches past the text, which has {length} {unit}"),
                () => "cuts a character".to_owned(),
            };
            Error::Input(format!("the pinned span {start}..{end} {fault}"))
        })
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
