//! Dictionaries and patterns that are stored in a model.

use bilstm_crf::{Config, Entry, Input, Model, Rule, Tagger, Trainer};
use serde_json::json;

use crate::folder::Folder;
use crate::support::*;

fn found<'a>(tagger: &'a Tagger, input: impl Into<Input<'a>>) -> String {
    let entities = tagger.tag(input).unwrap().entities;
    Vec::from_iter(entities.iter().map(|own| format!("{}/{}", own.text, own.label))).join(" ")
}

fn with(rules: impl IntoIterator<Item = Rule>) -> bilstm_crf::Result<Tagger> {
    Tagger::new(MODEL.clone())?.with_rules(rules)
}

fn phrase(phrase: &str, label: &str) -> Rule {
    Rule::dictionary("list", [Entry::new(phrase).label(label)])
}

#[test]
fn each_command_applies_the_rules_that_were_added() {
    let (folder, line) = (Folder::new(), "王明喜欢绿茶和OAT MILK和a-1234和大学。");
    folder.write("list.txt", "绿茶 DRINK\noat milk\tDRINK\n大学 LOC\n");
    let command =
        "add-rules model --dictionary list.txt --pattern ORDER_ID=A-\\d{4} --ignore-case -o ruled";
    assert!(folder.run(command, "", 0)[1].contains("only the rules give: DRINK ORDER_ID"));
    folder.output("quantize ruled -o small", "");
    for model in ["ruled", "small"] {
        let tag = |flags: &str| folder.output(&format!("tag {model} {flags}"), line);
        assert_eq!(
            tag("--to text"),
            "[王明 PER]喜欢[绿茶 DRINK]和[OAT MILK DRINK]和[a-1234 ORDER_ID]和[大学 LOC]。\n"
        );
        assert_eq!(
            tag("--to masked --labels ORDER_ID"),
            line.replace("a-1234", "[ORDER_ID]") + "\n"
        );
        assert!(tag("--to conll").contains("绿\tB-DRINK\n茶\tI-DRINK\n和\tO\n"));
        let info = folder.output(&format!("info {model}"), "");
        assert!(
            info.contains("dictionary list.txt of 3 phrases (DRINK LOC), in any case"),
            "{info}"
        );
        assert!(info.contains("pattern ORDER_ID=A-\\d{4}"), "{info}");

        let [scores, log] = folder.run(
            &format!("eval {model} - --json"),
            "赵 B-PER\n和 O\n绿 B-DRINK\n茶 I-DRINK\n",
            0,
        );
        assert!(scores.contains("\"f1\":1.0,\"accuracy\":1.0") && log.is_empty(), "{scores} {log}");
    }
    let record = json!({"text": "和咖啡", "pinned": [[1, 3, "DRINK"]]}).to_string();
    let pinned = &folder.json("tag ruled --from jsonl --nbest 1", &record)[0];
    assert!(pinned["entities"][0]["label"] == "DRINK" && pinned["entities"][0]["score"] == 1.0);
    assert_eq!(pinned["nbest"][0]["entities"], pinned["entities"]);

    // A dictionary on the command line goes before the stored ones, and leaves them there.
    folder.write("more.txt", "大学\tDRINK\n");
    let both = folder.output("tag ruled --dictionary more.txt --to text", "绿茶和大学");
    assert_eq!(both, "[绿茶 DRINK]和[大学 DRINK]\n");
    folder.output("add-rules ruled --replace -o bare", "");
    assert!(folder.read("bare") == MODEL.to_bytes());
    folder.refuses("add-rules model --dictionary list.txt -o list.txt --force", "", "already uses");
}

#[test]
fn the_leftmost_longest_match_wins_and_then_a_phrase_and_the_later_rule() {
    let code = || Rule::pattern("CODE", "[0-9]{3}");
    let long = Rule::pattern("LONG", "[0-9]{3}-[0-9]");
    for rules in [[code(), long.clone()], [long, code()]] {
        assert_eq!(found(&with(rules).unwrap(), "和123-4和567和"), "123-4/LONG 567/CODE");
    }
    let tagger =
        with([phrase("911", "O"), code(), phrase("绿茶", "A"), phrase("绿茶", "B")]).unwrap();
    assert_eq!(found(&tagger, "和911和绿茶和112"), "绿茶/B 112/CODE");
    assert_eq!(found(&tagger, Input::from("和112和").pin(3..6, "LOC")), "112/LOC");

    let tagger = with([phrase("oat", "A"), phrase("oat milk", "B").ignore_case(true)]).unwrap();
    assert_eq!(found(&tagger, "和oat Milk和oat和"), "oat Milk/B oat/A");
    assert!(!found(&tagger, "和OAT和").contains("/A"));
}

#[test]
fn a_match_is_widened_to_whole_tokens() {
    let tagger = Tagger::load("tests/models/v1-words.model").unwrap();
    let tagger = tagger.with_rules([Rule::pattern("CODE", r"[0-9]{2}\s*")]).unwrap();
    let tagger = tagger.with_labels(["CODE"]).unwrap();
    assert_eq!(found(&tagger, "saw x12y34 and 56 ."), "x12y34/CODE 56/CODE");
}

#[test]
fn a_dictionary_is_saved_with_its_tagger_and_further_training_keeps_the_rules() {
    let tagger = with([Rule::pattern("CODE", "[0-9]+")]).unwrap();
    let tagger = tagger.with_dictionary([Entry::new("喜欢").label("LOC")]).unwrap();
    let tagger = tagger.with_dictionary([Entry::new("大学").label("LOC")]).unwrap();
    let saved = Model::from_bytes(&tagger.model().to_bytes()).unwrap();
    let mut config = Config::default();
    config.set("training.epochs", 1).unwrap();
    let tuned = fit(&Trainer::new(config).init(saved.clone()), &corpus(20, 3), None);
    for model in [saved, tuned] {
        assert_eq!(
            found(&Tagger::new(model).unwrap(), "王明喜欢大学和12"),
            "王明/PER 大学/LOC 12/CODE"
        );
    }
}

#[test]
fn a_rule_that_is_wrong_or_too_large_is_refused() {
    let many = |count: usize| (0..count).map(|i| Rule::pattern("A", format!("a{i}"))).collect();
    let weighted = Rule::dictionary("list", [Entry::new("茶").label("DRINK").weight(2.0)]);
    for (rules, cause) in [
        (vec![Rule::pattern("A", "(a")], "unclosed group"),
        (vec![Rule::pattern("A", "a(?=b)")], "look-around"),
        (vec![Rule::pattern("A", "a*")], "matches an empty text"),
        (vec![Rule::pattern("A", "(a{1000}){1000}")], "limit of 2 MiB"),
        (vec![Rule::pattern("A", "a".repeat(5000))], "limit of 4096 bytes"),
        (vec![Rule::pattern("", "a")], "has no label"),
        (many(257), "limit of 256 patterns"),
        (vec![weighted], "cannot have a weight"),
    ] {
        let refusal = with(rules).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let folder = Folder::new();
    folder.write("list.txt", "绿茶,drink\nNew York\n");
    folder.refuses(
        "add-rules model --dictionary list.txt -o new",
        "",
        "list.txt:2: \"York\" may be a new label",
    );
    folder.run("add-rules model --pattern \\d+ -o new", "", 2);
    folder.run("add-rules model -o new", "", 2);
}
