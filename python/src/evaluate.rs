//! A model against labelled data. Each struct becomes a dict with the fields of a Python class.

use std::collections::BTreeMap;

use bilstm_crf::{Corpus, Evaluation, Interval, Tagger};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::data::Source;
use crate::errors::{raise, with_keywords};
use crate::pool::{self, Interrupt};
use crate::tag::{Span, spans};

#[derive(IntoPyObject)]
pub struct TypeScores {
    precision: f64,
    recall: f64,
    f1: f64,
    accuracy: f64,
    gold: usize,
    predicted: usize,
    correct: usize,
}

#[derive(IntoPyObject)]
pub struct Scores {
    overall: TypeScores,
    task: String,
    tokens: usize,
    types: BTreeMap<String, TypeScores>,
    calibration_error: f64,
    loss: f64,
    f1_interval: (f64, f64),
    accuracy_interval: (f64, f64),
    errors: Errors,
    raw_text_f1: Option<f64>,
    difference: Option<Difference>,
}

#[derive(IntoPyObject)]
struct Errors {
    wrong_type: usize,
    wrong_boundary: usize,
    missed: usize,
    spurious: usize,
}

#[derive(IntoPyObject)]
struct Difference {
    f1: f64,
    accuracy: f64,
    f1_interval: (f64, f64),
    accuracy_interval: (f64, f64),
}

#[derive(IntoPyObject)]
struct Review<'a> {
    line: usize,
    text: &'a str,
    loss: f64,
    gold: Vec<Span<'a>>,
    predicted: Vec<Span<'a>>,
}

/// The library's scores in all and those of one type have these fields in common.
macro_rules! type_scores_from {
    ($($kind:ty),+) => {$(
        impl From<&$kind> for TypeScores {
            fn from(scores: &$kind) -> Self {
                Self {
                    precision: scores.precision,
                    recall: scores.recall,
                    f1: scores.f1,
                    accuracy: scores.accuracy,
                    gold: scores.gold,
                    predicted: scores.predicted,
                    correct: scores.correct,
                }
            }
        }
    )+};
}
type_scores_from!(bilstm_crf::Scores, bilstm_crf::TypeScores);

pub fn bounds(interval: Interval) -> (f64, f64) {
    (interval.low, interval.high)
}

/// The scores, and any warnings.
pub fn evaluate(
    tagger: &Tagger,
    against: Option<&Tagger>,
    data: &Source,
) -> bilstm_crf::Result<(Scores, Vec<String>)> {
    let corpus = read_for(tagger, data)?;
    let found = tagger.evaluate(&corpus)?;
    let difference = against.map(|other| difference(&found, other, data)).transpose()?;
    let types = found.scores.types.iter();
    let scores = Scores {
        overall: TypeScores::from(&found.scores),
        task: found.scores.task.to_string(),
        tokens: found.scores.tokens,
        types: types.map(|(name, own)| (name.clone(), own.into())).collect(),
        calibration_error: found.calibration.error(),
        loss: found.loss,
        f1_interval: bounds(found.intervals.f1),
        accuracy_interval: bounds(found.intervals.accuracy),
        errors: Errors {
            wrong_type: found.errors.wrong_type,
            wrong_boundary: found.errors.wrong_boundary,
            missed: found.errors.missed,
            spurious: found.errors.spurious,
        },
        raw_text_f1: found.raw_text.as_ref().map(|score| score.f1),
        difference,
    };
    let warnings = corpus.warnings().iter().map(|warning| &**warning);
    let warnings = warnings.chain(found.warnings.iter().map(|warning| &**warning));
    Ok((scores, warnings.map(with_keywords).collect()))
}

/// The reviews, and any warnings.
pub fn rank_by_loss<'py>(
    py: Python<'py>,
    tagger: &Tagger,
    data: &Source,
    threads: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let corpus = pool::run(py, threads, || read_for(tagger, data))?.map_err(raise)?;
    let interrupt = Interrupt::default();
    let tagger = tagger.clone().with_interrupt(interrupt.clone());
    let ranked = pool::run_interruptibly(py, threads, &interrupt, || tagger.rank_by_loss(&corpus))?;
    let reviews = ranked.map_err(raise)?.into_iter().map(|review| Review {
        line: review.line,
        text: review.text,
        loss: review.loss,
        gold: spans(review.gold),
        predicted: spans(review.predicted),
    });
    let warnings = corpus.warnings().iter().map(|warning| with_keywords(warning));
    (Vec::from_iter(reviews), Vec::from_iter(warnings)).into_bound_py_any(py)
}

fn read_for(tagger: &Tagger, data: &Source) -> bilstm_crf::Result<Corpus> {
    data.read(|options| tagger.model().test_options(options))
}

fn difference(found: &Evaluation, other: &Tagger, data: &Source) -> bilstm_crf::Result<Difference> {
    let corpus = read_for(other, data)?;
    let difference = found.difference_from(&other.evaluate(&corpus)?)?;
    Ok(Difference {
        f1: difference.f1,
        accuracy: difference.accuracy,
        f1_interval: bounds(difference.intervals.f1),
        accuracy_interval: bounds(difference.intervals.accuracy),
    })
}
