//! The options that several commands share.

use std::path::Path;

use anyhow::{Context, Result};
use bilstm_crf::{Corpus, Device, Format, Offsets, Overlaps, ReadOptions, Task, Tokenizer};
use clap::builder::RangedU64ValueParser;

use crate::terminal;

const MAX_THREADS: u64 = 1024;

/// How to read a labelled file.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// conll, conllu, word-pos, segmented, csv, jsonl or label-studio [default: by the file's
    /// extension, or else conll]
    #[arg(long, value_name = "FORMAT")]
    pub from: Option<Format>,

    /// The encoding, such as gb18030 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,

    /// The column of the tags: a number from 1, a name in a header, or xpos [default: the last]
    #[arg(long, value_name = "COLUMN")]
    tag_column: Option<String>,

    /// What the offsets of spans count: code-points or utf-16 [default: what fits them best]
    #[arg(long, value_name = "UNIT")]
    offsets: Option<Offsets>,

    /// Spans that overlap or cut a token: error lists them, longest keeps the longest
    #[arg(long, value_name = "RULE", default_value = "error")]
    overlaps: Overlaps,

    /// Keep only the spans of these types
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    labels: Vec<String>,

    /// Read a label such as NN|SYM as one of two; in span tags, | always means that
    #[arg(long)]
    alternatives: bool,
}

impl Reading {
    pub fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.format = self.from;
        options.encoding.clone_from(&self.encoding);
        options.tag_column.clone_from(&self.tag_column);
        (options.offsets, options.overlaps) = (self.offsets, self.overlaps);
        options.labels = self.labels.iter().map(|label| label.trim().to_owned()).collect();
        options.alternatives = self.alternatives;
        options
    }
}

/// What a labelled file stands for, where no model settles that.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct Meaning {
    /// What the tags stand for: spans, labels or segmentation [default: told from the data]
    #[arg(long)]
    pub task: Option<Task>,

    /// What a token of raw text is: char or word [default: told from the data]
    #[arg(long, value_name = "UNIT")]
    pub tokenizer: Option<Tokenizer>,
}

impl Meaning {
    pub fn apply(&self, mut options: ReadOptions) -> ReadOptions {
        (options.task, options.tokenizer) = (self.task, self.tokenizer);
        options
    }
}

/// Reads a labelled file, and shows what was repaired or assumed in it.
pub fn read_corpus(path: &Path, options: &ReadOptions) -> Result<Corpus> {
    let corpus = Corpus::read(path, options)?;
    corpus.warnings().iter().for_each(terminal::warning);
    Ok(corpus)
}

/// Where the arithmetic runs.
#[derive(clap::Args)]
#[command(next_help_heading = "Computing")]
pub struct Computing {
    /// How many threads to use; results do not depend on it [default: one a core]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    pub threads: Option<usize>,

    /// Where the network runs: cpu, cuda, or cuda:N for the GPU of that number
    #[arg(long, default_value = "cpu")]
    pub device: Device,
}

impl Computing {
    /// Starts the pool that all parallel work runs on.
    pub fn start_threads(&self) -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0));
        pool.build_global().context("cannot start the threads; try a lower --threads")
    }
}
