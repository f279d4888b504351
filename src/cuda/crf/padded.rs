//! The CRF on padded tensors that are on the GPU already, in the order of their owner's stream.

use super::gpu_crf::{Emissions, GpuCrf, check_tags, score_count};
use crate::cuda::card::Card;
use crate::cuda::kernels::{PaddedKernels, Padding, Target};
use crate::cuda::launch::Grid;
use crate::cuda::memory::{Matrix, Slice};
use crate::cuda::packing::{Packing, check_rows};
use crate::cuda::pool::Pool;
use crate::cuda::stream::Queue;
use crate::device::Device;
use crate::error::Result;

/// A padded batch, by the addresses of its tensors. The methods only queue work on `stream`.
///
/// A sentence with a score that is NaN or plus infinity, or with a tag out of range, gets NaN as its
/// loss, log Z or score, and in its gradients.
///
/// # Safety
///
/// For every method: each address is that of a contiguous tensor on the card, of the stated type and
/// shape, that stays allocated until the stream has done the work; and `stream` is a stream of the
/// card's primary context, or 0.
#[derive(Clone, Copy, Debug)]
pub struct CudaBatch {
    /// The number of the GPU.
    pub card: u32,
    /// A `CUstream`.
    pub stream: usize,
    /// The size of the batch.
    pub sentences: usize,
    /// The padded length.
    pub positions: usize,
    /// At most 1,024.
    pub tags: usize,
    /// Whether tensors are `[sentence, position, ..]`, and not `[position, sentence, ..]`.
    pub batch_first: bool,
    /// `f32`, with a last axis of tags.
    pub emissions: u64,
    /// `bool`: the positions that each sentence consists of. 0 stands for all.
    pub mask: u64,
    /// `f32`, `[tags + 2, tags]`: the transitions, then the start scores, then the end scores.
    pub scores: u64,
}

/// The address of a batch's gold labels.
#[derive(Clone, Copy, Debug)]
pub enum CudaGold {
    /// `i64`, shaped like the mask.
    Tags(u64),
    /// `bool`, shaped like the emissions.
    Allowed(u64),
}

/// A batch with its tokens moved to the CRF's rows.
struct Gathered<'s> {
    kernels: &'static PaddedKernels,
    padding: Padding,
    /// The row of each position of each sentence.
    rows: Slice<'s, u32>,
    /// By sentence; NaN marks bad input.
    weights: Slice<'s, f32>,
    crf: GpuCrf<'s>,
    emissions: Emissions<'s>,
    target: Target<'s>,
}

#[allow(clippy::missing_errors_doc, clippy::missing_safety_doc, reason = "see the type")]
impl CudaBatch {
    /// Writes each sentence's loss, as `f64`.
    pub unsafe fn losses(&self, gold: CudaGold, losses: u64) -> Result<()> {
        self.run(Some(gold), 0, |queue, batch| {
            let posterior = batch.crf.forward_backward(queue, batch.emissions, batch.target)?;
            let losses = tensor(losses, self.sentences);
            batch.results(queue, posterior.log_z, Some(posterior.target_log_z), losses)
        })
    }

    /// Writes the losses, and the gradients of their sum with these `f32` weights, shaped like the
    /// emissions and the scores.
    pub unsafe fn gradients(
        &self,
        gold: CudaGold,
        weights: u64,
        losses: u64,
        d_emissions: u64,
        d_scores: u64,
    ) -> Result<()> {
        self.run(Some(gold), weights, |queue, batch| {
            let posterior = batch.crf.forward_backward(queue, batch.emissions, batch.target)?;
            let d_scores = tensor(d_scores, score_count(self.tags));
            let packed = posterior.gradients(queue, 1.0, Some(d_scores), None)?;
            batch.scatter(queue, packed, tensor(d_emissions, packed.len()))?;
            let losses = tensor(losses, self.sentences);
            batch.results(queue, posterior.log_z, Some(posterior.target_log_z), losses)
        })
    }

    /// Writes the marginals, shaped like the emissions, and each sentence's log Z, as `f64`. That is
    /// minus infinity if it has no path.
    pub unsafe fn marginals(&self, marginals: u64, log_z: u64) -> Result<()> {
        self.run(None, 0, |queue, batch| {
            let posterior = batch.crf.forward_backward(queue, batch.emissions, Target::NONE)?;
            let packed = posterior.marginals(queue)?;
            batch.scatter(queue, packed, tensor(marginals, packed.len()))?;
            batch.results(queue, posterior.log_z, None, tensor(log_z, self.sentences))
        })
    }

    /// Writes the best paths, as `i64` shaped like the mask with -100 where it is off, and their
    /// scores, as `f64`. A score is minus infinity if there is no path.
    pub unsafe fn decode(&self, paths: u64, scores: u64) -> Result<()> {
        self.run(None, 0, |queue, batch| {
            let best = batch.crf.viterbi(queue, batch.emissions)?;
            let paths = tensor(paths, batch.rows.len());
            let grid = Grid::over(paths.len());
            let Gathered { kernels, padding, rows, .. } = batch;
            kernels.padded_scatter_tags(queue, grid, padding, rows, best.tags, paths)?;
            batch.results(queue, best.scores, None, tensor(scores, self.sentences))
        })
    }

    fn run(
        &self,
        gold: Option<CudaGold>,
        weights: u64,
        job: impl for<'s> FnOnce(&mut Queue<'s>, Gathered<'s>) -> Result<()>,
    ) -> Result<()> {
        check_tags(self.tags)?;
        check_rows(self.sentences.max(1).saturating_mul(self.positions.max(1)))?;
        let mut lease = Pool::of(Card::of(Device::CudaIndex(self.card))?)?.lease()?;
        // SAFETY: the callers of the public methods vouch for the stream.
        let mut queue = unsafe { lease.stream().begin_on(self.stream as _) }?;
        let batch = self.gather(&mut queue, gold, weights)?;
        job(&mut queue, batch)
    }

    fn gather<'s>(
        &self,
        queue: &mut Queue<'s>,
        gold: Option<CudaGold>,
        given_weights: u64,
    ) -> Result<Gathered<'s>> {
        let Self { sentences, positions, tags, .. } = *self;
        let kernels = PaddedKernels::load(queue.card(), "")?;
        let padding = Padding {
            sentences: sentences as u32,
            positions: positions as u32,
            tags: tags as u32,
            batch_first: self.batch_first.into(),
        };
        let rows = queue.scratch(sentences * positions)?;
        let offsets = queue.scratch(positions + 1)?;
        let lengths = queue.scratch(sentences)?;
        let weights = queue.scratch(sentences)?;
        kernels.padded_index(
            queue,
            Grid::over(sentences.max(offsets.len())),
            padding,
            Some(tensor(self.mask, rows.len())),
            Some(tensor(given_weights, sentences)),
            rows,
            offsets,
            lengths,
            weights,
        )?;

        let packed = queue.matrix(rows.len(), tags)?;
        let scores = tensor(self.scores, score_count(tags));
        let mut allowed = None;
        let mut target = Target::NONE;
        if let Some(gold) = gold {
            let mask = *allowed.insert(queue.scratch(packed.len())?);
            target = Target::gold(mask, matches!(gold, CudaGold::Tags(_)));
            target.weights = weights.address();
        }
        let (gold_tags, gold_allowed) = match gold {
            Some(CudaGold::Tags(address)) => (Some(tensor(address, rows.len())), None),
            Some(CudaGold::Allowed(address)) => (None, Some(tensor(address, packed.len()))),
            None => (None, None),
        };
        kernels.padded_gather(
            queue,
            Grid::over(packed.len().max(scores.len())),
            padding,
            rows,
            tensor(self.emissions, packed.len()),
            scores,
            gold_tags,
            gold_allowed,
            packed.values(),
            allowed,
            weights,
        )?;

        let crf = GpuCrf::new(queue, tags, scores, None)?;
        let packing = Packing::new(offsets, lengths);
        let emissions = Emissions { scores: packed, packing, is_padded: true };
        Ok(Gathered { kernels, padding, rows, weights, crf, emissions, target })
    }
}

/// One of the tensors that the public methods are given. At address 0, it is the null pointer.
fn tensor<'a, T: Copy>(address: u64, len: usize) -> Slice<'a, T> {
    // SAFETY: their callers vouch for it.
    unsafe { Slice::from_raw(address, len) }
}

impl Gathered<'_> {
    fn scatter(&self, queue: &mut Queue, packed: Matrix, padded: Slice<f32>) -> Result<()> {
        let grid = Grid::over(padded.len());
        self.kernels.padded_scatter(queue, grid, self.padding, self.rows, packed.values(), padded)
    }

    /// Writes each sentence's value or, given the log Z of its gold too, its loss.
    fn results(
        &self,
        queue: &mut Queue,
        values: Slice<f64>,
        gold_values: Option<Slice<f64>>,
        results: Slice<f64>,
    ) -> Result<()> {
        let count = results.len();
        let grid = Grid::over(count);
        self.kernels.padded_results(queue, grid, count, values, gold_values, self.weights, results)
    }
}
