//! `check`: what is in labelled files, and what looks wrong with them.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bilstm_crf::{Corpus, Sentence, Task};
use rustc_hash::FxHashMap;

use crate::options::{Meaning, Reading, read_corpus};
use crate::terminal;

/// The most places that are listed for one kind of finding.
const SHOWN: usize = 50;

/// Count what labelled files hold, and list what looks wrong in them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The labelled files
    #[arg(required = true)]
    data: Vec<PathBuf>,

    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    meaning: Meaning,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf check train.conll dev.conll test.conll
  bilstm-crf check export.json --overlaps longest";

pub fn run(arguments: Arguments) -> Result<()> {
    let (options, mut corpora) = (arguments.meaning.apply(arguments.reading.options()), Vec::new());
    for path in &arguments.data {
        match read_corpus(path, &options) {
            Ok(corpus) => corpora.push(corpus),
            Err(error) if arguments.data.len() == 1 => return Err(error),
            Err(error) => terminal::error(error),
        }
    }
    let mut text = String::new();
    for corpus in &corpora {
        describe(corpus, &mut text)?;
    }
    list("labels that look alike", alike_labels(&corpora), &mut text)?;
    for (i, later) in corpora.iter().enumerate() {
        for earlier in &corpora[..i] {
            let heading = format!("sentences of {} that {} has too", later.name(), earlier.name());
            list(&heading, shared_sentences(earlier, later), &mut text)?;
        }
    }
    io::stdout().write_all(terminal::plain(&text).as_bytes())?;
    let unread = arguments.data.len() - corpora.len();
    ensure!(unread == 0, "{unread} of the files could not be read");
    Ok(())
}

fn describe(corpus: &Corpus, text: &mut String) -> Result<()> {
    let mut sentences: Vec<&Sentence> = corpus.sentences().iter().collect();
    sentences.sort_by_key(|sentence| sentence.len());
    let [shortest, median, longest] = [0, 1, 2].map(|i| sentences[i * (sentences.len() - 1) / 2]);
    let scheme =
        corpus.scheme().map(|scheme| format!(", in {}", scheme.to_string().to_uppercase()));
    let partial = if corpus.is_partial() { ", partly labelled" } else { "" };
    writeln!(text, "{}", corpus.name())?;
    writeln!(text, "  task:      {}{}{partial}", corpus.task(), scheme.unwrap_or_default())?;
    writeln!(text, "  sentences: {}\n  tokens:    {}", sentences.len(), corpus.token_count())?;
    let (line, [shortest, median, longest]) =
        (longest.line(), [shortest, median, longest].map(Sentence::len));
    writeln!(text, "  lengths:   from {shortest} to {longest} (line {line}), median {median}")?;
    for (name, count) in corpus.types().iter().zip(corpus.type_counts()) {
        writeln!(text, "  {count:9}  {name}")?;
    }
    let illegal = corpus
        .illegal_sequences()
        .map(|(line, fault)| format!("{}:{line}: {fault}", corpus.name()));
    list("  illegal tag sequences", illegal, text)?;
    Ok(writeln!(text)?)
}

fn list(
    heading: &str,
    findings: impl IntoIterator<Item = String>,
    text: &mut String,
) -> Result<()> {
    let mut findings = findings.into_iter();
    let shown: Vec<_> = findings.by_ref().take(SHOWN).collect();
    let more = findings.count();
    writeln!(text, "{heading}: {}", shown.len() + more)?;
    let rest = (more > 0).then(|| format!("and {more} more"));
    Ok(shown.into_iter().chain(rest).try_for_each(|finding| writeln!(text, "    {finding}"))?)
}

fn alike_labels(corpora: &[Corpus]) -> Vec<String> {
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    for corpus in corpora {
        for (name, count) in corpus.types().iter().zip(corpus.type_counts()) {
            *counts.entry(name).or_default() += count;
        }
    }
    let are_spans = corpora.iter().all(|corpus| corpus.task() == Task::Spans);
    let labels = Vec::from_iter(counts);
    let pairs =
        labels.iter().enumerate().flat_map(|(i, a)| labels[..i].iter().map(move |b| (*b, *a)));
    let pairs = pairs.filter(|&(a, b)| look_alike(a, b, are_spans));
    pairs.map(|((a, m), (b, n))| format!("{a:?} ({m}) and {b:?} ({n})")).collect()
}

/// Whether one label may be a slip for the other. Parts of speech such as `NN` and `NNS` differ
/// by little, so of two such labels one must be very rare.
fn look_alike((a, m): (&str, usize), (b, n): (&str, usize), are_spans: bool) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let (a, b) = (plain(a), plain(b));
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let is_near = short.chars().count() >= 3
        && (strsim::damerau_levenshtein(&short, &long) == 1
            || are_spans && long.starts_with(&short) && long.chars().all(char::is_alphabetic));
    short == long || is_near && (are_spans || m.min(n) <= 2 && m.max(n) >= 100)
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
