//! What a run decides before any work. A checkpoint holds it, so a resumed run decides nothing anew.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::data::TrainingData;
use super::rehearsal::unmarked_types;
use super::setup::Setup;
use crate::config::Config;
use crate::corpus::Corpus;
use crate::error::Result;
use crate::model::Model;
use crate::text::TextRules;
use crate::transformer::TokenizerReading;

/// A dev set may have this share of its tokens in sentences that training has too, as new text would.
const USUAL_REPEATS: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Whether the data comes in words, and is learnt by character or by syllable.
    pub splits_words: bool,
    pub rules: TextRules,
    /// The numbers of the labelled sentences that the first model does not see, sorted.
    pub held_out: Vec<usize>,
    /// The numbers of the dev sentences that are not scored, as they are trained on. Sorted.
    pub repeated_in_dev: Vec<usize>,
    /// The types of the model to start from that the data never marks, and that are to be kept.
    pub unmarked: Vec<String>,
    /// The checksum of the weights of the teacher, or of the model to start from.
    pub predecessor: Option<u32>,
    /// What the stored labels of that model are known by.
    pub labels_key: String,
    /// Whether raw text is rid of the sentences that give a score, and can give one itself.
    pub screens_raw_text: bool,
    /// Whether a type that a file never marks may be unknown there.
    pub opens_unmarked_types: bool,
    /// That of a transformer, which is read from its folder again when the run is resumed.
    pub tokenizer_reading: TokenizerReading,
}

impl Plan {
    /// For training on these `sentences` of `data`, with the settings that the user gave.
    pub fn new(
        setup: &Setup,
        config: &Config,
        data: &TrainingData,
        sentences: &[usize],
        dev: Option<&Corpus>,
    ) -> Result<Self> {
        let own = data.select(sentences);
        let predecessor = setup.predecessor().map(Model::weights_checksum);
        let mut plan = Self {
            splits_words: data.splits_words,
            rules: fit_rules(setup, config, data.raw_sample.as_ref().unwrap_or(&own)),
            held_out: Vec::new(),
            repeated_in_dev: dev.map_or_else(Vec::new, |dev| repeated_in_dev(dev, data.given)),
            unmarked: Vec::new(),
            predecessor,
            labels_key: predecessor.map(|checksum| format!("{checksum:08x}")).unwrap_or_default(),
            screens_raw_text: true,
            opens_unmarked_types: true,
            tokenizer_reading: TokenizerReading::Intended,
        };

        let mut settings = config.settings().training;
        if let Some(old) = &setup.init {
            settings = config.inheriting(old.config())?.settings().training;
            plan.unmarked = unmarked_types(old, &own, settings.unmarked, setup)?;
        }
        // A teacher may have learnt every labelled sentence, so its student is scored on raw text.
        let scores_raw_text = setup.teacher.is_some() && !setup.unlabelled.is_empty();
        if plan.scored_part(dev).is_none() && !scores_raw_text && !setup.is_split {
            let drawn = own.hold_out(settings.hold_out, settings.seed);
            plan.held_out = drawn.into_iter().map(|place| sentences[place]).collect();
        }
        Ok(plan)
    }

    /// Whether a teacher, or the model to start from, labels text before training.
    pub fn has_labelling(&self, setup: &Setup) -> bool {
        let rehearses = !self.unmarked.is_empty() || !setup.unlabelled.is_empty();
        setup.teacher.is_some() || setup.init.is_some() && rehearses
    }

    /// What is left of `dev` to give a score, if anything is.
    pub fn scored_part<'a>(&self, dev: Option<&'a Corpus>) -> Option<Cow<'a, Corpus>> {
        if self.repeated_in_dev.is_empty() {
            return dev.map(Cow::Borrowed);
        }
        let scored = others(0..dev?.sentences().len(), &self.repeated_in_dev);
        (!scored.is_empty()).then_some(Cow::Owned(dev?.select(scored)))
    }
}

/// The `numbers` that are not among the `sorted` ones.
pub(crate) fn others(numbers: impl IntoIterator<Item = usize>, sorted: &[usize]) -> Vec<usize> {
    numbers.into_iter().filter(|number| sorted.binary_search(number).is_err()).collect()
}

pub(crate) fn fit_rules(setup: &Setup, config: &Config, own: &Corpus) -> TextRules {
    match (&setup.init, &setup.teacher) {
        (Some(old), _) => old.text_rules().grown(own),
        (_, Some(teacher)) if config.is_robust() => teacher.text_rules().for_student(own),
        (_, Some(teacher)) => teacher.text_rules().clone(),
        _ if config.is_robust() => TextRules::fit(own, config.tokenizer()),
        _ => TextRules::fit_literal(own, config.tokenizer()),
    }
}

/// None if few sentences of `dev` are in `train`; all if few are not, as those could pick no epoch.
fn repeated_in_dev(dev: &Corpus, train: &Corpus) -> Vec<usize> {
    let repeated = dev.sentences_also_in(train);
    let tokens: usize = repeated.iter().map(|&i| dev.sentences()[i].len()).sum();
    match tokens as f64 / dev.token_count() as f64 {
        share if share <= USUAL_REPEATS => Vec::new(),
        share if share >= 1.0 - USUAL_REPEATS => (0..dev.sentences().len()).collect(),
        _ => repeated,
    }
}
