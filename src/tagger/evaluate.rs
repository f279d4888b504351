//! A model against labelled sentences.

use std::ops::ControlFlow;

use super::compare::{Comparison, WordBoundaries};
use super::review::{Judged, Review, by_falling_loss, without_scores};
use super::tagger::Tagger;
use crate::control::{Control, Event};
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::eval::{
    BlockCounts, Calibration, Confusion, Difference, ErrorAnalysis, ErrorCounts, Interval,
    Intervals, Outcomes, Scores,
};
use crate::message::Message;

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
    /// The share of the tokens that went to the [fallback](Tagger::with_fallback), if there is one.
    pub fallback_share: Option<f64>,
    /// Messages for the user, such as about types that training never saw.
    pub warnings: Vec<Message>,
    blocks: BlockCounts,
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
        self.blocks.difference_from(&other.blocks)
    }
}

/// What the model finds in each sentence of a corpus.
#[derive(Default)]
pub(crate) struct Predictions {
    comparisons: Vec<Comparison>,
    /// The same with the words hidden. Empty unless the model segments and labels in one pass.
    in_raw_text: Vec<Comparison>,
}

impl Tagger {
    /// Scores the tagger as it tags, with any rules, dictionary, recall bonus and minimum score, on a corpus
    /// that is best read with [`Model::test_options`](crate::Model::test_options). A type that was
    /// dropped in reading it is dropped from the predictions too.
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
        let predictions = self.predict(corpus, &mut Control(&mut |_| ControlFlow::Continue(())))?;
        Ok(self.evaluation(corpus, &predictions))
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
        let mut has_stopped = false;
        let mut on_event = |event: &Event| {
            let Event::Work(work) = event else { return ControlFlow::Continue(()) };
            let flow = progress(work.fraction);
            has_stopped = flow.is_break();
            flow
        };
        match self.predict(corpus, &mut Control(&mut on_event)) {
            Err(Error::Interrupted) if has_stopped => Ok(None),
            predictions => Ok(Some(self.evaluation(corpus, &predictions?))),
        }
    }

    /// The precision-recall curve: the scores and the mistakes that each of these bonuses would
    /// give as [`Recall::all`](crate::Recall::all). The network runs only once, and a fallback not at all.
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

    /// Runs the model on each sentence of a corpus.
    pub(crate) fn predict(&self, corpus: &Corpus, control: &mut Control) -> Result<Predictions> {
        self.model().check_corpus(corpus)?;
        let boundaries = WordBoundaries::for_task(corpus.task());
        let mut found = Predictions::default();
        self.for_each_part(corpus, self.reads_documents(), control, |part| {
            found.comparisons.extend(self.compare_with_gold(part, boundaries)?);
            if self.model().tag_set().labels_words() {
                found.in_raw_text.extend(self.compare_with_gold(part, WordBoundaries::Hidden)?);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Gives `work` the corpus in parts that each take a moment, and reports after each.
    pub(super) fn for_each_part(
        &self,
        corpus: &Corpus,
        keeps_documents_whole: bool,
        control: &mut Control,
        mut work: impl FnMut(&Corpus) -> Result<()>,
    ) -> Result<()> {
        let per_thread = match self.reads_documents() {
            true => TOKENS_PER_REPORT_WITH_TRANSFORMER,
            false => TOKENS_PER_REPORT,
        };
        let enough = per_thread * self.threads.run(rayon::current_num_threads);

        let (sentences, all_tokens) = (corpus.sentences(), corpus.token_count());
        let (mut start, mut tokens, mut done_tokens) = (0, 0, 0);
        for (i, sentence) in sentences.iter().enumerate() {
            tokens += sentence.len();
            let ends_part = sentences.get(i + 1).is_none_or(|next| {
                let is_within = keeps_documents_whole && next.document() == sentence.document();
                tokens - done_tokens >= enough && !is_within
            });
            if ends_part {
                work(&corpus.select(start..i + 1))?;
                (start, done_tokens) = (i + 1, tokens);
                control.work("scoring", done_tokens as u64, all_tokens as u64)?;
            }
        }
        Ok(())
    }

    pub(crate) fn evaluation<'a>(
        &'a self,
        corpus: &'a Corpus,
        found: &Predictions,
    ) -> Evaluation<'a> {
        let model = self.model();
        let comparisons = &found.comparisons;
        let Judged { scorer, outcomes } = self.judge(corpus, comparisons);
        let scores = scorer.scores();
        let blocks = scorer.into_blocks();

        let analysis = self.analyse(corpus, comparisons, &outcomes);
        let total_loss = comparisons.iter().fold(0.0, |sum, comparison| sum + comparison.loss);

        let wrong = by_falling_loss(comparisons).into_iter().filter(|&i| outcomes[i].has_mistake());
        let review = |i: usize| self.review(corpus, i, &comparisons[i], &outcomes[i]);
        let mistakes = wrong.take(MISTAKES).map(review).collect();

        let sent =
            comparisons.iter().zip(corpus.sentences()).filter(|(own, _)| own.is_from_fallback);
        let sent: usize = sent.map(|(_, sentence)| sentence.len()).sum();
        let tokens = corpus.token_count().max(1) as f64;
        let warnings = [
            scores.warning().map(|warning| format!("{}: {warning}", corpus.name())),
            self.matcher.set.unseen_warning(corpus),
            corpus.cut_warning(model.text_rules()),
            (model.levels() > 1 && corpus.first_overlap().is_none()).then(|| {
                let name = corpus.name();
                format!(
                    "{name}: no spans overlap in it, so the model's inner entities count as wrong"
                )
            }),
        ];
        Evaluation {
            scores,
            intervals: self.threads.run(|| blocks.intervals()),
            raw_text: self.raw_text_score(corpus, &found.in_raw_text),
            loss: total_loss / tokens,
            calibration: analysis.calibration,
            confusion: analysis.confusion,
            errors: analysis.errors,
            mistakes,
            fallback_share: self.fallback.as_ref().map(|_| sent as f64 / tokens),
            warnings: warnings.into_iter().flatten().map(Message::from).collect(),
            blocks,
        }
    }

    fn analyse(
        &self,
        corpus: &Corpus,
        comparisons: &[Comparison],
        outcomes: &[Outcomes],
    ) -> ErrorAnalysis {
        let mut analysis = ErrorAnalysis::new(&self.matcher.set, corpus);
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
        let blocks = scorer.into_blocks();
        Some(RawTextScore { f1, f1_interval: self.threads.run(|| blocks.intervals()).f1 })
    }
}
