//! `convert`: a labelled file in another format or scheme.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::options::{ReadFlags, TaskFlags};
use crate::cli::terminal;
use crate::formats::{Format, ReadOptions, WriteOptions};
use crate::tags::Scheme;
use crate::workflow::{ConvertRequest, Data, convert};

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

    /// Keep each JSON record or brat text in one piece [default: a record a sentence, each with
    /// the id and other fields]
    #[arg(long)]
    whole_records: bool,

    /// For label-studio and doccano: write the spans as predictions to review, and not as finished
    /// annotations [default: for the output of tag and rank]
    #[arg(long)]
    as_predictions: bool,

    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    meaning: TaskFlags,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf convert doccano.jsonl --to conll --scheme bioes > train.conll
  bilstm-crf convert next.jsonl --to label-studio > tasks.json
  bilstm-crf convert words.conll --to conll --tokenizer char > characters.conll
  bilstm-crf convert 199801.txt --from word-pos --encoding gb18030 --task segmentation --to segmented";

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { input, to, scheme, whole_records, as_predictions, reading, meaning } =
        arguments;
    let options = ReadOptions { whole_records, ..meaning.apply(reading.options()) };
    let data = Data::of_files([input], options);
    let report =
        convert(&ConvertRequest { data, to, writing: WriteOptions { scheme, as_predictions } })?;
    report.warnings.iter().for_each(terminal::warning);
    let text = if io::stdout().is_terminal() {
        terminal::plain(&report.text)
    } else {
        report.text.as_str().into()
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}
