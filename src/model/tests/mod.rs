//! Whole networks, against finite differences and against plain versions.

mod gradients;
mod plain;
// Here too, so that `.ci/targets` has only one program to build for ARM.
#[path = "../../../tests/it/released.rs"]
mod released;
mod textbook;
mod values;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::architecture::{Cell, Layer, Pooling};
use super::samples::{
    architecture, characters, everything, nested, one_layer, table, tokens, with_dense,
};
use super::{Architecture, Weights};

/// Between them, every kind of input and layer.
fn small_networks() -> Vec<Architecture> {
    let tables = vec![table("tokens", 6, 3, 1), table("bigrams", 9, 2, 2)];
    let by_cnn = characters(Pooling::Max, |x| x.dropout().convolution(3, 3));
    let by_lstm = characters(Pooling::Ends, |x| x.recurrent(Cell::Lstm, 2, 2));
    let deep = with_dense(tables, by_cnn, 2, 4, |x| {
        let x = x.dropout().recurrent(Cell::Lstm, 3, 2).dropout();
        x.recurrent(Cell::Gru, 2, 2).linear(3).with(Layer::Tanh)
    });
    let sparse = Some(table("sparse", 7, 4, 3));
    let classic = Architecture {
        tables: Vec::new(),
        characters: None,
        dense: 0,
        layers: Vec::new(),
        sparse: sparse.clone(),
        head: deep.head.clone(),
        members: 1,
    };
    vec![
        Architecture { sparse, ..deep },
        architecture(Vec::new(), by_lstm, 3, |x| x.recurrent(Cell::Rnn, 3, 1)),
        architecture(tokens(), None, 3, |x| x.convolution(4, 3).with(Layer::Relu).dropout()),
        architecture(tokens(), None, 3, |x| {
            let x = x.residual(|x| x.recurrent(Cell::Lstm, 3, 2)).layer_norm().dropout();
            x.residual(|x| x.convolution(6, 3).with(Layer::Relu)).layer_norm()
        }),
        with_dense(Vec::new(), None, 5, 3, |x| x.dropout().recurrent(Cell::Lstm, 3, 2)),
        with_dense(tokens(), None, 5, 3, |x| x),
        classic,
        nested(),
    ]
}

/// The small ones, and some wider than any register or tile.
fn all_networks() -> Vec<Architecture> {
    // Too many tokens for all of them to be tabulated.
    let words = vec![table("tokens", 30_000, 6, 1), table("bigrams", 9, 2, 2)];
    let mut all = small_networks();
    all.extend([
        everything(),
        architecture(words, None, 5, |x| x.dropout().recurrent(Cell::Lstm, 70, 2)),
        architecture(vec![table("tokens", 13, 37, 1)], None, 5, |x| x.layer_norm()),
        one_layer(Cell::Gru, 33, 2),
        one_layer(Cell::Rnn, 33, 2),
    ]);
    all
}

/// Random weights, none of which has the 0 or 1 that would hide a missing term.
fn weights(architecture: &Architecture) -> Weights {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let mut weights = Weights::random(architecture, 1);
    for (_, values) in &mut weights.0 {
        values.map_inplace(|value| *value += rng.random_range(-0.1..0.1));
    }
    weights
}
