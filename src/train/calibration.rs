//! The temperature that turns a model's scores into honest probabilities.
//!
//! All scores of a path are divided by one number T, so the best path stays the best. T is fitted
//! to what users read: it minimises the cross-entropy between the probability of each predicted
//! span and whether that span is right. A log-normal prior keeps it near the usual value where the
//! spans are few, as they are in the held-out tenth of a small corpus.

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use super::dev_set::DevSet;
use super::plan::Plan;
use super::setup::Setup;
use crate::corpus::Sentence;
use crate::crf::Workspace;
use crate::error::Result;
use crate::eval::GoldSpans;
use crate::model::{EntropyQuantiles, Model};
use crate::redaction::{LeakScores, entity_scores};
use crate::tagger::{Crfs, Tagger};
use crate::tags::{Span, Task};

/// The range that is searched.
const TEMPERATURES: [f64; 2] = [0.25, 8.0];
/// Each step narrows the range to 0.618 of itself, so these leave T within 0.3%.
const SEARCH_STEPS: usize = 14;
/// The most tokens in the sample, and the most multiplications in one forward pass over it.
const SAMPLE_TOKENS: usize = 100_000;
const SAMPLE_WORK: usize = 200_000_000;
/// The prior's median, and its standard deviation in ln T. On full dev sets, default models of two
/// languages and of 200 to 36,000 sentences had temperatures from 1.5 to 2.8.
const USUAL_TEMPERATURE: f32 = 1.9;
const PRIOR_DEVIATION: f64 = 0.25;

/// A sentence of the sample, with each predicted span and whether it is right.
struct ScoredSentence {
    emissions: Array2<f32>,
    spans: Vec<Span>,
    are_right: Vec<bool>,
}

/// Gives `model` its temperature, by an even sample of sentences that it was not trained on, and
/// the scores that set its thresholds for redaction, by all of them.
pub(super) fn calibrate(
    model: &mut Model,
    dev: Option<&DevSet>,
    setup: &Setup,
    plan: &Plan,
) -> Result<()> {
    model.temperature = match (&setup.init, &setup.teacher) {
        // It has rehearsed the scores of the old model.
        (Some(old), _) if plan.has_labelling(setup) => old.temperature(),
        // It has learnt the doubts of a teacher that was calibrated.
        (_, Some(_)) => 1.0,
        _ if dev.is_some() => USUAL_TEMPERATURE,
        _ => 1.0,
    };
    if let Some(dev) = dev.filter(|dev| !dev.is_agreement) {
        model.temperature = fit_temperature(model, dev, model.temperature.into())?;
        if model.task() == Task::Spans {
            model.leak_scores = Some(Arc::new(leak_scores(model, dev)?));
        }
    }
    Ok(())
}

/// Gives `model` the figures that a fallback needs, by an even sample of sentences that it was not
/// trained on. One with a transformer would take long, and has nothing slower to fall back on.
pub(super) fn measure_entropies(
    model: &mut Model,
    unseen: &[Sentence],
    setup: &Setup,
) -> Result<()> {
    if model.spec.features.transformer.is_some() {
        return Ok(());
    }
    let tokens = unseen.iter().map(Sentence::len).sum();
    let sample = Vec::from_iter(unseen.iter().step_by(stride(model, tokens)).cloned());
    let entropies = Tagger::on(model.clone(), setup.device)?.entropies(&sample)?;
    let sentences = entropies.into_iter().zip(sample.iter().map(Sentence::len));
    model.entropies = EntropyQuantiles::new(sentences.collect()).map(Arc::new);
    Ok(())
}

/// The step between the sentences of a sample of so many `tokens`.
fn stride(model: &Model, tokens: usize) -> usize {
    let work = model.levels() * model.tag_set().len().pow(2);
    tokens.div_ceil(SAMPLE_TOKENS.min(SAMPLE_WORK / work)).max(1)
}

fn leak_scores(model: &Model, dev: &DevSet) -> Result<LeakScores> {
    let (set, corpus) = (model.tag_set(), dev.examples.corpus);
    let (crfs, labels) = (Crfs::new(model), set.labels_of(corpus));
    let by_sentence = dev.decode(model, 1, |number, emissions, _| {
        let probabilities = crfs.type_probabilities(emissions.view(), &mut Workspace::default());
        entity_scores(corpus, &corpus.sentences()[number], &labels, probabilities.view())
    })?;
    Ok(LeakScores::new(set, corpus, by_sentence.into_iter().flatten()))
}

fn fit_temperature(model: &Model, dev: &DevSet, usual: f64) -> Result<f32> {
    let sample = score_sample(model, dev)?;
    let verdicts = || sample.iter().flat_map(|sentence| &sentence.are_right).copied();

    // Platt's targets: n right answers show a probability of (n + 1) / (n + 2), and not of 1.
    let doubt = |verdict| 1.0 / (verdicts().filter(|&right| right == verdict).count() + 2) as f64;
    let targets = [doubt(false), 1.0 - doubt(true)];
    let cost = |log_t: f64| {
        let prior = ((log_t - usual.ln()) / PRIOR_DEVIATION).powi(2) / 2.0;
        prior + cross_entropy(model, &sample, targets, log_t.exp() as f32)
    };
    let temperature = minimum(TEMPERATURES.map(f64::ln), cost).exp();
    Ok(((temperature * 100.0).round() / 100.0) as f32)
}

fn score_sample(model: &Model, dev: &DevSet) -> Result<Vec<ScoredSentence>> {
    let (tag_set, corpus) = (model.tag_set(), dev.examples.corpus);
    let stride = stride(model, corpus.token_count());
    let labels = tag_set.labels_of(corpus);
    let mut sample = dev.decode(model, stride, |number, emissions, spans| {
        let gold = GoldSpans::new(corpus, &corpus.sentences()[number], &labels);
        let (spans, are_right) =
            spans.into_iter().filter_map(|span| Some((span, gold.verdict(&span)?))).unzip();
        ScoredSentence { emissions, spans, are_right }
    })?;
    sample.retain(|sentence| !sentence.spans.is_empty());
    Ok(sample)
}

/// The sum of `-y ln p - (1 - y) ln (1 - p)`, where y is the target of a wrong or a right span.
fn cross_entropy(
    model: &Model,
    sample: &[ScoredSentence],
    targets: [f64; 2],
    temperature: f32,
) -> f64 {
    let crfs = Crfs::new(&Model { temperature, ..model.clone() });
    let costs = sample.par_iter().map_init(Workspace::default, |workspace, sentence| {
        let probabilities =
            crfs.probabilities(sentence.emissions.view(), &sentence.spans, workspace);
        let cost = |(p, &right): (f64, &bool)| {
            // Single precision cannot tell probabilities apart that are nearer to 1.
            let p = p.clamp(1e-30, 1.0 - 1e-6);
            let y = targets[usize::from(right)];
            -y * p.ln() - (1.0 - y) * (1.0 - p).ln()
        };
        probabilities.into_iter().zip(&sentence.are_right).map(cost).sum::<f64>()
    });
    // Summed in order, so that the number of threads cannot show in the model.
    costs.collect::<Vec<_>>().iter().sum()
}

/// Golden-section search. A tie goes to the higher side, as the cost is flat where T is so low that
/// every probability is 1.
fn minimum([mut low, mut high]: [f64; 2], cost: impl Fn(f64) -> f64) -> f64 {
    let probe = |from: f64, to: f64| {
        let at = from + (to - from) * (5_f64.sqrt() - 1.0) / 2.0;
        (at, cost(at))
    };
    let (mut left, mut right) = (probe(high, low), probe(low, high));
    for _ in 0..SEARCH_STEPS {
        if left.1 < right.1 {
            (high, right) = (right.0, left);
            left = probe(high, low);
        } else {
            (low, left) = (left.0, right);
            right = probe(low, high);
        }
    }
    (low + high) / 2.0
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::minimum;

    #[test]
    fn the_search_finds_a_minimum_within_the_range_at_its_edge_and_past_a_plateau() {
        assert_abs_diff_eq!(minimum([-1.0, 2.0], |x| (x - 0.7).powi(2)), 0.7, epsilon = 0.003);
        assert_abs_diff_eq!(minimum([-1.0, 2.0], |x| x), -1.0, epsilon = 0.003);
        let plateau = |x: f64| (x - 1.5).abs().min(0.4);
        assert_abs_diff_eq!(minimum([-1.0, 2.0], plateau), 1.5, epsilon = 0.003);
    }
}
