//! The fast CRF against the textbook one, on sentences too long to enumerate.

use approx::assert_abs_diff_eq;
use ndarray::Array2;

use super::oracle::Case;
use super::{Batch, Differentiated, tolerance};
use crate::crf::{Emissions, Workspace};
use crate::math::{Float, Isa};
use crate::reference;

/// Keeps one legal path of each sentence as its gold, and returns those.
fn label_fully(case: &mut Case, crf: &reference::Crf) -> Vec<Vec<usize>> {
    let mut paths = Vec::new();
    for (emissions, allowed) in case.emissions.iter().zip(&mut case.allowed) {
        // The best path under the opposite emissions is legal, and far from the model's choice.
        let path = crf.viterbi(&emissions.mapv(|e| if e.is_finite() { -e } else { e }));
        *allowed = Array2::from_shape_fn(emissions.dim(), |(t, tag)| path[t] == tag);
        paths.push(path);
    }
    paths
}

fn equals_the_reference<F: Float>(mut case: Case, size: f64) {
    let crf = reference::Crf {
        transitions: case.transitions.clone(),
        start: case.start.clone(),
        end: case.end.clone(),
    };
    let gold = label_fully(&mut case, &crf);
    let batch = Batch::<F>::new(&case);
    // Errors add up over tokens, in the reference's logarithms too.
    let epsilon = tolerance::<F>(size) * batch.packing.rows() as f64;
    let workspace = &mut Workspace::default();

    let mut expected = Differentiated::zeros(case.start.len());
    for (emissions, gold) in case.emissions.iter().zip(&gold) {
        let narrow = emissions.mapv(F::of);
        let rows = Emissions::new(narrow.view());
        let best = batch.params.viterbi(rows, workspace).unwrap();
        let best: Vec<_> = best.tags.iter().map(|&tag| tag as usize).collect();
        assert_eq!(best, crf.viterbi(emissions));

        let posterior = batch.params.forward_backward(rows, workspace, true);
        assert_abs_diff_eq!(posterior.log_z(), crf.log_partition(emissions), epsilon = epsilon);
        let marginals = posterior.marginals().mapv(F::wide);
        assert_abs_diff_eq!(marginals, crf.marginals(emissions), epsilon = epsilon);

        let (d_emissions, d_crf) = crf.gradients(emissions, gold);
        expected.loss += crf.loss(emissions, gold);
        expected.emissions.push(d_emissions);
        expected.scores.transitions += &d_crf.transitions;
        expected.scores.start += &d_crf.start;
        expected.scores.end += &d_crf.end;
    }
    let found = batch.differentiate();
    assert_abs_diff_eq!(found.loss, expected.loss, epsilon = epsilon);
    found.assert_gradients_near(&expected, epsilon);
}

/// Few and many tags, mild scores and ones that need log space, with and without forbidden ones.
fn cases() -> Vec<(Case, f64)> {
    let shapes: [(usize, &[usize]); 4] =
        [(2, &[40, 1, 17]), (7, &[23, 30, 2]), (17, &[12, 25]), (70, &[6, 3])];
    let mut cases = Vec::new();
    for (tags, lengths) in shapes {
        for (size, forbidden) in [(2.0, 0.0), (6.0, 0.3), (90.0, 0.5)] {
            cases.push((Case::new(cases.len() as u64, tags, lengths, size, forbidden), size));
        }
    }
    cases
}

#[test]
fn values_paths_and_gradients_equal_the_reference_on_each_instruction_set() {
    Isa::on_each(|_| {
        for (case, size) in cases() {
            equals_the_reference::<f32>(case, size);
        }
        // This one has several tasks, and a sentence of several blocks of transition counts.
        equals_the_reference::<f32>(Case::new(99, 5, &[300, 120, 7], 2.0, 0.1), 2.0);
    });
}

#[test]
fn values_paths_and_gradients_equal_the_reference_in_f64() {
    for (case, size) in cases() {
        // The reference's logarithms grow with the sentence, and so does their rounding.
        equals_the_reference::<f64>(case, size * 40.0);
    }
}
