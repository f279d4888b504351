//! Training on the GPU. The weights and the optimizer state stay there: a step sends its batch,
//! and waits for nothing.

mod optimizer;
#[cfg(test)]
mod tests;

use ndarray::s;

use super::card::Card;
use super::crf::gpu_crf::{Emissions, GpuCrf, Posterior, check_tags, load_kernels};
use super::kernels::{LayerKernels, Target};
use super::launch::Grid;
use super::memory::{Buffer, Matrix};
use super::network::{GpuNetwork, Pass};
use super::pool::{Lease, Pool};
use super::stream::Queue;
use crate::crf::ExpectedCounts;
use crate::device::Device;
use crate::error::Result;
use crate::features::Batch;
use crate::model::architecture::Head;
use crate::model::engine::{Engine, Optimizer, State, Step};
use crate::model::{Architecture, Weights};
use optimizer::GpuOptimizer;

pub(crate) struct GpuEngine {
    lease: Lease,
    network: GpuNetwork,
    head: GpuHead,
    /// Of all but the tables.
    gradients: Buffer<f32>,
    optimizer: GpuOptimizer,
    total_loss: Buffer<f64>,
}

/// What the CRFs have besides their weights.
struct GpuHead {
    spec: Head,
    /// For each score of a level, 0 or minus infinity.
    forbidden: Buffer<f32>,
}

impl GpuHead {
    fn new(queue: &mut Queue, head: &Head) -> Result<Self> {
        let allowed = head.can_follow.iter().chain(&head.can_start).chain(&head.can_end);
        let forbidden = allowed.map(|&is_allowed| if is_allowed { 0.0 } else { f32::NEG_INFINITY });
        Ok(Self { spec: head.clone(), forbidden: queue.store(&Vec::from_iter(forbidden))? })
    }

    /// The CRF of a level, with its scores as they now are.
    fn crf<'s>(
        &self,
        queue: &mut Queue<'s>,
        network: &GpuNetwork,
        level: usize,
    ) -> Result<GpuCrf<'s>> {
        let weights = network.head[level].of(network.weights());
        GpuCrf::new(queue, self.spec.tags, weights, Some(self.forbidden.slice()))
    }

    /// Forward-backward on one level's columns of the `scores`, against the batch's target.
    fn posterior<'s>(
        &self,
        queue: &mut Queue<'s>,
        network: &GpuNetwork,
        batch: &Batch,
        (tokens, scores): (Pass<'s>, Matrix<'s>),
        level: usize,
    ) -> Result<Posterior<'s>> {
        let scores = scores.slice_columns(self.spec.columns(level));
        let penalised = self.penalised_target(queue, network, batch, scores, level)?;
        let target = match batch.teacher.get(level).or(penalised.as_ref()) {
            Some(teacher) => {
                assert_eq!(teacher.marginals.nrows(), batch.packing.rows());
                Target::send_teacher(queue, teacher)?
            }
            None => {
                assert_eq!(batch.allowed.nrows(), batch.packing.rows());
                Target::send_gold(queue, self.spec.of_level(batch.allowed.view(), level))?
            }
        };
        self.crf(queue, network, level)?.forward_backward(
            queue,
            emissions_of(tokens, scores),
            target,
        )
    }

    /// It is found on the host, so such a step waits for its forward pass.
    fn penalised_target(
        &self,
        queue: &mut Queue,
        network: &GpuNetwork,
        batch: &Batch,
        scores: Matrix,
        level: usize,
    ) -> Result<Option<ExpectedCounts>> {
        if batch.penalties.is_none() {
            return Ok(None);
        }
        let tags = self.spec.tags;
        let weights = Matrix::new(network.head[level].of(network.weights()), tags + 2, tags);
        let weights = queue.download_matrix(weights)?;
        let rows = [0..tags, tags..tags + 1, tags + 1..tags + 2];
        let tensors = rows.map(|rows| weights.slice(s![rows, ..]).to_owned());
        let own = queue.matrix_like(scores)?;
        copy(queue, scores, own)?;
        let (crf, emissions) =
            (self.spec.chain(tensors.each_ref(), 1.0), queue.download_matrix(own)?);
        Ok(self.spec.penalised_target(batch, level, &crf, emissions.view()))
    }
}

fn copy(queue: &mut Queue, from: Matrix, to: Matrix) -> Result<()> {
    LayerKernels::load(queue.card(), "")?.copy(queue, Grid::over(from.len()), from, to)
}

impl GpuEngine {
    pub(crate) fn on(
        device: Device,
        architecture: &Architecture,
        optimizer: Optimizer,
        state: State,
    ) -> Result<Self> {
        check_tags(architecture.head.tags)?;
        let card = Card::of(device)?;
        load_kernels(card)?;
        let network = GpuNetwork::on(device, architecture, &state.weights)?;
        let mut lease = Pool::of(card)?.lease_for_long()?;
        let mut queue = lease.begin();
        let head = GpuHead::new(&mut queue, &architecture.head)?;
        let gradients = queue.allocate(network.layout.always_updated)?;
        let optimizer = GpuOptimizer::new(&mut queue, optimizer, &network.layout, &state.moments)?;
        let total_loss = queue.allocate(1)?;
        drop(queue);
        Ok(Self { lease, network, head, gradients, optimizer, total_loss })
    }

    /// The best tag of the first level for each row of the batch.
    #[cfg(test)]
    fn decode(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let queue = &mut self.lease.begin();
        let sent = self.network.send(queue, batch, None)?;
        let scores = self.network.forward(queue, &sent)?.0.slice_columns(self.head.spec.columns(0));
        let crf = self.head.crf(queue, &self.network, 0)?;
        let best = crf.viterbi(queue, emissions_of(sent.tokens, scores))?;
        queue.download(best.tags)
    }
}

fn emissions_of<'s>(tokens: Pass<'s>, scores: Matrix<'s>) -> Emissions<'s> {
    Emissions { scores, packing: tokens.packing, is_padded: false }
}

impl Engine for GpuEngine {
    fn train(&mut self, batch: &Batch, step: Step) -> Result<()> {
        let (network, head) = (&self.network, &self.head);
        let queue = &mut self.lease.begin();
        let sent = network.send(queue, batch, Some(step.key))?;
        let (scores, saved) = network.forward(queue, &sent)?;

        let (gradients, total_loss) = (self.gradients.slice(), Some(self.total_loss.slice()));
        let mut d_emissions = queue.matrix_like(scores)?;
        for level in 0..head.spec.levels {
            let posterior = head.posterior(queue, network, batch, (sent.tokens, scores), level)?;
            let d_scores = (!head.spec.frozen).then(|| network.head[level].of(gradients));
            let own = posterior.gradients(queue, step.scale, d_scores, total_loss)?;
            match head.spec.levels {
                1 => d_emissions = own,
                _ => copy(queue, own, d_emissions.slice_columns(head.spec.columns(level)))?,
            }
        }

        let table_gradients = network.backward(queue, &sent, &saved, d_emissions, gradients)?;
        self.optimizer.update(queue, network.weights(), gradients, &table_gradients, step)
    }

    fn take_loss(&mut self) -> Result<f64> {
        let mut queue = self.lease.begin();
        let loss = queue.download(self.total_loss.slice())?[0];
        queue.fill(self.total_loss.slice(), 0)?;
        Ok(loss)
    }

    fn loss(&mut self, batch: &Batch) -> Result<f64> {
        let (network, head) = (&self.network, &self.head);
        let queue = &mut self.lease.begin();
        let sent = network.send(queue, batch, None)?;
        let (scores, _) = network.forward(queue, &sent)?;
        let of_level = |level| {
            head.posterior(queue, network, batch, (sent.tokens, scores), level)?.total_loss(queue)
        };
        (0..head.spec.levels).map(of_level).sum()
    }

    fn weights(&mut self) -> Result<Weights> {
        self.network.layout.download(&mut self.lease.begin(), self.network.weights())
    }

    fn moments(&mut self) -> Result<Vec<Weights>> {
        let mut queue = self.lease.begin();
        let download =
            |moment: &Buffer<_>| self.network.layout.download(&mut queue, moment.slice());
        self.optimizer.moments.iter().map(download).collect()
    }
}

impl Drop for GpuEngine {
    /// The network's weights are freed on another stream, so no step may still be running.
    fn drop(&mut self) {
        self.lease.begin().finish().ok();
    }
}
