//! From a batch to its emissions on the GPU, and from their gradient back to every weight.

use ndarray::Array2;

use super::layout::{Layout, Place};
use super::pass::Pass;
use super::stack::{Stack, Tape};
use super::tables::{SentLookup, look_up, sum_groups};
use crate::cuda::card::Card;
use crate::cuda::kernels::{LayerKernels, LookupGradient, ProductKernels, TableKernels};
use crate::cuda::launch::Grid;
use crate::cuda::memory::{Buffer, Matrix, Slice};
use crate::cuda::pool::Pool;
use crate::cuda::stream::Queue;
use crate::device::Device;
use crate::error::Result;
use crate::features::Batch;
use crate::model::architecture::{Head, Pooling};
use crate::model::{Architecture, Weights};

/// The weights, and no other state: each pass brings a stream of its own, so threads may share it.
pub(crate) struct GpuNetwork {
    pool: &'static Pool,
    architecture: Architecture,
    pub layout: Layout,
    weights: Buffer<f32>,
    /// In the order of [`Architecture::all_tables`].
    tables: Vec<Place>,
    /// The CRF's scores.
    /// The CRF scores of each level.
    pub head: Vec<Place>,
    character_layers: Stack,
    layers: Stack,
    table_kernels: &'static TableKernels,
}

/// A batch, sent to the GPU for one pass.
pub(crate) struct SentBatch<'s> {
    pub tokens: Pass<'s>,
    /// In the order of [`Architecture::all_tables`].
    lookups: Vec<SentLookup<'s>>,
    words: Option<SentWords<'s>>,
    dense: Option<Matrix<'s>>,
}

/// The distinct words of a batch.
#[derive(Clone, Copy)]
struct SentWords<'s> {
    characters: Pass<'s>,
    /// Each token's word.
    of_tokens: SentLookup<'s>,
}

/// What the forward pass leaves for the backward pass.
#[derive(Default)]
pub(crate) struct Saved<'s> {
    layers: Tape<'s>,
    words: Option<SavedWords<'s>>,
}

struct SavedWords<'s> {
    layers: Tape<'s>,
    /// The step that each pooled value came from.
    chosen: Slice<'s, u32>,
}

/// The gradients of the table rows that a batch read.
pub(crate) struct TableGradients<'s> {
    /// Those of all tables, one after another.
    pub values: Slice<'s, f32>,
    pub tables: Vec<RowGradients<'s>>,
}

pub(crate) struct RowGradients<'s> {
    pub table: Place,
    pub is_sparse_features: bool,
    pub ids: Slice<'s, u32>,
    /// A row for each id.
    pub values: Matrix<'s>,
}

/// The columns of the joined input that belong to each of its parts.
struct InputColumns<'s> {
    tables: Vec<Matrix<'s>>,
    words: Matrix<'s>,
    dense: Matrix<'s>,
}

impl GpuNetwork {
    pub(crate) fn on(
        device: Device,
        architecture: &Architecture,
        weights: &Weights,
    ) -> Result<Self> {
        let card = Card::of(device)?;
        let pool = Pool::of(card)?;
        let mut lease = pool.lease_for_long()?;
        let mut queue = lease.begin();
        // What is missing is reported now, and not in the middle of a pass.
        LayerKernels::load(card, "")?;
        ProductKernels::load(card, "")?;
        queue.blas()?;

        let layout = Layout::new(architecture);
        let character_layers = match &architecture.characters {
            Some(encoder) => &encoder.layers[..],
            None => &[],
        };
        let tables = architecture.all_tables().map(|table| layout.find(&table.tensor_name()));
        let levels = 0..architecture.head.levels;
        let network = Self {
            pool,
            architecture: architecture.clone(),
            weights: layout.upload(&mut queue, Some(weights))?,
            tables: tables.collect(),
            head: levels.map(|level| layout.find_run(&Head::tensor_names(level))).collect(),
            character_layers: Stack::new(card, character_layers, &layout)?,
            layers: Stack::new(card, &architecture.layers, &layout)?,
            layout,
            table_kernels: TableKernels::load(card, "")?,
        };
        queue.finish()?;
        Ok(network)
    }

    /// The emissions, a row for each token.
    pub(crate) fn emissions(&self, batch: &Batch) -> Result<Array2<f32>> {
        let mut lease = self.pool.lease()?;
        let mut queue = lease.begin();
        let sent = self.send(&mut queue, batch, None)?;
        let (emissions, _) = self.forward(&mut queue, &sent)?;
        queue.download_matrix(emissions)
    }

    /// The array that [`GpuNetwork::layout`] describes.
    pub(crate) fn weights(&self) -> Slice<'_, f32> {
        self.weights.slice()
    }

    /// A seed to draw dropout from makes the pass one of training.
    pub(crate) fn send<'s>(
        &'s self,
        queue: &mut Queue<'s>,
        batch: &'s Batch,
        dropout_seed: Option<u64>,
    ) -> Result<SentBatch<'s>> {
        let is_training = dropout_seed.is_some();
        let tokens = Pass::send(queue, self.weights(), &batch.packing, dropout_seed)?;
        let mut lookups = Vec::new();
        for (table, lookup) in self.architecture.all_tables().zip(&batch.lookups) {
            let learns = is_training && !table.frozen;
            lookups.push(SentLookup::send(queue, lookup, table.size, table.slots, learns)?);
        }
        let mut sent = SentBatch { tokens, lookups, words: None, dense: None };
        if let (Some(encoder), Some(words)) = (&self.architecture.characters, &batch.words) {
            let size = encoder.outputs();
            sent.words = Some(SentWords {
                characters: Pass::send(queue, self.weights(), &words.packing, dropout_seed)?,
                of_tokens: SentLookup::send(queue, &words.of_tokens, size, 1, is_training)?,
            });
        }
        if self.architecture.dense > 0 {
            assert_eq!(batch.dense.dim(), (batch.packing.rows(), self.architecture.dense));
            sent.dense = Some(queue.send_matrix(batch.dense.view())?);
        }
        Ok(sent)
    }

    /// The emissions, and what the backward pass needs.
    pub(crate) fn forward<'s>(
        &'s self,
        queue: &mut Queue<'s>,
        sent: &SentBatch<'s>,
    ) -> Result<(Matrix<'s>, Saved<'s>)> {
        let rows = sent.tokens.host_packing.rows();
        let mut saved = Saved::default();
        let emissions;
        if self.architecture.layers.is_empty() {
            emissions = queue.zeros(rows, self.architecture.head.outputs())?;
        } else {
            let joined = queue.matrix(rows, self.architecture.inputs())?;
            saved.words = self.join_inputs(queue, sent, joined)?;
            (emissions, saved.layers) = self.layers.forward(queue, sent.tokens, joined)?;
        }
        if self.architecture.sparse.is_some() {
            let last = sent.lookups.len() - 1;
            let job = sent.lookups[last].job(self.table(last), emissions);
            self.table_kernels.add_rows(queue, Grid::over(emissions.len()), job)?;
        }
        Ok((emissions, saved))
    }

    fn join_inputs<'s>(
        &'s self,
        queue: &mut Queue<'s>,
        sent: &SentBatch<'s>,
        joined: Matrix<'s>,
    ) -> Result<Option<SavedWords<'s>>> {
        let columns = self.split(sent, joined);
        let mut jobs = Vec::new();
        for (table, output) in columns.tables.into_iter().enumerate() {
            jobs.push(sent.lookups[table].job(self.table(table), output));
        }
        let mut saved_words = None;
        if let Some(words) = sent.words {
            let (pooled, saved) = self.encode_words(queue, sent, words.characters)?;
            jobs.push(words.of_tokens.job(pooled.values(), columns.words));
            saved_words = Some(saved);
        }
        look_up(self.table_kernels, queue, &jobs)?;
        if let Some(dense) = sent.dense {
            sent.tokens.kernels.copy(queue, Grid::over(dense.len()), dense, columns.dense)?;
        }
        Ok(saved_words)
    }

    /// Writes the layers' gradients to their places in `gradients`, and returns the tables'.
    pub(crate) fn backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        sent: &SentBatch<'s>,
        saved: &Saved,
        d_emissions: Matrix<'s>,
        gradients: Slice<f32>,
    ) -> Result<TableGradients<'s>> {
        // The gradient by each table's output.
        let mut d_outputs = Vec::new();
        if !self.architecture.layers.is_empty() {
            let dx =
                self.layers.backward(queue, sent.tokens, &saved.layers, d_emissions, gradients)?;
            let columns = self.split(sent, dx);
            d_outputs = columns.tables;
            if let (Some(words), Some(saved)) = (sent.words, &saved.words) {
                d_outputs.push(self.words_backward(
                    queue,
                    words,
                    saved,
                    columns.words,
                    gradients,
                )?);
            }
        }
        if self.architecture.sparse.is_some() {
            d_outputs.push(d_emissions);
        }

        let values =
            queue.scratch(sent.lookups.iter().map(|lookup| lookup.gradient_len()).sum())?;
        let mut start = 0;
        let mut jobs = Vec::new();
        let mut tables = Vec::new();
        for (index, table) in self.architecture.all_tables().enumerate() {
            let lookup = sent.lookups[index];
            if lookup.gradient_len() == 0 {
                continue;
            }
            let own_values = values.part(start..start + lookup.gradient_len());
            start += own_values.len();
            jobs.push(lookup.gradient_job(d_outputs[index], own_values));
            tables.push(RowGradients {
                table: self.tables[index],
                is_sparse_features: Some(table) == self.architecture.sparse.as_ref(),
                ids: lookup.group_ids,
                values: Matrix::new(own_values, lookup.group_ids.len(), table.size),
            });
        }
        sum_groups(self.table_kernels, queue, &jobs)?;
        Ok(TableGradients { values, tables })
    }

    fn table(&self, index: usize) -> Slice<'_, f32> {
        self.tables[index].of(self.weights())
    }

    fn split<'s>(&self, sent: &SentBatch, joined: Matrix<'s>) -> InputColumns<'s> {
        let mut start = 0;
        let mut take = |width| {
            start += width;
            joined.slice_columns(start - width..start)
        };
        let lookups = &sent.lookups[..self.architecture.tables.len()];
        InputColumns {
            tables: lookups.iter().map(|lookup| take(lookup.width())).collect(),
            words: take(sent.words.map_or(0, |words| words.of_tokens.width())),
            dense: take(self.architecture.dense),
        }
    }

    /// A row for each distinct word, from its characters.
    fn encode_words<'s>(
        &'s self,
        queue: &mut Queue<'s>,
        sent: &SentBatch<'s>,
        pass: Pass,
    ) -> Result<(Matrix<'s>, SavedWords<'s>)> {
        let encoder = self.architecture.characters.as_ref().expect("there are words");
        let table = self.architecture.tables.len();
        let x = queue.matrix(pass.host_packing.rows(), encoder.table.size)?;
        look_up(self.table_kernels, queue, &[sent.lookups[table].job(self.table(table), x)])?;
        let (y, layers) = self.character_layers.forward(queue, pass, x)?;

        let pooled = queue.matrix(pass.packing.sentences(), y.columns())?;
        let chosen = queue.scratch(pooled.len())?;
        let grid = Grid::over(pooled.len());
        let take_max = u32::from(encoder.pooling == Pooling::Max);
        let half = y.columns() / 2;
        pass.kernels.pool_forward(queue, grid, y, pass.packing, take_max, half, pooled, chosen)?;
        Ok((pooled, SavedWords { layers, chosen }))
    }

    /// From the gradient by the tokens' word vectors to that by the characters' vectors.
    fn words_backward<'s>(
        &self,
        queue: &mut Queue<'s>,
        SentWords { characters: pass, of_tokens }: SentWords<'s>,
        saved: &SavedWords,
        d_tokens: Matrix<'s>,
        gradients: Slice<f32>,
    ) -> Result<Matrix<'s>> {
        let d_pooled = queue.matrix(pass.packing.sentences(), d_tokens.columns())?;
        if of_tokens.group_ids.len() < d_pooled.rows() {
            queue.fill(d_pooled.values(), 0)?;
        }
        let job = of_tokens.gradient_job(d_tokens, d_pooled.values());
        let by_word = LookupGradient { targets: of_tokens.group_ids.address(), ..job };
        sum_groups(self.table_kernels, queue, &[by_word])?;

        let dy = queue.matrix(pass.host_packing.rows(), d_tokens.columns())?;
        let grid = Grid::over(dy.len());
        pass.kernels.pool_backward(queue, grid, d_pooled, pass.packing, saved.chosen, dy)?;
        self.character_layers.backward(queue, pass, &saved.layers, dy, gradients)
    }
}
