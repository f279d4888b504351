//! For `cargo bench` and Python's tests, which can reach only what is public. This is no part of the API.

use std::hint::black_box;

use ndarray::Array2;
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::StandardNormal;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::config::settings::TrainingPrecision;
pub use crate::cuda::bench::{GpuJob, bilstm_job, transformer_job};
use crate::features::Batch;
use crate::math::Packing;
pub use crate::math::bench::{Arithmetic, limits, products};
use crate::model::architecture::{Cell, Head, Layer, Recurrent, Table};
use crate::model::cpu_engine::CpuEngine;
use crate::model::engine::{Engine, Optimizer, Rule, State, Step};
use crate::model::{Architecture, Weights};
use crate::nn::{Activations, Lookup, Mode, Pass, Stack, StoredWeights};
pub use crate::transformer::TransformerProbe;

/// Works once on a batch of random sentences.
pub type Job = Box<dyn FnMut() + Send>;

const SIZE: usize = 128;
const TAGS: usize = 9;
const TOKENS: usize = 4000;

fn bilstm() -> Recurrent {
    Recurrent {
        name: "lstm".into(),
        level: 0,
        cell: Cell::Lstm,
        inputs: SIZE,
        hidden: SIZE,
        directions: 2,
    }
}

/// The layers of the `plain` preset.
fn plain() -> Architecture {
    let table =
        Table { name: "embedding".into(), rows: TOKENS, size: SIZE, slots: 1, frozen: false };
    let linear = Layer::Linear { name: "linear".into(), inputs: 2 * SIZE, outputs: TAGS };
    let [first, second] = [1, 2].map(|salt| Layer::Dropout { rate: 0.3, salt });
    let [can_follow, can_start, can_end] = [TAGS * TAGS, TAGS, TAGS].map(|count| vec![true; count]);
    Architecture {
        tables: vec![table],
        characters: None,
        dense: 0,
        layers: vec![first, Layer::Recurrent(bilstm()), second, linear],
        sparse: None,
        head: Head { tags: TAGS, levels: 1, frozen: false, can_follow, can_start, can_end },
        members: 1,
    }
}

/// A BiLSTM's forward pass, and if asked its backward pass.
pub fn lstm(lengths: &[usize], backward: bool) -> Job {
    let packing = Packing::new(lengths.iter().copied());
    let weights = Weights::initial(&bilstm().tensors(), 1);
    let mut stack = Stack { layers: vec![bilstm().build(StoredWeights::new(&weights))] };
    for matrix in stack.matrices() {
        matrix.pack_for_training();
    }

    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let mut random = |columns| Array2::random_using((packing.rows(), columns), StandardNormal, rng);
    let mut activations = Activations::<f32>::default();
    activations.input(packing.rows(), SIZE).assign(&random(SIZE));
    let dy = random(2 * SIZE);
    Box::new(move || {
        let pass =
            Pass { packing: &packing, mode: Mode::Training, dropout_seed: None, tokens: &[] };
        black_box(stack.forward(pass, &mut activations));
        if backward {
            let (_, mut gradient) = activations.output_and_gradient();
            gradient.assign(&dy);
            black_box(stack.backward(pass, &mut activations));
        }
    })
}

/// One update of `plain`, in the default precision.
pub fn training_step(lengths: &[usize]) -> Job {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let packing = Packing::new(lengths.iter().copied());
    let ids = (0..packing.rows()).map(|_| (TOKENS as f64).powf(rng.random()) as u32 - 1);
    let mut lookup = Lookup::new(ids.collect());
    lookup.group();
    let allowed = Array2::from_shape_fn((packing.rows(), TAGS), |(row, tag)| {
        lookup.ids[row] as usize % TAGS == tag
    });
    let batch = Batch { packing, lookups: vec![lookup], allowed, ..Batch::default() };

    let state = State { weights: Weights::random(&plain(), 1), moments: Vec::new() };
    let optimizer = Optimizer { rule: Rule::ADAM, clip: 5.0, decay: 0.0 };
    let factors = TrainingPrecision::Auto.factors();
    let mut engine = CpuEngine::new(&plain(), optimizer, state).with_factors(factors);
    let scale = 1.0 / batch.packing.rows() as f32;
    let rate = 1e-4;
    let mut number = 0;
    Box::new(move || {
        number += 1;
        let step = Step { number, key: number, scale, rate, table_rate: rate, sparse_rate: rate };
        engine.train(&batch, step).expect("the CPU cannot fail")
    })
}
