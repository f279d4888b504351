//! `convert`: a labelled file in another format or scheme.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use crate::{Format, Overlaps, ReadOptions, Scheme, Task, Tokenizer, WriteOptions};
use anyhow::Result;

use crate::cli::options::{Meaning, Reading, read_corpus};
use crate::cli::terminal;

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

    /// Keep each JSON record or brat text in one piece, with its id and other fields [default: a
    /// record a sentence, with no other fields]
    #[arg(long)]
    whole_records: bool,

    /// For label-studio: write the spans as predictions to review, with their scores, and not as
    /// finished annotations
    #[arg(long)]
    as_predictions: bool,

    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    meaning: Meaning,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf convert doccano.jsonl --to conll --scheme bioes > train.conll
  bilstm-crf convert next.jsonl --to label-studio --as-predictions --whole-records > tasks.json
  bilstm-crf convert words.conll --to conll --tokenizer char > characters.conll
  bilstm-crf convert 199801.txt --from word-pos --encoding gb18030 --task segmentation --to segmented";

impl Arguments {
    fn read_options(&self) -> ReadOptions {
        let mut options = self.meaning.apply(self.reading.options());
        options.whole_records = self.whole_records;
        options.predictions = self.as_predictions;
        let writes_spans = matches!(self.to, Format::Jsonl | Format::Doccano | Format::LabelStudio);
        if self.whole_records && writes_spans && matches!(options.task, None | Some(Task::Spans)) {
            // No tokens are written, and by character every span stays just where it is.
            options.tokenizer.get_or_insert(Tokenizer::Char);
        }
        if self.as_predictions {
            // A model's tokens may differ from ours, and a person will look at each span anyway.
            options.overlaps = Overlaps::Longest;
        }
        options
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let mut corpus = read_corpus(&arguments.input, &arguments.read_options())?;
    if arguments.meaning.tokenizer == Some(Tokenizer::Char) {
        corpus = corpus.by_character();
    }
    let options =
        WriteOptions { scheme: arguments.scheme, as_predictions: arguments.as_predictions };
    // All of it or none: a format may refuse the last sentence.
    let mut bytes = Vec::new();
    corpus.write_with(&mut bytes, arguments.to, &options)?;
    if io::stdout().is_terminal() {
        bytes = terminal::plain(str::from_utf8(&bytes)?).into_owned().into_bytes();
    }
    Ok(io::stdout().write_all(&bytes)?)
}
