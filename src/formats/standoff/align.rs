//! From texts with character spans to sentences of tagged tokens.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::document::{Document, Mark, Place};
use super::faults::{Kind, SpanFaults};
use super::offsets::{Counting, visible};
use crate::corpus::Sentence;
use crate::corpus::legend::{UNKNOWN, is_kept};
use crate::corpus::sentence::Source;
use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::options::{Offsets, Overlaps};
use crate::tags::{Role, Task};
use crate::text::{TextRules, Tokenizer, is_gap};
use crate::wording::{counted, excerpt};

/// A span that has been found in its text.
struct Placed<'a> {
    mark: &'a Mark,
    /// Its type, under its new name.
    label: String,
    /// Without white space at either end.
    bytes: Range<usize>,
    /// The tokens that it touches.
    tokens: Range<usize>,
    /// A token that it has only a part of.
    cut: Option<usize>,
}

/// Cuts documents into sentences, and keeps account of the spans that are in the way.
struct Aligner<'a, 'b> {
    builder: &'a mut Builder<'b>,
    rules: TextRules,
    counting: Counting,
    task: Task,
    /// Whether a model is to be tested. Then no span has a say in where the text is cut.
    testing: bool,
    /// The faults that the file is refused for.
    refused: SpanFaults,
    /// Those that `--overlaps longest` has settled.
    settled: SpanFaults,
    first_unreachable: Option<(Place, String)>,
}

/// Adds documents, whose offsets are in the unit of the `tool` that wrote them if that is known.
pub(in crate::formats) fn push(
    documents: Vec<Document>,
    tool: Option<Offsets>,
    builder: &mut Builder,
) -> Result<()> {
    if documents.is_empty() {
        return Ok(());
    }
    let options = builder.options;
    let texts = documents.iter().map(|document| document.text.as_str());
    let rules =
        options.rules.clone().unwrap_or_else(|| TextRules::for_texts(texts, options.tokenizer));
    if documents.iter().any(|document| document.tokens.is_none()) {
        builder.rules = Some(rules.clone());
    }
    let may_choose_characters = options.rules.is_none()
        && rules.tokenizer() == Tokenizer::Word
        && documents.iter().all(|document| document.tokens.is_none());
    let records = documents.len();
    let mut aligner = Aligner {
        rules,
        counting: Counting::choose(&documents, tool, builder),
        task: *builder.task.get_or_insert(Task::Spans),
        testing: options.testing,
        builder,
        refused: SpanFaults::default(),
        settled: SpanFaults::default(),
        first_unreachable: None,
    };
    for document in documents {
        aligner.push(&document)?;
    }
    if let Some((first, _)) = aligner.refused.first()
        && (!options.skip_bad || aligner.builder.len() == 0)
    {
        let message = aligner.refused.refusal(records, may_choose_characters);
        return Err(aligner.builder.error(first.shown_line(), message));
    }
    aligner.warn();
    Ok(())
}

impl Aligner<'_, '_> {
    fn push(&mut self, document: &Document) -> Result<()> {
        let Document { place, text, .. } = document;
        let options = self.builder.options;
        let tokens = document.tokens.clone().unwrap_or_else(|| self.rules.tokens(text));
        let mut faults = Vec::new();
        let mut spans = self.place(document, &tokens, &mut faults);
        self.find_clashes(text, &tokens, &spans, &mut faults);
        let (settled, refused): (Vec<_>, Vec<_>) = faults
            .into_iter()
            .partition(|(kind, _)| kind.can_be_settled() && options.overlaps == Overlaps::Longest);
        if let Some((_, first)) = refused.first() {
            self.builder.faults.add(place.shown_line(), place.about(first));
            self.refused.add(place, refused);
            return Ok(());
        }
        self.settled.add(place, settled);

        let ends = if document.tokens.is_some() || options.whole_records {
            vec![tokens.len()]
        } else {
            self.rules.sentence_ends(text, &tokens)
        };
        if !self.testing {
            for span in &mut spans {
                span.bytes = tokens[span.tokens.start].start..tokens[span.tokens.end - 1].end;
            }
        }
        let mut spans = longest(spans);
        if self.testing {
            spans.retain(|span| self.is_reachable(span, &ends, document));
        }
        self.push_sentences(document, &tokens, ends, &spans)
    }

    /// Adds the sentences that end before these tokens, but for any end within a span.
    fn push_sentences(
        &mut self,
        document: &Document,
        tokens: &[Range<usize>],
        mut ends: Vec<usize>,
        spans: &[Placed],
    ) -> Result<()> {
        let mut tags = vec![None; tokens.len()];
        for Placed { label, tokens, .. } in spans {
            for i in tokens.clone() {
                tags[i] = Some((Role::at(i == tokens.start, i + 1 == tokens.end), label.as_str()));
            }
        }
        ends.retain(|&end| end > 0 && tags[end - 1].is_none_or(|(role, _)| !role.joins_right()));
        self.builder.start_document();
        let mut start = 0;
        for end in ends {
            let mut sentence = Sentence::from_ranges(&document.text, &tokens[start..end])
                .at_line(document.place.line);
            sentence.source = self.source(document, tokens, start..end, spans);
            let task = self.task;
            self.builder
                .push_renamed(sentence, tags[start..end].iter().map(|&tag| cell(task, tag)))?;
            start = end;
        }
        Ok(())
    }

    /// What the sentence of `own` tokens keeps of its record, if the user wants anything kept.
    fn source(
        &self,
        document: &Document,
        tokens: &[Range<usize>],
        own: Range<usize>,
        spans: &[Placed],
    ) -> Option<Arc<Source>> {
        let options = self.builder.options;
        if !(options.whole_records || options.keep_fields || options.predictions) {
            return None;
        }
        let mut source =
            Source { fields: document.fields.clone().unwrap_or_default(), ..Source::default() };
        if options.whole_records {
            source.whole_text = Some((document.text.clone(), tokens[own.start].start));
            source.has_own_tokens = document.tokens.is_some();
        }
        let first = spans.partition_point(|span| span.tokens.start < own.start);
        for span in spans[first..].iter().take_while(|span| span.tokens.start < own.end) {
            if let Some(score) = &span.mark.score {
                source.scores.push((span.tokens.start - own.start, score.clone()));
            }
        }
        Some(Arc::new(source))
    }

    /// The spans that are wanted and have tokens, in order, each once.
    fn place<'a>(
        &mut self,
        document: &'a Document,
        tokens: &[Range<usize>],
        faults: &mut Vec<(Kind, String)>,
    ) -> Vec<Placed<'a>> {
        let text = &document.text;
        let ruler = self.counting.ruler(text);
        let kept = &self.builder.options.labels;
        let mut spans = Vec::with_capacity(document.marks.len());
        for mark in &document.marks {
            let mut fault = |kind: Kind, what: &str| faults.push((kind, format!("{mark} {what}")));
            let label = match self.builder.renaming.span_type(&mark.label) {
                Ok(label) => label,
                Err(what) => {
                    fault(Kind::UnnamedType, &format!("is numbered, but {what}"));
                    continue;
                }
            };
            if label == "O" || !label.split('|').any(|kind| kind == UNKNOWN || is_kept(kept, kind))
            {
                continue;
            }
            let range = match ruler.range(mark) {
                Ok(range) => range,
                Err(what) => {
                    fault(Kind::ImpossibleOffsets, &what);
                    continue;
                }
            };
            if let Some(what) = ruler.contradiction(mark, range.clone()) {
                fault(Kind::OtherText, &what);
                continue;
            }
            // brat parts a span at each line break, which leaves nothing out.
            let is_whole =
                || mark.quote.as_deref().map(visible) == Some(visible(&text[range.clone()]));
            if mark.is_in_pieces && !is_whole() {
                fault(Kind::InPieces, "is in several pieces");
            }
            let rest = text[range.clone()].trim_start_matches(is_gap);
            let start = range.end - rest.len();
            let bytes = start..start + rest.trim_end_matches(is_gap).len();
            let first = tokens.partition_point(|token| token.end <= bytes.start);
            let end = tokens.partition_point(|token| token.start < bytes.end);
            if bytes.is_empty() || first >= end {
                fault(Kind::NoToken, "covers no token");
                continue;
            }
            let sticks_out = |&i: &usize| {
                let inside = tokens[i].start.max(bytes.start)..tokens[i].end.min(bytes.end);
                text[tokens[i].clone()].trim_matches(is_gap).len() > inside.len()
            };
            let cut = [first, end - 1].into_iter().find(sticks_out);
            spans.push(Placed { mark, label, bytes, tokens: first..end, cut });
        }
        spans.sort_by(|a, b| a.identity().cmp(&b.identity()));
        spans.dedup_by(|a, b| a.identity() == b.identity());
        spans
    }

    /// Finds the spans that overlap another or cut a token.
    fn find_clashes(
        &self,
        text: &str,
        tokens: &[Range<usize>],
        spans: &[Placed],
        faults: &mut Vec<(Kind, String)>,
    ) {
        let mut furthest: Option<&Placed> = None;
        for span in spans {
            if let Some(other) = furthest
                && span.bytes.start < other.bytes.end
            {
                let kind =
                    if other.label == span.label { Kind::OverlapWithinType } else { Kind::Overlap };
                faults
                    .push((kind, format!("{} overlaps {}", other.quoted(text), span.quoted(text))));
            }
            if let Some(i) = span.cut
                && !self.testing
            {
                let token = excerpt(&text[tokens[i].clone()]);
                faults.push((
                    Kind::CutToken,
                    format!("{} cuts the token {token}", span.quoted(text)),
                ));
            }
            if furthest.is_none_or(|other| other.bytes.end < span.bytes.end) {
                furthest = Some(span);
            }
        }
    }

    /// Whether the model could find `span`. One that it cannot is counted as missed.
    fn is_reachable(&mut self, span: &Placed, ends: &[usize], document: &Document) -> bool {
        let next_end = ends[ends.partition_point(|&end| end <= span.tokens.start)];
        if span.cut.is_none() && span.tokens.end <= next_end {
            return true;
        }
        self.builder.unreachable.push(span.label.clone());
        if self.first_unreachable.is_none() {
            self.first_unreachable = Some((document.place.clone(), span.quoted(&document.text)));
        }
        false
    }

    fn warn(self) {
        if let Some((place, first)) = self.settled.first() {
            let count = counted(self.settled.count(), "place");
            let message = format!("{first}; --overlaps longest has settled {count} like this");
            self.builder.warn(place.shown_line(), place.about(message));
        }
        if let Some((place, first)) = self.first_unreachable {
            let message = format!(
                "{first} does not fit the model's tokens and sentences, and counts as missed ({} \
                 like this)",
                counted(self.builder.unreachable.len(), "span")
            );
            self.builder.warn(place.shown_line(), place.about(message));
        }
    }
}

impl Placed<'_> {
    fn identity(&self) -> (usize, usize, &str) {
        (self.bytes.start, self.bytes.end, &self.label)
    }

    fn quoted(&self, text: &str) -> String {
        format!("{} {}", self.mark, excerpt(&text[self.bytes.clone()]))
    }
}

/// Of spans that overlap, keeps the longest, or the first of those as long.
fn longest(mut spans: Vec<Placed<'_>>) -> Vec<Placed<'_>> {
    spans.sort_by_key(|span| Reverse(span.mark.end.saturating_sub(span.mark.start)));
    let mut kept: BTreeMap<usize, Placed> = BTreeMap::new();
    for span in spans {
        let before_its_end = kept.range(..span.bytes.end).next_back();
        if before_its_end.is_none_or(|(_, other)| other.bytes.end <= span.bytes.start) {
            kept.insert(span.bytes.start, span);
        }
    }
    kept.into_values().collect()
}

/// The tag of a token with this role in a span with this label, or in none.
fn cell(task: Task, tag: Option<(Role, &str)>) -> String {
    match (task, tag) {
        (Task::Spans, None) => "O".to_owned(),
        (_, None | Some((_, UNKNOWN))) => UNKNOWN.to_owned(),
        (Task::Spans, Some((role, label))) => {
            let letter = if role.joins_left() { 'I' } else { 'B' };
            label.split('|').map(|kind| format!("{letter}-{kind}")).collect::<Vec<_>>().join("|")
        }
        (Task::Segmentation, Some((role, _))) => ["B", "M", "E", "S"][role as usize].to_owned(),
        (Task::Labels, Some((_, label))) => label.to_owned(),
    }
}
