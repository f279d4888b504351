//! The labelled sentences of a run, cut into the tokens that the model will see.

use std::borrow::Cow;
use std::path::Path;

use super::setup::Setup;
use crate::config::Config;
use crate::corpus::Corpus;
use crate::text::Tokenizer;

pub(crate) struct TrainingData<'a> {
    /// As it was read.
    pub given: &'a Corpus,
    /// The same sentences in the model's own tokens.
    pub own: Cow<'a, Corpus>,
    /// Whether it came in words that raw text does not show, and so a new model learns it by
    /// character or by syllable.
    pub splits_words: bool,
    /// With no labelled sentences, some of the raw text, which shows how text is written.
    pub raw_sample: Option<Corpus>,
}

impl<'a> TrainingData<'a> {
    pub fn new(setup: &Setup, config: &Config, given: &'a Corpus) -> Self {
        let is_new = setup.predecessor().is_none();
        let by_character = || !stays_by_word(config) && given.is_learnt_by_character();
        let by_syllable = || {
            config.is_robust()
                && config.tokenizer() != Some(Tokenizer::Char)
                && given.has_joined_syllables()
        };
        Self::cut(setup, given, is_new && (by_character() || by_syllable()))
    }

    pub fn cut(setup: &Setup, given: &'a Corpus, splits_words: bool) -> Self {
        let own = match setup.predecessor() {
            Some(model) => given.split_like(model.text_rules()),
            None if splits_words && given.has_joined_syllables() => Cow::Owned(given.by_syllable()),
            None if splits_words => Cow::Owned(given.by_character()),
            None => Cow::Borrowed(given),
        };
        Self { given, own, splits_words, raw_sample: None }
    }

    /// The numbers of all its sentences.
    pub fn all(&self) -> Vec<usize> {
        (0..self.own.sentences().len()).collect()
    }

    /// These sentences, in the model's own tokens.
    pub fn select(&self, sentences: &[usize]) -> Cow<'_, Corpus> {
        if sentences == self.all() {
            return Cow::Borrowed(&self.own);
        }
        Cow::Owned(self.own.select(sentences.iter().copied()))
    }
}

/// Whether the settings need the data's own words, in whatever script.
fn stays_by_word(config: &Config) -> bool {
    let settings = config.settings();
    // A transformer's table, which is a folder, has vectors of characters.
    let has_word_vectors = Path::new(&settings.vectors.path).is_file();
    let reads_columns = settings.sparse.columns || settings.columns.sizes.iter().any(|&n| n > 0);
    match config.tokenizer() {
        Some(tokenizer) => tokenizer == Tokenizer::Word || reads_columns,
        None => !settings.automatic || has_word_vectors || reads_columns,
    }
}
