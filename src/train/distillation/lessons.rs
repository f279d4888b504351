//! From what the teacher has labelled to the targets of a batch.

use ndarray::{Array2, Zip};
use rustc_hash::FxHashSet;

use super::store::{Lesson, Store};
use crate::corpus::Sentence;
use crate::crf::CrfParams;
use crate::features::Batch;
use crate::model::ModelSpec;
use crate::{Model, Result};

/// The teacher's emissions, numbered as [`Examples`](crate::train::batches::Examples) are.
pub(in crate::train) struct Lessons {
    pub teacher: Model,
    pub(super) store: Store,
    pub(super) labelled: usize,
    /// How many labelled sentences start the store: all if they have gaps to fill, or else none.
    pub(super) stored_labelled: usize,
    /// How many of the unlabelled tokens are in sentences that were made by swapping entities.
    pub swapped_tokens: usize,
    /// Those of the labelled and the unlabelled text.
    pub characters: FxHashSet<char>,
}

impl Lessons {
    pub fn checksum(&self) -> u32 {
        self.store.checksum()
    }

    pub fn unlabelled_lengths(&self) -> impl ExactSizeIterator<Item = usize> {
        (self.stored_labelled..self.store.len()).map(|number| self.store.tokens(number))
    }

    pub fn unlabelled_sentences(&self) -> impl Iterator<Item = Result<Sentence>> + Send {
        let numbers = self.stored_labelled..self.store.len();
        numbers.map(|number| Ok(self.store.read(number)?.sentence))
    }

    /// The lesson for each of these examples, unless its gold labels say it all.
    pub fn read(&self, examples: &[usize]) -> Result<Vec<Option<Lesson>>> {
        let skipped = self.labelled - self.stored_labelled;
        let read = |&example: &usize| match example.checked_sub(skipped) {
            Some(number) => self.store.read(number).map(Some),
            None => Ok(None),
        };
        examples.iter().map(read).collect()
    }

    /// Gives `batch` the teacher's distribution over the paths that `batch.allowed` leaves.
    pub fn set_targets(
        &self,
        batch: &mut Batch,
        lessons: &[Option<Lesson>],
        student: &ModelSpec,
    ) -> Result<()> {
        let mut emissions = Array2::zeros(batch.allowed.dim());
        for (rank, &place) in batch.packing.order().iter().enumerate() {
            let Some(lesson) = &lessons[place] else { continue };
            for (row, scores) in batch.packing.rows_of(rank).zip(lesson.emissions.rows()) {
                emissions.row_mut(row).assign(&scores);
            }
        }
        let crf = self.crf_for(student);
        let temperature = student.features.settings.distillation.temperature;
        if temperature > 0.0 {
            let temperature = temperature * f64::from(self.teacher.temperature());
            let allowed = Some(batch.allowed.view());
            let counts =
                crf.expected_counts(&batch.packing, emissions.view(), allowed, temperature);
            batch.teacher = Some(counts?);
            return Ok(());
        }

        Zip::from(&mut emissions).and(&batch.allowed).for_each(|score, &is_allowed| {
            if !is_allowed {
                *score = f32::NEG_INFINITY;
            }
        });
        batch.allowed.fill(false);
        for (row, tag) in crf.decode(&batch.packing, emissions.view()).into_iter().enumerate() {
            batch.allowed[[row, tag as usize]] = true;
        }
        Ok(())
    }

    /// The teacher's CRF, which must forbid all that the student's does.
    fn crf_for(&self, student: &ModelSpec) -> CrfParams<f32> {
        let teacher = self.teacher.chain(1.0);
        let head = &student.architecture.head;
        let mut transitions = teacher.transitions.to_owned();
        let mut start = teacher.start.to_owned();
        let mut end = teacher.end.to_owned();
        forbid(transitions.iter_mut(), &head.can_follow);
        forbid(start.iter_mut(), &head.can_start);
        forbid(end.iter_mut(), &head.can_end);
        CrfParams::new(transitions.view(), start.view(), end.view())
    }
}

fn forbid<'a>(scores: impl Iterator<Item = &'a mut f32>, allowed: &[bool]) {
    for (score, &is_allowed) in scores.zip(allowed) {
        if !is_allowed {
            *score = f32::NEG_INFINITY;
        }
    }
}
