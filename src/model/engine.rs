//! What the training loop needs of a device.

use crate::error::Result;
use crate::features::Batch;
use crate::model::Weights;

/// A network and its optimizer on one device.
pub(crate) trait Engine: Send {
    /// One update that lowers `step.scale` times the batch's summed loss. It may still be running
    /// when this returns.
    fn train(&mut self, batch: &Batch, step: Step) -> Result<()>;

    /// The summed, unscaled loss of the batches since the last call.
    fn take_loss(&mut self) -> Result<f64>;

    /// The summed loss of a batch, with no dropout and no update.
    fn loss(&mut self, batch: &Batch) -> Result<f64>;

    fn weights(&mut self) -> Result<Weights>;

    /// The optimizer state, as in [`State::moments`].
    fn moments(&mut self) -> Result<Vec<Weights>>;
}

/// What an engine starts from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct State {
    pub weights: Weights,
    /// Shaped like the weights: `m` and `v` for Adam, `m` for SGD. None at all stands for zeros.
    pub moments: Vec<Weights>,
}

/// The settings of one update.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    /// Counted from 1.
    pub number: u64,
    /// What dropout is drawn from.
    pub key: u64,
    /// The factor on the summed loss.
    pub scale: f32,
    /// The learning rate of all but the tables.
    pub rate: f32,
    /// The learning rate of the tables whose rows are inputs.
    pub table_rate: f32,
    /// The learning rate of the sparse features' table.
    pub sparse_rate: f32,
}

/// How a gradient becomes an update. Of a table, only the rows that the batch read take part;
/// frozen tensors take none.
///
/// ```text
/// g ← g · min(1, clip / (‖g‖ + 1e-6))       ‖g‖ over all tensors; clip = 0 turns this off
/// g ← g + decay · w
/// Adam:  m ← β₁m + (1 - β₁)g;  v ← β₂v + (1 - β₂)g²;  w ← w - rate · m̂ / (√v̂ + ε)
///        with m̂ = m / (1 - β₁ⁿ) and v̂ = v / (1 - β₂ⁿ) at step n
/// SGD:   m ← momentum · m + g;  w ← w - rate · m
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Optimizer {
    pub rule: Rule,
    pub clip: f32,
    pub decay: f32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    Adam { beta1: f32, beta2: f32, epsilon: f32 },
    Sgd { momentum: f32 },
}

impl Rule {
    /// With PyTorch's constants.
    pub(crate) const ADAM: Self = Self::Adam { beta1: 0.9, beta2: 0.999, epsilon: 1e-8 };

    /// How many values of optimizer state it keeps for each weight.
    pub(crate) fn moments(self) -> usize {
        match self {
            Self::Adam { .. } => 2,
            Self::Sgd { .. } => 1,
        }
    }

    /// What turns `m` and `v` into m̂ and v̂ at step `number`.
    pub(crate) fn corrections(self, number: u64) -> [f32; 2] {
        match self {
            Self::Adam { beta1, beta2, .. } => [beta1, beta2]
                .map(|beta| (1.0 - f64::from(beta).powf(number as f64)).recip() as f32),
            Self::Sgd { .. } => [1.0; 2],
        }
    }
}
