//! Training on the GPU. The weights and the optimizer state stay there: a step sends its batch,
//! and waits for nothing.

mod optimizer;
#[cfg(test)]
mod tests;

use super::card::Card;
use super::crf::gpu_crf::{Emissions, GpuCrf, check_tags, load_kernels};
use super::kernels::Target;
use super::memory::{Buffer, Matrix};
use super::network::{GpuNetwork, Pass};
use super::pool::{Lease, Pool};
use super::stream::Queue;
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

/// What the CRF has besides its weights.
struct GpuHead {
    tags: usize,
    is_frozen: bool,
    /// For each score, 0 or minus infinity.
    penalties: Buffer<f32>,
}

impl GpuHead {
    fn new(queue: &mut Queue, head: &Head) -> Result<Self> {
        let allowed = head.can_follow.iter().chain(&head.can_start).chain(&head.can_end);
        let penalties = allowed.map(|&is_allowed| if is_allowed { 0.0 } else { f32::NEG_INFINITY });
        let penalties = queue.store(&Vec::from_iter(penalties))?;
        Ok(Self { tags: head.tags, is_frozen: head.frozen, penalties })
    }

    /// The CRF, with its scores as they now are.
    fn crf<'s>(&self, queue: &mut Queue<'s>, network: &GpuNetwork) -> Result<GpuCrf<'s>> {
        let weights = network.head.of(network.weights());
        GpuCrf::new(queue, self.tags, weights, Some(self.penalties.slice()))
    }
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
}

/// The teacher if the batch has one, and else its gold labels.
fn send_target<'s>(queue: &mut Queue<'s>, batch: &Batch) -> Result<Target<'s>> {
    match &batch.teacher {
        Some(teacher) => {
            assert_eq!(teacher.marginals.nrows(), batch.packing.rows());
            Target::send_teacher(queue, teacher)
        }
        None => {
            assert_eq!(batch.allowed.nrows(), batch.packing.rows());
            Target::send_gold(queue, batch.allowed.view())
        }
    }
}

fn emissions_of<'s>(tokens: Pass<'s>, scores: Matrix<'s>) -> Emissions<'s> {
    Emissions { scores, packing: tokens.packing, is_padded: false }
}

impl Engine for GpuEngine {
    fn train(&mut self, batch: &Batch, step: Step) -> Result<()> {
        let network = &self.network;
        let queue = &mut self.lease.begin();
        let target = send_target(queue, batch)?;
        let sent = network.send(queue, batch, Some(step.key))?;
        let (scores, saved) = network.forward(queue, &sent)?;

        let crf = self.head.crf(queue, network)?;
        let posterior = crf.forward_backward(queue, emissions_of(sent.tokens, scores), target)?;
        let gradients = self.gradients.slice();
        let d_scores = if self.head.is_frozen { None } else { Some(network.head.of(gradients)) };
        let total_loss = Some(self.total_loss.slice());
        let d_emissions = posterior.gradients(queue, step.scale, d_scores, total_loss)?;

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
        let queue = &mut self.lease.begin();
        let target = send_target(queue, batch)?;
        let sent = self.network.send(queue, batch, None)?;
        let (scores, _) = self.network.forward(queue, &sent)?;
        let crf = self.head.crf(queue, &self.network)?;
        crf.forward_backward(queue, emissions_of(sent.tokens, scores), target)?.total_loss(queue)
    }

    #[cfg(test)]
    fn decode(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let queue = &mut self.lease.begin();
        let sent = self.network.send(queue, batch, None)?;
        let (scores, _) = self.network.forward(queue, &sent)?;
        let crf = self.head.crf(queue, &self.network)?;
        let best = crf.viterbi(queue, emissions_of(sent.tokens, scores))?;
        queue.download(best.tags)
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
