//! Training a model further on data that never marks some of its types, without losing them.
//!
//! In such data `O` means "none of the marked types". The old model is the teacher of all that the
//! labels leave open, and the new one starts out equal to it.

use std::path::PathBuf;
use std::sync::Arc;

use ndarray::{Array2, Axis};
use rand::Rng;

use crate::config::settings::Unmarked;
use crate::corpus::Corpus;
use crate::crf::CrfParams;
use crate::error::{Error, Result};
use crate::features::Batch;
use crate::message::{Advice, message};
use crate::model::Model;
use crate::tags::{TagSet, Task};

/// How far a new tag's score starts below that of `O`.
const NEW_TAG_HANDICAP: f32 = 4.0;
/// So far below it, the old model picks a new tag only where the labels leave no other.
const ONLY_IF_FORCED: f32 = 1e3;
/// The id of `O`, and the row of a table for what it does not know.
const FALLBACK: usize = 0;

/// The types of `old` that `corpus` never marks, and that are therefore unknown in it.
pub(super) fn unmarked_types(
    old: &Model,
    corpus: &Corpus,
    unmarked: Unmarked,
    raw_text: &[PathBuf],
) -> Result<Vec<String>> {
    if old.task() == Task::Spans && unmarked != Unmarked::Outside {
        return Ok(corpus.never_marked(old.types()));
    }
    if raw_text.is_empty() {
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

/// Draws a path from the old model's distribution over those that the labels allow, and makes it the
/// batch's target. A new type stays possible wherever the labels do not rule it out.
pub(super) fn draw_targets(
    batch: &mut Batch,
    old_emissions: &Array2<f32>,
    crf: &CrfParams<f32>,
    tags: &TagSet,
    unmarked: &[String],
    rng: &mut impl Rng,
) -> Result<()> {
    let old_tags = old_emissions.ncols();
    let is_new = |tag: usize| tag >= old_tags;
    let is_unmarked =
        |tag: usize| tag != FALLBACK && unmarked.contains(&tags.types()[tags.tags()[tag].label]);
    let unmarked_tags = Vec::from_iter((0..old_tags).filter(|&tag| is_unmarked(tag)));
    let mut emissions = widened(old_emissions, batch.allowed.dim());
    for mut allowed in batch.allowed.rows_mut().into_iter().filter(|allowed| allowed[FALLBACK]) {
        unmarked_tags.iter().for_each(|&tag| allowed[tag] = true);
    }
    for ((row, tag), score) in emissions.indexed_iter_mut() {
        *score += match (batch.allowed[[row, tag]], is_new(tag)) {
            (false, _) => f32::NEG_INFINITY,
            (true, true) => -ONLY_IF_FORCED,
            // Gumbel noise makes the best path a draw.
            (true, false) => -(-rng.random_range(f32::MIN_POSITIVE..1.0).ln()).ln(),
        };
    }
    let path = crf.decode(&batch.packing, emissions.view());
    for ((row, tag), allowed) in batch.allowed.indexed_iter_mut() {
        let drawn = path[row] as usize;
        *allowed &= tag == drawn || is_new(tag) || tag == FALLBACK && is_new(drawn);
    }
    Ok(())
}
