//! The reference is the oracle of the fast code, so it is held to what needs no algorithm: finite
//! differences, the list of every path, and values that PyTorch gives.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array1, Array2, array, s};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{BiLstm, BiLstmCrf, Crf, Linear, Lstm};

const VOCABULARY: usize = 5;
const TAGS: usize = 3;

fn random_model(seed: u64) -> BiLstmCrf {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut model = BiLstmCrf::zeros(VOCABULARY, 3, 2, TAGS);
    model.initialize(|| rng.random_range(-1.0..1.0));
    model
}

fn random_ids(seed: u64, length: usize, count: usize) -> Vec<usize> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..length).map(|_| rng.random_range(0..count)).collect()
}

#[test]
fn every_gradient_equals_its_finite_difference() {
    for (seed, length) in [(1, 1), (2, 2), (3, 7)] {
        let model = random_model(seed);
        let tokens = random_ids(seed, length, VOCABULARY);
        let gold = random_ids(seed + 10, length, TAGS);

        let mut analytic = model.gradients(&tokens, &gold);
        let mut numeric = model.numeric_gradients(&tokens, &gold);
        let pairs = analytic.parameters().into_iter().zip(numeric.parameters());
        for ((name, analytic), (_, numeric)) in pairs {
            assert_relative_eq!(analytic, numeric, epsilon = 1e-8, max_relative = 1e-6);
            if length > 1 {
                assert!(numeric.iter().any(|slope| slope.abs() > 1e-5), "{name} has no effect");
            }
        }
    }
}

#[test]
fn a_step_down_the_gradient_lowers_the_loss_by_its_squared_norm() {
    let mut model = random_model(4);
    let tokens = random_ids(4, 6, VOCABULARY);
    let gold = random_ids(5, 6, TAGS);
    let before = model.loss(&tokens, &gold);
    let mut gradients = model.gradients(&tokens, &gold);
    let squared_norm: f64 = gradients.parameters().iter().map(|(_, d)| d.pow2().sum()).sum();

    model.sgd_step(gradients, 1e-6);
    let fall = before - model.loss(&tokens, &gold);
    assert_relative_eq!(fall, 1e-6 * squared_norm, max_relative = 1e-4);
}

/// All `TAGS` to the power of `length` paths.
fn every_path(length: u32) -> impl Iterator<Item = Vec<usize>> {
    let digits = move |number: usize| (0..length).map(|t| number / TAGS.pow(t) % TAGS).collect();
    (0..TAGS.pow(length)).map(digits)
}

#[test]
fn the_crf_equals_a_sum_over_every_path() {
    for seed in 0..20 {
        let length = 1 + seed % 5;
        let mut model = random_model(seed.into());
        if seed % 2 == 1 {
            model.crf.transitions[[0, 2]] = f64::NEG_INFINITY;
            model.crf.start[2] = f64::NEG_INFINITY;
        }
        let emissions = model.emissions(&random_ids(seed.into(), length as usize, VOCABULARY));
        let crf = model.crf;
        let weight = |path: &Vec<usize>| crf.score(&emissions, path).exp();

        let z: f64 = every_path(length).map(|path| weight(&path)).sum();
        let mut marginals = Array2::zeros(emissions.dim());
        let mut transitions = Array2::zeros((TAGS, TAGS));
        for path in every_path(length) {
            for t in 0..path.len() {
                marginals[[t, path[t]]] += weight(&path) / z;
            }
            for pair in path.windows(2) {
                transitions[[pair[0], pair[1]]] += weight(&path) / z;
            }
        }
        let best = every_path(length).max_by(|a, b| weight(a).total_cmp(&weight(b)));

        assert_abs_diff_eq!(crf.log_partition(&emissions), z.ln(), epsilon = 1e-12);
        assert_abs_diff_eq!(crf.marginals(&emissions), marginals, epsilon = 1e-12);
        assert_abs_diff_eq!(crf.expected_transitions(&emissions), transitions, epsilon = 1e-12);
        assert_eq!(Some(crf.viterbi(&emissions)), best);
    }
}

#[test]
fn a_path_scores_its_start_emissions_transitions_and_end() {
    let crf = Crf {
        transitions: array![[0.0, 10.0], [20.0, 40.0]],
        start: array![100.0, 200.0],
        end: array![1000.0, 2000.0],
    };
    let emissions = array![[0.5, 0.0], [0.0, 1.0], [0.0, 2.0]];
    assert_eq!(crf.score(&emissions, &[0, 1, 1]), 100.0 + 3.5 + 50.0 + 2000.0);
}

/// sin(first), sin(first + 1), and so on, row by row.
fn sines(first: usize, rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| ((first + i * columns + j) as f64).sin())
}

fn lstm_of_sines(first: usize) -> Lstm {
    Lstm {
        weight_ih: sines(first, 8, 3),
        weight_hh: sines(first + 100, 8, 2),
        bias_ih: sines(first + 200, 1, 8).row(0).to_owned(),
        bias_hh: sines(first + 300, 1, 8).row(0).to_owned(),
    }
}

#[test]
fn the_bilstm_gives_what_pytorch_gives() {
    // From `torch.nn.LSTM(3, 2, bidirectional=True)` in double precision, with the same sines.
    let expected = array![
        [-0.000881150159, 0.096473131878, 0.254424797674, 0.049178325714],
        [0.057404152901, -0.009136316990, 0.415256045915, 0.070569746001],
        [0.004209323771, -0.028776527641, 0.139378096332, 0.113346052409],
    ];
    let bilstm = BiLstm { left_to_right: lstm_of_sines(0), right_to_left: lstm_of_sines(400) };
    let (y, _) = bilstm.forward(&sines(800, 3, 3));
    assert_abs_diff_eq!(y, expected, epsilon = 1e-11);
}

#[test]
fn the_model_is_its_layers_in_turn() {
    let mut model = random_model(6);
    model.output = Linear { weight: Array2::eye(4), bias: Array1::from_elem(4, 0.5) };
    let (h, _) = model.bilstm.forward(&model.embedding.slice(s![1..4, ..]).to_owned());
    assert_abs_diff_eq!(model.emissions(&[1, 2, 3]), h + 0.5, epsilon = 1e-15);
}
