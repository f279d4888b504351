//! The flags that say how to train, which `train` and `cross-validate` share.

use std::path::PathBuf;

use crate::{Config, Model, Trainer};
use anyhow::{Result, bail};
use clap::builder::PossibleValuesParser;

use crate::cli::options::{Computing, Meaning};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Recipe {
    /// Add a pretrained BERT or RoBERTa as an input: the most accurate, but slower to tag
    #[arg(long, value_name = "NAME_OR_FOLDER")]
    transformer: Option<String>,

    /// Pretrained vectors: a GloVe, word2vec or fastText file, or the table of a Hugging Face model
    #[arg(long, value_name = "FILE")]
    vectors: Option<String>,

    /// The settings of a paper or another tagger [default: picked to suit the data]
    #[arg(long, value_name = "NAME", ignore_case = true, conflicts_with = "config")]
    #[arg(value_parser = PossibleValuesParser::new(Config::PRESETS))]
    preset: Option<String>,

    /// Settings in TOML, as `info` prints them
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Change one setting, as in encoder.hidden=256
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Passes over the data
    #[arg(long, value_name = "N")]
    epochs: Option<u64>,

    /// The same seed gives the same model [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Start from this model, and grow its vocabularies and labels
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,

    #[command(flatten)]
    meaning: Meaning,
}

impl Recipe {
    pub fn trainer(&self, computing: &Computing) -> Result<Trainer> {
        let mut trainer = Trainer::new(self.settings()?).device(computing.device);
        if let Some(path) = &self.init {
            trainer = trainer.init(Model::load(path)?);
        }
        Ok(trainer)
    }

    fn settings(&self) -> Result<Config> {
        let mut config = match (&self.preset, &self.config) {
            (Some(name), _) => Config::preset(name)?,
            (_, Some(path)) => Config::from_file(path)?,
            _ => Config::default(),
        };
        for setting in &self.set {
            let Some((key, value)) = setting.split_once('=') else {
                bail!("expected KEY=VALUE after --set, but found {setting:?}");
            };
            config.set(key, value)?;
        }
        let flags = [
            ("training.epochs", self.epochs.map(|epochs| epochs.to_string())),
            ("training.seed", self.seed.map(|seed| seed.to_string())),
            ("vectors.path", self.vectors.clone()),
            ("transformer.path", self.transformer.clone()),
            ("task", self.meaning.task.map(|task| task.to_string())),
            ("text.tokenizer", self.meaning.tokenizer.map(|tokenizer| tokenizer.to_string())),
        ];
        for (key, value) in flags {
            if let Some(value) = value {
                config.set(key, value)?;
            }
        }
        Ok(config)
    }
}
