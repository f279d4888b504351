//! The training loop, the same for every device.

use std::ops::ControlFlow;
use std::time::Instant;

use rayon::prelude::*;

use super::batches::{Examples, step_key};
use super::checkpoint::{Checkpoint, Position, Tally};
use super::{Ending, Epoch, Event, Progress};
use crate::Result;
use crate::config::settings::{self, LossUnit, Schedule};
use crate::eval::score_paths;
use crate::features::Batch;
use crate::model::engine::{Engine, State, Step};
use crate::model::{ModelSpec, Weights};
use crate::threads::Threads;

/// The most batches, and about the most tokens, between two reports.
const STRETCH: (usize, usize) = (16, 16_384);

pub(super) struct Run<'a> {
    pub spec: &'a ModelSpec,
    pub engine: Box<dyn Engine>,
    pub train: Examples<'a>,
    /// By input and row: how often it is replaced by the unknown one.
    pub unknown_rates: Vec<Vec<f32>>,
    pub dev: Option<Dev<'a>>,
    pub checkpoint: Option<Checkpoint<'a>>,
    pub position: Position,
    pub best: Option<Weights>,
}

pub(super) struct Dev<'a> {
    examples: Examples<'a>,
    batches: Vec<(Vec<usize>, Batch)>,
}

impl<'a> Run<'a> {
    fn settings(&self) -> &'a settings::Training {
        &self.spec.features.settings.training
    }

    /// The work is done on `threads`, and `observe` is called on this thread.
    pub fn finish(
        &mut self,
        threads: &Threads,
        mut observe: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Ending> {
        loop {
            if let Some(ending) = self.ending() {
                return Ok(ending);
            }
            let (batches, mut ready) =
                (self.train.shuffled(self.position.epochs.len() + 1), Vec::new());
            while self.position.current.batches < batches.len() {
                threads.run(|| self.stretch(&batches, &mut ready))?;
                if !self.position.current.loss.is_finite() {
                    return Ok(self.diverged());
                }
                if observe(Event::Progress(self.progress(batches.len()))).is_break() {
                    return self.save().map(|()| Ending::Interrupted);
                }
            }
            let Some(epoch) = threads.run(|| self.close_epoch())? else {
                return Ok(self.diverged());
            };
            let goes_on = self.ending().is_none();
            if goes_on {
                self.save()?;
            }
            if observe(Event::Epoch(epoch)).is_break() && goes_on {
                return Ok(Ending::Interrupted);
            }
        }
    }

    fn ending(&self) -> Option<Ending> {
        let (epochs, settings) = (&self.position.epochs, self.settings());
        let since_best = epochs.iter().rev().take_while(|epoch| !epoch.best).count();
        if epochs.len() >= settings.epochs {
            return Some(Ending::Finished);
        }
        (settings.patience > 0 && since_best >= settings.patience).then_some(Ending::Stalled)
    }

    /// Trains on the next few batches, and meanwhile makes the ones after them `ready`.
    fn stretch(&mut self, batches: &[Vec<usize>], ready: &mut Vec<Batch>) -> Result<()> {
        let (start, settings) = (Instant::now(), self.settings());
        let Self { engine, train, unknown_rates, position, .. } = self;
        let (done, steps) = (position.current.batches, position.steps);
        let number = |i: usize| steps + (i - done) as u64 + 1;
        let make = |first: usize| -> Vec<Batch> {
            let mut tokens = 0;
            let has_room = |&i: &usize| {
                let before = tokens;
                tokens += train.tokens(&batches[i]);
                before < STRETCH.1
            };
            let chosen: Vec<_> =
                (first..batches.len()).take(STRETCH.0).take_while(has_room).collect();
            let make = |i: usize| {
                train.training_batch(&batches[i], step_key(settings.seed, number(i)), unknown_rates)
            };
            chosen.into_par_iter().map(make).collect()
        };
        let now = if ready.is_empty() { make(done) } else { std::mem::take(ready) };
        let learn = || {
            for (i, batch) in (done..).zip(&now) {
                let epochs = position.epochs.len() as f64 + i as f64 / batches.len() as f64;
                engine.train(batch, step(settings, number(i), epochs, batch))?;
            }
            engine.take_loss()
        };
        let loss;
        (loss, *ready) = rayon::join(learn, || make(done + now.len()));

        position.steps += now.len() as u64;
        position.current.batches += now.len();
        position.current.tokens += now.iter().map(|batch| batch.packing.rows()).sum::<usize>();
        position.current.loss += loss?;
        position.current.seconds += start.elapsed().as_secs_f64();
        Ok(())
    }

    fn progress(&self, batches: usize) -> Progress {
        let (Position { epochs: done, current, .. }, epochs) =
            (&self.position, self.settings().epochs);
        Progress {
            epoch: done.len() + 1,
            epochs,
            fraction: (done.len() as f64 + current.batches as f64 / batches as f64) / epochs as f64,
            loss: current.loss / current.tokens as f64,
            tokens_per_second: current.tokens as f64 / current.seconds,
        }
    }

    /// Judges the weights, and keeps them if they are the best. `None` if they are not finite.
    fn close_epoch(&mut self) -> Result<Option<Epoch>> {
        let start = Instant::now();
        let (dev_score, dev_loss) = match &self.dev {
            Some(dev) => dev.judge(self.spec, &mut *self.engine)?,
            None => (None, None),
        };
        let weights = self.engine.weights()?;
        if !weights.is_finite() || dev_loss.is_some_and(|loss| !loss.is_finite()) {
            return Ok(None);
        }
        let Tally { tokens, loss, seconds, .. } = std::mem::take(&mut self.position.current);
        let epochs = &mut self.position.epochs;
        let epoch = Epoch {
            number: epochs.len() + 1,
            loss: loss / tokens as f64,
            seconds: seconds + start.elapsed().as_secs_f64(),
            dev_score,
            dev_loss,
            best: epochs.iter().all(|old| dev_score >= old.dev_score && dev_loss <= old.dev_loss),
        };
        epochs.push(epoch);
        if epoch.best {
            self.best = Some(weights);
        }
        Ok(Some(epoch))
    }

    fn save(&mut self) -> Result<()> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        let state = State { weights: self.engine.weights()?, moments: self.engine.moments()? };
        checkpoint.save(&self.position, &state, self.best.as_ref())
    }

    fn diverged(&self) -> Ending {
        let (epoch, settings) = (self.position.epochs.len() + 1, self.settings());
        let clip = if settings.clip > 0.0 { "" } else { ", or set training.clip to 5" };
        Ending::Diverged(format!(
            "the loss stopped being finite in epoch {epoch}; lower training.rate from {}{clip}",
            settings.rate
        ))
    }
}

/// The settings of update `number`, which comes when so many `epochs` are done.
fn step(settings: &settings::Training, number: u64, epochs: f64, batch: &Batch) -> Step {
    let rate = settings.rate
        * match settings.schedule {
            Schedule::Linear => 1.0 - epochs / settings.epochs as f64,
            Schedule::Inverse => 1.0 / (1.0 + settings.rate_decay * epochs.floor()),
        };
    let units = match settings.loss {
        LossUnit::Token => batch.packing.rows(),
        LossUnit::Sentence => batch.packing.sentences(),
        LossUnit::Sum => 1,
    };
    Step {
        number,
        key: step_key(settings.seed, number),
        scale: 1.0 / units as f32,
        rate: rate as f32,
        table_rate: (rate * settings.table_rate) as f32,
        sparse_rate: (rate * settings.sparse_rate) as f32,
    }
}

impl<'a> Dev<'a> {
    pub fn new(examples: Examples<'a>) -> Self {
        let make = |sentences: Vec<usize>| {
            let batch = examples.batch(&sentences);
            (sentences, batch)
        };
        Self { batches: examples.by_length().into_par_iter().map(make).collect(), examples }
    }

    /// The score or, if the labels are partial, the loss a token.
    fn judge(
        &self,
        spec: &ModelSpec,
        engine: &mut dyn Engine,
    ) -> Result<(Option<f64>, Option<f64>)> {
        let corpus = self.examples.corpus;
        if corpus.is_partial() {
            let loss: Result<f64> = self.batches.iter().map(|(_, batch)| engine.loss(batch)).sum();
            return Ok((None, Some(loss? / corpus.token_count() as f64)));
        }
        let mut paths = vec![Vec::new(); corpus.sentences().len()];
        for (sentences, batch) in &self.batches {
            let found = batch.packing.unpack(&engine.decode(batch)?);
            sentences.iter().zip(found).for_each(|(&i, path)| paths[i] = path);
        }
        Ok((Some(score_paths(&spec.tags, corpus, &paths).headline()), None))
    }
}
