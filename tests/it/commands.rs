//! The binary, run in a folder of its own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::folder::Folder;
use crate::support::*;

#[test]
fn train_eval_tag_and_train_again_from_info() {
    let folder = Folder::new();
    let [output, log] = folder.run("train train.conll --config small.toml -o new", "", 0);
    assert!(output.is_empty() && log.contains("held out") && log.contains("epoch  6"), "{log}");
    let last = log.lines().last().unwrap();
    assert!(last.starts_with("saved epoch 6 as new: F1 100.00 (95% interval"), "{last}");
    assert!(!folder.has("new.checkpoint"));

    let scores = &folder.json("eval new test.conll --json", "")[0];
    assert!(["precision", "recall", "f1", "accuracy"].iter().all(|rate| scores[rate] == 1.0));
    assert!(
        scores["types"]["PER"]["f1"] == 1.0 && scores["calibration_error"].as_f64().unwrap() < 0.05
    );

    let mut lines = folder.json("tag new", "\u{feff}王明去了苏州。\r\n\n");
    assert!(lines[0]["entities"][1]["score"].take().as_f64().unwrap() > 0.9);
    let place = json!({"start": 4, "end": 6, "label": "LOC", "text": "苏州", "score": null});
    assert_eq!((&lines[0]["text"], &lines[0]["entities"][1]), (&json!("王明去了苏州。"), &place));
    assert_eq!(lines[1..], [json!({"text": "", "entities": []})]);

    folder.write("printed.toml", folder.output("info new", ""));
    folder.output("train train.conll --config printed.toml -o again --threads 5", "");
    assert!(folder.read("again") == folder.read("new"));
}

#[test]
fn several_training_files_give_the_model_of_one() {
    let folder = Folder::new();
    folder.write("both.conll", [folder.read("train.conll"), folder.read("test.conll")].concat());
    folder.output("train train.conll test.conll --config small.toml --epochs 1 -o two", "");
    folder.output("train both.conll --config small.toml --epochs 1 -o one", "");
    assert!(folder.read("two") == folder.read("one"));
}

#[test]
fn a_doccano_export_goes_to_a_model_a_report_and_tagged_text() {
    let folder = Folder::new();
    let records = |day: char| {
        let spans = json!([[1, 8, "药"], [9, 14, "<b>"]]);
        let first = json!({"id": 1, "text": format!("服Aspirin 100mg，{day}"), "label": spans});
        let second =
            json!({"id": 2, "text": format!("每日 100mg 即可{day}"), "label": [[3, 9, "<b>"]]});
        format!("{first}\n{second}\n")
    };
    folder.write("export.jsonl", String::from_iter(('一'..).take(60).map(records)));
    folder.output("train export.jsonl --config small.toml -o new --report page.html", "");
    let dose = &folder.json("tag new", "服Aspirin 100mg")[0]["entities"][1];
    assert_eq!(
        [&dose["start"], &dose["end"], &dose["text"]],
        [&json!(9), &json!(14), &json!("100mg")]
    );
    assert_eq!(folder.json("eval new export.jsonl --json", "")[0]["f1"], 1.0);

    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.matches("<svg").count() == 3 && page.contains("药") && !page.contains("<b>"));
}

#[test]
fn users_text_stays_text_on_a_page_and_on_a_terminal() {
    let (folder, line) = (Folder::new(), "<script>\u{1b}[2J\u{9b}。王明去了苏州。");
    for style in ["html", "text", "jsonl"] {
        let output = folder.output(&format!("tag model --to {style}"), line);
        assert!(output.contains("苏州") && !output.contains(['\u{1b}', '\u{9b}']), "{output}");
        assert!(
            style != "html" || output.contains("data-label=\"LOC\"") && !output.contains("<script")
        );
    }
    folder.write("odd.conll", "<img>\tB-<i>\n王\tO\n");
    folder.output("eval model odd.conll --report page.html", "");
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.contains("img") && !page.contains("<img") && !page.contains("<i>"));
}

#[test]
fn tag_keeps_columns_and_fields() {
    let folder = Folder::new();
    let tagged = folder.output(
        "tag model --from conll --to conll",
        "-DOCSTART- x O\n\n王 n B-PER\n明 n O\n和 c O",
    );
    assert_eq!(tagged, "-DOCSTART- x O O\n\n王 n B-PER B-PER\n明 n O I-PER\n和 c O O\n\n");
    let scores = &folder.json("score --json", &tagged)[0];
    assert_eq!((&scores["f1"], &scores["accuracy"]), (&json!(0.0), &json!(2.0 / 3.0)));

    let record =
        r#"{"id":123456789012345678901234567890,"text":"赵和大学","pinned":[[2,4,"LOC"]]}"#;
    let answer = folder.output("tag model --from jsonl --nbest 2 --marginals", record);
    assert!(answer.starts_with(record.trim_end_matches('}')), "{answer}");
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_eq!(answer["nbest"][0]["entities"], answer["entities"]);
    assert!(answer["entities"][1]["text"] == "大学" && answer["marginals"][2]["tags"]["O"] == 0.0);

    folder.write("names.tsv", "大学\tPER\n");
    let wrapped = folder.output(
        "tag model --from paragraphs --to text --dictionary names.tsv",
        "王\n明去了大\n学\n\n赵和",
    );
    assert_eq!(wrapped, "[王明 PER]去了[大学 PER]\n[赵 PER]和\n");
}

#[test]
fn tag_answers_each_line_at_once_and_ends_quietly_when_nobody_listens() {
    let folder = Folder::new();
    let mut command = folder.command("tag model");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut answers = BufReader::new(output).lines();
    for line in ["a", "王明去了苏州。"] {
        writeln!(input, "{line}").unwrap();
        assert!(answers.next().unwrap().unwrap().contains(line));
    }
    drop(answers);
    thread::spawn(move || while writeln!(input, "赵").is_ok() {});
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty());
}

#[test]
fn rank_puts_the_doubtful_first() {
    let folder = Folder::new();
    let rows = folder.json(
        "rank model - --by entropy --top 2",
        "王明去了苏州。\n\n明苏京张。\n赵和李华喜欢。\n",
    );
    assert!(
        rows.len() == 2
            && rows[0]["line"] == 3
            && rows[0]["entropy"].as_f64() > rows[1]["entropy"].as_f64()
    );
    let rows = folder.json("rank model - --by loss", "赵 B-PER\n和 O\n\n赵 B-LOC\n和 O\n");
    assert!(
        rows[0]["line"] == 4
            && rows[0]["gold"][0]["label"] == "LOC"
            && rows[0]["entities"][0]["label"] == "PER"
    );
}

#[test]
fn check_takes_labels_a_letter_apart_for_a_typo_only_if_one_is_rare() {
    let folder = Folder::new();
    let common = "big B-ADJP\nvery B-ADVP\n\n".repeat(30);
    folder.write("common.conll", &common);
    folder.write("typo.conll", common + "red B-ADJO\n");
    assert!(folder.output("check common.conll", "").contains("labels that look alike: 0"));
    assert!(folder.output("check typo.conll", "").contains("\"ADJO\" (1) and \"ADJP\" (30)"));
}

#[test]
fn check_lists_what_looks_wrong_and_convert_changes_the_scheme() {
    let folder = Folder::new();
    folder.write("a.conll", "赵 B-PER\n和 O\n李 B-PER\n\n去 O\n京 I-LOC\n\n赵 B-PERSON\n");
    folder.write("b.conll", "去 O\n京 B-LOC\n");
    let findings = folder.output("check a.conll b.conll", "");
    for finding in [
        "sentences: 3",
        "a.conll:6: I-LOC follows O",
        "\"PER\" (2) and \"PERSON\" (1)",
        "b.conll:1 is a.conll:5",
    ] {
        assert!(findings.contains(finding), "{finding} is not in {findings}");
    }
    assert_eq!(
        folder.output("convert b.conll --to conll --scheme bioes", ""),
        "去\tO\n京\tS-LOC\n\n"
    );
}

#[test]
fn bad_input_gets_one_message() {
    let folder = Folder::new();
    folder.write("gbk.conll", b"a O\n\xb1\xb1 B-LOC\n");
    folder.refuses(
        "train gbk.conll -o new",
        "",
        "gbk.conll:2: the text is not valid UTF-8; name its encoding",
    );
    folder.refuses("train missing.conll -o no/such/folder", "", "cannot write no/such/folder");
    folder.refuses("train train.conll -o train.conll", "", "already uses that file");
    folder.refuses(
        "train train.conll -o new --set encoder.hiden=1",
        "",
        "the nearest is encoder.hidden",
    );
    folder.refuses("train train.conll -o new --preset frozen-gru", "", "--vectors");
    folder.refuses("info train.conll", "", "train.conll: it is not a bilstm-crf model");
    folder.refuses(
        "tag model --from jsonl",
        "{\"text\": \"赵\"}\n{",
        "standard input:2: this is not a JSON object",
    );
    folder.refuses("tag model --min-score 2", "", "from 0 to 1");

    let mut without_gpu = folder.command("tag model --device cuda");
    let ended = without_gpu.env("CUDA_VISIBLE_DEVICES", "").stdin(Stdio::null()).output().unwrap();
    assert!(
        ended.status.code() == Some(1)
            && String::from_utf8_lossy(&ended.stderr).contains("NVIDIA driver")
    );
}

#[test]
fn each_command_has_examples_and_completions() {
    let folder = Folder::new();
    let script = folder.output("completions bash", "");
    let help = folder.output("--help", "");
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap().lines();
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands = Vec::from_iter(commands.filter(|name| !["", "help"].contains(name)));
    assert!(commands.contains(&"quantize") && commands.len() > 10, "{commands:?}");
    let completed = script.lines().filter(|line| line.trim().starts_with("opts="));
    let completed = Vec::from_iter(completed.flat_map(|line| line.split(['"', ' '])));
    for command in commands {
        let help = folder.output(&format!("{command} --help"), "");
        assert!(help.contains(&format!("  bilstm-crf {command} ")), "{command} has no example");
        let flags =
            help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
        for word in flags.map(|flag| format!("--{flag}")).chain([command.to_owned()]) {
            assert!(completed.contains(&&*word), "{word} is not completed");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_old_model_whole() {
    let folder = Folder::new();
    let script = "trap '' XFSZ; ulimit -f 2; exec \"$0\" train train.conll --config small.toml --epochs 1 -o model";
    let mut shell = Command::new("sh");
    let ended = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_bilstm-crf")])
        .current_dir(&folder.0)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&ended.stderr).contains("error: model: File too large"));
    assert!(
        folder.read("model") == MODEL.to_bytes() && fs::read_dir(&folder.0).unwrap().count() == 4
    );
}
