//! Training on the CPU.

use ndarray::Array2;

use super::engine::{Engine, Optimizer, State, Step};
use super::optimizer::Slot;
use crate::Result;
use crate::features::Batch;
use crate::model::architecture::Table;
use crate::model::{Architecture, Network, TensorSpec, Weights, Workspace};
use crate::nn::Mode;

pub(crate) struct CpuEngine {
    network: Network<f32>,
    workspace: Workspace<f32>,
    tensors: Vec<TensorSpec>,
    /// The name of the sparse features' tensor.
    sparse: Option<String>,
    optimizer: Optimizer,
    moments: Vec<Weights>,
    loss: f64,
}

impl CpuEngine {
    pub(crate) fn new(architecture: &Architecture, optimizer: Optimizer, state: State) -> Self {
        let (tensors, mut moments) = (architecture.tensors(), state.moments);
        let zeros = |spec: &TensorSpec| (spec.name.clone(), Array2::zeros(spec.dim()));
        moments
            .resize_with(optimizer.rule.moments(), || Weights(tensors.iter().map(zeros).collect()));
        Self {
            network: Network::new(architecture, &state.weights, Mode::Training),
            workspace: Workspace::default(),
            sparse: architecture.sparse.as_ref().map(Table::tensor_name),
            tensors,
            optimizer,
            moments,
            loss: 0.0,
        }
    }
}

impl Engine for CpuEngine {
    fn train(&mut self, batch: &Batch, step: Step) -> Result<()> {
        self.loss += self.network.learn(batch, Some(step.key), step.scale, &mut self.workspace);

        let mut moments = self.moments.iter_mut().map(|all| all.0.iter_mut().map(|(_, one)| one));
        let (m, mut v) = (moments.next().expect("each rule has an m"), moments.next());
        let all = self.tensors.iter().zip(self.network.parameters()).zip(m);
        let slots = all.filter_map(|((spec, parameter), m)| {
            let v = v.as_mut().and_then(Iterator::next);
            let rate = match spec.table {
                true if self.sparse.as_ref() == Some(&spec.name) => step.sparse_rate,
                true => step.table_rate,
                false => step.rate,
            };
            (!spec.frozen).then_some(Slot { parameter, rate, m, v })
        });
        self.optimizer.update(slots.collect(), step);
        self.network.prepare();
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn loss(&mut self, batch: &Batch) -> Result<f64> {
        let emissions = self.network.forward(batch, None, &mut self.workspace);
        Ok(self.network.chain().loss(&batch.packing, emissions.view(), batch.allowed.view()))
    }

    fn decode(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let emissions = self.network.forward(batch, None, &mut self.workspace);
        Ok(self.network.chain().decode(&batch.packing, emissions.view()))
    }

    fn weights(&mut self) -> Result<Weights> {
        let named = self.tensors.iter().zip(self.network.parameters());
        Ok(Weights(named.map(|(spec, tensor)| (spec.name.clone(), tensor.value.clone())).collect()))
    }

    fn moments(&mut self) -> Result<Vec<Weights>> {
        Ok(self.moments.clone())
    }
}
