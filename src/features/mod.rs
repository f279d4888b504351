//! From sentences to the ids of a batch.

pub(crate) mod batch;
mod fit;
mod gazetteer;
mod pretrained;
mod source;
mod spelling;
#[cfg(test)]
mod tests;
pub(crate) mod vectors;
mod vocabulary;

use rustc_hash::FxHashMap;

pub(crate) use fit::Fitted;
pub(crate) use gazetteer::Gazetteer;
pub(crate) use source::Source;
pub(crate) use vocabulary::{UNKNOWN, Vocabulary, key};

use crate::config::Settings;
use crate::config::settings::CharacterKind;
use crate::data::Sentence;
use crate::math::Packing;
use crate::nn::Lookup;
use crate::text::TextRules;
pub(crate) use batch::{Batch, Words};

/// All that a model knows about text.
#[derive(Clone, Debug)]
pub(crate) struct Features {
    pub settings: Settings,
    pub rules: TextRules,
    pub gazetteers: Vec<Gazetteer>,
    /// How many extra columns a sentence must have.
    pub columns: usize,
    /// The string of each row of the token table.
    pub tokens: Vec<String>,
    /// In the order of `Architecture::all_tables`.
    pub inputs: Vec<(Source, Vocabulary)>,
}

impl Features {
    /// With nothing in its vocabularies yet.
    pub fn new(
        settings: Settings,
        rules: TextRules,
        gazetteers: Vec<Gazetteer>,
        columns: usize,
    ) -> Self {
        let s = &settings;
        let dense = s.tokens.size > 0 || s.has_vectors();
        let sparse = s.sparse.context || s.sparse.spelling || s.sparse.columns && columns > 0;
        let sources = [
            (Source::Tokens, dense),
            (Source::Bigrams, s.bigrams.size > 0),
            (Source::Capitals, s.capitals.size > 0),
        ]
        .into_iter()
        // A classic CRF has its gazetteers among its sparse features alone.
        .chain((0..gazetteers.len()).map(|i| (Source::Gazetteer(i), dense || !sparse)))
        .chain(s.columns.sizes.iter().enumerate().map(|(c, &size)| (Source::Column(c), size > 0)))
        .chain([
            (Source::Characters, s.characters.kind != CharacterKind::None),
            (Source::Sparse, sparse),
        ]);
        let inputs =
            sources.filter(|&(_, on)| on).map(|(source, _)| (source, Vocabulary::default()));
        let (inputs, tokens) = (inputs.collect(), vec![vocabulary::UNKNOWN_TOKEN.into()]);
        Self { settings, rules, gazetteers, columns, tokens, inputs }
    }

    /// The batch of these sentences, with no gold tags.
    pub fn batch(&self, sentences: &[&Sentence]) -> Batch {
        let packing = Packing::new(sentences.iter().map(|sentence| sentence.len()));
        let ranked: Vec<_> = packing.order().iter().map(|&i| sentences[i]).collect();
        let tokens: Vec<_> = ranked.iter().map(|sentence| self.token_keys(sentence)).collect();
        let (mut words, mut keys) = (None, Vec::new());
        let lookups = self.inputs.iter().map(|(source, vocabulary)| {
            if *source == Source::Characters {
                let (found, characters) = self.words(&packing, &ranked, vocabulary);
                words = Some(found);
                return characters;
            }
            let slots = self.slots(*source);
            let mut ids = vec![UNKNOWN; packing.rows() * slots];
            for (rank, sentence) in ranked.iter().enumerate() {
                keys.clear();
                self.keys(*source, sentence, &tokens[rank], &mut keys);
                for (t, row) in packing.rows_of(rank).enumerate() {
                    for slot in 0..slots {
                        let found = vocabulary.get(keys[t * slots + slot]);
                        let lower = || self.in_lower_case(*source, vocabulary, sentence.token(t));
                        ids[row * slots + slot] = found.or_else(lower).unwrap_or(UNKNOWN);
                    }
                }
            }
            Lookup::new(ids)
        });
        let lookups = lookups.collect();
        Batch { packing, lookups, words, ..Batch::default() }
    }

    /// Pretrained vectors are often in lower case only.
    fn in_lower_case(&self, source: Source, vocabulary: &Vocabulary, token: &str) -> Option<u32> {
        let applies = source == Source::Tokens && self.settings.has_vectors();
        applies.then(|| vocabulary.get(key(&self.normal_form(token).to_lowercase())))?
    }

    /// The distinct tokens of a batch, and the ids of their characters.
    fn words(
        &self,
        packing: &Packing,
        ranked: &[&Sentence],
        vocabulary: &Vocabulary,
    ) -> (Words, Lookup) {
        let (mut numbers, mut words) = (FxHashMap::default(), Vec::new());
        let mut of_tokens = vec![0; packing.rows()];
        for (rank, sentence) in ranked.iter().enumerate() {
            for (row, token) in packing.rows_of(rank).zip(sentence.tokens()) {
                of_tokens[row] = *numbers.entry(token).or_insert_with(|| {
                    words.push(self.character_keys(token));
                    words.len() as u32 - 1
                });
            }
        }
        let packing = Packing::new(words.iter().map(Vec::len));
        let (mut ranks, mut ids) = (vec![0; words.len()], vec![UNKNOWN; packing.rows()]);
        for (rank, &word) in packing.order().iter().enumerate() {
            ranks[word] = rank as u32;
            packing
                .rows_of(rank)
                .zip(&words[word])
                .for_each(|(row, &key)| ids[row] = vocabulary.row(key));
        }
        of_tokens.iter_mut().for_each(|word| *word = ranks[*word as usize]);
        (Words { packing, of_tokens: Lookup::new(of_tokens) }, Lookup::new(ids))
    }
}
