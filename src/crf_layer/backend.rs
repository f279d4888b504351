//! The one place where the public CRF chooses its device.

use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use rayon::prelude::*;

use crate::crf::{CrfGradients, CrfParams, Emissions, Path, Workspace, inputs};
use crate::cuda::crf::transfer::OnGpu;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::math::{Float, Packing};

/// A CRF with the checked and packed emissions of one call.
pub(super) struct Batch<'a, F> {
    pub(super) params: &'a CrfParams<F>,
    pub(super) packing: Packing,
    pub(super) emissions: Array2<F>,
}

/// What every device computes of a batch. Results by sentence are in the caller's order, and `None`
/// for a sentence with no path.
pub(super) trait Backend<F> {
    fn log_partitions(self: Box<Self>) -> Result<Vec<f64>>;
    fn losses(self: Box<Self>, allowed: ArrayView2<bool>) -> Result<Vec<f64>>;
    fn gradients(
        self: Box<Self>,
        allowed: ArrayView2<bool>,
        d_emissions: ArrayViewMut2<F>,
    ) -> Result<(Vec<f64>, CrfGradients<F>)>;
    fn marginals(self: Box<Self>) -> Result<Vec<Option<Array2<F>>>>;
    fn decode(self: Box<Self>) -> Result<Vec<Option<Path>>>;
}

/// Says why a CRF of this type and size cannot run on the device, if it cannot.
pub(super) fn check_device<F: Float>(device: Device, tags: usize) -> Result<()> {
    if device == Device::Cpu {
        return Ok(());
    }
    if size_of::<F>() != size_of::<f32>() {
        return Err(Error::Device("the cuda device computes in f32, not in f64".into()));
    }
    OnGpu::check(device, tags)
}

impl<'a, F: Float> Batch<'a, F> {
    pub(super) fn new(params: &'a CrfParams<F>, sentences: &[ArrayView2<F>]) -> Result<Self> {
        let packing = Packing::new(sentences.iter().map(|sentence| sentence.nrows()));
        let emissions = inputs::pack(&packing, sentences, params.tags())?;
        Ok(Self { params, packing, emissions })
    }

    /// The batch on a device.
    pub(super) fn on(&self, device: Device) -> Result<Box<dyn Backend<F> + '_>> {
        if device == Device::Cpu {
            return Ok(Box::new(OnCpu(self)));
        }
        Ok(Box::new(OnGpu::on(device, self.params, &self.packing, &self.emissions)?))
    }

    /// What `job` makes of each sentence, in the caller's order, on all threads of the CPU.
    pub(super) fn map_sentences<R: Send>(
        &self,
        job: impl Fn(Emissions<F>, &mut Workspace<F>) -> R + Sync,
    ) -> Vec<R> {
        let of_rank = |workspace: &mut _, rank| {
            job(Emissions::packed(self.emissions.view(), &self.packing, rank), workspace)
        };
        let ranks = (0..self.packing.sentences()).into_par_iter().with_min_len(4);
        let by_rank: Vec<_> = ranks.map_init(Workspace::default, of_rank).collect();
        self.packing.in_order(by_rank)
    }
}

struct OnCpu<'a, F>(&'a Batch<'a, F>);

impl<F: Float> Backend<F> for OnCpu<'_, F> {
    fn log_partitions(self: Box<Self>) -> Result<Vec<f64>> {
        let batch = self.0;
        Ok(batch.map_sentences(|emissions, workspace| batch.params.log_z(emissions, workspace)))
    }

    fn losses(self: Box<Self>, allowed: ArrayView2<bool>) -> Result<Vec<f64>> {
        let Batch { params, packing, emissions } = self.0;
        Ok(params.losses(packing, emissions.view(), allowed))
    }

    fn gradients(
        self: Box<Self>,
        allowed: ArrayView2<bool>,
        d_emissions: ArrayViewMut2<F>,
    ) -> Result<(Vec<f64>, CrfGradients<F>)> {
        let Batch { params, packing, emissions } = self.0;
        let weights = vec![F::one(); packing.sentences()];
        Ok(params.weighted_gradients(packing, emissions.view(), allowed, &weights, d_emissions))
    }

    fn marginals(self: Box<Self>) -> Result<Vec<Option<Array2<F>>>> {
        let batch = self.0;
        Ok(batch.map_sentences(|emissions, workspace| {
            let posterior = batch.params.forward_backward(emissions, workspace, true);
            posterior.log_z().is_finite().then(|| posterior.marginals().to_owned())
        }))
    }

    fn decode(self: Box<Self>) -> Result<Vec<Option<Path>>> {
        let batch = self.0;
        Ok(batch.map_sentences(|emissions, workspace| batch.params.viterbi(emissions, workspace)))
    }
}

impl<F: Float> Backend<F> for OnGpu<'_> {
    fn log_partitions(self: Box<Self>) -> Result<Vec<f64>> {
        OnGpu::log_partitions(*self)
    }

    fn losses(self: Box<Self>, allowed: ArrayView2<bool>) -> Result<Vec<f64>> {
        OnGpu::losses(*self, allowed)
    }

    fn gradients(
        self: Box<Self>,
        allowed: ArrayView2<bool>,
        d_emissions: ArrayViewMut2<F>,
    ) -> Result<(Vec<f64>, CrfGradients<F>)> {
        OnGpu::gradients(*self, allowed, d_emissions)
    }

    fn marginals(self: Box<Self>) -> Result<Vec<Option<Array2<F>>>> {
        OnGpu::marginals(*self)
    }

    fn decode(self: Box<Self>) -> Result<Vec<Option<Path>>> {
        OnGpu::decode(*self)
    }
}
