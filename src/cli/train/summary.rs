//! The end of training: the report, a student beside its teacher, and a last line with the score.

use std::path::Path;
use std::time::Instant;

use crate::{Corpus, Device, Ending, Evaluation, Model, Scores, Tagger, Training};
use anyhow::Result;

use super::comparison;
use crate::cli::progress::{self, Display, Interrupted};
use crate::cli::{report, terminal};

/// A wider interval than this, as a fraction, gets advice on how to narrow it.
const WIDE_INTERVAL: f64 = 0.1;

pub struct Summary<'a> {
    pub training: &'a Training,
    /// It has been saved as `output`.
    pub model: &'a Model,
    pub teacher: Option<Model>,
    pub train: &'a Corpus,
    pub dev: Option<&'a Corpus>,
    pub output: &'a Path,
    pub report: Option<&'a Path>,
    pub device: Device,
}

impl Summary<'_> {
    pub fn show(&self) -> Result<()> {
        let Training { epochs, ending, held_out, trial, .. } = self.training;
        if *ending == Ending::Stalled {
            terminal::note("stopped early, as the dev score no longer improves");
        }
        // A model that was trained again has seen the held-out sentences, so its trial stands in.
        let outcome = match (trial, self.dev.or(held_out.as_ref())) {
            (Some(trial), _) => self.score(&trial.model, &trial.held_out)?,
            (None, Some(unseen)) => self.score(self.model, unseen)?,
            (None, None) => {
                self.report_on_training_set()?;
                "no score, as no sentences were held out".to_owned()
            }
        };
        let kept = epochs.iter().rfind(|epoch| epoch.best).map_or(0, |epoch| epoch.number);
        terminal::note(format_args!("saved epoch {kept} as {}: {outcome}", self.output.display()));
        Ok(())
    }

    /// Scores `model` on sentences that it has not seen, shows what goes with that score, and gives
    /// it in words.
    fn score(&self, model: &Model, unseen: &Corpus) -> Result<String> {
        let tagger = Tagger::on(model.clone(), self.device)?;
        let evaluation = self.evaluate(&tagger, unseen)?;
        let role = if self.dev.is_some() { "the dev set" } else { "sentences held out from" };
        self.write_report(role, &tagger, unseen, &evaluation)?;

        let interval = evaluation.headline_interval();
        if let Some(teacher) = &self.teacher {
            self.compare(teacher, &tagger, &evaluation.scores, unseen)?;
        } else if interval.high - interval.low > WIDE_INTERVAL {
            terminal::note(
                "a score on so few sentences is rough; `bilstm-crf cross-validate` scores them all",
            );
        }

        let score = evaluation.intervals.summary(&evaluation.scores);
        Ok(match (self.dev, unseen.sentences().len()) {
            (Some(_), _) => format!("dev {score}"),
            (None, 1) => format!("{score} on 1 held-out sentence"),
            (None, count) => format!("{score} on {count} held-out sentences"),
        })
    }

    fn compare(
        &self,
        teacher: &Model,
        student: &Tagger,
        scores: &Scores,
        corpus: &Corpus,
    ) -> Result<()> {
        let teacher = Tagger::on(teacher.clone(), self.device)?;
        let teacher_scores = self.evaluate(&teacher, corpus)?.scores;
        terminal::note(comparison::heading(scores));
        terminal::note(comparison::row("teacher", &teacher, &teacher_scores, corpus)?);
        terminal::note(comparison::row("student", student, scores, corpus)?);
        if self.dev.is_none() {
            terminal::note(
                "the teacher may have been trained on these sentences; --dev gives a fair score",
            );
        }
        Ok(())
    }

    fn report_on_training_set(&self) -> Result<()> {
        if self.report.is_none() {
            return Ok(());
        }
        let tagger = Tagger::on(self.model.clone(), self.device)?;
        let evaluation = self.evaluate(&tagger, self.train)?;
        self.write_report("its own training set", &tagger, self.train, &evaluation)
    }

    fn write_report(
        &self,
        role: &str,
        tagger: &Tagger,
        corpus: &Corpus,
        evaluation: &Evaluation,
    ) -> Result<()> {
        let Some(path) = self.report else { return Ok(()) };
        let run = if self.training.trial.is_some() { "The trial run for " } else { "" };
        let title = format!("{run}{} on {role} {}", self.output.display(), corpus.name());
        report::write(path, &title, tagger, corpus, &self.training.epochs, evaluation)
    }

    fn evaluate<'a>(&self, tagger: &'a Tagger, corpus: &'a Corpus) -> Result<Evaluation<'a>> {
        let mut display = Display::new("");
        let start = Instant::now();
        let evaluation = tagger.evaluate_with_progress(corpus, |fraction| {
            if start.elapsed().as_secs() >= 1 {
                display.show_work("scoring", fraction);
            }
            progress::go_on()
        })?;
        let interrupted = || Interrupted(format!(", but {} is saved", self.output.display()));
        Ok(evaluation.ok_or_else(interrupted)?)
    }
}
