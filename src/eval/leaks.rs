//! The scores of redaction: the entities that leak, and the other text that is hidden.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{AddAssign, Range};

use serde::Serialize;

use super::blocks::blocks_of;
use super::bootstrap::Interval;
use crate::corpus::Corpus;
use crate::message::Message;
use crate::tags::{Coverage, Tag};
use crate::wording::{display_width, printable};

/// What masking does to a corpus, from
/// [`Tagger::evaluate_redaction`](crate::Tagger::evaluate_redaction). It displays as a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RedactionScores {
    /// At the tagger's own leak rate.
    #[serde(flatten)]
    pub asked: Leaks,
    /// At that and at a few others, from the highest.
    pub rates: Vec<Leaks>,
    /// Why its own rate is not promised, if it is not.
    #[serde(skip)]
    pub warning: Option<Message>,
}

/// What masking at one leak rate does.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Leaks {
    /// The rate that was asked for.
    pub leak_rate: f64,
    /// Whether the model promises to keep it.
    pub promised: bool,
    /// Of all entities.
    #[serde(flatten)]
    pub all: TypeLeaks,
    /// The share of the tokens outside of all entities that are hidden.
    pub over_masked: f64,
    /// Its 95% interval.
    pub over_masked_interval: Interval,
    /// Of each type.
    pub types: BTreeMap<String, TypeLeaks>,
}

/// How many of some entities leak.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TypeLeaks {
    /// How many there are.
    pub entities: usize,
    /// The share of them that is not wholly hidden.
    pub leaked: f64,
    /// Its 95% interval.
    pub leaked_interval: Interval,
}

#[derive(Clone, Copy, Default)]
struct Share {
    part: usize,
    whole: usize,
}

/// Counts for the sentences of one corpus, which must be added in order.
#[derive(Clone)]
pub(crate) struct LeakCounter<'a> {
    corpus: &'a Corpus,
    /// The block of each sentence.
    blocks: Vec<usize>,
    added: usize,
    /// By type, and then by block.
    leaked: BTreeMap<&'a str, Vec<Share>>,
    /// By block.
    over_masked: Vec<Share>,
}

impl<'a> LeakCounter<'a> {
    pub fn new(corpus: &'a Corpus) -> Self {
        let blocks = blocks_of(corpus);
        let mut counter = Self {
            corpus,
            blocks: vec![0; corpus.sentences().len()],
            added: 0,
            leaked: BTreeMap::new(),
            over_masked: vec![Share::default(); blocks.len()],
        };
        for (block, sentences) in blocks.iter().enumerate() {
            sentences.iter().for_each(|&sentence| counter.blocks[sentence] = block);
        }
        // Their places are not known, so nothing shows that they are hidden.
        for (span, block) in corpus.unreachable().iter().zip((0..blocks.len()).cycle()) {
            counter.add_entity(&span.kind, block, true);
        }
        counter
    }

    /// Adds the next sentence, with the bytes of it that are hidden, in order and apart.
    pub fn add(&mut self, hidden: &[Range<usize>]) {
        let (corpus, block) = (self.corpus, self.blocks[self.added]);
        let sentence = &corpus.sentences()[self.added];
        self.added += 1;
        let hidden_bytes = |t: usize| -> usize {
            let Range { start, end } = sentence.range(t);
            let later = &hidden[hidden.partition_point(|span| span.end <= start)..];
            let within = later.iter().take_while(|span| span.start < end);
            within.map(|span| span.end.min(end) - span.start.max(start)).sum()
        };
        let shows = |t: usize| {
            hidden_bytes(t) < sentence.token(t).len() && !sentence.token(t).trim().is_empty()
        };
        let spans = corpus.all_spans(sentence);
        for span in spans.iter().filter(|span| corpus.settles(sentence, span)) {
            self.add_entity(&corpus.types()[span.label], block, (span.start..span.end).any(shows));
        }
        let in_spans = Coverage::of(&spans);
        let is_outside = |&t: &usize| {
            corpus.tag(sentence, t) == Some(Tag::OUTSIDE) && !in_spans.overlaps(t..t + 1)
        };
        for t in (0..sentence.len()).filter(is_outside) {
            self.over_masked[block] += Share::of_one(hidden_bytes(t) > 0);
        }
    }

    fn add_entity(&mut self, kind: &'a str, block: usize, leaks: bool) {
        let none = || vec![Share::default(); self.over_masked.len()];
        self.leaked.entry(kind).or_insert_with(none)[block] += Share::of_one(leaks);
    }

    pub fn leaks(&self, leak_rate: f64, promised: bool) -> Leaks {
        let of_type = |blocks: &[Share]| {
            let (total, leaked_interval) = Share::total_with_interval(blocks);
            TypeLeaks {
                entities: total.whole,
                leaked: total.value().unwrap_or(0.0),
                leaked_interval,
            }
        };
        let mut all = vec![Share::default(); self.over_masked.len()];
        for blocks in self.leaked.values() {
            all.iter_mut().zip(blocks).for_each(|(sum, &own)| *sum += own);
        }
        let (over_masked, over_masked_interval) = Share::total_with_interval(&self.over_masked);
        Leaks {
            leak_rate,
            promised,
            all: of_type(&all),
            over_masked: over_masked.value().unwrap_or(0.0),
            over_masked_interval,
            types: self.leaked.iter().map(|(&kind, own)| (kind.to_owned(), of_type(own))).collect(),
        }
    }
}

impl Share {
    fn of_one(counts: bool) -> Self {
        Self { part: counts.into(), whole: 1 }
    }

    fn value(self) -> Option<f64> {
        (self.whole > 0).then(|| self.part as f64 / self.whole as f64)
    }

    /// A bootstrap cannot draw a leak that the sample lacks, so the interval also takes in Wilson's.
    fn total_with_interval(blocks: &[Self]) -> (Self, Interval) {
        let mut total = Self::default();
        blocks.iter().for_each(|&own| total += own);
        let Interval { low, high } =
            Interval::of(blocks.as_chunks().0, |[own]| own.value(), 0.0..=1.0);
        let Some(p) = total.value() else { return (total, Interval { low: 0.0, high: 1.0 }) };
        let x = 1.96_f64.powi(2) / total.whole as f64;
        let middle = (p + x / 2.0) / (1.0 + x);
        let half_width = (p * (1.0 - p) * x + x * x / 4.0).sqrt() / (1.0 + x);
        let (low, high) = (low.min(middle - half_width), high.max(middle + half_width));
        (total, Interval { low: low.max(0.0), high: high.min(1.0) })
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.part += other.part;
        self.whole += other.whole;
    }
}

impl fmt::Display for RedactionScores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.asked.types.keys().map(|name| display_width(&printable(name)));
        let width = names.max().unwrap_or(0).max(3);
        writeln!(
            f,
            "leak rate  {:width$}  entities  leaked     95% interval  other text hidden",
            ""
        )?;
        for leaks in &self.rates {
            let rate = format!("{}%", (1e8 * leaks.leak_rate).round() / 1e6);
            let promise = if leaks.promised { "" } else { "  (not promised)" };
            let end = format!("  {:17.2}{promise}", 100.0 * leaks.over_masked);
            let types = leaks.types.iter().map(|(name, own)| (printable(name), own, ""));
            for (name, own, end) in types.chain([("all".to_owned(), &leaks.all, &*end)]) {
                let TypeLeaks { entities, leaked, leaked_interval } = own;
                let (leaked, interval) = (100.0 * leaked, leaked_interval.to_string());
                write!(f, "{rate:>9}  {name}{:pad$}", "", pad = width - display_width(&name))?;
                writeln!(f, "  {entities:8}  {leaked:6.2}  {interval:>15}{end}")?;
            }
        }
        let Leaks { all, over_masked, .. } = &self.asked;
        write!(
            f,
            "masking leaks {:.2}% of the entities (95% interval {}), and hides {:.2}% of other text",
            100.0 * all.leaked,
            all.leaked_interval,
            100.0 * over_masked
        )
    }
}
