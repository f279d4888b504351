//! `Trainer`: every kind of model learns, and a run repeats whatever happens to it.

use std::fs;
use std::ops::ControlFlow;

use bilstm_crf::{Config, Corpus, Device, Ending, Error, Event, Format, Model};
use bilstm_crf::{ReadOptions, Tagger, Task, Trainer, Training};

use crate::support::*;

on_both_devices!(a_model_is_trained_and_run_on_the_device);

fn f1(model: &Model, corpus: &Corpus) -> f64 {
    Tagger::new(model.clone()).unwrap().evaluate(corpus).unwrap().scores.f1
}

fn trainer(settings: &str) -> Trainer {
    Trainer::new(small(Config::default(), settings))
}

fn a_model_is_trained_and_run_on_the_device(device: Device) {
    // A GPU trains in `f32` alone.
    let trainer = trainer("training.epochs=2 bigrams.size=4 training.precision=f32");
    let train = corpus(24, 1);
    let run = |device| {
        trainer.clone().device(device).fit(&train, Some(&train), |_| ControlFlow::Continue(()))
    };
    let losses =
        |device| Vec::from_iter(run(device).unwrap().epochs.iter().map(|epoch| epoch.loss));
    let found = losses(device);
    assert!(found[1] < found[0]);
    if device != Device::Cpu {
        approx::assert_relative_eq!(found[1], losses(Device::Cpu)[1], max_relative = 1e-3);
    }

    let tagger = Tagger::on(MODEL.clone(), device).unwrap();
    let entities = tagger.tag("王明去了苏州。").unwrap().entities;
    assert_eq!(
        Vec::from_iter(entities.iter().map(|e| (e.text, e.label))),
        [("王明", "PER"), ("苏州", "LOC")]
    );
}

#[test]
fn each_part_of_the_family_learns_and_survives_its_file() {
    let (train, test) = (corpus(150, 1), corpus(40, 2));
    for settings in [
        "encoder.kind=gru encoder.layers=2",
        "encoder.kind=rnn encoder.bidirectional=false",
        "encoder.kind=cnn head.hidden=12",
        "encoder.kind=none tokens.size=0 sparse.context=true sparse.spelling=true training.learning_rate=0.2",
        "head.kind=softmax head.scheme=bio bigrams.size=4",
        "tokens.size=0 characters.kind=lstm characters.hidden=6 capitals.size=2",
        "characters.kind=cnn training.optimizer=sgd training.momentum=0.9 training.learning_rate=0.3",
    ] {
        let config =
            small(Config::default(), &format!("automatic=false training.batch_size=8 {settings}"));
        let model = fit(&Trainer::new(config), &train, None);
        let again = Model::from_bytes(&model.to_bytes()).unwrap();
        assert!(f1(&again, &test) > 0.95, "{settings}: {}", f1(&again, &test));
        assert!(again.to_bytes() == model.to_bytes(), "{settings}");
    }
}

#[test]
fn each_preset_trains_with_vectors_and_keeps_those_of_unseen_words() {
    let vectors = tempfile::NamedTempFile::new().unwrap();
    fs::write(&vectors, "ada 1 0 0\ngrace 1 0 0\noslo 0 1 0\nlima 0 1 0\nleft 0 0 1\n").unwrap();
    let train =
        read(&"Ada B-PER\nleft O\nOslo B-LOC\n\nOslo B-LOC\nleft O\nAda B-PER\n\n".repeat(30));
    for preset in Config::PRESETS {
        let mut config = small(Config::preset(preset).unwrap(), "training.batch_size=2");
        config.set("vectors.path", vectors.path().display()).unwrap();
        let model = fit(&Trainer::new(config), &train, None);
        assert_eq!(f1(&model, &train), 1.0, "{preset}");
        if *preset == "frozen-gru" {
            assert_eq!(f1(&model, &read("Lima B-LOC\nleft O\nGrace B-PER\n")), 1.0);
        }
    }
}

#[test]
fn a_gazetteer_travels_in_the_model_and_finds_names_that_training_never_saw() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let names: Vec<String> = ('一'..).take(120).map(String::from).collect();
    fs::write(&file, names[..60].join("\n")).unwrap();
    let sentence = |i: usize| ([&*names[i], "了"], [if i < 60 { "B-LOC" } else { "O" }, "O"]);
    let [train, test] = [0, 1].map(|first| {
        Corpus::from_pairs((first..120).step_by(2).map(sentence), &ReadOptions::default()).unwrap()
    });
    let settings = format!(
        "tokens.word_dropout=0.5 training.epochs=30 gazetteers.paths={}",
        file.path().display()
    );
    let bytes = fit(&trainer(&settings), &train, None).to_bytes();
    drop(file);
    assert_eq!(f1(&Model::from_bytes(&bytes).unwrap(), &test), 1.0);
}

#[test]
fn extra_columns_are_learnt_from_and_then_required() {
    let train = read(&"a [POS]N B-X\na [POS]V O\n\na [POS]V O\na [POS]N B-X\n\n".repeat(40));
    let tagger = Tagger::new(fit(&trainer("columns.sizes=4"), &train, None)).unwrap();
    assert_eq!(tagger.evaluate(&read("a V O\na N B-X\n")).unwrap().scores.f1, 1.0);
    let error = tagger.tag("a a").unwrap_err().to_string();
    assert!(
        error.starts_with("the model needs 1 extra column after each token, which raw text lacks")
    );
}

#[test]
fn labels_and_segmentation_are_told_from_the_data() {
    let labels = read(&"Tea NOUN\ncools VERB\n. PUNCT\n\nStir VERB\ntea NOUN\n\n".repeat(40));
    let options = ReadOptions::default().format(Format::Segmented);
    let words = "王明 去 了 苏州\n苏州 的 绿茶\n".repeat(60);
    let words = Corpus::from_reader(words.as_bytes(), "words", &options).unwrap();
    for (corpus, task, text, expected) in [
        (labels, Task::Labels, "Tea cools.", "Tea/NOUN cools/VERB ./PUNCT"),
        (words, Task::Segmentation, "王明去了苏州", "王明/WORD 去/WORD 了/WORD 苏州/WORD"),
    ] {
        let tagger = Tagger::new(fit(&trainer(""), &corpus, None)).unwrap();
        let found = tagger.tag(text).unwrap().entities;
        let found: Vec<_> =
            found.iter().map(|span| format!("{}/{}", span.text, span.label)).collect();
        assert_eq!((tagger.model().task(), &*found.join(" ")), (task, expected));
    }
}

#[test]
fn a_seed_gives_the_same_bytes_on_any_number_of_threads_and_from_the_printed_settings() {
    let (train, settings) =
        (corpus(200, 1), "training.epochs=2 characters.kind=cnn sparse.context=true");
    let model = fit(&trainer(settings).threads(1), &train, None);
    for threads in [2, 5] {
        assert!(
            fit(&trainer(settings).threads(threads), &train, None).to_bytes() == model.to_bytes()
        );
    }
    let printed = Config::from_toml(&model.config().to_toml()).unwrap();
    assert!(fit(&Trainer::new(printed), &train, None).to_bytes() == model.to_bytes());
    let other = fit(&trainer(&format!("{settings} training.seed=2")), &train, None);
    assert_ne!(other.transitions(), model.transitions());
}

#[test]
fn each_precision_learns_and_repeats_on_any_threads_and_the_default_is_the_one_it_names() {
    let (train, test) = (corpus(200, 1), corpus(40, 2));
    let [in_f32, in_bf16] = ["f32", "bf16"].map(|precision| {
        let trainer = trainer(&format!("training.epochs=4 training.precision={precision}"));
        let model = fit(&trainer.clone().threads(1), &train, None);
        assert!(fit(&trainer.threads(3), &train, None).to_bytes() == model.to_bytes());
        assert_eq!(f1(&model, &test), 1.0);
        model.transitions()
    });
    assert_ne!(in_f32, in_bf16);

    let mut names_bf16 = false;
    let training = trainer("training.epochs=4").fit(&train, None, |event| {
        names_bf16 |= matches!(event, Event::Note(note) if note.contains("in bfloat16"));
        ControlFlow::Continue(())
    });
    let by_default = training.unwrap().model.unwrap().transitions();
    assert_eq!(by_default, if names_bf16 { in_bf16 } else { in_f32 });
}

#[test]
fn a_model_learns_a_new_type_and_keeps_the_old() {
    let all = [PEOPLE, PLACES, DRINKS];
    let (more, test) = (read(&columns(100, 3, &all)), read(&columns(40, 4, &all)));
    let grown = fit(&Trainer::default().init(MODEL.clone()), &more, None);
    assert_eq!(grown.types(), ["LOC", "PER", "DRINK"]);
    assert!(f1(&MODEL, &test) < 0.85 && f1(&grown, &test) == 1.0);

    let unchanged =
        fit(&trainer("training.learning_rate=0").init(MODEL.clone()), &corpus(20, 5), None);
    assert_eq!(unchanged.transitions(), MODEL.transitions());
    let wider = trainer("encoder.hidden=13")
        .init(MODEL.clone())
        .fit(&more, None, |_| ControlFlow::Continue(()));
    let vectors = trainer("vectors.path=glove.txt").init(MODEL.clone()).train(&more, None);
    assert!(vectors.unwrap_err().to_string().contains("keeps its own token embeddings"));
    assert!(wider.unwrap_err().to_string().contains("encoder.hidden = 12, which cannot become 13"));
}

#[test]
fn half_of_the_tags_are_enough_and_such_a_dev_set_is_judged_by_its_loss() {
    let file = columns(300, 1, &[PEOPLE, PLACES]);
    let hide = |(i, line): (usize, &str)| match line.split_once('\t') {
        Some((token, _)) if i % 2 == 0 => format!("{token}\t?\n"),
        _ => format!("{line}\n"),
    };
    let train = read(&String::from_iter(file.lines().enumerate().map(hide)));
    let training = trainer("").fit(&train, None, |_| ControlFlow::Continue(())).unwrap();
    assert!(training.epochs.iter().all(|epoch| epoch.dev_score.is_none()));
    assert!(training.epochs[5].dev_loss.unwrap() < training.epochs[0].dev_loss.unwrap());
    assert_eq!(f1(&training.model.unwrap(), &corpus(40, 2)), 1.0);
}

#[test]
fn the_best_epoch_is_kept_and_patience_runs_out() {
    // The better the model fits `train`, the worse it does on this.
    let train = corpus(100, 1);
    let contrary = columns(20, 2, &[("LOC", PEOPLE.1), ("PER", PLACES.1)]);
    let contrary = read(&contrary.replace("。\tO", "了\tO").replacen("\tO", "\t?", 1));
    let trainer = trainer("training.epochs=30 training.patience=2");
    let training = trainer.fit(&train, Some(&contrary), |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(training.ending, Ending::Stalled);
    let [.., best, worse, last] = training.epochs[..] else { panic!("too few epochs") };
    assert!(best.kept && !worse.kept && !last.kept);

    let until_best = trainer.fit(&train, Some(&contrary), |event| match event {
        Event::Epoch(epoch) if epoch.number == best.number => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    assert!(until_best.unwrap().model.unwrap().to_bytes() == training.model.unwrap().to_bytes());
}

#[test]
fn divergence_gives_advice_and_any_earlier_model() {
    let run = |batch_size| {
        let settings = "training.optimizer=sgd training.clip=0 training.learning_rate=1e9 training.weight_decay=1";
        let trainer =
            trainer(&format!("{settings} training.batch_size={batch_size} training.hold_out=0"));
        trainer.fit(&corpus(40, 1), None, |_| ControlFlow::Continue(()))
    };
    assert!(
        matches!(run(1), Err(Error::Diverged(advice)) if advice.contains("lower training.learning_rate"))
    );
    let training = run(40).unwrap();
    assert!(matches!(training.ending, Ending::Diverged(_)));
    assert!(Model::from_bytes(&training.model.unwrap().to_bytes()).is_ok());
}

#[test]
fn a_loss_that_blows_up_but_stays_finite_has_diverged_too() {
    for batch_size in [4, 40] {
        let settings = "training.learning_rate=1e7 training.epochs=1 training.hold_out=0";
        let trainer = trainer(&format!("{settings} training.batch_size={batch_size}"));
        assert!(matches!(trainer.train(&corpus(40, 1), None), Err(Error::Diverged(_))));
    }
}

#[test]
fn automatic_epochs_follow_the_batch_size_that_is_given() {
    let epochs = |toml: &str| {
        let mut planned = 0;
        let trainer = Trainer::new(Config::from_toml(toml).unwrap());
        let run = trainer.fit(&corpus(128, 1), None, |event| {
            let Event::Progress(progress) = event else { return ControlFlow::Continue(()) };
            planned = progress.epochs;
            ControlFlow::Break(())
        });
        run.unwrap();
        planned
    };
    // 85 / ∛8 and 85 / ∛1
    assert_eq!([epochs(""), epochs("training.batch_size = 128")], [43, 85]);
}

#[test]
fn a_long_sentence_is_used_whole_and_one_past_the_limit_is_refused() {
    let sentence = |tokens: usize| read(&("了 O\n".repeat(tokens - 1) + "赵 B-PER\n"));
    let long = sentence(300);
    assert_eq!(
        f1(&fit(&trainer("training.epochs=60 training.learning_rate=0.1"), &long, None), &long),
        1.0
    );
    let error =
        trainer("").fit(&sentence(65_537), None, |_| ControlFlow::Continue(())).unwrap_err();
    assert!(error.to_string().starts_with("invented.conll:1: this sentence has 65537 tokens"));
}

/// The warnings of a run of one epoch with no dev set, and what it gives.
fn one_epoch(trainer: impl Fn(Config) -> Trainer, text: &str) -> (Vec<String>, Training) {
    let mut warnings = Vec::new();
    let trainer = trainer(Config::from_toml("training.epochs = 1").unwrap());
    let training = trainer.fit(&read(text), None, |event| {
        if let Event::Warning(text) = event {
            warnings.push(text.to_string());
        }
        ControlFlow::Continue(())
    });
    (warnings, training.unwrap())
}

#[test]
fn the_last_example_of_a_type_is_never_held_out() {
    let needed = "Ada B-PER\nAda B-PER\n\nOslo B-LOC\n\nUN B-ORG\n\n";
    assert!(one_epoch(Trainer::new, needed).1.validation.is_none());
    let (warnings, training) = one_epoch(Trainer::new, &format!("{needed}rain O\n"));
    assert_eq!(training.validation.unwrap().corpus.sentences()[0].text(), "rain");
    assert!(warnings.is_empty());
}

#[test]
fn likely_mistakes_in_the_data_get_a_warning() {
    let (warnings, chinese) = one_epoch(Trainer::new, &"京 B-LOC\n的 O\n".repeat(300));
    assert!(warnings[0].contains("600 tokens on average"));
    let model = chinese.model.unwrap();
    let further = |config| Trainer::new(config).init(model.clone());
    assert!(one_epoch(further, "Oslo B-LOC\nsleeps O\n").0[0].contains("tokens are words"));
}
