//! From sentences to emissions, for tagging.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;

use crate::control::Control;
use crate::corpus::Sentence;
use crate::cuda::network::GpuNetwork;
use crate::cuda::transformer::GpuEncoder;
use crate::device::Device;
use crate::error::Result;
use crate::features::{Batch, TokenVectors, batch};
use crate::math::Packing;
use crate::model::{Model, ModelSpec, Network, Workspace};
use crate::threads::Threads;
use crate::transformer::LayerRunner;

/// A model's network, made ready on a device.
pub(crate) struct InferenceBackend {
    spec: Arc<ModelSpec>,
    /// One for each member of the ensemble.
    networks: Vec<Backend>,
    /// The transformer's layers, if there is one and the device is a GPU.
    gpu_encoder: Option<GpuEncoder>,
}

enum Backend {
    Cpu(Box<Network<f32>>),
    Gpu(Box<GpuNetwork>),
}

thread_local!(static WORKSPACE: RefCell<Workspace<f32>> = RefCell::default());

impl Backend {
    fn emissions(&self, batch: &Batch) -> Result<Array2<f32>> {
        match self {
            Self::Cpu(network) => Ok(WORKSPACE
                .with_borrow_mut(|workspace| network.forward(batch, None, workspace).to_owned())),
            Self::Gpu(network) => network.emissions(batch),
        }
    }
}

impl InferenceBackend {
    pub(crate) fn new(model: &Model, device: Device) -> Result<Self> {
        let of_member = |member| {
            if device == Device::Cpu {
                return Ok(Backend::Cpu(model.tagging_network(member).into()));
            }
            let weights = model.float_weights().of_member(member);
            Ok(Backend::Gpu(
                GpuNetwork::on(device, &model.spec.architecture.member(), &weights)?.into(),
            ))
        };
        let networks =
            (0..model.spec.architecture.members).map(of_member).collect::<Result<_>>()?;
        let gpu_encoder = match &model.spec.features.transformer {
            Some(transformer) if device != Device::Cpu => {
                Some(GpuEncoder::on(device, &transformer.encoder)?)
            }
            _ => None,
        };
        Ok(Self { spec: Arc::clone(&model.spec), networks, gpu_encoder })
    }

    pub(crate) fn has_transformer(&self) -> bool {
        self.spec.features.transformer.is_some()
    }

    /// Runs the transformer, if there is one. Neighbours with
    /// equal `documents` are each other's context.
    pub(crate) fn encode(
        &self,
        sentences: &[&Sentence],
        documents: &[usize],
        threads: &Threads,
        control: &mut Control,
    ) -> Result<TokenVectors> {
        let runner = self.gpu_encoder.as_ref().map(|encoder| encoder as &dyn LayerRunner);
        self.spec.features.encode(sentences, documents, runner, threads, control)
    }

    /// A row of tag scores for each token of `sentences`. Each of them is, by `parts`, some tokens
    /// of one of the sentences that `vectors` were made of.
    pub(crate) fn emissions_with(
        &self,
        sentences: &[&Sentence],
        vectors: &TokenVectors,
        parts: &[(usize, Range<usize>)],
    ) -> Result<(Packing, Array2<f32>)> {
        let mut batch = self.spec.features.batch(sentences);
        vectors.fill_parts(&mut batch, parts)?;
        let emissions = self.batch_emissions(&batch)?;
        Ok((batch.packing, emissions))
    }

    /// A row of tag scores for each packed row, computed on the calling thread.
    pub(crate) fn batch_emissions(&self, batch: &Batch) -> Result<Array2<f32>> {
        let mut sum = self.networks[0].emissions(batch)?;
        for network in &self.networks[1..] {
            sum += &network.emissions(batch)?;
        }
        Ok(if self.networks.len() == 1 { sum } else { sum / self.networks.len() as f32 })
    }

    /// Groups sentences of like length into batches, the longest first.
    pub(crate) fn batches(&self, lengths: &[usize]) -> Vec<Vec<usize>> {
        let (sentences, tokens) = match self.networks[0] {
            Backend::Cpu(_) => (24, 8192),
            Backend::Gpu(_) => (1024, 32_768),
        };
        let mut order: Vec<_> = (0..lengths.len()).collect();
        order.sort_by_key(|&i| Reverse(lengths[i]));
        batch::group(&order, lengths, sentences, tokens)
    }
}
