//! `tag`: text in, entities out, as it arrives.

pub mod pipeline;
mod render;
mod source;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bilstm_crf::{Format, Lines, Model, TagOptions, Tagger};
use clap::builder::RangedU64ValueParser;

use crate::options::Computing;
use crate::report::highlight;
use crate::terminal;
use render::{Renderer, Style};
pub use source::{Item, Layout};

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

    /// [default: jsonl, or text on a terminal]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Option<Style>,

    /// The encoding of INPUT and the dictionary, such as gb18030 [default: UTF-8, or as a
    /// byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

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

    /// Phrases to force or favour: on each line a phrase, a label and any weight
    #[arg(long, value_name = "FILE")]
    dictionary: Option<PathBuf>,

    #[command(flatten)]
    computing: Computing,
}

const EXAMPLES: &str = "\
Examples:
  echo '王明昨天去了苏州。' | bilstm-crf tag news.model
  bilstm-crf tag news.model articles.txt --min-score 0.9 > entities.jsonl
  bilstm-crf tag news.model book.txt --from paragraphs --to html > book.html
  bilstm-crf tag news.model test.conll --from conll --to conll";

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { nbest, marginals, min_score, .. } = arguments;
    let (to_terminal, needs_json) = (io::stdout().is_terminal(), nbest.is_some() || marginals);
    let style =
        arguments.to.unwrap_or(if to_terminal && !needs_json { Style::Text } else { Style::Jsonl });
    ensure!(style == Style::Jsonl || !needs_json, "--nbest and --marginals need --to jsonl");
    ensure!((0.0..=1.0).contains(&min_score), "--min-score must be from 0 to 1, not {min_score}");
    let options = TagOptions::default().split(arguments.split != "none").min_score(min_score);
    let options =
        options.nbest(nbest.unwrap_or(0)).marginals(marginals).tokens(style == Style::Conll);

    arguments.computing.start_threads()?;
    let tagger = arguments.tagger()?;
    let model = tagger.model().clone();
    let (name, items) =
        arguments.layout().open(&arguments.input, arguments.encoding.as_deref(), &model)?;
    // Only this style has colours, which are taken out again for a pipe or under NO_COLOR.
    let mut output: Box<dyn Write> = match style {
        Style::Text => Box::new(anstream::stdout().lock()),
        _ => Box::new(io::stdout().lock()),
    };
    if style == Style::Html {
        highlight::write_start(&name, &mut output)?;
    }

    let renderer = Renderer { style, model, to_terminal, marginals };
    let work = move |items: Vec<Item>| {
        let (results, mut bytes) =
            (tagger.tag_many(items.iter().map(Item::input), &options), Vec::new());
        let outcome = items.iter().zip(results).try_for_each(|(item, tagged)| {
            renderer.write(
                item,
                &tagged.with_context(|| format!("{name}:{}", item.line))?,
                &mut bytes,
            )
        });
        (bytes, outcome)
    };
    // Each reading and each tag's marginal takes about as much room as a plain result.
    let bulk = nbest.unwrap_or(1) + if marginals { 16 } else { 0 };
    let batch_bytes = pipeline::batch_bytes(arguments.computing.device).div_ceil(bulk);
    pipeline::run(items, batch_bytes, work, |(bytes, outcome)| {
        output.write_all(&bytes).and_then(|()| output.flush())?;
        outcome
    })?;
    if style == Style::Html {
        highlight::write_end(&mut output)?;
    }
    Ok(())
}

impl Arguments {
    fn tagger(&self) -> Result<Tagger> {
        let tagger = Tagger::on(Model::load(&self.model)?, self.computing.device)?;
        let Some(path) = &self.dictionary else { return Ok(tagger) };
        Ok(tagger.with_dictionary_file(Lines::open(path, self.encoding.as_deref())?)?)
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
