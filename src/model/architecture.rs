//! The shape of a network, as plain data. Each device builds its own layers from it.

use ndarray::Array2;

use crate::crf::CrfParams;
use crate::math::Float;
pub(crate) use crate::nn::Pooling;

/// What a network computes, from ids to the scores of tag sequences:
///
/// ```text
/// tables ─────────────────────────┐
/// characters ─ layers ─ pooling ──┴─ joined ─ layers ─┬─ emissions ─ head
/// sparse features, summed ────────────────────────────┘
/// ```
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Architecture {
    /// Their rows are joined in this order.
    pub tables: Vec<Table>,
    /// Joined after the tables.
    pub characters: Option<CharacterEncoder>,
    /// The width of [`Batch::dense`](crate::features::Batch::dense), which is joined last.
    pub dense: usize,
    /// The last is linear, with an output for each tag. With no layers, there are no tables or
    /// characters either, and the emissions are the sparse features' alone.
    pub layers: Vec<Layer>,
    /// Rows of one value a tag, summed over the slots and added to the emissions.
    pub sparse: Option<Table>,
    pub head: Head,
}

/// An embedding table, stored as `{name}.weight`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    pub name: String,
    pub rows: usize,
    pub size: usize,
    /// How many ids of each token it looks up.
    pub slots: usize,
    pub frozen: bool,
}

/// A vector for each word from its characters: a small network whose sentences are words.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CharacterEncoder {
    /// It has one slot.
    pub table: Table,
    pub layers: Vec<Layer>,
    pub pooling: Pooling,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Layer {
    /// `salt` differs from one such layer to the next; see [`dropout_key`](crate::nn::dropout_key).
    Dropout {
        rate: f64,
        salt: u64,
    },
    Recurrent(Recurrent),
    /// `{name}.weight` is `[outputs, width * inputs]`, earliest position first; `width` is odd, and
    /// positions outside the sentence are 0.
    Convolution {
        name: String,
        inputs: usize,
        outputs: usize,
        width: usize,
    },
    /// `{name}.weight` is `[outputs, inputs]`.
    Linear {
        name: String,
        inputs: usize,
        outputs: usize,
    },
    Tanh,
    Relu,
}

/// One level of a recurrent stack. Its output is the forward state, then the reverse one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recurrent {
    pub name: String,
    pub level: usize,
    pub cell: Cell,
    pub inputs: usize,
    pub hidden: usize,
    pub directions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    Lstm,
    Gru,
    Rnn,
}

/// The CRF over the emissions. A softmax is the same with its scores frozen at 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub tags: usize,
    pub frozen: bool,
    /// `[from * tags + to]`. What is not allowed scores minus infinity, whatever its weight.
    pub can_follow: Vec<bool>,
    pub can_start: Vec<bool>,
    pub can_end: Vec<bool>,
}

impl Cell {
    /// The number of blocks of `hidden` rows in each weight.
    pub(crate) fn gates(self) -> usize {
        match self {
            Self::Lstm => 4,
            Self::Gru => 3,
            Self::Rnn => 1,
        }
    }
}

impl Recurrent {
    /// PyTorch's names for `W_ih`, `W_hh`, `b_ih` and `b_hh` of direction 0 or 1.
    pub(crate) fn tensor_names(&self, direction: usize) -> [String; 4] {
        let suffix = ["", "_reverse"][direction];
        ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
            .map(|kind| format!("{}.{kind}_l{}{suffix}", self.name, self.level))
    }
}

impl Table {
    pub(crate) fn tensor_name(&self) -> String {
        format!("{}.weight", self.name)
    }
}

impl Head {
    pub(crate) const TENSOR_NAMES: [&str; 3] =
        ["crf.transitions", "crf.start_transitions", "crf.end_transitions"];

    /// The CRF with these tensors, divided by `temperature`.
    pub(crate) fn chain<F: Float>(
        &self,
        tensors: [&Array2<F>; 3],
        temperature: f64,
    ) -> CrfParams<F> {
        let scores = |k: usize, allowed: &[bool]| {
            Array2::from_shape_fn(tensors[k].dim(), |(i, j)| match allowed[i * self.tags + j] {
                true => tensors[k][[i, j]] / F::of(temperature),
                false => F::neg_infinity(),
            })
        };
        let (start, end) = (scores(1, &self.can_start), scores(2, &self.can_end));
        CrfParams::new(scores(0, &self.can_follow).view(), start.row(0), end.row(0))
    }
}

impl Layer {
    /// The width of the output, for an input of width `inputs`.
    pub(crate) fn outputs(&self, inputs: usize) -> usize {
        match self {
            Self::Recurrent(layer) => layer.directions * layer.hidden,
            Self::Convolution { outputs, .. } | Self::Linear { outputs, .. } => *outputs,
            Self::Dropout { .. } | Self::Tanh | Self::Relu => inputs,
        }
    }
}

impl CharacterEncoder {
    pub(crate) fn outputs(&self) -> usize {
        self.layers.iter().fold(self.table.size, |width, layer| layer.outputs(width))
    }
}

impl Architecture {
    /// The width of the joined input.
    pub(crate) fn inputs(&self) -> usize {
        let looked_up: usize = self.tables.iter().map(|table| table.slots * table.size).sum();
        looked_up + self.characters.as_ref().map_or(0, CharacterEncoder::outputs) + self.dense
    }

    /// Every table, in the order of [`Batch::lookups`](super::Batch::lookups).
    pub(crate) fn all_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables
            .iter()
            .chain(self.characters.as_ref().map(|encoder| &encoder.table))
            .chain(&self.sparse)
    }
}
