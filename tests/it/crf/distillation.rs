//! The loss against a teacher.

use approx::assert_abs_diff_eq;
use bilstm_crf::ndarray::{Array2, array};
use bilstm_crf::{Crf, Gold, Teacher};

use super::oracle::Case;
use super::{assert_gradients, crf_of, emissions_of, gold_of, views};

#[test]
fn losses_and_weighted_gradients_equal_enumeration() {
    let lengths = [2, 4, 0, 3];
    let weights = [1.0, 0.5, 3.0, -2.0];
    for (seed, temperature) in [(0, 1.0), (1, 2.0), (2, 0.25)] {
        let student = Case::new(seed, 3, &lengths, 2.0, 0.0);
        let mut taught = Case::new(seed + 10, 3, &lengths, 2.0, 0.2);
        taught.allowed[1].fill(true);
        let mut gold = gold_of(&taught);
        gold[1] = Gold::Unknown;

        let teacher_crf = crf_of(&taught);
        let teacher_emissions = emissions_of(&taught);
        let teacher_emissions = views(&teacher_emissions);
        let teacher =
            Teacher::new(&teacher_crf, &teacher_emissions).temperature(temperature).gold(&gold);
        let crf = crf_of(&student);
        let emissions = emissions_of(&student);
        let emissions = views(&emissions);
        let found = crf.weighted_distillation_gradients(&emissions, &teacher, &weights).unwrap();
        assert_eq!(crf.distillation_losses(&emissions, &teacher).unwrap(), found.losses);

        let mut sentences = Vec::new();
        for (i, &weight) in weights.iter().enumerate() {
            let own = student.paths(i);
            let target = taught.divided_by(temperature).gold_paths(i);
            assert_abs_diff_eq!(found.losses[i], target.cross_entropy(&own), epsilon = 1e-5);
            sentences.push((own, target, f64::from(weight)));
        }
        assert_gradients(&found, &sentences, 1e-5);
    }
}

#[test]
fn a_cold_teacher_teaches_only_its_best_path() {
    let student = Case::new(3, 4, &[5], 2.0, 0.0);
    let taught = Case::new(4, 4, &[5], 2.0, 0.0);
    let teacher_crf = crf_of(&taught);
    let teacher_emissions = emissions_of(&taught);
    let teacher_emissions = views(&teacher_emissions);
    let best = teacher_crf.decode(&teacher_emissions).unwrap().remove(0).tags;

    let crf = crf_of(&student);
    let emissions = emissions_of(&student);
    let teacher = Teacher::new(&teacher_crf, &teacher_emissions).temperature(1e-4);
    let soft = crf.distillation_gradients(&views(&emissions), &teacher).unwrap();
    let hard = crf.gradients(&views(&emissions), &[Gold::Tags(&best)]).unwrap();
    assert_abs_diff_eq!(soft.losses[0], hard.losses[0], epsilon = 1e-5);
    assert_abs_diff_eq!(soft.emissions[0], hard.emissions[0], epsilon = 1e-6);
    assert_abs_diff_eq!(soft.transitions, hard.transitions, epsilon = 1e-6);
}

#[test]
fn a_teacher_that_does_not_fit_is_named() {
    let crf = Crf::<f32>::zeros(2).unwrap();
    let wider = Crf::<f32>::zeros(3).unwrap();
    let good = Array2::ones((2, 2));
    let short = Array2::ones((1, 2));
    let nan = array![[0.0, 0.0], [f32::NAN, 0.0]];
    let nothing = Array2::from_elem((2, 2), false);
    let refusal = |teacher: Teacher| crf.distillation_losses(&[good.view()], &teacher).unwrap_err();
    let cases = [
        (refusal(Teacher::new(&wider, &[good.view()])), "expected 2 tags in the teacher"),
        (refusal(Teacher::new(&crf, &[])), "expected 1 sentences from the teacher, but found 0"),
        (refusal(Teacher::new(&crf, &[short.view()])), "shape [2, 2], but have [1, 2]"),
        (refusal(Teacher::new(&crf, &[nan.view()])), "in the teacher, an emission of token 1"),
        (refusal(Teacher::new(&crf, &[good.view()]).temperature(0.0)), "above 0"),
        (refusal(Teacher::new(&crf, &[good.view()]).temperature(f64::NAN)), "above 0"),
        (refusal(Teacher::new(&crf, &[good.view()]).temperature(1e-60)), "overflow"),
        (refusal(Teacher::new(&crf, &[good.view()]).gold(&[])), "expected 1 sentences of gold"),
        (
            refusal(Teacher::new(&crf, &[good.view()]).gold(&[Gold::Allowed(nothing.view())])),
            "no legal path through sentence 0",
        ),
    ];
    for (error, message) in cases {
        assert!(error.to_string().contains(message), "{error}");
    }
}
