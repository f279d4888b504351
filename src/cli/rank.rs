//! `rank`: what to label next, and which labels to look at again.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::json::{self, Spans};
use super::options::{Computing, ReadFlags, read_corpus};
use super::tag::pipeline;
use super::tag::source::{self, Fields, InputFormat, Item};
use crate::corpus::Corpus;
use crate::formats::{Format, ReadOptions};
use crate::model::Model;
use crate::tagger::{TagOptions, Tagger};

/// List sentences, the most doubtful first, as JSON lines.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// For entropy, text with a sentence a line, or records in a .jsonl file; for loss, a labelled
    /// file
    data: PathBuf,

    /// What makes a sentence doubtful
    #[arg(long)]
    by: Measure,

    /// Print only so many
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    computing: Computing,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Measure {
    /// The model is unsure of it, so its labels would teach the most
    Entropy,
    /// Its gold tags are unlikely, so they may be wrong
    Loss,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf rank news.model unlabelled.txt --by entropy --top 200 > next.jsonl
  bilstm-crf rank news.model unlabelled.jsonl --by entropy --top 200 > next.jsonl
  bilstm-crf rank news.model train.conll --by loss --top 20";

struct Ranked<'a> {
    /// Those of its record, such as an id.
    fields: Fields<'a>,
    line: usize,
    measure: Measure,
    value: f64,
    text: &'a str,
    gold: Option<Spans<'a>>,
    predicted: Spans<'a>,
    /// What the predictions are called: entities or tokens.
    predicted_name: &'static str,
}

impl Serialize for Ranked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let measure = match self.measure {
            Measure::Entropy => "entropy",
            Measure::Loss => "loss",
        };
        let mut row = serializer.serialize_map(None)?;
        for &(key, value) in &self.fields {
            let is_replaced = ["line", measure, "text", self.predicted_name].contains(&key)
                || (key == "gold" && self.gold.is_some());
            // A record that is still to be labelled may have this, and it would hide the guesses.
            let is_empty_label = key == "label" && value.get() == "[]";
            if !is_replaced && !is_empty_label {
                row.serialize_entry(key, value)?;
            }
        }
        row.serialize_entry("line", &self.line)?;
        row.serialize_entry(measure, &json::rounded(self.value))?;
        row.serialize_entry("text", self.text)?;
        if let Some(gold) = &self.gold {
            row.serialize_entry("gold", gold)?;
        }
        row.serialize_entry(self.predicted_name, &self.predicted)?;
        row.end()
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.computing.start_threads()?;
    let tagger = Tagger::on(Model::load(&arguments.model)?, arguments.computing.device)?;
    let mut output = BufWriter::new(io::stdout().lock());
    let top = arguments.top.unwrap_or(usize::MAX);
    let mut options = arguments.reading.options();
    options.keep_fields = true;
    match arguments.by {
        Measure::Entropy => {
            for (_, row) in by_entropy(tagger, &arguments, &options, top)? {
                output.write_all(&row)?;
            }
        }
        Measure::Loss => {
            let corpus = read_corpus(&arguments.data, &tagger.model().test_options(options))?;
            write_by_loss(&tagger, &corpus, top, &mut output)?;
        }
    }
    Ok(output.flush()?)
}

fn write_by_loss(
    tagger: &Tagger,
    corpus: &Corpus,
    top: usize,
    output: &mut impl Write,
) -> Result<()> {
    for review in tagger.rank_by_loss(corpus)?.iter().take(top) {
        let row = Ranked {
            fields: source::fields_of(&corpus.sentences()[review.index])?,
            line: review.line,
            measure: Measure::Loss,
            value: review.loss,
            text: review.text,
            gold: Some(Spans(&review.gold)),
            predicted: Spans(&review.predicted),
            predicted_name: json::Found::name(tagger.model().task()),
        };
        json::write_line(output, &row)?;
    }
    Ok(())
}

/// The `top` rows as they are to be printed, each after its entropy.
fn by_entropy(
    tagger: Tagger,
    arguments: &Arguments,
    options: &ReadOptions,
    top: usize,
) -> Result<Vec<(f64, Vec<u8>)>> {
    let format = options.format.or_else(|| Format::named_by(&arguments.data));
    let format = format.map_or(InputFormat::Text, InputFormat::Labelled);
    let (name, items) = format.open(&arguments.data, options, tagger.model())?;
    let documents = source::documents(items, tagger.reads_documents());
    let batch_bytes = tagger.batch_bytes();
    let measure = move |documents: Vec<Vec<Item>>| with_entropies(&tagger, &name, &documents);
    let keep_top = |rows: &mut Vec<(f64, Vec<u8>)>| {
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        rows.truncate(top);
    };
    let mut rows = Vec::new();
    pipeline::run(documents, batch_bytes, measure, |more| {
        rows.extend(more?);
        if rows.len() / 2 > top {
            keep_top(&mut rows);
        }
        Ok(())
    })?;
    keep_top(&mut rows);
    Ok(rows)
}

/// The entropy and the row of each item that has tokens. They are from the file called `name`.
fn with_entropies(
    tagger: &Tagger,
    name: &str,
    documents: &[Vec<Item>],
) -> Result<Vec<(f64, Vec<u8>)>> {
    let options = TagOptions::default().entropy(true).hidden(false);
    let mut rows = Vec::new();
    for result in source::tag(tagger, documents, &options) {
        let (item, tagged) = result?;
        let tagged = tagged.map_err(|fault| anyhow!("{name}:{}: {fault}", item.line))?;
        let Some(entropy) = tagged.entropy.filter(|_| tagged.token_count > 0) else { continue };
        let row = Ranked {
            fields: item.all_fields()?,
            line: item.line,
            measure: Measure::Entropy,
            value: entropy,
            text: tagged.text,
            gold: None,
            predicted: Spans(&tagged.entities),
            predicted_name: json::Found::name(tagger.model().task()),
        };
        let mut bytes = Vec::new();
        json::write_line(&mut bytes, &row)?;
        rows.push((entropy, bytes));
    }
    Ok(rows)
}
