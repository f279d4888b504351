//! `rank`: what to label next, and which labels to look at again.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::json::{self, Spans};
use super::options::{Computing, ReadFlags, read_corpus};
use super::tag::pipeline;
use super::tag::source::{self, Content, Fields, InputFormat, Item, Items};
use crate::corpus::Corpus;
use crate::formats::Format;
use crate::model::Model;
use crate::tagger::{TagOptions, Tagger};

/// List sentences, the most doubtful first or in random order, as JSON lines.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "bilstm-crf rank [OPTIONS] --by <BY> <MODEL> <DATA>
       bilstm-crf rank [OPTIONS] --by random <DATA>")]
pub struct Arguments {
    /// The model file. For a random sample with no guesses, give the data alone in its place
    model: PathBuf,

    /// Text with a sentence a line, or records in a .jsonl file; for loss, a labelled file
    data: Option<PathBuf>,

    /// What puts a sentence first
    #[arg(long)]
    by: Measure,

    /// Print only so many
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Draw another random sample
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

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
    /// Chance, so that the first are a fair sample to label as a dev set
    Random,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf rank news.model unlabelled.txt --by entropy --top 200 > next.jsonl
  bilstm-crf rank news.model unlabelled.jsonl --by entropy --top 200 > next.jsonl
  bilstm-crf rank news.model train.conll --by loss --top 20
  bilstm-crf rank unlabelled.txt --by random --top 200 > dev.jsonl";

struct Ranked<'a> {
    /// Those of its record, such as an id.
    fields: Fields<'a>,
    line: usize,
    /// The name and the value of what it is ranked by.
    measure: Option<(&'static str, f64)>,
    text: &'a str,
    gold: Option<Spans<'a>>,
    /// The predictions, after what they are called: entities or tokens.
    predicted: Option<(&'static str, Spans<'a>)>,
}

impl Serialize for Ranked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let names = [self.measure.map(|own| own.0), self.predicted.as_ref().map(|own| own.0)];
        let mut row = serializer.serialize_map(None)?;
        for &(key, value) in &self.fields {
            let is_replaced = ["line", "text"].contains(&key)
                || names.contains(&Some(key))
                || (key == "gold" && self.gold.is_some());
            // A record that is still to be labelled may have this, and it would hide the guesses.
            let is_empty_label = key == "label" && value.get() == "[]";
            if !is_replaced && !is_empty_label {
                row.serialize_entry(key, value)?;
            }
        }
        row.serialize_entry("line", &self.line)?;
        if let Some((name, value)) = self.measure {
            row.serialize_entry(name, &json::rounded(value))?;
        }
        row.serialize_entry("text", self.text)?;
        if let Some(gold) = &self.gold {
            row.serialize_entry("gold", gold)?;
        }
        if let Some((name, spans)) = &self.predicted {
            row.serialize_entry(name, spans)?;
        }
        row.end()
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.computing.start_threads()?;
    let load = |path| Tagger::on(Model::load(path)?, arguments.computing.device);
    // One path alone is the data. clap would take any path that a flag follows for the last.
    let (tagger, data) = match &arguments.data {
        Some(data) => (Some(load(&arguments.model)?), data),
        None => (None, &arguments.model),
    };
    let mut output = BufWriter::new(io::stdout().lock());
    let top = arguments.top.unwrap_or(usize::MAX);
    let mut options = arguments.reading.options();
    options.keep_fields = true;
    let open = |model: Option<&Model>| {
        let format = options.format.or_else(|| Format::named_by(data));
        let format = format.map_or(InputFormat::Text, InputFormat::Labelled);
        format.open(data, &options, model)
    };
    match (arguments.by, tagger) {
        (Measure::Random, tagger) => {
            let (name, items) = open(tagger.as_ref().map(Tagger::model))?;
            let sample = random_sample(&name, items, top, arguments.seed)?;
            write_sample(sample, tagger, name, &mut output)?;
        }
        (_, None) => bail!("give a model and then the data; only --by random needs no model"),
        (Measure::Entropy, Some(tagger)) => {
            let (name, items) = open(Some(tagger.model()))?;
            for (_, row) in by_entropy(tagger, name, items, top)? {
                output.write_all(&row)?;
            }
        }
        (Measure::Loss, Some(tagger)) => {
            let corpus = read_corpus(data, &tagger.model().test_options(options))?;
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
            measure: Some(("loss", review.loss)),
            text: review.text,
            gold: Some(Spans(&review.gold)),
            predicted: Some((json::Found::name(tagger.model().task()), Spans(&review.predicted))),
        };
        json::write_line(output, &row)?;
    }
    Ok(())
}

/// The `top` rows as they are to be printed, each after its entropy.
fn by_entropy(
    tagger: Tagger,
    name: String,
    items: Items,
    top: usize,
) -> Result<Vec<(f64, Vec<u8>)>> {
    let documents = source::documents(items, tagger.reads_documents());
    let batch_bytes = tagger.batch_bytes();
    let measure = move |documents: Vec<Vec<Item>>| tagged_rows(&tagger, &name, &documents, true);
    let mut rows = Top::new(top);
    pipeline::run(documents, batch_bytes, measure, |more| {
        more?.into_iter().for_each(|(entropy, row)| rows.push(entropy, row));
        Ok(())
    })?;
    Ok(rows.finish())
}

/// Up to `top` of the items that have any text, with their sizes. A larger sample with the same seed
/// starts with the smaller one.
fn random_sample(name: &str, items: Items, top: usize, seed: u64) -> Result<Vec<(Item, usize)>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut sample = Top::new(top);
    for sized in items {
        let (item, size) = sized?;
        if !text_of(name, &item)?.trim().is_empty() {
            sample.push(rng.random(), (item, size));
        }
    }
    Ok(sample.finish().into_iter().map(|(_, sized)| sized).collect())
}

/// Only the sample is tagged, if there is a tagger.
fn write_sample(
    sample: Vec<(Item, usize)>,
    tagger: Option<Tagger>,
    name: String,
    output: &mut impl Write,
) -> Result<()> {
    if let Some(tagger) = tagger {
        let documents = sample.into_iter().map(|(item, size)| Ok((vec![item], size)));
        let batch_bytes = tagger.batch_bytes();
        let tag = move |documents: Vec<Vec<Item>>| tagged_rows(&tagger, &name, &documents, false);
        return pipeline::run(documents, batch_bytes, tag, |rows| {
            Ok(rows?.iter().try_for_each(|(_, row)| output.write_all(row))?)
        });
    }
    for (item, _) in &sample {
        let (fields, text) = (item.all_fields()?, text_of(&name, item)?);
        let row =
            Ranked { fields, line: item.line, measure: None, text, gold: None, predicted: None };
        json::write_line(output, &row)?;
    }
    Ok(())
}

fn text_of<'a>(name: &str, item: &'a Item) -> Result<&'a str> {
    match &item.content {
        Content::Text(text) => Ok(text),
        Content::Record(record, _) => Ok(&record.text),
        Content::Tokens(sentence, _) => Ok(sentence.text()),
        Content::Bad(fault, _) => bail!("{name}:{}: {fault}", item.line),
    }
}

/// The rows with the highest values, in memory for twice as many.
struct Top<T> {
    count: usize,
    rows: Vec<(f64, T)>,
}

impl<T> Top<T> {
    fn new(count: usize) -> Self {
        Self { count, rows: Vec::new() }
    }

    fn push(&mut self, value: f64, row: T) {
        self.rows.push((value, row));
        if self.rows.len() / 2 > self.count {
            self.keep_highest();
        }
    }

    fn finish(mut self) -> Vec<(f64, T)> {
        self.keep_highest();
        self.rows
    }

    fn keep_highest(&mut self) {
        self.rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.rows.truncate(self.count);
    }
}

/// The row of each item that has tokens, after its entropy or else 0. They are from the file called
/// `name`.
fn tagged_rows(
    tagger: &Tagger,
    name: &str,
    documents: &[Vec<Item>],
    with_entropy: bool,
) -> Result<Vec<(f64, Vec<u8>)>> {
    let options = TagOptions::default().entropy(with_entropy).hidden(false);
    let mut rows = Vec::new();
    for result in source::tag(tagger, documents, &options) {
        let (item, tagged) = result?;
        let tagged = tagged.map_err(|fault| anyhow!("{name}:{}: {fault}", item.line))?;
        if tagged.token_count == 0 {
            continue;
        }
        let row = Ranked {
            fields: item.all_fields()?,
            line: item.line,
            measure: tagged.entropy.map(|entropy| ("entropy", entropy)),
            text: tagged.text,
            gold: None,
            predicted: Some((json::Found::name(tagger.model().task()), Spans(&tagged.entities))),
        };
        let mut bytes = Vec::new();
        json::write_line(&mut bytes, &row)?;
        rows.push((tagged.entropy.unwrap_or(0.0), bytes));
    }
    Ok(rows)
}
