//! Training a model further on data that never marks some of its types, without losing them.
//!
//! In such data `O` means "none of the marked types". The old model is the teacher of all that the
//! labels leave open, and the new one starts out equal to it.

use std::sync::Arc;

use ndarray::{Array2, Axis};
use rand::Rng;

use super::distillation::teacher::labelled_by;
use super::setup::Setup;
use crate::config::settings::Unmarked;
use crate::corpus::Corpus;
use crate::crf::{CrfParams, Emissions, Workspace};
use crate::error::{Error, Result};
use crate::features::Batch;
use crate::message::{Advice, message};
use crate::model::Model;
use crate::tags::{Span, Tag, Task, find_type};

/// How far a new tag's score starts below that of `O`.
const NEW_TAG_HANDICAP: f32 = 4.0;
/// So far below it, the old model picks a new tag only where the labels leave no other.
const ONLY_IF_FORCED: f32 = 1e3;
/// A type is unmarked if, in a sample of this size, the old model finds so many times its marks.
const SAMPLE_SENTENCES: usize = 500;
const FAR_MORE: usize = 4;
/// An old type hides a new one if over one in so many of its spans lie on one of that.
const OFTEN: usize = 10;
/// The id of `O`, and the row of a table for what it does not know.
const FALLBACK: usize = 0;

/// The types of `old` that `corpus` never or hardly ever marks, and that are therefore unknown in it.
pub(super) fn unmarked_types(
    old: &Model,
    corpus: &Corpus,
    unmarked: Unmarked,
    setup: &Setup,
) -> Result<Vec<String>> {
    if old.task() == Task::Spans && unmarked != Unmarked::Outside {
        let never = corpus.never_marked(old.types());
        if never.len() == old.types().len() || corpus.is_partial() {
            return Ok(never);
        }
        // A stray label must not pass for a type that was looked for.
        let count = corpus.sentences().len();
        let sample = corpus.select((0..count).step_by(count.div_ceil(SAMPLE_SENTENCES)));
        let found = labelled_by(old, setup.device, corpus, sample.sentences().to_vec())?;
        let spans_in = |corpus: &Corpus, kind: &str| {
            find_type(corpus.types(), kind).map_or(0, |label| corpus.type_counts()[label])
        };
        let is_unmarked = |kind: &&String| {
            never.contains(kind)
                || spans_in(&found, kind) > FAR_MORE * (spans_in(&sample, kind) + 1)
        };
        return Ok(old.types().iter().filter(is_unmarked).cloned().collect());
    }
    if setup.unlabelled.is_empty() {
        return Ok(Vec::new());
    }
    Err(Error::config(message![
        Advice::Option("unlabelled"),
        " lets a model of entities keep what it knows, which does not go with ",
        match old.task() {
            Task::Spans => message![Advice::value("unmarked", "outside")],
            task => message![format!("a model whose task is {task}")],
        }
    ]))
}

/// Makes `model`, which has grown from `old`, tag as that does: each new row or tag starts as a copy
/// of the one that stood in for it.
pub(super) fn start_as(old: &Model, model: &mut Model) {
    let weights = Arc::make_mut(&mut model.weights);
    for (name, before) in &old.float_weights().0 {
        let grown = weights.get_mut(name);
        *grown = widened(before, grown.dim());
    }
    let new_tags = old.labels().len()..;
    weights
        .get_mut("linear.bias")
        .slice_mut(ndarray::s![.., new_tags])
        .mapv_inplace(|bias| bias - NEW_TAG_HANDICAP);
}

fn widened(matrix: &Array2<f32>, (rows, columns): (usize, usize)) -> Array2<f32> {
    let from = |count: usize, old: usize| {
        Vec::from_iter((0..count).map(|i| if i < old { i } else { FALLBACK }))
    };
    let by_row = matrix.select(Axis(0), &from(rows, matrix.nrows()));
    by_row.select(Axis(1), &from(columns, matrix.ncols())).as_standard_layout().into_owned()
}

/// The scores of `crf` for so many tags, where a new tag has those of `O`.
pub(super) fn widened_crf(crf: &CrfParams<f32>, tags: usize) -> [Array2<f32>; 3] {
    let edge =
        |scores: &ndarray::Array1<f32>| widened(&scores.clone().insert_axis(Axis(0)), (1, tags));
    [widened(&crf.transitions, (tags, tags)), edge(&crf.start), edge(&crf.end)]
}

/// How the old model's tags bear on the new data.
pub(super) struct Rehearsal {
    /// For each of its tags, whether the labels leave that open wherever they say `O`.
    is_unmarked: Vec<bool>,
    /// For each, whether the old model often gives it to entities of a new type, as it does `O`.
    hides_new_types: Vec<bool>,
}

impl Rehearsal {
    /// `emissions` gives the old model's for a sentence of `corpus`.
    pub fn new(
        old: &Model,
        unmarked: &[String],
        corpus: &Corpus,
        emissions: impl Fn(usize) -> Result<Array2<f32>>,
    ) -> Result<Self> {
        let (tags, crf, workspace) = (old.tag_set(), old.crf(1.0), &mut Workspace::default());
        let old_labels = tags.labels_of(corpus);
        let mut found = vec![0; tags.types().len()];
        let mut mistaken = found.clone();
        for (i, sentence) in corpus.sentences().iter().enumerate() {
            let mut new = corpus.spans(sentence);
            new.retain(|span| old_labels[span.label].is_none());
            let path = crf.viterbi(Emissions::new(emissions(i)?.view()), workspace);
            for span in tags.spans(&path.map(|path| path.tags).unwrap_or_default()) {
                found[span.label] += 1;
                let overlaps = |other: &Span| other.start < span.end && span.start < other.end;
                mistaken[span.label] += usize::from(new.iter().any(overlaps));
            }
        }
        let by_tag = |outside: bool, of_type: &dyn Fn(usize) -> bool| {
            let of_tag =
                |&tag: &Tag| if tag == Tag::OUTSIDE { outside } else { of_type(tag.label) };
            tags.tags().iter().map(of_tag).collect()
        };
        Ok(Self {
            is_unmarked: by_tag(false, &|label| unmarked.contains(&tags.types()[label])),
            hides_new_types: by_tag(true, &|label| mistaken[label] * OFTEN > found[label]),
        })
    }

    /// Draws a path from the old model's distribution over those that the labels allow, and makes it
    /// the batch's target. Where a tag of it may hide a new type, the labels alone can rule that out.
    ///
    /// So on average the loss is the cross-entropy with the old model, summed over the new types.
    pub fn draw_targets(
        &self,
        batch: &mut Batch,
        old_emissions: &Array2<f32>,
        crf: &CrfParams<f32>,
        rng: &mut impl Rng,
    ) {
        let is_new = |tag: usize| tag >= self.is_unmarked.len();
        for mut allowed in batch.allowed.rows_mut().into_iter().filter(|row| row[FALLBACK]) {
            allowed.iter_mut().zip(&self.is_unmarked).for_each(|(tag, is_open)| *tag |= is_open);
        }
        let mut emissions = widened(old_emissions, batch.allowed.dim());
        for ((row, tag), score) in emissions.indexed_iter_mut() {
            *score += match (batch.allowed[[row, tag]], is_new(tag)) {
                (false, _) => f32::NEG_INFINITY,
                (true, true) => -ONLY_IF_FORCED,
                // With Gumbel noise on the emissions, the best path is nearly a fair draw.
                (true, false) => -(-rng.random_range(f32::MIN_POSITIVE..1.0).ln()).ln(),
            };
        }
        let path = crf.decode(&batch.packing, emissions.view());
        for ((row, tag), allowed) in batch.allowed.indexed_iter_mut() {
            let drawn = path[row] as usize;
            *allowed &= match is_new(drawn) {
                true => is_new(tag) || tag == FALLBACK,
                false => tag == drawn || is_new(tag) && self.hides_new_types[drawn],
            };
        }
    }
}
