//! What a file leaves open: it is read in the one way that fits, or refused with the flag for each.

use bilstm_crf::{Ends, Offsets, Overlaps, Task};

use super::*;

const CLEAN: &str = "[Ines Roth PER] left [Kiel LOC]";

fn default_hints(name: &str, file: &str) -> Vec<String> {
    hints(name, file, &ReadOptions::default())
}

#[test]
fn two_columns_or_fields_that_give_different_labels_are_refused() {
    let rows = "to O O\nKiel B-ORG B-LOC\n\n";
    for (name, file, choices) in [
        ("a", rows.to_owned(), ["2", "3"]),
        ("a", format!("word tag label\n{rows}").replace(' ', "\t"), ["2", "3"]),
        ("a", format!("token coarse fine\n{rows}"), ["2", "3"]),
        ("a.csv", format!("word ner label\n{rows}").replace(' ', ","), ["2", "3"]),
        (
            "a.jsonl",
            r#"{"text": "to Kiel", "label": [[3, 7, "ORG"]], "entities": [[3, 7, "LOC"]]}"#.into(),
            ["label", "entities"],
        ),
        (
            "a.jsonl",
            r#"{"tokens": ["to", "Kiel"], "tags": ["O", "B-ORG"], "ner": ["O", "B-LOC"]}"#.into(),
            ["tags", "ner"],
        ),
    ] {
        let as_levels = (name != "a.jsonl").then_some("2,3");
        let flags = choices.into_iter().chain(as_levels).map(|c| format!("--tag-column {c}"));
        assert_eq!(default_hints(name, &file), Vec::from_iter(flags), "{file}");
        let outlines = choices.map(|choice| outline(&read_with(name, &file, &tag_column(choice))));
        assert_eq!(outlines, ["to [Kiel ORG]", "to [Kiel LOC]"], "{file}");
    }
    // Two that agree leave nothing open, and a known name beats an unknown one.
    assert!(read("a", &rows.replace("ORG", "LOC")).warnings().is_empty());
    let named = read("a", &format!("word ner fine\n{rows}"));
    assert_eq!(outline(&named), "to [Kiel ORG]");
    assert_has(&named.warnings()[0], &["\"fine\"", "--tag-column 3"]);
}

#[test]
fn entities_are_read_rather_than_what_stands_beside_them() {
    let tokens = r#""tokens": ["Ines", "Roth", "left", "Kiel"], "pos_tags": ["N", "N", "V", "N"]"#;
    for labels in [
        r#""entities": [[0, 2, "PER"], [3, 4, "LOC"]]"#,
        r#""bio": ["B-PER", "I-PER", "O", "B-LOC"]"#,
    ] {
        let file = format!("{{{tokens}, {labels}}}");
        assert_eq!(outline(&read("a.txt", &file)), CLEAN);
        assert_eq!(read_with("a.txt", &file, &tag_column("pos_tags")).task(), Task::Labels);
    }
    let table = "TOKEN\tNE-LIT\tNE-METO\tMISC\nInes\tB-PER\tO\t_\nRoth\tI-PER\tO\t_\nleft\tO\tO\tEnd\nKiel\tB-LOC\tO\t_\n";
    assert_eq!(outline(&read("a.tsv", table)), CLEAN);
}

#[test]
fn the_type_of_a_span_is_told_from_its_id_and_its_text() {
    for spans in [
        r#"[["T1", "PER", 0, 9], ["T2", "LOC", 15, 19]]"#,
        r#"[[0, 9, "ines roth", "PER"], [15, 19, "kiel", "LOC"]]"#,
        r#"[[0, 9, "PER", "Q1", 0.5], [15, 19, "LOC", "Q2", 0.5]]"#,
        r#"[{"start_byte": 0, "limit_byte": 9, "label": "PER"}, [15, 19, "LOC"]]"#,
        r###"[{"entity": "B-PER", "word": "In", "start": 0, "end": 2}, {"entity": "B-PER", "word": "##es", "start": 2, "end": 4}, {"entity": "I-PER", "word": "Roth", "start": 5, "end": 9}, {"entity": "B-LOC", "word": "Kiel", "start": 15, "end": 19}]"###,
    ] {
        let file = format!(r#"{{"text": "Ines Roth left Kiel", "entities": {spans}}}"#);
        assert_eq!(outline(&read("a.jsonl", &file)), CLEAN, "{spans}");
    }
    let bytes =
        r#"{"text": "Åse in Ås", "spans": [{"start_byte": 8, "limit_byte": 11, "label": "LOC"}]}"#;
    assert_eq!(outline(&read("a.jsonl", bytes)), "Åse in [Ås LOC]");
    let cells = r#"{"text": "Bs", "label": [[0, 2, "B-cell"]]}"#;
    assert_eq!(read("a.jsonl", cells).types(), ["B-cell"]);
}

#[test]
fn included_ends_in_chinese_are_asked_for() {
    let record =
        |text: &str, spans: &str| format!("{{\"text\": \"{text}\", \"label\": {spans}}}\n");
    let included = options(|o| o.ends = Some(Ends::Included));
    for file in [
        record("顾远去了苏州。", r#"[[0, 1, "PER"], [4, 5, "LOC"]]"#).repeat(6),
        record("顾远去了苏州和京城", r#"[[0, 1, "PER"], [4, 5, "LOC"], [7, 7, "LOC"]]"#),
    ] {
        assert_eq!(default_hints("a.jsonl", &file)[0], "--ends included");
        assert!(
            outline(&read_with("a.jsonl", &file, &included))
                .starts_with("[顾远 PER]去了[苏州 LOC]")
        );
    }
    let sound = record("顾远说，去了苏州。", r#"[[0, 2, "PER"], [6, 8, "LOC"]]"#).repeat(6);
    assert!(read("a.jsonl", &sound).warnings().is_empty());
}

#[test]
fn the_ends_of_token_spans_come_from_a_flag_a_name_or_the_spans() {
    let file = |tokens: &str| {
        format!(r#"{{"{tokens}": ["Ines", "Roth", "left", "us"], "ner": [[0, 1, "PER"]]}}"#)
    };
    assert_eq!(outline(&read("a.json", &file("tokenized_text"))), "[Ines Roth PER] left us");
    assert_eq!(default_hints("a.json", &file("tokens")), ["--ends excluded", "--ends included"]);
    let excluded =
        read_with("a.json", &file("tokenized_text"), &options(|o| o.ends = Some(Ends::Excluded)));
    assert_eq!((&*outline(&excluded), excluded.warnings()), ("[Ines PER] Roth left us", &[][..]));
    let words = r#"{"text": "Ines  Roth left Kiel", "label": [[0, 2, "PER"], [3, 4, "LOC"]]}"#;
    let corpus = read_with("a.json", words, &options(|o| o.offsets = Some(Offsets::Tokens)));
    assert_eq!(outline(&corpus), "[Ines  Roth PER] left [Kiel LOC]");
}

#[test]
fn two_units_that_fit_alike_are_refused() {
    let emoji = r#"{"text": "🎉昨天顾远到了苏州开会", "label": [[3, 5, "PER"]]}"#;
    assert_eq!(default_hints("a.jsonl", emoji), ["--offsets code-points", "--offsets utf-16"]);
    let lines = r#"{"text": "通知\r\n昨天顾远到了。", "label": [[5, 7, "PER"]], "Comments": []}"#;
    assert_has(&refusal("a.jsonl", lines), &["line end", "--offsets graphemes"]);
    let corpus = read_with("a.jsonl", lines, &options(|o| o.offsets = Some(Offsets::Graphemes)));
    assert!(outline(&corpus).contains("[顾远 PER]"));
}

#[test]
fn a_span_may_cut_a_token_but_many_mean_wrong_offsets() {
    let stop = r#"{"text": "to the U.S. now", "label": [[7, 10, "LOC"]]}"#;
    let corpus = read("a.jsonl", &stop.repeat(3));
    assert!(outline(&corpus).starts_with("to the [U.S LOC]. now |"));
    assert_has(&corpus.warnings()[0], &["cuts the token \"U.S.\"", "3 places"]);
    let widened = read_with("a.jsonl", stop, &options(|o| o.overlaps = Overlaps::Longest));
    assert_eq!(outline(&widened), "to the [U.S. LOC] now");

    let record =
        |end: usize| format!("{{\"text\": \"Kiels port\", \"label\": [[0, {end}, \"LOC\"]]}}\n");
    assert_eq!(read("a.jsonl", &(record(4).repeat(2) + &record(5).repeat(38))).type_counts(), [40]);
    assert_has(
        &refusal("a.jsonl", &(record(4).repeat(3) + &record(5).repeat(37))),
        &["3 of the 40 spans"],
    );
    let bytes = r#"{"text": "Åse Åberg saw Bo Lund today", "label": [[0, 4, "A"], [16, 18, "A"], [19, 23, "B"]]}"#;
    assert_eq!(default_hints("a.jsonl", bytes)[0], "--offsets bytes");
}

#[test]
fn mentions_are_found_as_whole_tokens_the_longest_first() {
    let text = "Ines Roth met Ines in Kieler Hof in Kiel";
    for mentions in [
        r#"{"PER": ["Ines", "Ines Roth"], "LOC": "Kiel", "ORG": []}"#,
        r#"{"Ines": "PER", "Ines Roth": "PER", "Kiel": "LOC"}"#,
        r#"[["Ines", "PER"], ["Ines Roth", "PER"], ["Kiel", "LOC"], ["Kiel", "LOC"]]"#,
        r#"[{"text": "Ines", "type": "PER"}, {"entity": "Ines Roth", "label": "PER"}, {"name": "Kiel", "entity": "LOC"}]"#,
    ] {
        let file = format!(
            "{{\"text\": \"{text}\", \"entities\": {mentions}}}\n{{\"text\": \"No\", \"entities\": []}}"
        );
        let corpus = read("a.jsonl", &file);
        assert_eq!(
            outline(&corpus),
            "[Ines Roth PER] met [Ines PER] in Kieler Hof in [Kiel LOC] | No"
        );
        assert!(corpus.warnings().is_empty(), "{:?}", corpus.warnings());
    }
    let chinese = r#"{"text": "🎉顾远找顾远", "label": {"PER": ["顾远"]}}"#;
    assert_eq!(outline(&read("a.jsonl", chinese)), "🎉[顾远 PER]找[顾远 PER]");
    let invented = r#"{"text": "to Kieler Hof", "label": {"LOC": ["Kiel"]}}"#;
    assert_has(
        &refusal("a.jsonl", &format!("{chinese}\n{invented}")),
        &["a.jsonl:2:", "\"Kiel\" is not in the text", "--skip-bad"],
    );
}

#[test]
fn columns_may_have_quotes_or_one_sentence() {
    let quotes = "Ines\tB-PER\n\"Ina\"\tI-PER\n\"\tO\n";
    assert_eq!(outline(&read("a.tsv", quotes)), "[Ines \"Ina\" PER] \"");
    for end in ["", "\n"] {
        let one = format!("id\ttoken\ttag\n1\tto\tO\n2\tKiel\tB-LOC\n{end}");
        assert_eq!(outline(&read("a.tsv", &one)), "to [Kiel LOC]");
    }
    let unbroken = "Ines B-PER\n.O\nOlaf B-PER\n. O\nKiel B-LOC\nis cold O\nnow O\n. O\n";
    assert_has(&refusal("a", unbroken), &["a:2:", "line 6:", "nothing tells the sentences apart"]);
    assert!(default_hints("a", unbroken).is_empty());
}

#[test]
fn titles_fences_and_remarks_around_the_data_change_nothing() {
    let by_number =
        options(|o| (o.token_column, o.tag_column) = (Some("2".into()), Some("3".into())));
    for (name, file, options) in [
        ("a.tsv", "Names of 2024\n\ntoken\ttag\nto\tO\nKiel\tB-LOC\n", &ReadOptions::default()),
        ("a.tsv", "to\tO\tchecked\nKiel\tB-LOC\tchecked\n", &ReadOptions::default()),
        ("a.csv", "sep=,\ntext,labels\nto Kiel,O B-LOC\n", &ReadOptions::default()),
        ("a.csv", "2,to,O\n2,Kiel,B-LOC\n", &by_number),
        (
            "a.md",
            "```json\n{\"text\": \"to Kiel\", \"entities\": {\"LOC\": [\"Kiel\"]}}\n```\n",
            &by_number,
        ),
    ] {
        assert_eq!(outline(&read_with(name, file, options)), "to [Kiel LOC]", "{file}");
    }
    assert_has(&refusal("a.csv", "text,labels\nto old Kiel,O B-LOC\n"), &["3 tokens but 2 tags"]);
    assert_not_read("a.csv", "sentence,tag\n1,O\n1,B-LOC\n", "holds ids");
}

#[test]
fn a_layout_that_is_not_read_gets_the_one_refusal() {
    for (name, file, found) in [
        (
            "a.json",
            r#"[{"sentence": ["to", "Kiel"], "ner": [{"index": [0, 1], "type": "LOC"}]}]"#,
            "under \"ner\"",
        ),
        (
            "a.json",
            r#"{"doc": "d1", "sentences": [["Kiel"]], "ner": [[[0, 0, "LOC"]]]}"#,
            "\"sentences\"",
        ),
        (
            "a.json",
            r#"{"Go": [{"data": [{"text": "to "}, {"text": "Kiel", "entity": "city"}]}]}"#,
            "\"Go\"",
        ),
        ("a.xml", "<doc>\n<text>to Kiel</text>\n<type>LOC</type>\n</doc>\n", "markup"),
        ("a", "<P>Ines Roth</P> left us\n<P>Olaf Berg</P> saw them\n", "markup"),
        ("a", "Ines Roth left us\nOlaf Berg saw them\n", "no column of tags"),
        ("a", "d1 0 Ines (PER*\nd1 1 Roth *)\nd1 2 left *\n", "brackets"),
        (
            "a.csv",
            "id;marked;plain\n1;go to [city : Kiel];go to Kiel\n",
            "no header names its columns",
        ),
        ("a.csv", "label,text\n\"[{\"\"start\"\": 3}]\",to Kiel\n", "export it as JSON"),
    ] {
        assert_not_read(name, file, found);
    }
}

#[test]
fn a_huge_unused_field_is_not_parsed() {
    // As a field that is read, it would be over the limit.
    let huge = format!("[{}0]", "1234567,".repeat(4_200_000));
    let file = format!(r#"{{"text": "to Kiel", "label": [[3, 7, "LOC"]], "vector": {huge}}}"#);
    assert_eq!(outline(&read("a.jsonl", &file)), "to [Kiel LOC]");
}
