//! Every quantity, against a list of all paths.

use approx::assert_abs_diff_eq;
use ndarray::{Array1, Array2};

use super::oracle::{Case, FORBIDDEN, Paths};
use super::{Batch, Differentiated, params_of, tolerance};
use crate::crf::{CrfParams, Emissions, Workspace};
use crate::math::{Float, Isa};

fn equals_enumeration<F: Float>(case: &Case, size: f64) {
    let epsilon = tolerance::<F>(size);
    let batch = Batch::<F>::new(case);
    let mut expected = Differentiated::zeros(case.start.len());
    for (sentence, emissions) in case.emissions.iter().enumerate() {
        let all = case.paths(sentence);
        let gold = case.gold_paths(sentence);
        let d_transitions = all.transition_counts() - gold.transition_counts();
        expected.add(all.log_z - gold.log_z, all.marginals() - gold.marginals(), &d_transitions);

        let emissions = emissions.mapv(F::of);
        check_best_paths(&batch.params, Emissions::new(emissions.view()), &all, epsilon);
        check_posterior(&batch.params, Emissions::new(emissions.view()), &all, epsilon);
    }
    let found = batch.differentiate();
    assert_abs_diff_eq!(found.loss, expected.loss, epsilon = 4.0 * epsilon);
    found.assert_gradients_near(&expected, epsilon);
}

fn check_best_paths<F: Float>(
    params: &CrfParams<F>,
    emissions: Emissions<F>,
    all: &Paths,
    epsilon: f64,
) {
    let workspace = &mut Workspace::default();
    let (best_tags, best_score) = &all.scored[0];
    let best = params.viterbi(emissions, workspace).unwrap();
    assert_eq!(&Vec::from_iter(best.tags.iter().map(|&tag| tag as usize)), best_tags);
    assert_abs_diff_eq!(best.score, best_score, epsilon = epsilon);

    let found = params.nbest(emissions, 40, workspace);
    assert_eq!(found.len(), all.scored.len().min(40));
    for (n, (path, (_, score))) in found.iter().zip(&all.scored).enumerate() {
        assert_abs_diff_eq!(path.score, score, epsilon = epsilon);
        assert_abs_diff_eq!(params.path_score(emissions, &path.tags), score, epsilon = epsilon);
        assert!(found[..n].iter().all(|better| better.tags != path.tags));
    }
}

fn check_posterior<F: Float>(
    params: &CrfParams<F>,
    emissions: Emissions<F>,
    all: &Paths,
    epsilon: f64,
) {
    let workspace = &mut Workspace::default();
    let posterior = params.posterior(emissions, workspace);
    assert_abs_diff_eq!(posterior.log_z(), all.log_z, epsilon = epsilon);
    assert_abs_diff_eq!(posterior.entropy(), all.entropy(), epsilon = epsilon);
    for ((t, j), &marginal) in all.marginals().indexed_iter() {
        assert_abs_diff_eq!(posterior.marginal(t, j), marginal, epsilon = epsilon);
    }
}

#[test]
fn the_gradient_of_the_loss_equals_its_finite_difference() {
    for (seed, forbidden) in [(1, 0.0), (2, 0.3)] {
        let case = Case::new(seed, 4, &[5, 1, 0, 3], 2.0, forbidden);
        let differentiate = |case: &Case| Batch::<f64>::new(case).differentiate();
        differentiate(&case)
            .assert_equals_finite_differences(&case, |case| differentiate(case).loss);
    }
}

#[test]
fn every_quantity_equals_enumeration() {
    Isa::on_each(|_| Case::small().for_each(|(case, size)| equals_enumeration::<f32>(&case, size)));
    Case::small().for_each(|(case, size)| equals_enumeration::<f64>(&case, size));
}

#[test]
fn every_width_of_padded_matrix_equals_enumeration() {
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
        let all = case.paths(0);
        let emissions = case.emissions[0].mapv(f32::of);
        let params = params_of(&case);
        let workspace = &mut Workspace::default();
        let posterior = params.posterior(Emissions::new(emissions.view()), workspace);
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
    let (transitions, start) = bio(1, true);
    let zeros = Array2::zeros((2, 3));
    let params = CrfParams::new(transitions.view(), start.view(), zeros.row(0));
    let workspace = &mut Workspace::default();
    let posterior = params.posterior(Emissions::new(zeros.view()), workspace);
    assert_abs_diff_eq!(posterior.span_probability(0..1, |_| &[1, 2], joins), 0.4, epsilon = 1e-12);
    assert_abs_diff_eq!(posterior.span_probability(0..2, |_| &[1, 2], joins), 0.2, epsilon = 1e-12);
}
