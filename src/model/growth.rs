//! A trained model made larger, so that it can be trained further on other data.

use std::sync::Arc;

use ndarray::{Array2, Axis};

use super::architecture::{Head, Table};
use super::ensemble::{member_and_name, name_in_member};
use super::{Model, Weights};
use crate::config::Config;
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::features::{Features, FitSources, Fitted};
use crate::tags::Nesting;
use crate::text::TextRules;

/// How far a new tag's score starts below that of `O`.
const NEW_TAG_HANDICAP: f32 = 4.0;
/// The id of `O`, and the row of a table for what it does not know.
const FALLBACK: usize = 0;

impl Model {
    /// This model with rows added for the new tokens, features and tags of `corpus`. They are random,
    /// unless it `tags_as_before`: then each is a copy of the one that stood in for it.
    pub(crate) fn grow(
        &self,
        config: Config,
        rules: TextRules,
        corpus: &Corpus,
        tags_as_before: bool,
    ) -> Result<(Self, Fitted)> {
        let tags = self.spec.tags.grow(corpus)?;
        let mut features =
            Features { settings: config.settings(), rules, ..self.spec.features.clone() };
        let fitted = features.fit(corpus, FitSources::default())?;
        let token_size = self.spec.architecture.token_size();
        let mut model = Self::random(config, features, tags, token_size, corpus)?;
        self.copy_weights_to(&mut model, tags_as_before);
        Ok((model, fitted))
    }

    /// The same model, whose spans may overlap in these ways too. New levels are copies of its last,
    /// so it finds what it did.
    pub(crate) fn with_nesting(&self, nesting: Nesting) -> Result<Self> {
        let nesting = nesting.or(*self.spec.tags.nesting());
        if nesting == *self.spec.tags.nesting() {
            return Ok(self.clone());
        }
        let tags = self.spec.tags.with_nesting(nesting);
        let mut config = self.config().clone();
        config.set("head.levels", 0)?;
        let features = Features { settings: config.settings(), ..self.spec.features.clone() };
        let (tags, token_size) =
            (tags.map_err(Error::config)?, self.spec.architecture.token_size());
        let mut model = Self::from_parts(config, features, tags, token_size, |architecture| {
            Ok(Weights::zeros(&architecture.tensors()))
        })?;
        self.copy_weights_to(&mut model, true);
        Ok(Self { spec: model.spec, weights: model.weights, ..self.clone() })
    }

    /// The columns of its emissions that stand in for those of a larger `head`, where it has any.
    pub(crate) fn outputs_behind(&self, head: &Head) -> Vec<Option<usize>> {
        let own = self.head();
        let behind = |output: usize| {
            let (level, tag) = ((output / head.tags).min(own.levels - 1), output % head.tags);
            (tag < own.tags).then_some(level * own.tags + tag)
        };
        (0..head.outputs()).map(behind).collect()
    }

    /// The same, with the level's `O` for a new tag.
    pub(crate) fn outputs_or_outside_behind(&self, head: &Head) -> Vec<usize> {
        let behind = self.outputs_behind(head);
        let outside = |output: usize| behind[output - output % head.tags + FALLBACK];
        (0..head.outputs()).filter_map(|output| behind[output].or(outside(output))).collect()
    }

    /// What `larger` has beyond them stays as it is, unless it is to be `filled`.
    fn copy_weights_to(&self, larger: &mut Self, is_filled: bool) {
        let (old, head) = (self.float_weights(), larger.head().clone());
        let sparse = self.spec.architecture.sparse.as_ref().map(Table::tensor_name);
        let outputs = match is_filled {
            true => self.outputs_or_outside_behind(&head).into_iter().map(Some).collect(),
            false => self.outputs_behind(&head),
        };
        for (name, values) in &mut Arc::make_mut(&mut larger.weights).0 {
            let (member, own_name) = member_and_name(name);
            let before = old.get(&name_in_member(member, &self.name_behind(own_name, &head)));
            let first = |axis: usize| {
                let (count, known) = (values.len_of(Axis(axis)), before.len_of(Axis(axis)));
                let behind = |i| if i < known { Some(i) } else { is_filled.then_some(FALLBACK) };
                Vec::from_iter((0..count).map(behind))
            };
            let has_output_columns =
                own_name == "linear.bias" || Some(own_name) == sparse.as_deref();
            let rows = if own_name == "linear.weight" { outputs.clone() } else { first(0) };
            let columns = if has_output_columns { outputs.clone() } else { first(1) };
            copy(before, &rows, &columns, values);
            if is_filled && own_name == "linear.bias" {
                let biases = values.iter_mut().zip(self.outputs_behind(&head));
                biases
                    .filter(|(_, old)| old.is_none())
                    .for_each(|(bias, _)| *bias -= NEW_TAG_HANDICAP);
            }
        }
    }

    /// Its own tensor for one of a model with this `head`, which may have more levels.
    fn name_behind(&self, name: &str, head: &Head) -> String {
        let mut of_new_levels = (self.levels()..head.levels).flat_map(Head::tensor_names);
        match of_new_levels.position(|new| new == name) {
            Some(place) => Head::tensor_names(self.levels() - 1)[place % 3].clone(),
            None => name.to_owned(),
        }
    }
}

/// Each of `rows` and `columns` says where in `from` that of `to` comes from, if anywhere.
fn copy(
    from: &Array2<f32>,
    rows: &[Option<usize>],
    columns: &[Option<usize>],
    to: &mut Array2<f32>,
) {
    for ((i, j), value) in to.indexed_iter_mut() {
        if let (Some(row), Some(column)) = (rows[i], columns[j]) {
            *value = from[[row, column]];
        }
    }
}
