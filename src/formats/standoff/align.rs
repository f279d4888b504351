//! From texts with spans to sentences of tagged tokens.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::document::{Annotation, Document};
use super::offsets::{OffsetConvention, visible};
use crate::corpus::inventory::{UNKNOWN, is_kept};
use crate::corpus::sentence::{OverlappingSpan, Sentence, SourceRecord};
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::{FaultKind, Faults, Remedy};
use crate::formats::options::{Offsets, Overlaps, Purpose};
use crate::message::Advice;
use crate::tags::{Role, Task};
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
    /// Its length as it is given, but in code points if it counts tokens.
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
        faults.extend(overlaps(text, &spans));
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
        let (mut spans, mut inner) = longest(spans);
        inner.retain(|_| options.overlaps == Overlaps::Keep);
        if is_test {
            spans.retain(|span| self.is_reachable(span, &ends, document));
        }
        self.push_sentences(document, &tokens, &ends, &spans, &inner)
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
            let is_counted = self.convention.unit == Offsets::Tokens || annotation.is_in_bytes;
            let length = if is_counted {
                text[range.clone()].chars().count()
            } else {
                annotation.end.saturating_sub(annotation.start)
            };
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
            spans.push(Located { annotation, label, bytes, length, cut_token });
        }
        spans.sort_by(|a, b| a.identity().cmp(&b.identity()));
        spans.dedup_by(|a, b| a.identity() == b.identity());
        spans
    }

    /// Applies the user's rule for overlaps, and says whether that leaves the document with no fault.
    fn settle(&mut self, document: &Document, faults: Vec<(FaultKind, String)>) -> bool {
        let (builder, location) = (&mut *self.builder, &document.location);
        let options = builder.options;
        let mut refused = Vec::new();
        for (kind, fault) in faults {
            let outcome = match (kind, options.overlaps) {
                (FaultKind::Overlap, Overlaps::Keep) if options.purpose.is_converting() => continue,
                (FaultKind::Overlap, Overlaps::Keep) => "; only the longest is learnt and scored",
                (FaultKind::Overlap, Overlaps::Longest) => "; the longest is kept",
                (FaultKind::Extent, Overlaps::Longest | Overlaps::Keep) => {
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
        builder.has_overlaps |= refused.iter().any(|(kind, ..)| *kind >= FaultKind::Overlap);
        builder.faults.add_all(refused);
        false
    }

    /// Cuts each token in two where a span ends within it, or on request widens the span.
    fn fit_tokens(
        &mut self,
        document: &Document,
        tokens: &mut Vec<Range<usize>>,
        spans: &mut [Located],
    ) {
        let (options, text) = (self.builder.options, &document.text);
        let is_scored = matches!(options.purpose, Purpose::Gold | Purpose::Predictions(_));
        let widens = options.overlaps == Overlaps::Longest && !is_scored;
        let is_within_word = |at: usize| {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at..].starts_with(char::is_alphanumeric)
        };
        let mut edges = Vec::new();
        for span in spans {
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
            } else {
                edges.extend([span.bytes.start, span.bytes.end]);
            }
        }
        if !edges.is_empty() {
            edges.sort_unstable();
            *tokens = tokens.iter().flat_map(|token| pieces(text, token, &edges)).collect();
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
        let is_refused =
            are_many && options.overlaps != Overlaps::Longest && !options.whole_records;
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
        builder
            .remedies
            .push(Remedy::new(Advice::value("overlaps", Overlaps::Longest), "to accept them"));
        Err(refusal)
    }

    /// Whether the model could find `span`. One that it cannot is counted as missed.
    fn is_reachable(&mut self, span: &Located, ends: &[usize], document: &Document) -> bool {
        let next_end = ends[ends.partition_point(|&end| end <= span.bytes.start)];
        if span.cut_token.is_none() && span.bytes.end <= next_end {
            return true;
        }
        self.builder.unreachable.push(span.label.clone());
        let outcome = " does not fit the model's tokens and sentences, and counts as missed";
        self.builder
            .note(document.location.clone(), "span", outcome, || span.quoted(&document.text));
        false
    }

    /// Adds the sentences that end at these bytes, but for any end within a span. The tags hold
    /// `spans`, and `inner` are those that overlap them.
    fn push_sentences(
        &mut self,
        document: &Document,
        tokens: &[Range<usize>],
        ends: &[usize],
        spans: &[Located],
        inner: &[Located],
    ) -> Result<()> {
        let mut tags = vec![None; tokens.len()];
        let mut is_joined = vec![false; tokens.len()];
        for (span, is_tagged) in
            spans.iter().map(|s| (s, true)).chain(inner.iter().map(|s| (s, false)))
        {
            let Range { start, end } = touching(tokens, &span.bytes);
            is_joined[start..end - 1].fill(true);
            for (i, tag) in tags.iter_mut().enumerate().take(end).skip(start).filter(|_| is_tagged)
            {
                *tag = Some((Role::at(i == start, i + 1 == end), span.label.as_str()));
            }
        }
        self.builder.start_document();
        let mut start = 0;
        for &byte in ends {
            let end = tokens.partition_point(|token| token.end <= byte);
            if end == start || is_joined[end - 1] {
                continue;
            }
            let own = &tokens[start..end];
            let mut sentence =
                Sentence::from_ranges(&document.text, own).at_line(document.location.number());
            sentence.source = self.source(document, own, own.len() == tokens.len(), spans);
            sentence.set_overlapping_spans(starting_in(inner, own).iter().map(|span| {
                OverlappingSpan {
                    tokens: touching(own, &span.bytes),
                    label: span.label.clone(),
                    score: span.annotation.score.clone(),
                }
            }));
            let cells = tags[start..end].iter().map(|&tag| self.cell(tag, document.is_partial));
            self.builder.push_renamed(sentence, Vec::from_iter(cells))?;
            start = end;
        }
        Ok(())
    }

    /// What the sentence of these tokens keeps of its record, if the user wants anything kept.
    fn source(
        &self,
        document: &Document,
        tokens: &[Range<usize>],
        is_only_sentence: bool,
        spans: &[Located],
    ) -> Option<Arc<SourceRecord>> {
        let options = self.builder.options;
        if !options.keep_fields && !options.whole_records {
            return None;
        }
        let (all, for_each_sentence) = document.fields.clone().unwrap_or_default();
        let keeps_offsets = options.whole_records || is_only_sentence && tokens[0].start == 0;
        let scored = |span: &Located| {
            Some((touching(tokens, &span.bytes).start, span.annotation.score.clone()?))
        };
        Some(Arc::new(SourceRecord {
            fields: if keeps_offsets { all } else { for_each_sentence },
            whole_text: options.whole_records.then(|| (document.text.clone(), tokens[0].start)),
            has_own_tokens: document.tokens.is_some(),
            scores: starting_in(spans, tokens).iter().filter_map(scored).collect(),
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
    fn identity(&self) -> (usize, usize, &str) {
        (self.bytes.start, self.bytes.end, &self.label)
    }

    fn quoted(&self, text: &str) -> String {
        format!("{} {}", self.annotation, excerpt(&text[self.bytes.clone()]))
    }
}

/// A fault for each of these spans, which are in order, that overlaps an earlier one.
fn overlaps(text: &str, spans: &[Located]) -> Vec<(FaultKind, String)> {
    let mut faults = Vec::new();
    let mut furthest: Option<&Located> = None;
    for span in spans {
        if let Some(other) = furthest.filter(|other| span.bytes.start < other.bytes.end) {
            faults.push((
                FaultKind::Overlap,
                format!("{} overlaps {}", other.quoted(text), span.quoted(text)),
            ));
        }
        furthest = furthest.filter(|other| other.bytes.end >= span.bytes.end).or(Some(span));
    }
    faults
}

/// Of spans that overlap, the longest or the first of those as long; and the others. Both in order.
fn longest(mut spans: Vec<Located<'_>>) -> (Vec<Located<'_>>, Vec<Located<'_>>) {
    spans.sort_by_key(|span| Reverse(span.length));
    let mut kept: BTreeMap<usize, Located> = BTreeMap::new();
    let mut others = Vec::new();
    for span in spans {
        let before_its_end = kept.range(..span.bytes.end).next_back();
        if before_its_end.is_none_or(|(_, other)| other.bytes.end <= span.bytes.start) {
            kept.insert(span.bytes.start, span);
        } else {
            others.push(span);
        }
    }
    others.sort_by_key(|span| span.bytes.start);
    (kept.into_values().collect(), others)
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
