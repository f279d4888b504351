//! A model against labelled sentences.

use ndarray::{Array2, ArrayViewMut2};

use super::decode::{Scored, best_path, scored_spans};
use super::network::{Network, Piece};
use super::output::Locator;
use super::passage::Passage;
use super::{Calibration, Confusion, Entity, Tagger};
use crate::Result;
use crate::crf::{Emissions, Workspace};
use crate::data::{Corpus, Gold, Span};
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

/// A sentence or a piece of one, with gold spans labelled by the types of the corpus.
#[derive(Default)]
struct Compared {
    loss: f64,
    gold: Vec<Scored>,
    predicted: Vec<Scored>,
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
            let (text, passage) = (sentence.text(), Passage::of(sentence.clone()));
            let entities = |spans: &[Scored], types| {
                let mut locator = Locator::new(text);
                spans.iter().map(|&span| locator.entity(&passage, span, types)).collect()
            };
            let gold = entities(&both.gold, corpus.types());
            let predicted = entities(&both.predicted, self.model().tag_set().types());
            Review { index, line: sentence.line(), text, loss: both.loss, gold, predicted }
        })
    }

    fn compare(&self, corpus: &Corpus) -> Result<Vec<Compared>> {
        let (set, sentences) = (self.model().tag_set(), corpus.sentences());
        self.model().check_corpus(corpus)?;
        let (encoder, labels) = (set.encoder(corpus), set.labels_of(corpus));
        let gold: Vec<_> = sentences.iter().map(|s| (encoder.gold(s), corpus.spans(s))).collect();
        let passages: Vec<Passage> = sentences.iter().cloned().map(Passage::of).collect();
        let passages: Vec<&Passage> = passages.iter().collect();
        let pieces =
            self.network.read(&passages, &self.threads, |piece, emissions, workspace| {
                compare(&self.network, piece, emissions, &gold[piece.index], &labels, workspace)
            })?;
        let join = |pieces: Vec<Result<Compared>>| {
            pieces.into_iter().try_fold(Compared::default(), |mut whole, piece| {
                let piece = piece?;
                whole.loss += piece.loss;
                whole.gold.extend(piece.gold);
                whole.predicted.extend(piece.predicted);
                Ok(whole)
            })
        };
        pieces.into_iter().map(join).collect()
    }
}

/// The label of the span among `spans` that has the same tokens as `other`.
fn label_at(spans: &[Scored], other: &Span) -> Option<usize> {
    let found =
        spans.binary_search_by_key(&(other.start, other.end), |(span, _)| (span.start, span.end));
    found.ok().map(|i| spans[i].0.label)
}

/// `labels` gives the model's type, if it has one, for each type of the corpus.
fn compare(
    network: &Network,
    piece: &Piece,
    mut emissions: ArrayViewMut2<f32>,
    (tags, spans): &(Gold, Vec<Span>),
    labels: &[Option<usize>],
    workspace: &mut Workspace<f32>,
) -> Result<Compared> {
    let (first, end) = (piece.tokens.start, piece.tokens.end);
    let (best, _) = best_path(network, piece, &mut emissions, 0, workspace)?;

    let mut allowed = Array2::from_elem(emissions.dim(), f32::NEG_INFINITY);
    for (row, t) in piece.tokens.clone().enumerate() {
        // A cut in a very long sentence may fall within a gold span, so the tokens at it are free.
        if (t == first && t > 0) || (t + 1 == end && end < tags.len()) {
            allowed.row_mut(row).assign(&emissions.row(row));
        }
        tags.allowed(t).for_each(|id| allowed[[row, id as usize]] = emissions[[row, id as usize]]);
    }
    let log_z_of_gold = network.tempered.log_z(Emissions::new(allowed.view()), workspace);

    let posterior = network.tempered.posterior(Emissions::new(emissions.view()), workspace);
    let score = |&span: &Span| {
        let probability = labels[span.label].filter(|_| span.end <= end).map_or(0.0, |label| {
            let local = Span { start: span.start - first, end: span.end - first, label };
            network.span_tags.probability(network.model.tag_set(), &posterior, local)
        });
        (span, probability)
    };
    let own = spans[spans.partition_point(|span| span.start < first)..].iter();
    Ok(Compared {
        loss: (posterior.log_z() - log_z_of_gold).max(0.0),
        gold: own.take_while(|span| span.start < end).map(score).collect(),
        predicted: scored_spans(network, piece, &posterior, &best.tags),
    })
}
