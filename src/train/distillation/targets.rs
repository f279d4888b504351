//! From what the teacher has labelled to the targets of a batch.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rand::Rng;
use rustc_hash::FxHashSet;

use super::store::{Store, StoredSentence};
use crate::corpus::Sentence;
use crate::crf::CrfParams;
use crate::error::Result;
use crate::features::Batch;
use crate::math::Packing;
use crate::model::architecture::Head;
use crate::model::{Model, ModelSpec};
use crate::train::rehearsal::{Rehearsal, widened_crf};

/// The teacher's emissions: for the labelled sentences if they have gaps to fill, and then for others.
pub(in crate::train) struct TeacherTargets {
    pub teacher: Model,
    pub(super) store: Store,
    pub(super) stored_labelled: usize,
    /// The numbers of the copies with entities swapped.
    pub(super) swapped: Range<usize>,
    /// If the teacher is the model that training starts from, how it fills the labels in.
    pub rehearsal: Option<Rehearsal>,
    /// Those of the labelled and the unlabelled text.
    pub characters: FxHashSet<char>,
}

impl TeacherTargets {
    pub fn checksum(&self) -> u32 {
        self.store.checksum()
    }

    pub fn unlabelled_lengths(&self) -> impl ExactSizeIterator<Item = usize> {
        (self.stored_labelled..self.store.len()).map(|number| self.store.tokens(number))
    }

    pub fn unlabelled_sentences(
        &self,
        with_swapped: bool,
    ) -> impl Iterator<Item = Result<Sentence>> + Send {
        let numbers = self.stored_labelled..self.store.len();
        let numbers = numbers.filter(move |number| with_swapped || !self.swapped.contains(number));
        numbers.map(|number| Ok(self.store.read(number)?.sentence))
    }

    /// What is stored for each of these examples, unless its gold labels say it all. The first so many
    /// examples are `labelled`.
    pub fn read(&self, examples: &[usize], labelled: usize) -> Result<Vec<Option<StoredSentence>>> {
        let number = |example: usize| match example.checked_sub(labelled) {
            Some(unlabelled) => Some(self.stored_labelled + unlabelled),
            None => (example < self.stored_labelled).then_some(example),
        };
        examples.iter().map(|&i| number(i).map(|i| self.store.read(i)).transpose()).collect()
    }

    /// Gives `batch` the teacher's distribution over the paths that `batch.allowed` leaves.
    pub fn set_targets(
        &self,
        batch: &mut Batch,
        stored: &[Option<StoredSentence>],
        student: &ModelSpec,
        rng: &mut impl Rng,
    ) -> Result<()> {
        let mut emissions = Array2::zeros((batch.packing.rows(), self.teacher.labels().len()));
        for (rank, &place) in batch.packing.order().iter().enumerate() {
            let Some(stored) = &stored[place] else { continue };
            for (row, scores) in batch.packing.rows_of(rank).zip(stored.emissions.rows()) {
                emissions.row_mut(row).assign(&scores);
            }
        }
        let head = &student.architecture.head;
        if self.rehearsal.is_some() {
            emissions = emissions.select(Axis(1), &self.teacher.outputs_or_outside_behind(head));
        }
        let temperature = student.features.settings.distillation.temperature;
        let temperature = temperature * f64::from(self.teacher.temperature());
        for (level, crf) in self.teacher.crfs(1.0).iter().enumerate() {
            let (crf, emissions) = (restricted(crf, head), head.of_level(emissions.view(), level));
            let (packing, allowed) =
                (&batch.packing, batch.allowed.slice_mut(s![.., head.columns(level)]));
            if let Some(rehearsal) = &self.rehearsal {
                rehearsal.draw_targets(packing, allowed, emissions, &crf, rng);
            } else if temperature > 0.0 {
                let allowed = Some(allowed.view());
                batch.teacher.push(crf.expected_counts(
                    packing,
                    emissions,
                    allowed,
                    temperature,
                )?);
            } else {
                keep_best_paths(packing, allowed, emissions, &crf);
            }
        }
        Ok(())
    }
}

/// Of the paths that are `allowed`, leaves only the teacher's best.
fn keep_best_paths(
    packing: &Packing,
    mut allowed: ArrayViewMut2<bool>,
    emissions: ArrayView2<f32>,
    crf: &CrfParams<f32>,
) {
    let score = |at| if allowed[at] { emissions[at] } else { f32::NEG_INFINITY };
    let best = crf.decode(packing, Array2::from_shape_fn(emissions.dim(), score).view());
    allowed.indexed_iter_mut().for_each(|((row, tag), own)| *own = tag == best[row] as usize);
}

/// A teacher's CRF, which must forbid all that the student's `head` does.
fn restricted(crf: &CrfParams<f32>, head: &Head) -> CrfParams<f32> {
    let [mut transitions, mut start, mut end] = widened_crf(crf, head.tags);
    forbid(transitions.iter_mut(), &head.can_follow);
    forbid(start.iter_mut(), &head.can_start);
    forbid(end.iter_mut(), &head.can_end);
    CrfParams::new(transitions.view(), start.row(0), end.row(0))
}

fn forbid<'a>(scores: impl Iterator<Item = &'a mut f32>, allowed: &[bool]) {
    for (score, &is_allowed) in scores.zip(allowed) {
        if !is_allowed {
            *score = f32::NEG_INFINITY;
        }
    }
}
