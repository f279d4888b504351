//! `rank`: what to label next, and which labels to look at again.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bilstm_crf::{Model, TagOptions, Tagger};
use serde::Serialize;

use crate::json::{self, Spans};
use crate::options::{Computing, Reading, read_corpus};
use crate::tag::{Item, Layout, pipeline};

/// List sentences, the most doubtful first, as JSON lines.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// For entropy, text with a sentence a line; for loss, a labelled file
    data: PathBuf,

    /// What makes a sentence doubtful
    #[arg(long)]
    by: Measure,

    /// Print only so many
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    reading: Reading,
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
  bilstm-crf rank news.model train.conll --by loss --top 20";

#[derive(Serialize)]
struct Row<'a> {
    line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    entropy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    loss: Option<f64>,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    gold: Option<Spans<'a>>,
    #[serde(flatten)]
    predicted: json::Found<'a>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.computing.start_threads()?;
    let tagger = Tagger::on(Model::load(&arguments.model)?, arguments.computing.device)?;
    let (mut output, top) =
        (BufWriter::new(io::stdout().lock()), arguments.top.unwrap_or(usize::MAX));
    match arguments.by {
        Measure::Entropy => by_entropy(tagger, &arguments, top)?
            .iter()
            .try_for_each(|(_, row)| output.write_all(row))?,
        Measure::Loss => {
            let model = tagger.model();
            let corpus =
                read_corpus(&arguments.data, &model.test_options(arguments.reading.options()))?;
            for review in tagger.rank_by_loss(&corpus)?.iter().take(top) {
                let row = Row {
                    line: review.line,
                    entropy: None,
                    loss: Some(json::rounded(review.loss)),
                    text: review.text,
                    gold: Some(Spans(&review.gold)),
                    predicted: json::Found::new(model.task(), &review.predicted),
                };
                json::write_line(&mut output, &row)?;
            }
        }
    }
    Ok(output.flush()?)
}

/// The `top` rows as they are to be printed, each after its entropy.
fn by_entropy(tagger: Tagger, arguments: &Arguments, top: usize) -> Result<Vec<(f64, Vec<u8>)>> {
    let layout = arguments.reading.from.map_or(Layout::Text, Layout::Labelled);
    let (name, items) =
        layout.open(&arguments.data, &arguments.reading.options(), tagger.model())?;
    let measure = move |items: Vec<Item>| -> Result<Vec<_>> {
        let results =
            tagger.tag_many(items.iter().map(Item::input), &TagOptions::default().entropy(true));
        let mut rows = Vec::new();
        for (item, tagged) in items.iter().zip(results) {
            let (tagged, mut bytes) =
                (tagged.with_context(|| format!("{name}:{}", item.line))?, Vec::new());
            let predicted = json::Found::new(tagger.model().task(), &tagged.entities);
            let entropy = tagged.entropy.map(json::rounded);
            json::write_line(
                &mut bytes,
                &Row {
                    line: item.line,
                    entropy,
                    loss: None,
                    text: tagged.text,
                    gold: None,
                    predicted,
                },
            )?;
            rows.extend(
                tagged.entropy.filter(|_| tagged.token_count > 0).map(|entropy| (entropy, bytes)),
            );
        }
        Ok(rows)
    };
    let keep_top = |rows: &mut Vec<(f64, Vec<u8>)>| {
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        rows.truncate(top);
    };
    let mut rows = Vec::new();
    pipeline::run(items, pipeline::batch_bytes(arguments.computing.device), measure, |more| {
        rows.extend(more?);
        if rows.len() / 2 > top {
            keep_top(&mut rows);
        }
        Ok(())
    })?;
    keep_top(&mut rows);
    Ok(rows)
}
