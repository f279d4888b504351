//! Jobs for `cargo bench`, which can reach only what is public. This is no part of the API.

use std::hint::black_box;

use ndarray::Array2;
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::StandardNormal;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::features::Batch;
use crate::math::Packing;
use crate::model::architecture::{Cell, Head, Layer, Recurrent, Table};
use crate::model::cpu_engine::CpuEngine;
use crate::model::engine::{Engine, Optimizer, Rule, State, Step};
use crate::model::{Architecture, Weights};
use crate::nn::{self, Layer as _, Lookup, Lstm, Mode, Parameter, Pass, Tape};

/// Works once on a batch of random sentences.
pub type Job = Box<dyn FnMut() + Send>;

const SIZE: usize = 128;
const TAGS: usize = 9;
const TOKENS: usize = 4000;

/// The layers of the `plain` preset.
fn plain() -> Architecture {
    let table =
        Table { name: "embedding".into(), rows: TOKENS, size: SIZE, slots: 1, frozen: false };
    let lstm = Recurrent {
        name: "lstm".into(),
        level: 0,
        cell: Cell::Lstm,
        inputs: SIZE,
        hidden: SIZE,
        directions: 2,
    };
    let linear = Layer::Linear { name: "linear".into(), inputs: 2 * SIZE, outputs: TAGS };
    let [first, second] = [1, 2].map(|salt| Layer::Dropout { rate: 0.3, salt });
    let [can_follow, can_start, can_end] = [TAGS * TAGS, TAGS, TAGS].map(|count| vec![true; count]);
    Architecture {
        tables: vec![table],
        characters: None,
        dense: 0,
        layers: vec![first, Layer::Recurrent(lstm), second, linear],
        sparse: None,
        head: Head { tags: TAGS, frozen: false, can_follow, can_start, can_end },
    }
}

/// A BiLSTM's forward pass, and if asked its backward pass.
pub fn lstm(lengths: &[usize], backward: bool) -> Job {
    let (rng, packing) = (&mut ChaCha8Rng::seed_from_u64(1), Packing::new(lengths.iter().copied()));
    let mut random = |shape| Array2::<f32>::random_using(shape, StandardNormal, rng) * 0.05;
    let shapes = [(4 * SIZE, SIZE), (4 * SIZE, SIZE), (1, 4 * SIZE), (1, 4 * SIZE)];
    let directions = (0..2).map(|_| shapes.map(|shape| Parameter::new(random(shape))));
    let (mut layer, mut tape) = (nn::Recurrent::<f32, Lstm>::new(directions), Tape::default());
    let [x, mut dx, mut y, dy] = [1, 1, 2, 2].map(|parts| random((packing.rows(), parts * SIZE)));
    layer.prepare(Mode::Training);
    Box::new(move || {
        let pass = Pass { packing: &packing, mode: Mode::Training, key: None, tokens: &[] };
        layer.forward(pass, x.view(), y.view_mut(), &mut tape);
        if backward {
            layer.backward(pass, x.view(), y.view(), dy.view(), dx.view_mut(), &mut tape);
        }
        black_box((&y, &dx));
    })
}

/// One update of `plain`.
pub fn training_step(lengths: &[usize]) -> Job {
    let (mut rng, packing) = (ChaCha8Rng::seed_from_u64(1), Packing::new(lengths.iter().copied()));
    let ids = (0..packing.rows()).map(|_| (TOKENS as f64).powf(rng.random()) as u32 - 1);
    let mut lookup = Lookup::new(ids.collect());
    lookup.group();
    let allowed = Array2::from_shape_fn((packing.rows(), TAGS), |(row, tag)| {
        lookup.ids[row] as usize % TAGS == tag
    });
    let batch = Batch { packing, lookups: vec![lookup], allowed, ..Batch::default() };

    let state = State { weights: Weights::random(&plain(), 1), moments: Vec::new() };
    let mut engine =
        CpuEngine::new(&plain(), Optimizer { rule: Rule::ADAM, clip: 5.0, decay: 0.0 }, state);
    let (scale, rate) = (1.0 / batch.packing.rows() as f32, 1e-4);
    let mut steps = (1..).map(move |number| Step {
        number,
        key: number,
        scale,
        rate,
        table_rate: rate,
        sparse_rate: rate,
    });
    Box::new(move || {
        engine.train(&batch, steps.next().expect("they never end")).expect("the CPU cannot fail")
    })
}
