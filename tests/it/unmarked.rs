//! Data that marks only some types: beside a model that has others, or beside other files.

use std::ops::ControlFlow;

use bilstm_crf::{Config, Corpus, Ending, Event, Model, Tagger, Trainer};

use crate::folder::Folder;
use crate::support::*;

/// People and places stand in it too, with no mark.
fn only_drinks(sentences: usize) -> String {
    let file = columns(sentences, 3, &[PEOPLE, PLACES, DRINKS]);
    ["B-PER", "I-PER", "B-LOC", "I-LOC"].iter().fold(file, |file, tag| file.replace(tag, "O"))
}

/// On new sentences, for `DRINK`, `LOC` and `PER`.
fn f1_by_type(model: Model) -> Vec<f64> {
    let (tagger, test) =
        (Tagger::new(model).unwrap(), read(&columns(40, 4, &[PEOPLE, PLACES, DRINKS])));
    tagger.evaluate(&test).unwrap().scores.types.values().map(|scores| scores.f1).collect()
}

#[test]
fn the_old_types_are_kept_and_the_run_says_how_well() {
    let folder = Folder::new();
    folder.write("drinks.conll", only_drinks(60));
    let train = |more: &str| {
        let [_, log] = folder.run(
            &format!(
                "train drinks.conll --init model --config small.toml --epochs 12 -o new{more}"
            ),
            "",
            0,
        );
        let row = log.lines().find_map(|line| line.strip_prefix("PER ")).unwrap();
        let agreement: f64 = row.split_whitespace().next().unwrap().parse().unwrap();
        (f1_by_type(Model::load(folder.path("new")).unwrap()), agreement, log)
    };
    let (scores, agreement, log) = train("");
    assert_eq!(scores, [1.0; 3]);
    // The old model takes some drinks for people, and the new one does not.
    assert!(
        agreement > 90.0 && log.contains("F1 100.00") && log.contains("not counting LOC, PER"),
        "{log}"
    );
    assert!(!folder.has("new.checkpoint.teacher"));

    let (scores, agreement, _) = train(" --unmarked outside");
    assert!(scores == [1.0, 0.0, 0.0] && agreement == 0.0, "{scores:?} {agreement}");
    let command =
        "train drinks.conll --init model --unmarked outside --unlabelled drinks.conll -o new";
    folder.refuses(command, "", "does not go with --unmarked outside");
}

#[test]
fn raw_text_is_rehearsed_on_and_does_not_teach_that_the_new_type_is_absent() {
    let folder = Folder::new();
    folder.write("raw.txt", lines_of(&read(&columns(400, 5, &[PEOPLE, PLACES, DRINKS]))));
    let trainer = Trainer::new(small(Config::default(), "training.epochs=12"))
        .init(MODEL.clone())
        .unlabelled(folder.path("raw.txt"));
    let train = read(&only_drinks(40));
    let training = trainer.fit(&train, None, |_| ControlFlow::Continue(())).unwrap();
    assert!(training.teachers_labels.is_some_and(|unseen| unseen.sentences().len() > 10));
    // The raw text has ten times the drinks, so taking it for labelled would leave none.
    let scores = f1_by_type(training.model.unwrap());
    assert!(scores.iter().all(|&f1| f1 > 0.9), "{scores:?}");
}

#[test]
fn such_a_run_resumes_to_the_same_bytes_and_its_folds_count_only_marked_types() {
    let folder = Folder::new();
    let train: Corpus = read(&only_drinks(40));
    let unbroken =
        Trainer::new(Config::from_toml("training.epochs = 3").unwrap()).init(MODEL.clone());
    let broken = unbroken.clone().threads(3).checkpoint(folder.path("run")).resume(true);
    let stop = |event: &Event| match event {
        Event::Progress(_) | Event::Work(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let mut runs = std::iter::repeat_with(|| broken.fit(&train, None, stop).unwrap()).take(30);
    let last = runs.find(|run| run.ending == Ending::Finished).unwrap();
    assert!(last.model.unwrap().to_bytes() == fit(&unbroken, &train, None).to_bytes());

    let found = unbroken.cross_validate(&train, 2, |_| ControlFlow::Continue(())).unwrap().unwrap();
    assert!(found.folds.iter().all(|fold| fold.types.keys().eq(["DRINK"])), "{found:?}");
}

#[test]
fn a_stray_label_does_not_make_a_type_marked() {
    let train = read(&(only_drinks(60) + "北 B-LOC\n京 I-LOC\n"));
    let trainer = Trainer::new(small(Config::default(), "training.epochs=12 training.hold_out=0"));
    let scores = f1_by_type(fit(&trainer.init(MODEL.clone()), &train, None));
    assert!(scores.iter().all(|&f1| f1 > 0.9), "{scores:?}");
}

#[test]
fn a_run_is_not_resumed_without_its_raw_text() {
    let (folder, train) = (Folder::new(), corpus(40, 1));
    folder.write("raw.txt", "王明又去了苏州。\n");
    let trainer = Trainer::new(small(Config::default(), "training.epochs=2")).init(MODEL.clone());
    let trainer = trainer.checkpoint(folder.path("run")).resume(true);
    fit(&trainer.clone().unlabelled(folder.path("raw.txt")), &train, None);
    assert!(trainer.train(&train, None).unwrap_err().to_string().contains("other unlabelled text"));
}

#[test]
fn files_that_mark_different_types_train_one_model_of_all() {
    let folder = Folder::new();
    let all = columns(150, 6, &[PEOPLE, PLACES, DRINKS]);
    folder.write("names.conll", all.replace("B-DRINK", "O").replace("I-DRINK", "O"));
    // Most names then stand unmarked, so taking them for `O` is no toss-up.
    folder.write("drinks.conll", only_drinks(400));
    let train = |more: &str| {
        let command =
            format!("train names.conll drinks.conll --config small.toml --epochs 12 -o new{more}");
        let [_, log] = folder.run(&command, "", 0);
        (f1_by_type(Model::load(folder.path("new")).unwrap()), log)
    };
    let (scores, log) = train("");
    assert_eq!(scores, [1.0; 3]);
    assert!(log.contains("names.conll never marks DRINK,"), "{log}");
    assert!(
        log.contains("drinks.conll never marks LOC, PER,") && log.contains("F1 100.00"),
        "{log}"
    );

    let (scores, log) = train(" --unmarked outside");
    assert!(scores.iter().any(|&f1| f1 < 0.8) && !log.contains("never marks"), "{scores:?}");
}

#[test]
fn a_file_that_lacks_a_type_by_chance_or_has_no_entity_is_taken_at_its_word() {
    let folder = Folder::new();
    folder.write("short.conll", columns(4, 3, &[PEOPLE]));
    folder.write("none.conll", "今 O\n天 O\n下 O\n雨 O\n\n".repeat(100));
    let command = "train train.conll short.conll none.conll --config small.toml --epochs 1 -o new";
    assert!(!folder.run(command, "", 0)[1].contains("never marks"));
    let [_, log] = folder.run(&format!("{command} --unmarked unknown"), "", 0);
    assert!(log.contains("short.conll never marks LOC,"), "{log}");
}
