//! A student beside its teacher: score, size and speed.

use std::time::{Duration, Instant};

use crate::corpus::{Corpus, Sentence};
use crate::error::Result;
use crate::tagger::{TagOptions, Tagger};

/// A shorter run would time the start of the threads more than the model.
const SHORTEST_TIMING: Duration = Duration::from_millis(200);

/// What a model is chosen by.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ModelFigures {
    /// F1, or accuracy if the task is labels, if there is a dev set.
    pub score: Option<f64>,
    /// The size of its file.
    pub bytes: usize,
    /// Its speed on this machine.
    pub tokens_per_second: f64,
}

impl ModelFigures {
    pub(super) fn measure(tagger: &Tagger, score: Option<f64>, text: &Corpus) -> Result<Self> {
        let bytes = tagger.model().to_bytes().len();
        Ok(Self { score, bytes, tokens_per_second: tokens_per_second(tagger, text)? })
    }
}

pub(super) fn table([teacher, student]: &[ModelFigures; 2], metric: Option<String>) -> [String; 3] {
    let line = |name: &str, score: Option<String>, size: &str, speed: &str| {
        let score = score.map(|score| format!("{score:>12}  ")).unwrap_or_default();
        format!("{name:7}  {score}{size:>9}  {speed:>10}")
    };
    let row = |name, figures: &ModelFigures| {
        let score = figures.score.map(|score| format!("{:.2}", 100.0 * score));
        let size = format!("{:.2} MB", figures.bytes as f64 / 1e6);
        line(name, score, &size, &format!("{:.0}", figures.tokens_per_second))
    };
    let heading = line("", metric, "size", "tokens/s");
    [heading, row("teacher", teacher), row("student", student)]
}

/// Tags ever more of the corpus, and then copies of it, until that takes long enough to time.
fn tokens_per_second(tagger: &Tagger, corpus: &Corpus) -> Result<f64> {
    let mut count = 16;
    loop {
        let sentences = corpus.sentences().iter().cycle().take(count);
        let tokens: usize = sentences.clone().map(Sentence::len).sum();
        let start = Instant::now();
        let results = tagger.tag_many(sentences, &TagOptions::default());
        let elapsed = start.elapsed();
        for result in results {
            result?;
        }
        if elapsed >= SHORTEST_TIMING {
            return Ok(tokens as f64 / elapsed.as_secs_f64());
        }
        count *= 2;
    }
}
