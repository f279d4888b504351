//! One call of the public CRF on the GPU: scores go there, and results come back in the caller's
//! order.

use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::gpu_crf::{Emissions, GpuCrf, check_tags, load_kernels};
use crate::crf::{CrfGradients, CrfParams, Path, inputs};
use crate::cuda;
use crate::cuda::card::Card;
use crate::cuda::kernels::Target;
use crate::cuda::memory::Matrix;
use crate::cuda::pool::Pool;
use crate::cuda::stream::Queue;
use crate::device::Device;
use crate::error::Result;
use crate::math::{Float, Packing};

pub(crate) struct OnGpu<'a> {
    pool: &'static Pool,
    tags: usize,
    scores: Vec<f32>,
    packing: &'a Packing,
    emissions: Vec<f32>,
}

impl<'a> OnGpu<'a> {
    /// Says why a CRF of this size cannot run on the device, if it cannot.
    pub fn check(device: Device, tags: usize) -> Result<()> {
        check_tags(tags)?;
        load_kernels(Card::of(device)?)
    }

    pub fn on<F: Float>(
        device: Device,
        params: &CrfParams<F>,
        packing: &'a Packing,
        emissions: &Array2<F>,
    ) -> Result<Self> {
        let to_f32 = |x: &F| x.wide() as f32;
        let scores = params.transitions.iter().chain(&params.start).chain(&params.end);
        let emissions = emissions.as_slice().expect("it was just packed");
        Ok(Self {
            pool: Pool::of(Card::of(device)?)?,
            tags: params.tags(),
            scores: scores.map(to_f32).collect(),
            packing,
            emissions: emissions.iter().map(to_f32).collect(),
        })
    }

    /// Runs `job` in a pass of its own, with the scores and the emissions sent.
    fn run<R>(
        &self,
        job: impl for<'s> FnOnce(&mut Queue<'s>, GpuCrf<'s>, Emissions<'s>) -> Result<R>,
    ) -> Result<R> {
        let mut lease = self.pool.lease()?;
        let mut queue = lease.begin();
        let packing = cuda::packing::Packing::send(&mut queue, self.packing)?;
        let weights = queue.send(&self.scores)?;
        let scores = Matrix::new(queue.send(&self.emissions)?, self.packing.rows(), self.tags);
        let crf = GpuCrf::new(&mut queue, self.tags, weights, None)?;
        job(&mut queue, crf, Emissions { scores, packing, is_padded: false })
    }

    pub fn log_partitions(self) -> Result<Vec<f64>> {
        let by_rank = self.run(|queue, crf, emissions| {
            let posterior = crf.forward_backward(queue, emissions, Target::NONE)?;
            queue.download(posterior.log_z)
        })?;
        Ok(self.packing.in_order(by_rank))
    }

    pub fn losses(self, allowed: ArrayView2<bool>) -> Result<Vec<f64>> {
        let by_rank = self.run(|queue, crf, emissions| {
            let gold = Target::send_gold(queue, allowed)?;
            crf.forward_backward(queue, emissions, gold)?.losses(queue)
        })?;
        Ok(self.packing.in_order(by_rank))
    }

    pub fn gradients<F: Float>(
        self,
        allowed: ArrayView2<bool>,
        mut d_emissions: ArrayViewMut2<F>,
    ) -> Result<(Vec<f64>, CrfGradients<F>)> {
        self.run(|queue, crf, emissions| {
            let gold = Target::send_gold(queue, allowed)?;
            let posterior = crf.forward_backward(queue, emissions, gold)?;
            let d_scores = queue.matrix(self.tags + 2, self.tags)?;
            let d = posterior.gradients(queue, 1.0, Some(d_scores.values()), None)?;
            d_emissions.assign(&download(queue, d)?);
            let gradients = CrfGradients::from_rows(download(queue, d_scores)?);
            Ok((self.packing.in_order(posterior.losses(queue)?), gradients))
        })
    }

    /// None for a sentence that has no path.
    pub fn marginals<F: Float>(self) -> Result<Vec<Option<Array2<F>>>> {
        let (marginals, log_z) = self.run(|queue, crf, emissions| {
            let posterior = crf.forward_backward(queue, emissions, Target::NONE)?;
            let marginals = posterior.marginals(queue)?;
            Ok((download(queue, marginals)?, queue.download(posterior.log_z)?))
        })?;
        let marginals = inputs::unpack(self.packing, &marginals);
        let sentences = marginals.into_iter().zip(self.packing.in_order(log_z));
        Ok(sentences.map(|(marginals, log_z)| log_z.is_finite().then_some(marginals)).collect())
    }

    /// None for a sentence that has no path.
    pub fn decode(self) -> Result<Vec<Option<Path>>> {
        let (tags, scores) = self.run(|queue, crf, emissions| {
            let best = crf.viterbi(queue, emissions)?;
            Ok((queue.download(best.tags)?, queue.download(best.scores)?))
        })?;
        let sentences = self.packing.unpack(&tags).into_iter().zip(self.packing.in_order(scores));
        Ok(sentences
            .map(|(tags, score)| score.is_finite().then_some(Path { tags, score }))
            .collect())
    }
}

fn download<F: Float>(queue: &mut Queue, matrix: Matrix) -> Result<Array2<F>> {
    Ok(queue.download_matrix(matrix)?.mapv(|x| F::of(x.into())))
}
