//! `tests/models` has a model of each format version, with the output that it gave when it was made.
//! Those files never change.

use std::fs;
use std::path::Path;

use approx::assert_abs_diff_eq;
use bilstm_crf::{Model, Tagger};
use serde_json::Value;

#[test]
fn each_format_version_loads_and_tags_as_it_did() {
    for version in 1..=Model::FORMAT_VERSION {
        for kind in ["characters", "words"] {
            let path = Path::new("tests/models").join(format!("v{version}-{kind}"));
            let tagger = Tagger::load(path.with_extension("model")).unwrap();
            for line in fs::read_to_string(path.with_extension("jsonl")).unwrap().lines() {
                let line: Value = serde_json::from_str(line).unwrap();
                let found = tagger.tag(line["text"].as_str().unwrap()).unwrap().entities;
                let expected = line["entities"].as_array().unwrap();
                assert_eq!(found.len(), expected.len(), "{line}");
                for (found, expected) in found.iter().zip(expected) {
                    assert_eq!(found.chars.start, expected["start"]);
                    assert_eq!(found.chars.end, expected["end"]);
                    assert_eq!(found.label, expected["label"]);
                    let score = expected["score"].as_f64().unwrap();
                    assert_abs_diff_eq!(found.score, score, epsilon = 1e-4);
                }
            }
        }
    }
}
