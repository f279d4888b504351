//! Small architectures and random batches for the tests.

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::features::{Batch, Words};
use crate::math::Packing;
use crate::model::Architecture;
use crate::model::architecture::{Cell, CharacterEncoder, Head, Layer, Pooling, Recurrent, Table};
use crate::nn::Lookup;

pub(crate) fn table(name: &str, rows: usize, size: usize, slots: usize) -> Table {
    Table { name: name.into(), rows, size, slots, frozen: false }
}

/// Builds a stack whose widths agree.
pub(crate) struct Layers {
    name: &'static str,
    width: usize,
    list: Vec<Layer>,
}

impl Layers {
    fn then(mut self, layer: impl FnOnce(String, usize) -> Layer) -> Self {
        let layer = layer(format!("{}{}", self.name, self.list.len()), self.width);
        self.width = layer.outputs(self.width);
        self.list.push(layer);
        self
    }

    pub(crate) fn with(self, layer: Layer) -> Self {
        self.then(|_, _| layer)
    }

    pub(crate) fn dropout(self) -> Self {
        let salt = (self.name.len() * 100 + self.list.len()) as u64;
        self.with(Layer::Dropout { rate: 0.3, salt })
    }

    pub(crate) fn linear(self, outputs: usize) -> Self {
        self.then(|name, inputs| Layer::Linear { name, inputs, outputs })
    }

    pub(crate) fn convolution(self, outputs: usize, width: usize) -> Self {
        self.then(|name, inputs| Layer::Convolution { name, inputs, outputs, width })
    }

    pub(crate) fn recurrent(self, cell: Cell, hidden: usize, directions: usize) -> Self {
        self.then(|name, inputs| {
            Layer::Recurrent(Recurrent { name, level: 0, cell, inputs, hidden, directions })
        })
    }
}

pub(crate) fn characters(
    pooling: Pooling,
    layers: impl FnOnce(Layers) -> Layers,
) -> Option<CharacterEncoder> {
    let layers = layers(Layers { name: "spelling", width: 5, list: Vec::new() }).list;
    Some(CharacterEncoder { table: table("characters", 11, 5, 1), layers, pooling })
}

/// Tag 0 may stand anywhere; some of the others' steps, starts and ends are forbidden.
pub(crate) fn head(tags: usize) -> Head {
    let can_follow = |i: usize| i / tags == 0 || i.is_multiple_of(tags) || i % 3 != 1;
    Head {
        tags,
        frozen: false,
        can_follow: (0..tags * tags).map(can_follow).collect(),
        can_start: (0..tags).map(|tag| tag != 2).collect(),
        can_end: (0..tags).map(|tag| tag != 1).collect(),
    }
}

/// `layers` are followed by the linear layer that gives the emissions.
pub(crate) fn architecture(
    tables: Vec<Table>,
    characters: Option<CharacterEncoder>,
    tags: usize,
    layers: impl FnOnce(Layers) -> Layers,
) -> Architecture {
    let mut architecture = Architecture {
        tables,
        characters,
        dense: 0,
        layers: Vec::new(),
        sparse: None,
        head: head(tags),
    };
    let none = Layers { name: "layer", width: architecture.inputs(), list: Vec::new() };
    architecture.layers = layers(none).linear(tags).list;
    architecture
}

/// Random ids, and a random legal path as gold. With `partial`, other tags are allowed too.
pub(crate) fn batch(
    architecture: &Architecture,
    lengths: &[usize],
    partial: bool,
    seed: u64,
) -> Batch {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let packing = Packing::new(lengths.iter().copied());
    let lookup = |rng: &mut ChaCha8Rng, count, rows: usize| {
        let mut lookup =
            Lookup::new((0..count).map(|_| rng.random_range(0..rows as u32)).collect());
        lookup.group();
        lookup
    };
    let words = architecture.characters.as_ref().map(|_| {
        let count = packing.rows().div_ceil(2);
        let spellings = Packing::new((0..count).map(|_| rng.random_range(1..7)));
        Words { packing: spellings, of_tokens: lookup(rng, packing.rows(), count) }
    });
    let lookups = architecture.all_tables().map(|table| {
        let spells =
            architecture.characters.as_ref().is_some_and(|encoder| encoder.table == *table);
        let rows = if spells { words.as_ref().unwrap().packing.rows() } else { packing.rows() };
        lookup(rng, rows * table.slots, table.rows)
    });
    let lookups = lookups.collect();

    let Head { tags, can_follow, can_start, can_end, .. } = &architecture.head;
    let mut allowed =
        Array2::from_shape_simple_fn((packing.rows(), *tags), || partial && rng.random());
    for (rank, &length) in packing.lengths().iter().enumerate() {
        let mut before = None;
        for (t, row) in packing.rows_of(rank).enumerate() {
            let tag = rng.random_range(0..*tags);
            let is_legal = before
                .map_or(can_start[tag], |from: usize| can_follow[from * tags + tag])
                && (t + 1 < length || can_end[tag]);
            allowed[[row, *before.insert(if is_legal { tag } else { 0 })]] = true;
        }
    }
    Batch { packing, lookups, words, allowed, ..Batch::default() }
}

pub(crate) fn tokens() -> Vec<Table> {
    vec![table("tokens", 13, 6, 1)]
}

pub(crate) fn one_layer(cell: Cell, hidden: usize, directions: usize) -> Architecture {
    architecture(tokens(), None, 5, |x| x.dropout().recurrent(cell, hidden, directions).dropout())
}

/// Every kind of input at once, and more tables than one launch takes.
pub(crate) fn everything() -> Architecture {
    let mut tables = vec![table("bigrams", 40, 3, 2), table("wide", 7, 300, 1)];
    tables.push(Table { frozen: true, ..table("frozen", 9, 4, 1) });
    tables.extend((0..5).map(|i| table(&format!("column{i}"), 3, 1 + i, 1)));
    let spelling = characters(Pooling::Max, |x| x.dropout().convolution(7, 3));
    let dense = architecture(tables, spelling, 5, |x| {
        x.dropout().recurrent(Cell::Lstm, 6, 2).dropout().linear(9).with(Layer::Tanh)
    });
    Architecture { sparse: Some(table("sparse", 30, 5, 4)), ..dense }
}
