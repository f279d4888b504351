//! The public [`Tagger`], and its settings.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::dictionary_file;
use super::fallback::Fallback;
use super::input::check_min_score;
use super::matcher::{Matcher, tag_set_with};
use super::prepared::PreparedModel;
use super::recall::{Recall, bonus_by_tag};
use super::selection::Selection;
use crate::device::Device;
use crate::error::Result;
use crate::io::text::Lines;
use crate::message::Message;
use crate::model::{Entry, Model, Rule};
use crate::redaction::Redactor;
use crate::tags::TagSet;
use crate::threads::Threads;

/// Tags text with a model. It never changes, so threads may share it, and cloning it is cheap.
///
/// The result for a document does not depend on the threads, or on what else is tagged with it. On
/// a GPU that holds but for rounding, as the size of a batch picks the kernel of its products.
///
/// # Example
///
/// ```
/// # use bilstm_crf::{Config, Corpus, ReadOptions, Trainer};
/// # let pairs = vec![(["Ada", "left", "Oslo"], ["B-PER", "O", "B-LOC"]); 80];
/// # let corpus = Corpus::from_pairs(pairs, &ReadOptions::default())?;
/// # let mut config = Config::default();
/// # config.set("training.epochs", 8)?;
/// # let model = Trainer::new(config).train(&corpus, None)?;
/// use bilstm_crf::{Input, Tagger};
///
/// let tagger = Tagger::new(model)?; // or Tagger::load("news.model")?
/// for entity in tagger.tag("Ada left Oslo")?.entities {
///     println!("{} is {} with probability {:.2}", entity.text, entity.label, entity.score);
/// }
///
/// let known = Input::from("Ada left Oslo").pin(9..13, "PER");
/// assert_eq!(tagger.tag(known)?.masked(), "[PER] left [PER]");
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone)]
pub struct Tagger {
    pub(super) prepared: Arc<PreparedModel>,
    /// The one that was prepared, with any rules that have been added since.
    model: Model,
    /// Whether its last rule is from [`with_dictionary`](Self::with_dictionary).
    has_own_dictionary: bool,
    pub(super) matcher: Arc<Matcher>,
    /// What the best path gains for each token with each tag.
    pub(super) recall_bonus: Option<Arc<[f32]>>,
    pub(super) selection: Selection,
    /// The one that `selection` gives.
    pub(super) redactor: Arc<Redactor>,
    pub(super) fallback: Option<Fallback>,
    pub(super) interrupt: Option<Arc<AtomicBool>>,
    pub(super) threads: Threads,
}

impl Tagger {
    /// A tagger that runs on the CPU.
    ///
    /// # Errors
    ///
    /// If one of the model's rules is not valid, which only a damaged file can cause.
    pub fn new(model: Model) -> Result<Self> {
        Self::on(model, Device::Cpu)
    }

    /// A tagger whose network runs on `device`. Paths and scores are always found on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), or if the device, or a library that it needs, is missing.
    pub fn on(model: Model, device: Device) -> Result<Self> {
        let selection = Selection::default();
        Ok(Self {
            matcher: matcher_of(&model, tag_set_with(model.tag_set(), model.rules())?)?,
            redactor: Arc::new(selection.redactor(&model)),
            prepared: Arc::new(PreparedModel::new(model.clone(), device)?),
            model,
            has_own_dictionary: false,
            recall_bonus: None,
            selection,
            fallback: None,
            interrupt: None,
            threads: Threads::default(),
        })
    }

    /// A tagger on the CPU for the model in this file.
    ///
    /// # Errors
    ///
    /// As for [`Model::load`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Model::load(path)?)
    }

    /// Works on so many threads of its own, and not on rayon's current pool.
    ///
    /// # Errors
    ///
    /// If the count is 0 or above 1,024, or the threads cannot be started.
    pub fn with_threads(self, count: usize) -> Result<Self> {
        Ok(Self { threads: Threads::new(count)?, ..self })
    }

    /// Adds dictionaries and patterns to its [`model`](Self::model), which can then be saved with
    /// them. For entities, they may have labels that the model lacks. [`Rule`] has an example.
    ///
    /// # Errors
    ///
    /// If a pattern is not valid or too large, or an entry is empty or contradicts another of its
    /// dictionary.
    pub fn with_rules(self, rules: impl IntoIterator<Item = Rule>) -> Result<Self> {
        let rules = self.model.rules().iter().cloned().chain(rules).collect();
        let model = Model { rules, ..self.model };
        let matcher = matcher_of(&model, tag_set_with(model.tag_set(), model.rules())?)?;
        Ok(Self { model, matcher, has_own_dictionary: false, ..self })
    }

    /// Reads what would be a file called `name`, with a phrase, its label and any weight on each
    /// line, for [`with_rules`](Self::with_rules).
    ///
    /// # Errors
    ///
    /// If it cannot be read, or a line is ambiguous.
    pub fn read_dictionary(
        &self,
        reader: impl Read + Send,
        name: &str,
        encoding: Option<&str>,
    ) -> Result<Rule> {
        dictionary_file::read(Lines::new(reader, name, encoding)?, name, &self.matcher.set, true)
    }

    /// Applies these entries to all that it tags, beside the rules that the model came with, and in
    /// place of any earlier dictionary of its own. Matches are leftmost and longest, on token
    /// boundaries, and never within a pinned span.
    ///
    /// # Errors
    ///
    /// If an entry is empty, has a label that the model lacks, or contradicts another.
    pub fn with_dictionary(self, entries: impl IntoIterator<Item = Entry>) -> Result<Self> {
        self.with_own_dictionary(Rule::dictionary("entries", entries))
    }

    /// As [`with_dictionary`](Self::with_dictionary), from what would be a file called `name`,
    /// with a phrase, its label and any weight on each line.
    ///
    /// # Errors
    ///
    /// As for that, with the line; or if the file cannot be read.
    pub fn with_dictionary_file(
        self,
        reader: impl Read + Send,
        name: &str,
        encoding: Option<&str>,
    ) -> Result<Self> {
        let lines = Lines::new(reader, name, encoding)?;
        let dictionary = dictionary_file::read(lines, name, &self.matcher.set, false)?;
        self.with_own_dictionary(dictionary)
    }

    fn with_own_dictionary(self, dictionary: Rule) -> Result<Self> {
        let rules = self.model.rules();
        let stored = &rules[..rules.len() - usize::from(self.has_own_dictionary)];
        let rules = stored.iter().cloned().chain([dictionary]).collect();
        let model = Model { rules, ..self.model };
        let matcher = matcher_of(&model, self.matcher.set.clone())?;
        Ok(Self { model, matcher, has_own_dictionary: true, ..self })
    }

    /// Chooses the best path with a bonus for entities, in place of any earlier one.
    /// Scores, marginals and n-best readings stay those of the model. It also multiplies by
    /// `exp(bonus)` the probabilities by which tokens are hidden.
    ///
    /// # Errors
    ///
    /// If the model finds no entities, lacks a type that is named, or a bonus is beyond ±1,000.
    pub fn with_recall(self, recall: &Recall) -> Result<Self> {
        let bonuses = recall.by_type(self.model.tag_set())?;
        let by_tag = bonus_by_tag(&bonuses, self.model.tag_set(), self.model.temperature());
        let recall_bonus = Some(by_tag.into());
        let selection = Selection { bonuses: Some(bonuses.into()), ..self.selection.clone() };
        Ok(Self { recall_bonus, ..self.with_selection(selection) })
    }

    /// Drops the entities whose score is lower from all that it finds, in evaluation too. They are
    /// still hidden.
    ///
    /// # Errors
    ///
    /// If it is not from 0 to 1.
    pub fn with_min_score(self, min_score: f64) -> Result<Self> {
        check_min_score(min_score)?;
        Ok(Self { selection: Selection { min_score, ..self.selection }, ..self })
    }

    /// Gives and hides only the entities of these types. `EMAIL`, `PHONE` and `ID` stand for what is
    /// hidden by its shape.
    ///
    /// # Errors
    ///
    /// If there are none, one is unknown, or the model finds no entities.
    pub fn with_labels(self, labels: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let selection = self.selection.with_labels(labels, &self.matcher.set)?;
        Ok(self.with_selection(selection))
    }

    /// Hides so much that at most this share of the entities is not wholly hidden, on text like the
    /// model's dev set. The default is 0.02. [`Tagged::masked`](crate::Tagged::masked) has an example.
    ///
    /// # Errors
    ///
    /// If it is not between 0 and 1.
    pub fn with_leak_rate(self, leak_rate: f64) -> Result<Self> {
        let selection = self.selection.with_leak_rate(leak_rate)?;
        Ok(self.with_selection(selection))
    }

    fn with_selection(self, selection: Selection) -> Self {
        Self { redactor: Arc::new(selection.redactor(&self.model)), selection, ..self }
    }

    /// What the user must be told if its leak rate is not promised, or is only an estimate.
    pub fn leak_warning(&self) -> Option<Message> {
        self.redactor.thresholds.promise.warning(self.selection.leak_rate)
    }

    /// Gives the sentences that it is least sure of to a `slow` model, such as its teacher: about this
    /// `share` of the tokens of text like its own, and more of unfamiliar text. A sentence goes if its
    /// entropy a token is above a threshold, so a result never depends on what is tagged with it.
    ///
    /// The slow model is given this tagger's tokens, pins and rules, and finds only its types.
    ///
    /// # Errors
    ///
    /// If the share is not from 0 to 1, this model has no figures from held-out text, or the slow one
    /// has another task or tokenizer, or lacks one of its types.
    ///
    /// # Example
    ///
    /// ```no_run
    /// use bilstm_crf::{Model, Tagger};
    ///
    /// let tagger = Tagger::load("fast.model")?.with_fallback(Model::load("slow.model")?, 0.1)?;
    /// let tagged = tagger.tag("Ada left Oslo.")?;
    /// println!("{} of {} tokens were sent", tagged.fallback_tokens, tagged.token_count);
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn with_fallback(self, slow: Model, share: f64) -> Result<Self> {
        let fallback = Some(Fallback::new(&self.model, slow, share, self.prepared.device)?);
        Ok(Self { fallback, ..self })
    }

    /// Once `flag` is set, its work stops within a batch, and gives an error for what is left.
    #[must_use]
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Some(flag), ..self }
    }

    /// The model that it runs, with its rules and any dictionary.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The model's [types](Model::types), and then the labels that only its rules have.
    pub fn types(&self) -> &[String] {
        self.matcher.set.types()
    }
}

fn matcher_of(model: &Model, set: TagSet) -> Result<Arc<Matcher>> {
    Matcher::new(model.rules(), model.text_rules(), set).map(Arc::new)
}

impl fmt::Debug for Tagger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tagger").field("model", self.model()).finish_non_exhaustive()
    }
}
