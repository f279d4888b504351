//! The training loop, the same for every device.

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::batches::Examples;
use super::checkpoint::{CheckpointWriter, Position, Snapshot};
use super::dev_set::DevSet;
use super::first_model::FirstModel;
use super::schedule::{optimizer, step, step_seed};
use super::training::Ending;
use crate::config::settings::{self, Keep};
use crate::control::{Control, Epoch, Event, Progress};
use crate::cuda::engine::GpuEngine;
use crate::device::Device;
use crate::error::Result;
use crate::features::Batch;
use crate::model::cpu_engine::CpuEngine;
use crate::model::engine::{Engine, State};
use crate::model::ensemble::EnsembleEngine;
use crate::model::{Model, Weights};
use crate::threads::Threads;

/// The most batches, and about the most tokens, in a chunk: the work between two reports.
const CHUNK_BATCHES: usize = 16;
const CHUNK_TOKENS: usize = 16_384;
/// Guessing among all tags costs at most 7 a token, so a mean loss above this has blown up.
const DIVERGED_LOSS: f64 = 1e4;

/// What stays the same throughout a stage.
pub(super) struct Job<'a> {
    pub first: &'a FirstModel,
    pub device: Device,
    pub train: Examples<'a>,
    pub dev: Option<&'a DevSet<'a>>,
    pub checkpoint: Option<CheckpointWriter<'a>>,
    /// The stage ends after this epoch, though the learning rate may be scheduled for more.
    pub last_epoch: usize,
    /// Whether another stage follows, so that the last epoch is worth saving too.
    pub saves_last_epoch: bool,
}

/// How a stage ended, and the model that it kept.
pub(super) struct Outcome {
    pub ending: Ending,
    pub epochs: Vec<Epoch>,
    pub model: Option<Model>,
}

/// Trains from `start` on. The work is done on `threads`, and `control` is called on this thread.
pub(super) fn train_epochs(
    job: Job,
    start: Snapshot,
    threads: &Threads,
    control: &mut Control,
) -> Result<Outcome> {
    let Snapshot { position, moments, best, average } = start;
    let state = State { weights: Weights::clone(&job.first.model.weights), moments };
    let engine = threads.run(|| job.engine(state))?;
    let mut training = Loop { job, engine, position, best, average };
    let ending = training.run(threads, control)?;
    let model = training.best.map(|weights| training.job.model(weights));
    Ok(Outcome { ending, epochs: training.position.epochs, model })
}

struct Loop<'a> {
    job: Job<'a>,
    engine: Box<dyn Engine>,
    position: Position,
    best: Option<Weights>,
    average: Option<Weights>,
}

impl Loop<'_> {
    fn run(&mut self, threads: &Threads, control: &mut Control) -> Result<Ending> {
        loop {
            if let Some(ending) = self.ending() {
                return Ok(ending);
            }
            let batches = self.job.train.shuffled(self.position.epochs.len() + 1);
            let mut prepared = Vec::new();
            while self.position.current.batches < batches.len() {
                threads.run(|| self.train_chunk(&batches, &mut prepared))?;
                let progress = self.progress(batches.len());
                if has_diverged(progress.loss) {
                    return Ok(self.diverged());
                }
                if control.report(Event::Progress(progress)).is_err() {
                    self.save()?;
                    return Ok(Ending::Interrupted);
                }
            }
            let Some(epoch) = threads.run(|| self.close_epoch(&batches[0]))? else {
                return Ok(self.diverged());
            };
            let goes_on = self.ending().is_none();
            if goes_on || self.job.saves_last_epoch {
                self.save()?;
            }
            if control.report(Event::Epoch(epoch)).is_err() && goes_on {
                return Ok(Ending::Interrupted);
            }
        }
    }

    fn ending(&self) -> Option<Ending> {
        let epochs = &self.position.epochs;
        if epochs.len() >= self.job.last_epoch {
            return Some(Ending::Finished);
        }
        let patience = self.job.settings().patience;
        if patience == 0 || self.job.dev.is_none() {
            return None;
        }
        let last_gain = (0..epochs.len()).rfind(|&i| beats_all(&epochs[i], &epochs[..i]))?;
        let since_gain = epochs.len() - 1 - last_gain;
        (since_gain >= patience).then_some(Ending::Stalled)
    }

    /// Trains on the next few batches, and meanwhile makes the ones after them, into `prepared`.
    fn train_chunk(&mut self, batches: &[Vec<usize>], prepared: &mut Vec<Batch>) -> Result<()> {
        let start = Instant::now();
        let Self { job, engine, position, .. } = self;
        let first = position.current.batches;
        let first_step = position.steps + 1;
        let mut chunk = std::mem::take(prepared);
        if chunk.is_empty() {
            chunk = job.make_chunk(&batches[first..], first_step)?;
        }

        let train = || {
            for (i, batch) in chunk.iter().enumerate() {
                let share = (first + i) as f64 / batches.len() as f64;
                let epochs_done = position.epochs.len() as f64 + share;
                let step = step(job.settings(), first_step + i as u64, epochs_done, batch);
                engine.train(batch, step)?;
            }
            engine.take_loss()
        };
        let done = chunk.len();
        let make_next = || job.make_chunk(&batches[first + done..], first_step + done as u64);
        let (loss, next) = rayon::join(train, make_next);
        *prepared = next?;

        position.steps += done as u64;
        position.current.batches += done;
        position.current.tokens += chunk.iter().map(|batch| batch.packing.rows()).sum::<usize>();
        position.current.loss += loss?;
        position.current.seconds += start.elapsed().as_secs_f64();
        Ok(())
    }

    fn progress(&self, batches: usize) -> Progress {
        let done = self.position.epochs.len();
        let current = self.position.current;
        let share = current.batches as f64 / batches as f64;
        Progress {
            epoch: done + 1,
            epochs: self.job.last_epoch,
            fraction: (done as f64 + share) / self.job.last_epoch as f64,
            loss: current.loss / current.tokens as f64,
            tokens_per_second: current.tokens as f64 / current.seconds,
        }
    }

    /// Scores the weights, and keeps them if they are the best. `None` if they have diverged.
    fn close_epoch(&mut self, sample: &[usize]) -> Result<Option<Epoch>> {
        let start = Instant::now();
        let settings = self.job.settings();
        let number = self.position.epochs.len() + 1;
        let mut weights = self.engine.weights()?;
        if !weights.is_finite() {
            return Ok(None);
        }
        if number == self.job.last_epoch {
            // No later step will show what the last ones did.
            let batch = self.job.train.batch(sample)?;
            if has_diverged(self.engine.loss(&batch)? / batch.packing.rows() as f64) {
                return Ok(None);
            }
        }

        if settings.average > 1 {
            weights = self.update_average(weights, number.min(settings.average));
        }
        let model = self.job.model(weights);
        let mut epoch = Epoch {
            number,
            loss: self.position.current.loss / self.position.current.tokens as f64,
            seconds: self.position.current.seconds,
            dev_score: None,
            dev_loss: None,
            agreement: None,
            kept: true,
            improved: false,
        };
        if let Some(dev) = self.job.dev {
            dev.score(&model, &mut epoch)?;
        }
        if epoch.dev_loss.is_some_and(has_diverged) {
            return Ok(None);
        }

        if self.job.dev.is_some() && settings.keep == Keep::Best {
            let earlier = &self.position.epochs;
            epoch.kept = !earlier.iter().any(|old| beats(old, &epoch));
            epoch.improved = beats_all(&epoch, earlier);
        }
        if epoch.kept {
            self.best = Some(Arc::unwrap_or_clone(model.weights));
        }
        epoch.seconds += start.elapsed().as_secs_f64();
        self.position.current = Default::default();
        self.position.epochs.push(epoch);
        Ok(Some(epoch))
    }

    /// average ← average + (weights - average) / window
    fn update_average(&mut self, weights: Weights, window: usize) -> Weights {
        let average = self.average.get_or_insert_with(|| weights.clone());
        for (name, mean) in &mut average.0 {
            mean.zip_mut_with(weights.get(name), |mean, &w| *mean += (w - *mean) / window as f32);
        }
        average.clone()
    }

    fn save(&mut self) -> Result<()> {
        let Some(checkpoint) = &self.job.checkpoint else { return Ok(()) };
        let state = State { weights: self.engine.weights()?, moments: self.engine.moments()? };
        checkpoint.save(&self.position, state, self.best.as_ref(), self.average.as_ref())
    }

    fn diverged(&self) -> Ending {
        let settings = self.job.settings();
        let epoch = self.position.epochs.len() + 1;
        let clip = if settings.clip > 0.0 { "" } else { ", or set training.clip to 5" };
        Ending::Diverged(format!(
            "training diverged in epoch {epoch}, as the loss blew up; lower training.learning_rate from {}{clip}",
            settings.learning_rate
        ))
    }
}

impl<'a> Job<'a> {
    fn settings(&self) -> &'a settings::Training {
        &self.first.model.spec.features.settings.training
    }

    fn model(&self, weights: Weights) -> Model {
        Model::new(Arc::clone(&self.first.model.spec), weights)
    }

    fn engine(&self, state: State) -> Result<Box<dyn Engine>> {
        let whole = &self.first.model.spec.architecture;
        let (architecture, optimizer) = (&whole.member(), optimizer(self.settings()));
        let factors = self.settings().precision.factors();
        EnsembleEngine::boxed(whole.members, state, |state| {
            Ok(match self.device {
                Device::Cpu => {
                    Box::new(CpuEngine::new(architecture, optimizer, state).with_factors(factors))
                }
                gpu => Box::new(GpuEngine::on(gpu, architecture, optimizer, state)?),
            })
        })
    }

    /// The first few of `batches`, ready to train on from update `first_step` on.
    fn make_chunk(&self, batches: &[Vec<usize>], first_step: u64) -> Result<Vec<Batch>> {
        let mut count = 0;
        let mut tokens = 0;
        while count < batches.len().min(CHUNK_BATCHES) && tokens < CHUNK_TOKENS {
            tokens += self.train.token_count(&batches[count]);
            count += 1;
        }
        let make = |(i, sentences): (usize, &Vec<usize>)| {
            let seed = step_seed(self.settings().seed, first_step + i as u64);
            self.train.training_batch(sentences, seed, &self.first.fitted.word_dropout)
        };
        batches[..count].par_iter().enumerate().map(make).collect()
    }
}

fn has_diverged(loss_per_token: f64) -> bool {
    !loss_per_token.is_finite() || loss_per_token > DIVERGED_LOSS
}

fn beats(epoch: &Epoch, other: &Epoch) -> bool {
    epoch.dev_score > other.dev_score
        || epoch.agreement > other.agreement
        || epoch.dev_loss < other.dev_loss
}

fn beats_all(epoch: &Epoch, others: &[Epoch]) -> bool {
    others.iter().all(|other| beats(epoch, other))
}
