//! The flags that change what a model finds, which `tag` and `eval` share.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::device::Device;
use crate::io::text;
use crate::model::Model;
use crate::tagger::{Recall, Tagger};

#[derive(clap::Args)]
pub struct Decoding {
    /// Drop the entities whose score is lower
    #[arg(long, value_name = "P", default_value_t = 0.0)]
    pub min_score: f64,

    /// Find more entities, at some cost in precision: a bonus for each token inside one (if they
    /// nest, for each entity), such as 0.5, or PER=1,LOC=0.5 for some types
    #[arg(long, value_name = "BONUS", allow_hyphen_values = true)]
    pub recall: Option<Recall>,

    /// Phrases to force or favour: on each line a phrase, a label and any weight
    #[arg(long, value_name = "FILE")]
    pub dictionary: Option<PathBuf>,

    /// A slower, better model, such as the teacher, for the sentences that MODEL is least sure of
    #[arg(long, value_name = "SLOW")]
    pub fallback: Option<PathBuf>,

    /// The share of the text that goes there, if it is like MODEL's own; unfamiliar text sends more
    #[arg(long, value_name = "R", value_parser = parse_share, default_value = "0.1", requires = "fallback")]
    pub fallback_share: f64,

    /// In masked text, the share of entities that may be not wholly hidden, on text like the model's
    /// dev set [default: 0.02]
    #[arg(long, value_name = "R", value_parser = parse_share)]
    pub leak_rate: Option<f64>,
}

impl Decoding {
    /// A tagger for the model in this file. `encoding` is that of the dictionary.
    pub fn tagger(&self, model: &Path, device: Device, encoding: Option<&str>) -> Result<Tagger> {
        let mut tagger = Tagger::on(Model::load(model)?, device)?.with_min_score(self.min_score)?;
        if let Some(recall) = &self.recall {
            tagger = tagger.with_recall(recall)?;
        }
        if let Some(leak_rate) = self.leak_rate {
            tagger = tagger.with_leak_rate(leak_rate)?;
        }
        if let Some(slow) = &self.fallback {
            tagger = tagger.with_fallback(Model::load(slow)?, self.fallback_share)?;
        }
        if let Some(path) = &self.dictionary {
            let (file, name) = text::open(path)?;
            tagger = tagger.with_dictionary_file(file, &name, encoding)?;
        }
        Ok(tagger)
    }

    /// The flags that are given, for a title: ` with a dictionary and a recall bonus`.
    pub fn description(&self) -> String {
        let given = [
            self.dictionary.as_ref().map(|_| "a dictionary"),
            self.fallback.as_ref().map(|_| "a fallback"),
            self.recall.as_ref().map(|_| "a recall bonus"),
            (self.min_score > 0.0).then_some("a minimum score"),
        ];
        let given = Vec::from_iter(given.into_iter().flatten());
        if given.is_empty() { String::new() } else { format!(" with {}", given.join(" and ")) }
    }
}

/// What is said of the `share` of the tokens that a fallback took.
pub fn fallback_line(share: f64) -> String {
    format!("{:.1}% of the tokens went to the fallback model", 100.0 * share)
}

/// From `0.02` or `2%`.
fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    Ok(number.trim().parse::<f64>().map_err(|_| "expected a share such as 0.02 or 2%")? / whole)
}
