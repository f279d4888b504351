//! The recurrences on each instruction set. `tests/it/crf` has the same for the public layer.

#[path = "../../tests/it/crf/oracle.rs"]
mod oracle;

use approx::assert_abs_diff_eq;
use ndarray::{Array1, Array2, array};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::math::{Float, Isa, Packing};
use oracle::{Case, FORBIDDEN};

fn chain_of<F: Float>(case: &Case) -> CrfParams<F> {
    let (start, end) = (case.start.mapv(F::of), case.end.mapv(F::of));
    CrfParams::new(case.transitions.mapv(F::of).view(), start.view(), end.view())
}

/// The loss and gradients of a case, with the emissions' as one matrix a sentence.
fn differentiate<F: Float>(case: &Case) -> (f64, CrfGradients<F>, Vec<Array2<f64>>) {
    let packing = Packing::new(case.emissions.iter().map(Array2::nrows));
    let shape = (packing.rows(), case.start.len());
    let (mut emissions, mut allowed) = (Array2::zeros(shape), Array2::default(shape));
    let rows = packing.unpack(&Vec::from_iter(0..shape.0));
    for (sentence, rows) in rows.iter().enumerate() {
        for (t, &row) in rows.iter().enumerate() {
            emissions.row_mut(row).assign(&case.emissions[sentence].row(t).mapv(F::of));
            allowed.row_mut(row).assign(&case.allowed[sentence].row(t));
        }
    }
    let (chain, mut d) = (chain_of::<F>(case), Array2::from_elem(shape, F::of(7.0)));
    let (emissions, allowed) = (emissions.view(), allowed.view());
    let (loss, gradients) =
        chain.loss_and_gradients(&packing, emissions, allowed, F::one(), d.view_mut());
    assert!(loss.is_nan() || chain.loss(&packing, emissions, allowed) == loss);
    let d = rows.iter().map(|rows| d.select(ndarray::Axis(0), rows).mapv(F::wide)).collect();
    (loss, gradients, d)
}

fn equals_enumeration<F: Float>(case: &Case, size: f64) {
    let epsilon = 8.0 * F::epsilon().wide() * (size + 10.0);
    let (chain, workspace) = (chain_of::<F>(case), &mut Workspace::default());
    let (loss, gradients, d_emissions) = differentiate::<F>(case);
    let (mut right_loss, mut counts) = (0.0, Array2::zeros(case.transitions.dim()));
    for (sentence, emissions) in case.emissions.iter().enumerate() {
        let (all, gold) = (case.paths(sentence), case.gold_paths(sentence));
        right_loss += all.log_z - gold.log_z;
        counts += &(all.transition_counts() - gold.transition_counts());
        let marginals = all.marginals();
        assert_abs_diff_eq!(
            d_emissions[sentence],
            &marginals - gold.marginals(),
            epsilon = epsilon
        );

        let emissions = emissions.mapv(F::of);
        let emissions = Emissions::new(emissions.view());
        let found = chain.nbest(emissions, 40, workspace);
        assert_eq!(found.len(), all.scored.len().min(40));
        assert_eq!(chain.viterbi(emissions, workspace).as_ref(), found.first());
        for (n, (path, (_, score))) in found.iter().zip(&all.scored).enumerate() {
            assert_abs_diff_eq!(path.score, score, epsilon = epsilon);
            assert_abs_diff_eq!(chain.path_score(emissions, &path.tags), score, epsilon = epsilon);
            assert!(found[..n].iter().all(|better| better.tags != path.tags));
        }

        let posterior = chain.posterior(emissions, workspace);
        assert_abs_diff_eq!(posterior.log_z(), all.log_z, epsilon = epsilon);
        assert_abs_diff_eq!(posterior.entropy(), all.entropy(), epsilon = epsilon);
        for ((t, j), &marginal) in marginals.indexed_iter() {
            assert_abs_diff_eq!(posterior.marginal(t, j), marginal, epsilon = epsilon);
        }
    }
    assert_abs_diff_eq!(loss, right_loss, epsilon = 4.0 * epsilon);
    assert_abs_diff_eq!(gradients.transitions.mapv(F::wide), counts, epsilon = epsilon);
}

#[test]
fn every_quantity_equals_enumeration() {
    Isa::on_each(|_| Case::small().for_each(|(case, size)| equals_enumeration::<f32>(&case, size)));
    Case::small().for_each(|(case, size)| equals_enumeration::<f64>(&case, size));
}

#[test]
fn every_width_of_table_equals_enumeration() {
    for tags in [4, 8, 15, 16, 24, 33, 45, 64, 65, 130] {
        let case = Case::new(tags as u64, tags, &[2, 1], 4.0, 0.2);
        Isa::on_each(|_| equals_enumeration::<f32>(&case, 4.0));
    }
}

/// O, then B and I of each type.
fn bio(types: usize, constrained: bool) -> (Array2<f64>, Array1<f64>) {
    let tags = 1 + 2 * types;
    let rule = |legal: bool| if legal || !constrained { 0.0 } else { FORBIDDEN };
    let inside = |j: usize| j > 0 && j.is_multiple_of(2);
    let transitions = Array2::from_shape_fn((tags, tags), |(i, j)| rule(!inside(j) || joins(i, j)));
    (transitions, Array1::from_shape_fn(tags, |j| rule(!inside(j))))
}

fn joins(i: usize, j: usize) -> bool {
    j > 0 && j.is_multiple_of(2) && (i == j || i + 1 == j)
}

#[test]
fn span_probabilities_equal_enumeration_even_where_a_stray_inside_tag_opens() {
    for seed in 0..24 {
        let size = [1.0, 6.0, 150.0][seed % 3];
        let mut case = Case::new(seed as u64, 5, &[1 + seed % 4], size, 0.0);
        let (transitions, start) = bio(2, seed / 12 == 0);
        case.transitions += &transitions;
        case.start += &start;
        let (all, emissions) = (case.paths(0), case.emissions[0].mapv(f32::of));
        let (chain, workspace) = (chain_of(&case), &mut Workspace::default());
        let posterior = chain.posterior(Emissions::new(emissions.view()), workspace);
        let tokens = emissions.nrows();
        for (a, b) in (0..tokens).flat_map(|a| (a + 1..=tokens).map(move |b| (a, b))) {
            for tags in [[1, 2], [3, 4]] {
                let expected = all.mean(|y| {
                    let joined = |t: usize| 0 < t && t < tokens && joins(y[t - 1], y[t]);
                    let whole = !joined(a) && (a + 1..b).all(joined) && !joined(b);
                    f64::from(whole && tags.contains(&(y[a] as u32)))
                });
                let found = posterior.span_probability(a..b, |_| &tags, joins);
                assert_abs_diff_eq!(found, expected, epsilon = 1e-5);
            }
        }
    }
}

#[test]
fn an_entity_among_five_equal_paths() {
    let ((transitions, start), zeros) = (bio(1, true), Array2::zeros((2, 3)));
    let chain = CrfParams::new(transitions.view(), start.view(), zeros.row(0));
    let workspace = &mut Workspace::default();
    let posterior = chain.posterior(Emissions::new(zeros.view()), workspace);
    assert_abs_diff_eq!(posterior.span_probability(0..1, |_| &[1, 2], joins), 0.4, epsilon = 1e-12);
    assert_abs_diff_eq!(posterior.span_probability(0..2, |_| &[1, 2], joins), 0.2, epsilon = 1e-12);
}

/// Whether the scaled pass took the sentence, after checking its result against log space.
fn is_scaled(chain: &CrfParams<f32>, emissions: &Array2<f32>) -> bool {
    let (emissions, slow) = (Emissions::new(emissions.view()), &mut Workspace::default());
    let log_z = log_space::forward_backward(chain, emissions, slow, true);
    let workspace = &mut Workspace::default();
    let posterior = chain.forward_backward(emissions, workspace, true);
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
        let chain = CrfParams::new(transitions.view(), start.view(), end.view());
        let path = [0, 0, 1, 2, 2, 2, 3, 0, 8, 5, 7, 0].repeat(8);
        for margin in [10.0, 30.0, 100.0, 1000.0] {
            let mut emissions = Array2::from_shape_fn((path.len(), 17), |(t, j)| {
                random.random_range(-3.0..3.0) + if j == path[t] { margin } else { 0.0 }
            });
            // At one token the best tag is one that its neighbours rule out.
            emissions[[4, 10]] = margin + if forbidden.is_finite() { 10.0 } else { 25.0 };
            Isa::on_each(|_| assert!(is_scaled(&chain, &emissions), "{forbidden} {margin}"));
        }
    }
}

#[test]
fn a_path_that_is_tiny_from_both_ends_still_wins() {
    // Entering and leaving tag 1 cost 120 each, and staying in it gains 300.
    let transitions = array![[0.0, f32::NEG_INFINITY], [f32::NEG_INFINITY, 0.0]];
    let chain =
        CrfParams::new(transitions.view(), Array1::zeros(2).view(), Array1::zeros(2).view());
    let mut emissions = Array2::from_shape_fn((32, 2), |(_, j)| 10.0 * j as f32);
    (emissions[[0, 1]], emissions[[31, 1]]) = (-120.0, -120.0);
    Isa::on_each(|_| assert!(!is_scaled(&chain, &emissions)));
    let log_z = chain.log_z(Emissions::new(emissions.view()), &mut Workspace::default());
    assert_abs_diff_eq!(log_z, 60.0, epsilon = 1e-9);
}

#[test]
fn long_sentences_agree_with_log_space_on_both_sides_of_the_threshold() {
    let mut scaled = 0;
    for seed in 0..40 {
        let mut case = Case::new(seed, 6, &[60], 2.0, 0.6);
        case.emissions[0] *= 1.0 + seed as f64;
        scaled += usize::from(is_scaled(&chain_of(&case), &case.emissions[0].mapv(f32::of)));
    }
    assert!((5..35).contains(&scaled), "{scaled} of 40 were scaled");
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let case = Case::new(3, 9, &Vec::from_iter((0..50).map(|n| n * 7 % 41)), 3.0, 0.1);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| differentiate::<f32>(&case))
    };
    assert!(on(1) == on(2) && on(1) == on(5));
}

#[test]
fn a_nan_or_plus_infinity_anywhere_gives_a_nan_loss_and_no_path() {
    Isa::on_each(|_| {
        for (place, bad) in (0..12).flat_map(|place| [(place, f64::NAN), (place, f64::INFINITY)]) {
            let mut case = Case::new(place as u64, 19, &[3], 2.0, 0.3);
            *match place {
                0 => &mut case.transitions[[4, 18]],
                1 => &mut case.start[0],
                2 => &mut case.end[7],
                _ => &mut case.emissions[0][[place % 3, [0, 9, 18][place / 3 - 1]]],
            } = bad;
            let (loss, gradients, d_emissions) = differentiate::<f32>(&case);
            assert!(loss.is_nan() && gradients.end[0].is_nan() && d_emissions[0][[0, 0]].is_nan());
            let (emissions, workspace) =
                (case.emissions[0].mapv(f32::of), &mut Workspace::default());
            assert_eq!(chain_of(&case).viterbi(Emissions::new(emissions.view()), workspace), None);
        }
    });
}

#[test]
fn gold_that_no_path_meets_has_an_infinite_loss_and_no_gradient() {
    for partial in [0, 1] {
        let mut case = Case::new(partial, 3, &[4], 2.0, 0.0);
        let allowed = case.allowed[0].row(2).to_owned();
        case.emissions[0].row_mut(2).assign(&allowed.mapv(|is| if is { FORBIDDEN } else { 0.0 }));
        let (loss, gradients, d_emissions) = differentiate::<f32>(&case);
        assert_eq!(loss, f64::INFINITY);
        assert!(gradients.transitions.iter().all(|&d| d == 0.0));
        assert!(d_emissions[0].iter().all(|&d| d == 0.0));
    }
}
