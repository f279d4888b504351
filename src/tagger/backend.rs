//! From sentences to emissions, for tagging.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::Arc;

use ndarray::Array2;

use crate::cuda::network::GpuNetwork;
use crate::data::Sentence;
use crate::features::batch;
use crate::math::Packing;
use crate::model::{Model, ModelSpec, Network, Workspace};
use crate::nn::Mode;
use crate::{Device, Result};

/// A model's network, made ready on a device.
pub(crate) struct InferenceBackend {
    spec: Arc<ModelSpec>,
    backend: Backend,
}

enum Backend {
    Cpu(Box<Network<f32>>),
    Gpu(Box<GpuNetwork>),
}

thread_local!(static WORKSPACE: RefCell<Workspace<f32>> = RefCell::default());

impl InferenceBackend {
    pub(crate) fn new(model: &Model, device: Device) -> Result<Self> {
        let (architecture, weights) = (&model.spec.architecture, &*model.weights);
        let backend = match device {
            Device::Cpu => Backend::Cpu(Network::new(architecture, weights, Mode::Tagging).into()),
            Device::Cuda => Backend::Gpu(GpuNetwork::new(architecture, weights)?.into()),
        };
        Ok(Self { spec: Arc::clone(&model.spec), backend })
    }

    /// A row of tag scores for each token, computed on the calling thread.
    pub(crate) fn emissions(&self, sentences: &[&Sentence]) -> Result<(Packing, Array2<f32>)> {
        let batch = self.spec.features.batch(sentences);
        let emissions = match &self.backend {
            Backend::Cpu(network) => WORKSPACE
                .with_borrow_mut(|workspace| network.forward(&batch, None, workspace).to_owned()),
            Backend::Gpu(network) => network.emissions(&batch)?,
        };
        Ok((batch.packing, emissions))
    }

    /// Groups sentences of like length into batches, the longest first.
    pub(crate) fn batches(&self, lengths: &[usize]) -> Vec<Vec<usize>> {
        let (sentences, tokens) = match self.backend {
            Backend::Cpu(_) => (24, 8192),
            Backend::Gpu(_) => (1024, 32_768),
        };
        let mut order: Vec<_> = (0..lengths.len()).collect();
        order.sort_by_key(|&i| Reverse(lengths[i]));
        batch::group(&order, lengths, sentences, tokens)
    }
}
