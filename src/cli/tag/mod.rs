//! `tag`: text in, entities out, as it arrives.

mod kept_fields;
mod paragraphs;
pub mod pipeline;
mod record;
mod render;
pub mod source;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::RangedU64ValueParser;

use super::decoding::{Decoding, fallback_line};
use super::options::Computing;
use super::report::highlight;
use super::terminal;
use crate::formats::{Format, ReadOptions};
use crate::tagger::{TagOptions, Tagger};
use crate::tags::Task;
use kept_fields::KeptFields;
use render::{Renderer, Style};
use source::{InputFormat, Item};

/// Tag text with a model.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// What to tag
    #[arg(default_value = "-")]
    input: PathBuf,

    /// text (a document a line), paragraphs (hard-wrapped), jsonl, conll, or another labelled
    /// format [default: text; to mask a .jsonl file, jsonl]
    #[arg(long, value_name = "FORMAT")]
    from: Option<InputFormat>,

    /// What to write [default: jsonl, or text on a terminal]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Option<Style>,

    /// The encoding of INPUT and the dictionary, such as gb18030 [default: UTF-8, or as a
    /// byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// The column of the tokens, as a number from 1 or a name in a header; or a record's field with
    /// the text [default: told from the file]
    #[arg(long, value_name = "COLUMN")]
    token_column: Option<String>,

    /// Whether a line is cut into sentences; offsets are the line's either way
    #[arg(long, default_value = "sentences", value_parser = ["sentences", "none"])]
    split: String,

    /// Add the K most probable readings of each line, up to 1000
    #[arg(long, value_name = "K")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=TagOptions::MAX_NBEST as u64))]
    nbest: Option<usize>,

    /// Add the probability of each tag at each token
    #[arg(long)]
    marginals: bool,

    #[command(flatten)]
    decoding: Decoding,

    /// Give, or hide, only these types. EMAIL, PHONE and ID are hidden by their shape [default: all]
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    labels: Vec<String>,

    /// With --to masked, write JSON records of the masked text and just these fields, unchanged
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    keep_fields: Option<Vec<String>>,

    /// What to do at a line or record that cannot be tagged
    #[arg(long, value_name = "RULE", default_value = "stop", ignore_case = true)]
    errors: OnError,

    #[command(flatten)]
    computing: Computing,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OnError {
    /// End with a message
    Stop,
    /// Write a record with an "error" field, and go on
    Keep,
}

const EXAMPLES: &str = "\
Examples:
  echo '王明昨天去了苏州。' | bilstm-crf tag news.model
  bilstm-crf tag news.model articles.txt --min-score 0.9 > entities.jsonl
  bilstm-crf tag fast.model articles.txt --fallback slow.model
  bilstm-crf tag news.model book.txt --from paragraphs --to html > book.html
  bilstm-crf tag news.model letters.txt --to masked --leak-rate 0.01 > redacted.txt
  bilstm-crf tag news.model notes.jsonl --to masked --labels PER,PHONE --keep-fields id
  bilstm-crf tag news.model test.conll --from conll --to conll";

pub fn run(arguments: Arguments) -> Result<()> {
    let to_terminal = io::stdout().is_terminal();
    let style = arguments.style(to_terminal)?;
    let options = arguments.options(style);
    arguments.computing.start_threads()?;
    let tagger = arguments.tagger(style)?;
    let model = tagger.model().clone();
    let reading = ReadOptions {
        encoding: arguments.encoding.clone(),
        token_column: arguments.token_column.clone(),
        keep_fields: arguments.keep_fields.is_some(),
        ..Default::default()
    };
    let (name, items) =
        arguments.input_format(style)?.open(&arguments.input, &reading, Some(&model))?;
    let documents = source::documents(items, tagger.reads_documents() || style == Style::Masked);

    // Only this style has colours, which are taken out again for a pipe or under NO_COLOR.
    let mut output: Box<dyn Write> = match style {
        Style::Text => Box::new(anstream::stdout().lock()),
        _ => Box::new(io::stdout().lock()),
    };
    if style == Style::Html {
        highlight::write_start(&name, &mut output)?;
    }
    // Each reading and each tag's marginal takes about as much room as a plain result.
    let bulk = arguments.nbest.unwrap_or(1) + if arguments.marginals { 16 } else { 0 };
    let batch_bytes = tagger.batch_bytes().div_ceil(bulk);
    let keeps_errors = arguments.errors == OnError::Keep;
    let marginals = arguments.marginals;
    let kept_fields =
        arguments.keep_fields.map(|names| KeptFields::new(&names, arguments.token_column));
    let renderer = Renderer { style, model, to_terminal, marginals, keeps_errors, kept_fields };
    let worker = Worker { tagger, options, renderer, name };
    let work = move |documents: Vec<Vec<Item>>| {
        let mut written = BatchOutput::default();
        let outcome = worker.tag(&documents, &mut written);
        (written, outcome)
    };
    let (mut tokens, mut fallback_tokens) = (0, 0);
    pipeline::run(documents, batch_bytes, work, |(written, outcome)| {
        output.write_all(&written.bytes)?;
        output.flush()?;
        tokens += written.tokens;
        fallback_tokens += written.fallback_tokens;
        written.warnings.iter().for_each(terminal::warning);
        outcome
    })?;
    if style == Style::Html {
        highlight::write_end(&mut output)?;
    }
    if arguments.decoding.fallback.is_some() {
        terminal::note(fallback_line(fallback_tokens as f64 / tokens.max(1) as f64));
    }
    Ok(())
}

/// Turns batches of documents into output.
struct Worker {
    tagger: Tagger,
    options: TagOptions,
    renderer: Renderer,
    /// The name of the input.
    name: String,
}

#[derive(Default)]
struct BatchOutput {
    bytes: Vec<u8>,
    warnings: Vec<String>,
    tokens: usize,
    fallback_tokens: usize,
}

impl Worker {
    /// Writes all that comes before any error.
    fn tag(&self, documents: &[Vec<Item>], written: &mut BatchOutput) -> Result<()> {
        for result in source::tag(&self.tagger, documents, &self.options) {
            match result? {
                (item, Ok(tagged)) => {
                    written.tokens += tagged.token_count;
                    written.fallback_tokens += tagged.fallback_tokens;
                    self.renderer.write(item, &tagged, &mut written.bytes)?;
                }
                (item, Err(fault)) => self.fail(item, &fault, written)?,
            }
        }
        Ok(())
    }

    fn fail(&self, item: &Item, fault: &str, written: &mut BatchOutput) -> Result<()> {
        let placed = format!("{}:{}: {fault}", self.name, item.line);
        if !self.renderer.keeps_errors {
            bail!(placed);
        }
        if self.renderer.style != Style::Jsonl {
            written.warnings.push(placed.clone());
        }
        self.renderer.write_failure(item, &placed, &mut written.bytes)
    }
}

impl Arguments {
    fn style(&self, to_terminal: bool) -> Result<Style> {
        let needs_json = self.nbest.is_some() || self.marginals;
        let usual = if to_terminal && !needs_json { Style::Text } else { Style::Jsonl };
        let style = self.to.unwrap_or(usual);
        ensure!(style == Style::Jsonl || !needs_json, "--nbest and --marginals need --to jsonl");
        ensure!(
            style == Style::Masked
                || (self.keep_fields.is_none() && self.decoding.leak_rate.is_none()),
            "--leak-rate and --keep-fields need --to masked"
        );
        Ok(style)
    }

    fn options(&self, style: Style) -> TagOptions {
        TagOptions::default()
            .split(self.split != "none")
            .nbest(self.nbest.unwrap_or(0))
            .marginals(self.marginals)
            .tokens(style == Style::Conll)
            .hidden(style == Style::Masked)
    }

    fn tagger(&self, style: Style) -> Result<Tagger> {
        let Self { model, decoding, computing, encoding, labels, .. } = self;
        let mut tagger = decoding.tagger(model, computing.device, encoding.as_deref())?;
        if !labels.is_empty() {
            tagger = tagger.with_labels(labels)?;
        }
        if style == Style::Masked {
            let task = tagger.model().task();
            ensure!(
                task == Task::Spans,
                "--to masked hides entities, but the model's task is {task}"
            );
            tagger.leak_warning().iter().for_each(terminal::warning);
            if decoding.min_score > 0.0 {
                terminal::warning("--min-score does not change what is hidden; --leak-rate does");
            }
        }
        Ok(tagger)
    }

    fn input_format(&self, style: Style) -> Result<InputFormat> {
        let named = Format::of(&self.input);
        let is_labelled =
            named != Format::Conll || self.input.extension().is_some_and(|e| e == "conll");
        // As raw text, JSON would keep the names that it spells with escapes.
        let text =
            if style == Style::Masked { InputFormat::TextOrRecords } else { InputFormat::Text };
        let format = match self.from {
            Some(format) => format,
            None if style == Style::Masked && named == Format::Jsonl => {
                InputFormat::Labelled(named)
            }
            None if self.keep_fields.is_some() => {
                InputFormat::Labelled(if is_labelled { named } else { Format::Jsonl })
            }
            None if is_labelled => {
                let name = self.input.display();
                terminal::warning(format_args!(
                    "{name} is read as raw text; --from {named} would read it as {named}"
                ));
                text
            }
            None => text,
        };
        let has_fields = matches!(format, InputFormat::Labelled(format) if format != Format::Conll);
        ensure!(
            has_fields || self.keep_fields.is_none(),
            "--keep-fields needs records, as of --from jsonl"
        );
        Ok(format)
    }
}
