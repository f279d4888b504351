//! Scoring a model on labelled data, and any tagger's predictions against gold tags.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::Path;

use serde::Serialize;

use super::data::{Content, Data};
use crate::control::{Control, Event};
use crate::corpus::{Corpus, common_tokens};
use crate::error::{Error, Result};
use crate::eval::{
    Difference, ErrorCounts, Interval, Intervals, Matching, RedactionScores, Scores,
};
use crate::formats::{Format, Purpose, ReadOptions};
use crate::message::Message;
use crate::tagger::{Evaluation, Predictions, Tagger};

/// What [`evaluate`] is to score. A tagger is scored as it tags: with its rules, its recall
/// bonus and its minimum score.
#[derive(Clone, Debug)]
pub struct EvalRequest {
    /// The model.
    pub tagger: Tagger,
    /// The labelled data.
    pub data: Data,
    /// Another model to compare it with, after its name.
    pub against: Option<(String, Tagger)>,
    /// Whether to measure what masking leaks, too.
    pub redaction: bool,
}

/// How well a model does. It serializes as `eval --json` prints it.
#[derive(Serialize)]
#[non_exhaustive]
pub struct EvalReport {
    /// Precision, recall, F1 and accuracy, with their intervals.
    #[serde(flatten)]
    pub overall: ScoreReport,
    /// As [`Calibration::error`](crate::Calibration::error) gives it.
    pub calibration_error: f64,
    /// The loss a token.
    pub loss: f64,
    /// How many mistakes there are of each kind.
    pub errors: ErrorCounts,
    /// For a model that segments and labels in one pass, its F1 when the words are not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_text_f1: Option<f64>,
    /// The 95% interval of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_text_f1_interval: Option<Interval>,
    /// The share of the tokens that went to the tagger's fallback, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_share: Option<f64>,
    /// How it compares with the other model, if there is one.
    #[serde(flatten)]
    pub comparison: Option<ModelComparison>,
    /// What masking leaks, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redaction: Option<RedactionScores>,
    #[serde(skip)]
    pub(crate) corpus: Corpus,
    #[serde(skip)]
    predictions: Predictions,
}

/// A model beside another, on the same data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelComparison {
    /// The other model.
    pub against: OtherModel,
    /// The first model's scores less the other's.
    pub difference: Difference,
}

/// The model that another is compared with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OtherModel {
    /// Its name.
    pub model: String,
    /// Its own scores.
    #[serde(flatten)]
    pub overall: ScoreReport,
}

/// What [`score`] is to compare.
#[derive(Clone, Debug)]
pub struct ScoreRequest {
    /// The gold tags. With no `predicted`, it is one column file that ends with both.
    pub gold: Data,
    /// The predictions for the same text, in any format.
    pub predicted: Option<Data>,
    /// What to make of tags that break their scheme.
    pub matching: Matching,
}

/// How well predictions match the gold tags. It serializes as `score --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScoreReport {
    /// Precision, recall, F1 and accuracy.
    #[serde(flatten)]
    pub scores: Scores,
    /// The 95% intervals of F1 and of accuracy.
    #[serde(flatten)]
    pub intervals: Intervals,
}

/// Scores a model on labelled data. `on_event` gets the warnings and the progress.
///
/// # Errors
///
/// If the data cannot be read or does not suit a model, the two models have different tasks, or
/// `on_event` breaks.
pub fn evaluate(
    request: &EvalRequest,
    mut on_event: impl FnMut(&Event) -> ControlFlow<()>,
) -> Result<EvalReport> {
    let EvalRequest { tagger, data, against, redaction } = request;
    let control = &mut Control(&mut on_event);
    let mut data = Cow::Borrowed(data);
    if let Some((name, other)) = against {
        let [task, other_task] = [tagger, other].map(|tagger| tagger.model().task());
        if task != other_task {
            return Err(Error::input(format!(
                "the models cannot be compared: the task of the first is {task}, but that of \
                 {name} is {other_task}"
            )));
        }
        data = Cow::Owned(data.into_owned().rereadable()?);
    }
    let read_for = |tagger: &Tagger| data.read(|options| tagger.model().test_options(options));

    let corpus = read_for(tagger)?;
    warn(control, corpus.warnings())?;
    let redaction = redaction.then(|| tagger.count_leaks(&corpus, control)).transpose()?;
    warn(control, redaction.as_ref().map_or(&[], |scores| scores.warning.as_slice()))?;
    let predictions = tagger.predict(&corpus, control)?;
    let evaluation = tagger.evaluation(&corpus, &predictions);
    warn(control, &evaluation.warnings)?;

    let mut comparison = None;
    if let Some((name, other)) = against {
        let own_corpus = read_for(other)?;
        let own = other.evaluation(&own_corpus, &other.predict(&own_corpus, control)?);
        let shown = [corpus.warnings(), &evaluation.warnings].concat();
        for warning in own_corpus.warnings().iter().chain(&own.warnings) {
            if !shown.contains(warning) {
                control.warn(Message::from(format!("for {name}, ")) + warning.clone())?;
            }
        }
        let difference = evaluation.difference_from(&own)?;
        let overall = ScoreReport { scores: own.scores, intervals: own.intervals };
        let against = OtherModel { model: name.clone(), overall };
        comparison = Some(ModelComparison { against, difference });
    }

    let Evaluation {
        scores, intervals, calibration, loss, errors, raw_text, fallback_share, ..
    } = evaluation;
    Ok(EvalReport {
        overall: ScoreReport { scores, intervals },
        calibration_error: calibration.error(),
        loss,
        errors,
        raw_text_f1: raw_text.map(|score| score.f1),
        raw_text_f1_interval: raw_text.map(|score| score.f1_interval),
        fallback_share,
        comparison,
        redaction,
        corpus,
        predictions,
    })
}

impl EvalReport {
    /// All that is known of the model, such as its worst mistakes. The network does not run again.
    pub fn evaluation<'a>(&'a self, request: &'a EvalRequest) -> Evaluation<'a> {
        request.tagger.evaluation(&self.corpus, &self.predictions)
    }
}

/// Scores any tagger's predictions against gold tags. `on_event` gets the warnings.
///
/// # Errors
///
/// If the data cannot be read, the two texts differ in more than white space, or `on_event` breaks.
pub fn score(
    request: &ScoreRequest,
    mut on_event: impl FnMut(&Event) -> ControlFlow<()>,
) -> Result<ScoreReport> {
    let (gold, predicted) = request.read()?;
    let control = &mut Control(&mut on_event);
    warn(control, gold.warnings())?;
    warn(control, predicted.warnings())?;
    let (scores, intervals) = Scores::compare_with_intervals(&gold, &predicted, request.matching)?;
    Ok(ScoreReport { scores, intervals })
}

impl ScoreRequest {
    /// The gold and the predictions, in the same tokens and sentences.
    fn read(&self) -> Result<(Corpus, Corpus)> {
        let options = &self.gold.options;
        let is_columns = options.format.is_none_or(|format| format == Format::Conll);
        match (only_file(&self.gold), &self.predicted) {
            (Some(both), None) if is_columns && options.tags_file.is_none() => {
                Corpus::read_predictions(both, options)
            }
            (_, None) => Err(Error::input(
                "one file is read as columns, with the gold and the predicted tags last; for \
                 anything else, give the gold and the predictions apart",
            )),
            (gold, Some(predicted)) => match (gold, only_file(predicted)) {
                (Some(gold), Some(file)) => Corpus::read_gold_and_predicted(gold, file, options),
                _ => {
                    let gold =
                        self.gold.read(|own| ReadOptions { purpose: Purpose::Gold, ..own })?;
                    let predicted = predicted.read(|own| own.for_predictions(&gold))?;
                    common_tokens::align(gold, predicted)
                }
            },
        }
    }
}

fn only_file(data: &Data) -> Option<&Path> {
    match &data.content {
        Content::Files(paths) if paths.len() == 1 => Some(&paths[0]),
        _ => None,
    }
}

fn warn(control: &mut Control, warnings: &[Message]) -> Result<()> {
    warnings.iter().try_for_each(|warning| control.warn(warning.clone()))
}
