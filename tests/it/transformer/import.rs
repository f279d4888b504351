//! A Hugging Face token classifier as a model. Python's tests compare it with `transformers`.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use bilstm_crf::{Config, ImportOptions, Model, Scheme, Tagger, Trainer};
use ndarray::{Array1, Array2, Axis};
use safetensors::Dtype;
use serde_json::json;
use tempfile::TempDir;

use super::random_folder::{RandomModel, SIZE, word_pieces};
use super::{CORPUS, entities};
use crate::support::fit;

/// A classifier whose layers pass the embeddings on, and that gives each of `words` its label.
/// Other words are `O`, or with numbers for names the first label.
pub fn classifier(labels: &[&str], words: &[(&str, &str)]) -> RandomModel {
    let mut model = RandomModel::new("bert");
    for (name, tensor) in &mut model.tensors {
        tensor.fill(if name.ends_with("LayerNorm.weight") { 1.0 } else { 0.0 });
    }
    let table = model.tensors.get_mut("embeddings.word_embeddings.weight").unwrap();
    for (piece, mut row) in word_pieces().iter().zip(table.axis_iter_mut(Axis(0))) {
        let label = words.iter().find(|(word, _)| word == piece).map_or("O", |(_, label)| label);
        row[[labels.iter().position(|name| *name == label).unwrap_or(0)]] = 1.0;
    }
    let weight = Array2::from_shape_fn((labels.len(), SIZE), |(i, j)| f32::from(i == j));
    model.tensors.insert("classifier.weight".into(), weight.into_dyn());
    model.tensors.insert("classifier.bias".into(), Array1::zeros(labels.len()).into_dyn());
    model.config["architectures"] = json!(["BertForTokenClassification"]);
    model.config["id2label"] =
        labels.iter().enumerate().map(|(i, &name)| (i.to_string(), name)).collect();
    model
}

const LABELS: [&str; 5] = ["B-PER", "I-PER", "O", "B-LOC", "I-LOC"];

pub fn people_and_places() -> RandomModel {
    classifier(&LABELS, &[("ada", "B-PER"), ("tea", "I-PER"), ("oslo", "B-LOC")])
}

fn import(model: &RandomModel, options: &ImportOptions) -> bilstm_crf::Result<Model> {
    let folder = TempDir::new().unwrap();
    model.save(folder.path(), Dtype::F32, 1);
    Model::import_with(folder.path().to_str().unwrap(), options, |_| ControlFlow::Continue(()))
}

#[test]
fn an_imported_model_is_an_ordinary_one_that_keeps_to_its_scheme() {
    let model = import(&people_and_places(), &ImportOptions::default()).unwrap();
    let model = Model::from_bytes(&model.to_bytes()).unwrap();
    assert_eq!(model.types(), ["PER", "LOC"]);
    for model in [model.quantize(), model.clone()] {
        let tagger = Tagger::new(model).unwrap();
        assert_eq!(entities(&tagger, "ada tea left oslo ."), ["ada tea PER", "oslo LOC"]);
        let tagged = tagger.tag("left in the tea .").unwrap();
        assert!(tagged.entities.iter().all(|entity| entity.text != "tea" || entity.score < 0.5));
    }

    let further = fit(&Trainer::new(Config::default()).init(model), &CORPUS, None);
    let found = entities(&Tagger::new(further).unwrap(), "ada left oslo .");
    assert_eq!(found, ["ada PER", "oslo LOC"]);
}

#[test]
fn a_model_that_begins_its_spans_with_inside_is_read_as_iob1() {
    let mut model = classifier(&LABELS, &[("ada", "I-PER"), ("oslo", "I-LOC")]);
    let bias = Array1::from(vec![-5.0, 0.0, 0.0, -5.0, 0.0]);
    model.tensors.insert("classifier.bias".into(), bias.into_dyn());
    let mut options = ImportOptions::default();
    let found = |options: &ImportOptions| {
        entities(&Tagger::new(import(&model, options).unwrap()).unwrap(), "ada left oslo .")
    };
    assert_eq!(found(&options), ["ada PER", "oslo LOC"]);
    options.scheme = Some(Scheme::Bio);
    assert_eq!(found(&options), [""; 0]);
}

#[test]
fn a_chinese_vocabulary_is_read_by_character() {
    let folder = TempDir::new().unwrap();
    classifier(&LABELS, &[("北", "B-LOC"), ("京", "I-LOC")]).save(folder.path(), Dtype::F32, 1);
    let mut characters = '丁'..;
    let pieces = word_pieces().into_iter().map(|piece| {
        match piece.starts_with(|c: char| c.is_ascii_lowercase()) {
            true => characters.next().unwrap().into(),
            false => piece,
        }
    });
    fs::write(folder.path().join("vocab.txt"), Vec::from_iter(pieces).join("\n")).unwrap();
    let model = Model::import(folder.path().to_str().unwrap()).unwrap();
    assert_eq!(model.config().get("text.tokenizer").unwrap().trim_matches('"'), "char");
    assert_eq!(entities(&Tagger::new(model).unwrap(), "上北京。"), ["北京 LOC"]);
}

#[test]
fn what_is_no_token_classifier_is_refused() {
    let refusal = |change: fn(&mut RandomModel)| {
        let mut model = people_and_places();
        change(&mut model);
        import(&model, &ImportOptions::default()).unwrap_err().to_string()
    };
    type Change = fn(&mut RandomModel);
    let cases: [(Change, &str); 4] = [
        (
            |m| m.config["architectures"] = json!(["BertForSequenceClassification"]),
            "it is a \"BertForS",
        ),
        (|m| _ = m.tensors.remove("classifier.bias"), "no linear layer named `classifier`"),
        (|m| m.config["id2label"]["9"] = "B-X".into(), "does not name the outputs 0 to 4"),
        (|m| m.tensors.get_mut("classifier.bias").unwrap().fill(f32::NAN), "not finite"),
    ];
    for (change, expected) in cases {
        assert!(refusal(change).contains(expected), "{expected}");
    }
}

#[test]
fn the_command_names_outputs_and_other_commands_point_to_it() {
    let root = TempDir::new().unwrap();
    let run = |line: &str| {
        let mut command = cargo_bin_cmd!("bilstm-crf");
        command.args(line.split(' ')).current_dir(&root).env("HF_HUB_OFFLINE", "1");
        let output = command.write_stdin("ada left oslo .").output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let refused = |line: &str, expected: &str| {
        let (succeeded, text) = run(line);
        assert!(!succeeded && text.contains(expected), "{line}: {text}");
    };
    let mut model = people_and_places();
    model.config["id2label"].take();
    model.save(&root.path().join("ner"), Dtype::F32, 1);
    fs::write(root.path().join("train.conll"), super::columns(1)).unwrap();

    refused("tag ner", "bilstm-crf import");
    refused("tag ner/model.safetensors", "bilstm-crf import");
    refused("train train.conll --teacher ner --unlabelled train.conll -o m", "bilstm-crf import");
    refused("import ner -o m", "--tag-names");
    refused("import ner -o m --tag-names O,B-A", "it has 5 outputs");
    refused("import ner -o ner/config.json --force", "already uses that file");
    refused("import ner -o train.conll", "--force");
    assert!(!Path::exists(&root.path().join("m")));

    assert!(run("import ner -o m --tag-names B-WHO,I-WHO,O,B-WHERE,I-WHERE").0);
    let (_, tagged) = run("tag m --to jsonl");
    assert!(tagged.contains("\"WHO\"") && tagged.contains("\"WHERE\""), "{tagged}");
}
