//! The options that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;

use crate::cli::terminal;
use crate::corpus::Corpus;
use crate::device::Device;
use crate::formats::{Ends, Format, Offsets, Overlaps, ReadOptions};
use crate::tags::Task;
use crate::text::Tokenizer;

const MAX_THREADS: u64 = 1024;

/// How to read a labelled file.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadFlags {
    /// conll, conllu, word-pos, word-pos-nested, segmented, csv, jsonl, doccano, label-studio, brat
    /// (a folder) or parallel (X.in with X.out) [default: by the file's extension, or else JSON or
    /// conll]
    #[arg(long, value_name = "FORMAT")]
    pub from: Option<Format>,

    /// The encoding, such as gb18030 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,

    /// The column of the tokens: a number from 1, a name in a header, or a record's field
    /// [default: told from the file]
    #[arg(long, value_name = "COLUMN")]
    token_column: Option<String>,

    /// The column of the tags: a number from 1, a name in a header, a record's field, or in CoNLL-U
    /// xpos or misc. Several, as in 3,4, are the levels of nested entities [default: told from the file]
    #[arg(long, value_name = "COLUMN")]
    tag_column: Option<String>,

    /// The file with the tags, a sentence a line, where the data file has only the tokens
    #[arg(long, value_name = "FILE")]
    pub tags: Option<PathBuf>,

    /// The names of tags that the file gives as numbers, from 0
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    tag_names: Vec<String>,

    /// Rename types or whole tags; a type that is renamed to O is dropped
    #[arg(long, value_name = "OLD=NEW,...", value_delimiter = ',', value_parser = parse_renaming)]
    #[arg(allow_hyphen_values = true)]
    rename: Vec<(String, String)>,

    /// Leave out faulty sentences and records, and say how many
    #[arg(long)]
    skip_bad: bool,

    /// Keep the long runs of records in doccano's export that have no span, or just the guesses that
    /// they were given
    #[arg(long)]
    keep_untouched: bool,

    /// What the offsets of spans count: code-points, utf-16, graphemes, bytes or tokens [default:
    /// what fits them best]
    #[arg(long, value_name = "UNIT")]
    offsets: Option<Offsets>,

    /// Whether the end of a span is included or excluded [default: excluded, unless the spans show
    /// otherwise]
    #[arg(long, value_name = "RULE")]
    ends: Option<Ends>,

    /// Spans that overlap: keep reads them as nested, longest keeps the longest, and error lists
    /// them. Like longest, widen also widens a span that cuts a token, but it keeps them all
    #[arg(long, value_name = "RULE", default_value = "keep")]
    overlaps: Overlaps,

    /// Keep only the spans of these types
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    labels: Vec<String>,

    /// Read a label such as NN|SYM as one of two; in span tags, | always means that
    #[arg(long)]
    alternatives: bool,
}

impl ReadFlags {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            format: self.from,
            encoding: self.encoding.clone(),
            tag_column: self.tag_column.clone(),
            token_column: self.token_column.clone(),
            tags_file: self.tags.clone(),
            tag_names: trimmed(&self.tag_names),
            rename: self.rename.clone(),
            skip_bad: self.skip_bad,
            keep_untouched: self.keep_untouched,
            offsets: self.offsets,
            ends: self.ends,
            overlaps: self.overlaps,
            labels: trimmed(&self.labels),
            alternatives: self.alternatives,
            ..ReadOptions::default()
        }
    }
}

fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}

fn parse_renaming(pair: &str) -> Result<(String, String), &'static str> {
    match pair.rsplit_once('=').map(|(old, new)| (old.trim(), new.trim())) {
        Some((old, new)) if !old.is_empty() && !new.is_empty() => Ok((old.into(), new.into())),
        _ => Err("expected OLD=NEW, such as PERSON=PER or OTHER=O"),
    }
}

/// What a labelled file stands for, where no model settles that.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct TaskFlags {
    /// What the tags stand for: spans, labels or segmentation [default: told from the data]
    #[arg(long)]
    pub task: Option<Task>,

    /// What a token of raw text is: char or word [default: told from the data]
    #[arg(long, value_name = "UNIT")]
    pub tokenizer: Option<Tokenizer>,
}

impl TaskFlags {
    pub fn apply(&self, mut options: ReadOptions) -> ReadOptions {
        options.task = self.task;
        options.tokenizer = self.tokenizer;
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
