//! Pinned spans and dictionary matches, as changes to emissions. Forbidden means minus infinity.

use std::ops::Range;

use ndarray::{ArrayViewMut1, ArrayViewMut2};

use crate::tags::{Role, Span, Tag, TagSet, Task};
use crate::wording::excerpt;

/// The most tokens that are decoded together, and so the longest span that can be asked for.
pub(super) const FRAGMENT_TOKENS: usize = 4096;
const FORBIDDEN: f32 = f32::NEG_INFINITY;

/// What is known of some tokens.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Constraint {
    pub tokens: Range<usize>,
    pub label: Label,
    /// The bonus for following it. Without one it is forced.
    pub weight: Option<f32>,
}

impl Constraint {
    pub fn is_span(&self) -> bool {
        matches!(self.label, Label::Span(_) | Label::AnyWord)
    }

    pub fn forced_span(&self) -> Option<Span> {
        let (Label::Span(label), None) = (self.label, self.weight) else { return None };
        Some(Span { start: self.tokens.start, end: self.tokens.end, label })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    /// The tokens are in no span.
    Outside,
    /// The tokens are one span of this type.
    Span(usize),
    /// Each token has this label.
    Each(usize),
    /// The tokens are one word, whose label is left to the model.
    AnyWord,
}

impl Label {
    /// What a user's name for a label stands for, if anything.
    pub fn find(name: &str, set: &TagSet) -> Option<Self> {
        let is_only_type = name.is_empty() && set.has_one_type();
        let label = if is_only_type { Some(0) } else { set.find_type(name) };
        match (label, set.task()) {
            (Some(label), Task::Labels) if !set.labels_words() => Some(Self::Each(label)),
            (Some(label), _) => Some(Self::Span(label)),
            (None, Task::Spans) if name.eq_ignore_ascii_case("O") => Some(Self::Outside),
            (None, _) if name.is_empty() && set.labels_words() => Some(Self::AnyWord),
            (None, _) => None,
        }
    }

    /// The same, or why the name cannot be used.
    pub fn named(name: &str, set: &TagSet) -> Result<Self, String> {
        Self::find(name, set).ok_or_else(|| {
            let fault = match name {
                "" => "has no label".to_owned(),
                _ => format!("has the unknown label {}", excerpt(name)),
            };
            format!("{fault}; the model has {}", set.listed_types())
        })
    }

    /// Whether it is a type that only a rule has. To the network, its span is in no entity.
    pub fn is_untagged(self, set: &TagSet) -> bool {
        matches!(self, Self::Span(label) if !set.has_tags_for(label))
    }

    pub fn name(self, set: &TagSet) -> &str {
        match self {
            Self::Outside => "O",
            Self::AnyWord => "a word",
            Self::Span(label) | Self::Each(label) => &set.types()[label],
        }
    }
}

/// The span among `constraints` that would be broken by a cut before token `t`. Here and below,
/// constraints are in order, and any two have the same tokens or none in common.
pub(super) fn span_across(constraints: &[Constraint], t: usize) -> Option<&Range<usize>> {
    let across = touching(constraints, &(t..t));
    across.iter().find(|constraint| constraint.is_span()).map(|constraint| &constraint.tokens)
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
    emissions: &mut ArrayViewMut2<f32>,
) {
    let length = emissions.nrows();
    let mut last_forced: Option<&Constraint> = None;
    for constraint in constraints {
        let Constraint { tokens, label, weight } = constraint;
        let rows = tokens.start.saturating_sub(first)..(tokens.end - first).min(length);
        // In IOB1 a span opens with another tag where it touches one of its type.
        let touches_its_type = rows.start > 0
            && last_forced.is_some_and(|c| c.tokens.end == tokens.start && c.label == *label);
        let fits = |row: usize, id: usize| {
            let tag = set.tags()[id];
            let role = Role::at(row == rows.start, row + 1 == rows.end);
            let role = set.scheme().role(role, touches_its_type && row == rows.start);
            match *label {
                _ if label.is_untagged(set) => tag == Tag::OUTSIDE,
                Label::Outside => tag == Tag::OUTSIDE,
                Label::Each(label) => tag == Tag { role: Role::Single, label },
                Label::Span(label) => tag == Tag { role, label },
                Label::AnyWord => tag.role == role,
            }
        };
        let ids_at = |row: usize| (0..set.len()).filter(move |&id| fits(row, id));
        if let Some(weight) = weight {
            // The tokens share the bonus, so a path with just this span gains all of it.
            for row in rows.clone() {
                for id in ids_at(row) {
                    emissions[[row, id]] += weight / tokens.len() as f32;
                }
            }
            continue;
        }
        for row in rows.clone() {
            forbid(emissions.row_mut(row), |id| !fits(row, id));
        }
        // Its neighbours must not make the span longer.
        if rows.start > 0 {
            for own in ids_at(rows.start) {
                forbid(emissions.row_mut(rows.start - 1), |id| set.continues(id, own));
            }
        }
        if rows.end < length {
            for own in ids_at(rows.end - 1) {
                forbid(emissions.row_mut(rows.end), |id| set.continues(own, id));
            }
        }
        last_forced = Some(constraint);
    }
}

pub(super) fn forbid(mut row: ArrayViewMut1<f32>, is_forbidden: impl Fn(usize) -> bool) {
    for (id, score) in row.iter_mut().enumerate() {
        if is_forbidden(id) {
            *score = FORBIDDEN;
        }
    }
}
