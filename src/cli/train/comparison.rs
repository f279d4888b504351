//! A student beside its teacher: score, size and speed.

use std::time::{Duration, Instant};

use crate::{Corpus, Scores, Sentence, TagOptions, Tagger};
use anyhow::Result;
use indicatif::{DecimalBytes, HumanCount};

/// A shorter run would time the start of the threads more than the model.
const SHORTEST_TIMING: Duration = Duration::from_millis(200);

pub fn heading(scores: &Scores) -> String {
    line("", &format!("dev {}", scores.headline_name()), "size", "tokens/s")
}

pub fn row(name: &str, tagger: &Tagger, scores: &Scores, corpus: &Corpus) -> Result<String> {
    let score = format!("{:.2}", 100.0 * scores.headline());
    let size = DecimalBytes(tagger.model().to_bytes().len() as u64).to_string();
    let speed = HumanCount(tokens_per_second(tagger, corpus)? as u64).to_string();
    Ok(line(name, &score, &size, &speed))
}

fn line(name: &str, score: &str, size: &str, speed: &str) -> String {
    format!("{name:7}  {score:>12}  {size:>9}  {speed:>10}")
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
