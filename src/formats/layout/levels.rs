//! Whether columns of span tags are the levels of nested entities, as GermEval's are.
//!
//! The spans of a level overlap those of the level before, and never repeat them. Predictions repeat
//! the gold, and another annotation of the text marks what the first leaves outside.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::names::Heading;
use super::sample::Sample;
use crate::corpus::inventory::UNKNOWN;
use crate::formats::faults::Remedy;
use crate::formats::overlaps::{LevelReader, is_filler};
use crate::message::Advice;
use crate::tags::{Coverage, MAX_DEPTH, Span, TagParts, is_span_tag};

/// The types of chunks in the English and German data of CoNLL.
const CHUNKS: [&str; 13] =
    ["NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "NC", "VC", "PC"];
/// So few spans or tokens may be as they are by chance.
pub(super) const FEW_SPANS: usize = 10;
const FEW_TOKENS: usize = 20;

/// What a column is to the one before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    /// The next level. A column with no span is one too.
    Level,
    /// It may be that, or finer types, or wrong predictions, or entities within chunks.
    Doubtful,
    Apart,
}

/// The spans of some columns, by their rows in the whole file.
pub(in crate::formats) struct SpanColumns {
    pub spans: Vec<Vec<Span>>,
    pub tokens: usize,
}

impl SpanColumns {
    fn read(text: &str, sample: &Sample, columns: &[usize]) -> Self {
        let mut readers = Vec::from_iter(columns.iter().map(|_| LevelReader::default()));
        let mut tokens = 0;
        let Ok(()) = sample.syntax.for_each_row(text, Some(sample.width), |row| {
            let is_token = columns.first().is_some_and(|&c| is_span_tag(row.cell(c)));
            tokens += usize::from(is_token);
            for (reader, &c) in readers.iter_mut().zip(columns) {
                reader.push(if is_span_tag(row.cell(c)) { row.cell(c) } else { "O" });
            }
            Ok::<(), Infallible>(())
        });
        let mut labels = BTreeMap::new();
        let mut number = |(rows, tag): &(Range<usize>, String)| {
            let next = labels.len();
            let label = *labels.entry(TagParts::parse(tag).kind.to_owned()).or_insert(next);
            Span { start: rows.start, end: rows.end, label }
        };
        let spans = readers.iter().map(|reader| reader.spans.iter().map(&mut number).collect());
        Self { spans: spans.collect(), tokens }
    }

    /// That of each column. The first stands apart.
    fn relations(&self) -> Vec<Relation> {
        let mut relations = Vec::new();
        let mut in_earlier_levels = FxHashSet::default();
        for (c, spans) in self.spans.iter().enumerate() {
            let relation = match c {
                0 => Relation::Apart,
                _ => self.relation(&self.spans[c - 1], spans, &in_earlier_levels),
            };
            // Deep levels have few spans, and the levels before them leave no doubt.
            let is_settled =
                relation == Relation::Doubtful && relations.last() == Some(&Relation::Level);
            let relation = if is_settled { Relation::Level } else { relation };
            if relation == Relation::Apart {
                in_earlier_levels.clear();
            }
            in_earlier_levels.extend(spans);
            relations.push(relation);
        }
        relations
    }

    fn relation(&self, before: &[Span], spans: &[Span], earlier: &FxHashSet<Span>) -> Relation {
        let count = |test: &dyn Fn(&Span) -> bool| spans.iter().filter(|span| test(span)).count();
        let covered = Coverage::of(before);
        let is_apart =
            |span: &Span| earlier.contains(span) || !covered.overlaps(span.start..span.end);
        if 10 * count(&is_apart) > spans.len() {
            return Relation::Apart;
        }
        let overlapped = |span: &Span| before.get(before.partition_point(|b| b.end <= span.start));
        let has_same_tokens = |span: &Span| {
            overlapped(span).is_some_and(|b| (b.start, b.end) == (span.start, span.end))
        };
        let has_other_type = |span: &Span| overlapped(span).is_some_and(|b| b.label != span.label);
        let types = BTreeSet::from_iter(before.iter().map(|span| span.label));
        let covered_tokens: usize = before.iter().map(|span| span.end - span.start).sum();
        // Anything overlaps what covers nearly all the text.
        let may_be_chunks = self.tokens >= FEW_TOKENS
            && 5 * covered_tokens > 4 * self.tokens
            && count(&|span| types.contains(&span.label)) == 0;
        let may_be_finer_types = 2 * count(&has_same_tokens) > spans.len();
        let may_be_near_misses = spans.len() < FEW_SPANS && count(&has_other_type) == 0;
        if !spans.is_empty() && (may_be_chunks || may_be_finer_types || may_be_near_misses) {
            Relation::Doubtful
        } else {
            Relation::Level
        }
    }

    /// Whether columns with these spans and `types` are read as levels though no header says so.
    pub fn are_plainly_levels(&self, types: &[String]) -> bool {
        !types.iter().any(|kind| CHUNKS.contains(&kind.as_str()))
            && self.relations()[1..].iter().all(|&relation| relation == Relation::Level)
    }
}

/// The columns beside that of the token that could be levels: span tags, and neither chunks nor parts
/// of speech. There are none if they are more than spans may pile up in gold and predictions.
pub(super) fn candidates(sample: &Sample, token: usize) -> Vec<usize> {
    let headings = sample.headings();
    let could_be = |&c: &usize| {
        let tags = sample.column(c).map(TagParts::parse).filter(TagParts::is_typed);
        let types = BTreeSet::from_iter(tags.map(|tag| tag.kind));
        let are_chunks = types.contains("NP")
            || !types.is_empty() && types.iter().all(|kind| CHUNKS.contains(kind));
        let is_other = are_chunks || matches!(headings[c], Heading::PartOfSpeech | Heading::Chunk);
        sample.share(c, |cell| is_span_tag(cell) || is_filler(cell) || cell == UNKNOWN) >= 0.9
            && sample.column(c).any(|cell| is_span_tag(cell) || cell == UNKNOWN)
            && (!is_other || headings[c] == Heading::Level)
    };
    let columns = Vec::from_iter(
        (0..sample.width).filter(|&c| c != token).filter(could_be).take(2 * MAX_DEPTH + 1),
    );
    if columns.len() > 2 * MAX_DEPTH { Vec::new() } else { columns }
}

/// The columns of a file's own labels, if its header or its content shows them to be levels.
pub(super) fn of_labels(text: &str, sample: &Sample, token: usize) -> Option<Vec<usize>> {
    let headings = sample.headings();
    let mut columns = candidates(sample, token);
    columns.retain(|&c| headings[c] != Heading::Guess);
    let is_named = |c: &&usize| headings[**c] == Heading::Level;
    let mut named = Vec::from_iter(columns.iter().filter(is_named).copied());
    // As in `token ner nested`.
    if let Some(&first) = named.first() {
        let outer = columns.iter().find(|&&c| c + 1 == first);
        named.splice(0..0, outer.filter(|&&c| headings[c] == Heading::Tag).copied());
    }
    if named.len() > 1 {
        return Some(named);
    }
    if columns.len() < 2 {
        return None;
    }
    let found = SpanColumns::read(text, sample, &columns);
    // Where a header names the columns, one that marks nothing may be anything.
    let is_nested = !found.spans[usize::from(sample.header.is_some())].is_empty();
    (is_nested && found.are_plainly_levels(&[])).then_some(columns)
}

/// A column of span tags.
pub(super) struct SpanColumn {
    pub index: usize,
    pub relation: Relation,
    pub spans: usize,
}

/// The last columns of a file, as far back as they could be levels.
pub(super) fn trailing(text: &str, sample: &Sample, token: usize) -> Vec<SpanColumn> {
    let mut columns = candidates(sample, token);
    let from_the_end = columns.iter().rev().zip((0..sample.width).rev());
    let count = from_the_end.take_while(|(c, last)| *c == last).count();
    columns.drain(..columns.len() - count);
    let headings = sample.headings();
    let found = SpanColumns::read(text, sample, &columns);
    let column = |(i, by_content): (usize, Relation)| {
        let index = columns[i];
        let relation = match (headings[index - 1], headings[index]) {
            (Heading::Level, Heading::Level) if i > 0 => Relation::Level,
            (before, Heading::Guess) if before != Heading::Guess => Relation::Apart,
            _ => by_content,
        };
        SpanColumn { index, relation, spans: found.spans[i].len() }
    };
    found.relations().into_iter().enumerate().map(column).collect()
}

/// A checksum of the span tags in a column of the whole file.
pub(super) fn checksum(text: &str, sample: &Sample, column: usize) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    let Ok(()) = sample.syntax.for_each_row(text, Some(sample.width), |row| {
        if is_span_tag(row.cell(column)) && !row.starts_document() {
            hasher.update(row.cell(column).as_bytes());
        }
        Ok::<(), Infallible>(())
    });
    hasher.finalize()
}

/// The flag that has those of these `rivals` that hold entities read as levels, with any later
/// columns whose spans may come further down the file.
pub(super) fn remedy_for_rivals(sample: &Sample, rivals: &[usize]) -> Option<Remedy> {
    let headings = sample.headings();
    let mut columns = Vec::from_iter(rivals.iter().copied().filter(|&c| sample.holds_entities(c)));
    columns.retain(|&c| headings[c] != Heading::Guess);
    let first = *columns.first()?;
    let is_deeper =
        |&c: &usize| c > first && headings[c] != Heading::Guess && !sample.holds_spans(c);
    columns.extend(candidates(sample, first).into_iter().filter(is_deeper));
    columns.sort_unstable();
    (columns.len() > 1).then(|| remedy(&columns))
}

/// The flag that has these columns read as levels.
pub(super) fn remedy(columns: &[usize]) -> Remedy {
    let numbers = Vec::from_iter(columns.iter().map(|c| (c + 1).to_string())).join(",");
    Remedy::new(Advice::value("tag-column", numbers), "for the levels of nested entities")
}
