//! The GPU against the CPU: every gradient against `f64`, and whole training steps.

use std::thread;

use ndarray::Array2;

use super::*;
use crate::cuda::is_available;
use crate::model::architecture::{Cell, Layer, Pooling};
use crate::model::cpu_engine::CpuEngine;
use crate::model::samples::{
    architecture, batch, characters, everything, head, one_layer, table, tokens,
};
use crate::model::{Network, Workspace};
use crate::nn::Mode;
use crate::nn::check::whole_gradient;

const LENGTHS: &[usize] = &[4, 0, 9, 1, 4, 2];
const ADAM: Rule = Rule::Adam { beta1: 0.9, beta2: 0.999, epsilon: 1e-6 };

fn step(number: u64) -> Step {
    let key = number.wrapping_mul(0x1234_5678_9abc_def1);
    Step { number, key, scale: 0.25, rate: 0.01, table_rate: 0.02, sparse_rate: 0.03 }
}

/// Weights in which no tensor that trains is all zero.
fn start(architecture: &Architecture) -> State {
    let mut weights = Weights::random(architecture, 1);
    for (name, values) in &mut weights.0 {
        if name.starts_with("sparse") {
            values.iter_mut().enumerate().for_each(|(i, x)| *x = (i as f32).sin());
        }
    }
    State { weights, moments: Vec::new() }
}

/// No value may be off by more than `tolerance` times the tensor's largest. A NaN fails.
#[track_caller]
fn assert_close(name: &str, found: &Array2<f32>, expected: &Array2<f64>, tolerance: f64) {
    assert_eq!(found.dim(), expected.dim(), "{name}");
    let largest = expected.fold(1e-6f64, |largest, x| largest.max(x.abs()));
    for ((index, &found), expected) in found.indexed_iter().zip(expected) {
        let is_close = (f64::from(found) - expected).abs() <= tolerance * largest;
        assert!(is_close, "{name} at {index:?}: {found}, and {expected} on the CPU");
    }
}

/// Emissions, losses, best paths and every gradient, for whole and for partial labels.
fn assert_matches_f64(architecture: &Architecture, lengths: &[usize]) {
    let state = start(architecture);
    let mut reference = Network::new(architecture, &state.weights.cast::<f64>(), Mode::Training);
    let (chain, workspace) = (reference.chain(), &mut Workspace::default());
    let network = GpuNetwork::new(architecture, &state.weights).unwrap();
    // After a step of this rule, the optimizer's memory is the gradient.
    let optimizer = Optimizer { rule: Rule::Sgd { momentum: 0.0 }, clip: 0.0, decay: 0.0 };
    let assert_loss = |found: f64, expected: f64| {
        assert!((found - expected).abs() <= 1e-5 * expected.max(1.0), "{found} and {expected}");
    };

    for partial in [false, true] {
        let batch = batch(architecture, lengths, partial, partial.into());
        let mut engine = GpuEngine::new(architecture, optimizer, state.clone()).unwrap();
        let emissions = reference.forward(&batch, None, workspace).to_owned();
        assert_close("emissions", &network.emissions(&batch).unwrap(), &emissions, 1e-5);
        let loss = chain.loss(&batch.packing, emissions.view(), batch.allowed.view());
        assert_loss(engine.loss(&batch).unwrap(), loss);
        assert_eq!(engine.decode(&batch).unwrap(), chain.decode(&batch.packing, emissions.view()));

        let step = step(1);
        engine.train(&batch, step).unwrap();
        let loss = reference.forward_backward(&batch, Some(step.key), step.scale.into(), workspace);
        assert_loss(engine.take_loss().unwrap(), loss);
        assert_eq!(engine.take_loss().unwrap(), 0.0);

        let (gradients, weights) = (engine.moments().unwrap().remove(0), engine.weights().unwrap());
        for (spec, parameter) in architecture.tensors().iter().zip(reference.parameters()) {
            if spec.frozen {
                assert_eq!(weights.get(&spec.name), state.weights.get(&spec.name));
            } else {
                assert_close(
                    &spec.name,
                    gradients.get(&spec.name),
                    &whole_gradient(parameter),
                    5e-5,
                );
            }
        }
    }
}

macro_rules! gradient_tests {
    ($($name:ident: $architecture:expr, $lengths:expr;)*) => {$(
        #[test]
        fn $name() {
            if is_available() {
                assert_matches_f64(&$architecture, $lengths);
            }
        }
    )*};
}

gradient_tests! {
    gradients_of_every_input: everything(), LENGTHS;
    gradients_of_a_batch_with_no_tokens: everything(), &[0, 0];
    gradients_of_the_plain_lstm: one_layer(Cell::Lstm, 128, 2), LENGTHS;
    gradients_of_an_lstm_that_overflows_the_chip: one_layer(Cell::Lstm, 275, 2), &[3, 2];
    gradients_of_a_gru: one_layer(Cell::Gru, 101, 2), LENGTHS;
    gradients_of_a_single_unit: one_layer(Cell::Gru, 1, 1), LENGTHS;
    gradients_of_a_wide_lstm: one_layer(Cell::Lstm, 401, 2), &[1, 3, 0, 2];
    gradients_of_a_wide_gru: one_layer(Cell::Gru, 402, 2), &[1, 3];
    gradients_of_a_wide_rnn: one_layer(Cell::Rnn, 1030, 1), &[2, 3];
    gradients_of_many_sentences: one_layer(Cell::Lstm, 6, 2), &[[1, 2, 3]; 1500].concat();
    gradients_of_a_long_sentence: one_layer(Cell::Lstm, 6, 2), &[700];
    gradients_of_a_deep_stack: architecture(tokens(), None, 40, |x| {
        x.recurrent(Cell::Rnn, 33, 2).dropout().recurrent(Cell::Lstm, 6, 1).recurrent(Cell::Rnn, 33, 1)
    }), LENGTHS;
    gradients_of_a_character_lstm: {
        let spelling = characters(Pooling::Ends, |x| x.recurrent(Cell::Lstm, 6, 2));
        architecture(Vec::new(), spelling, 3, |x| x)
    }, LENGTHS;
    gradients_of_convolutions_and_a_softmax: {
        let mut cnn = architecture(tokens(), None, 4, |x| {
            x.convolution(8, 5).with(Layer::Relu).dropout().convolution(3, 1).with(Layer::Tanh)
        });
        cnn.head.frozen = true;
        cnn
    }, LENGTHS;
    gradients_of_sparse_features_alone: Architecture {
        tables: Vec::new(),
        characters: None,
        dense: 0,
        layers: Vec::new(),
        sparse: Some(table("sparse", 50, 5, 9)),
        head: head(5),
    }, LENGTHS;
}

/// Trains on batches of changing sizes, and returns the summed loss.
fn train(engine: &mut dyn Engine, steps: std::ops::Range<u64>) -> f64 {
    let architecture = everything();
    for number in steps {
        let lengths = &LENGTHS[..1 + number as usize % LENGTHS.len()];
        engine
            .train(&batch(&architecture, lengths, number % 3 == 0, number), step(number))
            .unwrap();
    }
    engine.take_loss().unwrap()
}

#[test]
fn training_tracks_the_cpu() {
    if !is_available() {
        return;
    }
    let architecture = everything();
    // The gradient's norm is between the two limits.
    for (rule, clip) in [(ADAM, 0.05), (Rule::Sgd { momentum: 0.9 }, 0.05), (ADAM, 1e3)] {
        let optimizer = Optimizer { rule, clip, decay: 0.01 };
        let mut cpu = CpuEngine::new(&architecture, optimizer, start(&architecture));
        let mut gpu = GpuEngine::new(&architecture, optimizer, start(&architecture)).unwrap();
        for steps in [1..2, 2..13] {
            let (expected, found) = (train(&mut cpu, steps.clone()), train(&mut gpu, steps));
            assert!((found - expected).abs() <= 1e-5 * expected, "{found} and {expected}");
        }
        let all = |engine: &mut dyn Engine| {
            let arrays = [vec![engine.weights().unwrap()], engine.moments().unwrap()].concat();
            arrays.into_iter().flat_map(|weights| weights.0).collect::<Vec<_>>()
        };
        let (found, expected) = (all(&mut gpu), all(&mut cpu));
        assert_eq!(found.len(), expected.len());
        for ((name, found), (_, expected)) in found.iter().zip(expected) {
            assert_close(name, found, &expected.mapv(f64::from), 2e-4);
        }
    }
}

#[test]
fn a_run_repeats_beside_others_and_across_a_restart() {
    if !is_available() {
        return;
    }
    let (architecture, optimizer) = (everything(), Optimizer { rule: ADAM, clip: 1.0, decay: 0.0 });
    let run = |restart| {
        let mut state = start(&architecture);
        for steps in [1..restart, restart..12] {
            let mut engine = GpuEngine::new(&architecture, optimizer, state).unwrap();
            // On another thread than the one that made it.
            thread::scope(|scope| scope.spawn(|| train(&mut engine, steps)).join().unwrap());
            state =
                State { weights: engine.weights().unwrap(), moments: engine.moments().unwrap() };
        }
        state
    };
    let states = thread::scope(|scope| {
        [1, 4, 9].map(|restart| scope.spawn(move || run(restart))).map(|run| run.join().unwrap())
    });
    assert!(states[0] == states[1] && states[0] == states[2]);
    assert!(states[0].weights != start(&architecture).weights);
}
