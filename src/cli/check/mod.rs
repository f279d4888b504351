//! `check`: what is in labelled files, and what looks wrong with them.

mod alike;
mod entities;
mod shared;

use std::cmp::max_by_key;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use entities::{TypeInUse, types_in_use};
use unicode_width::UnicodeWidthStr;

use crate::cli::options::{ReadFlags, TaskFlags, read_corpus};
use crate::cli::terminal;
use crate::corpus::{Corpus, Reachability, Sentence};
use crate::tags::{Span, are_inner, depth};
use crate::text::Tokenizer;

const SCREEN_WIDTH: usize = 100;
const SCREEN_HEIGHT: usize = 40;
/// How much is shown, unless all is asked for: the first of these that fits a screen.
const DETAILS: [Detail; 7] = [
    Detail::new(2, 16),
    Detail::new(1, 8),
    Detail::new(1, 4),
    Detail::new(0, 4),
    Detail::new(1, 1),
    Detail::new(0, 1),
    Detail::new(0, 0),
];
/// The most files that are listed unless all are asked for.
const MAX_FILES: usize = 30;
const THE_REST: &str = "--all lists the rest";
/// The cells of a terminal that the counts of types may take, unless all are asked for.
const TYPES_WIDTH: usize = 150;

/// Show how labelled files are read and what they hold, and list what looks wrong in them.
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
    reading: ReadFlags,
    #[command(flatten)]
    meaning: TaskFlags,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf check train.conll dev.conll test.conll
  bilstm-crf check export.json --all";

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
    types: Vec<TypeInUse<'a>>,
    /// The sentences that the file has had before.
    repeats: Vec<String>,
    illegal_sequences: Vec<String>,
}

#[derive(Clone, Copy)]
struct Detail {
    /// How many findings of a kind are listed.
    findings: usize,
    /// How many types have their entities shown.
    types: usize,
}

impl Detail {
    const fn new(findings: usize, types: usize) -> Self {
        Self { findings, types }
    }
}

impl<'a> Findings<'a> {
    fn of(corpora: &'a [Corpus], tokenizer: Option<Tokenizer>) -> Self {
        let file = |corpus: &'a Corpus| {
            let (name, sentences) = (corpus.name(), corpus.sentences());
            let repeats =
                corpus.first_occurrences().into_iter().enumerate().filter(|(i, first)| i != first);
            let repeat = |(i, first): (usize, usize)| {
                format!("{name}:{} is line {}", sentences[i].line(), sentences[first].line())
            };
            let illegal =
                corpus.illegal_sequences().map(|(line, fault)| format!("{name}:{line}: {fault}"));
            File {
                corpus,
                reachability: corpus.reachability(tokenizer),
                types: types_in_use(corpus),
                repeats: repeats.map(repeat).collect(),
                illegal_sequences: illegal.collect(),
            }
        };
        Self {
            files: corpora.iter().map(file).collect(),
            alike_labels: alike::alike_labels(corpora),
            shared: shared::shared_sentences(corpora),
        }
    }

    /// As many examples as fit; or, of very many files, a line each.
    fn on_one_screen(&self) -> Vec<String> {
        let rows = |line: &String| line.width().div_ceil(SCREEN_WIDTH).max(1);
        let fits = |lines: &Vec<String>| lines.iter().map(rows).sum::<usize>() <= SCREEN_HEIGHT;
        let mut versions = DETAILS.into_iter().map(|detail| self.lines(Some(detail)));
        versions.find(fits).unwrap_or_else(|| self.a_line_a_file())
    }

    /// In so much detail, or in full.
    fn lines(&self, detail: Option<Detail>) -> Vec<String> {
        let mut summary = Summary { lines: Vec::new(), detail, is_cut: false };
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
        for File { corpus, reachability, illegal_sequences, .. } in
            self.files.iter().take(MAX_FILES)
        {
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
            format!(
                "repeated sentences: {}",
                self.files.iter().map(|file| file.repeats.len()).sum::<usize>()
            ),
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
    if corpus.first_overlap().is_some() {
        task += ", nested";
    }
    if corpus.is_partial() {
        task += ", partly labelled";
    }
    task
}

/// How many spans overlap, and how deep they pile up.
fn nesting(corpus: &Corpus) -> Option<String> {
    corpus.first_overlap()?;
    let (mut inner, mut others, mut deepest) = (0, 0, (0, 0));
    for sentence in corpus.sentences() {
        let spans = corpus.all_spans(sentence);
        let overlapping = sentence.overlapping_spans();
        for (span, is_inner) in spans.iter().zip(are_inner(&spans)) {
            inner += usize::from(is_inner);
            let overlaps = || overlapping.binary_search_by_key(&span.order(), Span::order).is_ok();
            others += usize::from(!is_inner && overlaps());
        }
        deepest = max_by_key((depth(&spans), sentence.line()), deepest, |&(depth, _)| depth);
    }
    let (depth, line) = deepest;
    Some(format!(
        "inner spans: {inner}, other overlaps: {others}; up to {depth} deep (line {line})"
    ))
}

struct Summary {
    lines: Vec<String>,
    /// None if all is shown.
    detail: Option<Detail>,
    /// Whether something was left out to fit a screen.
    is_cut: bool,
}

impl Summary {
    fn describe(
        &mut self,
        File { corpus, reachability, types, repeats, illegal_sequences }: &File,
    ) {
        let mut sentences: Vec<&Sentence> = corpus.sentences().iter().collect();
        sentences.sort_by_key(|sentence| sentence.len());
        let shortest = sentences[0].len();
        let median = sentences[(sentences.len() - 1) / 2].len();
        let longest = sentences[sentences.len() - 1];
        let unit = if reachability.tokenizer == Tokenizer::Char { "character" } else { "word" };

        self.lines.extend([
            corpus.name().to_owned(),
            format!("  layout:    {}", corpus.origin.layout.join("; ")),
            format!("  task:      {}", task_of(corpus)),
            format!(
                "  sentences: {}; repeats of an earlier one: {}",
                sentences.len(),
                repeats.len()
            ),
            format!("  tokens:    {}; training will be by {unit}", corpus.token_count()),
            format!(
                "  lengths:   from {shortest} to {} (line {}), median {median}",
                longest.len(),
                longest.line()
            ),
        ]);
        self.lines.extend(nesting(corpus).map(|nesting| format!("  nesting:   {nesting}")));
        self.count_types(types);
        self.show_entities(types);
        if let Some(warning) = reachability.warning() {
            self.lines.push(format!("  raw text:  {warning}"));
        }
        if self.detail.is_none() {
            self.list("  repeated sentences", repeats);
        }
        self.list("  illegal tag sequences", illegal_sequences);
        self.lines.push(String::new());
    }

    /// A line for each type; or one for them all, the commonest first.
    fn count_types(&mut self, counts: &[TypeInUse]) {
        if counts.is_empty() {
            self.lines.push("  types:     none".to_owned());
            return;
        }
        if self.detail.is_none() {
            self.lines
                .extend(counts.iter().map(|kind| format!("  {:9}  {}", kind.count, kind.name)));
            return;
        }
        let mut shown: Vec<String> = Vec::new();
        let mut width = 0;
        for TypeInUse { name, count, .. } in counts {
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

    /// A line for each type, with as many of its examples as fit.
    fn show_entities(&mut self, types: &[TypeInUse]) {
        let types = Vec::from_iter(types.iter().filter(|kind| !kind.examples.is_empty()));
        let shown = types.len().min(self.detail.map_or(usize::MAX, |detail| detail.types));
        self.is_cut |= shown < types.len();
        for TypeInUse { name, examples, .. } in &types[..shown] {
            let mut line = format!("    {name}: {}", examples[0]);
            for example in &examples[1..] {
                if self.detail.is_none() || line.width() + 3 + example.width() <= SCREEN_WIDTH {
                    line += &format!(" | {example}");
                }
            }
            self.lines.push(line);
        }
    }

    fn list(&mut self, heading: &str, findings: &[String]) {
        let shown = &findings
            [..findings.len().min(self.detail.map_or(usize::MAX, |detail| detail.findings))];
        self.is_cut |= shown.len() < findings.len();
        self.lines.push(format!("{heading}: {}", findings.len()));
        self.lines.extend(shown.iter().map(|finding| format!("    {finding}")));
    }
}
