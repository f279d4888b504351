//! The corpora of a run, cut into the tokens that the model will see.

use std::borrow::Cow;
use std::path::Path;

use crate::corpus::Corpus;
use crate::features::TokenVectors;
use crate::text::Tokenizer;
use crate::{Config, Model};

pub(super) struct Prepared<'a> {
    /// The training data as it was read.
    pub given: &'a Corpus,
    /// The same sentences, by character if they came in words of a script with no spaces.
    pub train: Cow<'a, Corpus>,
    /// A transformer's vectors for `train`, once they are known. Every part of it shares them.
    pub vectors: Option<TokenVectors>,
}

impl<'a> Prepared<'a> {
    pub fn new(given: &'a Corpus, config: &Config, predecessor: Option<&Model>) -> Self {
        let train = match predecessor {
            Some(model) => given.split_like(model.text_rules()),
            None if !stays_by_word(config) && given.is_learnt_by_character() => {
                Cow::Owned(given.by_character())
            }
            None => Cow::Borrowed(given),
        };
        Self { given, train, vectors: None }
    }

    pub fn as_given(given: &'a Corpus) -> Self {
        Self { given, train: Cow::Borrowed(given), vectors: None }
    }

    /// These sentences of `train`.
    pub fn select(&self, sentences: &[usize]) -> Cow<'_, Corpus> {
        if sentences.len() == self.train.sentences().len() {
            return Cow::Borrowed(&self.train);
        }
        Cow::Owned(self.train.select(sentences.iter().copied()))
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

/// The numbers of the sentences that a run trains on, and of those that it holds out.
pub(super) struct Split {
    pub kept: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Split {
    /// `corpus` holds the sentences with these `numbers`.
    pub fn new(corpus: &Corpus, numbers: &[usize], share: f64, seed: u64) -> Self {
        let drawn = if share > 0.0 { corpus.hold_out_indices(share, seed) } else { Vec::new() };
        let mut split = Self { kept: Vec::new(), held_out: Vec::new() };
        for (place, &number) in numbers.iter().enumerate() {
            match drawn.binary_search(&place) {
                Ok(_) => split.held_out.push(number),
                Err(_) => split.kept.push(number),
            }
        }
        split
    }
}
