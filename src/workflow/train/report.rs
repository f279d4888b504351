//! What a user is told at the end of training.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::comparison::{self, ModelFigures};
use crate::control::{Control, Event};
use crate::corpus::Corpus;
use crate::error::Result;
use crate::eval::{Intervals, Scores};
use crate::message::{Advice, Message, message};
use crate::model::Model;
use crate::tagger::Tagger;
use crate::tags::{Task, find_type};
use crate::train::{Ending, Trainer, Training, labelled_by};
use crate::wording::counted;

/// A wider interval than this, as a fraction, gets advice on how to narrow it.
const WIDE_INTERVAL: f64 = 0.1;
/// Scoring that is over by then needs no progress bar.
const MOMENT: Duration = Duration::from_secs(1);

/// The outcome of [`TrainJob::train`](super::TrainJob::train).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainReport {
    /// The model, and how it came about.
    pub training: Training,
    /// The score on [`Training::validation`].
    pub score: Option<Score>,
    /// The score on text that was not trained on, with the tags of the teacher or of the model to
    /// start from in place of gold.
    pub agreement: Option<Score>,
    /// A teacher, and then its student.
    pub comparison: Option<[ModelFigures; 2]>,
    /// The types of the model that training started from.
    pub old_types: Vec<String>,
    /// Advice for a small corpus.
    pub(super) better_way: Option<Message>,
}

/// Scores on so many sentences.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Score {
    /// The scores.
    pub scores: Scores,
    /// Their 95% intervals.
    pub intervals: Intervals,
    /// How many sentences they are of.
    pub sentences: usize,
}

impl TrainReport {
    pub(super) fn new(training: Training) -> Self {
        let (score, agreement, comparison, old_types, better_way) = Default::default();
        Self { training, score, agreement, comparison, old_types, better_way }
    }

    pub(super) fn assess(&mut self, trainer: &Trainer, control: &mut Control) -> Result<()> {
        let Training { model: Some(model), validation, teachers_labels, .. } = &self.training
        else {
            return Ok(());
        };
        let setup = &trainer.setup;
        let tagger = |model: &Model| {
            let tagger = Tagger::on(model.clone(), setup.device)?;
            if let Some(count) = setup.threads { tagger.with_threads(count) } else { Ok(tagger) }
        };
        if let Some(unseen) = validation {
            self.score = Some(score(&tagger(&unseen.model)?, &unseen.corpus, control)?);
        }
        self.old_types = setup.init.as_ref().map(|old| old.types().to_vec()).unwrap_or_default();
        let old = setup.init.as_ref().filter(|old| old.task() == Task::Spans);
        // The labels to agree with are those of the other model's network alone.
        let without_rules = |model: &Model| {
            let mut model = model.clone();
            model.rules = Default::default();
            tagger(&model)
        };
        if let Some(corpus) = teachers_labels {
            self.agreement = Some(score(&without_rules(model)?, corpus, control)?);
        } else if let (Some(old), Some(unseen)) = (old, validation) {
            let own = unseen.corpus.split_like(old.text_rules());
            let label = || labelled_by(old, setup.device, &own, own.sentences().to_vec());
            let corpus = trainer.own_threads()?.run(label)?;
            self.agreement = Some(score(&without_rules(&unseen.model)?, &corpus, control)?);
        }

        let text = validation.as_ref().map(|unseen| &unseen.corpus).or(teachers_labels.as_ref());
        let teacher = self.training.teacher.as_ref().or(setup.teacher.as_ref());
        if let (Some(teacher), Some(text)) = (teacher, text) {
            let teacher = tagger(teacher)?;
            let theirs = validation.as_ref().map(|_| score(&teacher, text, control)).transpose()?;
            let headline = |score: &Option<Score>| Some(score.as_ref()?.scores.headline());
            self.comparison = Some([
                ModelFigures::measure(&teacher, headline(&theirs), text)?,
                ModelFigures::measure(&tagger(model)?, headline(&self.score), text)?,
            ]);
        }
        Ok(())
    }

    /// The lines that go before the [`outcome`](Self::outcome): tables and remarks.
    pub fn details(&self) -> Vec<Message> {
        let mut lines = Vec::new();
        if self.training.ending == Ending::Stalled {
            lines.push("stopped early, as the dev score no longer improves".into());
        }
        lines.extend(self.better_way.clone());
        if let Some(pair) = &self.comparison {
            let is_held_out = self.training.validation.as_ref().is_some_and(|own| own.is_held_out);
            let data = if is_held_out { "held-out" } else { "dev" };
            let metric =
                self.score.as_ref().map(|own| format!("{data} {}", own.scores.headline_name()));
            lines.extend(comparison::table(pair, metric).map(Message::from));
        }
        if let Some(agreement) = self.agreement.as_ref().filter(|_| !self.old_types.is_empty()) {
            lines
                .extend(agreement_table(agreement, &self.old_types).into_iter().map(Message::from));
        }
        let (Some(score), Some(unseen)) = (&self.score, &self.training.validation) else {
            return lines;
        };
        let interval = score.intervals.headline(score.scores.task);
        let is_old = |kind: &String| find_type(&self.old_types, kind).is_some();
        let may_be_learnt = match score.scores.task {
            Task::Spans => score.scores.types.keys().any(is_old),
            _ => !self.old_types.is_empty(),
        };
        if unseen.is_held_out && may_be_learnt {
            let cause = "the old model may have learnt the held-out sentences; ";
            lines.push(message![cause, Advice::Option("dev"), " gives a fair score"]);
        } else if self.comparison.is_none() && interval.high - interval.low > WIDE_INTERVAL {
            lines.push(
                "a score on so few sentences is rough; cross-validate scores them all".into(),
            );
        }
        lines
    }

    /// The score in words, with what it is a score of.
    pub fn outcome(&self) -> String {
        let summary = |score: &Score| score.intervals.summary(&score.scores);
        let held_out = |score: &Score| counted(score.sentences, "held-out sentence");
        match (&self.score, &self.training.validation, &self.agreement) {
            (Some(score), Some(unseen), _) => {
                let is_unscored = |kind: &&String| unseen.corpus.leaves_out(kind);
                let unscored =
                    Vec::from_iter(unseen.model.types().iter().filter(is_unscored).cloned());
                let without = match unscored.is_empty() {
                    true => String::new(),
                    false => format!(", not counting {}", unscored.join(", ")),
                };
                match unseen.is_held_out {
                    true => format!("{} on {}{without}", summary(score), held_out(score)),
                    false => format!("dev {}{without}", summary(score)),
                }
            }
            (_, _, Some(agreement)) if self.old_types.is_empty() => {
                format!(
                    "agreement with the teacher, as {} on {}",
                    summary(agreement),
                    held_out(agreement)
                )
            }
            _ if self.training.model.iter().flat_map(Model::rules).any(|rule| rule.fills_gaps) => {
                "no score, as only a dictionary has labelled the text".to_owned()
            }
            _ => "no score, as no sentences were held out".to_owned(),
        }
    }
}

fn score(tagger: &Tagger, corpus: &Corpus, control: &mut Control) -> Result<Score> {
    let start = Instant::now();
    let once_slow = &mut |event: &Event| match start.elapsed() > MOMENT {
        true => (control.0)(event),
        false => ControlFlow::Continue(()),
    };
    let evaluation = tagger.evaluation(corpus, &tagger.predict(corpus, &mut Control(once_slow))?);
    Ok(Score {
        scores: evaluation.scores,
        intervals: evaluation.intervals,
        sentences: corpus.sentences().len(),
    })
}

fn agreement_table(agreement: &Score, old_types: &[String]) -> Vec<String> {
    let width = old_types.iter().map(String::len).max().unwrap_or(0).max(4);
    let sentences = counted(agreement.sentences, "held-out sentence");
    let mut lines = vec![
        format!("agreement with the old model, on {sentences}:"),
        format!("{:width$}  {:>6}  {:>9}  {:>9}", "type", "F1", "old finds", "new finds"),
    ];
    for kind in old_types {
        let own = agreement.scores.types.get(kind).filter(|own| own.gold + own.predicted > 0);
        let f1 = own.map_or("-".into(), |own| format!("{:.2}", 100.0 * own.f1));
        let (old, new) = own.map_or((0, 0), |own| (own.gold, own.predicted));
        lines.push(format!("{kind:width$}  {f1:>6}  {old:>9}  {new:>9}"));
    }
    lines
}
