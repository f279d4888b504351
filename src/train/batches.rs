//! From sentences to batches with their targets. All randomness comes from the seed and the place
//! in the run, so a run can be resumed at any step.

use std::borrow::Cow;

use ndarray::Array2;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::distillation::TeacherTargets;
use crate::corpus::{Corpus, GoldEncoder, Sentence};
use crate::error::Result;
use crate::features::{Batch, Case, TokenVectors, UNKNOWN, batch};
use crate::model::ModelSpec;
use crate::tags::Gold;

/// The most sentences and tokens in a batch that is only scored.
const SCORED_SENTENCES: usize = 64;
const SCORED_TOKENS: usize = 4096;

/// Numbered sentences: the labelled ones, and then any that only a teacher has labelled.
pub(super) struct Examples<'a> {
    pub corpus: &'a Corpus,
    spec: &'a ModelSpec,
    /// By sentence, and then by level.
    gold: Vec<Vec<Gold>>,
    encoder: GoldEncoder<'a>,
    /// The transformer's, for the sentences of `corpus`.
    vectors: TokenVectors,
    targets: Option<&'a TeacherTargets>,
    lengths: Vec<usize>,
}

impl<'a> Examples<'a> {
    pub fn new(
        spec: &'a ModelSpec,
        corpus: &'a Corpus,
        vectors: TokenVectors,
        targets: Option<&'a TeacherTargets>,
    ) -> Self {
        let encoder = spec.tags.encoder(corpus);
        let gold = corpus.sentences().iter().map(|sentence| encoder.levels(sentence)).collect();
        let mut lengths: Vec<usize> = corpus.sentences().iter().map(Sentence::len).collect();
        if let Some(targets) = targets {
            lengths.extend(targets.unlabelled_lengths());
        }
        Self { corpus, spec, gold, encoder, vectors, targets, lengths }
    }

    pub fn token_count(&self, sentences: &[usize]) -> usize {
        sentences.iter().map(|&i| self.lengths[i]).sum()
    }

    /// The sentences of each batch of an epoch.
    pub fn shuffled(&self, epoch: usize) -> Vec<Vec<usize>> {
        let settings = &self.spec.features.settings.training;
        let mut rng = ChaCha8Rng::seed_from_u64(settings.seed);
        rng.set_stream(epoch as u64);
        let mut order = Vec::from_iter(0..self.lengths.len());
        if self.targets.is_some_and(|targets| targets.rehearsal.is_some()) {
            // Only the labelled sentences teach the new types, so the others must not drown them.
            let labelled = self.gold.len();
            order[labelled..].shuffle(&mut rng);
            order.truncate(labelled * (1 + self.spec.features.settings.distillation.rehearsal));
        }
        order.shuffle(&mut rng);
        let sorted_together = match settings.sort_batches {
            0 => usize::MAX,
            count => count.saturating_mul(settings.batch_size),
        };
        for part in order.chunks_mut(sorted_together) {
            part.sort_by_key(|&i| self.lengths[i]);
        }
        let mut batches =
            batch::group(&order, &self.lengths, settings.batch_size, settings.batch_tokens);
        batches.shuffle(&mut rng);
        batches
    }

    /// Every `stride`th sentence, in batches for scoring.
    pub fn by_length(&self, stride: usize) -> Vec<Vec<usize>> {
        let mut order = Vec::from_iter((0..self.lengths.len()).step_by(stride));
        order.sort_by_key(|&i| self.lengths[i]);
        batch::group(&order, &self.lengths, SCORED_SENTENCES, SCORED_TOKENS)
    }

    /// The inputs and the targets of these sentences.
    pub fn batch(&self, numbers: &[usize]) -> Result<Batch> {
        self.batch_with(numbers, &vec![None; numbers.len()], &mut ChaCha8Rng::seed_from_u64(0))
    }

    /// Each sentence is in the case that `cases` has at its place, or else as it was written.
    fn batch_with(
        &self,
        numbers: &[usize],
        cases: &[Option<Case>],
        rng: &mut impl Rng,
    ) -> Result<Batch> {
        let labelled = self.corpus.sentences();
        let taught = match self.targets {
            Some(targets) => targets.read(numbers, labelled.len())?,
            None => Vec::new(),
        };
        let sentence = |(place, &i): (usize, &usize)| match labelled.get(i) {
            Some(sentence) => sentence,
            None => &taught[place].as_ref().expect("the teacher has read it").sentence,
        };
        let recased = |(place, i): (usize, &usize)| match cases[place] {
            Some(case) => Cow::Owned(case.apply(sentence((place, i)))),
            None => Cow::Borrowed(sentence((place, i))),
        };
        let sentences = Vec::from_iter(numbers.iter().enumerate().map(recased));

        let mut batch =
            self.spec.features.batch(&Vec::from_iter(sentences.iter().map(Cow::as_ref)));
        self.vectors.fill(
            &mut batch,
            numbers,
            &Vec::from_iter(cases.iter().map(Option::is_some)),
        )?;
        self.set_gold(&mut batch, numbers);
        if let Some(targets) = self.targets {
            targets.set_targets(&mut batch, &taught, self.spec, rng)?;
        }
        Ok(batch)
    }

    /// Sets what the gold labels allow, which with no labels is everything, and at what cost.
    fn set_gold(&self, batch: &mut Batch, numbers: &[usize]) {
        let head = &self.spec.architecture.head;
        let shape = (batch.packing.rows(), head.outputs());
        let (mut allowed, mut penalties) = (Array2::default(shape), None);
        for (rank, &place) in batch.packing.order().iter().enumerate() {
            let Some(levels) = self.gold.get(numbers[place]) else {
                batch.packing.rows_of(rank).for_each(|row| allowed.row_mut(row).fill(true));
                continue;
            };
            let open = self.encoder.open_tags(&self.corpus.sentences()[numbers[place]]);
            for (level, gold) in levels.iter().enumerate() {
                let first = head.columns(level).start;
                for (t, row) in batch.packing.rows_of(rank).enumerate() {
                    gold.allowed(t).for_each(|tag| allowed[[row, first + tag as usize]] = true);
                    // The first tag is `O`.
                    if !allowed[[row, first]] {
                        continue;
                    }
                    for (output, cost) in (first..).zip(&open).filter_map(|(i, c)| Some((i, (*c)?)))
                    {
                        if !std::mem::replace(&mut allowed[[row, output]], true) && cost > 0.0 {
                            penalties.get_or_insert_with(|| Array2::zeros(shape))[[row, output]] =
                                cost;
                        }
                    }
                }
            }
        }
        (batch.allowed, batch.penalties) = (allowed, penalties);
    }

    /// Another case for a sentence, now and then. A transformer has read it in just one.
    fn draw_case(&self, sentence: usize, rng: &mut impl Rng) -> Option<Case> {
        let recasing = &self.spec.features.settings.recasing;
        let is_drawn = recasing.applies(rng);
        is_drawn.then(|| self.vectors.other_case(sentence, || recasing.case(rng.random())))?
    }

    /// A batch with some sentences recased, and with word dropout: some ids become unknown, so that
    /// the model learns what to do without them. `rates` say how often, by input and row.
    pub fn training_batch(
        &self,
        numbers: &[usize],
        seed: u64,
        rates: &[Vec<f32>],
    ) -> Result<Batch> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let cases = Vec::from_iter(numbers.iter().map(|&i| self.draw_case(i, &mut rng)));
        let mut batch = self.batch_with(numbers, &cases, &mut rng)?;
        for (lookup, rates) in batch.lookups.iter_mut().zip(rates) {
            for id in &mut lookup.ids {
                let rate = rates[*id as usize];
                if rate > 0.0 && rng.random::<f32>() < rate {
                    *id = UNKNOWN;
                }
            }
            lookup.group();
        }
        if let Some(words) = &mut batch.words {
            words.of_tokens.group();
        }
        Ok(batch)
    }
}
