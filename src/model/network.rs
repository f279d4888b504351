//! The layers of an architecture, wired together on the CPU.

use ndarray::ArrayViewMut2;
use rayon::prelude::*;

use super::architecture::{Architecture, Layer};
use super::head::CrfHead;
use super::inputs::{CharacterMemory, Inputs};
use super::layer::build_stack;
use crate::features::Batch;
use crate::math::{Factors, Float};
use crate::nn::{
    Activations, Embedding, Mode, Parameter, Pass, QuantizedWeights, Stack, StoredWeights,
    WeightMatrix, Weights,
};

/// From a batch to emissions, and from the gradient of the loss back to every parameter.
pub(crate) struct Network<F> {
    mode: Mode,
    inputs: Inputs<F>,
    layers: Stack<F>,
    /// It reads the last of [`Batch::lookups`].
    sparse: Option<Embedding<F>>,
    pub head: CrfHead<F>,
}

/// The memory of one pass, kept for the next.
#[derive(Default)]
pub(crate) struct Workspace<F> {
    tokens: Activations<F>,
    characters: CharacterMemory<F>,
}

impl<F: Float> Network<F> {
    /// The emissions, a row for each token. Dropout is on if there is a seed to draw it from.
    pub(crate) fn forward<'a>(
        &self,
        batch: &Batch,
        dropout_seed: Option<u64>,
        workspace: &'a mut Workspace<F>,
    ) -> ArrayViewMut2<'a, F> {
        let pass = self.pass(batch, dropout_seed);
        let rows = batch.packing.rows();
        if self.layers.layers.is_empty() {
            workspace.tokens.input(rows, self.head.spec.outputs()).fill(F::zero());
        } else {
            let x = workspace.tokens.input(rows, self.inputs.width);
            self.inputs.forward(pass, batch, x, &mut workspace.characters);
        }
        let mut emissions = self.layers.forward(pass, &mut workspace.tokens);
        if let (Some(table), Some(lookup)) = (&self.sparse, batch.lookups.last()) {
            table.sum(pass, lookup, emissions.view_mut());
        }
        emissions
    }

    /// From the gradient of the emissions, which is in `workspace`, to those of the parameters
    /// below them.
    fn backward(&mut self, batch: &Batch, dropout_seed: Option<u64>, workspace: &mut Workspace<F>) {
        let pass = self.pass(batch, dropout_seed);
        if let (Some(table), Some(lookup)) = (&mut self.sparse, batch.lookups.last()) {
            let (_, d_emissions) = workspace.tokens.output_and_gradient();
            table.backward(pass, lookup, d_emissions.view());
        }
        let dx = self.layers.backward(pass, &mut workspace.tokens);
        self.inputs.backward(pass, batch, dx, &mut workspace.characters);
    }

    /// The batch's summed loss. Each parameter gets the gradient of `scale` times that.
    pub(crate) fn forward_backward(
        &mut self,
        batch: &Batch,
        dropout_seed: Option<u64>,
        scale: F,
        workspace: &mut Workspace<F>,
    ) -> f64 {
        self.forward(batch, dropout_seed, workspace);
        let (emissions, d_emissions) = workspace.tokens.output_and_gradient();
        let loss = self.head.loss_and_gradients(batch, emissions, scale, d_emissions);
        self.backward(batch, dropout_seed, workspace);
        loss
    }

    fn pass<'a>(&self, batch: &'a Batch, dropout_seed: Option<u64>) -> Pass<'a> {
        let tokens = batch.lookups.first().map_or(&[][..], |lookup| &lookup.ids);
        Pass { packing: &batch.packing, mode: self.mode, dropout_seed, tokens }
    }

    #[cfg(test)]
    pub(crate) fn chain(&self) -> crate::crf::CrfParams<F> {
        self.head.chain(0)
    }

    pub(crate) fn new(architecture: &Architecture, weights: &Weights<F>, mode: Mode) -> Self {
        let mut network = Self::unpacked(architecture, StoredWeights::new(weights), mode);
        match mode {
            Mode::Training => {
                network.skip_dense_gradient(architecture);
                network.pack_weights();
            }
            Mode::Tagging => {
                network.matrices().into_iter().for_each(WeightMatrix::pack_for_forward);
                network.tabulate(architecture);
            }
        }
        network
    }

    fn unpacked(architecture: &Architecture, stored: StoredWeights<F>, mode: Mode) -> Self {
        Self {
            mode,
            inputs: Inputs::new(architecture, stored, mode),
            layers: build_stack(&architecture.layers, stored, mode),
            sparse: architecture.sparse.as_ref().map(|table| Embedding::new(table, stored)),
            head: CrfHead::new(&architecture.head, stored),
        }
    }

    /// Dense vectors are not trained, so the first layer after dropout need not go back to them.
    fn skip_dense_gradient(&mut self, architecture: &Architecture) {
        let mut layers = architecture.layers.iter();
        if let Some(first) = layers.position(|layer| !matches!(layer, Layer::Dropout { .. })) {
            self.layers.layers[first].limit_input_gradient(self.inputs.width - architecture.dense);
        }
    }

    fn tabulate(&mut self, architecture: &Architecture) {
        if architecture.tables.first().is_some_and(|table| table.slots == 1) {
            self.layers.layers[0].tabulate(&self.inputs.tables[0].table);
        }
    }

    /// After a change to them, call [`pack_weights`](Self::pack_weights).
    pub(crate) fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        let mut tables: Vec<_> = self.inputs.tables.iter_mut().collect();
        let mut layers = Vec::new();
        if let Some(characters) = &mut self.inputs.characters {
            tables.push(&mut characters.table);
            layers = characters.layers.parameters();
        }
        tables.extend(&mut self.sparse);
        layers.extend(self.layers.parameters());
        let tables = tables.into_iter().map(|embedding| &mut embedding.table);
        tables.chain(layers).chain(self.head.scores.iter_mut().flatten()).collect()
    }

    /// Makes changed parameters take effect in training.
    pub(crate) fn pack_weights(&mut self) {
        self.matrices().into_par_iter().with_max_len(1).for_each(WeightMatrix::pack_for_training);
    }

    /// Chooses what the products of training round their factors to.
    pub(crate) fn set_factors(&mut self, factors: Factors) {
        self.matrices().into_iter().for_each(|matrix| matrix.set_factors(factors));
        self.pack_weights();
    }

    fn matrices(&mut self) -> Vec<&mut WeightMatrix<F>> {
        let mut matrices = self.layers.matrices();
        if let Some(characters) = &mut self.inputs.characters {
            matrices.extend(characters.layers.matrices());
        }
        matrices
    }
}

impl Network<f32> {
    /// For tagging on int8 products. `floats` has the tensors that are not quantized.
    pub(crate) fn quantized(
        architecture: &Architecture,
        floats: &Weights,
        quantized: &QuantizedWeights,
    ) -> Self {
        let stored = StoredWeights::quantized(floats, quantized);
        let mut network = Self::unpacked(architecture, stored, Mode::Tagging);
        network.matrices().into_iter().for_each(WeightMatrix::pack_int8);
        network.tabulate(architecture);
        network
    }
}
