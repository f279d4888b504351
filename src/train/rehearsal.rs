//! Training a model further on data that never marks some of its types, without losing them.
//!
//! In such data `O` means "none of the marked types". The old model is the teacher of all that the
//! labels leave open, and the new one starts out equal to it.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rand::Rng;

use super::distillation::teacher::labelled_by;
use super::setup::Setup;
use crate::config::settings::Unmarked;
use crate::corpus::Corpus;
use crate::crf::{CrfParams, Workspace};
use crate::error::{Error, Result};
use crate::math::Packing;
use crate::message::{Advice, message};
use crate::model::Model;
use crate::tagger::Crfs;
use crate::tags::{Span, Tag, Task, find_type};

/// So far below `O`, the old model picks a new tag only where the labels leave no other.
const ONLY_IF_FORCED: f32 = 1e3;
/// A type is unmarked if, in a sample of this size, the old model finds so many times its marks.
const SAMPLE_SENTENCES: usize = 500;
const FAR_MORE: usize = 4;
/// An old type hides a new one if over one in so many of its spans lie on one of that.
const OFTEN: usize = 10;
/// The id of `O`.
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

/// The scores of `crf` for so many tags, where a new tag has those of `O`.
pub(super) fn widened_crf(crf: &CrfParams<f32>, tags: usize) -> [Array2<f32>; 3] {
    let widened = |scores: &Array2<f32>, shape| {
        let behind = |i: usize, known: usize| if i < known { i } else { FALLBACK };
        let (rows, columns) = scores.dim();
        Array2::from_shape_fn(shape, |(i, j)| scores[[behind(i, rows), behind(j, columns)]])
    };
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
        let (tags, crfs, workspace) = (old.tag_set(), Crfs::new(old), &mut Workspace::default());
        let old_labels = tags.labels_of(corpus);
        let mut found = vec![0; tags.types().len()];
        let mut mistaken = found.clone();
        for (i, sentence) in corpus.sentences().iter().enumerate() {
            let mut new = corpus.all_spans(sentence);
            new.retain(|span| old_labels[span.label].is_none());
            for span in
                crfs.spans(sentence, emissions(i)?.view_mut(), workspace).unwrap_or_default()
            {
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

    /// Draws a path from the old model's distribution over those that one level's labels allow, and makes it
    /// their target. A new tag has the emissions of `O`. Where a tag of it may hide a new type, the labels alone can rule that out.
    ///
    /// So on average the loss is the cross-entropy with the old model, summed over the new types.
    pub fn draw_targets(
        &self,
        packing: &Packing,
        mut allowed: ArrayViewMut2<bool>,
        old_emissions: ArrayView2<f32>,
        crf: &CrfParams<f32>,
        rng: &mut impl Rng,
    ) {
        let is_new = |tag: usize| tag >= self.is_unmarked.len();
        for mut allowed in allowed.rows_mut().into_iter().filter(|row| row[FALLBACK]) {
            allowed.iter_mut().zip(&self.is_unmarked).for_each(|(tag, is_open)| *tag |= is_open);
        }
        let mut emissions = old_emissions.as_standard_layout().into_owned();
        for ((row, tag), score) in emissions.indexed_iter_mut() {
            *score += match (allowed[[row, tag]], is_new(tag)) {
                (false, _) => f32::NEG_INFINITY,
                (true, true) => -ONLY_IF_FORCED,
                // With Gumbel noise on the emissions, the best path is nearly a fair draw.
                (true, false) => -(-rng.random_range(f32::MIN_POSITIVE..1.0).ln()).ln(),
            };
        }
        let path = crf.decode(packing, emissions.view());
        for ((row, tag), allowed) in allowed.indexed_iter_mut() {
            let drawn = path[row] as usize;
            *allowed &= match is_new(drawn) {
                true => is_new(tag) || tag == FALLBACK,
                false => tag == drawn || is_new(tag) && self.hides_new_types[drawn],
            };
        }
    }
}
