//! The score that training prints holds on new text.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use bilstm_crf::{Config, Corpus, Event, Tagger, Trainer, Training};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::folder::Folder;
use crate::support::*;

/// Each article has a name and another word of its own, and nothing but memory tells which is which.
/// So a model scores 100 on the rest of an article that it has seen, and about 50 on a new one.
fn articles(count: u32, first: u32, mark: &str) -> String {
    let rng = &mut ChaCha8Rng::seed_from_u64(first.into());
    let character = |number: u32| char::from_u32(0x5000 + number).unwrap();
    let mut file = String::new();
    for article in first..first + count {
        file += mark;
        for _ in 0..rng.random_range(8..14) {
            let mut rows = [(2 * article, "B-PER"), (2 * article + 1, "O")];
            rows.rotate_left(rng.random_range(0..2));
            let filler = || (rng.random_range(1000..1020), "O");
            for (number, tag) in rows.into_iter().chain(std::iter::repeat_with(filler).take(4)) {
                file += &format!("{} {tag}\n", character(number));
            }
            file += "\n";
        }
    }
    file
}

fn run(trainer: &Trainer, train: &Corpus, dev: Option<&Corpus>) -> (Training, String) {
    let mut told = String::new();
    let training = trainer.fit(train, dev, |event| {
        if let Event::Note(text) | Event::Warning(text) = event {
            told += &format!("{text}\n");
        }
        ControlFlow::Continue(())
    });
    (training.unwrap(), told)
}

fn trainer(settings: &str) -> Trainer {
    Trainer::new(small(Config::default(), settings))
}

fn names(corpus: &Corpus) -> Vec<&str> {
    let tagged = corpus.sentences().iter().flat_map(|one| one.tokens().zip(corpus.tags(one)));
    tagged.filter(|(_, tag)| *tag != "O").map(|(token, _)| token).collect()
}

fn raw(corpus: &Corpus) -> String {
    corpus.sentences().iter().map(|sentence| format!("{}\n", sentence.text())).collect()
}

#[test]
fn whole_articles_are_held_out_with_their_repeats_even_if_nothing_marks_them() {
    let [marked, unmarked] = ["-DOCSTART- O\n\n", ""].map(|mark| articles(40, 0, mark));
    for file in [marked, unmarked.clone(), unmarked.repeat(2)] {
        let train = read(&file);
        let (training, _) = run(&trainer("training.refit=false"), &train, None);
        let held_out = training.validation.unwrap().corpus;
        let (all, held) = (names(&train), names(&held_out));
        let own = BTreeSet::from_iter(&held);
        assert_eq!(all.iter().filter(|name| own.contains(name)).count(), held.len());
        assert!((all.len() / 15..all.len() / 7).contains(&held.len()), "{}", held.len());
        assert!(training.epochs.last().unwrap().dev_score.unwrap() < 0.8);
    }
}

#[test]
fn cross_validation_keeps_articles_and_repeats_in_one_fold() {
    let corpus = read(&articles(20, 0, "").repeat(2));
    let found = trainer("").cross_validate(&corpus, 2, |_| ControlFlow::Continue(()));
    let found = found.unwrap().unwrap();
    assert!(found.mean < 0.7 && found.folds.iter().all(|fold| fold.gold > 150), "{found:?}");

    let repeats = read(&"Ada B-PER\n\n".repeat(9));
    let error = trainer("").cross_validate(&repeats, 2, |_| ControlFlow::Continue(())).unwrap_err();
    assert!(error.to_string().contains("without its repeats it has 1 document"), "{error}");
}

#[test]
fn a_few_long_documents_are_held_out_whole_and_a_single_one_in_part() {
    let held_out = |documents: u32| {
        let document = |i| format!("-DOCSTART- O\n\n{}", articles(20 / documents, 20 * i, ""));
        let train = read(&String::from_iter((0..documents).map(document)));
        let (training, _) = run(&trainer("training.epochs=1"), &train, None);
        BTreeSet::from_iter(names(&training.validation.unwrap().corpus)).len()
    };
    assert_eq!(held_out(4), 5);
    assert!((1..=3).contains(&held_out(1)));
}

#[test]
fn the_part_of_a_dev_set_that_is_trained_on_is_not_scored() {
    let (seen, new) = (articles(10, 0, ""), articles(10, 50, ""));
    let train = read(&(seen.clone() + &articles(10, 10, "")));
    let (training, told) = run(&trainer(""), &train, Some(&read(&(seen.clone() + &new))));
    assert!(told.contains("are in the training data, and are not scored"), "{told}");
    assert_eq!(names(&training.validation.unwrap().corpus), names(&read(&new)));

    let (training, told) = run(&trainer(""), &train, Some(&read(&seen)));
    assert!(told.contains("it gives no score") && training.validation.unwrap().is_held_out);
}

#[test]
fn dev_text_is_left_out_of_the_raw_text_however_that_is_laid_out() {
    let folder = Folder::new();
    let words =
        "Ada B-PER\nleft O\nthe O\nold O\nharbour O\nof O\nOslo B-LOC\nbefore O\ndawn O\n\n";
    let dev = read(&(words.to_owned() + &words.replace("Ada", "Nora").replace("left", "saw")));
    let train = read(&"Ines B-PER\nmisses O\nKiel B-LOC\n\n".repeat(4));
    let teacher = fit(&trainer("training.epochs=1"), &train, None);
    let student = trainer("training.epochs=1 distillation.swaps=0").teacher(teacher);
    let other = "Olaf Berg wrote to the bank about the old harbour.\n";
    let model = |text: &str| {
        folder.write("raw.txt", text);
        let (training, told) =
            run(&student.clone().unlabelled(folder.path("raw.txt")), &train, Some(&dev));
        (training.model.unwrap().to_bytes(), told.contains("of the raw text, as their sentences"))
    };
    let (clean, _) = model(other);
    let as_one_sentence = raw(&dev).replace('\n', ", ").to_uppercase() + "\n";
    for text in [raw(&dev), as_one_sentence] {
        assert!(model(&(text + other)) == (clean.clone(), true));
    }
}

#[test]
fn a_student_with_no_dev_set_has_no_score_but_its_agreement_on_unseen_text() {
    let folder = Folder::new();
    folder.write("few.conll", articles(10, 0, ""));
    folder.write("raw.txt", raw(&read(&(articles(10, 0, "") + &articles(10, 50, "")))));
    folder.output("train few.conll --config small.toml -o slow", "");
    for more in ["", " --unlabelled raw.txt"] {
        let command =
            "train few.conll --config small.toml --teacher slow --set distillation.swaps=0";
        let [_, log] = folder.run(&format!("{command} -o fast{more}"), "", 0);
        let last = log.lines().last().unwrap();
        assert!(
            last.contains("agreement with the teacher, as F1") && !log.contains("dev F1"),
            "{log}"
        );
    }

    let student = trainer("distillation.swaps=0")
        .teacher(bilstm_crf::Model::load(folder.path("slow")).unwrap());
    let train = read(&articles(10, 0, ""));
    folder.write("same.txt", raw(&train));
    let (training, _) = run(&student.clone().unlabelled(folder.path("same.txt")), &train, None);
    assert!(training.teachers_labels.is_none() && training.epochs[0].agreement.is_none());

    let (training, _) = run(&student.unlabelled(folder.path("raw.txt")), &train, None);
    assert!(training.validation.is_none() && training.model.unwrap().temperature() == 1.0);
    let unseen = raw(&training.teachers_labels.unwrap());
    assert!(!unseen.is_empty() && unseen.lines().all(|line| !raw(&train).contains(line)));
}

#[test]
fn an_epoch_is_scored_with_the_masks_that_a_tagger_applies() {
    // No span of the training data cuts a run of letters, so the model never does.
    let train = columns(60, 1, &[("PER", &["A", "王明"])]);
    let dev = read("A B-PER\nA O\n去 O\n了 O\n\n王 B-PER\n明 I-PER\n和 O\n和 O\n");
    let (training, _) = run(&trainer("training.keep=last"), &read(&train), Some(&dev));
    let tagged = Tagger::new(training.model.unwrap()).unwrap().evaluate(&dev).unwrap().scores;
    assert_eq!(tagged.correct, 1);
    assert_eq!(training.epochs.last().unwrap().dev_score, Some(tagged.f1));
}
