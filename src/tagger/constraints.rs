//! Pinned spans and dictionary matches, as changes to emissions. Forbidden means minus infinity.

use std::ops::Range;

use ndarray::{ArrayViewMut1, ArrayViewMut2, s};

use crate::data::{Role, Tag, TagSet, Task, excerpt};

const FORBIDDEN: f32 = f32::NEG_INFINITY;

/// What is known of some tokens.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Constraint {
    pub tokens: Range<usize>,
    pub label: Label,
    /// The bonus for following it. Without one it is forced.
    pub weight: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    /// The tokens are in no span.
    Outside,
    /// The tokens are one span of this type.
    Span(usize),
    /// Each token has this label.
    Each(usize),
}

impl Label {
    /// What a user's name for a label stands for, or why it cannot be used.
    pub fn named(name: &str, set: &TagSet) -> Result<Self, String> {
        let types = set.types();
        let only = (name.is_empty() && types.len() == 1).then_some(0);
        match (set.find_type(name).or(only), set.task()) {
            (Some(label), Task::Labels) => Ok(Self::Each(label)),
            (Some(label), _) => Ok(Self::Span(label)),
            (None, Task::Spans) if name.eq_ignore_ascii_case("O") => Ok(Self::Outside),
            (None, _) => {
                let shown: Vec<_> = types.iter().take(50).map(|kind| format!("{kind:?}")).collect();
                let more = if types.len() > shown.len() { " and more" } else { "" };
                let fault = match name {
                    "" => "has no label".to_owned(),
                    _ => format!("has the unknown label {}", excerpt(name)),
                };
                Err(format!("{fault}; the model has {}{more}", shown.join(", ")))
            }
        }
    }

    pub fn name(self, set: &TagSet) -> &str {
        match self {
            Self::Outside => "O",
            Self::Span(label) | Self::Each(label) => &set.types()[label],
        }
    }
}

/// The span among `constraints` that would be broken by a cut before token `t`. Here and below,
/// constraints are in order, and any two have the same tokens or none in common.
pub(super) fn span_across(constraints: &[Constraint], t: usize) -> Option<&Range<usize>> {
    let is_span = |constraint: &&Constraint| matches!(constraint.label, Label::Span(_));
    touching(constraints, &(t..t)).iter().find(is_span).map(|constraint| &constraint.tokens)
}

/// The constraints that start before `tokens` end, and end after they start.
pub(super) fn touching<'a>(
    constraints: &'a [Constraint],
    tokens: &Range<usize>,
) -> &'a [Constraint] {
    let rest = &constraints[constraints.partition_point(|c| c.tokens.end <= tokens.start)..];
    &rest[..rest.partition_point(|c| c.tokens.start < tokens.end)]
}

/// Applies constraints to the emissions of the tokens from `first` on, which hold any span whole.
pub(super) fn apply(
    constraints: &[Constraint],
    set: &TagSet,
    first: usize,
    mut emissions: ArrayViewMut2<f32>,
) {
    let length = emissions.nrows();
    let mut before: Option<&Constraint> = None;
    for constraint in constraints {
        let Constraint { tokens, label, weight } = constraint;
        let rows = tokens.start.saturating_sub(first)..(tokens.end - first).min(length);
        // In IOB1 a span opens with another tag where it touches one of its type.
        let touches = before.is_some_and(|c| c.tokens.end == tokens.start && c.label == *label);
        let id_at = |row: usize| {
            let tag = match *label {
                Label::Outside => Tag::OUTSIDE,
                Label::Each(label) => Tag { role: Role::Single, label },
                Label::Span(label) => {
                    let role = Role::at(row == rows.start, row + 1 == rows.end);
                    Tag { role: set.scheme().role(role, touches && rows.start > 0), label }
                }
            };
            set.id(tag).map(|id| id as usize)
        };
        if let Some(weight) = weight {
            // The tokens share the bonus, so a path with just this span gains all of it.
            for (row, id) in rows.clone().filter_map(|row| Some((row, id_at(row)?))) {
                emissions[[row, id]] += weight / tokens.len() as f32;
            }
            continue;
        }
        for row in rows.clone() {
            let id = id_at(row);
            forbid(emissions.row_mut(row), |tag| Some(tag) != id);
        }
        // Its neighbours must not make the span longer.
        if let (Some(id), Some(row)) = (id_at(rows.start), rows.start.checked_sub(1)) {
            forbid(emissions.row_mut(row), |tag| set.continues(tag, id));
        }
        if let (Some(id), true) = (id_at(rows.end - 1), rows.end < length) {
            forbid(emissions.row_mut(rows.end), |tag| set.continues(id, tag));
        }
        before = Some(constraint);
    }
}

/// Makes a new word start at this row.
pub(super) fn break_before(row: usize, set: &TagSet, emissions: &mut ArrayViewMut2<f32>) {
    forbid(emissions.slice_mut(s![row, ..]), |tag| set.tags()[tag].role.joins_left());
}

fn forbid(mut row: ArrayViewMut1<f32>, is_forbidden: impl Fn(usize) -> bool) {
    row.indexed_iter_mut()
        .filter(|(tag, _)| is_forbidden(*tag))
        .for_each(|(_, score)| *score = FORBIDDEN);
}
