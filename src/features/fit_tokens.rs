//! Fills the token table's vocabulary, and finds the pretrained vector of each of its rows.

use ndarray::Array2;
use rustc_hash::{FxHashMap, FxHashSet};

use super::counts::Counts;
use super::inputs::Features;
use super::pretrained::{Pretrained, VectorCache, select};
use super::teacher::TeacherTable;
use super::vectors::VectorTable;
use super::vocabulary::{Key, key};
use crate::error::{Error, Result};
use crate::text::Tokenizer;
use crate::transformer::locate;

/// The pretrained values of the token table.
pub(crate) struct Vectors {
    pub values: Array2<f32>,
    /// Pairs of a row of the table and a row of `values`.
    pub rows: Vec<(usize, usize)>,
    /// How much of the data they cover, for the user.
    pub coverage: String,
}

pub(super) struct TokenSources<'a, 'teacher> {
    pub corpus_name: &'a str,
    pub counts: &'a Counts,
    pub spellings: &'a FxHashMap<Key, String>,
    /// How many of the most frequent tokens get a row even if they have no vector.
    pub frequent: usize,
    pub read_vectors: bool,
    pub cache: Option<&'a VectorCache<'a>>,
    pub teacher: Option<TeacherTable<'teacher>>,
}

impl Features {
    pub(super) fn fit_tokens(&mut self, sources: &TokenSources) -> Result<Option<Vectors>> {
        let ranked = sources.counts.ranked(1);
        let spellings: Vec<&str> = ranked.iter().map(|key| &*sources.spellings[key]).collect();
        let seen: Vec<String> = spellings.iter().map(|s| self.normal_form(s).into()).collect();
        let frequent = &seen[..sources.frequent];

        let pretrained = match (self.settings.has_vectors(), sources.teacher) {
            (true, _) if sources.read_vectors => Some(self.read_vectors(&seen, sources.cache)?),
            (true, _) => {
                self.add_beside_vectors(frequent);
                return Ok(None);
            }
            (false, Some(teacher)) => teacher.vectors_for(self, &spellings[..sources.frequent]),
            (false, None) => None,
        };
        if let Some(pretrained) = pretrained {
            return self.add_with_vectors(&seen, pretrained, sources).map(Some);
        }
        for form in frequent {
            self.add_token(form);
        }
        Ok(None)
    }

    fn add_token(&mut self, form: &str) {
        self.add_row(form, key(form));
    }

    fn add_row(&mut self, form: &str, key: Key) {
        if self.inputs[0].1.add(key) {
            self.tokens.push(form.into());
        }
    }

    /// Whether the model's tokenizer can give this token.
    pub(super) fn can_occur(&self, token: &str) -> bool {
        self.rules.tokenizer() == Tokenizer::Word || token.chars().count() == 1
    }

    /// For a trained table that started from vectors. A new row is random, so a token that is
    /// looked up under its lower-case form gets none, and a frozen table could never learn one.
    fn add_beside_vectors(&mut self, forms: &[String]) {
        if self.settings.vectors.frozen {
            return;
        }
        let vocabulary = &self.inputs[0].1;
        let is_new = |form: &&String| vocabulary.get(key(&form.to_lowercase())).is_none();
        let new: Vec<&String> = forms.iter().filter(is_new).collect();
        for form in new {
            self.add_token(form);
        }
    }

    /// `seen` are the normal forms of the text's tokens, the most frequent first.
    fn add_with_vectors(
        &mut self,
        seen: &[String],
        pretrained: Pretrained,
        sources: &TokenSources,
    ) -> Result<Vectors> {
        let Pretrained { keys, hashes, rows: mut values, total } = pretrained;
        let mut hashes = hashes.into_iter();
        let words = Vec::from_iter(keys.iter().map(|word| {
            let form = self.normal_form(word).into_owned();
            let hash = if word.is_empty() { hashes.next() } else { None };
            (hash.unwrap_or_else(|| key(&form)), form)
        }));
        // Where several words have one normal form, the first counts.
        let mut row_of_key = FxHashMap::default();
        for (row, (key, _)) in words.iter().enumerate() {
            row_of_key.entry(*key).or_insert(row);
        }
        let vector_row = |own: Key, form: &str| {
            row_of_key.get(&own).or_else(|| row_of_key.get(&key(&form.to_lowercase()))).copied()
        };

        // A frozen row with no vector could never be learnt.
        let learnable = if self.settings.vectors.frozen { 0 } else { sources.frequent };
        let mut covered_tokens = 0;
        let mut covered_text = 0;
        for (rank, form) in seen.iter().enumerate() {
            let has_vector = vector_row(key(form), form).is_some();
            if has_vector {
                covered_tokens += 1;
                covered_text += u64::from(sources.counts.get(key(form)));
            }
            if has_vector || rank < learnable {
                self.add_token(form);
            }
        }
        if covered_tokens == 0 && self.settings.has_vectors() {
            let message =
                format!("none of its {total} vectors is for a token of {}", sources.corpus_name);
            return Err(Error::data(&self.settings.vectors.path, None, message));
        }
        for (key, word) in &words {
            if self.can_occur(word) {
                self.add_row(word, *key);
            }
        }

        let mut rows = Vec::new();
        for (row, (form, &key)) in self.tokens.iter().zip(self.inputs[0].1.keys()).enumerate() {
            if let Some(from) = vector_row(key, form) {
                rows.push((row, from));
            }
        }
        let coverage = format!(
            "size {}; {covered_tokens} of {} distinct tokens have one ({:.1}% of the text), and {} \
             more are kept",
            values.ncols(),
            seen.len(),
            100.0 * covered_text as f64 / sources.counts.total() as f64,
            rows.len() - covered_tokens,
        );
        rescale(&mut values, self.settings.vectors.scale);
        Ok(Vectors { values, rows, coverage })
    }

    fn read_vectors(&self, seen: &[String], cache: Option<&VectorCache>) -> Result<Pretrained> {
        let keys_of = |form: &str| [key(form), key(&form.to_lowercase())];
        let is_in =
            |keys: &FxHashSet<Key>, word: &str| keys.contains(&key(&self.normal_form(word)));
        let wanted = FxHashSet::from_iter(seen.iter().flat_map(|form| keys_of(form)));
        let vectors = &self.settings.vectors;
        let path = locate(&vectors.path)?;
        let Some(cache) = cache else {
            return Pretrained::read(
                &path,
                vectors.size,
                |word| is_in(&wanted, word),
                vectors.extra,
            );
        };
        let table = cache.table(|corpus| {
            let mut all = wanted.clone();
            for sentence in corpus.sentences().iter().map(|sentence| self.respelled(sentence)) {
                all.extend(sentence.tokens().flat_map(|token| keys_of(&self.normal_form(token))));
            }
            VectorTable::read(&path, &|word| is_in(&all, word), vectors.extra)
        })?;
        Pretrained::cut(
            select(table, |word| is_in(&wanted, word), vectors.extra),
            &path,
            vectors.size,
        )
    }
}

/// Gives `values` this root mean square, unless it is 0.
fn rescale(values: &mut Array2<f32>, scale: f32) {
    let mean_square = values.fold(0.0, |sum, &x| sum + f64::from(x).powi(2)) / values.len() as f64;
    if scale > 0.0 && mean_square > 0.0 {
        *values *= scale / mean_square.sqrt() as f32;
    }
}
