//! The GPU against the textbook version and the CPU: every gradient in `f64`, and whole steps.

use std::ops::Range;
use std::thread;

use ndarray::{Array2, Axis};

use super::*;
use crate::model::architecture::{Cell, Layer, Pooling};
use crate::model::cpu_engine::CpuEngine;
use crate::model::engine::Rule;
use crate::model::samples::{
    architecture, batch, characters, everything, nested, one_layer, penalised, table, teacher,
    tokens, with_dense,
};
use crate::model::{Network, Workspace};
use crate::nn::Mode;
use crate::nn::check::whole_gradient;
use crate::reference::BiLstmCrf;

const LENGTHS: &[usize] = &[4, 0, 9, 1, 4, 2];
const ADAM: Rule = Rule::Adam { beta1: 0.9, beta2: 0.999, epsilon: 1e-6 };

/// After a step of this, the optimizer state is the gradient.
const PLAIN_SGD: Optimizer = Optimizer { rule: Rule::Sgd { momentum: 0.0 }, clip: 0.0, decay: 0.0 };

fn step(number: u64) -> Step {
    let key = number.wrapping_mul(0x1234_5678_9abc_def1);
    Step { number, key, scale: 0.25, rate: 0.01, table_rate: 0.02, sparse_rate: 0.03 }
}

/// Weights in which no tensor that trains has one value throughout.
fn start(architecture: &Architecture) -> State {
    let mut weights = Weights::random(architecture, 1);
    for tensor in architecture.tensors().iter().filter(|tensor| !tensor.frozen) {
        let values = weights.get_mut(&tensor.name);
        if values.iter().all(|&x| x == values[[0, 0]]) {
            values.iter_mut().enumerate().for_each(|(i, x)| *x += (i as f32).sin());
        }
    }
    State { weights, moments: Vec::new() }
}

fn on_gpu(architecture: &Architecture, optimizer: Optimizer, state: State) -> GpuEngine {
    GpuEngine::on(Device::Cuda, architecture, optimizer, state).unwrap()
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

#[track_caller]
fn assert_loss(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-5 * expected.max(1.0), "{found} and {expected}");
}

/// Emissions, losses, best paths and every gradient.
fn assert_matches_f64(architecture: &Architecture, batch: &Batch) {
    let state = start(architecture);
    let mut cpu = Network::new(architecture, &state.weights.cast::<f64>(), Mode::Training);
    let workspace = &mut Workspace::default();
    let emissions = cpu.forward(batch, None, workspace).to_owned();
    let network = GpuNetwork::on(Device::Cuda, architecture, &state.weights).unwrap();
    assert_close("emissions", &network.emissions(batch).unwrap(), &emissions, 1e-5);

    let mut gpu = on_gpu(architecture, PLAIN_SGD, state.clone());
    let best = cpu.chain().decode(&batch.packing, architecture.head.of_level(emissions.view(), 0));
    assert_eq!(gpu.decode(batch).unwrap(), best);
    assert_loss(gpu.loss(batch).unwrap(), cpu.forward_backward(batch, None, 1.0, workspace));

    let step = step(1);
    gpu.train(batch, step).unwrap();
    let loss = cpu.forward_backward(batch, Some(step.key), step.scale.into(), workspace);
    assert_loss(gpu.take_loss().unwrap(), loss);
    assert_eq!(gpu.take_loss().unwrap(), 0.0);

    let gradients = gpu.moments().unwrap().remove(0);
    let weights = gpu.weights().unwrap();
    let parameters = cpu.parameters();
    assert_eq!(parameters.len(), gradients.0.len());
    for parameter in parameters {
        let name = &parameter.spec.name;
        if parameter.spec.frozen {
            assert_eq!(weights.get(name), state.weights.get(name));
        } else {
            assert_close(name, gradients.get(name), &whole_gradient(parameter), 5e-5);
        }
    }
}

/// Each runs with whole labels, and with partial ones.
macro_rules! gradient_tests {
    ($($name:ident: $architecture:expr, $lengths:expr;)*) => {$(
        #[test]
        #[ignore = "needs a GPU, or .ci/cuda"]
        fn $name() {
            let architecture = $architecture;
            for partial in [false, true] {
                let batch = batch(&architecture, $lengths, partial, partial.into());
                assert_matches_f64(&architecture, &batch);
            }
        }
    )*};
}

gradient_tests! {
    gradients_of_every_input: everything(), LENGTHS;
    gradients_of_several_levels: nested(), LENGTHS;
    gradients_of_a_batch_with_no_tokens: everything(), &[0, 0];
    gradients_of_the_plain_lstm: one_layer(Cell::Lstm, 128, 2), LENGTHS;
    gradients_of_an_lstm_that_overflows_a_small_chip: one_layer(Cell::Lstm, 160, 2), &[3, 2];
    gradients_of_an_lstm_that_overflows_a_large_chip: one_layer(Cell::Lstm, 200, 2), &[3, 2];
    gradients_of_a_batch_too_large_to_stream_for: one_layer(Cell::Lstm, 160, 2), &[2; 8];
    gradients_of_a_gru: one_layer(Cell::Gru, 101, 2), LENGTHS;
    gradients_of_a_single_unit: one_layer(Cell::Gru, 1, 1), LENGTHS;
    gradients_of_a_wide_lstm: one_layer(Cell::Lstm, 275, 2), &[1, 3, 0, 2];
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
        layers: Vec::new(),
        sparse: Some(table("sparse", 50, 5, 9)),
        ..one_layer(Cell::Lstm, 1, 1)
    }, LENGTHS;
    gradients_of_dense_vectors_alone: with_dense(Vec::new(), None, 7, 5, |x| x.dropout()), LENGTHS;
    gradients_of_dense_vectors_beside_other_inputs: {
        let spelling = characters(Pooling::Max, |x| x.convolution(7, 3));
        with_dense(tokens(), spelling, 40, 5, |x| x.dropout().recurrent(Cell::Lstm, 6, 2))
    }, LENGTHS;
    gradients_of_layer_norm_and_residuals: architecture(tokens(), None, 5, |x| {
        x.layer_norm()
            .recurrent(Cell::Rnn, 33, 2)
            .residual(|x| x.recurrent(Cell::Rnn, 33, 2).layer_norm().dropout())
            .residual(|x| x.convolution(66, 3).with(Layer::Relu))
    }), LENGTHS;
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn gradients_of_distillation() {
    let wide = architecture(tokens(), None, 40, |x| x);
    for (architecture, lengths) in
        [(everything(), LENGTHS), (everything(), &[0]), (wide, LENGTHS), (nested(), LENGTHS)]
    {
        let mut batch = batch(&architecture, lengths, false, 1);
        batch.teacher = teacher(&architecture, &batch);
        assert_matches_f64(&architecture, &batch);
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn gradients_with_penalties() {
    for architecture in [everything(), nested()] {
        assert_matches_f64(&architecture, &penalised(&architecture, LENGTHS));
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn a_teacher_that_expects_a_forbidden_step_teaches_nothing() {
    let architecture = one_layer(Cell::Lstm, 6, 2);
    let mut batch = batch(&architecture, LENGTHS, false, 1);
    let mut counts = teacher(&architecture, &batch);
    assert!(!architecture.head.can_start[2]);
    counts[0].start[2] = 0.5;
    batch.teacher = counts;

    let mut gpu = on_gpu(&architecture, PLAIN_SGD, start(&architecture));
    assert_eq!(gpu.loss(&batch).unwrap(), f64::INFINITY);
    gpu.train(&batch, step(1)).unwrap();
    assert_eq!(gpu.take_loss().unwrap(), f64::INFINITY);
    assert_eq!(gpu.weights().unwrap(), start(&architecture).weights);
}

/// The name, in the sample architecture of one BiLSTM, of a parameter of the textbook version.
fn sample_name(name: &str) -> String {
    match name.split_once('.') {
        None => "tokens.weight".into(),
        Some(("lstm", tensor)) => match tensor.strip_suffix("_reverse") {
            Some(tensor) => format!("layer0.{tensor}_l0_reverse"),
            None => format!("layer0.{tensor}_l0"),
        },
        Some(("output", tensor)) => format!("layer1.{tensor}"),
        Some((_, "transitions")) => name.into(),
        Some(_) => format!("{name}_transitions"),
    }
}

fn as_weights(model: &mut BiLstmCrf) -> Weights<f64> {
    let tensors = model.parameters().into_iter().map(|(name, values)| {
        let columns = values.len_of(Axis(values.ndim() - 1));
        let matrix = values.to_shape((values.len() / columns, columns)).unwrap();
        (sample_name(name), matrix.into_owned())
    });
    Weights(tensors.collect())
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn whole_steps_agree_with_the_textbook_version() {
    const TAGS: usize = 5;
    let mut plain = architecture(tokens(), None, TAGS, |x| x.recurrent(Cell::Lstm, 128, 2));
    let Head { can_follow, can_start, can_end, .. } = &mut plain.head;
    can_follow.iter_mut().chain(can_start).chain(can_end).for_each(|allowed| *allowed = true);
    let state = start(&plain);
    let mut textbook = BiLstmCrf::zeros(13, 6, 128, TAGS);
    for (name, mut parameter) in textbook.parameters() {
        let values = state.weights.get(&sample_name(name));
        parameter.iter_mut().zip(values).for_each(|(to, &from)| *to = from.into());
    }
    let mut gpu = on_gpu(&plain, PLAIN_SGD, state);

    for number in 1..=3 {
        let batch = batch(&plain, &[4, 7, 1], false, number);
        let packing = &batch.packing;
        let best = gpu.decode(&batch).unwrap();
        let mut loss = 0.0;
        let mut gradients = Vec::new();
        for rank in 0..packing.sentences() {
            let by_token =
                |value: &dyn Fn(usize) -> usize| packing.rows_of(rank).map(value).collect();
            let ids: Vec<_> = by_token(&|row| batch.lookups[0].ids[row] as usize);
            let gold: Vec<_> =
                by_token(&|row| batch.allowed.row(row).iter().position(|&x| x).unwrap());
            assert_eq!(by_token(&|row| best[row] as usize), textbook.decode(&ids));
            loss += textbook.loss(&ids, &gold);
            gradients.push(textbook.gradients(&ids, &gold));
        }
        // So large a step that every tensor moves by far more than the tolerance.
        let step = Step { scale: 1.0, rate: 0.25, table_rate: 0.25, ..step(number) };
        gpu.train(&batch, step).unwrap();
        assert_loss(gpu.take_loss().unwrap(), loss);
        for of_sentence in gradients {
            textbook.sgd_step(of_sentence, step.rate.into());
        }
        let weights = gpu.weights().unwrap();
        for (name, expected) in as_weights(&mut textbook).0 {
            assert_close(&name, weights.get(&name), &expected, 1e-5);
        }
    }
}

/// Trains on batches of changing sizes, and returns the summed loss.
fn train(engine: &mut dyn Engine, steps: Range<u64>) -> f64 {
    let architecture = everything();
    for number in steps {
        let lengths = &LENGTHS[..1 + number as usize % LENGTHS.len()];
        let batch = batch(&architecture, lengths, number % 3 == 0, number);
        engine.train(&batch, step(number)).unwrap();
    }
    engine.take_loss().unwrap()
}

fn state_of(engine: &mut dyn Engine) -> State {
    State { weights: engine.weights().unwrap(), moments: engine.moments().unwrap() }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn training_tracks_the_cpu() {
    let architecture = everything();
    // The gradient's norm is between the two limits.
    for (rule, clip) in [(ADAM, 0.05), (Rule::Sgd { momentum: 0.9 }, 0.05), (ADAM, 1e3)] {
        let optimizer = Optimizer { rule, clip, decay: 0.01 };
        let mut cpu = CpuEngine::new(&architecture, optimizer, start(&architecture));
        let mut gpu = on_gpu(&architecture, optimizer, start(&architecture));
        for steps in [1..2, 2..13] {
            assert_loss(train(&mut gpu, steps.clone()), train(&mut cpu, steps));
        }
        let [found, expected] = [state_of(&mut gpu), state_of(&mut cpu)]
            .map(|state| [vec![state.weights], state.moments].concat());
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            for (name, values) in &expected.0 {
                assert_close(name, found.get(name), &values.mapv(f64::from), 2e-4);
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn a_run_repeats_beside_others_and_across_a_restart() {
    let architecture = everything();
    let optimizer = Optimizer { rule: ADAM, clip: 1.0, decay: 0.0 };
    let run = |restart| {
        let mut state = start(&architecture);
        for steps in [1..restart, restart..12] {
            let mut engine = on_gpu(&architecture, optimizer, state);
            // On another thread than the one that made it.
            thread::scope(|scope| scope.spawn(|| train(&mut engine, steps)).join().unwrap());
            state = state_of(&mut engine);
        }
        state
    };
    let states = thread::scope(|scope| {
        let runs = [1, 4, 9].map(|restart| scope.spawn(move || run(restart)));
        runs.map(|run| run.join().unwrap())
    });
    assert!(states[0] == states[1] && states[0] == states[2]);
    assert!(states[0].weights != start(&architecture).weights);
}
