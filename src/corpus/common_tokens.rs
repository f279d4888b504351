//! Gold and predicted spans of one text, brought onto the same tokens and sentences.
//!
//! Positions are bytes of the text without its white space, which all ways of cutting it share.

use std::ops::Range;

use super::corpus::Corpus;
use super::derived::DerivedCorpus;
use super::sentence::Sentence;
use crate::error::{Error, Result};
use crate::tags::{Coverage, Span, Task};
use crate::text::{is_gap, is_invisible};
use crate::wording::excerpt;

/// A corpus as one text. The bounds of its spans are positions too.
#[derive(Default)]
struct Stream {
    text: String,
    token_ends: Vec<usize>,
    /// The end of each sentence, and its line.
    sentences: Vec<(usize, usize)>,
    spans: Vec<Span>,
}

impl Stream {
    fn of(corpus: &Corpus) -> Self {
        let mut stream = Self::default();
        for sentence in corpus.sentences() {
            let mut bounds = vec![stream.text.len()];
            for token in sentence.tokens() {
                stream.text.extend(token.chars().filter(|&c| !is_gap(c) && !is_invisible(c)));
                bounds.push(stream.text.len());
            }
            for span in corpus.all_spans(sentence) {
                let placed = Span { start: bounds[span.start], end: bounds[span.end], ..span };
                if placed.start < placed.end {
                    stream.spans.push(placed);
                }
            }
            stream.token_ends.extend(&bounds[1..]);
            stream.sentences.push((stream.text.len(), sentence.line()));
        }
        stream
    }

    fn line_at(&self, position: usize) -> usize {
        let i = self.sentences.partition_point(|&(end, _)| end <= position);
        self.sentences.get(i).or(self.sentences.last()).map_or(0, |&(_, line)| line)
    }

    /// The spans within a sentence whose tokens have these bounds, as spans of its tokens.
    fn spans_over(&self, bounds: &[usize]) -> Vec<Span> {
        let first = self.spans.partition_point(|span| span.start < bounds[0]);
        let end = self.spans.partition_point(|span| span.start < bounds[bounds.len() - 1]);
        let token = |position: usize| bounds.partition_point(|&bound| bound < position);
        let in_tokens =
            |&span: &Span| Span { start: token(span.start), end: token(span.end), ..span };
        self.spans[first..end].iter().map(in_tokens).collect()
    }
}

/// Both corpora on the tokens and sentences of `gold`. Where a predicted span ends within a token,
/// that is cut in two; where it crosses the end of a sentence, two sentences are joined.
pub(crate) fn align(gold: Corpus, predicted: Corpus) -> Result<(Corpus, Corpus)> {
    let mut pairs = gold.sentences().iter().zip(predicted.sentences());
    if gold.sentences().len() == predicted.sentences().len()
        && pairs.all(|(a, b)| a.tokens().eq(b.tokens()))
    {
        return Ok((gold, predicted));
    }
    let expected = Stream::of(&gold);
    let found = Stream::of(&predicted);
    if let Some(at) = first_difference(&expected.text, &found.text) {
        let rest = |text: &str| {
            if at == text.len() { "ends".into() } else { format!("has {}", excerpt(&text[at..])) }
        };
        let message = format!(
            "its text differs from that of {}:{}; white space aside, it {} where that {}",
            gold.name(),
            expected.line_at(at),
            rest(&found.text),
            rest(&expected.text)
        );
        return Err(Error::data(predicted.name(), found.line_at(at), message));
    }

    let mut bounds = vec![0];
    bounds.extend(&expected.token_ends);
    bounds.dedup();
    let gold_bounds = bounds.len();
    bounds.extend(found.spans.iter().flat_map(|span| [span.start, span.end]));
    bounds.sort_unstable();
    bounds.dedup();
    let has_other_tokens = bounds.len() != gold_bounds || found.spans.len() != expected.spans.len();
    if gold.is_partial() || (gold.task() == Task::Labels && has_other_tokens) {
        let message = format!("it must have the tokens and sentences of {}", gold.name());
        return Err(Error::data(predicted.name(), None, message));
    }

    let mut aligned_gold = DerivedCorpus::like(&gold);
    let mut aligned_predicted = DerivedCorpus::like(&predicted);
    let predicted_text = Coverage::of(&found.spans);
    let mut first = 0;
    for &(end, line) in &expected.sentences {
        if predicted_text.overlaps(end..end) {
            continue;
        }
        let last = bounds.partition_point(|&bound| bound < end);
        let own = &bounds[first..=last];
        let tokens = own.windows(2).map(|pair| Range { start: pair[0], end: pair[1] });
        let sentence =
            Sentence::from_tokens(tokens.map(|range| &expected.text[range])).at_line(line);
        aligned_gold.push_spans(sentence.clone(), &expected.spans_over(own));
        aligned_predicted.push_spans(sentence, &found.spans_over(own));
        first = last;
    }
    Ok((
        Corpus { warnings: gold.warnings, ..aligned_gold.finish() },
        Corpus { warnings: predicted.warnings, ..aligned_predicted.finish() },
    ))
}

fn first_difference(a: &str, b: &str) -> Option<usize> {
    let same = a.chars().zip(b.chars()).take_while(|(x, y)| x == y);
    let length: usize = same.map(|(c, _)| c.len_utf8()).sum();
    (a != b).then_some(length)
}
