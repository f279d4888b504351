//! Training from a list of names and raw text.

use bilstm_crf::{Config, Corpus, Device, Model, Tagger, Trainer};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::folder::Folder;
use crate::support::*;

on_both_devices!(names_that_the_list_lacks_are_found_if_they_are_not_taken_for_outside);

/// Invented drugs, which end alike.
fn drugs() -> Vec<String> {
    let letters = || "bcdfglmnprst".chars();
    letters().flat_map(|a| letters().map(move |b| format!("{a}o{b}amine"))).collect()
}

/// A folder with raw text, and a list of every third drug.
fn folder() -> Folder {
    let (folder, drugs, rng) = (Folder::new(), drugs(), &mut ChaCha8Rng::seed_from_u64(1));
    let line = |_| {
        let [who, verb, end] = [
            ["She", "He", "Nobody"],
            ["took", "was given", "asked for"],
            ["today", "at night", "again"],
        ]
        .map(|words| *words.choose(rng).unwrap());
        format!("{who} {verb} {} {end}.\n", drugs.choose(rng).unwrap())
    };
    folder.write("raw.txt", String::from_iter((0..400).map(line)));
    folder.write("drugs.txt", Vec::from_iter(drugs.iter().step_by(3).cloned()).join("\n"));
    folder
}

/// Nothing in it can learn a name by heart.
const SETTINGS: &str =
    "tokens.min_count=20 characters.kind=none sparse.context=false sparse.spelling=false";

fn trainer(folder: &Folder, more: &str) -> Trainer {
    let trainer = Trainer::new(small(Config::default(), &format!("{SETTINGS} {more}")));
    trainer.unlabelled(folder.path("raw.txt")).dictionary(folder.path("drugs.txt"))
}

fn names_that_the_list_lacks_are_found_if_they_are_not_taken_for_outside(device: Device) {
    let folder = folder();
    let train =
        |more| Tagger::new(fit(&trainer(&folder, more).device(device), &Corpus::default(), None));
    let text = "She took zozamine today. He was given bobamine again.";
    assert_eq!(found(&train("").unwrap(), text), ["zozamine DRUGS", "bobamine DRUGS"]);
    // The list still fills the gaps of a model that has learnt to find nothing.
    assert_eq!(found(&train("dictionary.recall=1").unwrap(), text), ["bobamine DRUGS"]);
}

#[test]
fn the_list_never_overrides_the_model_and_a_stopped_run_ends_in_the_same_one() {
    let folder = folder();
    let names = String::from_utf8(folder.read("drugs.txt")).unwrap();
    folder.write("drugs.txt", names + "\nzozamine forte");
    let trainer = trainer(&folder, "training.epochs=4");
    let model = fit(&trainer, &Corpus::default(), None);
    let tagger = Tagger::new(Model::from_bytes(&model.to_bytes()).unwrap()).unwrap();
    let entities = found(&tagger, "She took zozamine forte today.");
    assert!(
        !entities.is_empty() && !entities.contains(&"zozamine forte DRUGS".into()),
        "{entities:?}"
    );

    let (resumed, stops) =
        fit_with_stops(&trainer.checkpoint(folder.path("run")), &Corpus::default(), None);
    assert!(stops >= 4 && resumed.to_bytes() == model.to_bytes());
}

#[test]
fn only_gold_labels_give_a_score_and_they_show_what_the_list_lacks() {
    let folder = folder();
    let settings = String::from_iter(SETTINGS.split(' ').map(|own| format!(" --set {own}")));
    let command = format!(
        "train --unlabelled raw.txt --dictionary drugs.txt --config small.toml -o new{settings}"
    );
    let [_, log] = folder.run(&command, "", 0);
    assert!(!log.contains("F1") && log.contains("no score, as only a dictionary"), "{log}");
    let share = log.split("has about ").nth(1).unwrap().split('%').next().unwrap();
    assert!((25..=45).contains(&share.parse::<u32>().unwrap()), "{log}");
    assert!(!folder.has("new.checkpoint.dictionary-trial"));

    let sentence =
        |drug: &String| format!("He O\ntook O\n{drug} B-DRUGS\ntoday O\nagain O\n. O\n\n");
    folder.write("dev.conll", String::from_iter(drugs().iter().map(sentence)));
    let [_, log] = folder.run(&format!("{command} --dev dev.conll"), "", 0);
    assert!(
        log.contains("about 33% of the entities, by the labelled") && log.contains("dev F1 100.00"),
        "{log}"
    );
    let [_, log] = folder.run(&format!("{command} dev.conll"), "", 0);
    assert!(log.contains("F1 100.00") && log.contains("held-out sentences"), "{log}");
}

#[test]
fn a_name_keeps_its_case_unless_the_text_has_its_kind_in_small_letters() {
    let folder = Folder::new();
    folder.write(
        "raw.txt",
        "May had a heart attack in May.\nIt may be a fever, or no NO.\nThen Bill left.\n",
    );
    let list = "Heart Attack\tILL\nFever\tILL\nNO\tILL\nMay\tPER\nBill\tPER\nBush Hall\tPER\nx y\tPER\nx y\tILL\n";
    folder.write("names.tsv", list);
    let command = "train --unlabelled raw.txt --dictionary names.tsv --set dictionary.recall=1 --epochs 1 -o new";
    let [_, log] = folder.run(command, "", 0);
    assert!(log.contains("6 names (without 1 listed under two types), found 6 times"), "{log}");
    let rules = Model::load(folder.path("new")).unwrap().rules().to_vec();
    assert!(rules[0].to_string().contains("2 phrases (ILL), in any case, where the model finds"));
}

#[test]
fn what_cannot_be_learnt_from_is_refused_with_its_cause() {
    let folder = folder();
    let command = "train --unlabelled raw.txt --dictionary list -o new";
    for (list, cause) in [
        ("", "no names in it"),
        ("aspirin\tDRUG\n", r#"is in the raw text; the first is "aspirin", of type "DRUG""#),
        ("Medicine\tSort\nbobamine\tDRUG\n", r#"list:1: no other line has the label "Sort""#),
        (&String::from_iter((0..12).map(|i| format!("bobamine {i}\tD{i}\n"))), "it has 12 labels"),
        ("bobamine\n1,2-DMH\n", r#"list:1: "bobamine" has no label"#),
    ] {
        folder.write("list", list);
        folder.refuses(command, "", cause);
    }
    folder.refuses("train train.conll --dictionary drugs.txt -o new", "", "add-rules stores one");
    folder.refuses(&format!("{command} --task labels"), "", "a dictionary teaches entities");
}

#[test]
fn labels_that_look_alike_are_one_type_and_doubtful_types_are_named() {
    let folder = folder();
    let command =
        "train --unlabelled raw.txt --dictionary list --config small.toml --epochs 1 -o new";
    let list = "Entity Name\tEntity Type\nbobamine\tdrug\nbocamine\tDRUG\nbodamine\tDRUG.\n\
                bofamine\tＤＲＵＧ\nbogamine\tB-DRUG\ngout\tILL\n";
    folder.write("list", list);
    let [_, log] = folder.run(command, "", 0);
    assert_eq!(Model::load(folder.path("new")).unwrap().types(), ["DRUG"]);
    assert!(log.contains("6 names") && log.contains("no name of ILL is in the raw text"), "{log}");
    assert!(log.contains("taken to have half") && !log.contains("has about"), "{log}");

    folder.write("dev.conll", "He O\ntook O\nzozamine B-DRUGS\n");
    let [_, log] = folder.run(&format!("{command} --dev dev.conll"), "", 0);
    assert!(log.contains("its DRUG and the labelled sentences' DRUGS are learnt as two"), "{log}");
    folder.write("list", "bobamine\nbocamine\n");
    folder.run(&format!("{command} --dev dev.conll"), "", 0);
    assert_eq!(Model::load(folder.path("new")).unwrap().types(), ["DRUGS"]);
}

#[test]
fn a_student_is_not_blamed_for_the_gaps_that_its_teachers_list_fills() {
    let folder = folder();
    let settings = String::from_iter(SETTINGS.split(' ').map(|own| format!(" --set {own}")));
    let train = |more: &str| {
        let [_, log] =
            folder.run(&format!("train --unlabelled raw.txt --config small.toml {more}"), "", 0);
        log
    };
    train(&format!("--dictionary drugs.txt -o teacher{settings}"));
    folder.write("verbs.tsv", "took\tDRUGS\n");
    folder.run("add-rules teacher --dictionary verbs.tsv -o ruled", "", 0);
    let log = train("--teacher ruled -o student");
    assert!(log.contains("agreement with the teacher, as F1 100.00"), "{log}");
}
