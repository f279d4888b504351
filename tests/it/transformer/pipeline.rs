//! A teacher and its student from one command.

use std::ops::ControlFlow;

use bilstm_crf::{Event, Model, Stage, Tagger, Trainer};
use safetensors::Dtype;

use super::import::people_and_places;
use super::{CORPUS, columns, config, saved};
use crate::folder::Folder;
use crate::support::{fit_with_stops, found, lines_of, read};

/// It has labels in `few.conll`, and other text in `raw.txt`.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("few.conll", columns(20));
    folder.write("raw.txt", lines_of(&CORPUS.select(40..120)));
    folder
}

#[test]
fn one_command_trains_both_and_scores_them_on_sentences_that_neither_saw() {
    let (folder, transformer) = (folder(), saved("bert"));
    let command = format!(
        "train few.conll --unlabelled raw.txt --transformer {} --config small.toml --quantize \
         --set distillation.swaps=0 --set encoder.ensemble=2 --save-teacher slow -o fast",
        transformer.path().display()
    );
    let [_, log] = folder.run(&command, "", 0);
    assert_eq!(log.matches("train:   36 sentences").count(), 2, "{log}");
    assert!(
        log.contains("held-out F1") && log.trim_end().ends_with("4 held-out sentences"),
        "{log}"
    );

    let [slow, fast] = ["slow", "fast"].map(|name| Model::load(folder.path(name)).unwrap());
    assert!(slow.to_string().contains("frozen") && !fast.to_string().contains("frozen"));
    assert!(fast.is_quantized() && !slow.is_quantized());
    let tagger = Tagger::new(fast).unwrap().with_fallback(slow, 0.5).unwrap();
    assert_eq!(found(&tagger, "ada left the tea in oslo ."), ["ada PER", "oslo LOC"]);
    let files = std::fs::read_dir(&folder.0).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(files.filter(|name| name.to_string_lossy().contains("checkpoint")).count(), 0);

    // What is wrong with the raw text shows before the teacher is trained.
    folder.write("raw.txt", b"tea \xff");
    let [_, log] = folder.run(&command, "", 1);
    assert!(log.contains("raw.txt") && !log.contains("epoch"), "{log}");
}

#[test]
fn such_a_run_resumes_at_any_stage_to_the_same_model() {
    let (folder, transformer, train) = (folder(), saved("bert"), read(&columns(12)));
    folder.write("names.tsv", "ada\tPER\nthe tea\tDRINK\n");
    let settings =
        config(&transformer, "training.epochs=2 distillation.swaps=1 encoder.ensemble=2");
    let plain = Trainer::new(settings).unlabelled(folder.path("raw.txt"));
    let with_names = plain.clone().dictionary(folder.path("names.tsv"));
    for (name, trainer, train) in [("a", plain, &train), ("b", with_names, &Default::default())] {
        let (mut stages, mut overall) = (Vec::new(), Vec::new());
        let unbroken = trainer.fit(train, None, |event| {
            match event {
                Event::Stage(stage) => stages.push(*stage),
                Event::Overall(done) => overall.push(*done),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        assert!(stages.ends_with(&[
            Stage::Teacher,
            Stage::Training,
            Stage::Labelling,
            Stage::Student
        ]));
        assert!(overall.is_sorted() && overall.last() == Some(&1.0), "{overall:?}");
        let (resumed, stops) = fit_with_stops(&trainer.checkpoint(folder.path(name)), train, None);
        assert!(stops >= 4 && resumed.to_bytes() == unbroken.unwrap().model.unwrap().to_bytes());
    }
}

#[test]
fn a_token_classifier_teaches_from_its_folder_with_no_labels() {
    let folder = folder();
    people_and_places().save(&folder.path("classifier"), Dtype::F32, 1);
    let command = "train --teacher classifier --unlabelled raw.txt --config small.toml -o fast";
    folder.run(&format!("{command} --set distillation.swaps=1"), "", 0);
    let tagger = Tagger::load(folder.path("fast")).unwrap();
    assert_eq!(found(&tagger, "ada left in oslo ."), ["ada PER", "oslo LOC"]);
    // A mistyped file is not asked of the hub.
    folder.refuses("train --teacher slow --unlabelled raw.txt -o fast", "", "slow: No such file");
}

#[test]
fn auto_says_which_encoder_it_takes_and_a_small_corpus_is_told_of_it() {
    let folder = Folder::new();
    let output = folder.command("train train.conll --transformer auto -o new");
    let output =
        { output }.env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", folder.0.path()).output();
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(log.contains("encoder: google-bert/bert-base-chinese, which is for Chinese"), "{log}");

    let [_, log] = folder.run("train test.conll --config small.toml --epochs 1 -o new", "", 0);
    assert_eq!(log.contains("--transformer auto --unlabelled TEXT"), cfg!(feature = "download"));
}
