//! JSON, from annotation tools and public data sets.

use bilstm_crf::{Format, Offsets, Overlaps, Tokenizer};

use super::*;

#[test]
fn spans_are_found_under_their_usual_names_nested_or_not() {
    for labels in [
        r#""label": {"PER": {"顾远": [[0, 1]]}, "LOC": {"苏州": [[3, 4]]}}"#,
        r#""label": {"PER": [[0, 2]], "LOC": [[3, 5]]}"#,
        r#""entities": [{"start_idx": 0, "end_idx": 1, "type": "PER", "entity": "顾远"}, {"start_idx": 3, "end_idx": 4, "type": "LOC", "entity": "苏州"}]"#,
        r#""entities": [{"name": "顾远", "span": [0, 2], "type": "PER"}, {"name": "苏州", "span": [3, 5], "type": "LOC"}]"#,
        r#""entities": [{"startOffset": 0, "endOffset": 2, "category": "PER"}, {"offset": 3, "length": 2, "type": "LOC"}]"#,
        r#""entities": [{"offsets": [[0, 2]], "type": "PER"}, {"span": {"begin": 3, "end": 5}, "label": "LOC"}]"#,
        r#""entities": {"start": [0, 3], "end": [2, 5], "label": ["PER", "LOC"]}"#,
        r#""entities": [{"start": 0, "end": 2, "entity": "PER", "value": "Gu"}, {"start": 3, "end": 5, "label": "LOC", "name": "Suzhou"}]"#,
        r#""entities": [{"start": 0, "end": 6, "type": "PER", "text": "顾远"}, {"start": 9, "end": 15, "type": "LOC", "text": "苏州"}]"#,
        r#""entities": [["PER", 0, 2], [3, 5, "苏州", "LOC"]]"#,
        r#""spans": {"sc": [{"start": 0, "end": 2, "label": "PER", "kb_id": ""}, {"start": 3, "end": 5, "label": "LOC"}]}"#,
        r#""spans": [{"start": 0, "end": 2, "label": "PER", "answer": "accept"}, {"start": 2, "end": 3, "label": "X", "answer": "reject"}, [3, 5, "LOC"]], "answer": "accept""#,
        r#""annotation": [{"label": ["PER"], "points": [{"start": 0, "end": 1, "text": "顾远"}]}, {"label": ["LOC"], "points": [{"start": 3, "end": 4, "text": "苏州"}]}]"#,
        r#""entity_list": [{"entity_index": 0, "start": 0, "end": 2, "entity_type": "PER"}, {"start": 3, "end": 5, "entity_type": "LOC"}], "label": "news""#,
        r#""labels": ["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]"#,
        r#""entity_list": [{"entity_index": {"begin": 0, "end": 2}, "entity_type": "PER"}, [3, 5, "LOC"]]"#,
        r#""ents": [{"start": 0, "end": 1, "start_char": 0, "end_char": 2, "label": "PER"}, [3, 5, "LOC"]]"#,
        r#""annotations": {"labels": [{"label": "PER"}], "entities": [[0, 2, "PER"], [3, 5, "LOC"]]}"#,
        r#""denotations": [{"span": {"begin": 0, "end": 2}, "obj": "PER"}, [3, 5, "LOC"]], "tokens": []"#,
    ] {
        let record = format!(r#"{{"text": "顾远在苏州", {labels}}}"#);
        assert_eq!(outline(&read("a.json", &record)), "[顾远 PER]在[苏州 LOC]", "{labels}");
    }
    let twice = r#"{"text": "顾远找顾远", "label": {"PER": {"顾远": [[0, 1], [3, 4]]}}}"#;
    assert_eq!(outline(&read("a.json", twice)), "[顾远 PER]找[顾远 PER]");
}

#[test]
fn records_are_found_within_a_wrapper() {
    for file in [
        r#"{"classes": ["LOC"], "annotations": [null, ["to Kiel", {"entities": [[3, 7, "LOC"]]}]]}"#,
        r#"{"version": 2, "nlu": {"synonyms": [], "examples": [{"text": "to Kiel", "entities": [[3, 7, "LOC"]]}]}}"#,
        r#"{"data": [{"Sentence": "to Kiel", "ner": [[3, 7, "LOC"]]}]}"#,
        r#"[["to Kiel", [[3, 7, "LOC"]]]]"#,
        r#"{"id": 1, "data": {"text": "to Kiel", "entities": [[3, 7, "LOC"]]}}"#,
        r#"{"text": "to Kiel", "annotation": {"spans": [[3, 7, "LOC"]]}}"#,
    ] {
        assert_eq!(outline(&read("a.json", file)), "to [Kiel LOC]", "{file}");
    }
}

#[test]
fn spans_may_count_tokens() {
    let tokens = r#""tokens": ["Ines", "Röth", "in", "Kiel"]"#;
    for (spans, end) in [
        (r#""entities": [{"type": "PER", "start": 0, "end": 2}, [3, 4, "LOC"]]"#, "excluded"),
        (r#""ner": [[0, 1, "PER"], [3, 3, "LOC"]]"#, "included"),
        (r#""text": "Ines Röth in Kiel", "spans": [[0, 2, "PER"], [3, 4, "LOC"]]"#, "excluded"),
    ] {
        let file = format!(
            "{{{tokens}, {spans}}}\n{{\"tokens\": [\"No\"], \"ner\": [], \"text\": \"No\"}}"
        );
        let corpus = read("a.jsonl", &file);
        assert_eq!(outline(&corpus), "[Ines Röth PER] in [Kiel LOC] | No");
        assert_eq!(
            corpus.warnings(),
            [&*format!("a.jsonl: offsets are read as tokens, with the end {end}")]
        );
    }
    let quoted = format!(
        r#"{{{tokens}, "ner": [{{"start": 0, "end": 1, "type": "PER", "text": "Ines Röth"}}]}}"#
    );
    assert_eq!(outline(&read("a.jsonl", &quoted)), "[Ines Röth PER] in Kiel");
    let untagged = r#"{"tokens": ["Ulm"], "tags": ["B-LOC"]} {"tokens": ["Kiel"], "tags": []}"#;
    assert_has(&refusal("a.jsonl", untagged), &["1 token but 0 tags", "--skip-bad"]);
    // Offsets that fall on the edges of tokens count characters, however small they are.
    let short = r#"{"text": "A B c d", "tokens": ["A", "B", "c", "d"], "label": [[0, 1, "X"], [2, 3, "Y"]]}"#;
    assert_eq!(outline(&read("a.jsonl", short)), "[A X] [B Y] c d");
}

#[test]
fn each_token_may_come_with_its_tag() {
    for file in [
        r#"[[["to", "TO", "O"], ["Kiel", "NNP", "B-LOC"]]]"#,
        r#"{"tokens": [{"word": "to", "tag": "O"}, {"word": "Kiel", "tag": "B-LOC"}]}"#,
        r#"{"text": "to Kiel", "tokens": [{"text": "to", "ner": "O"}, {"text": "Kiel", "ner": "B-LOC"}]}"#,
    ] {
        assert_eq!(outline(&read("a.json", file)), "to [Kiel LOC]", "{file}");
    }
}

#[test]
fn ends_are_included_if_spans_stop_a_letter_short_of_their_words() {
    let file = r#"{"text": "Ines in Kiel", "label": [[0, 3, "PER"], [8, 11, "LOC"]]}"#;
    let corpus = read("a.jsonl", file);
    assert_eq!(outline(&corpus), "[Ines PER] in [Kiel LOC]");
    assert_has(&corpus.warnings()[0], &["with the end included"]);
    // One such span among sound ones is a slip.
    assert_has(&read("a.jsonl", &file.replace("0, 3", "0, 4")).warnings()[0], &["cuts the token"]);
}

#[test]
fn a_taggers_guesses_are_not_taken_for_gold() {
    let guess = r#""text": "to Kiel", "prediction": [{"start": 0, "end": 2, "label": "X"}]"#;
    let record = |gold: &str| format!("{{{guess}, {gold}}}\n");
    let unreviewed = record(r#""annotation": null"#);
    let file =
        record(r#""gold_spans": [[3, 7, "LOC"]]"#) + &record(r#""gold_spans": []"#) + &unreviewed;
    let corpus = read("a.jsonl", &file);
    assert_eq!(outline(&corpus), "to [Kiel LOC] | to Kiel");
    assert_has(&corpus.warnings()[0], &["a.jsonl:3:", "only a tagger's guesses"]);

    assert_has(&refusal("a.jsonl", &unreviewed), &["--tag-column prediction"]);
    let asked = options(|o| o.tag_column = Some("prediction".into()));
    assert_eq!(outline(&read_with("a.jsonl", &unreviewed, &asked)), "[to X] Kiel");
}

#[test]
fn a_span_that_contradicts_its_own_text_is_an_error() {
    for span in [
        r#"{"start_idx": 0, "end_idx": 1, "type": "PER", "entity": "苏州"}"#,
        r#"{"name": "何平", "span": [0, 2], "type": "PER"}"#,
        // One is inclusive, and the other is not.
        r#"{"start": 0, "end": 2, "label": "PER", "text": "顾远"}, {"start": 3, "end": 4, "label": "LOC", "text": "苏州"}"#,
    ] {
        let record = format!(r#"{{"text": "顾远在苏州。", "entities": [{span}]}}"#);
        assert_has(&refusal("a.jsonl", &record), &["should be", "but the text there is"]);
    }
}

#[test]
fn numbered_tags_need_their_names() {
    let file = r#"{"id": "0", "tokens": ["Ines", "in", "Kiel"], "ner_tags": [1, 0, 3]}"#;
    assert_has(&refusal("a.jsonl", file), &["--tag-names"]);
    let named = options(|o| o.tag_names = names("O,B-PER,I-PER,B-LOC"));
    assert_eq!(outline(&read_with("a.jsonl", file, &named)), "[Ines PER] in [Kiel LOC]");
    let spans = r#"{"text": "to Kiel", "label": [[3, 7, 1]]}"#;
    let named = options(|o| o.tag_names = names("PER,LOC"));
    assert_eq!(outline(&read_with("a.jsonl", spans, &named)), "to [Kiel LOC]");
}

#[test]
fn doccano_counts_utf16_units_or_graphemes() {
    let export =
        |text, spans| format!(r#"{{"id": 4, "text": "{text}", "label": {spans}, "Comments": []}}"#);
    let units = export("🎉顾远到了苏州。", r#"[[2, 4, "PER"], [6, 8, "LOC"]]"#);
    assert_eq!(outline(&read("a.jsonl", &units)), "🎉[顾远 PER]到了[苏州 LOC]。");
    let graphemes = export("☀\u{fe0f}顾远到了苏州。", r#"[[1, 3, "PER"], [5, 7, "LOC"]]"#);
    assert_eq!(outline(&read("a.jsonl", &graphemes)), "☀\u{fe0f}[顾远 PER]到了[苏州 LOC]。");

    let either = export("☀\u{fe0f}到了苏州。", r#"[[3, 5, "LOC"]]"#);
    assert_has(&read("a.jsonl", &either).warnings()[0], &["--offsets graphemes"]);
    let asked = read_with("a.jsonl", &either, &options(|o| o.offsets = Some(Offsets::Graphemes)));
    assert_eq!(outline(&asked), "☀\u{fe0f}到了[苏州 LOC]。");
    assert!(asked.warnings().is_empty());
}

#[test]
fn what_is_written_for_doccano_counts_utf16_units_and_reads_back() {
    let corpus =
        Corpus::from_spans([("🎉顾远到了。", [(1..3, "PER")])], &ReadOptions::default()).unwrap();
    let written = written(&corpus, Format::Doccano);
    assert_has(&written, &[r#""label":[[2,4,"PER"]]"#]);
    assert_eq!(outline(&read("a.jsonl", &written)), "🎉[顾远 PER]到了。");
}

const KIEL: &str = r#"{"start": 3, "end": 7, "text": "Kiel", "labels": ["LOC"]}"#;

fn task(data: &str, results: &[(&str, &str)]) -> String {
    let result = |(kind, value): &(&str, &str)| {
        format!(r#"{{"to_name": "text", "type": "{kind}", "value": {value}}}"#)
    };
    let results: Vec<String> = results.iter().map(result).collect();
    format!(
        r#"{{"id": 1, "data": {data}, "annotations": [{{"result": [{}]}}]}}"#,
        results.join(",")
    )
}

#[test]
fn label_studio_may_keep_the_text_under_any_name() {
    let remark = r#"{"start": 3, "end": 7, "text": ["a port"]}"#;
    let tasks = [
        task(
            r#"{"origin": "mail", "body": "It rains"}"#,
            &[("choices", r#"{"choices": ["dull"]}"#)],
        ),
        task(r#"{"origin": "web", "body": "to Kiel"}"#, &[("labels", KIEL), ("textarea", remark)]),
    ];
    assert_eq!(
        outline(&read("a.json", &format!("[{}]", tasks.join(",")))),
        "It rains | to [Kiel LOC]"
    );
}

#[test]
fn label_studios_minimal_export_is_read_as_the_full_one() {
    let file = format!(
        r#"[{{"body": "to Kiel", "id": 1, "marks": [{{"start": 0, "end": 2, "text": "to", "labels": ["X"]}}], "annotator": 1, "annotation_id": 1}},
            {{"body": "to Kiel", "id": 1, "marks": [{KIEL}], "annotator": 2, "annotation_id": 2}},
            {{"body": "to Ulm", "id": 2, "annotator": null, "annotation_id": null}},
            {{"body": "It rains", "id": 3, "annotator": 1, "annotation_id": 3}}]"#
    );
    let corpus = read("a.json", &file);
    assert_eq!(outline(&corpus), "to [Kiel LOC] | It rains");
    assert_has(&corpus.warnings().join("\n"), &["several annotations", "nobody has annotated"]);
}

#[test]
fn regions_that_cannot_be_read_are_named() {
    let markup = r#"{"start": "/p[1]", "end": "/p[1]", "startOffset": 3, "endOffset": 7, "hypertextlabels": ["LOC"]}"#;
    let tree = r#"{"start": 0, "end": 2, "text": "to", "taxonomy": [["Word", "Short"]]}"#;
    let tasks = [
        task(r#"{"text": "<p>to Kiel</p>"}"#, &[("hypertextlabels", markup)]),
        task(r#"{"text": "to Kiel"}"#, &[("taxonomy", tree), ("labels", KIEL)]),
    ];
    assert_has(
        &refusal("a.json", &format!("[{}]", tasks.join(","))),
        &["hypertextlabels", "taxonomy"],
    );
    let image = task(
        r#"{"image": "ship.png"}"#,
        &[("rectanglelabels", r#"{"x": 2, "rectanglelabels": ["mast"]}"#)],
    );
    assert_has(&refusal("a.json", &format!("[{image}]")), &["no span", "rectanglelabels"]);
}

#[test]
fn fields_that_look_like_annotations_but_give_no_span_are_named() {
    for (record, parts) in [
        (
            r#"{"text": "to Kiel", "label": [], "entities": [[3, 7, "LOC"]]}"#,
            ["no span", "--tag-column entities"],
        ),
        (
            r#"{"tokens": ["to", "Kiel"], "ner": [[3, 7, "LOC"]]}"#,
            ["3..7 LOC", "ends after its 2 tokens"],
        ),
        (r#"{"text": "to Kiel", "entities": "[[3, 7, 'LOC']]"}"#, ["\"entities\"", "no span"]),
        (r#"{"text": "to Kiel", "tags": "O B-LOC"}"#, ["\"tags\"", "no span"]),
        (r#"{"text": "to Kiel", "found": [{"start": 3, "end": 7}]}"#, ["\"found\"", "no span"]),
        (
            r#"{"text": "to Kiel", "triples": [{"subject": "Kiel", "is": "port"}]}"#,
            ["\"triples\"", "no span"],
        ),
    ] {
        assert_has(&refusal("a.jsonl", record), &parts);
    }

    let nested = r#"{"text": "to Kiel", "output": {"entities": [[3, 7, "LOC"]]}}"#;
    assert_has(&refusal("a.jsonl", nested), &["--tag-column output"]);
    let asked = options(|o| o.tag_column = Some("output".into()));
    assert_eq!(outline(&read_with("a.jsonl", nested, &asked)), "to [Kiel LOC]");
}

#[test]
fn a_record_with_no_entity_may_have_other_fields() {
    for fields in [
        r#""tokens": ["It", "rains"], "tags": ["O", "O"], "entities": []"#,
        r#""entities": [], "label": "news", "size": [2, 4], "meta": {"from": "web"}"#,
    ] {
        let corpus = read("a.jsonl", &format!(r#"{{"text": "It rains", {fields}}}"#));
        assert_eq!(corpus.warnings(), ["a.jsonl: it has no entity at all"]);
    }
}

#[test]
fn records_with_both_tags_and_spans_keep_their_order() {
    let corpus = read("a", "Kiel B-LOC\n\nrain O\n\nUlm B-LOC\n");
    assert_eq!(
        outline(&read("a", &written(&corpus, Format::Jsonl))),
        "[Kiel LOC] | rain | [Ulm LOC]"
    );
}

#[test]
fn the_minimal_export_does_not_lose_other_regions_in_silence() {
    let tree = r#"{"start": 0, "end": 2, "text": "to", "taxonomy": [["Word"]]}"#;
    let file = format!(
        r#"[{{"text": "to Kiel", "label": [{KIEL}], "tree": [{tree}], "annotator": 1, "annotation_id": 1}}]"#
    );
    assert_has(&read("a.json", &file).warnings()[0], &["\"tree\"", "cannot be read"]);
}

#[test]
fn spans_within_words_are_offered_characters_first() {
    let file = r#"[["Take 3x20mg", {"entities": [[5, 7, "COUNT"], [7, 11, "DOSE"]]}]]"#;
    assert_eq!(
        hints("a.json", file, &ReadOptions::default()),
        ["--tokenizer char", "--overlaps widen"]
    );
    let by_character = options(|o| o.tokenizer = Some(Tokenizer::Char));
    assert_eq!(outline(&read_with("a.json", file, &by_character)), "Take [3x COUNT][20mg DOSE]");
}

#[test]
fn faulty_records_are_listed_in_short_or_left_out() {
    let good = "{\"text\": \"A teak bench\", \"label\": [[2, 12, \"ITEM\"]]}\n";
    for bad in [
        "{\"text\": \"A cot\", \"label\": [[2, 9, \"BED\"]]}\n",
        "{\"text\": \"A cot\",\n",
        "{\"label\": 1}\n",
    ] {
        let file = format!("{bad}{good}");
        let error = try_read("a.jsonl", &file, &ReadOptions::default()).unwrap_err();
        assert_eq!(hints("a.jsonl", &file, &ReadOptions::default()), ["--skip-bad"]);
        assert!(error.to_string().starts_with("a.jsonl:1: "), "{error}");
        let corpus = read_with("a.jsonl", &file, &skipping_bad());
        assert_eq!(outline(&corpus), "A [teak bench ITEM]");
        assert_has(&corpus.warnings()[0], &["left out 1 faulty record"]);
        // With nothing left, it would not help.
        assert!(hints("a.jsonl", bad, &skipping_bad()).is_empty());
    }
    let overlap = "{\"text\": \"a b c\", \"label\": [[0, 3, \"X\"], [2, 5, \"Y\"]]}\n";
    let past_end = "{\"text\": \"a\", \"label\": [[0, 3, \"X\"]]}\n";
    let refusing = options(|o| o.overlaps = Overlaps::Error);
    let file = overlap.repeat(500) + past_end;
    let message = try_read("a.jsonl", &file, &refusing).unwrap_err().to_string();
    assert_has(
        &message,
        &["line 3:", "line 501:", "497 more", "give --overlaps longest --skip-bad to"],
    );
    assert_eq!(message.lines().count(), 6, "{message}");
}

#[test]
fn a_type_that_is_renamed_to_outside_is_not_in_the_way() {
    let file = r#"{"text": "FC Kiel", "label": [[0, 7, "club"], [3, 7, "town"]]}"#;
    assert_eq!(outline(&read_with("a.jsonl", file, &renaming("club=O,town=LOC"))), "FC [Kiel LOC]");
    let longest = options(|o| o.overlaps = Overlaps::Longest);
    assert_eq!(outline(&read_with("a.jsonl", file, &longest)), "[FC Kiel club]");
}
