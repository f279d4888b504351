//! `check`, `convert`, `rank` and `score`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::assert_has;
use crate::folder::Folder;

#[test]
fn check_fits_a_screen_unless_asked_for_all() {
    let folder = Folder::new();
    let file: String = (0..90)
        .map(|i| format!("to O\nKiel B-T{i}\nor O\nUlm I-T{i}\nor O\nJena B-T{i}\n\n"))
        .collect();
    folder.write("a", &file);
    for (files, finding) in [
        (1, "a:4: I-T0 follows O"),
        (3, "illegal tag sequences: 90"),
        (8, "pairs of files that share sentences: 28"),
        (32, "illegal tag sequences: 2880"),
    ] {
        let brief = folder.output(&format!("check{}", " a".repeat(files)), "");
        assert!(brief.lines().count() <= 40, "{brief}");
        assert_has(&brief, &[finding, "--all"]);
    }
    assert_has(&folder.output("check a --all", ""), &["3  T89", "a:627: I-T89 follows O"]);
}

#[test]
fn check_shows_the_layout_and_entities_in_their_context() {
    let file = r#"{"body": "On Monday Ines Roth sailed to Kiel", "marks": [{"start": 10, "end": 18, "type": "PER", "text": "Ines Roth"}, {"start": 30, "end": 33, "type": "LOC"}]}"#;
    let layout = r#"JSON records, with the text in "body" and spans in "marks"; offsets count code-points, with the end included"#;
    let shown = Folder::new().output("check -", file);
    assert_has(&shown, &[layout, "PER: Monday [Ines Roth] sailed\n", "LOC: iled to [Kiel]\n"]);
}

#[test]
fn check_counts_repeats_within_a_file_and_between_files() {
    let folder = Folder::new();
    folder.write("a", "to O\nKiel B-LOC\n\nUlm B-LOC\n\nTo O\nKiel B-LOC\n\nto O\nKiel O\n");
    folder.write("b.jsonl", r#"{"text": "Ulm. It rains.", "label": []}"#);
    let shared = "sentences of b.jsonl that a has too: 1";
    assert_has(&folder.output("check a b.jsonl", ""), &["repeats of an earlier one: 2", shared]);
    assert_has(&folder.output("check a --all", ""), &["a:6 is line 1", "a:9 is line 1"]);
}

#[test]
fn check_compares_a_sentence_with_only_the_first_files_that_have_it() {
    let folder = Folder::new();
    folder.write("a", "Kiel B-LOC\n");
    let pairs = (0..8).sum::<usize>() + 8 * (300 - 8);
    let brief = folder.output(&format!("check{}", " a".repeat(300)), "");
    assert_has(&brief, &[&format!("pairs of files that share sentences: {pairs}\n")]);
}

#[test]
fn check_tells_a_slip_from_another_short_name() {
    let file = |rare: &str| "a B-DNA\n\n".repeat(50) + &format!("b B-{rare}\n");
    let folder = Folder::new();
    assert_has(&folder.output("check -", &file("RNA")), &["labels that look alike: 0"]);
    assert_has(&folder.output("check -", &file("DAN")), &["labels that look alike: 1"]);
}

#[test]
fn check_says_how_training_will_cut_the_text() {
    let folder = Folder::new();
    let words = "顾远 B-PER\n喜欢 O\n苏州 B-LOC\n";
    assert_has(&folder.output("check -", words), &["training will be by character"]);
    assert_has(&folder.output("check - --tokenizer word", words), &["by word", "raw text:"]);
    assert_has(&folder.output("check -", "to O\nKiel B-LOC\n"), &["training will be by word"]);
    let characters = folder.output("convert --to conll --tokenizer char", "顾远 B-PER\n在 O\n");
    assert_eq!(characters, "顾\tB-PER\n远\tI-PER\n在\tO\n\n");
}

#[test]
fn no_entity_at_all_is_said_by_check_and_eval() {
    let folder = Folder::new();
    for command in ["check -", "eval model -"] {
        let [_, warnings] = folder.run(command, "和 O\n", 0);
        assert_has(&warnings, &["no entity at all"]);
    }
}

#[test]
fn the_reading_flags_reach_the_reader() {
    let flags = "--token-column 3 --tag-column 1 --tag-names O,B-TOWN --rename TOWN=LOC --skip-bad";
    let converted = Folder::new()
        .output(&format!("convert --to conll {flags}"), "1 x Kiel\n0 y wins\n\n9 z Ulm\n");
    assert_eq!(converted, "Kiel\tB-LOC\nwins\tO\n\n");
}

#[test]
fn vectors_with_spaced_keys_train_a_new_model_but_not_an_old_one() {
    let folder = Folder::new();
    folder.write("v.txt", "web 2.0 0.5 0.1\n王 0.1 0.2\n苏 0.3 0.4\n");
    let train = "train train.conll --epochs 1 --vectors v.txt -o new";
    folder.refuses(&format!("{train} --init model"), "", "keeps its own token embeddings");
    folder.output(&format!("{train} --set encoder.hidden=4"), "");
    assert!(folder.has("new"));
}

#[test]
fn whole_records_keep_their_text_and_fields() {
    let folder = Folder::new();
    let id = r#""id":123456789012345678901234567890"#;
    let record = format!(
        r#"{{{id},"meta":{{"by":"web"}},"text":" It rains. In Kiel2. ","label":[[14,18,"LOC"]]}}"#
    );
    let convert = |to: &str, input: &str| {
        folder.output(&format!("convert --from jsonl --to {to} --whole-records"), input)
    };
    for format in ["jsonl", "doccano", "label-studio"] {
        assert_eq!(convert("doccano", &convert(format, &record)).trim_end(), record, "{format}");
    }
}

#[test]
fn each_sentence_keeps_the_id_and_fields_of_its_record() {
    let folder = Folder::new();
    let record = r#"{"id": 7, "by": {"site": "web"}, "text": "It rains. We wait in Kiel.", "label": [[21, 25, "LOC"]], "pinned": [[0, 2, "X"]]}"#;
    for format in ["jsonl", "doccano", "label-studio"] {
        let converted = folder.output(&format!("convert --to {format}"), record);
        let sentences = folder.json("convert --to jsonl", &converted);
        let ids = Vec::from_iter(sentences.iter().map(|s| (&s["id"], &s["by"]["site"])));
        assert_eq!(ids, [(&json!(7), &json!("web")); 2], "{format}");
        // Offsets into the whole text would be false of a sentence.
        assert!(!converted.contains("pinned"), "{converted}");
    }
    for (flags, file) in [
        ("--from csv", "id,text,labels\nr1,to Kiel,O B-LOC\n"),
        ("--tokenizer char", r#"{"id": "r1", "tokens": ["苏州"], "tags": ["B-LOC"]}"#),
    ] {
        assert_eq!(folder.json(&format!("convert --to jsonl {flags}"), file)[0]["id"], "r1");
    }
}

#[test]
fn predictions_go_to_label_studio_and_do_not_come_back_as_gold() {
    let folder = Folder::new();
    let tagged = folder.output(
        "tag model --from jsonl",
        r#"{"id": 7, "text": "王明去了苏州。李华喜欢。", "label": []}"#,
    );
    let entities = serde_json::from_str::<Value>(&tagged).unwrap()["entities"].clone();
    let command = "convert --to label-studio";
    let written = folder.output(&format!("{command} --whole-records"), &tagged);
    let task = &serde_json::from_str::<Value>(&written).unwrap()[0];
    let region = &task["predictions"][0]["result"][2];
    assert_eq!(task["data"]["id"], 7);
    assert_eq!(region["value"], json!({"start": 7, "end": 9, "text": "李华", "labels": ["PER"]}));
    assert_eq!(region["score"], entities[2]["score"]);
    assert!(task.get("annotations").is_none() && task["predictions"][0]["score"].is_f64());
    folder.refuses("check - --from label-studio", &written, "nobody has annotated");

    let by_sentence: Value = serde_json::from_str(&folder.output(command, &tagged)).unwrap();
    assert_eq!(by_sentence[1]["predictions"][0]["score"], entities[2]["score"]);
    folder.refuses("convert test.conll --to conll --as-predictions", "", "only label-studio");

    let guesses = tagged.replace("\"label\":[],", "");
    let as_lines = folder.output("convert --to jsonl", &guesses);
    assert!(as_lines.contains("\"score\"") && !as_lines.contains("\"tags\""), "{as_lines}");
    assert_has(&folder.run("convert --to conll", &guesses, 0)[1], &["cannot tell from gold"]);

    // Nor does a text with no guess, or with no labels at all, or one beside people's labels.
    let ranked = folder.output("rank model test.conll --by loss --top 2", "");
    for file in [r#"{"text": "和", "entities": []}"#, r#"{"text": "和"}"#, &ranked] {
        let tasks = folder.output(command, file);
        assert!(tasks.contains("\"predictions\"") && !tasks.contains("\"annotations\""), "{tasks}");
    }
    let gold = r#"{"text": "to Kiel", "entities": [[3, 7, "LOC"]]}"#;
    assert_has(&folder.output(command, gold), &["\"annotations\""]);
    assert_has(
        &folder.run("check -", &tagged.replace("\"label\":[],", ""), 0)[1],
        &["a tagger's guesses"],
    );
}

#[test]
fn rank_reads_records_by_their_extension_and_keeps_their_fields() {
    let folder = Folder::new();
    let record = r#"{"id": "r1", "text": "王明去了苏州。", "label": [[0, 2, "LOC"]]}"#;
    folder.write("next.jsonl", record);
    for measure in ["entropy", "loss"] {
        let row = &folder.json(&format!("rank model next.jsonl --by {measure}"), "")[0];
        assert_eq!(row["id"], "r1");
        assert_eq!(row["text"], "王明去了苏州。");
        assert!(row[measure].is_number());
    }
    folder.write("next.json", format!("[{record}]"));
    assert_eq!(folder.json("rank model next.json --by entropy", "")[0]["id"], "r1");

    // The guesses of a record that is still to be labelled go on to an annotation tool.
    folder.write("open.jsonl", r#"{"id": "r2", "line": 9, "text": "去了苏州。", "label": []}"#);
    let ranked = folder.output("rank model open.jsonl --by entropy", "");
    assert!(ranked.starts_with(r#"{"id":"r2","line":1,"entropy":"#), "{ranked}");
    let task = &folder.json("convert --from jsonl --to doccano --whole-records", &ranked)[0];
    assert_eq!((&task["id"], &task["label"]), (&json!("r2"), &json!([[2, 4, "LOC"]])));

    folder.write("next.notes", record);
    assert_eq!(folder.json("rank model next.notes --by entropy", "")[0]["text"], record);
}

#[test]
fn score_never_takes_the_gold_for_the_predictions() {
    let folder = Folder::new();
    let counts = |arguments: &str| {
        let scores = &folder.json(&format!("score {arguments} --json"), "")[0];
        ["gold", "predicted", "correct"].map(|name| scores[name].as_u64().unwrap())
    };
    folder.write("gold.tsv", "1\tFC\tB-ORG\tO\n2\tKiel\tI-ORG\tB-LOC\n3\twins\tO\tO\n");
    folder
        .write("both.tsv", "1\tFC\tB-ORG\tO\tO\n2\tKiel\tI-ORG\tB-LOC\tB-LOC\n3\twins\tO\tO\tO\n");
    assert_eq!(counts("gold.tsv both.tsv"), [2, 1, 1]);
    assert_eq!(counts("gold.tsv both.tsv --tag-column 3"), [1, 1, 0]);
    assert_eq!(counts("gold.tsv both.tsv --tag-column 4"), [1, 1, 1]);
    assert_eq!(counts("both.tsv --tag-column 3"), [1, 1, 0]);
    assert_eq!(counts("both.tsv"), [2, 1, 1]);
    folder.refuses("score both.tsv --tag-column 5", "", "holds the predictions");

    folder.write("both.csv", "sentence,token,tag,pred\n1,FC,O,B-ORG\n1,Kiel,B-LOC,B-LOC\n");
    assert_eq!(counts("both.csv both.csv"), [1, 2, 1]);

    for record in [
        r#"{"tokens": ["FC", "Kiel"], "tags": ["O", "B-LOC"], "predictions": ["B-ORG", "B-LOC"]}"#,
        r#"{"text": "FC Kiel", "label": [[3, 7, "LOC"]], "prediction": [[0, 2, "ORG"], [3, 7, "LOC"]]}"#,
    ] {
        folder.write("both.jsonl", record);
        assert_eq!(counts("both.jsonl both.jsonl"), [1, 2, 1]);
    }

    // A tagger that has found nothing, and has passed the record's labels through.
    folder.write(
        "none.jsonl",
        r#"{"text": "FC Kiel wins", "label": [[0, 7, "ORG"]], "entities": []}"#,
    );
    assert_eq!(counts("gold.tsv none.jsonl --tag-column 3"), [1, 0, 0]);
}

#[test]
fn score_takes_two_files_however_each_cuts_the_text() {
    let folder = Folder::new();
    folder.write(
        "gold.conll",
        "Ines B-PER\nsails O\n\nKiel-based B-LOC\nship O\n\nin O\nUlm B-LOC\n",
    );
    let counts = |predicted: &str| {
        let scores = &folder.json(&format!("score gold.conll {predicted} --json"), "")[0];
        ["gold", "predicted", "correct"].map(|name| scores[name].as_u64().unwrap())
    };
    folder.write("same.conll", "Ines S-PER\nsails O\n\nKiel-based O\nship O\n\nin O\nUlm S-ORG\n");
    assert_eq!(counts("same.conll"), [3, 2, 1]);
    // One span ends within a token, and one crosses the end of a sentence.
    let spans = r#"[[0, 4, "PER"], [11, 15, "LOC"], [22, 29, "X"], [30, 33, "LOC"]]"#;
    folder.write(
        "cut.jsonl",
        format!(r#"{{"text": "Ines sails Kiel-based ship in Ulm", "entities": {spans}}}"#),
    );
    assert_eq!(counts("cut.jsonl"), [3, 4, 2]);
    folder.write("other.conll", "Ines B-PER\nsails O\n\nBonn B-LOC\n");
    folder.refuses(
        "score gold.conll other.conll",
        "",
        "other.conll:4: its text differs from that of gold.conll:4",
    );
}

#[test]
fn included_ends_hold_in_every_command() {
    let folder = Folder::new();
    folder
        .write("a.jsonl", r#"{"text": "Ines in Kiel", "label": [[0, 3, "PER"], [8, 11, "LOC"]]}"#);
    assert_eq!(folder.json("score a.jsonl a.jsonl --json", "")[0]["correct"], 2);
    let whole = &folder.json("convert a.jsonl --to jsonl --whole-records", "")[0];
    assert_eq!([&whole["entities"][0]["text"], &whole["entities"][1]["text"]], ["Ines", "Kiel"]);
    let chinese = r#"{"text": "顾远去了苏州。", "label": [[0, 1, "PER"], [4, 5, "LOC"]]}"#;
    assert_has(&folder.output("check - --ends included", chinese), &["[顾远]", "[苏州]"]);
}

#[test]
fn guesses_that_come_back_from_doccano_untouched_are_left_out() {
    let folder = Folder::new();
    let texts = String::from_iter(
        (0..40).map(|i| format!("{{\"id\": {i}, \"text\": \"王明去了苏州。\"}}\n")),
    );
    folder.write("tagged.jsonl", folder.output("tag model --from jsonl", &texts));
    let mut records = folder.json("convert tagged.jsonl --to doccano", "");
    let export = |records: &[Value]| {
        folder.write(
            "export.jsonl",
            String::from_iter(records.iter().map(|record| format!("{record}\n"))),
        );
    };
    export(&records);
    folder.refuses("check export.jsonl", "", "nobody has reviewed them\ngive --keep-untouched");

    // A person has mended every other one of the first twenty.
    for record in records[..20].iter_mut().skip(1).step_by(2) {
        record["label"] = json!([[0, 2, "PER"]]);
    }
    export(&records);
    let [kept, warning] = folder.run("convert export.jsonl --to jsonl", "", 0);
    assert_eq!(kept.lines().count(), 20);
    assert_has(&warning, &["export.jsonl:21: 20 records in a row", "--keep-untouched"]);
    assert_eq!(folder.json("convert export.jsonl --to jsonl --keep-untouched", "").len(), 40);
    assert_eq!(folder.json("eval model export.jsonl --json", "")[0]["gold"], 30);
    let scores = &folder.json("score export.jsonl tagged.jsonl --json", "")[0];
    assert_eq!([&scores["gold"], &scores["predicted"]], [30, 40]);
}

#[test]
fn a_short_first_sentence_does_not_settle_the_columns_of_a_stream() {
    let folder = Folder::new();
    let mut command = folder.command("tag model --from conll --to jsonl");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut answers = BufReader::new(output).lines();
    let mut answer = |sentence: &str| {
        input.write_all(sentence.as_bytes()).unwrap();
        answers.next().unwrap().unwrap()
    };
    answer("1 和 O\n\n");
    assert_has(&answer("1 王 B-PER\n2 明 I-PER\n3 和 O\n\n"), &["\"王明和\""]);
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_random_sample_is_seeded_and_needs_no_model() {
    let folder = Folder::new();
    let text: String = (0..200).map(|i| format!("王明去了苏州{i}\n\n")).collect();
    folder.write("raw.txt", text);
    let draw = |arguments: &str| folder.json(&format!("rank {arguments} --by random"), "");
    let lines = |rows: &[serde_json::Value]| {
        Vec::from_iter(rows.iter().map(|row| row["line"].as_u64().unwrap()))
    };
    let mut all = lines(&draw("raw.txt"));
    let (plain, guessed) = (draw("raw.txt --top 20"), draw("model raw.txt --top 20"));
    assert_eq!((&*lines(&plain), &*lines(&guessed)), (&all[..20], &all[..20]));
    assert_ne!(lines(&draw("raw.txt --top 20 --seed 2")), all[..20]);
    assert!(plain[0].get("entities").is_none() && guessed[0]["entities"][0]["text"] == "王明");
    assert!((5..=15).contains(&all[..20].iter().filter(|&&line| line > 200).count()));
    all.sort_unstable();
    assert!(all.into_iter().eq((1..400).step_by(2)));
    folder.refuses("rank raw.txt --by entropy", "", "give a model");
    let tasks = folder.output("convert - --to label-studio", &format!("{}\n", plain[0]));
    assert_has(&tasks, &["\"predictions\""]);
}
