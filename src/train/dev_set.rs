//! The sentences that score an epoch, decoded as a tagger would decode them.

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::batches::Examples;
use crate::control::Epoch;
use crate::crf::{CrfParams, Workspace};
use crate::device::Device;
use crate::error::Result;
use crate::eval::score_spans;
use crate::model::Model;
use crate::tagger::{Crfs, InferenceBackend};
use crate::tags::Span;

pub(super) struct DevSet<'a> {
    pub examples: Examples<'a>,
    pub device: Device,
    /// Whether its labels are a teacher's, and not gold.
    pub is_agreement: bool,
}

impl DevSet<'_> {
    /// Gives `epoch` the score of `model`: F1, or accuracy if the task is labels. Partial labels can
    /// give only the loss.
    pub fn score(&self, model: &Model, epoch: &mut Epoch) -> Result<()> {
        let corpus = self.examples.corpus;
        if corpus.is_partial() {
            epoch.dev_loss = Some(self.loss(model)? / corpus.token_count() as f64);
            return Ok(());
        }
        let spans = self.decode(model, 1, |_, _, spans| spans)?;
        let score = Some(score_spans(corpus, model.types(), &spans).headline());
        *(if self.is_agreement { &mut epoch.agreement } else { &mut epoch.dev_score }) = score;
        Ok(())
    }

    fn loss(&self, model: &Model) -> Result<f64> {
        let (backend, crfs) = (InferenceBackend::new(model, self.device)?, model.crfs(1.0));
        let loss = |numbers: Vec<usize>| {
            let batch = self.examples.batch(&numbers)?;
            let (head, emissions) = (model.head(), backend.batch_emissions(&batch)?);
            let of_level = |(level, crf): (usize, &CrfParams<f32>)| {
                let allowed = head.of_level(batch.allowed.view(), level);
                crf.loss(&batch.packing, head.of_level(emissions.view(), level), allowed)
            };
            Ok(crfs.iter().enumerate().map(of_level).sum::<f64>())
        };
        let losses =
            self.examples.by_length(1).into_par_iter().map(loss).collect::<Result<Vec<_>>>();
        // Summed in order, so that the number of threads cannot show.
        Ok(losses?.iter().sum())
    }

    /// For every `stride`th sentence, in order, what `keep` makes of its number, its emissions with
    /// the masks on, and the spans of its best path that are of a type to be scored.
    pub fn decode<T: Send>(
        &self,
        model: &Model,
        stride: usize,
        keep: impl Fn(usize, Array2<f32>, Vec<Span>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (backend, crfs) = (InferenceBackend::new(model, self.device)?, Crfs::new(model));
        let corpus = self.examples.corpus;
        let is_scored = Vec::from_iter(model.types().iter().map(|kind| !corpus.leaves_out(kind)));
        let decode_batch = |numbers: Vec<usize>| {
            let batch = self.examples.batch(&numbers)?;
            let packed = backend.batch_emissions(&batch)?;
            let workspace = &mut Workspace::default();
            let decode_one = |(rank, &place): (usize, &usize)| {
                let number = numbers[place];
                let mut emissions =
                    packed.select(Axis(0), &Vec::from_iter(batch.packing.rows_of(rank)));
                let sentence = &corpus.sentences()[number];
                let mut spans =
                    crfs.spans(sentence, emissions.view_mut(), workspace).unwrap_or_default();
                let is_open =
                    |span: &Span| corpus.leaves_open(sentence, &model.types()[span.label]);
                spans.retain(|span| is_scored[span.label] && !is_open(span));
                (number, keep(number, emissions, spans))
            };
            Ok(Vec::from_iter(batch.packing.order().iter().enumerate().map(decode_one)))
        };
        let batches = self.examples.by_length(stride).into_par_iter().map(decode_batch);
        let mut decoded =
            Vec::from_iter(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        decoded.sort_unstable_by_key(|&(number, _)| number);
        Ok(decoded.into_iter().map(|(_, kept)| kept).collect())
    }
}
