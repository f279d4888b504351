//! The CRF on the GPU: the launches of `kernels/crf.cu`, which has the equations.

use std::sync::OnceLock;

use ndarray::ArrayView2;

pub(crate) mod transfer;

use crate::cuda::kernels::{CrfKernels, Gold, Lattices, Packing};
use crate::cuda::{Grid, Matrix, Ptr, Stream, WARP};
use crate::{Error, Result};

/// A block has a thread for each tag.
const MAX_TAGS: usize = 1024;

/// About how many threads sum the gradients of the scores.
const SUMMING_THREADS: usize = 1 << 18;

/// A chain's scores, made ready for one pass of a stream.
pub(crate) struct GpuCrf {
    kernels: &'static CrfKernels,
    tags: usize,
    scores: Ptr<f32>,
    factors: Ptr<f32>,
    peaks: Ptr<f32>,
}

/// The tags that gold labels allow, `[row, tag]`.
#[derive(Clone, Copy)]
pub(crate) struct GoldMask {
    allowed: Ptr<bool>,
    kind: Gold,
}

/// The forward and backward sums of a batch.
pub(crate) struct Sums<'a> {
    chain: &'a GpuCrf,
    lattices: Lattices,
    gold: GoldMask,
    sentences: usize,
    rows: usize,
}

impl GoldMask {
    const NONE: Self = Self { allowed: Ptr::NULL, kind: Gold::None };

    pub(crate) fn send(stream: &mut Stream, allowed: ArrayView2<bool>) -> Result<Self> {
        let tags = allowed.ncols().max(1);
        let allowed = allowed.as_standard_layout();
        let allowed = allowed.as_slice().expect("the layout is standard");
        let allows_one = |row: &[bool]| row.iter().map(|&tag| u16::from(tag)).sum::<u16>() == 1;
        let kind = if allowed.chunks_exact(tags).all(allows_one) {
            Gold::OnePath
        } else {
            Gold::ManyPaths
        };
        Ok(Self { allowed: stream.send(allowed)?, kind })
    }
}

impl GpuCrf {
    /// Loads the kernels, or says why a chain of this size cannot run on the GPU.
    pub(crate) fn load(tags: usize) -> Result<&'static CrfKernels> {
        static KERNELS: OnceLock<CrfKernels> = OnceLock::new();
        if tags > MAX_TAGS {
            let message = format!("the cuda device takes up to {MAX_TAGS} tags, not {tags}");
            return Err(Error::Input(message));
        }
        match KERNELS.get() {
            Some(kernels) => Ok(kernels),
            None => CrfKernels::load("").map(|kernels| KERNELS.get_or_init(|| kernels)),
        }
    }

    /// The number of scores: the transitions, then the start scores, then the end scores.
    pub(crate) fn score_count(tags: usize) -> usize {
        (tags + 2) * tags
    }

    /// The chain whose scores are `weights` plus, unless null, `penalties`.
    pub(crate) fn new(
        stream: &mut Stream,
        tags: usize,
        weights: Ptr<f32>,
        penalties: Ptr<f32>,
    ) -> Result<Self> {
        let kernels = Self::load(tags)?;
        let scores = stream.scratch(Self::score_count(tags))?;
        let (factors, peaks) = (stream.scratch(2 * tags * tags)?, stream.scratch(2 * tags)?);
        let grid = Grid::new(tags, WARP).times(2);
        kernels.crf_prepare(
            stream,
            grid,
            weights,
            penalties,
            tags as u32,
            scores,
            factors,
            peaks,
        )?;
        Ok(Self { kernels, tags, scores, factors, peaks })
    }

    /// Sums over all paths and, given gold, over those that it allows.
    pub(crate) fn sum(
        &self,
        stream: &mut Stream,
        packing: Packing,
        emissions: Matrix,
        gold: Option<GoldMask>,
    ) -> Result<Sums<'_>> {
        let gold = gold.unwrap_or(GoldMask::NONE);
        let (sentences, rows, cells) =
            (packing.sentences as usize, emissions.rows(), emissions.len());
        // A single gold path has a score and marginals, but needs no recursion.
        let (scored, scanned) = match gold.kind {
            Gold::None => (1, 1),
            Gold::OnePath => (2, 1),
            Gold::ManyPaths => (2, 2),
        };
        let lattices = Lattices {
            messages: stream.scratch(2 * scanned * cells)?,
            alphas: stream.scratch(scanned * cells)?,
            marginals: stream.scratch(scored * cells)?,
            log_z: stream.scratch(scored * sentences)?,
            ranks: stream.scratch(rows)?,
            previous: stream.scratch(rows)?,
            is_last: stream.scratch(rows)?,
        };
        let shared_floats = 2 * WARP + 3 * self.tags;
        let grid = Grid::new(sentences, self.tags).times(scored + scanned);
        self.kernels.crf_scan(
            stream,
            grid.sharing::<f32>(shared_floats),
            emissions,
            self.scores,
            self.factors,
            self.peaks,
            gold.allowed,
            gold.kind,
            packing,
            lattices,
        )?;
        Ok(Sums { chain: self, lattices, gold, sentences, rows })
    }

    /// The best tag of each row, and the score of each rank's best path.
    pub(crate) fn decode(
        &self,
        stream: &mut Stream,
        packing: Packing,
        emissions: Matrix,
    ) -> Result<(Ptr<u32>, Ptr<f64>)> {
        let sentences = packing.sentences as usize;
        let back = stream.scratch(emissions.len())?;
        let (paths, scores) = (stream.scratch(emissions.rows())?, stream.scratch(sentences)?);
        let grid = Grid::new(sentences, self.tags).sharing::<f64>(2 * self.tags);
        self.kernels.crf_viterbi(
            stream,
            grid,
            emissions,
            self.scores,
            packing,
            back,
            paths,
            scores,
        )?;
        Ok((paths, scores))
    }
}

impl Sums<'_> {
    /// Each rank's log Z.
    pub(crate) fn log_partitions(&self, stream: &mut Stream) -> Result<Vec<f64>> {
        stream.download(self.lattices.log_z, self.sentences)
    }

    /// The probability of each tag at each row.
    pub(crate) fn marginals(&self, stream: &mut Stream) -> Result<Matrix> {
        self.launch_marginals(stream, 1.0, Ptr::NULL)?;
        Ok(Matrix::new(self.lattices.marginals, self.rows, self.chain.tags))
    }

    /// Each rank's loss. It needs gold.
    pub(crate) fn losses(&self, stream: &mut Stream) -> Result<Vec<f64>> {
        let log_z = stream.download(self.lattices.log_z, 2 * self.sentences)?;
        let (all, gold) = log_z.split_at(self.sentences);
        let loss = |(all, &gold): (&f64, &f64)| {
            if gold == f64::NEG_INFINITY { -gold } else { (all - gold).clamp(0.0, f64::INFINITY) }
        };
        Ok(all.iter().zip(gold).map(loss).collect())
    }

    fn launch_marginals(&self, stream: &mut Stream, scale: f32, d: Ptr<f32>) -> Result<()> {
        self.chain.kernels.crf_marginals(
            stream,
            Grid::over(self.rows * WARP),
            self.lattices,
            self.gold.allowed,
            self.gold.kind,
            self.sentences as u32,
            self.rows as u32,
            self.chain.tags as u32,
            scale,
            d,
        )
    }

    /// The gradient of `scale` times the summed loss by the emissions. That by the scores goes to
    /// `d_scores`, and the loss is added to `total`; either may be null. It needs gold.
    pub(crate) fn gradients(
        &self,
        stream: &mut Stream,
        scale: f32,
        d_scores: Option<Ptr<f32>>,
        total: Ptr<f64>,
    ) -> Result<Matrix> {
        let Self { lattices, rows, sentences, .. } = *self;
        let GpuCrf { kernels, tags, scores, .. } = *self.chain;
        let d_emissions = stream.matrix(rows, tags)?;
        self.launch_marginals(stream, scale, d_emissions.data)?;

        let count = d_scores.map_or(0, |_| GpuCrf::score_count(tags));
        let share_count = (SUMMING_THREADS / count.max(Grid::THREADS)).min(rows / 4).max(1);
        let shares = stream.scratch(share_count * count)?;
        kernels.crf_score_gradients(
            stream,
            Grid::over(count).times(share_count),
            lattices,
            scores,
            self.gold.kind,
            rows as u32,
            tags as u32,
            shares,
        )?;
        kernels.crf_collect(
            stream,
            Grid::over((count + 1) * WARP),
            shares,
            share_count as u32,
            count as u32,
            scale,
            d_scores.unwrap_or(Ptr::NULL),
            lattices.log_z,
            sentences as u32,
            total,
        )?;
        Ok(d_emissions)
    }
}
