use approx::assert_abs_diff_eq;

use crate::corpus::Corpus;
use crate::eval::Outcome::*;
use crate::eval::{GoldSpans, Matching, Scorer, Scores};
use crate::formats::ReadOptions;
use crate::tags::{Span, Task};

fn read(tags: &str, options: ReadOptions) -> Corpus {
    Corpus::from_pairs([(tags.split(' ').map(|_| "x"), tags.split(' '))], &options).unwrap()
}

fn scores(gold: &str, predicted: &str, matching: Matching) -> Scores {
    let gold = read(gold, ReadOptions::default());
    let predicted = read(predicted, ReadOptions::default().task(gold.task()));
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

fn span(start: usize, end: usize, label: usize) -> Span {
    Span { start, end, label }
}

#[test]
fn a_wrong_boundary_a_wrong_type_and_a_miss_are_told_apart() {
    let corpus = read("B-X O B-X I-X O B-Y O B-Y O O B-X B-X O ? O", ReadOptions::default());
    let sentence = &corpus.sentences()[0];
    let predicted = [
        span(0, 1, 0),
        span(3, 5, 0),
        span(5, 6, 0),
        span(8, 9, 1),
        span(10, 12, 0),
        span(13, 14, 1),
    ];
    let mut scorer = Scorer::new(&corpus, corpus.types());
    let outcomes = scorer.add(sentence, &predicted, &[]);
    assert_eq!(
        outcomes.gold,
        [Correct, WrongBoundary, WrongType, Missed, WrongBoundary, WrongBoundary]
    );
    assert_eq!(
        outcomes.predicted,
        [Correct, WrongBoundary, WrongType, Spurious, WrongBoundary, Undecided]
    );
    let scores = scorer.scores();
    assert_eq!((scores.gold, scores.predicted, scores.correct), (6, 5, 1));

    // To a model whose one type is Y, no span of X is right.
    let gold = GoldSpans::new(&corpus, sentence, &[None, Some(0)]);
    let verdicts = [span(0, 1, 0), span(5, 6, 0), span(13, 14, 0)].map(|span| gold.verdict(&span));
    assert_eq!(verdicts, [Some(false), Some(true), None]);
}

#[test]
fn a_prediction_that_ends_inside_a_token_is_never_right() {
    let corpus = read("B-X O O", ReadOptions::default());
    let mut scorer = Scorer::new(&corpus, corpus.types());
    let outcomes = scorer.add(&corpus.sentences()[0], &[], &[span(0, 1, 0), span(2, 3, 0)]);
    assert_eq!(outcomes.gold, [WrongBoundary]);
    assert_eq!(outcomes.misaligned, [WrongBoundary, Spurious]);
    let scores = scorer.scores();
    assert_eq!((scores.predicted, scores.correct, scores.accuracy), (2, 0, 1.0 / 3.0));
}

#[test]
fn gold_with_no_entity_gets_a_warning() {
    assert_eq!(scores("B-X O", "O O", Matching::Lenient).warning(), None);
    let empty = read("O O", ReadOptions::default().task(Task::Spans));
    let warning = Scores::compare(&empty, &empty, Matching::Lenient).unwrap().warning();
    assert!(warning.unwrap().contains("no entity"));
}
