//! Counts matches, a sentence at a time.

use std::collections::BTreeMap;

use super::blocks::BlockCounts;
use super::counts::Counts;
use super::outcome::{GoldSpans, Outcome, Outcomes};
use super::scores::{InnerRecall, Scores, TypeScores};
use crate::corpus::{Corpus, Sentence};
use crate::tags::{Scheme, Span, Tag, Task, are_inner, find_type, outermost, spans_of};

/// What to make of tags that break their scheme. [`Scores::compare`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Matching {
    /// As `conlleval`: a tag that continues no span opens one.
    #[default]
    Lenient,
    /// A span counts only if it is written just as the scheme of the gold would write it.
    Strict,
}

/// Scores predictions against the sentences of one corpus, which must be added in order.
pub(crate) struct Scorer<'a> {
    corpus: &'a Corpus,
    /// The types of the corpus, then those that only the predictions have.
    types: Vec<String>,
    /// For each predicted type, its index in `types`.
    labels: Vec<usize>,
    by_type: Vec<Counts>,
    /// The tokens that the gold puts in no span.
    outside: Counts,
    /// The gold spans that lie within a longer one.
    inner: Counts,
    by_sentence: Vec<Counts>,
}

/// The spans of a sentence, and the outermost of them as a tag for each token.
struct Labelling {
    spans: Vec<Span>,
    tags: Vec<Tag>,
}

impl<'a> Scorer<'a> {
    /// For predictions whose labels index `predicted_types`.
    pub fn new(corpus: &'a Corpus, predicted_types: &[String]) -> Self {
        let mut types = corpus.types().to_vec();
        let mut labels = vec![0; predicted_types.len()];
        if corpus.task() != Task::Segmentation {
            for (label, name) in labels.iter_mut().zip(predicted_types) {
                // Case is overlooked unless the predictions themselves tell two types apart by it.
                let alike = predicted_types.iter().filter(|other| other.eq_ignore_ascii_case(name));
                *label = index_of(&mut types, name, alike.count() == 1);
            }
        }
        let unreachable = corpus.unreachable().iter();
        let inner_gold = unreachable.clone().filter(|span| span.is_inner).count();
        let inner = Counts { gold: inner_gold, ..Counts::default() };
        let unreachable =
            Vec::from_iter(unreachable.map(|span| index_of(&mut types, &span.kind, false)));

        let mut by_type = vec![Counts::default(); types.len().max(1)];
        for label in unreachable {
            by_type[label].gold += 1;
        }
        types.resize(by_type.len(), String::new());
        Self {
            corpus,
            types,
            labels,
            by_type,
            outside: Counts::default(),
            inner,
            by_sentence: Vec::new(),
        }
    }

    /// Adds a sentence and the spans that were predicted for it, which may overlap. `misaligned` are
    /// those that start or end inside a token, by the tokens that they touch.
    pub fn add(
        &mut self,
        sentence: &Sentence,
        predicted: &[Span],
        misaligned: &[Span],
    ) -> Outcomes {
        let scheme = self.corpus.scheme().unwrap_or(Scheme::Bioes);
        let labelling = |spans: Vec<Span>| Labelling {
            tags: scheme.encode(&outermost(&spans), sentence.len()),
            spans,
        };
        let gold = labelling(self.corpus.all_spans(sentence));
        let predicted = labelling(self.relabel(predicted));
        self.count(sentence, gold, predicted, &self.relabel(misaligned))
    }

    /// Adds a sentence, and the same one of a corpus of predictions, whose tags need not be legal.
    pub(super) fn add_tags(
        &mut self,
        sentence: &Sentence,
        (predictions, prediction): (&Corpus, &Sentence),
        matching: Matching,
    ) {
        let labelling = |tags: Vec<Tag>, overlapping: &[Span]| {
            let mut spans = match (matching, self.corpus.scheme()) {
                (Matching::Strict, Some(scheme)) => scheme.strict_spans(&tags),
                _ => spans_of(tags.iter().copied()),
            };
            spans.extend(overlapping);
            spans.sort_by_key(Span::order);
            Labelling { spans, tags }
        };
        let relabel = |&tag: &Tag| match tag {
            Tag::OUTSIDE => tag,
            _ => Tag { label: self.labels[tag.label], ..tag },
        };
        let gold = labelling(tags_of(self.corpus, sentence), sentence.overlapping_spans());
        let tags = tags_of(predictions, prediction).iter().map(relabel).collect();
        let predicted = labelling(tags, &self.relabel(prediction.overlapping_spans()));
        self.count(sentence, gold, predicted, &[]);
    }

    fn relabel(&self, spans: &[Span]) -> Vec<Span> {
        spans.iter().map(|&span| Span { label: self.labels[span.label], ..span }).collect()
    }

    /// Counts spans and tokens. Whatever a partial label leaves open is left out.
    fn count(
        &mut self,
        sentence: &Sentence,
        gold: Labelling,
        predicted: Labelling,
        misaligned: &[Span],
    ) -> Outcomes {
        let gold_spans = GoldSpans::of(self.corpus, sentence, gold.spans);
        let outcomes = gold_spans.outcomes(&predicted.spans, misaligned);
        let mut total = Counts::default();

        let gold_outcomes = gold_spans.spans.iter().zip(&outcomes.gold);
        for ((span, &outcome), is_inner) in gold_outcomes.zip(are_inner(&gold_spans.spans)) {
            if outcome != Outcome::Undecided {
                let one = Counts { gold: 1, ..Counts::default() };
                self.by_type[span.label] += one;
                total += one;
                if is_inner {
                    self.inner +=
                        Counts { correct: usize::from(outcome == Outcome::Correct), ..one };
                }
            }
        }

        let predictions = predicted.spans.iter().zip(&outcomes.predicted);
        for (span, &outcome) in predictions.chain(misaligned.iter().zip(&outcomes.misaligned)) {
            if outcome != Outcome::Undecided {
                let correct = usize::from(outcome == Outcome::Correct);
                let one = Counts { predicted: 1, correct, ..Counts::default() };
                self.by_type[span.label] += one;
                total += one;
            }
        }

        let mut is_right: Vec<bool> =
            gold.tags.iter().zip(&predicted.tags).map(|(a, b)| a == b).collect();
        for span in misaligned {
            is_right[span.start..span.end].fill(false);
        }
        for i in (0..sentence.len()).filter(|&i| self.corpus.tag(sentence, i).is_some()) {
            let correct_tokens = usize::from(is_right[i]);
            let one = Counts { tokens: 1, correct_tokens, ..Counts::default() };
            match gold.tags[i] {
                Tag::OUTSIDE => self.outside += one,
                tag => self.by_type[tag.label] += one,
            }
            total += one;
        }

        self.by_sentence.push(total);
        outcomes
    }

    pub fn scores(&self) -> Scores {
        let mut all = self.outside;
        let mut types = BTreeMap::new();
        for (name, &counts) in self.types.iter().zip(&self.by_type) {
            all += counts;
            if counts.gold + counts.predicted > 0 {
                types.insert(name.clone(), counts.rates());
            }
        }
        let TypeScores { precision, recall, f1, accuracy, gold, predicted, correct } = all.rates();
        let task = self.corpus.task();
        let tokens = all.tokens;
        let inner = Some(self.inner.rates()).filter(|inner| inner.gold > 0);
        let inner = inner.map(|TypeScores { recall, gold, correct, .. }| InnerRecall {
            recall,
            gold,
            correct,
        });
        Scores {
            task,
            precision,
            recall,
            f1,
            accuracy,
            gold,
            predicted,
            correct,
            tokens,
            types,
            inner,
        }
    }

    /// What the bootstrap draws from.
    pub fn into_blocks(self) -> BlockCounts {
        BlockCounts::new(self.corpus, self.by_sentence)
    }
}

/// The index of `name` in `types`, to which it is added if it is new.
fn index_of(types: &mut Vec<String>, name: &str, in_any_case: bool) -> usize {
    match find_type(types, name) {
        Some(i) if in_any_case || types[i] == name => i,
        _ => {
            types.push(name.to_owned());
            types.len() - 1
        }
    }
}

/// The tag of each token. One that has no single tag is outside.
fn tags_of(corpus: &Corpus, sentence: &Sentence) -> Vec<Tag> {
    (0..sentence.len()).map(|i| corpus.tag(sentence, i).unwrap_or(Tag::OUTSIDE)).collect()
}

/// The scores of the spans that were found in each sentence, whose labels index `types`.
pub(crate) fn score_spans(corpus: &Corpus, types: &[String], found: &[Vec<Span>]) -> Scores {
    let mut scorer = Scorer::new(corpus, types);
    for (sentence, spans) in corpus.sentences().iter().zip(found) {
        scorer.add(sentence, spans, &[]);
    }
    scorer.scores()
}
