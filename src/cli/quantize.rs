//! `quantize`: a smaller and faster copy of a model.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::files::{OutputKind, Overwriting};
use crate::cli::options::{Computing, ReadFlags, read_corpus};
use crate::cli::terminal;
use crate::corpus::Corpus;
use crate::model::Model;
use crate::tagger::Tagger;

/// Make a model smaller and faster, with weights of 8 bits.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// Where to save the quantized model
    #[arg(short, long, value_name = "SMALL")]
    output: PathBuf,

    /// A labelled file to score both models on; it does not change the result
    #[arg(long, value_name = "FILE")]
    dev: Option<PathBuf>,

    #[command(flatten)]
    overwriting: Overwriting,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    computing: Computing,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf quantize news.model -o small.model
  bilstm-crf quantize news.model -o small.model --dev dev.conll";

pub fn run(arguments: Arguments) -> Result<()> {
    let mut inputs = vec![&arguments.model];
    inputs.extend(&arguments.dev);
    arguments.overwriting.check(OutputKind::Model, &arguments.output, inputs)?;
    arguments.computing.start_threads()?;

    let model = Model::load(&arguments.model)?;
    let options = model.test_options(arguments.reading.options());
    let dev = arguments.dev.as_ref().map(|path| read_corpus(path, &options)).transpose()?;
    if model.is_quantized() {
        terminal::warning(format!("{} is quantized already", arguments.model.display()));
    }
    let small = model.quantize();

    let before = describe(&model, dev.as_ref(), &arguments.computing)?;
    let after = describe(&small, dev.as_ref(), &arguments.computing)?;
    small.save_forced(&arguments.output)?;
    let summary = format!("before: {before}\nafter:  {after}");
    if arguments.output.is_file() {
        writeln!(io::stdout(), "{summary}")?;
    } else {
        // The model itself may have gone down standard output.
        terminal::note(summary);
    }
    Ok(())
}

/// Its size, and its score on `dev`.
fn describe(model: &Model, dev: Option<&Corpus>, computing: &Computing) -> Result<String> {
    let size = format!("{:7.2} MB", model.to_bytes().len() as f64 / 1e6);
    let Some(dev) = dev else { return Ok(size) };
    let scores = Tagger::on(model.clone(), computing.device)?.evaluate(dev)?.scores;
    Ok(format!("{size}, dev {} {:.2}", scores.headline_name(), 100.0 * scores.headline()))
}
