//! Extreme scores, invalid scores, and threads.

use approx::assert_abs_diff_eq;
use ndarray::{Array1, Array2, array};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::oracle::{Case, FORBIDDEN};
use super::{Batch, params_of};
use crate::crf::{CrfParams, Emissions, Workspace, log_space};
use crate::math::{Float, Isa};

/// Whether the scaled pass took the sentence, after checking its result against log space.
fn is_scaled(params: &CrfParams<f32>, emissions: &Array2<f32>) -> bool {
    let emissions = Emissions::new(emissions.view());
    let slow = &mut Workspace::default();
    let log_z = log_space::forward_backward(params, emissions, slow, true);
    let workspace = &mut Workspace::default();
    let posterior = params.forward_backward(emissions, workspace, true);
    assert_abs_diff_eq!(posterior.log_z(), log_z, epsilon = 1e-6 * emissions.len() as f64);
    assert_abs_diff_eq!(posterior.marginals(), slow.marginals.view(), epsilon = 1e-5);
    !posterior.in_log_space
}

#[test]
fn confident_emissions_under_bioes_stay_scaled() {
    // O, then B, I, E and S of four types.
    let open = |i: usize| matches!(i % 4, 1 | 2);
    let inner = |j: usize| matches!(j % 4, 2 | 3);
    let legal = |i, j| if open(i) { inner(j) && i / 4 == j / 4 } else { !inner(j) };
    // Users of other libraries forbid with a large finite score.
    for forbidden in [f32::NEG_INFINITY, -1e4] {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut score = |legal| if legal { random.random_range(-2.0..2.0) } else { forbidden };
        let transitions = Array2::from_shape_fn((17, 17), |(i, j)| score(legal(i, j)));
        let start = Array1::from_shape_fn(17, |j| score(legal(0, j)));
        let end = Array1::from_shape_fn(17, |i| score(legal(i, 0)));
        let params = CrfParams::new(transitions.view(), start.view(), end.view());
        let path = [0, 0, 1, 2, 2, 2, 3, 0, 8, 5, 7, 0].repeat(8);
        for margin in [10.0, 30.0, 100.0, 1000.0] {
            let mut emissions = Array2::from_shape_fn((path.len(), 17), |(t, j)| {
                random.random_range(-3.0..3.0) + if j == path[t] { margin } else { 0.0 }
            });
            // At one token the best tag is one that its neighbours rule out.
            emissions[[4, 10]] = margin + if forbidden.is_finite() { 10.0 } else { 25.0 };
            Isa::on_each(|_| assert!(is_scaled(&params, &emissions), "{forbidden} {margin}"));
        }
    }
}

#[test]
fn a_path_that_is_tiny_from_both_ends_still_wins() {
    // Entering and leaving tag 1 cost 120 each, and staying in it gains 300.
    let transitions = array![[0.0, f32::NEG_INFINITY], [f32::NEG_INFINITY, 0.0]];
    let params =
        CrfParams::new(transitions.view(), Array1::zeros(2).view(), Array1::zeros(2).view());
    let mut emissions = Array2::from_shape_fn((32, 2), |(_, j)| 10.0 * j as f32);
    emissions[[0, 1]] = -120.0;
    emissions[[31, 1]] = -120.0;
    Isa::on_each(|_| assert!(!is_scaled(&params, &emissions)));
    let log_z = params.log_z(Emissions::new(emissions.view()), &mut Workspace::default());
    assert_abs_diff_eq!(log_z, 60.0, epsilon = 1e-9);
}

#[test]
fn long_sentences_agree_with_log_space_on_both_sides_of_the_threshold() {
    let mut scaled = 0;
    for seed in 0..40 {
        let mut case = Case::new(seed, 6, &[60], 2.0, 0.6);
        case.emissions[0] *= 1.0 + seed as f64;
        scaled += usize::from(is_scaled(&params_of(&case), &case.emissions[0].mapv(f32::of)));
    }
    assert!((5..35).contains(&scaled), "{scaled} of 40 were scaled");
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let case = Case::new(3, 9, &Vec::from_iter((0..50).map(|n| n * 7 % 41)), 3.0, 0.1);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Batch::<f32>::new(&case).differentiate())
    };
    assert!(on(1) == on(2) && on(1) == on(5));
}

/// Cases of 19 tags with `bad` in one place: in each kind of score, and in the emissions of each
/// token at the first lane, at a middle one, and in the last, partly filled vector.
fn cases_with(bad: f64) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |plant: &dyn Fn(&mut Case)| {
        let mut case = Case::new(cases.len() as u64, 19, &[3], 2.0, 0.3);
        plant(&mut case);
        cases.push(case);
    };
    add(&|case| case.transitions[[4, 18]] = bad);
    add(&|case| case.start[0] = bad);
    add(&|case| case.end[7] = bad);
    for tag in [0, 9, 18] {
        for token in 0..3 {
            add(&|case| case.emissions[0][[token, tag]] = bad);
        }
    }
    cases
}

#[test]
fn a_nan_or_plus_infinity_anywhere_gives_a_nan_loss_and_no_path() {
    Isa::on_each(|_| {
        for case in [cases_with(f64::NAN), cases_with(f64::INFINITY)].concat() {
            let batch = Batch::<f32>::new(&case);
            let found = batch.differentiate();
            assert!(found.loss.is_nan());
            assert!(found.scores.end[0].is_nan());
            assert!(found.emissions[0][[0, 0]].is_nan());

            let emissions = Emissions::new(batch.emissions.view());
            assert_eq!(batch.params.viterbi(emissions, &mut Workspace::default()), None);
        }
    });
}

#[test]
fn gold_that_no_path_meets_has_an_infinite_loss_and_no_gradient() {
    // An odd seed gives partial labels.
    for seed in [0, 1] {
        let mut case = Case::new(seed, 3, &[4], 2.0, 0.0);
        let forbid_gold = case.allowed[0].row(2).mapv(|is| if is { FORBIDDEN } else { 0.0 });
        case.emissions[0].row_mut(2).assign(&forbid_gold);
        let found = Batch::<f32>::new(&case).differentiate();
        assert_eq!(found.loss, f64::INFINITY);
        assert!(found.scores.transitions.iter().all(|&d| d == 0.0));
        assert!(found.emissions[0].iter().all(|&d| d == 0.0));
    }
}
