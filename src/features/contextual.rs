//! The transformer as an input: a vector for each token, which depends on the text around it.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::Array2;

use super::inputs::Features;
use super::token_vectors::{MAX_BYTES_IN_MEMORY, TokenVectors, VectorStore};
use crate::config::Config;
use crate::control::Control;
use crate::corpus::Sentence;
use crate::error::Result;
use crate::threads::Threads;
use crate::transformer::{LayerRunner, Transformer};

/// What its progress is called.
pub(crate) const ENCODING: &str = "running the transformer";

impl Features {
    /// Takes the transformer that the settings name, and records in `config` the layers that were picked.
    pub fn share_transformer(
        &mut self,
        transformer: Arc<Transformer>,
        config: &mut Config,
    ) -> Result<()> {
        config.set("transformer.first_layer", transformer.layers().start())?;
        config.set("transformer.last_layer", transformer.layers().end())?;
        self.settings.transformer = config.settings().transformer;
        self.transformer = Some(transformer);
        Ok(())
    }

    /// The width of `Batch::dense`.
    pub fn dense_size(&self) -> usize {
        self.transformer.as_ref().map_or(0, |transformer| transformer.size())
    }

    /// Runs the transformer, if there is one. Neighbours with
    /// equal `documents` are each other's context. With no `runner` the CPU is used.
    pub fn encode(
        &self,
        sentences: &[&Sentence],
        documents: &[usize],
        runner: Option<&dyn LayerRunner>,
        threads: &Threads,
        control: &mut Control,
    ) -> Result<TokenVectors> {
        let Some(transformer) = &self.transformer else {
            return Ok(TokenVectors::default());
        };
        let respelled: Vec<Cow<Sentence>> =
            sentences.iter().map(|sentence| self.respelled(sentence)).collect();
        let sentences: Vec<&Sentence> = respelled.iter().map(Cow::as_ref).collect();
        let lengths = sentences.iter().map(|sentence| sentence.len());
        let total = lengths.clone().sum();

        let mut store = VectorStore::new(total, transformer.size(), MAX_BYTES_IN_MEMORY)?;
        let mut tokens = 0;
        let keep = |rows: Array2<f32>| {
            store.append(&rows)?;
            tokens += rows.nrows();
            control.work(ENCODING, tokens as u64, total as u64)
        };
        transformer.encode(&sentences, documents, runner, threads, keep)?;
        Ok(TokenVectors::new(store, lengths))
    }
}
