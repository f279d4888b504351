use approx::assert_abs_diff_eq;

use super::{Matching, Scores};
use crate::{Corpus, ReadOptions, Task};

fn scores(gold: &str, predicted: &str, matching: Matching) -> Scores {
    let read = |tags: &str, options| {
        Corpus::from_pairs([(tags.split(' ').map(|_| "x"), tags.split(' '))], &options)
    };
    let gold = read(gold, ReadOptions::default()).unwrap();
    let predicted = read(predicted, ReadOptions::default().task(gold.task())).unwrap();
    Scores::compare(&gold, &predicted, matching).unwrap()
}

fn f1(gold: &str, predicted: &str) -> [f64; 2] {
    [Matching::Lenient, Matching::Strict].map(|matching| scores(gold, predicted, matching).f1)
}

#[test]
fn a_span_counts_only_with_both_ends_and_its_type() {
    assert_eq!(f1("B-X E-X B-X E-X", "B-X I-X I-X E-X"), [0.0, 0.0]);
    assert_eq!(f1("B-X I-X", "I-X I-X"), [1.0, 0.0]);
    assert_eq!(f1("B-X O B-Y", "B-X O B-X"), [0.5, 0.5]);
    assert_eq!(f1("B-X I-X", "O O"), [0.0, 0.0]);
    assert_eq!(f1("B E S S", "B E B E"), [0.4, 0.4]);
}

#[test]
fn labels_are_not_spans_and_keep_their_first_letter() {
    let scores = scores("NOUN NOUN VERB", "NOUN VERB VERB", Matching::Lenient);
    assert_eq!(
        (scores.task, Vec::from_iter(scores.types.keys())),
        (Task::Labels, vec![&"NOUN".into(), &"VERB".into()])
    );
    assert_abs_diff_eq!(scores.headline(), 2.0 / 3.0);
    assert_eq!((scores.types["NOUN"].precision, scores.types["NOUN"].recall), (1.0, 0.5));
}

#[test]
fn what_partial_labels_leave_open_is_not_counted() {
    let scores = scores("B-X O ? O B-X ?", "B-X O B-X O O O", Matching::Lenient);
    assert_eq!((scores.gold, scores.predicted, scores.f1, scores.tokens), (1, 1, 1.0, 4));
}
