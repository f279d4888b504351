//! A score for data that is too small to spare a test set.

use super::checkpoint::Checkpoint;
use super::plan::{Plan, others};
use super::stages::{Context, Run};
use crate::control::{Event, Stage};
use crate::error::{Error, Result};
use crate::eval::{Interval, Scores};
use crate::features::VectorCache;
use crate::tagger::Tagger;

const MAX_FOLDS: usize = 100;

/// The outcome of [`Trainer::cross_validate`](crate::Trainer::cross_validate).
///
/// Its figures are of F1, or of accuracy if the task is labels.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The scores on each fold, of a model that was trained on the others.
    pub folds: Vec<Scores>,
    /// The mean over the folds.
    pub mean: f64,
    /// The standard deviation over the folds.
    pub deviation: f64,
    /// A 95% interval of the mean, from each fold's bootstrap.
    pub interval: Interval,
}

pub(super) fn cross_validate(mut context: Context, count: usize) -> Result<CrossValidation> {
    if !(2..=MAX_FOLDS).contains(&count) {
        return Err(Error::config(format!("the folds must be from 2 to {MAX_FOLDS}, not {count}")));
    }
    let Context { setup, data, threads, .. } = context;
    context.pretrained.vectors = Some(VectorCache::for_all_of(&data.own));
    let mut folds = Vec::new();
    let mut margins = Vec::new();
    for (number, test) in (1..).zip(data.given.folds(count, setup.config.settings().training.seed)?)
    {
        context.control.report(Event::Stage(Stage::Fold { number, count }))?;
        let train = others(data.all(), &test);
        let plan = threads.run(|| Plan::new(setup, &setup.config, data, &train, None))?;
        let test = data.given.select(test).leaving_out_unless_marked(&plan.unmarked);
        let checkpoint = &mut Checkpoint::default();
        let mut run = Run::new(&mut context, checkpoint, plan, &setup.config, &train, None)?;
        run.skip_needless_trial();
        let training = run.complete()?;
        let model = training.ending.finished(training.model)?;
        let tagger = Tagger::on(model, setup.device)?;
        let evaluation = threads.run(|| tagger.evaluate(&test))?;
        let interval = evaluation.headline_interval();
        margins.push((interval.high - interval.low) / 2.0);
        folds.push(evaluation.scores);
    }

    let count = count as f64;
    let mean = folds.iter().map(Scores::headline).sum::<f64>() / count;
    let squares: f64 = folds.iter().map(|scores| (scores.headline() - mean).powi(2)).sum();
    // The folds' sentences are disjoint, so the variances of their scores add.
    let margin = margins.iter().map(|margin| margin * margin).sum::<f64>().sqrt() / count;
    let interval = Interval { low: (mean - margin).max(0.0), high: (mean + margin).min(1.0) };
    Ok(CrossValidation { folds, mean, deviation: (squares / (count - 1.0)).sqrt(), interval })
}
