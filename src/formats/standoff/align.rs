//! From texts with spans to sentences of tagged tokens.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::document::{Annotation, Document};
use super::offsets::{OffsetConvention, visible};
use crate::corpus::UnreachableSpan;
use crate::corpus::inventory::{UNKNOWN, is_kept};
use crate::corpus::sentence::{Sentence, SourceRecord};
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::{FaultKind, Faults, Remedy};
use crate::formats::options::{Guesses, Offsets, Overlaps, Purpose};
use crate::message::Advice;
use crate::tags::{Coverage, MAX_DEPTH, Role, Span, Task, are_inner, depth, outermost};
use crate::text::{TextRules, Tokenizer, is_gap};
use crate::wording::excerpt;

/// If more than one span in so many cuts a word, the offsets are taken to be wrong.
const SPANS_PER_CUT_WORD: usize = 20;

/// A span that has been found in its text.
struct Located<'a> {
    annotation: &'a Annotation,
    /// Its type, under its new name.
    label: String,
    /// Without white space at either end.
    bytes: Range<usize>,
    /// Its length in bytes before any widening.
    length: usize,
    /// A token that it has only a part of.
    cut_token: Option<Range<usize>>,
}

/// Cuts documents into sentences, and keeps account of the spans that are in the way.
struct Aligner<'a, 'b> {
    builder: &'a mut Builder<'b>,
    rules: TextRules,
    convention: OffsetConvention,
    task: Task,
    /// Where some text is unlabelled, the tags must say where each span ends.
    marks_ends: bool,
    spans: usize,
    cut_words: Faults,
}

pub(in crate::formats) fn push(
    documents: Vec<Document>,
    convention: OffsetConvention,
    builder: &mut Builder,
) -> Result<()> {
    let options = builder.options;
    let mut rules = options.rules.clone();
    if documents.iter().any(|document| document.tokens.is_none()) {
        let texts = documents.iter().map(|document| document.text.as_str());
        let fitted = || {
            let mut rules = TextRules::for_texts(texts, options.tokenizer);
            rules.tokens.unicode = !options.literal_text;
            rules
        };
        builder.rules = Some(rules.get_or_insert_with(fitted).clone());
    }
    let mut aligner = Aligner {
        rules: rules.unwrap_or_else(|| TextRules::new(Tokenizer::Word)),
        convention,
        task: *builder.task.get_or_insert(Task::Spans),
        marks_ends: documents.iter().any(|document| document.is_partial),
        spans: 0,
        cut_words: Faults::default(),
        builder,
    };
    documents.into_iter().try_for_each(|document| aligner.push(&document))?;
    aligner.refuse_many_cut_words()
}

impl Aligner<'_, '_> {
    fn push(&mut self, document: &Document) -> Result<()> {
        let (options, text) = (self.builder.options, &document.text);
        let mut tokens = document.tokens.clone().unwrap_or_else(|| self.rules.tokens(text));
        let mut faults = Vec::new();
        let mut spans = self.locate(document, &tokens, &mut faults);
        faults.extend(self.overlaps(text, &spans));
        if !self.settle(document, faults) {
            return Ok(());
        }
        self.spans += spans.len();

        let is_whole = document.tokens.is_some() || options.whole_records;
        let ends =
            if is_whole { vec![tokens.len()] } else { self.rules.sentence_ends(text, &tokens) };
        let ends =
            Vec::from_iter(ends.into_iter().filter_map(|end| Some(tokens[..end].last()?.end)));
        let is_test = matches!(options.purpose, Purpose::Testing);
        if !is_test {
            self.fit_tokens(document, &mut tokens, &mut spans);
        }
        if options.overlaps == Overlaps::Longest || self.task != Task::Spans {
            let pieces = cut_at_edges(text, &tokens, &spans);
            spans = outermost_and_others(spans, &pieces).0;
        }
        if is_test {
            let mut are_inner = are_inner(&in_bytes(&spans)).into_iter();
            spans.retain(|span| {
                self.is_reachable(span, are_inner.next() == Some(true), &ends, document)
            });
        }
        self.push_sentences(document, &tokens, &ends, spans)
    }

    /// The spans that are wanted and have tokens, in order, each once.
    fn locate<'a>(
        &mut self,
        document: &'a Document,
        tokens: &[Range<usize>],
        faults: &mut Vec<(FaultKind, String)>,
    ) -> Vec<Located<'a>> {
        let text = &document.text;
        let map = self.convention.map(document);
        let kept = &self.builder.options.labels;
        let mut spans = Vec::with_capacity(document.annotations.len());
        for annotation in &document.annotations {
            let mut fault = |kind, what: &str| faults.push((kind, format!("{annotation} {what}")));
            let label = match self.builder.renaming.span_type(&annotation.label) {
                Ok(label) => label,
                Err(what) => {
                    fault(FaultKind::Record, &format!("is numbered, but {what}"));
                    continue;
                }
            };
            if label == "O" || !label.split('|').any(|kind| kind == UNKNOWN || is_kept(kept, kind))
            {
                continue;
            }
            let Ok(range) = map.bytes(annotation).map_err(|what| fault(FaultKind::Offsets, &what))
            else {
                continue;
            };
            if let Some(what) = map.contradiction(annotation, range.clone()) {
                fault(FaultKind::OtherText, &what);
                continue;
            }
            // brat parts a span at each line break, which leaves nothing out.
            let quote = || annotation.quote.as_deref().map(visible);
            if annotation.is_in_pieces && quote() != Some(visible(&text[range.clone()])) {
                fault(FaultKind::Extent, "is in several pieces");
            }
            let bytes = trimmed(text, range);
            let touched = &tokens[touching(tokens, &bytes)];
            let (Some(first), Some(last)) = (touched.first(), touched.last()) else {
                fault(FaultKind::Extent, "covers no token");
                continue;
            };
            let sticks_out =
                |token: &Range<usize>| token.start < bytes.start || bytes.end < token.end;
            let cut_token =
                [first, last].into_iter().map(|t| trimmed(text, t.clone())).find(sticks_out);
            spans.push(Located { annotation, label, length: bytes.len(), bytes, cut_token });
        }
        put_in_order(&mut spans);
        spans
    }

    /// A fault for each of these spans, which are in order, that overlaps an earlier one and cannot
    /// be kept. Only spans of one known type nest.
    fn overlaps(&self, text: &str, spans: &[Located]) -> Vec<(FaultKind, String)> {
        let rule = self.builder.options.overlaps;
        let nests = self.task == Task::Spans && matches!(rule, Overlaps::Keep | Overlaps::Widen);
        let may_nest = |span: &Located| nests && span.label != UNKNOWN && !span.label.contains('|');
        let depth = if nests { depth(&in_bytes(spans)) } else { 0 };
        if depth > MAX_DEPTH {
            let fault = format!("{depth} spans overlap at one place, and the limit is {MAX_DEPTH}");
            return vec![(FaultKind::Overlap, fault)];
        }
        let mut faults = Vec::new();
        let mut furthest: Option<&Located> = None;
        for span in spans {
            if let Some(other) = furthest.filter(|other| span.bytes.start < other.bytes.end)
                && !(may_nest(other) && may_nest(span))
            {
                let fault = format!("{} overlaps {}", other.quoted(text), span.quoted(text));
                faults.push((FaultKind::Overlap, fault));
            }
            furthest = furthest.filter(|other| other.bytes.end >= span.bytes.end).or(Some(span));
        }
        faults
    }

    /// Applies the user's rule for overlaps, and says whether that leaves the document with no fault.
    fn settle(&mut self, document: &Document, faults: Vec<(FaultKind, String)>) -> bool {
        let (builder, location) = (&mut *self.builder, &document.location);
        let options = builder.options;
        // A person will look at each such guess anyway.
        let is_for_review = matches!(options.purpose, Purpose::Converting(Guesses::Any));
        let mut refused = Vec::new();
        for (kind, fault) in faults {
            let outcome = match kind {
                FaultKind::Overlap if options.overlaps == Overlaps::Longest => {
                    "; the longest is kept"
                }
                FaultKind::Extent if options.overlaps.widens() || is_for_review => {
                    "; it is mended or dropped"
                }
                _ => {
                    refused.push((kind, location.clone(), fault));
                    continue;
                }
            };
            builder.note(location.clone(), "place", outcome, || fault);
        }
        if refused.is_empty() {
            return true;
        }
        builder.faults.add_all(refused);
        false
    }

    /// Cuts each token in two where a span ends within it, or on request widens the span.
    fn fit_tokens(
        &mut self,
        document: &Document,
        tokens: &mut Vec<Range<usize>>,
        spans: &mut Vec<Located>,
    ) {
        let (options, text) = (self.builder.options, &document.text);
        let is_scored = matches!(options.purpose, Purpose::Gold | Purpose::Predictions(_));
        let widens = options.overlaps.widens() && !is_scored;
        let is_within_word = |at: usize| {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at..].starts_with(char::is_alphanumeric)
        };
        for span in spans.iter_mut() {
            let Some(token) = span.cut_token.clone() else { continue };
            let fault = || {
                format!("{} cuts the token {}", span.quoted(text), excerpt(&text[token.clone()]))
            };
            // A tagger has tokens of its own.
            if !self.builder.origin.are_guesses && !options.purpose.wants_guesses() {
                let outcome = if widens { ", and is widened" } else { ", which is read as two" };
                self.builder.note(document.location.clone(), "place", outcome, fault);
                if is_within_word(span.bytes.start) || is_within_word(span.bytes.end) {
                    self.cut_words.add(document.location.clone(), fault());
                }
            }
            if widens {
                let touched = touching(tokens, &span.bytes);
                span.bytes = tokens[touched.start].start..tokens[touched.end - 1].end;
            }
        }
        if widens {
            spans.iter_mut().for_each(|span| span.cut_token = None);
            put_in_order(spans);
        }
        if let Cow::Owned(pieces) = cut_at_edges(text, tokens, spans) {
            *tokens = pieces;
        }
    }

    fn refuse_many_cut_words(self) -> Result<()> {
        let Self { builder, cut_words, spans, rules, .. } = self;
        let options = builder.options;
        let are_many = cut_words.records > 1 && cut_words.records * SPANS_PER_CUT_WORD > spans;
        let sum = format!(
            "{} of the {spans} spans cut a word, so their offsets may be wrong",
            cut_words.records
        );
        let is_refused = are_many && !options.overlaps.widens() && !options.whole_records;
        let Some(refusal) = cut_words.refusal(&builder.name, &sum).filter(|_| is_refused) else {
            return Ok(());
        };
        if options.offsets.is_none() {
            builder
                .remedies
                .push(Remedy::new(Advice::value("offsets", Offsets::Bytes), "to count those"));
        }
        if rules.tokenizer() == Tokenizer::Word && !matches!(options.purpose, Purpose::Gold) {
            let effect = "to tag by character, which keeps every span";
            builder.remedies.push(Remedy::new(Advice::value("tokenizer", Tokenizer::Char), effect));
        }
        let widening = Advice::value("overlaps", options.overlaps.widening());
        builder.remedies.push(Remedy::new(widening, "to accept them"));
        Err(refusal)
    }

    /// Whether the model could find `span`. One that it cannot is counted as missed.
    fn is_reachable(
        &mut self,
        span: &Located,
        is_inner: bool,
        ends: &[usize],
        document: &Document,
    ) -> bool {
        let next_end = ends[ends.partition_point(|&end| end <= span.bytes.start)];
        if span.cut_token.is_none() && span.bytes.end <= next_end {
            return true;
        }
        self.builder.unreachable.push(UnreachableSpan { kind: span.label.clone(), is_inner });
        let outcome = " does not fit the model's tokens and sentences, and counts as missed";
        self.builder
            .note(document.location.clone(), "span", outcome, || span.quoted(&document.text));
        false
    }

    /// Adds the sentences that end at these bytes, but for any end within a span.
    fn push_sentences(
        &mut self,
        document: &Document,
        tokens: &[Range<usize>],
        ends: &[usize],
        spans: Vec<Located>,
    ) -> Result<()> {
        let in_spans = Coverage::of(&in_tokens(&spans, tokens));
        let (outer, others) = outermost_and_others(spans, tokens);
        let mut tags = vec![None; tokens.len()];
        for span in &outer {
            let Range { start, end } = touching(tokens, &span.bytes);
            for (i, tag) in (start..end).zip(&mut tags[start..end]) {
                *tag = Some((Role::at(i == start, i + 1 == end), span.label.as_str()));
            }
        }
        self.builder.enter_document(document.part_of.clone());
        let mut start = 0;
        for &byte in ends {
            let end = tokens.partition_point(|token| token.end <= byte);
            if end == start || in_spans.overlaps(end..end) {
                continue;
            }
            let own = &tokens[start..end];
            let mut sentence =
                Sentence::from_ranges(&document.text, own).at_line(document.location.number());
            let (outer, others) = (starting_in(&outer, own), starting_in(&others, own));
            let spans = outer.iter().chain(others);
            sentence.source = self.source(document, own, own.len() == tokens.len(), spans);
            let overlapping = Vec::from_iter(others.iter().map(|span| {
                let first_tag = self.cell(Some((Role::Begin, &span.label)), false);
                (touching(own, &span.bytes), first_tag.into_owned())
            }));
            let cells = tags[start..end].iter().map(|&tag| self.cell(tag, document.is_partial));
            self.builder.push_renamed(sentence, Vec::from_iter(cells), &overlapping)?;
            start = end;
        }
        Ok(())
    }

    /// What the sentence of these tokens keeps of its record, if the user wants anything kept.
    fn source<'s>(
        &self,
        document: &Document,
        tokens: &[Range<usize>],
        is_only_sentence: bool,
        spans: impl Iterator<Item = &'s Located<'s>>,
    ) -> Option<Arc<SourceRecord>> {
        let options = self.builder.options;
        if !options.keep_fields && !options.whole_records {
            return None;
        }
        let (all, for_each_sentence) = document.fields.clone().unwrap_or_default();
        let keeps_offsets = options.whole_records || is_only_sentence && tokens[0].start == 0;
        let scored = |span: &Located| {
            let score = span.annotation.score.clone()?;
            Some((touching(tokens, &span.bytes), span.label.clone(), score))
        };
        let mut scores = Vec::from_iter(spans.filter_map(scored));
        scores.sort_by_key(|(tokens, ..)| tokens.start);
        Some(Arc::new(SourceRecord {
            fields: if keeps_offsets { all } else { for_each_sentence },
            whole_text: options.whole_records.then(|| (document.text.clone(), tokens[0].start)),
            has_own_tokens: document.tokens.is_some(),
            scores,
        }))
    }

    /// The tag of a token with this role in a span with this label, or in none.
    fn cell(&self, tag: Option<(Role, &str)>, is_partial: bool) -> Cow<'static, str> {
        match (self.task, tag) {
            (Task::Spans, None) if !is_partial => "O".into(),
            (_, None | Some((_, UNKNOWN))) => UNKNOWN.into(),
            (Task::Spans, Some((role, label))) => {
                let letter =
                    if self.marks_ends { ['B', 'I', 'E', 'S'] } else { ['B', 'I', 'I', 'B'] }
                        [role as usize];
                format!("{letter}-{}", label.replace('|', &format!("|{letter}-"))).into()
            }
            (Task::Segmentation, Some((role, _))) => ["B", "M", "E", "S"][role as usize].into(),
            (Task::Labels, Some((_, label))) => label.to_owned().into(),
        }
    }
}

impl Located<'_> {
    fn identity(&self) -> (usize, Reverse<usize>, &str) {
        (self.bytes.start, Reverse(self.bytes.end), &self.label)
    }

    fn quoted(&self, text: &str) -> String {
        format!("{} {}", self.annotation, excerpt(&text[self.bytes.clone()]))
    }
}

/// Sorts spans by their start and the longer first, and leaves each once.
fn put_in_order(spans: &mut Vec<Located>) {
    spans.sort_by(|a, b| a.identity().cmp(&b.identity()));
    spans.dedup_by(|a, b| a.identity() == b.identity());
    // Of two that were widened to the same tokens, the one that was longer comes first.
    spans.sort_by_key(|span| (span.bytes.start, Reverse((span.bytes.end, span.length))));
}

/// The bytes of each span, labelled by its place in the list.
fn in_bytes(spans: &[Located]) -> Vec<Span> {
    let numbered = spans.iter().enumerate();
    numbered
        .map(|(label, span)| Span { start: span.bytes.start, end: span.bytes.end, label })
        .collect()
}

/// The tokens of each, likewise.
fn in_tokens(spans: &[Located], tokens: &[Range<usize>]) -> Vec<Span> {
    let counted = |span: Span| {
        let Range { start, end } = touching(tokens, &(span.start..span.end));
        Span { start, end, ..span }
    };
    in_bytes(spans).into_iter().map(counted).collect()
}

/// The spans that tags on these tokens can hold, and the others.
fn outermost_and_others<'a>(
    spans: Vec<Located<'a>>,
    tokens: &[Range<usize>],
) -> (Vec<Located<'a>>, Vec<Located<'a>>) {
    let mut is_outer = vec![false; spans.len()];
    outermost(&in_tokens(&spans, tokens)).iter().for_each(|span| is_outer[span.label] = true);
    let mut is_outer = is_outer.into_iter();
    spans.into_iter().partition(|_| is_outer.next() == Some(true))
}

/// The tokens that have any of these bytes.
fn touching(tokens: &[Range<usize>], bytes: &Range<usize>) -> Range<usize> {
    let first = tokens.partition_point(|token| token.end <= bytes.start);
    let end = if bytes.is_empty() {
        first
    } else {
        tokens.partition_point(|token| token.start < bytes.end)
    };
    first..end.max(first)
}

fn starting_in<'a, 'b>(spans: &'a [Located<'b>], tokens: &[Range<usize>]) -> &'a [Located<'b>] {
    let before = |byte: usize| spans.partition_point(|span| span.bytes.start < byte);
    &spans[before(tokens[0].start)..before(tokens[tokens.len() - 1].end)]
}

/// The tokens, each cut in two where a span starts or ends within it.
fn cut_at_edges<'a>(
    text: &str,
    tokens: &'a [Range<usize>],
    spans: &[Located],
) -> Cow<'a, [Range<usize>]> {
    let cutting = spans.iter().filter(|span| span.cut_token.is_some());
    let mut edges = Vec::from_iter(cutting.flat_map(|span| [span.bytes.start, span.bytes.end]));
    if edges.is_empty() {
        return tokens.into();
    }
    edges.sort_unstable();
    tokens.iter().flat_map(|token| pieces(text, token, &edges)).collect()
}

/// A token, cut at those of the sorted `edges` that lie within it.
fn pieces(text: &str, token: &Range<usize>, edges: &[usize]) -> Vec<Range<usize>> {
    let after_start = &edges[edges.partition_point(|&edge| edge <= token.start)..];
    let mut bounds = vec![token.start];
    bounds.extend(after_start.iter().take_while(|&&edge| edge < token.end).chain([&token.end]));
    if bounds.len() == 2 {
        return vec![token.clone()];
    }
    let pieces = bounds.windows(2).map(|pair| trimmed(text, pair[0]..pair[1]));
    pieces.filter(|piece| !piece.is_empty()).collect()
}

fn trimmed(text: &str, bytes: Range<usize>) -> Range<usize> {
    let rest = text[bytes.clone()].trim_start_matches(is_gap);
    let start = bytes.end - rest.len();
    start..start + rest.trim_end_matches(is_gap).len()
}
