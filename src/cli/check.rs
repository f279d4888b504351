//! `check`: what is in labelled files, and what looks wrong with them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::{Corpus, Reachability, Sentence, Task, Tokenizer};
use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use crate::cli::options::{Meaning, Reading, read_corpus};
use crate::cli::terminal;

const SCREEN_WIDTH: usize = 100;
const SCREEN_HEIGHT: usize = 40;
/// The most findings of a kind, and the most files, that are listed unless all are asked for.
const MAX_EXAMPLES: usize = 2;
const MAX_FILES: usize = 30;
const THE_REST: &str = "--all lists the rest";
/// The cells of a terminal that the counts of types may take, unless all are asked for.
const TYPES_WIDTH: usize = 150;
/// A longer label is no slip for another, and comparing it would be slow.
const MAX_LABEL_BYTES: usize = 64;

/// Count what labelled files hold, and list what looks wrong in them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled files
    #[arg(required = true)]
    data: Vec<PathBuf>,

    /// List every type and every finding [default: what fits a screen]
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    meaning: Meaning,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf check train.conll dev.conll test.conll
  bilstm-crf check export.json --overlaps longest --all";

pub fn run(arguments: Arguments) -> Result<()> {
    let options = arguments.meaning.apply(arguments.reading.options());
    let mut corpora = Vec::new();
    for path in &arguments.data {
        match read_corpus(path, &options) {
            Ok(corpus) => corpora.push(corpus),
            Err(error) if arguments.data.len() == 1 => return Err(error),
            Err(error) => terminal::error(error),
        }
    }

    let findings = Findings::of(&corpora, options.tokenizer);
    let lines = if arguments.all { findings.lines(None) } else { findings.on_one_screen() };
    writeln!(io::stdout(), "{}", terminal::plain(&lines.join("\n")))?;
    let unread = arguments.data.len() - corpora.len();
    ensure!(unread == 0, "{unread} of the files could not be read");
    Ok(())
}

struct Findings<'a> {
    files: Vec<File<'a>>,
    alike_labels: Vec<String>,
    /// For each two files, a heading and the sentences that they share.
    shared: Vec<(String, Vec<String>)>,
}

struct File<'a> {
    corpus: &'a Corpus,
    reachability: Reachability,
    illegal_sequences: Vec<String>,
}

impl<'a> Findings<'a> {
    fn of(corpora: &'a [Corpus], tokenizer: Option<Tokenizer>) -> Self {
        let mut files = Vec::new();
        let mut shared = Vec::new();
        for (i, corpus) in corpora.iter().enumerate() {
            let name = corpus.name();
            let place = |(line, fault)| format!("{name}:{line}: {fault}");
            files.push(File {
                corpus,
                reachability: corpus.reachability(tokenizer),
                illegal_sequences: corpus.illegal_sequences().map(place).collect(),
            });
            for earlier in &corpora[..i] {
                let heading = format!("sentences of {name} that {} has too", earlier.name());
                shared.push((heading, shared_sentences(earlier, corpus).collect()));
            }
        }
        Self { files, alike_labels: alike_labels(corpora), shared }
    }

    /// As many examples as fit; or, of very many files, a line each.
    fn on_one_screen(&self) -> Vec<String> {
        let rows = |line: &String| line.width().div_ceil(SCREEN_WIDTH).max(1);
        let fits = |lines: &Vec<String>| lines.iter().map(rows).sum::<usize>() <= SCREEN_HEIGHT;
        let mut versions = (0..=MAX_EXAMPLES).rev().map(|examples| self.lines(Some(examples)));
        versions.find(fits).unwrap_or_else(|| self.a_line_a_file())
    }

    /// With so many examples of each kind, or with all.
    fn lines(&self, examples: Option<usize>) -> Vec<String> {
        let mut summary = Summary { lines: Vec::new(), examples, is_cut: false };
        for file in &self.files {
            summary.describe(file);
        }
        summary.list("labels that look alike", &self.alike_labels);
        for (heading, sentences) in &self.shared {
            summary.list(heading, sentences);
        }
        if summary.is_cut {
            summary.lines.push(THE_REST.to_owned());
        }
        summary.lines
    }

    fn a_line_a_file(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for File { corpus, reachability, illegal_sequences } in self.files.iter().take(MAX_FILES) {
            let mut line = format!(
                "{}: {}; sentences: {}, tokens: {}, types: {}",
                corpus.name(),
                task_of(corpus),
                corpus.sentences().len(),
                corpus.token_count(),
                corpus.types().len()
            );
            if !illegal_sequences.is_empty() {
                line += &format!(", illegal: {}", illegal_sequences.len());
            }
            if reachability.warning().is_some() {
                line += "; raw text is cut otherwise";
            }
            lines.push(line);
        }
        if self.files.len() > MAX_FILES {
            lines.push(format!("and {} more", self.files.len() - MAX_FILES));
        }
        let illegal: usize = self.files.iter().map(|file| file.illegal_sequences.len()).sum();
        let sharing = self.shared.iter().filter(|(_, sentences)| !sentences.is_empty()).count();
        lines.extend([
            String::new(),
            format!("illegal tag sequences: {illegal}"),
            format!("labels that look alike: {}", self.alike_labels.len()),
            format!("pairs of files that share sentences: {sharing}"),
            THE_REST.to_owned(),
        ]);
        lines
    }
}

fn task_of(corpus: &Corpus) -> String {
    let mut task = corpus.task().to_string();
    if let Some(scheme) = corpus.scheme() {
        task += &format!(", in {}", scheme.to_string().to_uppercase());
    }
    if corpus.is_partial() {
        task += ", partly labelled";
    }
    task
}

struct Summary {
    lines: Vec<String>,
    /// How many findings of a kind are listed, unless all are.
    examples: Option<usize>,
    /// Whether something was left out to fit a screen.
    is_cut: bool,
}

impl Summary {
    fn describe(&mut self, File { corpus, reachability, illegal_sequences }: &File) {
        let mut sentences: Vec<&Sentence> = corpus.sentences().iter().collect();
        sentences.sort_by_key(|sentence| sentence.len());
        let shortest = sentences[0].len();
        let median = sentences[(sentences.len() - 1) / 2].len();
        let longest = sentences[sentences.len() - 1];
        let unit = if reachability.tokenizer == Tokenizer::Char { "character" } else { "word" };

        self.lines.extend([
            corpus.name().to_owned(),
            format!("  task:      {}", task_of(corpus)),
            format!("  sentences: {}", sentences.len()),
            format!("  tokens:    {}; training will be by {unit}", corpus.token_count()),
            format!(
                "  lengths:   from {shortest} to {} (line {}), median {median}",
                longest.len(),
                longest.line()
            ),
        ]);
        self.count_types(corpus);
        if let Some(warning) = reachability.warning() {
            self.lines.push(format!("  raw text:  {warning}"));
        }
        self.list("  illegal tag sequences", illegal_sequences);
        self.lines.push(String::new());
    }

    /// A line for each type; or one for them all, the commonest first.
    fn count_types(&mut self, corpus: &Corpus) {
        let mut counts: Vec<_> = corpus.types().iter().zip(corpus.type_counts()).collect();
        if counts.is_empty() {
            self.lines.push("  types:     none".to_owned());
            return;
        }
        if self.examples.is_none() {
            self.lines.extend(counts.iter().map(|(name, count)| format!("  {count:9}  {name}")));
            return;
        }
        counts.sort_by_key(|&(_, count)| Reverse(count));
        let mut shown: Vec<String> = Vec::new();
        let mut width = 0;
        for (name, count) in &counts {
            let entry = format!("{name} {count}");
            width += entry.width() + 2;
            if width > TYPES_WIDTH && !shown.is_empty() {
                shown.push(format!("and {} more", counts.len() - shown.len()));
                self.is_cut = true;
                break;
            }
            shown.push(entry);
        }
        self.lines.push(format!("  types:     {}", shown.join(", ")));
    }

    fn list(&mut self, heading: &str, findings: &[String]) {
        let shown = &findings[..findings.len().min(self.examples.unwrap_or(usize::MAX))];
        self.is_cut |= shown.len() < findings.len();
        self.lines.push(format!("{heading}: {}", findings.len()));
        self.lines.extend(shown.iter().map(|finding| format!("    {finding}")));
    }
}

struct Label<'a> {
    name: &'a str,
    count: usize,
    /// In lower case, and without what parts its words.
    plain: String,
}

fn alike_labels(corpora: &[Corpus]) -> Vec<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for corpus in corpora {
        for (name, count) in corpus.types().iter().zip(corpus.type_counts()) {
            *counts.entry(name).or_default() += count;
        }
    }
    let mut labels = Vec::new();
    for (name, count) in counts.into_iter().filter(|(name, _)| name.len() <= MAX_LABEL_BYTES) {
        labels.push(Label { name, count, plain: name.to_lowercase().replace(['-', '_', ' '], "") });
    }
    let are_spans = corpora.iter().all(|corpus| corpus.task() == Task::Spans);
    let mut findings = Vec::new();
    for (i, b) in labels.iter().enumerate() {
        for a in labels[..i].iter().filter(|a| look_alike(a, b, are_spans)) {
            findings.push(format!("{:?} ({}) and {:?} ({})", a.name, a.count, b.name, b.count));
        }
    }
    findings
}

/// Whether one label may be a slip for the other. Parts of speech such as `NN` and `NNS` differ
/// by little, so of two such labels one must be very rare.
fn look_alike(a: &Label, b: &Label, are_spans: bool) -> bool {
    if a.plain == b.plain {
        return true;
    }
    let is_one_rare = a.count.min(b.count) <= 2 && a.count.max(b.count) >= 100;
    let (short, long) =
        if a.plain.len() <= b.plain.len() { (&a.plain, &b.plain) } else { (&b.plain, &a.plain) };
    if short.chars().count() < 3 || !(are_spans || is_one_rare) {
        return false;
    }
    let is_abbreviation =
        are_spans && long.starts_with(short) && long.chars().all(char::is_alphabetic);
    let is_as_long = long.chars().count().abs_diff(short.chars().count()) <= 1;
    let is_typo = is_as_long && strsim::osa_distance(short, long) == 1;
    // Chunks such as `ADJP` and `ADVP` differ by a letter too, but a typo is much the rarer.
    is_abbreviation || is_typo && a.count.min(b.count) <= (a.count.max(b.count) / 10).max(20)
}

fn shared_sentences<'a>(earlier: &'a Corpus, later: &'a Corpus) -> impl Iterator<Item = String> {
    let tokens = |sentence: &'a Sentence| Vec::from_iter(sentence.tokens());
    let known: FxHashMap<_, _> =
        earlier.sentences().iter().rev().map(|s| (tokens(s), s.line())).collect();
    later.sentences().iter().filter_map(move |sentence| {
        let line = known.get(&tokens(sentence))?;
        let start: String = sentence.text().chars().take(40).collect();
        Some(format!("{}:{} is {}:{line}: {start}", later.name(), sentence.line(), earlier.name()))
    })
}
