//! The transformer alone, for comparing it with other implementations and for timing it.

use ndarray::{Array2, Axis, s};

use super::encoder::LayerRunner;
use super::model::Transformer;
use super::pretrained_tokenizer::TokenizerReading;
use crate::config::settings::{self, Precision};
use crate::corpus::Sentence;
use crate::error::{Error, Result};
use crate::threads::Threads;

/// Not part of the stable API. It runs on rayon's current pool.
pub struct TransformerProbe(Transformer);

impl TransformerProbe {
    /// Reads a folder or a cached model, for the mean of these layers, counted from 1.
    pub fn open(path: &str, first_layer: usize, last_layer: usize, int8: bool) -> Result<Self> {
        let settings = settings::Transformer {
            path: path.into(),
            first_layer,
            last_layer,
            precision: if int8 { Precision::Int8 } else { Precision::F32 },
            context: false,
        };
        Transformer::open(&settings, false, TokenizerReading::Intended).map(Self)
    }

    /// The ids of each token's pieces.
    pub fn pieces(&self, tokens: &[String]) -> Vec<Vec<u32>> {
        tokens.iter().map(|token| self.0.tokenizer.pieces(token).ids).collect()
    }

    /// A row for each id of one window, which must have its special pieces already.
    pub fn hidden_states(&self, ids: &[u32]) -> Result<Array2<f32>> {
        let shape = &self.0.encoder.shape;
        let fits = (1..=shape.positions).contains(&ids.len());
        if !fits || ids.iter().any(|&id| id as usize >= shape.vocabulary) {
            let message =
                format!("expected 1 to {} ids below {}", shape.positions, shape.vocabulary);
            return Err(Error::input(message));
        }
        let lengths = [ids.len()];
        self.0.encoder.mean_of_layers(self.0.embeddings.forward(ids, &lengths), &lengths)
    }

    /// For each sentence, read alone, a row for each token.
    pub fn vectors(&self, sentences: &[Vec<String>]) -> Result<Vec<Array2<f32>>> {
        let sentences: Vec<Sentence> = sentences.iter().map(Sentence::from_tokens).collect();
        let mut all = Array2::zeros((0, self.0.size()));
        let take = |rows: Array2<f32>| {
            all.append(Axis(0), rows.view()).expect("the rows have one size");
            Ok(())
        };
        let documents = Vec::from_iter(0..sentences.len());
        let threads = Threads::default();
        self.0.encode(&Vec::from_iter(&sentences), &documents, None, &threads, take)?;

        let mut vectors = Vec::with_capacity(sentences.len());
        let mut start = 0;
        for sentence in &sentences {
            vectors.push(all.slice(s![start..start + sentence.len(), ..]).to_owned());
            start += sentence.len();
        }
        Ok(vectors)
    }
}
