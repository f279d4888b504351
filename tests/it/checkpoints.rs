//! A run repeats whatever happens to it. `tests/checkpoints` has stopped runs of each format
//! version, and the models that they ended in when they were not stopped. Those files never change.

use std::fs;
use std::ops::ControlFlow;

use approx::{AbsDiffEq, assert_abs_diff_eq};
use bilstm_crf::{Config, Corpus, Ending, Event, Model, ReadOptions, Stage, Tagger, Trainer};

use crate::folder::Folder;
use crate::support::*;

fn trainer(settings: &str) -> Trainer {
    Trainer::new(small(Config::default(), settings))
}

#[test]
fn a_checkpoint_of_version_1_goes_on_with_its_own_settings() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run");
    fs::copy("tests/checkpoints/v1.checkpoint", &path).unwrap();
    let corpus = Corpus::read("tests/checkpoints/v1.conll", &ReadOptions::default()).unwrap();
    let resumed =
        |toml| Trainer::new(Config::from_toml(toml).unwrap()).checkpoint(&path).resume(true);

    let error = resumed("encoder.hidden = 7").train(&corpus, None).unwrap_err();
    assert!(error.to_string().contains("encoder.hidden = 6, not 7"));

    let mut first_epoch = None;
    let training = resumed("training.epochs = 40").fit(&corpus, None, |event| {
        if let Event::Epoch(epoch) = event {
            first_epoch.get_or_insert(epoch.number);
        }
        ControlFlow::Continue(())
    });
    let model = training.unwrap().model.unwrap();
    let expected = Model::load("tests/checkpoints/v1-finished.model").unwrap();
    assert_eq!(first_epoch, Some(6));
    assert_eq!(model.config().get("training.precision").as_deref(), Some("f32"));
    // Instruction sets round differently.
    let finite = |model: &Model| model.transitions().mapv(|score| score.max(-1e9));
    assert_abs_diff_eq!(finite(&model), finite(&expected), epsilon = 1e-3);
}

#[test]
fn each_kind_of_stored_checkpoint_goes_on_to_the_model_that_it_would_have_been() {
    let folder = Folder::new();
    for entry in fs::read_dir("tests/checkpoints").unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
    }
    fs::copy("tests/models/v2-transformer.model", folder.path("teacher")).unwrap();
    let listed = "--unlabelled v2.txt --dictionary v3-names.tsv";
    let command = format!("train {listed} --resume -o v3-dictionary");
    folder.refuses(&command, "", "dictionary.recall = 0.7, not 0.5");
    for (name, arguments, note) in [
        ("v2-dev", "v2.conll --dev v2-dev.conll", "in epoch 4\n"),
        ("v2-trial", "v2.conll", "in epoch 4\n"),
        ("v2-refit", "v2.conll", "in epoch 2 of training on all sentences"),
        ("v2-student", "v2.conll --teacher teacher --unlabelled v2.txt", "reused the teacher's"),
        ("v2-init", "v2-drinks.conll --init v2-trial-finished.model", "in epoch 4\n"),
        ("v3-nested", "v3.jsonl", "in epoch 4\n"),
        ("v3-dictionary", &format!("{listed} --set dictionary.recall=0.7"), "in epoch 4\n"),
    ] {
        let [_, log] = folder.run(&format!("train {arguments} --resume -o {name}"), "", 0);
        assert!(log.contains(note) && log.contains("going on from"), "{log}");
        let [found, expected] = [name.into(), format!("{name}-finished.model")].map(|file| {
            Model::load(folder.path(&file)).unwrap().transitions().mapv(|x| x.max(-1e9))
        });
        assert_abs_diff_eq!(found, expected, epsilon = 1e-3);
    }
}

#[test]
fn an_old_checkpoint_that_is_stopped_again_still_ends_in_that_model() {
    let folder = tempfile::tempdir().unwrap();
    let stored = |name: &str| format!("tests/checkpoints/{name}");
    fs::copy(stored("v2-student.checkpoint"), folder.path().join("run")).unwrap();
    fs::copy(stored("v2-student.checkpoint.teacher"), folder.path().join("run.teacher")).unwrap();
    let trainer =
        Trainer::default().teacher(Model::load("tests/models/v2-transformer.model").unwrap());
    let trainer =
        trainer.unlabelled(stored("v2.txt")).checkpoint(folder.path().join("run")).resume(true);
    let (train, _) = trainer.read(&[stored("v2.conll")], None, &ReadOptions::default()).unwrap();
    assert_eq!(trainer.fit(&train, None, stop_after_an_epoch).unwrap().epochs.len(), 4);
    let [found, expected] =
        [fit(&trainer, &train, None), Model::load(stored("v2-student-finished.model")).unwrap()]
            .map(|model| model.transitions().mapv(|score| score.max(-1e9)));
    assert_abs_diff_eq!(found, expected, epsilon = 1e-3);
}

/// Its vocabulary has capitals and no config. Version 2 lowered the text's case, and a new run does not.
#[test]
fn an_old_checkpoint_keeps_the_pieces_that_its_transformer_had() {
    let folder = tempfile::tempdir().unwrap();
    let stored = |name: &str| format!("tests/checkpoints/{name}");
    fs::copy(stored("v2-cased.checkpoint"), folder.path().join("run")).unwrap();
    let trainer = Trainer::default().checkpoint(folder.path().join("run")).resume(true);
    let [train, dev] = ["v2.conll", "v2-dev.conll"]
        .map(|file| Corpus::read(stored(file), &ReadOptions::default()).unwrap());
    assert!(trainer.fit(&train, Some(&dev), stop_after_an_epoch).unwrap().epochs.len() > 1);

    let finished = Model::load(stored("v2-cased-finished.model")).unwrap();
    let afresh = fit(&Trainer::new(finished.config().clone()), &train, Some(&dev));
    let [resumed, afresh, expected] = [fit(&trainer, &train, Some(&dev)), afresh, finished]
        .map(|model| Tagger::new(model).unwrap().emissions("Ada left Oslo").unwrap());
    assert_abs_diff_eq!(resumed, expected, epsilon = 1e-2);
    assert!(!afresh.abs_diff_eq(&expected, 0.1));
}

fn stop_after_an_epoch(event: &Event) -> ControlFlow<()> {
    if matches!(event, Event::Epoch(_)) {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

#[test]
fn a_checkpoint_holds_its_model_so_its_vectors_are_not_read_again() {
    let (folder, train, dev) = (Folder::new(), corpus(40, 1), corpus(20, 2));
    folder.write("v.txt", "王 1 0\n北 0 1\n");
    let trainer = trainer(&format!("vectors.path={}", folder.path("v.txt").display()));
    let expected = fit(&trainer, &train, Some(&dev)).to_bytes();
    let trainer = trainer.checkpoint(folder.path("run")).resume(true);
    trainer.fit(&train, Some(&dev), stop_after_an_epoch).unwrap();
    folder.write("v.txt", "");
    assert!(fit(&trainer, &train, Some(&dev)).to_bytes() == expected);
}

#[test]
fn events_name_the_stages_and_vectors_are_read_once_for_all() {
    let (folder, train) = (Folder::new(), corpus(40, 1));
    let stages = |trainer: Trainer| {
        let mut stages = Vec::new();
        let training = trainer.fit(&train, None, |event| {
            match event {
                Event::Stage(stage) => stages.push(*stage),
                Event::Epoch(_) => folder.write("v.txt", ""),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        (stages, training.unwrap().model.unwrap().transitions())
    };
    let with_vectors = |more: &str| {
        folder.write("v.txt", "王 1 0\n茶 2 2\n北 0 1\n水 3 1\n");
        stages(trainer(&format!(
            "vectors.path={} vectors.extra=1 {more}",
            folder.path("v.txt").display()
        )))
    };
    let (twice, once) = (with_vectors(""), with_vectors("training.hold_out=0"));
    assert_eq!((twice.0, once.0), (vec![Stage::Trial, Stage::AllSentences], vec![Stage::Training]));
    assert_eq!(twice.1, once.1);
    assert_eq!(
        stages(trainer("distillation.swaps=0").teacher(MODEL.clone())).0,
        [Stage::Labelling, Stage::Student]
    );
}

#[test]
fn a_run_that_is_stopped_at_every_chance_ends_in_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let train = corpus(100, 1);
    for (name, more) in [("adam", "training.average=2"), ("sgd", "training.momentum=0.5")] {
        let settings = format!("training.epochs=3 training.batch_size=2 training.optimizer={name}");
        let unbroken = trainer(&format!("{settings} {more}"));
        let broken = unbroken.clone().checkpoint(folder.path().join(name)).resume(true);
        let stop = |event: &Event| match event {
            Event::Progress(_) | Event::Work(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        let runs = std::iter::repeat_with(|| broken.fit(&train, None, stop).unwrap());
        let (stops, last) =
            runs.enumerate().find(|(_, run)| run.ending == Ending::Finished).unwrap();
        // More than once in each epoch of the trial, and of the run on all sentences.
        assert!(stops >= 12 && last.epochs.len() == 3, "{stops}");
        assert!(last.model.unwrap().to_bytes() == fit(&unbroken, &train, None).to_bytes());
    }
}

#[test]
fn a_checkpoint_of_another_run_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let train = corpus(30, 1);
    let trainer = |settings| trainer(settings).checkpoint(folder.path().join("run")).resume(true);
    fit(&trainer(""), &train, Some(&train));
    let refusal =
        |settings, train, dev| trainer(settings).train(train, Some(dev)).unwrap_err().to_string();
    let other = corpus(30, 2);
    assert!(refusal("", &other, &train).contains("a run with other training data"));
    assert!(refusal("", &train, &other).contains("a run with another dev set"));
    assert!(
        refusal("training.learning_rate=0.5", &train, &train)
            .contains("training.learning_rate = 0.02, not 0.5")
    );
}

#[test]
fn a_run_that_is_stopped_before_its_first_step_names_no_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let trainer = trainer("").checkpoint(folder.path().join("run"));
    let training = trainer.fit(&corpus(30, 1), None, |_| ControlFlow::Break(())).unwrap();
    assert_eq!((training.ending, training.checkpoint), (Ending::Interrupted, None));
}

#[test]
fn resuming_needs_a_checkpoint_file() {
    let error = trainer("").resume(true).train(&corpus(30, 1), None).unwrap_err();
    assert!(error.to_string().contains("no checkpoint file is named"));
}
