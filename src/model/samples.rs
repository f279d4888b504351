//! Small architectures and random batches for the tests.

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::crf::ExpectedCounts;
use crate::features::{Batch, Words};
use crate::math::Packing;
use crate::model::Architecture;
use crate::model::Weights;
use crate::model::architecture::{Cell, CharacterEncoder, Head, Layer, Pooling, Recurrent, Table};
use crate::nn::Lookup;

pub(crate) fn table(name: &str, rows: usize, size: usize, slots: usize) -> Table {
    Table { name: name.into(), rows, size, slots, frozen: false }
}

/// Builds a stack whose widths agree.
pub(crate) struct Layers {
    name: String,
    width: usize,
    list: Vec<Layer>,
}

impl Layers {
    fn new(name: &str, width: usize) -> Self {
        Self { name: name.into(), width, list: Vec::new() }
    }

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

    pub(crate) fn layer_norm(self) -> Self {
        self.then(|name, size| Layer::LayerNorm { name, size })
    }

    /// `inner` must end as wide as it starts.
    pub(crate) fn residual(self, inner: impl FnOnce(Self) -> Self) -> Self {
        self.then(|name, width| Layer::Residual(inner(Self::new(&format!("{name}."), width)).list))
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
    let layers = layers(Layers::new("spelling", 5)).list;
    Some(CharacterEncoder { table: table("characters", 11, 5, 1), layers, pooling })
}

/// Tag 0 may stand anywhere; some of the others' steps, starts and ends are forbidden.
pub(crate) fn head(tags: usize) -> Head {
    let can_follow = |i: usize| i / tags == 0 || i.is_multiple_of(tags) || i % 3 != 1;
    Head {
        tags,
        levels: 1,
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
    with_dense(tables, characters, 0, tags, layers)
}

/// As [`architecture`], with dense vectors of this width among the inputs.
pub(crate) fn with_dense(
    tables: Vec<Table>,
    characters: Option<CharacterEncoder>,
    dense: usize,
    tags: usize,
    layers: impl FnOnce(Layers) -> Layers,
) -> Architecture {
    let head = head(tags);
    let mut architecture = Architecture {
        tables,
        characters,
        dense,
        layers: Vec::new(),
        sparse: None,
        head,
        members: 1,
    };
    architecture.layers = layers(Layers::new("layer", architecture.inputs())).linear(tags).list;
    architecture
}

/// Random inputs, and a random legal path as gold. With `partial`, other tags are allowed too.
pub(crate) fn batch(
    architecture: &Architecture,
    lengths: &[usize],
    partial: bool,
    seed: u64,
) -> Batch {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let packing = Packing::new(lengths.iter().copied());
    let tokens = packing.rows();
    let words = architecture.characters.as_ref().map(|_| {
        let count = tokens.div_ceil(2);
        let spellings = Packing::new((0..count).map(|_| rng.random_range(1..7)));
        Words { packing: spellings, of_tokens: random_lookup(tokens, count, rng) }
    });
    let mut lookups = Vec::new();
    for table in &architecture.tables {
        lookups.push(random_lookup(tokens * table.slots, table.rows, rng));
    }
    if let (Some(encoder), Some(words)) = (&architecture.characters, &words) {
        lookups.push(random_lookup(words.packing.rows(), encoder.table.rows, rng));
    }
    if let Some(table) = &architecture.sparse {
        lookups.push(random_lookup(tokens * table.slots, table.rows, rng));
    }
    let head = &architecture.head;
    let mut allowed = Array2::default((tokens, head.outputs()));
    for level in 0..head.levels {
        let gold = random_gold(head, &packing, partial, rng);
        allowed.slice_mut(ndarray::s![.., head.columns(level)]).assign(&gold);
    }
    let dense =
        Array2::from_shape_simple_fn((tokens, architecture.dense), || rng.random_range(-1.0..1.0));
    Batch { packing, lookups, words, dense, allowed, ..Batch::default() }
}

/// `count` ids of a table of so many `rows`.
fn random_lookup(count: usize, rows: usize, rng: &mut impl Rng) -> Lookup {
    let mut lookup = Lookup::new((0..count).map(|_| rng.random_range(0..rows as u32)).collect());
    lookup.group();
    lookup
}

fn random_gold(head: &Head, packing: &Packing, partial: bool, rng: &mut impl Rng) -> Array2<bool> {
    let shape = (packing.rows(), head.tags);
    let mut allowed = Array2::from_shape_simple_fn(shape, || partial && rng.random());
    for (rank, &length) in packing.lengths().iter().enumerate() {
        let mut previous = 0;
        for (t, row) in packing.rows_of(rank).enumerate() {
            let drawn = rng.random_range(0..head.tags);
            let can_arrive = match t {
                0 => head.can_start[drawn],
                _ => head.can_follow[previous * head.tags + drawn],
            };
            let can_leave = t + 1 < length || head.can_end[drawn];
            let tag = if can_arrive && can_leave { drawn } else { 0 };
            allowed[[row, tag]] = true;
            previous = tag;
        }
    }
    allowed
}

pub(crate) fn tokens() -> Vec<Table> {
    vec![table("tokens", 13, 6, 1)]
}

pub(crate) fn one_layer(cell: Cell, hidden: usize, directions: usize) -> Architecture {
    architecture(tokens(), None, 5, |x| x.dropout().recurrent(cell, hidden, directions).dropout())
}

/// Three levels of four tags.
pub(crate) fn nested() -> Architecture {
    let wide = architecture(tokens(), None, 12, |x| x.recurrent(Cell::Lstm, 3, 2));
    let sparse = Some(table("sparse", 7, 12, 3));
    Architecture { head: Head { levels: 3, ..head(4) }, sparse, ..wide }
}

/// What CRFs of the same constraints, with other scores, expect of the batch.
pub(crate) fn teacher(architecture: &Architecture, batch: &Batch) -> Vec<ExpectedCounts> {
    let (head, weights) = (&architecture.head, Weights::random(architecture, 2));
    let emissions = Array2::from_shape_fn(batch.allowed.dim(), |(i, j)| ((3 * i + j) as f32).sin());
    let of_level = |level| {
        let crf = head.chain(Head::tensor_names(level).map(|name| weights.get(&name)), 0.1);
        crf.expected_counts(&batch.packing, head.of_level(emissions.view(), level), None, 1.0)
    };
    (0..head.levels).map(|level| of_level(level).unwrap()).collect()
}

/// A batch with partial labels, in which each allowed tag has a cost.
pub(crate) fn penalised(architecture: &Architecture, lengths: &[usize]) -> Batch {
    let batch = batch(architecture, lengths, true, 2);
    let penalties = Array2::from_shape_fn(batch.allowed.dim(), |(i, j)| ((i + 2 * j) % 3) as f32);
    Batch { penalties: Some(penalties), ..batch }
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
