//! The joined input of the network on the CPU: embeddings, character encoder and dense vectors.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::architecture::{Architecture, CharacterEncoder};
use super::layer::build_stack;
use crate::features::{Batch, Words};
use crate::math::Float;
use crate::nn::{
    Activations, Embedding, Lookup, Mode, Pass, Pooled, Pooling, Stack, StoredWeights,
};

pub(super) struct Inputs<F> {
    /// They read the first of [`Batch::lookups`], and the characters read the next.
    pub tables: Vec<Embedding<F>>,
    pub characters: Option<Characters<F>>,
    /// Of the joined input.
    pub width: usize,
}

pub(super) struct Characters<F> {
    pub table: Embedding<F>,
    pub layers: Stack<F>,
    pooling: Pooling,
    outputs: usize,
}

/// What the character encoder's forward pass leaves for its backward pass.
#[derive(Default)]
pub(super) struct CharacterMemory<F> {
    layers: Activations<F>,
    pooled: Pooled<F>,
}

impl<F: Float> Inputs<F> {
    pub fn new(architecture: &Architecture, stored: StoredWeights<F>, mode: Mode) -> Self {
        let characters = architecture.characters.as_ref();
        Self {
            tables: architecture.tables.iter().map(|table| Embedding::new(table, stored)).collect(),
            characters: characters.map(|spec| Characters::new(spec, stored, mode)),
            width: architecture.inputs(),
        }
    }

    /// Fills `x`.
    pub fn forward(
        &self,
        pass: Pass,
        batch: &Batch,
        x: ArrayViewMut2<F>,
        memory: &mut CharacterMemory<F>,
    ) {
        let mut rest = x;
        let mut part;
        for (table, lookup) in self.tables.iter().zip(&batch.lookups) {
            (part, rest) = rest.split_at(Axis(1), table.outputs());
            table.concat(pass, lookup, part);
        }
        if let (Some(encoder), Some(words)) = (&self.characters, &batch.words) {
            (part, rest) = rest.split_at(Axis(1), encoder.outputs);
            encoder.forward(pass, words, &batch.lookups[self.tables.len()], part, memory);
        }
        if !rest.is_empty() {
            assert_eq!(batch.dense.dim(), rest.dim(), "the batch has the dense vectors");
            pass.for_blocks(rest, |first, mut x| {
                let dense = batch.dense.slice(s![first..first + x.nrows(), ..]);
                x.zip_mut_with(&dense, |x, &dense| *x = F::of(dense.into()));
            });
        }
    }

    /// Dense vectors and frozen tables get no gradient.
    pub fn backward(
        &mut self,
        pass: Pass,
        batch: &Batch,
        dx: ArrayView2<F>,
        memory: &mut CharacterMemory<F>,
    ) {
        let (mut rest, mut parts) = (dx, Vec::new());
        for table in &self.tables {
            let part;
            (part, rest) = rest.split_at(Axis(1), table.outputs());
            parts.push(part);
        }
        let character_ids = batch.lookups.get(self.tables.len());
        let of_tables = || {
            let tables = self.tables.par_iter_mut().zip(&batch.lookups).zip(parts);
            let trained = tables.with_max_len(1).filter(|((table, _), _)| !table.table.spec.frozen);
            trained.for_each(|((table, lookup), part)| table.backward(pass, lookup, part));
        };
        let of_characters = || {
            if let (Some(encoder), Some(words), Some(ids)) =
                (&mut self.characters, &batch.words, character_ids)
            {
                encoder.backward(pass, words, ids, rest.slice(s![.., ..encoder.outputs]), memory);
            }
        };
        rayon::join(of_characters, of_tables);
    }
}

impl<F: Float> Characters<F> {
    fn new(spec: &CharacterEncoder, stored: StoredWeights<F>, mode: Mode) -> Self {
        Self {
            table: Embedding::new(&spec.table, stored),
            layers: build_stack(&spec.layers, stored, mode),
            pooling: spec.pooling,
            outputs: spec.outputs(),
        }
    }

    fn forward(
        &self,
        pass: Pass,
        words: &Words,
        characters: &Lookup,
        y: ArrayViewMut2<F>,
        memory: &mut CharacterMemory<F>,
    ) {
        let pass = Pass { packing: &words.packing, ..pass };
        let x = memory.layers.input(words.packing.rows(), self.table.outputs());
        self.table.concat(pass, characters, x);
        let encoded = self.layers.forward(pass, &mut memory.layers);
        self.pooling.forward(pass, &words.of_tokens, encoded.view(), y, &mut memory.pooled);
    }

    fn backward(
        &mut self,
        pass: Pass,
        words: &Words,
        characters: &Lookup,
        dy: ArrayView2<F>,
        memory: &mut CharacterMemory<F>,
    ) {
        let pass = Pass { packing: &words.packing, ..pass };
        let (_, d_encoded) = memory.layers.output_and_gradient();
        Pooling::backward(pass, &words.of_tokens, dy, d_encoded, &mut memory.pooled);
        let dx = self.layers.backward(pass, &mut memory.layers);
        self.table.backward(pass, characters, dx);
    }
}
