//! The loss against a teacher: by enumeration, and by finite differences.

use approx::assert_abs_diff_eq;
use ndarray::Array2;

use super::oracle::{Case, FORBIDDEN};
use super::{Batch, Differentiated, tolerance};
use crate::crf::{ExpectedCounts, PackedTeacher};
use crate::error::Error;
use crate::math::{Float, Isa};

const LENGTHS: [usize; 5] = [3, 0, 4, 1, 2];

/// A student, and a teacher that forbids more. Its sentences have full labels, partial ones or none.
fn student_and_teacher(seed: u64, size: f64) -> (Case, Case) {
    let mut teacher = Case::new(seed + 100, 4, &LENGTHS, size, 0.3);
    teacher.allowed[2].fill(true);
    let mut student = Case::new(seed, 4, &LENGTHS, size, 0.0);
    student.transitions.zip_mut_with(&teacher.transitions, |own, &teachers| {
        if teachers == FORBIDDEN && seed.is_multiple_of(2) {
            *own = FORBIDDEN;
        }
    });
    (student, teacher)
}

fn counts<F: Float>(teacher: &Case, temperature: f64) -> crate::error::Result<ExpectedCounts<F>> {
    let Batch { params, packing, emissions, allowed, .. } = Batch::<F>::new(teacher);
    params.expected_counts(&packing, emissions.view(), Some(allowed.view()), temperature)
}

/// As training computes it: from the counts of the whole batch.
fn from_counts<F: Float>(student: &Case, counts: &ExpectedCounts<F>, scale: f64) -> Differentiated {
    let batch = Batch::<F>::new(student);
    let Batch { params, packing, emissions, .. } = &batch;
    let mut d = batch.stale_gradient();
    let (loss, scores) = params.distillation_loss_and_gradients(
        packing,
        emissions.view(),
        counts,
        F::of(scale),
        d.view_mut(),
    );
    assert!(loss.is_nan() || params.distillation_loss(packing, emissions.view(), counts) == loss);
    batch.result(loss, &d, scores)
}

/// As the public layer computes it: a sentence at a time.
fn by_sentence<F: Float>(student: &Case, teacher: &Case, temperature: f64) -> Differentiated {
    let Batch { params, emissions, allowed, .. } = Batch::<F>::new(teacher);
    let teacher = PackedTeacher::new(&params, emissions.view(), Some(allowed.view()), temperature);
    let batch = Batch::<F>::new(student);
    let weights = vec![F::one(); student.emissions.len()];
    let mut d = batch.stale_gradient();
    let result = batch.params.weighted_distillation_gradients(
        &batch.packing,
        batch.emissions.view(),
        &teacher,
        &weights,
        d.view_mut(),
    );
    let (losses, scores) = result.unwrap();
    batch.result(losses.iter().sum(), &d, scores)
}

fn by_enumeration(student: &Case, teacher: &Case, temperature: f64) -> Differentiated {
    let teacher = teacher.divided_by(temperature);
    let mut expected = Differentiated::zeros(student.start.len());
    for sentence in 0..student.emissions.len() {
        let own = student.paths(sentence);
        let taught = teacher.gold_paths(sentence);
        let d_transitions = own.transition_counts() - taught.transition_counts();
        expected.add(
            taught.cross_entropy(&own),
            own.marginals() - taught.marginals(),
            &d_transitions,
        );
    }
    expected
}

fn equals_enumeration<F: Float>() {
    for seed in 0..18 {
        let size = [1.0, 5.0, 60.0][seed % 3];
        let temperature = [1.0, 0.5, 4.0][seed / 3 % 3];
        let (student, teacher) = student_and_teacher(seed as u64, size);
        let expected = by_enumeration(&student, &teacher, temperature);
        let epsilon = tolerance::<F>(size / temperature.min(1.0));

        let counts = counts::<F>(&teacher, temperature).unwrap();
        for found in
            [from_counts(&student, &counts, 1.0), by_sentence::<F>(&student, &teacher, temperature)]
        {
            // The error of a count is multiplied by its score.
            assert_abs_diff_eq!(found.loss, expected.loss, epsilon = epsilon * (4.0 + size));
            found.assert_gradients_near(&expected, epsilon);
        }
    }
}

#[test]
fn the_loss_and_its_gradients_equal_enumeration() {
    Isa::on_each(|_| equals_enumeration::<f32>());
    equals_enumeration::<f64>();
}

#[test]
fn the_gradient_equals_its_finite_difference() {
    for (seed, temperature) in [(1, 1.0), (2, 2.5)] {
        let (student, teacher) = student_and_teacher(seed, 2.0);
        let counts = counts::<f64>(&teacher, temperature).unwrap();
        from_counts(&student, &counts, 0.25)
            .assert_equals_finite_differences(&student, |student| {
                0.25 * from_counts(student, &counts, 1.0).loss
            });

        let differentiate = |student: &Case| by_sentence::<f64>(student, &teacher, temperature);
        differentiate(&student)
            .assert_equals_finite_differences(&student, |student| differentiate(student).loss);
    }
}

#[test]
fn a_student_that_equals_its_teacher_has_its_entropy_as_loss_and_no_gradient() {
    let case = Case::new(5, 4, &LENGTHS, 3.0, 0.2);
    let Batch { params, packing, emissions, .. } = Batch::<f64>::new(&case);
    let counts = params.expected_counts(&packing, emissions.view(), None, 1.0).unwrap();
    let found = from_counts(&case, &counts, 1.0);

    let entropy: f64 = (0..LENGTHS.len()).map(|sentence| case.paths(sentence).entropy()).sum();
    assert_abs_diff_eq!(found.loss, entropy, epsilon = 1e-12);
    assert!(found.emissions.iter().flatten().all(|&d| d == 0.0));
    assert!(found.scores.transitions.iter().all(|&d| d == 0.0));
}

#[test]
fn full_gold_labels_win_even_over_a_teacher_that_forbids_them() {
    let mut student = Case::new(6, 3, &[4, 2], 2.0, 0.0);
    let one_path = |mask: &Array2<bool>| Array2::from_shape_fn(mask.dim(), |(t, j)| j == t % 3);
    student.allowed = student.allowed.iter().map(one_path).collect();
    let mut teacher = student.clone();
    teacher.transitions.fill(FORBIDDEN);

    let expected = Batch::<f64>::new(&student).differentiate();
    let found = from_counts(&student, &counts::<f64>(&teacher, 3.0).unwrap(), 1.0);
    assert_abs_diff_eq!(found.loss, expected.loss, epsilon = 1e-12);
    found.assert_gradients_near(&expected, 1e-12);

    teacher.allowed[1].fill(true);
    let error = counts::<f64>(&teacher, 1.0).unwrap_err();
    assert!(matches!(&error, Error::NoPath(message) if message.contains("sentence 1")), "{error}");
}

#[test]
fn a_teacher_that_expects_what_the_student_forbids_gives_an_infinite_loss_and_no_gradient() {
    let mut teacher = Case::new(7, 3, &[4], 2.0, 0.0);
    teacher.allowed[0].fill(true);
    let mut student = teacher.clone();
    student.transitions[[0, 1]] = FORBIDDEN;

    let counts = counts::<f32>(&teacher, 1.0).unwrap();
    for found in [from_counts(&student, &counts, 1.0), by_sentence::<f32>(&student, &teacher, 1.0)]
    {
        assert_eq!(found.loss, f64::INFINITY);
        assert!(found.emissions[0].iter().chain(&found.scores.transitions).all(|&d| d == 0.0));
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let lengths = Vec::from_iter((0..50).map(|n| n * 7 % 41));
    let student = Case::new(3, 9, &lengths, 3.0, 0.0);
    let teacher = Case::new(4, 9, &lengths, 3.0, 0.1);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| from_counts(&student, &counts::<f32>(&teacher, 2.0).unwrap(), 0.5))
    };
    assert!(on(1) == on(2) && on(1) == on(5));
}
