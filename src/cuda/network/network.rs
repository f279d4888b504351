//! From ids to emissions on the GPU, and from their gradient back to every weight.

use ndarray::Array2;

use super::Layout;
use super::layers::{Pass, Stack, Tape};
use super::tables::{Reading, look_up, sum_groups};
use crate::Result;
use crate::cuda::kernels::{LayerKernels, LookupGradient, Packing, TableKernels};
use crate::cuda::{Buffer, Grid, Matrix, Ptr, Stream};
use crate::features::Batch;
use crate::model::architecture::{Head, Pooling};
use crate::model::{Architecture, Weights};

/// The weights, and no other state: each pass brings a stream of its own, so threads may share it.
pub(crate) struct GpuNetwork {
    architecture: Architecture,
    pub layout: Layout,
    weights: Buffer<f32>,
    /// In the order of [`Architecture::all_tables`].
    table_offsets: Vec<usize>,
    /// Where the head's scores start.
    pub head_offset: usize,
    character_layers: Stack,
    layers: Stack,
    layer_kernels: LayerKernels,
    table_kernels: TableKernels,
}

/// A batch, sent to the GPU for one pass.
pub(crate) struct Sent<'a> {
    tokens: Pass<'a>,
    /// One for each table.
    readings: Vec<Reading>,
    /// The pass over the distinct words, and the tokens' look-up of them.
    words: Option<(Pass<'a>, Reading)>,
}

impl Sent<'_> {
    pub(crate) fn packing(&self) -> Packing {
        self.tokens.packing
    }
}

/// What the forward pass leaves for the backward pass.
#[derive(Default)]
pub(crate) struct Tapes {
    layers: Vec<Tape>,
    /// With the step that each pooled value came from.
    characters: Option<(Vec<Tape>, Ptr<u32>)>,
}

/// The gradient of the rows that a batch read of one table.
pub(crate) struct RowGradients {
    /// Where the table starts among the weights.
    pub offset: usize,
    pub is_sparse_features: bool,
    pub ids: Ptr<u32>,
    /// A row for each id. Those of all tables adjoin.
    pub values: Matrix,
}

impl GpuNetwork {
    #[allow(dead_code)]
    pub(crate) fn on(_: crate::Device, shape: &Architecture, weights: &Weights) -> Result<Self> {
        Self::new(shape, weights)
    }

    pub(crate) fn new(architecture: &Architecture, weights: &Weights) -> Result<Self> {
        let (mut stream, layout) = (Stream::new()?, Layout::new(architecture));
        let (layer_kernels, table_kernels) = (LayerKernels::load("")?, TableKernels::load("")?);
        stream.load_blas()?;
        let characters =
            architecture.characters.as_ref().map_or(&[][..], |encoder| &encoder.layers);
        let tables = architecture.all_tables();
        let network = Self {
            architecture: architecture.clone(),
            weights: layout.upload(&mut stream, Some(weights))?,
            table_offsets: tables.map(|table| layout.offset(&table.tensor_name())).collect(),
            head_offset: layout.offset(Head::TENSOR_NAMES[0]),
            character_layers: Stack::new(characters, &layout)?,
            layers: Stack::new(&architecture.layers, &layout)?,
            layout,
            layer_kernels,
            table_kernels,
        };
        stream.finish()?;
        Ok(network)
    }

    /// The emissions, a row for each token.
    pub(crate) fn emissions(&self, batch: &Batch) -> Result<Array2<f32>> {
        let mut stream = Stream::new()?;
        let sent = self.send(&mut stream, batch, None)?;
        let (emissions, _) = self.forward(&mut stream, &sent)?;
        let values = stream.download(emissions.data, emissions.len())?;
        let shape = (emissions.rows(), emissions.columns());
        Ok(Array2::from_shape_vec(shape, values).expect("the sizes agree"))
    }

    /// The array that [`GpuNetwork::layout`] describes.
    pub(crate) fn weights(&self) -> Ptr<f32> {
        self.weights.ptr()
    }

    /// A `key` to draw dropout from makes the pass one of training.
    pub(crate) fn send<'a>(
        &'a self,
        stream: &mut Stream,
        batch: &'a Batch,
        key: Option<u64>,
    ) -> Result<Sent<'a>> {
        let pass = |stream: &mut Stream, host_packing| {
            let (kernels, weights) = (&self.layer_kernels, self.weights());
            let packing = stream.send_packing(host_packing);
            packing.map(|packing| Pass { kernels, weights, packing, host_packing, key })
        };
        let training = key.is_some();
        let readings = self.architecture.all_tables().zip(&batch.lookups).map(|(table, lookup)| {
            Reading::send(stream, lookup, (table.size, table.slots), training && !table.frozen)
        });
        let readings = readings.collect::<Result<_>>()?;
        let words = match (&self.architecture.characters, &batch.words) {
            (Some(encoder), Some(words)) => Some((
                pass(stream, &words.packing)?,
                Reading::send(stream, &words.of_tokens, (encoder.outputs(), 1), training)?,
            )),
            _ => None,
        };
        Ok(Sent { tokens: pass(stream, &batch.packing)?, readings, words })
    }

    pub(crate) fn forward(&self, stream: &mut Stream, sent: &Sent) -> Result<(Matrix, Tapes)> {
        let (rows, mut tapes) = (sent.tokens.host_packing.rows(), Tapes::default());
        let emissions;
        if self.architecture.layers.is_empty() {
            emissions = stream.zeros(rows, self.architecture.head.tags)?;
        } else {
            let joined = stream.matrix(rows, self.architecture.inputs())?;
            let (parts, rest) = self.split(sent, joined);
            let mut jobs: Vec<_> = (parts.into_iter().enumerate())
                .map(|(table, part)| sent.readings[table].job(self.table(table), part))
                .collect();
            if let Some((pass, of_tokens)) = sent.words {
                let pooled = self.encode_words(stream, sent, pass, &mut tapes)?;
                jobs.push(of_tokens.job(pooled.data, rest));
            }
            look_up(&self.table_kernels, stream, &jobs)?;
            (emissions, tapes.layers) = self.layers.forward(stream, sent.tokens, joined)?;
        }
        if self.architecture.sparse.is_some() {
            let last = sent.readings.len() - 1;
            let job = sent.readings[last].job(self.table(last), emissions);
            self.table_kernels.add_rows(stream, Grid::over(emissions.len()), job)?;
        }
        Ok((emissions, tapes))
    }

    /// Writes the layers' gradients to their places in `gradients`, and returns the tables'.
    pub(crate) fn backward(
        &self,
        stream: &mut Stream,
        sent: &Sent,
        tapes: &Tapes,
        d_emissions: Matrix,
        gradients: Ptr<f32>,
    ) -> Result<Vec<RowGradients>> {
        // The last layer is linear, so it leaves `d_emissions` as it is for the sparse features.
        let dx =
            self.layers.backward(stream, sent.tokens, &tapes.layers, d_emissions, gradients)?;
        let (mut d_outputs, rest) = self.split(sent, dx);
        if let (Some(words), Some(tapes)) = (sent.words, &tapes.characters) {
            d_outputs.push(self.back_through_words(stream, words, tapes, rest, gradients)?);
        }
        d_outputs.extend(self.architecture.sparse.as_ref().map(|_| d_emissions));

        let mut next =
            stream.scratch(sent.readings.iter().map(|read| read.gradient_len()).sum())?;
        let (mut jobs, mut tables) = (Vec::new(), Vec::new());
        for (index, table) in self.architecture.all_tables().enumerate() {
            let reading = sent.readings[index];
            if reading.groups > 0 {
                jobs.push(reading.gradient_job(d_outputs[index], next));
                tables.push(RowGradients {
                    offset: self.table_offsets[index],
                    is_sparse_features: Some(table) == self.architecture.sparse.as_ref(),
                    ids: reading.group_ids,
                    values: Matrix::new(next, reading.groups, table.size),
                });
                next = next.skip(reading.gradient_len());
            }
        }
        sum_groups(&self.table_kernels, stream, &jobs)?;
        Ok(tables)
    }

    fn table(&self, index: usize) -> Ptr<f32> {
        self.weights().skip(self.table_offsets[index])
    }

    /// The columns of the joined input that belong to each table, and those left for the words.
    fn split(&self, sent: &Sent, mut joined: Matrix) -> (Vec<Matrix>, Matrix) {
        let parts = sent.readings[..self.architecture.tables.len()].iter().map(|reading| {
            let part = joined.slice_columns(0..reading.width());
            joined = joined.slice_columns(reading.width()..joined.columns());
            part
        });
        (parts.collect(), joined)
    }

    /// A row for each distinct word, from its characters.
    fn encode_words(
        &self,
        stream: &mut Stream,
        sent: &Sent,
        pass: Pass,
        tapes: &mut Tapes,
    ) -> Result<Matrix> {
        let encoder = self.architecture.characters.as_ref().expect("there are words");
        let table = self.architecture.tables.len();
        let x = stream.matrix(pass.host_packing.rows(), encoder.table.size)?;
        look_up(&self.table_kernels, stream, &[sent.readings[table].job(self.table(table), x)])?;
        let (y, layers) = self.character_layers.forward(stream, pass, x)?;

        let pooled = stream.matrix(pass.host_packing.sentences(), y.columns())?;
        let (grid, chosen) = (Grid::over(pooled.len()), stream.scratch(pooled.len())?);
        let (take_max, half) = ((encoder.pooling == Pooling::Max).into(), y.columns() as u32 / 2);
        pass.kernels.pool_forward(stream, grid, y, pass.packing, take_max, half, pooled, chosen)?;
        tapes.characters = Some((layers, chosen));
        Ok(pooled)
    }

    /// From the gradient by the tokens' word vectors to that by the characters' vectors.
    fn back_through_words(
        &self,
        stream: &mut Stream,
        (pass, of_tokens): (Pass, Reading),
        (tapes, chosen): &(Vec<Tape>, Ptr<u32>),
        d_tokens: Matrix,
        gradients: Ptr<f32>,
    ) -> Result<Matrix> {
        let (words, width) = (pass.host_packing.sentences(), d_tokens.columns());
        let d_pooled = stream.matrix(words, width)?;
        if of_tokens.groups < words {
            stream.clear(d_pooled.data, d_pooled.len())?;
        }
        let job = of_tokens.gradient_job(d_tokens, d_pooled.data);
        let by_word = LookupGradient { targets: of_tokens.group_ids, ..job };
        sum_groups(&self.table_kernels, stream, &[by_word])?;

        let dy = stream.matrix(pass.host_packing.rows(), width)?;
        let grid = Grid::over(dy.len());
        pass.kernels.pool_backward(stream, grid, d_pooled, pass.packing, *chosen, dy)?;
        self.character_layers.backward(stream, pass, tapes, dy, gradients)
    }
}
