//! The command line: one file a command. All printing happens here, never in the library.

mod add_rules;
mod check;
mod completions;
mod convert;
mod cross_validate;
mod decoding;
mod eval;
mod files;
mod import;
mod info;
mod json;
mod options;
mod progress;
mod quantize;
mod rank;
mod recipe;
mod report;
mod score;
mod tag;
mod terminal;
mod train;

use std::ffi::OsString;
use std::io;

use clap::{CommandFactory, Parser, Subcommand};

/// Train and run BiLSTM-CRF taggers for entities, parts of speech and word segmentation.
#[derive(Parser)]
#[command(name = "bilstm-crf", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf check train.conll dev.conll
  bilstm-crf train train.conll --dev dev.conll -o news.model
  bilstm-crf eval news.model test.conll --report test.html
  echo '王明昨天去了苏州。' | bilstm-crf tag news.model";

#[derive(Subcommand)]
enum Command {
    Train(Box<train::Arguments>),
    Tag(tag::Arguments),
    Eval(eval::Arguments),
    CrossValidate(Box<cross_validate::Arguments>),
    Score(score::Arguments),
    Quantize(quantize::Arguments),
    AddRules(add_rules::Arguments),
    Import(import::Arguments),
    Rank(rank::Arguments),
    Check(check::Arguments),
    Convert(convert::Arguments),
    Info(info::Arguments),
    Completions(completions::Arguments),
}

/// Runs a command line, and gives its exit status. The Python package's command calls it too.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Cli::parse_from(arguments).command {
        Command::Train(arguments) => train::run(*arguments),
        Command::Tag(arguments) => tag::run(arguments),
        Command::Eval(arguments) => eval::run(arguments),
        Command::CrossValidate(arguments) => cross_validate::run(*arguments),
        Command::Score(arguments) => score::run(arguments),
        Command::Quantize(arguments) => quantize::run(arguments),
        Command::AddRules(arguments) => add_rules::run(arguments),
        Command::Import(arguments) => import::run(arguments),
        Command::Rank(arguments) => rank::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Convert(arguments) => convert::run(arguments),
        Command::Info(arguments) => info::run(arguments),
        Command::Completions(arguments) => completions::run(arguments, Cli::command()),
    };
    match outcome {
        Ok(()) => 0,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            if error.is::<progress::Interrupted>() { 130 } else { 1 }
        }
    }
}

/// Whether the reader of our output has gone, as `head` does once it has enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = match cause.downcast_ref() {
            Some(crate::error::Error::Io { cause, .. }) => Some(cause.kind()),
            _ => cause.downcast_ref().map(io::Error::kind),
        };
        kind == Some(io::ErrorKind::BrokenPipe)
    })
}
