//! The shape of a network, as plain data. Each device builds its own layers from it.

use super::ensemble::name_in_member;
pub(crate) use super::head::Head;
pub(crate) use super::layer::Layer;
pub(crate) use crate::nn::{CellKind as Cell, Pooling, RecurrentSpec as Recurrent, Table};
use crate::nn::{TensorSpec, Weights};

/// What a network computes, from its inputs to the scores of tag sequences:
///
/// ```text
/// tables ─────────────────────────┐
/// characters ─ layers ─ pooling ──┼─ joined ─ layers ─┬─ emissions ─ head
/// dense vectors ──────────────────┘                   │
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
    /// The last is linear, with an output for each tag of each level. With no layers, nothing is joined either,
    /// and the emissions are the sparse features' alone.
    pub layers: Vec<Layer>,
    /// Rows of one value an output, summed over the slots and added to the emissions.
    pub sparse: Option<Table>,
    pub head: Head,
    /// How many such networks there are, each with its own weights. A device runs one at a time.
    pub members: usize,
}

/// A vector for each word from its characters: a small network whose sentences are words.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CharacterEncoder {
    /// It has one slot.
    pub table: Table,
    pub layers: Vec<Layer>,
    pub pooling: Pooling,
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

    /// Every table, in the order of [`Batch::lookups`](crate::features::Batch::lookups).
    pub(crate) fn all_tables(&self) -> impl Iterator<Item = &Table> {
        let characters = self.characters.as_ref().map(|encoder| &encoder.table);
        self.tables.iter().chain(characters).chain(&self.sparse)
    }

    /// Every tensor, in the order in which their initial values are drawn.
    pub(crate) fn tensors(&self) -> Vec<TensorSpec> {
        let of_member = |member| {
            self.tensors_of_one().into_iter().map(move |tensor| TensorSpec {
                name: name_in_member(member, &tensor.name),
                ..tensor
            })
        };
        (0..self.members).flat_map(of_member).collect()
    }

    /// That of one member.
    pub(crate) fn member(&self) -> Self {
        Self { members: 1, ..self.clone() }
    }

    fn tensors_of_one(&self) -> Vec<TensorSpec> {
        let mut tensors: Vec<_> = self.tables.iter().map(Table::tensor).collect();
        if let Some(encoder) = &self.characters {
            tensors.push(encoder.table.tensor());
        }
        if let Some(table) = &self.sparse {
            tensors.push(table.sparse_tensor());
        }
        if let Some(encoder) = &self.characters {
            tensors.extend(encoder.layers.iter().flat_map(Layer::tensors));
        }
        tensors.extend(self.layers.iter().flat_map(Layer::tensors));
        tensors.extend((0..self.head.levels).flat_map(|level| self.head.tensors(level)));
        tensors
    }

    /// The number of values in all tensors.
    pub(crate) fn parameters(&self) -> usize {
        self.tensors().iter().map(TensorSpec::len).sum()
    }
}

impl Weights {
    /// The weights that training starts from.
    pub(crate) fn random(architecture: &Architecture, seed: u64) -> Self {
        Self::initial(&architecture.tensors(), seed)
    }
}
