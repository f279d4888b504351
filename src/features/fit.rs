//! Fills the vocabularies from the training text.

use super::counts::{FeatureCounts, VisitText};
use super::fit_tokens::{TokenSources, Vectors};
use super::inputs::Features;
use super::pretrained::VectorCache;
use super::source::Source;
use super::teacher::TeacherTable;
use crate::config::Settings;
use crate::corpus::Corpus;
use crate::error::Result;

/// With unlabelled text, the token table takes at most so many of the most frequent tokens.
const MAX_TOKENS: usize = 100_000;
/// The same for each other table.
const MAX_FEATURES: usize = 500_000;

/// What the vocabularies are filled from, beside the labelled corpus.
#[derive(Clone, Copy, Default)]
pub(crate) struct FitSources<'a> {
    /// Whether to read the vectors that the settings name. A trained model has them already.
    pub read_vectors: bool,
    /// Where they are kept, if other models will need them too.
    pub cache: Option<&'a VectorCache<'a>>,
    /// It is read once, in bounded memory, and counts as the corpus does.
    pub unlabelled: Option<VisitText<'a>>,
    /// What the token table starts from, if the settings name no vectors.
    pub teacher: Option<TeacherTable<'a>>,
}

/// What training needs to know about the tables.
#[derive(Default)]
pub(crate) struct Fitted {
    /// Word dropout, by input and row: how often training replaces the row by the unknown one.
    pub word_dropout: Vec<Vec<f32>>,
    pub vectors: Option<Vectors>,
}

impl Features {
    /// Adds what `corpus` and the other sources have often enough. Rows that exist keep their numbers.
    pub fn fit(&mut self, corpus: &Corpus, sources: FitSources) -> Result<Fitted> {
        if self.settings.text.fold {
            for gazetteer in &mut self.gazetteers {
                gazetteer.respell(&self.rules);
            }
        }
        let FeatureCounts { by_input, spellings } =
            FeatureCounts::of(self, corpus, sources.unlabelled)?;
        let mut fitted = Fitted::default();
        for (i, counts) in by_input.iter().enumerate() {
            let source = self.inputs[i].0;
            let mut frequent = counts.ranked(self.min_count(source));
            if sources.unlabelled.is_some() {
                frequent.truncate(if source == Source::Tokens { MAX_TOKENS } else { MAX_FEATURES });
            }
            if source == Source::Tokens {
                fitted.vectors = self.fit_tokens(&TokenSources {
                    corpus_name: corpus.name(),
                    counts,
                    spellings: &spellings,
                    frequent: frequent.len(),
                    read_vectors: sources.read_vectors,
                    cache: sources.cache,
                    teacher: sources.teacher,
                })?;
            } else {
                for key in frequent {
                    self.inputs[i].1.add(key);
                }
            }
            let keys = self.inputs[i].1.keys().iter();
            let rates = keys.map(|&key| self.word_dropout(source, counts.get(key)) as f32);
            fitted.word_dropout.push(rates.collect());
        }
        Ok(fitted)
    }

    fn min_count(&self, source: Source) -> u32 {
        match source {
            Source::Tokens => self.settings.tokens.min_count,
            Source::Bigrams => self.settings.bigrams.min_count,
            Source::Sparse => self.settings.sparse.min_count,
            // So that the unknown character is trained too.
            Source::Characters => 2,
            _ => 1,
        }
    }

    /// A rare feature gives its tag away in training, but new text seldom has it. So one that is
    /// seen n times is dropped at a rate of at least c / (c + n).
    fn word_dropout(&self, source: Source, count: u32) -> f64 {
        let Settings { tokens, bigrams, sparse, .. } = &self.settings;
        let (least, c) = match source {
            Source::Tokens if count == 1 => {
                (tokens.word_dropout.max(tokens.rare_word_dropout), tokens.word_dropout_count)
            }
            Source::Tokens => (tokens.word_dropout, tokens.word_dropout_count),
            Source::Bigrams => (bigrams.word_dropout, bigrams.word_dropout_count),
            Source::Sparse => (sparse.word_dropout, sparse.word_dropout_count),
            _ => (0.0, 0.0),
        };
        least.max(c / (c + f64::from(count.max(1))))
    }
}
