//! The end of training: the report, a student beside its teacher, and a last line with the score.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use bilstm_crf::{Corpus, Device, Ending, Evaluation, Model, Tagger, Training};
use indicatif::{DecimalBytes, HumanCount};

use crate::progress::{self, Display, Interrupted};
use crate::{report, terminal};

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
        let kept = epochs.iter().rfind(|epoch| epoch.best).map_or(0, |epoch| epoch.number);
        let saved = format!("saved epoch {kept} as {}", self.output.display());

        // A model that was trained again has seen the held-out sentences, so its trial stands in.
        let (model, unseen) = match trial {
            Some(trial) => (&trial.model, Some(&trial.held_out)),
            None => (self.model, self.dev.or(held_out.as_ref())),
        };
        let role = match (self.dev, unseen) {
            (Some(_), _) => "the dev set",
            (_, Some(_)) => "the sentences held out of",
            _ => "its own training set",
        };
        if unseen.is_none() && self.report.is_none() {
            terminal::note(saved);
            return Ok(());
        }
        let corpus = unseen.unwrap_or(self.train);
        let tagger = Tagger::on(model.clone(), self.device)?;
        let (evaluation, speed) = self.evaluate(&tagger, corpus)?;
        if let Some(path) = self.report {
            let title = format!("{} on {role} {}", self.output.display(), corpus.name());
            report::write(path, &title, &tagger, corpus, epochs, &evaluation)?;
        }
        if unseen.is_none() {
            terminal::note(saved);
            return Ok(());
        }

        if let Some(teacher) = &self.teacher {
            let slow = Tagger::on(teacher.clone(), self.device)?;
            let (taught, teacher_speed) = self.evaluate(&slow, corpus)?;
            let metric = format!("dev {}", evaluation.scores.headline_name());
            terminal::note(format_args!(
                "{:7}  {metric:>12}  {:>9}  {:>10}",
                "", "size", "tokens/s"
            ));
            terminal::note(row("teacher", teacher, &taught, teacher_speed));
            terminal::note(row("student", self.model, &evaluation, speed));
            if self.dev.is_none() {
                terminal::note(
                    "the teacher may have been trained on these sentences; --dev gives a fair score",
                );
            }
        }
        let score = evaluation.intervals.summary(&evaluation.scores);
        match self.dev {
            Some(_) => terminal::note(format_args!("{saved}: dev {score}")),
            None => {
                let count = corpus.sentences().len();
                let sentences = if count == 1 { "sentence" } else { "sentences" };
                terminal::note(format_args!("{saved}: {score} on {count} held-out {sentences}"));
            }
        }
        Ok(())
    }

    /// The evaluation, and its speed in tokens a second.
    fn evaluate<'a>(
        &self,
        tagger: &'a Tagger,
        corpus: &'a Corpus,
    ) -> Result<(Evaluation<'a>, f64)> {
        let mut display = Display::new("");
        let start = Instant::now();
        let evaluation = tagger.evaluate_with_progress(corpus, |fraction| {
            if start.elapsed().as_secs() >= 1 {
                display.show_work("scoring", fraction);
            }
            progress::go_on()
        })?;
        let speed = corpus.token_count() as f64 / start.elapsed().as_secs_f64();
        match evaluation {
            Some(evaluation) => Ok((evaluation, speed)),
            None => Err(Interrupted(format!(", but {} is saved", self.output.display())).into()),
        }
    }
}

fn row(name: &str, model: &Model, evaluation: &Evaluation, speed: f64) -> String {
    let score = 100.0 * evaluation.scores.headline();
    let size = DecimalBytes(model.to_bytes().len() as u64).to_string();
    let speed = HumanCount(speed as u64).to_string();
    format!("{name:7}  {score:12.2}  {size:>9}  {speed:>10}")
}
