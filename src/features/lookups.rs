//! From sentences to the rows that they look up in each table.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::batch::{Batch, Words};
use super::inputs::Features;
use super::source::Source;
use super::vocabulary::{Key, UNKNOWN, Vocabulary, key};
use crate::corpus::Sentence;
use crate::math::Packing;
use crate::nn::Lookup;

impl Features {
    /// The batch of these sentences, with no gold tags and no vectors from a transformer.
    pub fn batch(&self, sentences: &[&Sentence]) -> Batch {
        let packing = Packing::new(sentences.iter().map(|sentence| sentence.len()));
        let ranked: Vec<_> =
            packing.order().iter().map(|&i| self.respelled(sentences[i])).collect();
        let token_keys: Vec<_> = ranked.iter().map(|sentence| self.token_keys(sentence)).collect();

        let mut batch = Batch { packing, ..Batch::default() };
        for (source, vocabulary) in &self.inputs {
            let ids = if *source == Source::Characters {
                let (words, ids) = self.spell_words(vocabulary, &batch.packing, &ranked);
                batch.words = Some(words);
                ids
            } else {
                self.ids(*source, vocabulary, &batch.packing, &ranked, &token_keys)
            };
            batch.lookups.push(Lookup::new(ids));
        }
        batch
    }

    /// For each packed row, the id in each slot of `source`.
    fn ids(
        &self,
        source: Source,
        vocabulary: &Vocabulary,
        packing: &Packing,
        ranked: &[Cow<Sentence>],
        token_keys: &[Vec<Key>],
    ) -> Vec<u32> {
        // Pretrained vectors are often in lower case only.
        let tries_lower_case = source == Source::Tokens && self.settings.has_vectors();
        let slots = self.slots(source);
        let mut ids = vec![UNKNOWN; packing.rows() * slots];
        let mut keys = Vec::new();
        for (rank, sentence) in ranked.iter().enumerate() {
            keys.clear();
            self.keys(source, sentence, &token_keys[rank], &mut keys);
            for (t, row) in packing.rows_of(rank).enumerate() {
                for slot in 0..slots {
                    let mut id = vocabulary.get(keys[t * slots + slot]);
                    if id.is_none() && tries_lower_case {
                        id = vocabulary
                            .get(key(&self.normal_form(sentence.token(t)).to_lowercase()));
                    }
                    ids[row * slots + slot] = id.unwrap_or(UNKNOWN);
                }
            }
        }
        ids
    }

    /// The distinct tokens of a batch, and the ids of their characters.
    fn spell_words(
        &self,
        vocabulary: &Vocabulary,
        packing: &Packing,
        ranked: &[Cow<Sentence>],
    ) -> (Words, Vec<u32>) {
        let mut numbers = FxHashMap::default();
        let mut words = Vec::new();
        let mut word_of_row = vec![0; packing.rows()];
        for (rank, sentence) in ranked.iter().enumerate() {
            for (row, token) in packing.rows_of(rank).zip(sentence.tokens()) {
                word_of_row[row] = *numbers.entry(token).or_insert_with(|| {
                    words.push(self.character_keys(token));
                    words.len() - 1
                });
            }
        }

        let packing = Packing::new(words.iter().map(Vec::len));
        let mut rank_of_word = vec![0; words.len()];
        let mut ids = vec![UNKNOWN; packing.rows()];
        for (rank, &word) in packing.order().iter().enumerate() {
            rank_of_word[word] = rank as u32;
            for (row, &key) in packing.rows_of(rank).zip(&words[word]) {
                ids[row] = vocabulary.row(key);
            }
        }
        let of_tokens = Lookup::new(word_of_row.iter().map(|&word| rank_of_word[word]).collect());
        (Words { packing, of_tokens }, ids)
    }
}
