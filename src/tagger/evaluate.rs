//! A model against labelled sentences.

use std::ops::{ControlFlow, Range};

use super::Tagger;
use super::compare::{Comparison, WordBoundaries};
use super::review::{Judged, Review, by_falling_loss, without_scores};
use crate::Result;
use crate::corpus::Corpus;
use crate::eval::{
    Calibration, Confusion, Difference, ErrorAnalysis, ErrorCounts, Interval, Intervals, Outcomes,
    Sample, Scores,
};

const MISTAKES: usize = 50;

/// The tokens that each thread is given between two reports of progress.
const TOKENS_PER_REPORT: usize = 1 << 15;
const TOKENS_PER_REPORT_WITH_TRANSFORMER: usize = 1 << 11;

/// How well a model does on a corpus. [`Tagger::evaluate`] has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation<'a> {
    /// Precision, recall, F1 and accuracy.
    pub scores: Scores,
    /// The 95% confidence intervals of F1 and of accuracy.
    pub intervals: Intervals,
    /// Present for a model that segments and labels in one pass. [`scores`](Self::scores) are for
    /// the words that the corpus gives; this is for finding the words as well.
    pub raw_text: Option<RawTextScore>,
    /// The loss a token, at the model's temperature. It alone uses all that partial labels say.
    /// The tags of a type that the model lacks count as unknown.
    pub loss: f64,
    /// How well the scores of the predictions foretell whether they are right.
    pub calibration: Calibration,
    /// Which types are taken for which.
    pub confusion: Confusion,
    /// How many mistakes there are of each kind.
    pub errors: ErrorCounts,
    /// Of the sentences with a mistake, the 50 with the highest loss, worst first.
    pub mistakes: Vec<Review<'a>>,
    /// Messages for the user, such as about types that training never saw.
    pub warnings: Vec<String>,
    sample: Sample,
}

/// The score of segmenting and labelling running text, in [`Evaluation::raw_text`]. A word is
/// right if both its boundaries and its label are.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RawTextScore {
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// Its 95% confidence interval.
    pub f1_interval: Interval,
}

impl Evaluation<'_> {
    /// The 95% confidence interval of [`Scores::headline`].
    pub fn headline_interval(&self) -> Interval {
        self.intervals.headline(self.scores.task)
    }

    /// These scores less those of another model on the same data, with the intervals of a paired
    /// bootstrap. Each model may have read the data in its own way.
    ///
    /// # Errors
    ///
    /// If the two differ in their task, or in the text of their corpora.
    ///
    /// # Example
    ///
    /// ```no_run
    /// use bilstm_crf::{Corpus, ReadOptions, Tagger};
    ///
    /// let (new, old) = (Tagger::load("new.model")?, Tagger::load("old.model")?);
    /// let test = Corpus::read("test.conll", &new.model().test_options(ReadOptions::default()))?;
    /// let gain = new.evaluate(&test)?.difference_from(&old.evaluate(&test)?)?;
    /// if gain.intervals.f1.low > 0.0 {
    ///     println!("the new model is better, by {:+}", gain.intervals.f1);
    /// }
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn difference_from(&self, other: &Evaluation) -> Result<Difference> {
        self.sample.difference_from(&other.sample)
    }
}

/// What the model finds in each sentence of a corpus.
#[derive(Default)]
struct Found {
    comparisons: Vec<Comparison>,
    /// The same with the words hidden. Empty unless the model segments and labels in one pass.
    in_raw_text: Vec<Comparison>,
}

impl Tagger {
    /// Scores the model on a corpus, best read with
    /// [`Model::test_options`](crate::Model::test_options). A recall bonus is applied, and a
    /// dictionary is not.
    ///
    /// # Errors
    ///
    /// If the corpus is of another task, or lacks extra columns that the model needs.
    ///
    /// # Example
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// use bilstm_crf::{Config, Corpus, Outcome, ReadOptions, Tagger, Trainer};
    ///
    /// let read = |file: &str| Corpus::from_reader(file.as_bytes(), "notes", &ReadOptions::default());
    /// let train = read(&"Ada B-PER\nleft O\nOslo B-LOC\n\n".repeat(80))?;
    /// let mut config = Config::default();
    /// config.set("training.epochs", 10)?;
    /// let training = Trainer::new(config).fit(&train, None, |_| ControlFlow::Continue(()))?;
    /// let tagger = Tagger::new(training.model.expect("nothing interrupted it"))?;
    ///
    /// // Here Oslo is a person.
    /// let test = read("Ada B-PER\nleft O\nOslo B-PER\n")?;
    /// let evaluation = tagger.evaluate(&test)?;
    /// assert_eq!(evaluation.scores.f1, 0.5);
    /// assert_eq!(evaluation.errors.wrong_type, 1);
    /// assert_eq!(evaluation.confusion.types, ["LOC", "PER"]);
    /// assert_eq!(evaluation.confusion.counts[1], [1, 1, 0]);
    /// assert_eq!(evaluation.mistakes[0].gold_outcomes, [Outcome::Correct, Outcome::WrongType]);
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn evaluate<'a>(&'a self, corpus: &'a Corpus) -> Result<Evaluation<'a>> {
        let mut found = Found::default();
        self.find(corpus, &mut found)?;
        Ok(self.evaluation(corpus, &found))
    }

    /// As [`evaluate`](Self::evaluate), but it calls `progress` now and then with the share that is
    /// done, on the calling thread. If that breaks, there is no evaluation.
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn evaluate_with_progress<'a>(
        &'a self,
        corpus: &'a Corpus,
        mut progress: impl FnMut(f64) -> ControlFlow<()>,
    ) -> Result<Option<Evaluation<'a>>> {
        self.model().check_corpus(corpus)?;
        let all_tokens = corpus.token_count();
        let mut done_tokens = 0;
        let mut found = Found::default();
        for sentences in self.chunks(corpus) {
            let chunk = corpus.select(sentences);
            self.find(&chunk, &mut found)?;
            done_tokens += chunk.token_count();
            if progress(done_tokens as f64 / all_tokens as f64).is_break() {
                return Ok(None);
            }
        }
        Ok(Some(self.evaluation(corpus, &found)))
    }

    /// The precision-recall curve: the scores and the mistakes that each of these bonuses would
    /// give as [`Recall::all`](crate::Recall::all). The network runs only once.
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate) and for [`with_recall`](Self::with_recall).
    pub fn recall_curve(
        &self,
        corpus: &Corpus,
        bonuses: &[f32],
    ) -> Result<Vec<(Scores, ErrorCounts)>> {
        let mut curve = Vec::with_capacity(bonuses.len());
        for comparisons in self.compare_at_recalls(corpus, bonuses)? {
            let Judged { scorer, outcomes } = self.judge(corpus, &comparisons);
            curve.push((scorer.scores(), self.analyse(corpus, &comparisons, &outcomes).errors));
        }
        Ok(curve)
    }

    /// Runs of sentences that each take a moment. A transformer reads a sentence in the context of
    /// its document, so for one, a run has whole documents.
    fn chunks(&self, corpus: &Corpus) -> Vec<Range<usize>> {
        let has_transformer = self.model().spec.features.transformer.is_some();
        let per_thread =
            if has_transformer { TOKENS_PER_REPORT_WITH_TRANSFORMER } else { TOKENS_PER_REPORT };
        let enough = per_thread * self.threads.run(rayon::current_num_threads);

        let sentences = corpus.sentences();
        let mut chunks = Vec::new();
        let mut start = 0;
        let mut tokens = 0;
        for (i, sentence) in sentences.iter().enumerate() {
            tokens += sentence.len();
            let ends_chunk = match sentences.get(i + 1) {
                None => true,
                Some(next) if has_transformer && next.document() == sentence.document() => false,
                Some(_) => tokens >= enough,
            };
            if ends_chunk {
                chunks.push(start..i + 1);
                start = i + 1;
                tokens = 0;
            }
        }
        chunks
    }

    /// Adds the sentences of `corpus` to `found`.
    fn find(&self, corpus: &Corpus, found: &mut Found) -> Result<()> {
        let boundaries = WordBoundaries::for_task(corpus.task());
        found.comparisons.extend(self.compare_with_gold(corpus, boundaries)?);
        if self.model().tag_set().labels_words() {
            found.in_raw_text.extend(self.compare_with_gold(corpus, WordBoundaries::Hidden)?);
        }
        Ok(())
    }

    fn evaluation<'a>(&'a self, corpus: &'a Corpus, found: &Found) -> Evaluation<'a> {
        let model = self.model();
        let comparisons = &found.comparisons;
        let Judged { scorer, outcomes } = self.judge(corpus, comparisons);
        let scores = scorer.scores();
        let sample = scorer.into_sample();

        let analysis = self.analyse(corpus, comparisons, &outcomes);
        let total_loss = comparisons.iter().fold(0.0, |sum, comparison| sum + comparison.loss);

        let wrong = by_falling_loss(comparisons).into_iter().filter(|&i| outcomes[i].has_mistake());
        let review = |i: usize| self.review(corpus, i, &comparisons[i], &outcomes[i]);
        let mistakes = wrong.take(MISTAKES).map(review).collect();

        let warnings = [
            scores.warning().map(|warning| format!("{}: {warning}", corpus.name())),
            model.tag_set().unseen_warning(corpus),
            corpus.cut_warning(model.text_rules()),
        ];
        Evaluation {
            scores,
            intervals: self.threads.run(|| sample.intervals()),
            raw_text: self.raw_text_score(corpus, &found.in_raw_text),
            loss: total_loss / corpus.token_count().max(1) as f64,
            calibration: analysis.calibration,
            confusion: analysis.confusion,
            errors: analysis.errors,
            mistakes,
            warnings: warnings.into_iter().flatten().collect(),
            sample,
        }
    }

    fn analyse(
        &self,
        corpus: &Corpus,
        comparisons: &[Comparison],
        outcomes: &[Outcomes],
    ) -> ErrorAnalysis {
        let mut analysis = ErrorAnalysis::new(self.model().tag_set(), corpus);
        for (comparison, outcomes) in comparisons.iter().zip(outcomes) {
            let Comparison { gold, predicted, misaligned, .. } = comparison;
            analysis.add(&without_scores(gold), predicted, misaligned, outcomes);
        }
        analysis
    }

    fn raw_text_score(&self, corpus: &Corpus, comparisons: &[Comparison]) -> Option<RawTextScore> {
        if comparisons.is_empty() {
            return None;
        }
        let Judged { scorer, .. } = self.judge(corpus, comparisons);
        let f1 = scorer.scores().f1;
        let sample = scorer.into_sample();
        Some(RawTextScore { f1, f1_interval: self.threads.run(|| sample.intervals()).f1 })
    }
}
