//! Masks against senseless boundaries, as changes to emissions.
//!
//! With BIOES tags and their transitions enforced, a mask on single tokens says all. Other tags
//! cannot: in BIO, `I-PER` does not show whether the span goes on. There [`repair`] settles each
//! place where the best path still breaks a mask.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2};

use super::constraints::{Constraint, forbid, span_across, touching};
use crate::corpus::Sentence;
use crate::model::Model;
use crate::tags::{Role, Scheme, Tag, TagSet};
use crate::text::{Alignment, Mask};

/// The masks for a sentence in the model's own tokens. They keep each of the caller's tokens whole,
/// and apart if each is to have a label. In raw text, white space also ends a word.
pub(crate) fn find(
    sentence: &Sentence,
    alignment: &Alignment,
    model: &Model,
    is_raw: bool,
) -> Vec<(usize, Mask)> {
    let set = model.tag_set();
    let tokens = (0..sentence.len()).map(|t| sentence.range(t));
    let mut masks =
        model.text_rules().masks_in(sentence.text(), tokens, is_raw && set.finds_words());
    if alignment.is_identity() {
        return masks;
    }
    let labels_words = set.labels_words();
    masks.retain(|&(t, mask)| !labels_words && (mask == Mask::Outside || alignment.is_edge(t)));
    for t in 1..sentence.len() {
        if !alignment.is_edge(t) {
            masks.push((t, Mask::Join));
        } else if labels_words {
            masks.push((t, Mask::Break));
        }
    }
    masks.sort_unstable();
    masks
}

/// Drops the masks that a pin or a dictionary's match is at odds with.
pub(super) fn overridden(
    mut masks: Vec<(usize, Mask)>,
    constraints: &[Constraint],
) -> Vec<(usize, Mask)> {
    if constraints.is_empty() {
        return masks;
    }
    masks.retain(|&(t, mask)| match mask {
        Mask::Join => {
            let beside = touching(constraints, &(t - 1..t + 1));
            !beside.iter().any(|c| c.tokens.start == t || c.tokens.end == t)
        }
        Mask::Break => span_across(constraints, t).is_none(),
        Mask::Outside => !touching(constraints, &(t..t + 1)).iter().any(Constraint::is_span),
    });
    masks
}

/// The masks that bear on these tokens alone, by the row of their emissions.
fn within(masks: &[(usize, Mask)], tokens: Range<usize>) -> impl Iterator<Item = (usize, Mask)> {
    let start = masks.partition_point(|&mask| mask < (tokens.start, Mask::Outside));
    let end = masks.partition_point(|&(t, _)| t < tokens.end);
    masks[start..end].iter().map(move |&(t, mask)| (t - tokens.start, mask))
}

/// Applies masks to the emissions of the tokens from `first` on.
pub(super) fn apply(
    masks: &[(usize, Mask)],
    set: &TagSet,
    first: usize,
    emissions: &mut ArrayViewMut2<f32>,
) {
    let role = |id: usize| set.tags()[id].role;
    for (row, mask) in within(masks, first..first + emissions.nrows()) {
        match mask {
            Mask::Join => {
                forbid(emissions.row_mut(row - 1), |id| {
                    matches!(role(id), Role::End | Role::Single)
                });
                forbid(emissions.row_mut(row), |id| matches!(role(id), Role::Begin | Role::Single));
            }
            // In IOB1, `I-` opens most spans.
            Mask::Break if set.scheme() == Scheme::Iob1 => {}
            Mask::Break => forbid(emissions.row_mut(row), |id| role(id).joins_left()),
            Mask::Outside if set.finds_words() => {}
            Mask::Outside => forbid(emissions.row_mut(row), |id| role(id) != Role::Outside),
        }
    }
}

/// What `viterbi` finds in the emissions of the tokens from `first` on, once that breaks no mask.
pub(super) fn best_path(
    masks: &[(usize, Mask)],
    set: &TagSet,
    first: usize,
    emissions: &mut ArrayViewMut2<f32>,
    mut viterbi: impl FnMut(ArrayView2<f32>) -> Option<Vec<u32>>,
) -> Option<Vec<u32>> {
    let mut path = viterbi(emissions.view())?;
    // Each round forbids a tag of the path, so this ends.
    while is_broken(masks, set, first, &path) {
        let mut repaired = emissions.to_owned();
        repair(masks, set, first, &path, &mut repaired.view_mut());
        let Some(other) = viterbi(repaired.view()) else { break };
        emissions.assign(&repaired);
        path = other;
    }
    Some(path)
}

/// Whether `path`, of the tokens from `first` on, breaks any mask.
pub(super) fn is_broken(masks: &[(usize, Mask)], set: &TagSet, first: usize, path: &[u32]) -> bool {
    within(masks, first..first + path.len()).any(|(row, mask)| breaks(path, set, row, mask))
}

fn breaks(path: &[u32], set: &TagSet, row: usize, mask: Mask) -> bool {
    let tag = |row: usize| set.tags()[path[row] as usize];
    match mask {
        Mask::Join => tag(row - 1).has_boundary_before(tag(row)),
        Mask::Break => tag(row - 1).is_continued_by(tag(row)),
        Mask::Outside => false,
    }
}

/// Forbids `path` wherever it breaks a mask.
pub(super) fn repair(
    masks: &[(usize, Mask)],
    set: &TagSet,
    first: usize,
    path: &[u32],
    emissions: &mut ArrayViewMut2<f32>,
) {
    let mut joined_runs: Vec<Range<usize>> = Vec::new();
    for (row, mask) in within(masks, first..first + path.len()) {
        match (mask, joined_runs.last_mut()) {
            (Mask::Join, Some(run)) if run.end == row => run.end += 1,
            (Mask::Join, _) => joined_runs.push(row - 1..row + 1),
            _ if breaks(path, set, row, mask) => {
                forbid(emissions.row_mut(row), |id| id == path[row] as usize);
            }
            _ => {}
        }
    }
    for run in joined_runs {
        if run.clone().skip(1).any(|row| breaks(path, set, row, Mask::Join)) {
            keep_whole(run, set, emissions);
        }
    }
}

/// Puts these rows within one span or outside of all, whichever their emissions favour.
fn keep_whole(rows: Range<usize>, set: &TagSet, emissions: &mut ArrayViewMut2<f32>) {
    let fits = |label: Option<usize>, row: usize, tag: Tag| match label {
        None => tag.role == Role::Outside,
        Some(label) => {
            tag.role != Role::Outside
                && tag.label == label
                && (row == rows.start || tag.role.joins_left())
                && (row + 1 == rows.end || tag.role.joins_right())
        }
    };
    let score = |label: Option<usize>| -> f32 {
        let best_at = |row: usize| {
            let ids = (0..set.len()).filter(|&id| fits(label, row, set.tags()[id]));
            ids.map(|id| emissions[[row, id]]).fold(f32::NEG_INFINITY, f32::max)
        };
        rows.clone().map(best_at).sum()
    };
    let mut best = None;
    let mut best_score = score(None);
    for label in (0..set.types().len()).map(Some) {
        let own_score = score(label);
        if own_score > best_score {
            best = label;
            best_score = own_score;
        }
    }
    for row in rows.clone() {
        forbid(emissions.row_mut(row), |id| !fits(best, row, set.tags()[id]));
    }
}
