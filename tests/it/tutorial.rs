//! The commands of `docs/tutorial.md` and `docs/annotation.md`, run in order by a shell, on invented sentences.
#![cfg(all(unix, feature = "transformer"))]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use safetensors::Dtype;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::transformer::import::people_and_places;
use crate::transformer::random_folder::RandomModel;

const PAGE: &str =
    concat!(include_str!("../../docs/tutorial.md"), include_str!("../../docs/annotation.md"));
/// The names that `auto` picks and that the page gives. Here each is a folder, which goes before any name.
const TRANSFORMER: &str = "google-bert/bert-base-chinese";
const CLASSIFIER: &str = "dslim/bert-base-NER";
/// Added to each command that trains, to make it quick.
const QUICK: &str = "--set encoder.hidden=12 --set encoder.input_dropout=0.1 \
                     --set training.learning_rate=0.03 --set encoder.ensemble=1 \
                     --set distillation.swaps=0 --set dictionary.recall=0.6 --epochs 5 --threads 1";

const PEOPLE: [&str; 4] = ["王明", "李华", "张小红", "赵"];
const PLACES: [&str; 3] = ["苏州", "北京", "哈尔滨"];
const TIMES: [&str; 4] = ["", "昨天", "今天", "又"];
const VERBS: [&str; 4] = ["去了", "到了", "离开", "喜欢"];
const ENDS: [&str; 4] = ["。", "旅行。", "出差。", "开会。"];

/// The lines of the page's code blocks in one language.
fn lines_in(language: &str) -> Vec<String> {
    let fence = format!("```{language}\n");
    let blocks = PAGE.split(&fence).skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.collect::<String>().replace("\\\n", "").lines().map(String::from).collect()
}

/// Texts, each with its spans as doccano exports them.
fn invent(count: usize, rng: &mut ChaCha8Rng) -> Vec<(String, Value)> {
    let mut sentence = || {
        let choices = [&PEOPLE[..], &TIMES, &VERBS, &PLACES, &ENDS];
        let parts = choices.map(|words| *words.choose(rng).unwrap());
        let [person, time, verb, place, _] = parts.map(|part| part.chars().count());
        let start = person + time + verb;
        (parts.concat(), json!([[0, person, "PER"], [start, start + place, "LOC"]]))
    };
    (0..count).map(|_| sentence()).collect()
}

/// A task that somebody has finished, as Label Studio exports it.
fn annotated(data: &Value, spans: &Value) -> Value {
    let region = |span: &Value| {
        let value = json!({"start": span[0], "end": span[1], "labels": [span[2]]});
        json!({"from_name": "label", "to_name": "text", "type": "labels", "value": value})
    };
    let regions: Value = spans.as_array().unwrap().iter().map(region).collect();
    json!({"data": data, "annotations": [{"result": regions}]})
}

/// A reader's folder, and the right labels of the raw text in it.
struct Reader {
    folder: TempDir,
    truth: BTreeMap<String, Value>,
}

impl Reader {
    fn new() -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        let truth = BTreeMap::from_iter(invent(1000, rng));
        let reader = Self { folder: TempDir::new().unwrap(), truth };
        reader.write("raw.txt", reader.truth.keys().map(|text| format!("{text}\n")).collect());

        let record = |(text, spans)| json!({"text": text, "label": spans}).to_string() + "\n";
        reader.write("notes.jsonl", invent(200, rng).into_iter().map(record).collect());
        reader.write("names.tsv", "王明\tPER\n李华\tPER\n苏州\tLOC\n北京\tLOC\n".into());

        people_and_places().save(&reader.folder.path().join(CLASSIFIER), Dtype::F32, 1);
        RandomModel::new("bert").save(&reader.folder.path().join(TRANSFORMER), Dtype::F32, 1);
        let characters = BTreeSet::from_iter(reader.truth.keys().flat_map(|text| text.chars()));
        let pieces: String = characters.iter().map(|c| format!("{c}\n")).collect();
        reader.write(&format!("{TRANSFORMER}/vocab.txt"), format!("[UNK]\n[CLS]\n[SEP]\n{pieces}"));
        reader
    }

    fn write(&self, name: &str, content: String) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(name)).unwrap()
    }

    /// Standard output and standard error of a command that succeeds.
    fn run(&self, line: &str) -> [String; 2] {
        let binaries = Path::new(env!("CARGO_BIN_EXE_bilstm-crf")).parent().unwrap();
        let output = Command::new("sh")
            .args(["-c", line])
            .current_dir(&self.folder)
            .env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()))
            .env("HF_HUB_OFFLINE", "1")
            .output()
            .unwrap();
        let [out, log] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        // With so few sentences to choose from, the dev set shares some with the training files.
        let warns = |line: &str| line.contains("warning:") && !line.ends_with("are not scored");
        assert!(output.status.success() && !log.lines().any(warns), "{line}\n{log}");
        [out, log]
    }

    /// What happens in the annotation tool.
    fn review(&self, imported: &str, exported: &str, has_guesses: bool) {
        let tasks: Vec<Value> = serde_json::from_slice(&self.read(imported)).unwrap();
        assert_eq!(tasks.len(), 100);
        let review = |task: &Value| {
            assert_eq!(task["predictions"][0]["result"][0].is_object(), has_guesses, "{task}");
            annotated(&task["data"], &self.truth[task["data"]["text"].as_str().unwrap()])
        };
        self.write(exported, Value::from_iter(tasks.iter().map(review)).to_string());
    }
}

#[test]
fn the_tutorial_leads_from_labels_to_a_model_in_use() {
    let reader = Reader::new();
    let mut printed = String::new();
    for command in lines_in("sh") {
        let trains = command.starts_with("bilstm-crf train");
        let [output, log] = if trains || command.starts_with("bilstm-crf cross-validate") {
            reader.run(&format!("{command} {QUICK}"))
        } else {
            reader.run(&command)
        };
        if trains {
            let last = log.lines().last().unwrap();
            assert!(last.starts_with("saved epoch") && last.contains("95% interval"), "{log}");
            let lines = Vec::from_iter(log.lines());
            assert!(lines.windows(2).all(|pair| pair[0] != pair[1]), "{log}");
        }
        match command.rsplit(' ').next() {
            Some(file @ "tasks.json") => reader.review(file, "reviewed.json", true),
            Some(file @ "sample-tasks.json") => reader.review(file, "dev.json", false),
            _ => {}
        }
        printed += &(output + &log);
    }

    // The page's figures are for other data, but each line that it shows starts as a real one does.
    for shown in lines_in("text").iter().filter(|line| *line != "…") {
        let start = shown.split_whitespace().next();
        assert!(printed.lines().any(|line| line.split_whitespace().next() == start), "{shown}");
    }

    // The reviewed sentences were trained on, and the page's last steps give the right entities.
    assert!(printed.contains("train:   300 sentences"), "{printed}");
    let report = String::from_utf8(reader.read("fast.html")).unwrap();
    assert!(report.contains("<h1>fast.model on sentences held out"));
    assert!(printed.contains("[PER]昨天去了[LOC]。\n"), "{printed}");
    assert!(printed.contains(r#""id": 7"#) || printed.contains(r#""id":7"#), "{printed}");
    let tagged = String::from_utf8(reader.read("entities.jsonl")).unwrap();
    assert_eq!(tagged.lines().count(), reader.truth.len());
    for line in tagged.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let span = |entity: &Value| json!([entity["start"], entity["end"], entity["label"]]);
        let spans: Value = record["entities"].as_array().unwrap().iter().map(span).collect();
        assert_eq!(spans, reader.truth[record["text"].as_str().unwrap()], "{line}");
    }
}
