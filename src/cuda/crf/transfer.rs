//! One call of the public CRF on the GPU: scores go there, and results come back in the caller's
//! order.

use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::{GoldMask, GpuCrf};
use crate::Result;
use crate::crf::CrfGradients;
use crate::crf::{CrfParams, Path, inputs};
use crate::cuda::{Matrix, Ptr, Stream, kernels};
use crate::math::{Float, Packing};

pub(crate) struct OnGpu<'a> {
    stream: Stream,
    chain: GpuCrf,
    packing: &'a Packing,
    sent_packing: kernels::Packing,
    emissions: Matrix,
}

impl<'a> OnGpu<'a> {
    /// Says why a CRF of this size cannot run on the device, if it cannot.
    #[allow(dead_code)]
    pub fn check(_: crate::Device, tags: usize) -> Result<()> {
        GpuCrf::load(tags).map(drop)
    }

    #[allow(dead_code)]
    pub fn on<F: Float>(
        _: crate::Device,
        params: &CrfParams<F>,
        packing: &'a Packing,
        emissions: &Array2<F>,
    ) -> Result<Self> {
        Self::new(params, packing, emissions)
    }

    pub fn new<F: Float>(
        chain: &CrfParams<F>,
        packing: &'a Packing,
        emissions: &Array2<F>,
    ) -> Result<Self> {
        let (mut stream, tags, narrow) = (Stream::new()?, chain.tags(), |x: &F| x.wide() as f32);
        let scores = chain.transitions.iter().chain(&chain.start).chain(&chain.end);
        let scores = stream.send(&Vec::from_iter(scores.map(narrow)))?;
        let values = emissions.as_slice().expect("it was just packed");
        let emissions = Matrix::new(
            stream.send(&Vec::from_iter(values.iter().map(narrow)))?,
            packing.rows(),
            tags,
        );
        let sent_packing = stream.send_packing(packing)?;
        let chain = GpuCrf::new(&mut stream, tags, scores, Ptr::NULL)?;
        Ok(Self { stream, chain, packing, sent_packing, emissions })
    }

    pub fn log_partitions(mut self) -> Result<Vec<f64>> {
        let sums = self.chain.sum(&mut self.stream, self.sent_packing, self.emissions, None)?;
        Ok(self.packing.in_order(sums.log_partitions(&mut self.stream)?))
    }

    pub fn losses(mut self, allowed: ArrayView2<bool>) -> Result<Vec<f64>> {
        let gold = Some(GoldMask::send(&mut self.stream, allowed)?);
        let sums = self.chain.sum(&mut self.stream, self.sent_packing, self.emissions, gold)?;
        Ok(self.packing.in_order(sums.losses(&mut self.stream)?))
    }

    pub fn gradients<F: Float>(
        mut self,
        allowed: ArrayView2<bool>,
        mut d_emissions: ArrayViewMut2<F>,
    ) -> Result<(Vec<f64>, CrfGradients<F>)> {
        let (stream, tags) = (&mut self.stream, self.emissions.columns());
        let gold = Some(GoldMask::send(stream, allowed)?);
        let sums = self.chain.sum(stream, self.sent_packing, self.emissions, gold)?;
        let d_scores = stream.matrix(tags + 2, tags)?;
        let d = sums.gradients(stream, 1.0, Some(d_scores.data), Ptr::NULL)?;
        d_emissions.assign(&download(stream, d)?);
        let own = CrfGradients::from_rows(download(stream, d_scores)?);
        Ok((self.packing.in_order(sums.losses(stream)?), own))
    }

    pub fn marginals<F: Float>(mut self) -> Result<Vec<Option<Array2<F>>>> {
        let stream = &mut self.stream;
        let sums = self.chain.sum(stream, self.sent_packing, self.emissions, None)?;
        let marginals = sums.marginals(stream)?;
        let marginals = inputs::unpack(self.packing, &download(stream, marginals)?);
        let log_z = self.packing.in_order(sums.log_partitions(stream)?);
        Ok(marginals
            .into_iter()
            .zip(log_z)
            .map(|(own, log_z)| log_z.is_finite().then_some(own))
            .collect())
    }

    pub fn decode(mut self) -> Result<Vec<Option<Path>>> {
        let stream = &mut self.stream;
        let (tags, scores) = self.chain.decode(stream, self.sent_packing, self.emissions)?;
        let paths = self.packing.unpack(&stream.download(tags, self.packing.rows())?);
        let scores = self.packing.in_order(stream.download(scores, self.packing.sentences())?);
        let path = |(tags, score): (_, f64)| score.is_finite().then_some(Path { tags, score });
        Ok(paths.into_iter().zip(scores).map(path).collect())
    }
}

fn download<F: Float>(stream: &mut Stream, matrix: Matrix) -> Result<Array2<F>> {
    let values = stream.download(matrix.data, matrix.len())?.into_iter().map(|x| F::of(x.into()));
    Ok(Array2::from_shape_vec((matrix.rows(), matrix.columns()), values.collect())
        .expect("the sizes agree"))
}
