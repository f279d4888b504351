//! `tag`: text in, entities out, as it arrives.

mod paragraphs;
pub mod pipeline;
mod record;
mod render;
mod source;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use crate::{Error, Format, Lines, Model, ReadOptions, Recall, TagOptions, Tagged, Tagger, Task};
use anyhow::{Result, bail, ensure};
use clap::builder::RangedU64ValueParser;

use crate::cli::options::Computing;
use crate::cli::report::highlight;
use crate::cli::terminal;
use render::{Renderer, Style};
pub use source::{Content, Item, Layout};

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
    /// format [default: text]
    #[arg(long, value_name = "FORMAT")]
    from: Option<Layout>,

    /// What to write [default: jsonl, or text on a terminal]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Option<Style>,

    /// The encoding of INPUT and the dictionary, such as gb18030 [default: UTF-8, or as a
    /// byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// In a file of columns, that of the tokens: a number from 1, or a name in a header [default:
    /// told from the file]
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

    /// Drop the entities whose score is lower
    #[arg(long, value_name = "P", default_value_t = 0.0)]
    min_score: f64,

    /// Find more entities, at some cost in precision: a bonus for each token inside one, such as
    /// 0.5, or PER=1,LOC=0.5 for some types
    #[arg(long, value_name = "BONUS", allow_hyphen_values = true)]
    recall: Option<Recall>,

    /// What to do at a line or record that cannot be tagged
    #[arg(long, value_name = "RULE", default_value = "stop", ignore_case = true)]
    errors: OnError,

    /// Phrases to force or favour: on each line a phrase, a label and any weight
    #[arg(long, value_name = "FILE")]
    dictionary: Option<PathBuf>,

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
  bilstm-crf tag news.model book.txt --from paragraphs --to html > book.html
  bilstm-crf tag news.model letters.txt --recall PER=1 --to masked > redacted.txt
  bilstm-crf tag news.model test.conll --from conll --to conll";

pub fn run(arguments: Arguments) -> Result<()> {
    let to_terminal = io::stdout().is_terminal();
    let style = arguments.style(to_terminal)?;
    let options = arguments.options(style)?;
    arguments.computing.start_threads()?;
    let tagger = arguments.tagger()?;
    let model = tagger.model().clone();
    let task = model.task();
    ensure!(
        style != Style::Masked || task == Task::Spans,
        "--to masked hides entities, but the model's task is {task}"
    );
    let mut reading = ReadOptions::default();
    reading.encoding.clone_from(&arguments.encoding);
    reading.token_column.clone_from(&arguments.token_column);
    let (name, items) =
        arguments.layout().open_with_bad_lines(&arguments.input, &reading, &model)?;
    let documents = source::documents(items, tagger.reads_documents());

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
    let renderer = Renderer { style, model, to_terminal, marginals: arguments.marginals };
    let worker = Worker { tagger, options, renderer, name, on_error: arguments.errors };
    let work = move |documents: Vec<Vec<Item>>| {
        let mut written = Written::default();
        let outcome = worker.tag(&documents, &mut written);
        (written, outcome)
    };
    pipeline::run(documents, batch_bytes, work, |(written, outcome)| {
        output.write_all(&written.bytes)?;
        output.flush()?;
        written.warnings.iter().for_each(terminal::warning);
        outcome
    })?;
    if style == Style::Html {
        highlight::write_end(&mut output)?;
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
    on_error: OnError,
}

#[derive(Default)]
struct Written {
    bytes: Vec<u8>,
    warnings: Vec<String>,
}

impl Worker {
    /// Writes all that comes before any error.
    fn tag(&self, documents: &[Vec<Item>], written: &mut Written) -> Result<()> {
        let mut inputs = Vec::with_capacity(documents.len());
        for document in documents {
            for (i, item) in document.iter().enumerate() {
                inputs.push(if i == 0 { item.input() } else { item.input().continuing() });
            }
        }
        let results = self.tagger.tag_many(inputs, &self.options);
        for (item, result) in documents.iter().flatten().zip(results) {
            self.write(item, result, written)?;
        }
        Ok(())
    }

    fn write(
        &self,
        item: &Item,
        result: crate::Result<Tagged>,
        written: &mut Written,
    ) -> Result<()> {
        let message = match (&item.content, result) {
            (Content::Bad(message, _), _) => message.clone(),
            (_, Ok(tagged)) => return self.renderer.write(item, &tagged, &mut written.bytes),
            // No later item would fare better.
            (_, Err(error @ Error::Device(_))) => return Err(error.into()),
            (_, Err(error)) => error.to_string(),
        };
        let placed = format!("{}:{}: {message}", self.name, item.line);
        if self.on_error == OnError::Stop {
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
        Ok(style)
    }

    fn options(&self, style: Style) -> Result<TagOptions> {
        let min_score = self.min_score;
        ensure!(
            (0.0..=1.0).contains(&min_score),
            "--min-score must be from 0 to 1, not {min_score}"
        );
        Ok(TagOptions::default()
            .split(self.split != "none")
            .min_score(min_score)
            .nbest(self.nbest.unwrap_or(0))
            .marginals(self.marginals)
            .tokens(style == Style::Conll))
    }

    fn tagger(&self) -> Result<Tagger> {
        let mut tagger = Tagger::on(Model::load(&self.model)?, self.computing.device)?;
        if let Some(recall) = &self.recall {
            tagger = tagger.with_recall(recall)?;
        }
        if let Some(path) = &self.dictionary {
            tagger = tagger.with_dictionary_lines(Lines::open(path, self.encoding.as_deref())?)?;
        }
        Ok(tagger)
    }

    fn layout(&self) -> Layout {
        let format = Format::of(&self.input);
        let is_labelled =
            format != Format::Conll || self.input.extension().is_some_and(|e| e == "conll");
        if self.from.is_none() && is_labelled {
            let name = self.input.display();
            terminal::warning(format_args!(
                "{name} is read as raw text; --from {format} would read it as {format}"
            ));
        }
        self.from.unwrap_or(Layout::Text)
    }
}
