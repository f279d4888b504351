//! What a model stores of its dev set, to set the thresholds for any leak rate later.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::corpus::{Corpus, Sentence};
use crate::tags::{Role, TagSet};

/// A token that is more likely in an entity than not is hidden at any rate.
pub(super) const HIGHEST_THRESHOLD: f32 = 0.5;

/// The lowest score of each entity of a dev set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeakScores {
    pub(super) types: BTreeMap<String, ScoresOfType>,
    /// Whether they are those of a trial run, and not of the model that holds them.
    pub is_estimate: bool,
}

/// The lists are sorted, and have only the scores below [`HIGHEST_THRESHOLD`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ScoresOfType {
    pub entities: usize,
    /// When all types are hidden.
    pub among_all: Vec<f32>,
    /// When this type may be the only one.
    pub alone: Vec<f32>,
}

/// The lowest scores among the tokens of one gold entity.
pub(crate) struct EntityScores {
    label: usize,
    among_all: f32,
    alone: f32,
}

/// A token's score for a type: its probability, plus the square of that of all other hidden types.
/// A name that is surely taken for a place is hidden all the same, and so must not lower the
/// threshold of names; but a faint chance of a place is for the threshold of places to judge.
pub(super) fn score(own: f32, all: f32) -> f32 {
    own + (all - own).powi(2)
}

/// From the marginals of the tags to those of the types, as `[token, type]`.
pub(crate) fn type_probabilities(set: &TagSet, marginals: ArrayView2<f32>) -> Array2<f32> {
    let mut probabilities = Array2::zeros((marginals.nrows(), set.types().len()));
    for (tag, column) in set.tags().iter().zip(marginals.columns()) {
        if tag.role != Role::Outside {
            probabilities.column_mut(tag.label).scaled_add(1.0, &column);
        }
    }
    probabilities
}

/// Those of each gold entity of a sentence. `labels` has the model's type, if it has one, for each
/// type of the corpus.
pub(crate) fn entity_scores(
    corpus: &Corpus,
    sentence: &Sentence,
    labels: &[Option<usize>],
    probabilities: ArrayView2<f32>,
) -> Vec<EntityScores> {
    let spans =
        corpus.all_spans(sentence).into_iter().filter(|span| corpus.settles(sentence, span));
    let scores = spans.filter_map(|span| {
        let label = labels[span.label]?;
        let rows = (span.start..span.end).map(|t| probabilities.row(t));
        // A sentence with no path has no probabilities, and `max` makes those 0.
        let lowest = |score: &dyn Fn(ArrayView1<f32>) -> f32| {
            rows.clone().map(|row| score(row).max(0.0)).fold(1.0, f32::min)
        };
        let among_all = lowest(&|row| score(row[label], row.iter().sum()));
        Some(EntityScores { label, among_all, alone: lowest(&|row| row[label]) })
    });
    scores.collect()
}

impl LeakScores {
    /// From the [`entity_scores`] of all of `dev`. A span that its tokens cannot express counts as
    /// one that no threshold hides.
    pub fn new(set: &TagSet, dev: &Corpus, scores: impl IntoIterator<Item = EntityScores>) -> Self {
        let unreachable = dev.unreachable().iter().filter_map(|span| set.find_type(&span.kind));
        let unreachable =
            unreachable.map(|label| EntityScores { label, among_all: 0.0, alone: 0.0 });
        let mut types: BTreeMap<String, ScoresOfType> = BTreeMap::new();
        for EntityScores { label, among_all, alone } in scores.into_iter().chain(unreachable) {
            let own = types.entry(set.types()[label].clone()).or_default();
            own.entities += 1;
            own.among_all.extend(Some(among_all).filter(|&score| score < HIGHEST_THRESHOLD));
            own.alone.extend(Some(alone).filter(|&score| score < HIGHEST_THRESHOLD));
        }
        for own in types.values_mut() {
            own.among_all.sort_by(f32::total_cmp);
            own.alone.sort_by(f32::total_cmp);
        }
        Self { types, is_estimate: false }
    }

    /// The same, for a model that was trained as this one was, but on its dev set too.
    pub fn as_estimate(&self) -> Self {
        Self { is_estimate: true, ..self.clone() }
    }

    /// The number of entities that they are of.
    pub fn entities(&self) -> usize {
        self.types.values().fold(0, |sum, own| own.entities.saturating_add(sum))
    }
}
