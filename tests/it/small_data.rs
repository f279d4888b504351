//! Few sentences: none is lost to the dev set, and the dev set's word is taken with care.

use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use bilstm_crf::{Config, Corpus, Ending, Event, Tagger, Trainer, Training};

use crate::folder::Folder;
use crate::support::*;

/// What a run gives, and its warnings.
fn run(settings: &str, train: &Corpus, dev: Option<&Corpus>) -> (Training, Vec<String>) {
    let mut warnings = Vec::new();
    let training = Trainer::new(small(Config::default(), settings)).fit(train, dev, |event| {
        if let Event::Warning(text) = event {
            warnings.push(text.to_string());
        }
        ControlFlow::Continue(())
    });
    (training.unwrap(), warnings)
}

#[test]
fn a_small_corpus_is_trained_on_whole_and_calibrated_by_a_trial() {
    let train = corpus(200, 1);
    let (default, _) = run("", &train, None);
    let (whole, _) = run("training.hold_out=0", &train, None);
    let model = default.model.unwrap();
    assert_eq!(model.transitions(), whole.model.unwrap().transitions());

    let trial = default.validation.unwrap();
    assert!(trial.is_trial && (15..=25).contains(&trial.corpus.sentences().len()));
    assert_ne!(trial.model.transitions(), model.transitions());
    assert!(model.temperature() == trial.model.temperature() && model.temperature() != 1.0);
    let score = Tagger::new(trial.model).unwrap().evaluate(&trial.corpus).unwrap().scores.f1;
    assert_eq!(default.epochs.last().unwrap().dev_score, Some(score));
}

/// `赵` is a person in some sentences and a place in others, and nothing tells which.
fn ambiguous(sentences: usize, seed: u64) -> Corpus {
    read(&columns(sentences, seed, &[PEOPLE, ("LOC", &["苏州", "北京", "赵"])]))
}

#[test]
fn a_dev_set_moves_the_temperature_only_as_far_as_its_evidence_goes() {
    let model_with = |dev: &Corpus| {
        let (training, _) = run("training.keep=last", &ambiguous(200, 1), Some(dev));
        training.model.unwrap()
    };
    let no_entities = read("和 O\n。 O\n");
    assert_abs_diff_eq!(model_with(&no_entities).temperature(), 1.9, epsilon = 0.011);
    let few = model_with(&ambiguous(2, 2)).temperature();
    assert!((1.5..2.4).contains(&few), "{few}");

    let model = model_with(&ambiguous(1000, 2));
    assert!((model.temperature() - 1.9).abs() > (few - 1.9).abs());
    let (tagger, test) = (Tagger::new(model).unwrap(), ambiguous(1000, 3));
    let evaluation = tagger.evaluate(&test).unwrap();
    assert!(evaluation.calibration.error() < 0.03, "{}", evaluation.calibration.error());
}

#[test]
fn a_share_that_the_user_sets_stays_held_out() {
    let (training, _) = run("training.hold_out=0.2", &corpus(50, 1), None);
    let validation = training.validation.unwrap();
    assert!(!validation.is_trial && (9..=11).contains(&validation.corpus.sentences().len()));
}

#[test]
fn a_tie_keeps_the_later_weights_but_does_not_reset_patience() {
    let train = corpus(100, 1);
    let (training, _) = run("training.epochs=30 training.patience=2", &train, Some(&corpus(30, 2)));
    assert_eq!(training.ending, Ending::Stalled);
    let [.., gain, tie, last] = training.epochs[..] else { panic!("too few epochs") };
    assert_eq!([gain, tie, last].map(|epoch| epoch.dev_score), [Some(1.0); 3]);
    assert_eq!([gain, tie, last].map(|epoch| epoch.improved), [true, false, false]);
    assert!(last.kept);
}

#[test]
fn a_score_of_zero_throughout_gets_advice() {
    let dev = read(&columns(10, 2, &[DRINKS]));
    let (_, warnings) = run("", &corpus(50, 1), Some(&dev));
    assert!(warnings.last().unwrap().starts_with("the dev score was 0 in every epoch"));
}

#[test]
fn averaged_weights_are_the_mean_of_the_epochs() {
    let train = corpus(30, 1);
    let transitions = |more: &str| {
        let settings = "head.constrained=false training.hold_out=0 training.schedule=inverse";
        run(&format!("{settings} {more}"), &train, None).0.model.unwrap().transitions()
    };
    let mean = (transitions("training.epochs=1") + transitions("training.epochs=2")) / 2.0;
    let found = transitions("training.epochs=2 training.average=5");
    approx::assert_abs_diff_eq!(found, mean, epsilon = 1e-6);
}

#[test]
fn cross_validation_scores_each_sentence_once_with_a_model_that_has_not_seen_it() {
    let folder = Folder::new();
    // Only this sentence has the type, so only a model that had seen a repeat of it could find it.
    let file = columns(90, 1, &[PEOPLE, PLACES]) + &"茶\tB-DRINK\n\n".repeat(30);
    folder.write("few.conll", &file);
    let found =
        &folder.json("cross-validate few.conll --config small.toml --folds 3 --json", "")[0];
    let folds = found["folds"].as_array().unwrap();
    let sum = |of: &dyn Fn(&serde_json::Value) -> f64| folds.iter().map(of).sum::<f64>();
    assert_eq!(sum(&|fold| fold["gold"].as_f64().unwrap()), file.matches("B-").count() as f64);
    let drinks = Vec::from_iter(folds.iter().filter_map(|fold| fold["types"].get("DRINK")));
    let count = |key: &str| drinks.iter().map(|scores| scores[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!((count("gold"), count("correct")), (30, 0));
    folder.output("train few.conll --config small.toml -o whole", "");
    let whole = &folder.json("eval whole few.conll --json", "")[0];
    assert_eq!(whole["types"]["DRINK"]["correct"], 30);

    let mean = found["f1"].as_f64().unwrap();
    approx::assert_abs_diff_eq!(
        mean,
        sum(&|fold| fold["f1"].as_f64().unwrap()) / 3.0,
        epsilon = 1e-12
    );
    let [low, high] = [0, 1].map(|end| found["f1_interval"][end].as_f64().unwrap());
    assert!(folds.iter().all(|fold| fold["precision"].as_f64().unwrap() > 0.9), "{found}");
    assert!(low < mean && mean < high && high <= 1.0, "{found}");
    folder.refuses("cross-validate few.conll --folds 1", "", "from 2 to 100");
}
