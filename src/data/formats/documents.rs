//! From texts with character spans to sentences of tagged tokens.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use super::json::Place;
use super::offsets::Counting;
use crate::Result;
use crate::data::builder::Builder;
use crate::data::legend::{UNKNOWN, is_kept};
use crate::data::{Overlaps, Role, Sentence, Task, counted, excerpt};
use crate::text::TextRules;
use crate::text::is_gap;

pub(super) struct Document {
    pub place: Place,
    pub text: String,
    /// The bytes of its tokens, if it came with them. Then it is one sentence.
    pub tokens: Option<Vec<Range<usize>>>,
    pub marks: Vec<Mark>,
}

/// A span as the file gives it.
pub(super) struct Mark {
    pub start: usize,
    pub end: usize,
    pub label: String,
    /// The text that the file says it covers.
    pub quote: Option<String>,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{} {}", self.start, self.end, self.label.escape_debug())
    }
}

/// A span that has been found in its text.
struct Placed<'a> {
    mark: &'a Mark,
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
    /// Spans with impossible offsets.
    broken: Vec<(Place, String)>,
    /// Spans that overlap, cut a token or have none.
    awkward: Vec<(Place, String)>,
    first_unreachable: Option<(Place, String)>,
}

pub(super) fn push(documents: &[Document], builder: &mut Builder) -> Result<()> {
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
    let mut aligner = Aligner {
        rules,
        counting: Counting::choose(documents, builder),
        task: *builder.task.get_or_insert(Task::Spans),
        testing: options.testing,
        builder,
        broken: Vec::new(),
        awkward: Vec::new(),
        first_unreachable: None,
    };
    documents.iter().try_for_each(|document| aligner.push(document))?;
    aligner.report()
}

impl Aligner<'_, '_> {
    fn push(&mut self, document: &Document) -> Result<()> {
        let Document { place, text, .. } = document;
        let tokens = document.tokens.clone().unwrap_or_else(|| self.rules.tokens(text));
        let mut ends = match document.tokens {
            Some(_) => vec![tokens.len()],
            None => self.rules.sentence_ends(text, &tokens),
        };
        let mut spans = self.place(document, &tokens);
        self.find_faults(document, &tokens, &spans);
        if !self.testing {
            for span in &mut spans {
                span.bytes = tokens[span.tokens.start].start..tokens[span.tokens.end - 1].end;
            }
        }
        let mut spans = longest(spans);
        if self.testing {
            spans.retain(|span| self.is_reachable(span, &ends, document));
        }

        let mut tags = vec![None; tokens.len()];
        for Placed { mark, tokens, .. } in &spans {
            for i in tokens.clone() {
                tags[i] = Some((Role::at(i == tokens.start, i + 1 == tokens.end), &*mark.label));
            }
        }
        ends.retain(|&end| end > 0 && tags[end - 1].is_none_or(|(role, _)| !role.joins_right()));
        self.builder.start_document();
        let mut start = 0;
        for end in ends {
            let sentence = Sentence::from_ranges(text, &tokens[start..end]).at_line(place.line);
            self.builder
                .push(sentence, tags[start..end].iter().map(|&tag| cell(self.task, tag)))?;
            start = end;
        }
        Ok(())
    }

    /// The spans that are wanted and have tokens, in order, each once.
    fn place<'a>(&mut self, document: &'a Document, tokens: &[Range<usize>]) -> Vec<Placed<'a>> {
        let ruler = self.counting.ruler(&document.text);
        let kept = &self.builder.options.labels;
        let wanted = |mark: &&Mark| {
            mark.label != "O"
                && mark.label.split('|').any(|kind| kind == UNKNOWN || is_kept(kept, kind))
        };
        let mut spans = Vec::with_capacity(document.marks.len());
        for mark in document.marks.iter().filter(wanted) {
            let range = match ruler.range(mark) {
                Ok(range) => range,
                Err(fault) => {
                    self.broken.push((document.place, format!("{mark} {fault}")));
                    continue;
                }
            };
            let rest = document.text[range.clone()].trim_start_matches(is_gap);
            let start = range.end - rest.len();
            let bytes = start..start + rest.trim_end_matches(is_gap).len();
            if bytes.is_empty() {
                self.awkward.push((document.place, format!("{mark} covers no token")));
                continue;
            }
            let first = tokens.partition_point(|token| token.end <= bytes.start);
            let end = tokens.partition_point(|token| token.start < bytes.end);
            let sticks_out = |&i: &usize| {
                let token = &document.text[tokens[i].clone()];
                let inside = tokens[i].start.max(bytes.start)..tokens[i].end.min(bytes.end);
                token.trim_matches(is_gap).len() > inside.len()
            };
            let cut = [first, end - 1].into_iter().find(sticks_out);
            spans.push(Placed { mark, bytes, tokens: first..end, cut });
        }
        spans.sort_by_key(|span| (span.bytes.start, span.bytes.end, &span.mark.label));
        spans.dedup_by_key(|span| (span.bytes.clone(), &span.mark.label));
        spans
    }

    fn find_faults(&mut self, document: &Document, tokens: &[Range<usize>], spans: &[Placed]) {
        let Document { place, text, .. } = document;
        let mut furthest: Option<&Placed> = None;
        for span in spans {
            if let Some(other) = furthest.filter(|other| span.bytes.start < other.bytes.end) {
                let message = format!("{} overlaps {}", other.quoted(text), span.quoted(text));
                self.awkward.push((*place, message));
            }
            if let Some(i) = span.cut.filter(|_| !self.testing) {
                let token = excerpt(&text[tokens[i].clone()]);
                self.awkward
                    .push((*place, format!("{} cuts the token {token}", span.quoted(text))));
            }
            furthest = furthest.filter(|other| other.bytes.end >= span.bytes.end).or(Some(span));
        }
    }

    /// Whether the model could find `span`. One that it cannot is counted as missed.
    fn is_reachable(&mut self, span: &Placed, ends: &[usize], document: &Document) -> bool {
        let next_end = ends[ends.partition_point(|&end| end <= span.tokens.start)];
        if span.cut.is_none() && span.tokens.end <= next_end {
            return true;
        }
        self.builder.unreachable.push(span.mark.label.clone());
        self.first_unreachable.get_or_insert_with(|| (document.place, span.quoted(&document.text)));
        false
    }

    fn report(self) -> Result<()> {
        let Self { builder, mut broken, mut awkward, .. } = self;
        let mut advice = String::new();
        if builder.options.overlaps == Overlaps::Error && !awkward.is_empty() {
            broken.append(&mut awkward);
            advice += "\ngive --overlaps longest to widen spans to whole tokens and keep the longest \
                       of those that overlap, or --labels to keep only some types";
        }
        broken.sort_by_key(|(place, _)| (place.line, place.item));
        if let Some((first, _)) = broken.first() {
            let entry = |(place, fault): &(Place, String)| {
                format!("\n  line {}: {}", place.line, place.about(fault))
            };
            let list: String = broken.iter().map(entry).collect();
            let count = counted(broken.len(), "fault");
            return Err(builder.error(first.line, format!("the spans have {count}:{list}{advice}")));
        }
        if let Some((place, first)) = awkward.first() {
            let count = counted(awkward.len(), "place");
            let message = format!("{first}; --overlaps longest has settled {count} like this");
            builder.warn(place.line, place.about(message));
        }
        if let Some((place, first)) = self.first_unreachable {
            let message = format!(
                "{first} does not fit the model's tokens and sentences, and counts as missed ({} \
                 like this)",
                counted(builder.unreachable.len(), "span")
            );
            builder.warn(place.line, place.about(message));
        }
        Ok(())
    }
}

impl Placed<'_> {
    fn quoted(&self, text: &str) -> String {
        format!("{} {}", self.mark, excerpt(&text[self.bytes.clone()]))
    }
}

/// Of spans that overlap, keeps the longest, or the first of those as long.
fn longest(mut spans: Vec<Placed<'_>>) -> Vec<Placed<'_>> {
    spans.sort_by_key(|span| Reverse(span.mark.end - span.mark.start));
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
