//! `info`: what a model is, as a file of settings.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::terminal;
use crate::model::Model;
use crate::wording::counted;

/// Describe a model, and print the settings that train it again.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf info news.model
  bilstm-crf info news.model > news.toml
  bilstm-crf train train.conll --config news.toml -o again.model";

pub fn run(arguments: Arguments) -> Result<()> {
    let model = Model::load(&arguments.model)?;
    let tags = model.labels().join(" ");
    let temperature = model.temperature();
    let mut outline =
        format!("{model}\ntags:    {tags}\nscores:  at a temperature of {temperature}");
    if let Some(scores) = &model.leak_scores {
        let source = if scores.is_estimate { "the trial run" } else { "the dev set" };
        outline += &format!(
            "\nmasking: by thresholds from {} of {source}",
            counted(scores.entities(), "example")
        );
    }
    let comments: String = outline.lines().map(|line| format!("# {line}\n")).collect();
    let text = format!("{comments}\n{}", model.config().to_toml());
    Ok(io::stdout().write_all(terminal::plain(&text).as_bytes())?)
}
