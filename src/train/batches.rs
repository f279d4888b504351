//! From a corpus to batches with gold tags. All chance comes from the seed and the place in the
//! run, so a run can be taken up at any step.

use ndarray::Array2;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::data::{Corpus, Gold};
use crate::features::UNKNOWN;
use crate::features::{Batch, batch};
use crate::model::ModelSpec;
use crate::nn::dropout_key;

/// The most sentences and tokens in a batch that is only scored.
const SCORED: (usize, usize) = (64, 4096);

pub(super) struct Examples<'a> {
    pub corpus: &'a Corpus,
    spec: &'a ModelSpec,
    gold: Vec<Gold>,
    lengths: Vec<usize>,
}

impl<'a> Examples<'a> {
    pub fn new(spec: &'a ModelSpec, corpus: &'a Corpus) -> Self {
        let (sentences, encoder) = (corpus.sentences(), spec.tags.encoder(corpus));
        let gold = sentences.par_iter().map(|sentence| encoder.gold(sentence)).collect();
        Self { corpus, spec, gold, lengths: sentences.iter().map(|s| s.len()).collect() }
    }

    pub fn tokens(&self, sentences: &[usize]) -> usize {
        sentences.iter().map(|&i| self.lengths[i]).sum()
    }

    /// The sentences of each batch of an epoch.
    pub fn shuffled(&self, epoch: usize) -> Vec<Vec<usize>> {
        let settings = &self.spec.features.settings.training;
        let mut rng = ChaCha8Rng::seed_from_u64(settings.seed);
        rng.set_stream(epoch as u64);
        let mut order = Vec::from_iter(0..self.lengths.len());
        order.shuffle(&mut rng);
        let sorted_together = match settings.sort_batches {
            0 => usize::MAX,
            count => count.saturating_mul(settings.batch_size),
        };
        order.chunks_mut(sorted_together).for_each(|part| part.sort_by_key(|&i| self.lengths[i]));
        let mut batches =
            batch::group(&order, &self.lengths, settings.batch_size, settings.batch_tokens);
        batches.shuffle(&mut rng);
        batches
    }

    /// The sentences of each batch, for scoring.
    pub fn by_length(&self) -> Vec<Vec<usize>> {
        let mut order = Vec::from_iter(0..self.lengths.len());
        order.sort_by_key(|&i| self.lengths[i]);
        batch::group(&order, &self.lengths, SCORED.0, SCORED.1)
    }

    pub fn batch(&self, sentences: &[usize]) -> Batch {
        let chosen: Vec<_> = sentences.iter().map(|&i| &self.corpus.sentences()[i]).collect();
        let mut batch = self.spec.features.batch(&chosen);
        batch.allowed = Array2::default((batch.packing.rows(), self.spec.tags.len()));
        for (rank, &place) in batch.packing.order().iter().enumerate() {
            for (t, row) in batch.packing.rows_of(rank).enumerate() {
                let tags = self.gold[sentences[place]].allowed(t);
                tags.for_each(|tag| batch.allowed[[row, tag as usize]] = true);
            }
        }
        batch
    }

    /// A batch to learn from. Some ids become unknown, so that the model learns what to do without
    /// them. `rates` say how often, by input and row.
    pub fn training_batch(&self, sentences: &[usize], step_key: u64, rates: &[Vec<f32>]) -> Batch {
        let (mut batch, mut rng) = (self.batch(sentences), ChaCha8Rng::seed_from_u64(step_key));
        for (lookup, rates) in batch.lookups.iter_mut().zip(rates) {
            for id in &mut lookup.ids {
                let rate = rates[*id as usize];
                if rate > 0.0 && rng.random::<f32>() < rate {
                    *id = UNKNOWN;
                }
            }
            lookup.group();
        }
        batch.words.iter_mut().for_each(|words| words.of_tokens.group());
        batch
    }
}

/// What all the chance of one step is drawn from.
pub(super) fn step_key(seed: u64, number: u64) -> u64 {
    dropout_key(dropout_key(seed, 0), number)
}
