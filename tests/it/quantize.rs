//! Quantized models: their size, their results, and the command that makes them.

use approx::assert_abs_diff_eq;
use bilstm_crf::{Config, Device, Model, Tagger, Trainer};

use crate::folder::Folder;
use crate::support::*;

const TEXTS: [&str; 3] = ["王明去了苏州。", "张小红和赵昨天到哈尔滨大学，李华喜欢北京。", "北京"];

/// The place, type and probability of each entity.
fn entities(tagger: &Tagger, text: &str) -> Vec<(String, f64)> {
    let found = tagger.tag(text).unwrap().entities;
    found.iter().map(|one| (format!("{:?} {}", one.range, one.label), one.score)).collect()
}

fn assert_tags_alike(first: &Tagger, second: &Tagger, text: &str) {
    let first = entities(first, text);
    let second = entities(second, text);
    assert!(!first.is_empty() && first.len() == second.len(), "{first:?} and {second:?}");
    for (first, second) in first.iter().zip(&second) {
        assert_eq!(first.0, second.0);
        assert_abs_diff_eq!(first.1, second.1, epsilon = 0.03);
    }
}

on_both_devices!(a_quantized_model_tags_nearly_as_its_original);

fn a_quantized_model_tags_nearly_as_its_original(device: Device) {
    let original = Tagger::new(MODEL.clone()).unwrap();
    let quantized = Tagger::on(MODEL.quantize(), device).unwrap();
    for text in TEXTS {
        assert_tags_alike(&original, &quantized, text);
    }
}

#[test]
fn each_kind_of_layer_can_be_quantized() {
    for kind in ["words", "gru", "rnn", "cnn", "sparse"] {
        let model = Model::load(format!("tests/models/v1-{kind}.model")).unwrap();
        let quantized = Model::from_bytes(&model.quantize().to_bytes()).unwrap();
        let taggers = [model, quantized].map(|model| Tagger::new(model).unwrap());
        assert_tags_alike(&taggers[0], &taggers[1], "Ada left Oslo likes Bo Chen saw.");
    }
}

#[test]
fn saving_loading_and_quantizing_again_change_nothing() {
    let quantized = MODEL.quantize();
    let bytes = quantized.to_bytes();
    let loaded = Model::from_bytes(&bytes).unwrap();
    assert!(loaded.is_quantized() && !MODEL.is_quantized());
    assert!(loaded.to_bytes() == bytes && loaded.quantize().to_bytes() == bytes);
    let taggers = [quantized, loaded].map(|model| Tagger::new(model).unwrap());
    assert_eq!(entities(&taggers[0], TEXTS[1]), entities(&taggers[1], TEXTS[1]));
}

#[test]
fn weights_take_a_quarter_of_the_room_and_weak_features_none() {
    let settings =
        "tokens.size=64 encoder.hidden=96 sparse.context=true training.sparse_rate=0.001";
    let config = small(Config::default(), &format!("{settings} training.epochs=1"));
    let model = fit(&Trainer::new(config), &corpus(30, 1), None);
    let quantized = model.quantize();
    assert!(!model.to_string().contains(" 0 sparse features"), "{model}");
    assert!(quantized.to_string().contains(" 0 sparse features"), "{quantized}");
    assert!(3.5 * (quantized.to_bytes().len() as f64) < model.to_bytes().len() as f64);
}

#[test]
fn training_goes_on_from_a_quantized_model() {
    let mut config = Config::default();
    config.set("training.epochs", 1).unwrap();
    config.set("training.learning_rate", 1e-6).unwrap();
    let trainer = Trainer::new(config).init(MODEL.quantize());
    let model = fit(&trainer, &corpus(20, 3), None);
    assert!(!model.is_quantized());
    assert!(Tagger::new(model).unwrap().evaluate(&corpus(30, 2)).unwrap().scores.f1 > 0.99);
}

#[test]
fn the_command_prints_size_and_score_and_its_model_tags_the_same_in_any_batch() {
    let folder = Folder::new();
    // The model has not learnt these, so its scores are neither 0 nor 100, and its doubts are many.
    let unseen = [("PER", &["王华", "李小明", "张赵"][..]), ("LOC", &["北州", "苏滨", "大京"])];
    folder.write("hard.conll", columns(100, 3, &unseen));
    let summary = folder.output("quantize model -o small --dev hard.conll", "");
    let lines: Vec<_> = summary.lines().collect();
    assert!(lines[0].starts_with("before:") && lines[1].starts_with("after:"), "{summary}");
    let [before, after] = [(lines[0], "model"), (lines[1], "small")].map(|(line, model)| {
        let scores = &folder.json(&format!("eval {model} hard.conll --json"), "")[0];
        let f1 = scores["f1"].as_f64().unwrap();
        assert!(0.1 < f1 && f1 < 0.99, "{summary}");
        assert!(line.ends_with(&format!("MB, dev F1 {:.2}", 100.0 * f1)), "{summary}");
        scores["loss"].as_f64().unwrap()
    });
    assert!(before != after && (after / before - 1.0).abs() < 0.02, "{before} and {after}");
    assert!(folder.read("small") == MODEL.quantize().to_bytes());
    assert!(folder.output("info small", "").contains("quantized to int8"));

    let alone = TEXTS.map(|text| folder.output("tag small", text)).concat();
    assert_eq!(folder.output("tag small", &TEXTS.join("\n")), alone);
}

#[test]
fn the_command_destroys_no_file() {
    let folder = Folder::new();
    folder.refuses("quantize model -o model", "", "already uses that file");
    folder.refuses("quantize model -o train.conll", "", "--force");
    folder.refuses("quantize model -o small --dev missing.conll", "", "missing.conll");
    assert!(!folder.has("small"));
    folder.output("quantize model -o train.conll --force", "");
    assert!(Model::load(folder.path("train.conll")).unwrap().is_quantized());
}
