//! A model against labelled sentences.

use super::compare::{Comparison as Compared, WordBoundaries};
use super::decode::Scored;
use super::output::entities_in;
use super::{Calibration, Confusion, Entity, Tagger};
use crate::Result;
use crate::data::{Corpus, Span};
use crate::eval::{Scorer, Scores};

const MISTAKES: usize = 50;

/// How well a model does on a corpus.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation<'a> {
    /// Precision, recall, F1 and accuracy.
    pub scores: Scores,
    /// The loss a token, at the model's temperature. It alone uses all that partial labels say.
    /// The tags of a type that the model lacks count as unknown.
    pub loss: f64,
    /// How well the scores of the predictions foretell whether they are right.
    pub calibration: Calibration,
    /// Which types are taken for which.
    pub confusion: Confusion,
    /// Of the sentences with a mistake, the 50 with the highest loss, worst first.
    pub mistakes: Vec<Review<'a>>,
    /// Messages for the user, such as about types that training never saw.
    pub warnings: Vec<String>,
}

/// A labelled sentence beside what the model makes of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Review<'a> {
    /// Its place in [`Corpus::sentences`].
    pub index: usize,
    /// The line of the file where it starts.
    pub line: usize,
    /// Its text, which the offsets of the spans refer to.
    pub text: &'a str,
    /// Minus the log probability of its gold tags, in nats, at the model's temperature.
    pub loss: f64,
    /// Its gold spans, each with the probability that the model gives it.
    pub gold: Vec<Entity<'a>>,
    /// The spans of the best path.
    pub predicted: Vec<Entity<'a>>,
}

impl Tagger {
    /// Scores the model on a corpus, best read with [`Model::test_options`](crate::Model::test_options). A
    /// dictionary is not applied.
    ///
    /// # Errors
    ///
    /// If the corpus is of another task, or lacks extra columns that the model needs.
    pub fn evaluate<'a>(&'a self, corpus: &'a Corpus) -> Result<Evaluation<'a>> {
        let set = self.model().tag_set();
        let compared = self.compare(corpus)?;
        let mut types = set.types().to_vec();
        let joint = |(label, name): (Option<usize>, &String)| {
            label.unwrap_or_else(|| {
                types.push(name.clone());
                types.len() - 1
            })
        };
        let labels: Vec<usize> =
            set.labels_of(corpus).into_iter().zip(corpus.types()).map(joint).collect();

        let mut scorer = Scorer::new(corpus, set.types());
        let (mut calibration, mut confusion) = (Calibration::default(), Confusion::new(types));
        let mut mistakes = Vec::new();
        for (index, (sentence, both)) in corpus.sentences().iter().zip(&compared).enumerate() {
            scorer.add(sentence, &both.predicted.iter().map(|&(span, _)| span).collect::<Vec<_>>());
            let is_settled = |(span, _): &&Scored| corpus.settles(sentence, span);
            let mut has_mistake = false;
            for (span, score) in both.predicted.iter().filter(is_settled) {
                let gold = label_at(&both.gold, span).map(|label| labels[label]);
                calibration.add(*score, gold == Some(span.label));
                confusion.add(gold, Some(span.label));
                has_mistake |= gold != Some(span.label);
            }
            for (span, _) in both.gold.iter().filter(is_settled) {
                if label_at(&both.predicted, span).is_none() {
                    confusion.add(Some(labels[span.label]), None);
                    has_mistake = true;
                }
            }
            mistakes.extend(has_mistake.then_some(index));
        }
        Ok(Evaluation {
            scores: scorer.scores(),
            loss: compared.iter().map(|both| both.loss).sum::<f64>()
                / corpus.token_count().max(1) as f64,
            calibration,
            confusion,
            mistakes: self.worst_first(corpus, &compared, mistakes).take(MISTAKES).collect(),
            warnings: set.unseen_warning(corpus).into_iter().collect(),
        })
    }

    /// Every sentence of a corpus, from the one whose gold tags the model finds least likely.
    /// Labelling mistakes gather at the top.
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate).
    pub fn rank_by_loss<'a>(&'a self, corpus: &'a Corpus) -> Result<Vec<Review<'a>>> {
        let compared = self.compare(corpus)?;
        Ok(self.worst_first(corpus, &compared, (0..compared.len()).collect()).collect())
    }

    fn worst_first<'a>(
        &'a self,
        corpus: &'a Corpus,
        compared: &[Compared],
        mut indices: Vec<usize>,
    ) -> impl Iterator<Item = Review<'a>> {
        indices.sort_by(|&a, &b| compared[b].loss.total_cmp(&compared[a].loss));
        indices.into_iter().map(move |index| {
            let (sentence, both) = (&corpus.sentences()[index], &compared[index]);
            let text = sentence.text();
            let gold = entities_in(sentence, &both.gold, corpus.types());
            let predicted = entities_in(sentence, &both.predicted, self.model().types());
            Review { index, line: sentence.line(), text, loss: both.loss, gold, predicted }
        })
    }

    fn compare(&self, corpus: &Corpus) -> Result<Vec<Compared>> {
        self.compare_with_gold(corpus, WordBoundaries::for_task(corpus.task()))
    }
}

/// The label of the span among `spans` that has the same tokens as `other`.
fn label_at(spans: &[Scored], other: &Span) -> Option<usize> {
    let found =
        spans.binary_search_by_key(&(other.start, other.end), |(span, _)| (span.start, span.end));
    found.ok().map(|i| spans[i].0.label)
}
