//! Training on the CPU.

use std::collections::BTreeMap;

use ndarray::Array2;

use super::architecture::{Architecture, Table};
use super::engine::{Engine, Optimizer, State, Step};
use super::network::{Network, Workspace};
use super::optimizer::Trained;
use crate::error::Result;
use crate::features::Batch;
use crate::math::Factors;
use crate::nn::{Mode, Weights};

pub(crate) struct CpuEngine {
    network: Network<f32>,
    workspace: Workspace<f32>,
    /// The name of the sparse features' tensor.
    sparse: Option<String>,
    optimizer: Optimizer,
    /// As in [`State::moments`].
    moments: Vec<Weights>,
    loss: f64,
}

impl CpuEngine {
    pub(crate) fn new(architecture: &Architecture, optimizer: Optimizer, state: State) -> Self {
        let mut moments = state.moments;
        moments.resize_with(optimizer.rule.moments(), || Weights::zeros(&architecture.tensors()));
        Self {
            network: Network::new(architecture, &state.weights, Mode::Training),
            workspace: Workspace::default(),
            sparse: architecture.sparse.as_ref().map(Table::tensor_name),
            optimizer,
            moments,
            loss: 0.0,
        }
    }

    pub(crate) fn with_factors(mut self, factors: Factors) -> Self {
        self.network.set_factors(factors);
        self
    }

    /// The best tag for each row of the batch.
    #[cfg(test)]
    pub(crate) fn decode(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let emissions = self.network.forward(batch, None, &mut self.workspace);
        Ok(self.network.chain().decode(&batch.packing, emissions.view()))
    }

    /// Changes the weights by their gradients.
    fn update(&mut self, step: Step) {
        let mut moments: BTreeMap<&str, Vec<&mut Array2<f32>>> = BTreeMap::new();
        for (name, moment) in self.moments.iter_mut().flat_map(|all| &mut all.0) {
            moments.entry(name).or_default().push(moment);
        }
        let mut trained = Vec::new();
        for parameter in self.network.parameters() {
            let spec = &parameter.spec;
            if spec.frozen {
                continue;
            }
            let learning_rate = match spec.table {
                true if self.sparse.as_ref() == Some(&spec.name) => step.sparse_rate,
                true => step.table_rate,
                false => step.rate,
            };
            let mut own = moments.remove(spec.name.as_str()).unwrap_or_default().into_iter();
            let m = own.next().expect("each rule has an m");
            trained.push(Trained { parameter, learning_rate, m, v: own.next() });
        }
        self.optimizer.update(trained, step.number);
        self.network.pack_weights();
    }
}

impl Engine for CpuEngine {
    fn train(&mut self, batch: &Batch, step: Step) -> Result<()> {
        let workspace = &mut self.workspace;
        self.loss += self.network.forward_backward(batch, Some(step.key), step.scale, workspace);
        self.update(step);
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn loss(&mut self, batch: &Batch) -> Result<f64> {
        let emissions = self.network.forward(batch, None, &mut self.workspace);
        Ok(self.network.head.loss(batch, emissions.view()))
    }

    fn weights(&mut self) -> Result<Weights> {
        let parameters = self.network.parameters().into_iter();
        Ok(Weights(parameters.map(|one| (one.spec.name.clone(), one.value.clone())).collect()))
    }

    fn moments(&mut self) -> Result<Vec<Weights>> {
        Ok(self.moments.clone())
    }
}
