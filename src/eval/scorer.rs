//! Counts matches, a sentence at a time.

use super::{Matching, Scores, TypeScores};
use crate::data::{Corpus, Scheme, Sentence, Span, Tag, TagSet, Task, find_type, spans_of};

#[derive(Clone, Copy, Default)]
struct Counts {
    gold: usize,
    predicted: usize,
    correct: usize,
    tokens: usize,
    correct_tokens: usize,
}

/// Scores predictions against the sentences of one corpus.
pub(crate) struct Scorer<'a> {
    corpus: &'a Corpus,
    /// The types of the corpus, then those that only the predictions have.
    types: Vec<String>,
    /// For each predicted type, its index in `types`.
    labels: Vec<usize>,
    by_type: Vec<Counts>,
    outside: Counts,
}

impl<'a> Scorer<'a> {
    /// For predictions whose labels index `predicted_types`.
    pub fn new(corpus: &'a Corpus, predicted_types: &[String]) -> Self {
        let mut types = corpus.types().to_vec();
        let mut index = |name: &String, in_any_case: bool| {
            let found = find_type(&types, name).filter(|&i| in_any_case || types[i] == *name);
            found.unwrap_or_else(|| {
                types.push(name.clone());
                types.len() - 1
            })
        };
        // Case is overlooked unless the predictions themselves tell two types apart by it.
        let alone = |name: &String| {
            predicted_types.iter().filter(|other| other.eq_ignore_ascii_case(name)).count() == 1
        };
        let labels = match corpus.task() {
            Task::Segmentation => vec![0; predicted_types.len()],
            _ => predicted_types.iter().map(|name| index(name, alone(name))).collect(),
        };
        let missed: Vec<_> = corpus.unreachable().iter().map(|name| index(name, false)).collect();
        types.resize(types.len().max(1), String::new());
        let mut by_type = vec![Counts::default(); types.len()];
        missed.into_iter().for_each(|label| by_type[label].gold += 1);
        Self { corpus, types, labels, by_type, outside: Counts::default() }
    }

    /// Adds a sentence of the corpus and the spans, in order, that were predicted for it.
    pub fn add(&mut self, sentence: &Sentence, predicted: &[Span]) {
        let gold = self.corpus.spans(sentence);
        let predicted: Vec<_> =
            predicted.iter().map(|&span| Span { label: self.labels[span.label], ..span }).collect();
        let scheme = self.corpus.scheme().unwrap_or(Scheme::Bioes);
        let tags = [&gold, &predicted].map(|spans| scheme.encode(spans, sentence.len()));
        self.count(sentence, [gold, predicted], tags);
    }

    /// Adds a sentence of the corpus and the tags, legal or not, that were predicted for it.
    pub(super) fn add_tags(&mut self, sentence: &Sentence, predicted: &[Tag], matching: Matching) {
        let gold =
            (0..sentence.len()).map(|i| self.corpus.tag(sentence, i).unwrap_or(Tag::OUTSIDE));
        let predicted = predicted.iter().map(|&tag| match tag {
            Tag::OUTSIDE => tag,
            _ => Tag { label: self.labels[tag.label], ..tag },
        });
        let tags: [Vec<Tag>; 2] = [gold.collect(), predicted.collect()];
        let spans = tags.each_ref().map(|tags| match (matching, self.corpus.scheme()) {
            (Matching::Strict, Some(scheme)) => scheme.strict_spans(tags),
            _ => spans_of(tags.iter().copied()),
        });
        self.count(sentence, spans, tags);
    }

    /// Counts gold and predicted spans and tags. Whatever a partial label leaves open is left out.
    fn count(&mut self, sentence: &Sentence, spans: [Vec<Span>; 2], tags: [Vec<Tag>; 2]) {
        let corpus = self.corpus;
        let settled = |span: &&Span| corpus.settles(sentence, span);
        let [gold, predicted] = spans;
        for span in gold.iter().filter(settled) {
            self.by_type[span.label].gold += 1;
        }
        for span in predicted.iter().filter(settled) {
            self.by_type[span.label].predicted += 1;
            self.by_type[span.label].correct += usize::from(gold.binary_search(span).is_ok());
        }
        for i in (0..sentence.len()).filter(|&i| corpus.tag(sentence, i).is_some()) {
            let counts = match tags[0][i] {
                Tag::OUTSIDE => &mut self.outside,
                tag => &mut self.by_type[tag.label],
            };
            counts.tokens += 1;
            counts.correct_tokens += usize::from(tags[0][i] == tags[1][i]);
        }
    }

    pub fn scores(&self) -> Scores {
        let all = self.by_type.iter().fold(self.outside, |sum, counts| Counts {
            gold: sum.gold + counts.gold,
            predicted: sum.predicted + counts.predicted,
            correct: sum.correct + counts.correct,
            tokens: sum.tokens + counts.tokens,
            correct_tokens: sum.correct_tokens + counts.correct_tokens,
        });
        let seen = self.types.iter().zip(&self.by_type).filter(|(_, c)| c.gold + c.predicted > 0);
        let types = seen.map(|(name, counts)| (name.clone(), counts.rates())).collect();
        let TypeScores { precision, recall, f1, accuracy, gold, predicted, correct } = all.rates();
        let (task, tokens) = (self.corpus.task(), all.tokens);
        Scores { task, precision, recall, f1, accuracy, gold, predicted, correct, tokens, types }
    }
}

impl Counts {
    fn rates(&self) -> TypeScores {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        let Self { gold, predicted, correct, tokens, correct_tokens } = *self;
        TypeScores {
            precision: share(correct, predicted),
            recall: share(correct, gold),
            f1: share(2 * correct, gold + predicted),
            accuracy: share(correct_tokens, tokens),
            gold,
            predicted,
            correct,
        }
    }
}

/// The scores of one path for each sentence of `corpus`.
pub(crate) fn score_paths(tags: &TagSet, corpus: &Corpus, paths: &[Vec<u32>]) -> Scores {
    let mut scorer = Scorer::new(corpus, tags.types());
    for (sentence, path) in corpus.sentences().iter().zip(paths) {
        scorer.add(sentence, &tags.spans(path));
    }
    scorer.scores()
}
