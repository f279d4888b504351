//! The launches of `kernels/crf.cu`, which has the equations.

use crate::cuda::card::Card;
use crate::cuda::kernels::{CrfKernels, Lattices, Target, TargetKind};
use crate::cuda::launch::{Grid, WARP};
use crate::cuda::memory::{Matrix, Slice};
use crate::cuda::packing::Packing;
use crate::cuda::stream::Queue;
use crate::error::{Error, Result};

/// A block has a thread for each tag.
const MAX_TAGS: usize = 1024;

/// About how many threads sum the gradients of the scores.
const SUMMING_THREADS: usize = 1 << 18;

/// A CRF's scores, made ready for one pass.
#[derive(Clone, Copy)]
pub(crate) struct GpuCrf<'s> {
    kernels: &'static CrfKernels,
    tags: usize,
    scores: Slice<'s, f32>,
    factors: Slice<'s, f32>,
    peaks: Slice<'s, f32>,
}

/// The emissions of a batch.
#[derive(Clone, Copy)]
pub(crate) struct Emissions<'s> {
    pub scores: Matrix<'s>,
    pub packing: Packing<'s>,
    /// Whether some rows belong to no sentence.
    pub is_padded: bool,
}

/// The result of the forward and backward algorithms.
pub(crate) struct Posterior<'s> {
    crf: GpuCrf<'s>,
    lattices: Lattices<'s>,
    target: Target<'s>,
    marginals: Matrix<'s>,
    /// By rank.
    pub log_z: Slice<'s, f64>,
    /// By rank, of the paths that the target allows. Empty if there is no target.
    pub target_log_z: Slice<'s, f64>,
}

/// The result of Viterbi.
pub(crate) struct BestPaths<'s> {
    /// By row.
    pub tags: Slice<'s, u32>,
    /// By rank.
    pub scores: Slice<'s, f64>,
}

/// Says why a CRF of this size cannot run on the GPU, if it cannot.
pub(crate) fn check_tags(tags: usize) -> Result<()> {
    if !(1..=MAX_TAGS).contains(&tags) {
        return Err(Error::input(format!(
            "the cuda device takes up to {MAX_TAGS} tags, not {tags}"
        )));
    }
    Ok(())
}

/// Compiles the kernels now, and not in the middle of a pass.
pub(crate) fn load_kernels(card: &Card) -> Result<()> {
    CrfKernels::load(card, "").map(drop)
}

/// The number of scores: the transitions, then the start scores, then the end scores.
pub(crate) fn score_count(tags: usize) -> usize {
    (tags + 2) * tags
}

impl<'s> GpuCrf<'s> {
    /// The CRF whose scores are `weights` plus any `penalties`.
    pub(crate) fn new(
        queue: &mut Queue<'s>,
        tags: usize,
        weights: Slice<f32>,
        penalties: Option<Slice<f32>>,
    ) -> Result<Self> {
        assert_eq!(weights.len(), score_count(tags));
        let kernels = CrfKernels::load(queue.card(), "")?;
        let scores = queue.scratch(weights.len())?;
        let factors = queue.scratch(2 * tags * tags)?;
        let peaks = queue.scratch(2 * tags)?;
        let grid = Grid::new(tags, WARP).times(2);
        kernels.crf_prepare(queue, grid, weights, penalties, tags, scores, factors, peaks)?;
        Ok(Self { kernels, tags, scores, factors, peaks })
    }

    /// Sums over all paths, and over those of the target.
    pub(crate) fn forward_backward(
        self,
        queue: &mut Queue<'s>,
        emissions: Emissions,
        target: Target<'s>,
    ) -> Result<Posterior<'s>> {
        assert_eq!(emissions.scores.columns(), self.tags);
        let sentences = emissions.packing.sentences();
        let rows = emissions.scores.rows();
        let cells = emissions.scores.len();
        // A single gold path, or a teacher, has a score and marginals but needs no recursion.
        let scored = if target.kind == TargetKind::None { 1 } else { 2 };
        let recursions = if target.kind == TargetKind::ManyPaths { 2 } else { 1 };

        let marginals = queue.scratch(scored * cells)?;
        let log_z = queue.scratch(scored * sentences)?;
        let ranks = queue.scratch(rows)?;
        if emissions.is_padded {
            queue.fill(ranks, u8::MAX)?;
        }
        let lattices = Lattices {
            messages: queue.scratch(2 * recursions * cells)?.address(),
            alphas: queue.scratch(recursions * cells)?.address(),
            marginals: marginals.address(),
            log_z: log_z.address(),
            ranks: ranks.address(),
            previous: queue.scratch(rows)?.address(),
            is_last: queue.scratch(rows)?.address(),
            sentences: sentences as u32,
            rows: rows as u32,
            tags: self.tags as u32,
        };
        let grid = Grid::new(sentences, self.tags).times(scored + recursions);
        self.kernels.crf_forward_backward(
            queue,
            grid.sharing::<f32>(2 * WARP + 3 * self.tags),
            emissions.scores,
            self.scores,
            self.factors,
            self.peaks,
            target,
            emissions.packing,
            lattices,
        )?;
        Ok(Posterior {
            crf: self,
            lattices,
            target,
            marginals: Matrix::new(marginals.part(0..cells), rows, self.tags),
            log_z: log_z.part(0..sentences),
            target_log_z: log_z.part(sentences..log_z.len()),
        })
    }

    pub(crate) fn viterbi(
        self,
        queue: &mut Queue<'s>,
        emissions: Emissions,
    ) -> Result<BestPaths<'s>> {
        assert_eq!(emissions.scores.columns(), self.tags);
        let sentences = emissions.packing.sentences();
        let back_pointers = queue.scratch(emissions.scores.len())?;
        let tags = queue.scratch(emissions.scores.rows())?;
        let scores = queue.scratch(sentences)?;
        self.kernels.crf_viterbi(
            queue,
            Grid::new(sentences, self.tags).sharing::<f64>(3 * self.tags),
            emissions.scores,
            self.scores,
            emissions.packing,
            back_pointers,
            tags,
            scores,
        )?;
        Ok(BestPaths { tags, scores })
    }
}

impl<'s> Posterior<'s> {
    /// The probability of each tag at each row. There must be no target.
    pub(crate) fn marginals(&self, queue: &mut Queue) -> Result<Matrix<'s>> {
        assert!(self.target.kind == TargetKind::None);
        let grid = Grid::warps(self.marginals.rows());
        self.crf.kernels.crf_marginals(queue, grid, self.lattices, self.target, 1.0, None)?;
        Ok(self.marginals)
    }

    /// log Z of all paths and of the target's, by rank, on the host.
    fn download_log_z(&self, queue: &mut Queue) -> Result<[Vec<f64>; 2]> {
        Ok([queue.download(self.log_z)?, queue.download(self.target_log_z)?])
    }

    /// Each rank's loss against gold labels.
    pub(crate) fn losses(&self, queue: &mut Queue) -> Result<Vec<f64>> {
        let [all, gold] = self.download_log_z(queue)?;
        Ok(all.into_iter().zip(gold).map(|(all, gold)| loss_from(all, gold)).collect())
    }

    /// The batch's loss. A teacher's scores are spread evenly, so only the sum has a meaning.
    pub(crate) fn total_loss(&self, queue: &mut Queue) -> Result<f64> {
        let [all, target] = self.download_log_z(queue)?;
        Ok(loss_from(all.iter().sum(), target.iter().sum()))
    }

    /// The gradient of `scale` times the summed loss by the emissions. That by the scores goes to
    /// any `d_scores`, and the loss is added to any `total`. There must be a target.
    pub(crate) fn gradients(
        &self,
        queue: &mut Queue<'s>,
        scale: f32,
        d_scores: Option<Slice<f32>>,
        total: Option<Slice<f64>>,
    ) -> Result<Matrix<'s>> {
        assert!(self.target.kind != TargetKind::None);
        let Self { lattices, target, .. } = *self;
        let GpuCrf { kernels, scores, .. } = self.crf;
        let d_emissions = queue.matrix_like(self.marginals)?;
        let rows = d_emissions.rows();
        let grid = Grid::warps(rows);
        kernels.crf_marginals(queue, grid, lattices, target, scale, Some(d_emissions.values()))?;

        let count = d_scores.map_or(0, Slice::len);
        assert!(count == 0 || count == scores.len());
        let share_count = (SUMMING_THREADS / count.max(Grid::THREADS)).min(rows / 4).max(1);
        let shares = queue.scratch(share_count * count)?;
        let grid = Grid::over(count).times(share_count);
        kernels.crf_score_gradients(queue, grid, lattices, scores, target, shares)?;
        kernels.crf_collect(
            queue,
            Grid::warps(count + 1),
            lattices,
            target,
            shares,
            share_count,
            count,
            scale,
            d_scores,
            total,
        )?;
        Ok(d_emissions)
    }
}

/// Infinite if no path meets the target, and never below 0 for rounding.
fn loss_from(log_z: f64, target_log_z: f64) -> f64 {
    if target_log_z == f64::NEG_INFINITY {
        return f64::INFINITY;
    }
    (log_z - target_log_z).clamp(0.0, f64::INFINITY)
}
