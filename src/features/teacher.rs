//! A teacher's vectors for tokens out of context, which a student's token table starts from.

use ndarray::{Array1, Array2, ArrayView2, s};
use rustc_hash::FxHashSet;

use super::inputs::Features;
use super::pretrained::Pretrained;
use super::vocabulary::{UNKNOWN, key};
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
        let known = self.known_tokens().into_iter().filter(|token| student.can_occur(token));
        let others = known.filter(|token| forms.insert(key(&student.normal_form(token))));
        let others = others.take(student.settings.vectors.extra);

        let mut keys = Vec::new();
        let mut values = Vec::new();
        for token in tokens.iter().map(|&token| token.to_owned()).chain(others) {
            if let Some(vector) = self.vector(&token) {
                keys.push(token);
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
        Some(Pretrained { total: keys.len(), keys, rows })
    }

    /// The mean of the token's pieces in the transformer's table, or else its row in the token table.
    fn vector(&self, token: &str) -> Option<Array1<f32>> {
        if let Some(transformer) = &self.features.transformer {
            return transformer.table_vector(token);
        }
        let row = self.features.token_vocabulary()?.row(key(&self.features.normal_form(token)));
        let embedding = self.embedding?;
        (row != UNKNOWN).then(|| embedding.row(row as usize).to_owned())
    }

    fn known_tokens(&self) -> Vec<String> {
        let Some(transformer) = &self.features.transformer else {
            return self.features.tokens[1..].to_vec();
        };
        let ids = 0..transformer.encoder.shape.vocabulary as u32;
        ids.filter_map(|id| transformer.tokenizer.whole_token(id)).collect()
    }
}
