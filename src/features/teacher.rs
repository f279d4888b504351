//! A teacher's vectors for tokens out of context, which a student's token table starts from.

use ndarray::{Array1, Array2, ArrayView2, s};
use rustc_hash::FxHashSet;

use super::inputs::Features;
use super::pretrained::Pretrained;
use super::vocabulary::{Key, UNKNOWN, Vocabulary, key};
use crate::math::principal_components;

#[derive(Clone, Copy)]
pub(crate) struct TeacherTable<'a> {
    pub features: &'a Features,
    /// The weights of its token table, if it has one. They serve if it has no transformer.
    pub embedding: Option<ArrayView2<'a, f32>>,
}

impl TeacherTable<'_> {
    /// The vectors of `tokens`, and of `vectors.extra` others that the teacher knows, cut to the
    /// student's size by principal components. `None` if the teacher has none.
    pub(super) fn vectors_for(&self, student: &Features, tokens: &[&str]) -> Option<Pretrained> {
        let mut forms: FxHashSet<_> = tokens.iter().map(|t| key(&student.normal_form(t))).collect();
        let known = self.known_tokens().into_iter().filter(|(token, _)| student.can_occur(token));
        let others = known.filter(|(token, hash)| {
            forms.insert(hash.unwrap_or_else(|| key(&student.normal_form(token))))
        });
        let others = others.take(student.settings.vectors.extra);

        let (mut keys, mut hashes, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (token, hash) in tokens.iter().map(|&token| (token.to_owned(), None)).chain(others) {
            if let Some(vector) = self.vector(&token, hash) {
                keys.push(token);
                hashes.extend(hash);
                values.extend(vector);
            }
        }
        let own_size = values.len().checked_div(keys.len())?;
        let own = Array2::from_shape_vec((keys.len(), own_size), values).expect("a row a key");

        let size = student.settings.tokens.size;
        let rows = if size < own_size {
            principal_components(own, size)
        } else {
            let mut padded = Array2::zeros((keys.len(), size));
            padded.slice_mut(s![.., ..own_size]).assign(&own);
            padded
        };
        Some(Pretrained { total: keys.len(), keys, hashes, rows })
    }

    /// The mean of the token's pieces in the transformer's table, or else its row in the token table.
    fn vector(&self, token: &str, hash: Option<Key>) -> Option<Array1<f32>> {
        if let Some(transformer) = &self.features.transformer {
            return transformer.table_vector(token);
        }
        let hash = hash.unwrap_or_else(|| key(&self.features.normal_form(token)));
        let row = self.features.token_vocabulary()?.row(hash);
        let embedding = self.embedding?;
        (row != UNKNOWN).then(|| embedding.row(row as usize).to_owned())
    }

    /// Each has its spelling, or else is empty and has its hash.
    fn known_tokens(&self) -> Vec<(String, Option<Key>)> {
        let Some(transformer) = &self.features.transformer else {
            let keys = self.features.token_vocabulary().map_or(&[][..], Vocabulary::keys);
            let tokens = self.features.tokens.iter().zip(keys).skip(1);
            return tokens
                .map(|(token, &key)| (token.clone(), token.is_empty().then_some(key)))
                .collect();
        };
        let ids = 0..transformer.encoder.shape.vocabulary as u32;
        ids.filter_map(|id| Some((transformer.tokenizer.whole_token(id)?, None))).collect()
    }
}
