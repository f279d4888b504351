//! Models whose entities overlap, and ensembles, which have several of each tensor too.

use std::sync::LazyLock;

use bilstm_crf::{Config, Corpus, Device, Entry, Input, Model, ReadOptions, Recall, Rule};
use bilstm_crf::{TagOptions, Tagger, Trainer};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::folder::Folder;
use crate::support::*;

on_both_devices!(a_file_with_nested_spans_just_trains, an_ensemble_is_one_model);

const TEXT: &str = "王明去了北京大学。";
const ENTITIES: [&str; 3] = ["王明 PER", "北京大学 ORG", "北京 LOC"];

/// Records in which a place may lie within an organisation. `spans` may change those of each.
fn records(count: usize, seed: u64, spans: impl Fn(&mut Vec<(usize, usize, &str)>)) -> String {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let record = |_| {
        let words = [PEOPLE.1, &["去了", "离开", "昨天到"], PLACES.1, &["", "大学", "银行"]];
        let words = words.map(|own| *own.choose(rng).unwrap());
        let [person, verb, place, kind] = words.map(|word| word.chars().count());
        let start = person + verb;
        let mut own = vec![(0, person, "PER"), (start, start + place, "LOC")];
        own.extend((kind > 0).then_some((start, start + place + kind, "ORG")));
        spans(&mut own);
        json!({"text": words.concat() + "。", "label": own}).to_string() + "\n"
    };
    (0..count).map(record).collect()
}

fn parse(records: &str) -> Corpus {
    Corpus::from_reader(records.as_bytes(), "notes.jsonl", &ReadOptions::default()).unwrap()
}

fn nested(count: usize, seed: u64) -> Corpus {
    parse(&records(count, seed, |_| {}))
}

fn trainer(settings: &str) -> Trainer {
    Trainer::new(small(Config::default(), settings))
}

static NESTED: LazyLock<Model> = LazyLock::new(|| fit(&trainer(""), &nested(300, 1), None));

fn tagger(model: &Model) -> Tagger {
    Tagger::new(model.clone()).unwrap()
}

fn a_file_with_nested_spans_just_trains(device: Device) {
    let model = fit(&trainer("training.hold_out=0").device(device), &nested(300, 1), None);
    assert_eq!((model.levels(), model.labels().len(), &*model.labels()[13]), (2, 26, "2:O"));
    for model in [Model::from_bytes(&model.to_bytes()).unwrap(), model.quantize()] {
        let (tagger, test) = (Tagger::on(model, device).unwrap(), nested(40, 2));
        assert_eq!(found(&tagger, TEXT), ENTITIES);
        let scores = tagger.evaluate(&test).unwrap().scores;
        assert_eq!((scores.f1, scores.inner.unwrap().recall), (1.0, 1.0));
    }
}

#[test]
fn a_span_with_two_types_and_spans_that_cross_are_learnt_too() {
    let more = |spans: &mut Vec<(usize, usize, &str)>| {
        spans.push((spans[0].0, spans[0].1, "AGENT"));
        spans.push((spans[0].1 + 1, spans[1].0 + 1, "MOVE"));
    };
    let train = parse(&records(300, 1, more));
    let model = fit(&trainer("training.epochs=10 training.hold_out=0"), &train, None);
    let expected = ["王明 AGENT", "王明 PER", "了北 MOVE", "北京大学 ORG", "北京 LOC"];
    assert_eq!(found(&tagger(&model), TEXT), expected);
}

#[test]
fn a_stray_overlap_leaves_the_model_that_the_flat_file_gives_and_says_so() {
    let folder = Folder::new();
    let flat = records(60, 1, |spans| spans.truncate(2));
    folder.write(
        "stray.jsonl",
        flat + r#"{"text": "北京大学", "label": [[0, 4, "LOC"], [0, 2, "LOC"]]}"#,
    );
    let train = "train stray.jsonl --config small.toml --set training.hold_out=0 -o";
    let [_, log] = folder.run(&format!("{train} stray"), "", 0);
    assert!(log.contains(":61: the model stays flat, and leaves out 1 overlapping span"), "{log}");
    folder.run(&format!("{train} flat --overlaps longest"), "", 0);
    assert!(folder.read("stray") == folder.read("flat"));
    folder.run(&format!("{train} nested --set head.levels=2"), "", 0);
    assert_eq!(Model::load(folder.path("nested")).unwrap().levels(), 2);
}

#[test]
fn a_score_is_the_highest_of_the_levels_exact_probabilities() {
    let (tagger, options) = (tagger(&NESTED), TagOptions::default().marginals(true).tokens(true));
    // A span of one token has the probability of its one tag.
    let tagged = tagger.tag_with("赵去了北京大学。", &options).unwrap();
    let marginal = |tag| {
        tagged.tokens[0].marginals[NESTED.labels().iter().position(|own| own == tag).unwrap()]
    };
    let highest = marginal("1:S-PER").max(marginal("2:S-PER"));
    assert!((tagged.entities[0].score - f64::from(highest)).abs() < 1e-5);
    assert!((tagged.tokens[3].marginals.iter().sum::<f32>() - 2.0).abs() < 1e-4);
    assert_eq!(Vec::from_iter(tagged.tokens[3..5].iter().map(|own| &own.tag)), ["B-ORG", "I-ORG"]);

    let lowest = tagged.entities.iter().map(|entity| entity.score).fold(1.0, f64::min);
    let sure = tagger.tag_with(tagged.text, &options.min_score(lowest + 1e-9)).unwrap();
    assert_eq!(sure.entities.len(), 2);
    let error = tagger.tag_with(TEXT, &options.nbest(2)).unwrap_err();
    assert!(error.to_string().contains("not for a nested model"));
}

#[test]
fn pins_and_rules_leave_what_lies_within_them_and_around_them() {
    let tagger = tagger(&NESTED);
    let pinned = |pins: &[(usize, usize, &str)]| {
        pins.iter().fold(Input::from(TEXT), |input, &(a, b, label)| input.pin_chars(a..b, label))
    };
    assert_eq!(found(&tagger, pinned(&[(4, 8, "ORG")])), ENTITIES);
    assert_eq!(found(&tagger, pinned(&[(4, 6, "LOC")])), ENTITIES);
    assert_eq!(found(&tagger, pinned(&[(4, 8, "O")])), ENTITIES[..1]);
    let both = pinned(&[(4, 8, "PER"), (5, 6, "PER")]);
    assert_eq!(found(&tagger, both), ["王明 PER", "北京大学 PER", "京 PER"]);
    let too_deep = tagger.tag(pinned(&[(4, 8, "ORG"), (4, 7, "ORG"), (4, 6, "LOC")]));
    assert!(too_deep.unwrap_err().to_string().contains("2 levels"));
    assert!(tagger.tag(pinned(&[(3, 5, "ORG"), (4, 6, "LOC")])).is_err());

    let rules = [
        Rule::dictionary("places", [Entry::new("北京").label("LOC")]),
        Rule::pattern("KIND", "大学"),
    ];
    let tagger = tagger.with_rules(rules).unwrap();
    assert_eq!(found(&tagger, TEXT), [&ENTITIES[..], &["大学 KIND"]].concat());
}

#[test]
fn masking_hides_the_whole_and_an_inner_type_alone() {
    let tagger = tagger(&NESTED);
    assert_eq!(tagger.tag(TEXT).unwrap().masked(), "[PER]去了[ORG]。");
    let places = tagger.clone().with_labels(["LOC"]).unwrap();
    assert_eq!(places.tag(TEXT).unwrap().masked(), "王明去了[LOC]大学。");
    let leaks = tagger.evaluate_redaction(&nested(40, 2)).unwrap().asked;
    assert_eq!((leaks.all.leaked, leaks.types.len()), (0.0, 3));
    assert!(found(&tagger.with_recall(&Recall::all(-100.0)).unwrap(), TEXT).is_empty());
}

#[test]
fn a_student_takes_its_teacher_s_levels_whatever_its_labels_show() {
    let folder = Folder::new();
    folder.write("raw.txt", lines_of(&nested(300, 3)));
    for (train, more) in
        [(Corpus::default(), ""), (nested(100, 4).flattened(), "distillation.temperature=0")]
    {
        let settings = format!("distillation.swaps=1 training.hold_out=0 {more}");
        let trainer = trainer(&settings).teacher(NESTED.clone()).unlabelled(folder.path("raw.txt"));
        assert_eq!(found(&tagger(&fit(&trainer, &train, None)), TEXT), ENTITIES);
    }
}

#[test]
fn a_flat_model_grows_levels_and_a_nested_one_keeps_them_with_a_new_type() {
    let flat = fit(&trainer("training.hold_out=0"), &nested(300, 1).flattened(), None);
    assert_eq!(found(&tagger(&flat), TEXT), ENTITIES[..2]);
    let grown = fit(&trainer("training.hold_out=0").init(flat), &nested(200, 2), None);
    assert_eq!(found(&tagger(&grown), TEXT), ENTITIES);

    let verbs = parse(&records(100, 3, |spans| *spans = vec![(spans[0].1, spans[1].0, "VERB")]));
    let wider =
        fit(&trainer("training.epochs=12 training.hold_out=0").init(NESTED.clone()), &verbs, None);
    assert_eq!(found(&tagger(&wider), TEXT), ["王明 PER", "去了 VERB", "北京大学 ORG", "北京 LOC"]);
}

fn an_ensemble_is_one_model(device: Device) {
    let (folder, train) = (Folder::new(), nested(150, 1));
    let trainer = trainer("encoder.ensemble=3 training.hold_out=0").device(device);
    let model = fit(&trainer, &train, None);
    assert!(model.to_string().contains("in an ensemble of 3"), "{model}");
    for model in [Model::from_bytes(&model.to_bytes()).unwrap(), model.quantize()] {
        assert_eq!(found(&Tagger::on(model, device).unwrap(), TEXT), ENTITIES);
    }
    let (resumed, stops) =
        fit_with_stops(&trainer.checkpoint(folder.path("run")).threads(3), &train, None);
    assert!(stops >= 6 && resumed.to_bytes() == model.to_bytes());
}

#[test]
fn the_members_of_an_ensemble_differ_and_their_scores_are_averaged() {
    let model = fit(&trainer("encoder.ensemble=2 training.epochs=1"), &corpus(40, 1), None);
    let bytes = model.to_bytes();
    let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let [first, second] = ["", "ensemble.2."].map(|member| {
        let scores = file.tensor(&format!("{member}crf.start_transitions")).unwrap();
        f32::from_le_bytes(scores.data()[..4].try_into().unwrap())
    });
    assert!(first != second && model.start_scores()[0] == (first + second) / 2.0);
    let further = fit(&trainer("training.hold_out=0").init(model), &corpus(100, 2), None);
    assert_eq!(found(&tagger(&further), "王明去了北京和。"), ["王明 PER", "北京 LOC"]);
}

#[test]
fn a_flat_file_beside_a_nested_one_says_nothing_of_what_lies_within_its_spans() {
    let folder = Folder::new();
    folder.write("nested.jsonl", records(100, 1, |_| {}));
    let flatten = |spans: &mut Vec<(usize, usize, &str)>| {
        spans.drain(1..spans.len() - 1);
    };
    folder.write("flat.jsonl", records(600, 2, flatten));
    let entities = |more: &str| {
        let command = format!("train nested.jsonl flat.jsonl --config small.toml -o new{more}");
        let [_, log] = folder.run(&command, "", 0);
        (found(&Tagger::load(folder.path("new")).unwrap(), TEXT), log)
    };
    assert_eq!(entities(" --unmarked outside").0, ENTITIES[..2]);
    let (found, log) = entities("");
    assert_eq!(found, ENTITIES);
    assert!(log.contains("flat.jsonl never marks spans within spans"), "{log}");

    let [_, log] = folder.run("eval new flat.jsonl", "", 0);
    assert!(log.contains("no spans overlap in it"), "{log}");
}

#[test]
fn a_recall_bonus_does_not_stretch_an_inner_entity_to_the_outer_one() {
    let tagger = tagger(&NESTED).with_recall(&Recall::default().of("LOC", 1000.0)).unwrap();
    let entities = tagger.tag(TEXT).unwrap().entities;
    let places = Vec::from_iter(entities.iter().filter(|entity| entity.label == "LOC"));
    assert!(places.len() > 1 && places.iter().all(|place| place.chars.len() <= 2), "{places:?}");
}
