//! Training on the GPU. Weights and the optimizer's memory stay there: a step sends ids, and waits
//! for nothing.

#[cfg(test)]
mod tests;

use crate::Result;
use crate::cuda::crf::{GoldMask, GpuCrf};
use crate::cuda::kernels::{self, OptimizerKernels, Several, Update};
use crate::cuda::network::{GpuNetwork, RowGradients};
use crate::cuda::{Buffer, Grid, Ptr, Stream, WARP};
use crate::features::Batch;
use crate::model::architecture::Head;
use crate::model::engine::{Engine, Optimizer, Rule, State, Step};
use crate::model::{Architecture, Weights};

/// The most blocks that sum the gradient's norm, and that update one run of weights.
const NORM_BLOCKS: usize = 128;
const UPDATE_BLOCKS: usize = 1024;

pub(crate) struct GpuEngine {
    stream: Stream,
    network: GpuNetwork,
    tags: usize,
    head_is_frozen: bool,
    /// For each of the head's scores, 0 or minus infinity.
    penalties: Buffer<f32>,
    /// Of all but the tables.
    gradients: Buffer<f32>,
    optimizer: Optimizer,
    kernels: OptimizerKernels,
    moments: Vec<Buffer<f32>>,
    total_loss: Buffer<f64>,
}

impl GpuEngine {
    #[allow(dead_code)]
    pub(crate) fn on(
        _: crate::Device,
        architecture: &Architecture,
        optimizer: Optimizer,
        state: State,
    ) -> Result<Self> {
        Self::new(architecture, optimizer, state)
    }

    pub(crate) fn new(
        architecture: &Architecture,
        optimizer: Optimizer,
        state: State,
    ) -> Result<Self> {
        let Head { tags, frozen, can_follow, can_start, can_end } = &architecture.head;
        GpuCrf::load(*tags)?;
        let network = GpuNetwork::new(architecture, &state.weights)?;
        let mut stream = Stream::new()?;
        stream.load_blas()?;

        let allowed = can_follow.iter().chain(can_start).chain(can_end);
        let values: Vec<_> =
            allowed.map(|&can| if can { 0.0 } else { f32::NEG_INFINITY }).collect();
        let penalties = stream.allocate(values.len())?;
        stream.upload(penalties.ptr(), &values)?;

        let moments = (0..optimizer.rule.moments())
            .map(|moment| network.layout.upload(&mut stream, state.moments.get(moment)))
            .collect::<Result<_>>()?;
        Ok(Self {
            gradients: stream.allocate(network.layout.dense)?,
            total_loss: stream.allocate(1)?,
            kernels: OptimizerKernels::load("")?,
            tags: *tags,
            head_is_frozen: *frozen,
            stream,
            network,
            penalties,
            optimizer,
            moments,
        })
    }

    /// Starts a pass with the head's scores as they now are.
    fn begin(&mut self) -> Result<GpuCrf> {
        self.stream.begin()?;
        let scores = self.network.weights().skip(self.network.head_offset);
        GpuCrf::new(&mut self.stream, self.tags, scores, self.penalties.ptr())
    }

    fn update(&mut self, tables: &[RowGradients], step: Step) -> Result<()> {
        let Self { stream, network, kernels, .. } = self;
        let (dense, dense_count) = (self.gradients.ptr(), network.layout.dense as u64);
        let mut updates = vec![Update {
            gradient: dense,
            rows: Ptr::NULL,
            offset: 0,
            count: dense_count,
            size: 1,
            rate: step.rate,
        }];
        updates.extend(tables.iter().map(|table| Update {
            gradient: table.values.data,
            rows: table.ids,
            offset: table.offset as u64,
            count: table.values.len() as u64,
            size: table.values.columns() as u32,
            rate: if table.is_sparse_features { step.sparse_rate } else { step.table_rate },
        }));
        let blocks_for = |count: u64| (count as usize).div_ceil(4 * Grid::THREADS);

        let rows = tables.first().map_or(Ptr::NULL, |table| table.values.data);
        let rows_count = updates[1..].iter().map(|update| update.count).sum();
        let clips = self.optimizer.clip > 0.0;
        let blocks = if clips { blocks_for(dense_count + rows_count).min(NORM_BLOCKS) } else { 0 };
        let squares = stream.scratch(blocks)?;
        let grid = Grid::new(blocks, Grid::THREADS).sharing::<f64>(Grid::THREADS / WARP);
        kernels.sum_squares(stream, grid, dense, dense_count, rows, rows_count, squares)?;

        let rule = rule(self.optimizer, &self.moments, step.number);
        Several::split(&updates).try_for_each(|(several, updates)| {
            let most = updates.iter().map(|update| blocks_for(update.count)).max().unwrap_or(0);
            let grid = Grid::new(most.min(UPDATE_BLOCKS), Grid::THREADS).times(updates.len());
            kernels.update(stream, grid, several, rule, squares, blocks as u32, network.weights())
        })
    }
}

/// The optimizer at step `number`, as the kernel takes it.
fn rule(optimizer: Optimizer, moments: &[Buffer<f32>], number: u64) -> kernels::Rule {
    let (beta1, beta2, epsilon) = match optimizer.rule {
        Rule::Adam { beta1, beta2, epsilon } => (beta1, beta2, epsilon),
        Rule::Sgd { momentum } => (momentum, 0.0, 0.0),
    };
    let [correction1, correction2] = optimizer.rule.corrections(number);
    kernels::Rule {
        m: moments[0].ptr(),
        v: moments.get(1).map_or(Ptr::NULL, Buffer::ptr),
        clip: optimizer.clip,
        decay: optimizer.decay,
        beta1,
        beta2,
        epsilon,
        correction1,
        correction2,
    }
}

impl Engine for GpuEngine {
    fn train(&mut self, batch: &Batch, step: Step) -> Result<()> {
        let chain = self.begin()?;
        let Self { stream, network, .. } = self;
        let gold = GoldMask::send(stream, batch.allowed.view())?;
        let sent = network.send(stream, batch, Some(step.key))?;
        let (emissions, tapes) = network.forward(stream, &sent)?;

        let gradients = self.gradients.ptr();
        let d_scores = (!self.head_is_frozen).then(|| gradients.skip(network.head_offset));
        let sums = chain.sum(stream, sent.packing(), emissions, Some(gold))?;
        let d_emissions = sums.gradients(stream, step.scale, d_scores, self.total_loss.ptr())?;
        let tables = network.backward(stream, &sent, &tapes, d_emissions, gradients)?;
        self.update(&tables, step)
    }

    fn take_loss(&mut self) -> Result<f64> {
        self.stream.begin()?;
        let loss = self.stream.download(self.total_loss.ptr(), 1)?[0];
        self.stream.clear(self.total_loss.ptr(), 1)?;
        Ok(loss)
    }

    fn loss(&mut self, batch: &Batch) -> Result<f64> {
        let chain = self.begin()?;
        let Self { stream, network, .. } = self;
        let gold = GoldMask::send(stream, batch.allowed.view())?;
        let sent = network.send(stream, batch, None)?;
        let (emissions, _) = network.forward(stream, &sent)?;
        let sums = chain.sum(stream, sent.packing(), emissions, Some(gold))?;
        Ok(sums.losses(stream)?.iter().sum())
    }

    fn decode(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let chain = self.begin()?;
        let Self { stream, network, .. } = self;
        let sent = network.send(stream, batch, None)?;
        let (emissions, _) = network.forward(stream, &sent)?;
        let (tags, _) = chain.decode(stream, sent.packing(), emissions)?;
        stream.download(tags, emissions.rows())
    }

    fn weights(&mut self) -> Result<Weights> {
        self.stream.begin()?;
        self.network.layout.download(&mut self.stream, self.network.weights())
    }

    fn moments(&mut self) -> Result<Vec<Weights>> {
        self.stream.begin()?;
        let download =
            |moment: &Buffer<_>| self.network.layout.download(&mut self.stream, moment.ptr());
        self.moments.iter().map(download).collect()
    }
}

impl Drop for GpuEngine {
    /// The network's weights are freed on another stream, so no step may still be running.
    fn drop(&mut self) {
        self.stream.begin().and_then(|()| self.stream.finish()).ok();
    }
}
