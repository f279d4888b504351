//! Fills the vocabularies from training data and pretrained vectors.

use std::path::Path;

use ndarray::Array2;
use rustc_hash::{FxHashMap, FxHashSet};

use super::vocabulary::{Counts, Key};
use super::{Features, Source, key};
use crate::config::Settings;
use crate::data::{Corpus, Sentence, Tokenizer};
use crate::features::pretrained::Pretrained;
use crate::{Error, Result};

/// What training needs to know about the tables.
#[derive(Default)]
pub(crate) struct Fitted {
    /// By input and row: how often training replaces it by the unknown one.
    pub unknown_rates: Vec<Vec<f32>>,
    pub vectors: Option<Vectors>,
}

/// The pretrained values of the token table.
pub(crate) struct Vectors {
    pub values: Array2<f32>,
    /// Pairs of a row of the table and a row of `values`.
    pub rows: Vec<(usize, usize)>,
    /// How much of the data they cover, for the user.
    pub coverage: String,
}

impl Features {
    /// Adds what `corpus` has often enough, and with `read_vectors` the words of the vectors. Rows
    /// that exist keep their numbers.
    pub fn fit(&mut self, corpus: &Corpus, read_vectors: bool) -> Result<Fitted> {
        let mut fitted = Fitted::default();
        for i in 0..self.inputs.len() {
            let (source, settings) = (self.inputs[i].0, &self.settings);
            let min_count = match source {
                Source::Tokens => settings.tokens.min_count,
                Source::Bigrams => settings.bigrams.min_count,
                Source::Sparse => settings.sparse.min_count,
                // So that the unknown character is trained too.
                Source::Characters => 2,
                _ => 1,
            };
            let (mut counts, mut keys) = (Counts::default(), Vec::new());
            for sentence in corpus.sentences() {
                self.keys(source, sentence, &self.token_keys(sentence), &mut keys);
                // Two tokens read the bigram between them, and it counts once.
                let is_new =
                    |&(i, _): &(usize, _)| source != Source::Bigrams || i == 0 || i % 2 == 1;
                keys.drain(..).enumerate().filter(is_new).for_each(|(_, key)| counts.add(key));
            }
            if source == Source::Tokens {
                fitted.vectors = self.fit_tokens(corpus, &counts, min_count, read_vectors)?;
            } else {
                counts.ranked(min_count).into_iter().for_each(|key| _ = self.inputs[i].1.add(key));
            }
            let keys = self.inputs[i].1.keys().iter();
            let rates = keys.map(|&key| self.unknown_rate(source, counts.get(key)) as f32);
            fitted.unknown_rates.push(rates.collect());
        }
        Ok(fitted)
    }

    /// A rare feature gives its tag away in training, but new text seldom has it. So the rarer it
    /// is, the more often it is hidden.
    fn unknown_rate(&self, source: Source, count: u32) -> f64 {
        let Settings { tokens, bigrams, sparse, .. } = &self.settings;
        let (least, c) = match source {
            Source::Tokens if count == 1 => {
                (tokens.unknown_rate.max(tokens.rare_unknown_rate), tokens.unknown_count)
            }
            Source::Tokens => (tokens.unknown_rate, tokens.unknown_count),
            Source::Bigrams => (bigrams.unknown_rate, bigrams.unknown_count),
            Source::Sparse => (sparse.unknown_rate, sparse.unknown_count),
            _ => (0.0, 0.0),
        };
        least.max(c / (c + f64::from(count.max(1))))
    }

    fn fit_tokens(
        &mut self,
        corpus: &Corpus,
        counts: &Counts,
        min_count: u32,
        read_vectors: bool,
    ) -> Result<Option<Vectors>> {
        let mut forms = FxHashMap::<Key, String>::default();
        for token in corpus.sentences().iter().flat_map(Sentence::tokens) {
            let form = self.normal_form(token);
            forms.entry(key(&form)).or_insert_with(|| form.into_owned());
        }
        let seen: Vec<&str> = counts.ranked(1).iter().map(|key| forms[key].as_str()).collect();
        let pretrained =
            (read_vectors && self.settings.has_vectors()).then(|| self.read_vectors(&seen));
        let pretrained = pretrained.transpose()?;

        // Where several words of the file have one normal form, the first counts.
        let words = pretrained.iter().flat_map(|pretrained| &pretrained.keys);
        let words: Vec<String> = words.map(|word| self.normal_form(word).into_owned()).collect();
        let sources: FxHashMap<&str, usize> =
            words.iter().enumerate().rev().map(|(i, word)| (word.as_str(), i)).collect();
        let source =
            |form: &str| sources.get(form).or_else(|| sources.get(&*form.to_lowercase())).copied();

        // A frozen row with no vector could never be learnt.
        let learnable = !(pretrained.is_some() && self.settings.vectors.frozen);
        let is_kept =
            |form: &&str| source(form).is_some() || learnable && counts.get(key(form)) >= min_count;
        let can_occur =
            |word: &&str| self.rules.tokenizer() == Tokenizer::Word || word.chars().count() == 1;
        for form in seen
            .iter()
            .copied()
            .filter(is_kept)
            .chain(words.iter().map(String::as_str).filter(can_occur))
        {
            if self.inputs[0].1.add(key(form)) {
                self.tokens.push(form.into());
            }
        }

        let Some(Pretrained { rows: mut values, total, .. }) = pretrained else {
            return Ok(None);
        };
        let covered: Vec<_> = seen.iter().filter(|form| source(form).is_some()).collect();
        if covered.is_empty() {
            let message =
                format!("none of its {total} vectors is for a token of {}", corpus.name());
            return Err(Error::Data {
                file: self.settings.vectors.path.clone(),
                line: None,
                message,
            });
        }
        let rows =
            self.tokens.iter().enumerate().filter_map(|(row, form)| Some((row, source(form)?)));
        let rows: Vec<_> = rows.collect();
        let occurrences: f64 = covered.iter().map(|form| f64::from(counts.get(key(form)))).sum();
        let coverage = format!(
            "size {}; {} of {} distinct tokens have one ({:.1}% of the text), and {} more are kept",
            values.ncols(),
            covered.len(),
            seen.len(),
            100.0 * occurrences / corpus.token_count() as f64,
            rows.len() - covered.len(),
        );
        let mean_square =
            values.fold(0.0, |sum, &x| sum + f64::from(x).powi(2)) / values.len() as f64;
        if self.settings.vectors.scale > 0.0 && mean_square > 0.0 {
            values *= self.settings.vectors.scale / mean_square.sqrt() as f32;
        }
        Ok(Some(Vectors { values, rows, coverage }))
    }

    fn read_vectors(&self, seen: &[&str]) -> Result<Pretrained> {
        let wanted: FxHashSet<Key> =
            seen.iter().flat_map(|form| [key(form), key(&form.to_lowercase())]).collect();
        let is_wanted = |word: &str| wanted.contains(&key(&self.normal_form(word)));
        let vectors = &self.settings.vectors;
        Pretrained::read(Path::new(&vectors.path), vectors.size, is_wanted, vectors.extra)
    }
}
