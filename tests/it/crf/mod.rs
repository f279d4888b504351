//! The public CRF. Each test runs on the CPU, and with `cuda` in its name on the GPU.

mod distillation;
mod oracle;

use std::f64::consts::LN_2;

use approx::assert_abs_diff_eq;
use bilstm_crf::ndarray::{Array1, Array2, ArrayView2, array};
use bilstm_crf::{Crf, Device, Error, Gold, Gradients, Scheme};

use crate::support::on_both_devices;
use oracle::{Case, Paths};

on_both_devices! {
    every_quantity_equals_enumeration,
    any_number_of_tags_equals_enumeration,
    losses_worked_out_by_hand,
    start_scores_decide_a_single_token,
    an_empty_sentence_has_an_empty_result,
    the_scheme_forbids_paths,
    underflow_changes_nothing,
    any_length_has_a_path,
    marginals_and_partial_labels_worked_out_by_hand,
    a_pinned_tag_is_decoded_around_or_refused,
}

const NEVER: f32 = f32::NEG_INFINITY;

fn free(tags: usize, device: Device) -> Crf {
    Crf::zeros(tags).unwrap().on(device).unwrap()
}

fn bio(device: Device) -> Crf {
    free(3, device).with_scheme(Scheme::Bio, &["O", "B-X", "I-X"]).unwrap()
}

fn best(crf: &Crf, emissions: &Array2<f32>) -> Vec<u32> {
    crf.decode(&[emissions.view()]).unwrap().remove(0).tags
}

fn loss(crf: &Crf, emissions: &Array2<f32>, gold: &[u32]) -> f64 {
    crf.losses(&[emissions.view()], &[Gold::Tags(gold)]).unwrap()[0]
}

fn log_z(crf: &Crf, emissions: &Array2<f32>) -> f64 {
    crf.log_partitions(&[emissions.view()]).unwrap()[0]
}

fn narrow(x: f64) -> f32 {
    x as f32
}

fn crf_of(case: &Case) -> Crf {
    let transitions = case.transitions.mapv(narrow);
    let start = case.start.mapv(narrow);
    let end = case.end.mapv(narrow);
    Crf::new(transitions.view(), start.view(), end.view()).unwrap()
}

fn emissions_of(case: &Case) -> Vec<Array2<f32>> {
    case.emissions.iter().map(|rows| rows.mapv(narrow)).collect()
}

fn views(matrices: &[Array2<f32>]) -> Vec<ArrayView2<'_, f32>> {
    matrices.iter().map(|matrix| matrix.view()).collect()
}

fn gold_of(case: &Case) -> Vec<Gold<'_>> {
    case.allowed.iter().map(|mask| Gold::Allowed(mask.view())).collect()
}

/// Each gradient must be the count that the `model` of a sentence expects less that which its
/// `target` does, times the sentence's weight.
fn assert_gradients(found: &Gradients, sentences: &[(Paths, Paths, f64)], epsilon: f64) {
    let tags = found.start.len();
    let mut transitions = Array2::zeros((tags, tags));
    let mut start = Array1::zeros(tags);
    let mut end = Array1::zeros(tags);
    for (i, (model, target, weight)) in sentences.iter().enumerate() {
        let emissions = (model.marginals() - target.marginals()) * *weight;
        assert_abs_diff_eq!(found.emissions[i].mapv(f64::from), emissions, epsilon = epsilon);
        transitions.scaled_add(*weight, &(model.transition_counts() - target.transition_counts()));
        if let Some(last) = emissions.nrows().checked_sub(1) {
            start += &emissions.row(0);
            end += &emissions.row(last);
        }
    }
    assert_abs_diff_eq!(found.transitions.mapv(f64::from), transitions, epsilon = epsilon);
    assert_abs_diff_eq!(found.start.mapv(f64::from), start, epsilon = epsilon);
    assert_abs_diff_eq!(found.end.mapv(f64::from), end, epsilon = epsilon);
}

fn equals_enumeration(case: &Case, size: f64, device: Device) {
    let epsilon = 8.0 * f64::from(f32::EPSILON) * (size + 10.0);
    let crf = crf_of(case).on(device).unwrap();
    let emissions = emissions_of(case);
    let emissions = views(&emissions);
    let gold = gold_of(case);

    let gradients = crf.gradients(&emissions, &gold).unwrap();
    let losses = crf.losses(&emissions, &gold).unwrap();
    let paths = crf.decode(&emissions).unwrap();
    let log_z = crf.log_partitions(&emissions).unwrap();
    let marginals = crf.marginals(&emissions).unwrap();
    let entropies = crf.entropies(&emissions).unwrap();
    assert_eq!(losses, gradients.losses);

    let mut sentences = Vec::new();
    for i in 0..emissions.len() {
        let all = case.paths(i);
        let allowed = case.gold_paths(i);
        let (best_tags, best_score) = &all.scored[0];
        assert_abs_diff_eq!(log_z[i], all.log_z, epsilon = epsilon);
        assert_abs_diff_eq!(losses[i], all.log_z - allowed.log_z, epsilon = 2.0 * epsilon);
        assert_abs_diff_eq!(entropies[i], all.entropy(), epsilon = epsilon);
        assert_abs_diff_eq!(paths[i].score, best_score, epsilon = epsilon);
        assert_eq!(&Vec::from_iter(paths[i].tags.iter().map(|&tag| tag as usize)), best_tags);
        assert_abs_diff_eq!(marginals[i].mapv(f64::from), all.marginals(), epsilon = epsilon);
        sentences.push((all, allowed, 1.0));
    }
    assert_gradients(&gradients, &sentences, epsilon);
}

fn every_quantity_equals_enumeration(device: Device) {
    Case::small().for_each(|(case, size)| equals_enumeration(&case, size, device));
}

fn any_number_of_tags_equals_enumeration(device: Device) {
    for tags in [31, 32, 33, 65, 130] {
        equals_enumeration(&Case::new(tags as u64, tags, &[2, 0, 1], 4.0, 0.2), 4.0, device);
    }
    let widest = free(1024, device);
    let emissions = Array2::from_shape_fn((2, 1024), |(t, j)| f32::from(j == 1023 - t));
    assert_eq!(best(&widest, &emissions), [1023, 1022]);
    assert_abs_diff_eq!(
        log_z(&widest, &emissions),
        2.0 * (1023.0 + 1f64.exp()).ln(),
        epsilon = 1e-4
    );
}

fn losses_worked_out_by_hand(device: Device) {
    let crf = free(2, device);
    assert_abs_diff_eq!(loss(&crf, &Array2::zeros((3, 2)), &[0, 1, 1]), 3.0 * LN_2, epsilon = 1e-6);

    let (one, longer) = (array![[3f32.ln(), 0.0]], array![[1.0, 2.0], [0.5, 0.0]]);
    let both = crf
        .gradients(&[one.view(), longer.view()], &[Gold::Tags(&[0]), Gold::Tags(&[1, 0])])
        .unwrap();
    let alone = crf.gradients(&[longer.view()], &[Gold::Tags(&[1, 0])]).unwrap();
    assert_abs_diff_eq!(both.losses[0], 0.28768, epsilon = 1e-5);
    assert_eq!(both.transitions, alone.transitions);

    let huge = crf.gradients(&[array![[1e4, -1e4]].view()], &[Gold::Tags(&[1])]).unwrap();
    assert_abs_diff_eq!(huge.losses[0], 20_000.0, epsilon = 1e-6);
    assert_abs_diff_eq!(huge.emissions[0], array![[1.0, -1.0]], epsilon = 1e-6);
}

fn start_scores_decide_a_single_token(device: Device) {
    let (zeros, emissions) = (Array2::zeros((2, 2)), array![[0.0, 1.0]]);
    let eager = Crf::new(zeros.view(), array![2.0, 0.0].view(), zeros.row(0)).unwrap();
    assert_eq!(best(&eager.on(device).unwrap(), &emissions), [0]);
    assert_eq!(best(&free(2, device), &emissions), [1]);
}

fn an_empty_sentence_has_an_empty_result(device: Device) {
    let (crf, some, none) = (free(2, device), array![[0.0, 1.0]], Array2::zeros((0, 2)));
    let batch = [some.view(), none.view(), some.view()];
    let paths: Vec<_> = crf.decode(&batch).unwrap().into_iter().map(|path| path.tags).collect();
    assert_eq!(paths, [vec![1], vec![], vec![1]]);
    let gold = [Gold::Tags(&[1]), Gold::Tags(&[]), Gold::Tags(&[0])];
    assert_eq!(crf.gradients(&batch, &gold).unwrap().losses[1], 0.0);
    assert_eq!(crf.gradients(&[], &[]).unwrap().transitions, Array2::<f32>::zeros((2, 2)));
    assert!(crf.decode(&[]).unwrap().is_empty());
}

fn the_scheme_forbids_paths(device: Device) {
    let crf = bio(device);
    assert_eq!(best(&crf, &array![[2.0, 1.0, 0.0], [0.0, 0.0, 5.0]]), [1, 2]);
    for (tokens, paths) in [(2, 5.0), (3, 13.0)] {
        assert_abs_diff_eq!(log_z(&crf, &Array2::zeros((tokens, 3))).exp(), paths, epsilon = 1e-5);
    }
    assert_eq!(loss(&crf, &Array2::zeros((2, 3)), &[0, 2]), f64::INFINITY);
}

fn underflow_changes_nothing(device: Device) {
    let crf = bio(device);
    let best_is_forbidden = array![[0.0, 0.0, 500.0], [500.0, 0.0, 0.0]];
    assert_abs_diff_eq!(loss(&crf, &best_is_forbidden, &[0, 0]), LN_2, epsilon = 1e-6);

    let late_winner =
        Array2::from_shape_fn((5, 3), |(t, j)| [0.0, -120.0, 40.0 * t.min(1) as f32][j]);
    assert_abs_diff_eq!(log_z(&crf, &late_winner), 40.0, epsilon = 1e-5);
    assert_eq!(best(&crf, &late_winner), [1, 2, 2, 2, 2]);
}

fn any_length_has_a_path(device: Device) {
    let crf = free(2, device);
    for length in [255, 256, 257, 65_536] {
        let emissions = Array2::from_shape_fn((length, 2), |(t, j)| f32::from(j == t % 3 % 2));
        assert!(best(&crf, &emissions).into_iter().eq((0..length as u32).map(|t| t % 3 % 2)));
        let each = log_z(&crf, &emissions) / length as f64;
        assert_abs_diff_eq!(each, (1.0 + 1f64.exp()).ln(), epsilon = 1e-6);
    }
}

fn marginals_and_partial_labels_worked_out_by_hand(device: Device) {
    let (steps, edge) = (array![[0.0, 0.0], [0.0, 8f32.ln()]], Array1::zeros(2));
    let crf = Crf::new(steps.view(), edge.view(), edge.view()).unwrap().on(device).unwrap();
    let emissions = array![[2f32.ln(), 0.0], [0.0, 0.0]];
    let marginals = crf.marginals(&[emissions.view()]).unwrap().remove(0);
    assert_abs_diff_eq!(marginals * 13.0, array![[4.0, 9.0], [3.0, 10.0]], epsilon = 1e-5);
    let (path, probability) = crf.nbest(&[emissions.view()], 1).unwrap().remove(0).remove(0);
    assert_eq!(path.tags, [1, 1]);
    assert_abs_diff_eq!(probability, 8.0 / 13.0, epsilon = 1e-6);

    let zeros = Array2::zeros((2, 3));
    let given = |mask: ArrayView2<bool>| {
        bio(device).gradients(&[zeros.view()], &[Gold::Allowed(mask)]).unwrap()
    };
    let opens = given(array![[false, true, false], [true; 3]].view());
    assert_abs_diff_eq!(opens.losses[0], (5f64 / 3.0).ln(), epsilon = 1e-6);
    let unknown = given(array![[true; 3], [true; 3]].view());
    assert_eq!((unknown.losses[0], &unknown.emissions[0]), (0.0, &zeros));
}

fn a_pinned_tag_is_decoded_around_or_refused(device: Device) {
    let crf = bio(device);
    assert_eq!(best(&crf, &array![[2.0, 1.0, 0.0], [NEVER, NEVER, 0.0]]), [1, 2]);
    let impossible = array![[NEVER, NEVER, 0.0], [1.0, 0.0, 0.0]];
    assert!(matches!(crf.decode(&[impossible.view()]), Err(Error::NoPath(_))));
    assert!(matches!(crf.marginals(&[impossible.view()]), Err(Error::NoPath(_))));
    assert_eq!(log_z(&crf, &impossible), f64::NEG_INFINITY);
}

#[test]
fn nbest_probabilities_are_among_all_paths() {
    let (crf, emissions) = (free(2, Device::Cpu), array![[3f32.ln(), 0.0], [2f32.ln(), 0.0]]);
    let twelfths = |count| {
        let paths = crf.nbest(&[emissions.view()], count).unwrap().remove(0);
        Array1::from_iter(paths.into_iter().map(|(_, probability)| 12.0 * probability))
    };
    assert_abs_diff_eq!(twelfths(1), array![6.0], epsilon = 1e-5);
    assert_abs_diff_eq!(twelfths(10), array![6.0, 3.0, 2.0, 1.0], epsilon = 1e-5);
}

#[test]
fn a_clone_has_the_same_scores_and_constraints_show_in_them() {
    let case = Case::new(1, 3, &[4], 2.0, 0.0);
    let original = crf_of(&case);
    assert_eq!(original.transitions(), case.transitions.mapv(narrow));
    assert_eq!(original.start(), case.start.mapv(narrow));
    assert_eq!(original.end(), case.end.mapv(narrow));
    assert_eq!(original.device(), Device::Cpu);

    let constrained = original.clone().with_scheme(Scheme::Bio, &["O", "B-X", "I-X"]).unwrap();
    let mut transitions = original.transitions().to_owned();
    transitions[[0, 2]] = NEVER;
    assert_eq!(constrained.transitions(), transitions);
    assert_eq!(constrained.start(), array![original.start()[0], original.start()[1], NEVER]);
    assert_eq!(constrained.end(), original.end());
}

#[test]
fn weights_scale_the_gradients_of_their_own_sentences() {
    let case = Case::new(2, 3, &[2, 4, 3], 2.0, 0.2);
    let weights = [0.5, 0.0, -2.0];
    let emissions = emissions_of(&case);
    let found = crf_of(&case).weighted_gradients(&views(&emissions), &gold_of(&case), &weights);
    let sentence = |i: usize| (case.paths(i), case.gold_paths(i), f64::from(weights[i]));
    assert_gradients(&found.unwrap(), &[0, 1, 2].map(sentence), 1e-5);
}

#[test]
fn bad_arguments_are_named() {
    let (crf, good) = (free(2, Device::Cpu), Array2::zeros((2, 2)));
    let loss = |rows: &Array2<f32>, gold: &[Gold]| crf.losses(&[rows.view()], gold).unwrap_err();
    let cases = [
        (
            loss(&Array2::zeros((1, 3)), &[]),
            "expected 2 emissions a token in sentence 0, but found 3",
        ),
        (loss(&array![[0.0, 0.0], [0.0, f32::NAN]], &[]), "token 1 of sentence 0 is NaN"),
        (loss(&good, &[]), "expected 1 sentences of gold tags, but found 0"),
        (loss(&good, &[Gold::Tags(&[0])]), "should have 2 tags, but has 1"),
        (loss(&good, &[Gold::Tags(&[0, 2])]), "has tag 2 at token 1, but the last is 1"),
        (crf.nbest(&[good.view()], 1001).unwrap_err(), "must be from 1 to 1000"),
        (crf.clone().with_scheme(Scheme::Bio, &["O"]).unwrap_err(), "expected 2 names of tags"),
        (Crf::<f32>::zeros(0).unwrap_err(), "expected from 1 to 4096 tags"),
        (Crf::<f64>::zeros(2).unwrap().on(Device::Cuda).unwrap_err(), "computes in f32"),
        (
            crf.clone().with_scheme(Scheme::Bio, &["O", "S-X"]).unwrap_err(),
            "\"S-X\" is not a tag of the scheme bio",
        ),
    ];
    for (error, message) in cases {
        assert!(error.to_string().contains(message), "{error}");
    }
}
