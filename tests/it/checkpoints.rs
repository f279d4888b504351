//! A run repeats whatever happens to it. `tests/checkpoints` has a run of the first release, stopped
//! in its sixth epoch, and the model that it ended in when it was not. Those files never change.

use std::fs;
use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use bilstm_crf::{Config, Corpus, Ending, Event, Model, ReadOptions, Trainer};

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
    // Instruction sets round differently.
    let finite = |model: &Model| model.transitions().mapv(|score| score.max(-1e9));
    assert_abs_diff_eq!(finite(&model), finite(&expected), epsilon = 1e-3);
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
        // An epoch is three chunks on 90 sentences, and then four on all 100.
        assert_eq!((stops, last.epochs.len()), (9 + 12, 3));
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
