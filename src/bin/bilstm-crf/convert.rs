//! `convert`: a labelled file in another format or scheme.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use bilstm_crf::{Format, Scheme};

use crate::options::{Meaning, Reading, read_corpus};
use crate::terminal;

/// Write a labelled file in another format or tag scheme.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled file
    #[arg(default_value = "-")]
    input: PathBuf,

    /// conll, conllu, word-pos, segmented, csv, jsonl, doccano or label-studio
    #[arg(long, value_name = "FORMAT")]
    to: Format,

    /// bio, iob1, bioes, bmes or bilou [default: the input's]
    #[arg(long, value_name = "NAME")]
    scheme: Option<Scheme>,

    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    meaning: Meaning,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf convert doccano.jsonl --to conll --scheme bioes > train.conll
  bilstm-crf convert 199801.txt --from word-pos --encoding gb18030 --task segmentation --to segmented";

pub fn run(arguments: Arguments) -> Result<()> {
    let corpus =
        read_corpus(&arguments.input, &arguments.meaning.apply(arguments.reading.options()))?;
    // All of it or none: a format may refuse the last sentence.
    let mut bytes = Vec::new();
    corpus.write(&mut bytes, arguments.to, arguments.scheme)?;
    if io::stdout().is_terminal() {
        bytes = terminal::plain(str::from_utf8(&bytes)?).into_owned().into_bytes();
    }
    Ok(io::stdout().write_all(&bytes)?)
}
