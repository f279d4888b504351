//! `tests/models` has models of each format version, with the output that each gave when it was
//! made. Those files never change.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use approx::assert_abs_diff_eq;
use bilstm_crf::{Model, Tagger};
use safetensors::SafeTensors;
use serde_json::Value;

fn stored_models() -> Vec<PathBuf> {
    let files = fs::read_dir("tests/models").unwrap().map(|entry| entry.unwrap().path());
    let mut models: Vec<_> = files.filter(|path| path.extension().unwrap() == "model").collect();
    if !cfg!(feature = "transformer") {
        models.retain(|path| !path.to_string_lossy().contains("transformer"));
    }
    assert!(models.len() >= 8);
    models
}

fn assert_tags_as_stored(model: Model, path: &Path) {
    let tagger = Tagger::new(model).unwrap();
    let output = fs::read_to_string(path.with_extension("jsonl")).unwrap();
    assert!(output.contains("score"), "{} has no entity to compare", path.display());
    for line in output.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let found = tagger.tag(line["text"].as_str().unwrap()).unwrap().entities;
        let expected = line["entities"].as_array().unwrap();
        assert_eq!(found.len(), expected.len(), "{}: {line}", path.display());
        for (found, expected) in found.iter().zip(expected) {
            assert_eq!(found.chars.start, expected["start"]);
            assert_eq!(found.chars.end, expected["end"]);
            assert_eq!(found.label, expected["label"]);
            assert_abs_diff_eq!(found.score, expected["score"].as_f64().unwrap(), epsilon = 1e-4);
        }
    }
}

fn format_version(path: &Path) -> u32 {
    let (_, header) = SafeTensors::read_metadata(&fs::read(path).unwrap()).unwrap();
    header.metadata().as_ref().unwrap()["format_version"].parse().unwrap()
}

#[test]
fn each_format_version_has_stored_models() {
    let versions = BTreeSet::from_iter(stored_models().iter().map(|path| format_version(path)));
    assert_eq!(versions, BTreeSet::from_iter(1..=Model::FORMAT_VERSION));
}

#[test]
fn the_stored_models_of_version_2_have_what_it_adds() {
    let outlines = [
        ("v2-words", "quantized to int8"),
        ("v2-characters", "layer norm, residual BiLSTM of 4, layer norm"),
    ];
    for (name, expected) in outlines {
        let model = Model::load(format!("tests/models/{name}.model")).unwrap();
        assert!(model.to_string().contains(expected), "{model}");
    }
}

#[test]
fn each_stored_model_loads_and_tags_as_it_did() {
    for path in stored_models() {
        assert_tags_as_stored(Model::load(&path).unwrap(), &path);
    }
}

#[test]
fn each_stored_model_tags_as_it_did_when_saved_again() {
    for path in stored_models() {
        let bytes = Model::load(&path).unwrap().to_bytes();
        assert_tags_as_stored(Model::from_bytes(&bytes).unwrap(), &path);
    }
}
