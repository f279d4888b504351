//! What annotation tools export beside people's final labels.

use super::*;

fn region(from: &str, to: &str, start: usize, text: &str, label: &str) -> String {
    let value = format!(
        r#"{{"start": {start}, "end": {}, "text": "{text}", "labels": ["{label}"]}}"#,
        start + text.len()
    );
    format!(r#"{{"from_name": "{from}", "to_name": "{to}", "type": "labels", "value": {value}}}"#)
}

#[test]
fn label_studio_gives_the_newest_annotation_in_either_export() {
    let [full, minimal] = [true, false].map(|is_full| {
        [("02", "NEW"), ("01", "OLD")].map(|(day, label)| {
            let time = format!(r#""created_at": "2024-05-{day}T10:00:00Z""#);
            let span = format!(r#"{{"start": 3, "end": 7, "labels": ["{label}"]}}"#);
            match is_full {
                true => format!(r#"{{{time}, "result": [{}]}}"#, region("label", "text", 3, "Kiel", label)),
                false => format!(r#"{{"id": 1, "text": "to Kiel", "label": [{span}], "annotator": 1, "annotation_id": 1{day}, {time}}}"#),
            }
        }).join(",")
    });
    for file in [
        format!(r#"[{{"data": {{"text": "to Kiel"}}, "annotations": [{full}]}}]"#),
        format!("[{minimal}]"),
    ] {
        assert_eq!(outline(&read("a.json", &file)), "to [Kiel NEW]");
    }
}

#[test]
fn label_studios_texts_and_sets_of_labels_are_kept_apart() {
    let task = |data: &str, regions: [String; 2]| {
        format!(r#"[{{"data": {data}, "annotations": [{{"result": [{}]}}]}}]"#, regions.join(","))
    };
    let texts = task(
        r#"{"title": "Ulm", "body": "to Kiel"}"#,
        [region("ner", "title", 0, "Ulm", "LOC"), region("ner", "body", 3, "Kiel", "LOC")],
    );
    assert_eq!(
        hints("a.json", &texts, &ReadOptions::default()),
        ["--tag-column body.ner", "--tag-column title.ner"]
    );
    assert_eq!(outline(&read_with("a.json", &texts, &tag_column("title.ner"))), "[Ulm LOC]");
    let body = options(|o| o.token_column = Some("body".into()));
    assert_eq!(outline(&read_with("a.json", &texts, &body)), "to [Kiel LOC]");

    let sets = task(
        r#"{"text": "to Kiel"}"#,
        [region("ner", "text", 3, "Kiel", "LOC"), region("role", "text", 0, "to", "WAY")],
    );
    let choices = ["ner", "role", "ner,role"];
    assert_eq!(
        hints("a.json", &sets, &ReadOptions::default()),
        choices.map(|c| format!("--tag-column {c}"))
    );
    let outlines = choices.map(|choice| outline(&read_with("a.json", &sets, &tag_column(choice))));
    assert_eq!(outlines, ["to [Kiel LOC]", "[to WAY] Kiel", "[to WAY] [Kiel LOC]"]);
}

#[test]
fn prodigys_records_of_one_text_are_merged_and_a_yes_vouches_only_for_its_span() {
    let record = |view: &str, span: &str| {
        format!(
            "{{\"text\": \"Ines left Kiel\", \"spans\": [{span}], \"_input_hash\": -5, \"_view_id\": \"{view}\", \"answer\": \"accept\"}}\n"
        )
    };
    let file = |view| record(view, r#"[0, 4, "PER"]"#) + &record(view, r#"[10, 14, "LOC"]"#);
    assert_eq!(outline(&read("a.jsonl", &file("ner_manual"))), "[Ines PER] left [Kiel LOC]");
    let binary = read("a.jsonl", &file("ner"));
    assert_eq!(binary.sentences().len(), 1);
    assert!(binary.tags(&binary.sentences()[0]).eq(["S-PER", "?", "S-LOC"]));
}

#[test]
fn a_run_of_empty_records_is_left_out_only_if_it_is_too_long_for_its_export() {
    // `x` is a record with a span, and `.` one with none.
    let file = |marks: &str, more: &str| {
        let record = |mark| {
            format!(
                "{{\"text\": \"Kiel\", \"label\": [{}]{more}}}\n",
                if mark == 'x' { "[0, 4, \"LOC\"]" } else { "" }
            )
        };
        String::from_iter(marks.chars().map(record))
    };
    let kept = |marks: &str, more: &str| read("a.jsonl", &file(marks, more)).sentences().len();
    let (reviewed, untouched) = ("xx.x".repeat(5), ".".repeat(30));
    for export in [r#", "Comments": []"#, r#", "id": 1"#] {
        assert_eq!(kept(&format!("{reviewed}{untouched}"), export), 20);
        assert_eq!(kept(&format!("{reviewed}{untouched}{reviewed}{untouched}"), export), 40);
        // A short run, a file of few entities, and a run that is little of a long file.
        assert_eq!(kept(&format!("{reviewed}....."), export), 25);
        assert_eq!(kept(&format!("x{untouched}").repeat(4), export), 124);
        assert_eq!(kept(&format!("{0}{untouched}{0}", reviewed.repeat(20)), export), 830);
    }
    assert_eq!(kept(&format!("{reviewed}{untouched}"), ""), 50);
}
