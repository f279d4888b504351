//! `tag`: recall, masked text, and going on after a bad line.

use serde_json::json;

use crate::folder::Folder;

#[test]
fn masked_text_has_types_in_place_of_entities() {
    let folder = Folder::new();
    let masked = folder.output("tag model --to masked", "王明去了 苏州。\n\n和\t和\n");
    assert_eq!(masked, "[PER]去了 [LOC]。\n\n和\t和\n");
    let record = "{\"text\": \"王明去了苏州。\", \"pinned\": [[4, 6, \"O\"]]}";
    assert_eq!(folder.output("tag model --from jsonl --to masked", record), "[PER]去了苏州。\n");
}

#[test]
fn a_recall_bonus_is_for_all_types_or_some() {
    let folder = Folder::new();
    let masked =
        |bonus: &str| folder.output(&format!("tag model --to masked {bonus}"), "王明去了苏州。");
    assert_eq!(masked("--recall -500"), "王明去了苏州。\n");
    assert_eq!(masked("--recall -500,loc=0").matches("[PER]").count(), 0);
    // Where one type is ruled out, the model may take its tokens for another.
    let no_places = masked("--recall loc=-500");
    assert!(no_places.starts_with("[PER]去了") && !no_places.contains("[LOC]"), "{no_places}");
    assert_eq!(masked("--recall PER=500").replace("[PER]", ""), "\n");
    folder.refuses("tag model --recall ORG=1", "", "unknown type \"ORG\"; the model has \"LOC\"");
    for bad in ["1,5", "PER", "nan", "PER=1,5"] {
        folder.run(&format!("tag model --recall {bad}"), "", 2);
    }
}

#[test]
fn with_errors_kept_each_bad_record_gives_a_record() {
    let folder = Folder::new();
    let input = "{\"id\": 1, \"entities\": []}\nnot json\n\
                 {\"id\": 3, \"text\": \"和\", \"pinned\": [[0, 9, \"PER\"]]}\n{\"text\": \"王明和\"}\n";
    let lines = folder.json("tag model --from jsonl --errors keep", input);
    let error = |i: usize| lines[i]["error"].as_str().unwrap();
    assert_eq!(lines.len(), 4);
    assert_eq!(lines[0], json!({"id": 1, "error": error(0)}));
    assert_eq!(error(0), "standard input:1: the object has no \"text\"");
    assert!(error(1).contains(":2: this is not a JSON object"));
    assert!(lines[2]["id"] == 3 && error(2).contains("reaches past the text"));
    assert_eq!(lines[3]["entities"][0]["text"], "王明");

    let [masked, warnings] =
        folder.run("tag model --from jsonl --errors keep --to masked", input, 0);
    assert_eq!((&*masked, warnings.matches("standard input").count()), ("\n\n\n[PER]和\n", 3));
    folder.refuses("tag model --from jsonl", input, "standard input:1: the object has no");
}

#[test]
fn with_errors_kept_a_line_that_is_not_text_is_passed_over() {
    let folder = Folder::new();
    folder.write("mixed.txt", [b"a\xff\xfeb\n", "王明和\n".as_bytes()].concat());
    let lines = folder.json("tag model mixed.txt --errors keep", "");
    assert!(lines[0]["error"].as_str().unwrap().starts_with("mixed.txt:1: the text is not valid"));
    assert_eq!((lines.len(), &lines[1]["entities"][0]["text"]), (2, &"王明".into()));
    folder.refuses("tag model mixed.txt", "", "mixed.txt:1: the text is not valid");

    assert_eq!(folder.json("tag model mixed.txt --from paragraphs --errors keep", ""), lines);
    folder.refuses("tag model mixed.txt --from paragraphs", "", "mixed.txt:1: the text is not");
}

#[test]
fn an_error_names_the_line_where_its_paragraph_starts() {
    let input = format!("王明\n去了\n\n\n{}\n苏州\n", "和".repeat(4001));
    let arguments = "tag model --from paragraphs --nbest 1000";
    Folder::new().refuses(arguments, &input, "standard input:5: n-best is 1000");
}

#[test]
fn carriage_returns_end_lines_as_line_feeds_do() {
    let folder = Folder::new();
    let with_line_feeds = folder.output("tag model", "王明去了\n苏州和\n");
    assert_eq!(folder.output("tag model", "王明去了\r苏州和\r"), with_line_feeds);
}

#[test]
fn with_errors_kept_only_a_bad_record_has_an_error() {
    let (folder, record) = (Folder::new(), r#"{"text": "和", "error": "old"}"#);
    let kept = folder.json("tag model --from jsonl --errors keep", record);
    assert_eq!(kept, [json!({"text": "和", "entities": []})]);
    assert_eq!(folder.json("tag model --from jsonl", record)[0]["error"], "old");
}

#[test]
fn a_records_labels_are_kept_as_gold_and_earlier_guesses_are_replaced() {
    let folder = Folder::new();
    let records = "{\"text\": \"王明和\", \"entities\": [[0, 2, \"LOC\"]]}\n\
                   {\"text\": \"和\", \"entities\": []}\n";
    for command in ["tag model - --from jsonl", "rank model - --from jsonl --by entropy"] {
        let mut lines = folder.json(command, records);
        lines.sort_by_key(|line| line["line"].as_u64());
        assert_eq!([&lines[0]["gold"], &lines[1]["gold"]], [&json!([[0, 2, "LOC"]]), &json!([])]);
        assert_eq!(lines[0]["entities"][0]["label"], "PER");
    }
    for first in
        [folder.output("tag model --from jsonl", records), folder.output("tag model", "王明和\n和")]
    {
        assert_eq!(folder.output("tag model --from jsonl", &first), first);
    }
}

#[test]
fn a_records_text_is_found_under_the_names_that_a_labelled_one_may_use() {
    let folder = Folder::new();
    let found = |command: &str, record: &str| {
        folder.json(command, record)[0]["entities"][0]["text"].clone()
    };
    for command in ["tag model - --from jsonl", "rank model - --from jsonl --by entropy"] {
        for record in [r#"{"Content": "王明和"}"#, r#"{"id": 1, "data": {"text": "王明和"}}"#]
        {
            assert_eq!(found(command, record), "王明");
        }
        let record = r#"{"text": "和", "body": "王明和"}"#;
        assert_eq!(found(&format!("{command} --token-column body"), record), "王明");
        folder.refuses(command, r#"{"text": 7, "content": "和"}"#, "must be a string");
    }
}
