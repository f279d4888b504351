//! Scores against labelled data. Each report becomes a dict, as `--json` would print it.

use std::ops::ControlFlow;

use bilstm_crf::workflow::{self, EvalRequest, ScoreRequest};
use bilstm_crf::{Event, Matching, Tagger};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde::Serialize;

use crate::data::Source;
use crate::errors::{parse, raise, with_keywords};
use crate::plain;
use crate::pool::{self, Interrupt};
use crate::tag::{Span, spans};

/// A report, and any warnings.
pub type Reported<'py> = (Bound<'py, PyAny>, Vec<String>);

#[derive(IntoPyObject)]
struct Review<'a> {
    line: usize,
    text: &'a str,
    loss: f64,
    gold: Vec<Span<'a>>,
    predicted: Vec<Span<'a>>,
}

pub fn evaluate(py: Python<'_>, request: EvalRequest, threads: usize) -> PyResult<Reported<'_>> {
    let interrupt = Interrupt::default();
    let stoppable = |tagger: Tagger| tagger.with_interrupt(interrupt.clone());
    let request = EvalRequest {
        tagger: stoppable(request.tagger),
        against: request.against.map(|(name, other)| (name, stoppable(other))),
        ..request
    };
    report(py, threads, &interrupt, |on_event| workflow::evaluate(&request, on_event))
}

#[pyfunction]
pub fn score<'py>(
    py: Python<'py>,
    gold: &Source,
    predicted: Option<&Source>,
    strict: bool,
    task: Option<&str>,
    threads: usize,
) -> PyResult<Reported<'py>> {
    let mut request = ScoreRequest {
        gold: gold.0.clone(),
        predicted: predicted.map(|source| source.0.clone()),
        matching: if strict { Matching::Strict } else { Matching::Lenient },
    };
    request.gold.options.task = task.map(parse).transpose()?;
    report(py, threads, &Interrupt::default(), |on_event| workflow::score(&request, on_event))
}

fn report<'py, R: Serialize + Send>(
    py: Python<'py>,
    threads: usize,
    interrupt: &Interrupt,
    job: impl FnOnce(&mut dyn FnMut(&Event) -> ControlFlow<()>) -> bilstm_crf::Result<R> + Send,
) -> PyResult<Reported<'py>> {
    let mut warnings = Vec::new();
    let report = pool::run_interruptibly(py, threads, interrupt, || {
        job(&mut |event| {
            if let Event::Warning(warning) = event {
                warnings.push(with_keywords(warning));
            }
            ControlFlow::Continue(())
        })
    })?;
    Ok((plain(py, &report.map_err(raise)?)?, warnings))
}

pub fn rank_by_loss<'py>(
    py: Python<'py>,
    tagger: &Tagger,
    data: &Source,
    threads: usize,
) -> PyResult<Reported<'py>> {
    let read = || data.read(|options| tagger.model().test_options(options));
    let corpus = pool::run(py, threads, read)?.map_err(raise)?;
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
    let warnings = corpus.warnings().iter().map(with_keywords);
    Ok((Vec::from_iter(reviews).into_bound_py_any(py)?, warnings.collect()))
}
