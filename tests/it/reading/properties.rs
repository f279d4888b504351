//! What holds of any file that is read with no flag, though its words look like tags and headers.

use bilstm_crf::workflow::{Content, ConvertRequest, Data, convert};
use bilstm_crf::{Matching, Scores};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

const WORDS: &[&str] = &[
    "Ines", "left", "Kiel", "Röth", "苏", "州", "🎉", "1", "2", "U.S.", "O", "B-X", "word", "tag",
    "#", "\"", ",", ".",
];
const TAGS: &[&str] = &["O", "O", "O", "B-PER", "I-PER", "B-LOC"];
const EXTRA_VALUES: &[&[&str]] =
    &[&["NN", "VB"], &["B-ORG", "O", "O"], &["O"], &["ok", "seen"], &["3", "4"]];
const SHAPES: usize = 12;

type Sentences = Vec<Vec<(&'static str, &'static str)>>;

fn sentences() -> impl Strategy<Value = Sentences> {
    vec(vec((select(WORDS), select(TAGS)), 1..7), 1..5)
}

/// The name and the content of a file in one of the shapes, with any `extra` column or field: its name,
/// and the values that it has in turn.
fn file(
    sentences: &Sentences,
    shape: usize,
    extra: Option<(&str, &[&str])>,
) -> (&'static str, String) {
    let cell = |i: usize| extra.map(|(_, values)| values[i % values.len()]);
    let table = |header: &[&str], separator: &str| {
        let mut text = String::new();
        if !header.is_empty() {
            text = Vec::from_iter(header.iter().copied().chain(extra.map(|(name, _)| name)))
                .join(separator)
                + "\n";
        }
        for (number, sentence) in sentences.iter().enumerate() {
            for (i, &(word, tag)) in sentence.iter().enumerate() {
                let (id, quoted) =
                    (number.to_string(), format!("\"{}\"", word.replace('"', "\"\"")));
                let cells =
                    if separator == "," { vec![&*id, &quoted, tag] } else { vec![word, tag] };
                text += &(Vec::from_iter(cells.into_iter().chain(cell(i))).join(separator) + "\n");
            }
            text.push('\n');
        }
        text
    };
    match shape {
        0 => ("a.txt", table(&[], " ")),
        1 => ("a.tsv", table(&["word", "ner"], "\t")),
        2 => ("a.csv", table(&["sentence", "token", "tag"], ",")),
        _ => {
            let records = sentences.iter().map(|sentence| {
                let mut record = record(sentence, shape);
                if let Some((name, _)) = extra.filter(|(name, _)| record.get(name).is_none()) {
                    record[name] = (0..sentence.len()).filter_map(cell).collect();
                }
                format!("{record}\n")
            });
            ("a.jsonl", records.collect())
        }
    }
}

fn record(sentence: &[(&str, &str)], shape: usize) -> serde_json::Value {
    let (words, tags): (Vec<&str>, Vec<&str>) = sentence.iter().copied().unzip();
    let text = words.join(" ");
    let length = |tokens: &[&str]| tokens.join(" ").chars().count();
    let starts = (0..tags.len()).filter(|&i| {
        tags[i] != "O" && (i == 0 || tags[i] != "I-PER" || !tags[i - 1].ends_with("PER"))
    });
    let spans = starts.map(|i| {
        let (kind, more) = (&tags[i][2..], tags[i + 1..].iter().take_while(|tag| **tag == "I-PER"));
        let j = i + 1 + if kind == "PER" { more.count() } else { 0 };
        let (end, quote) = (length(&words[..j]), words[i..j].join(" "));
        let start = end - quote.chars().count();
        match shape {
            4 | 11 => json!([start, end, kind]),
            5 => json!([start, end - 1, kind]),
            6 => json!({"start": start, "end": end, "type": kind, "text": quote}),
            7 => json!([format!("T{i}"), kind, start, end]),
            8 => json!({"type": kind, "text": quote}),
            9 => json!([i, j, kind]),
            _ => json!([i, j - 1, kind]),
        }
    });
    match shape {
        3 => json!({"tokens": words, "tags": tags}),
        9 | 10 => json!({"tokens": words, "ner": Vec::from_iter(spans)}),
        11 => json!({"id": 1, "text": text, "label": Vec::from_iter(spans), "Comments": []}),
        _ => json!({"text": text, "entities": Vec::from_iter(spans)}),
    }
}

/// Each span as its type and its text, with the text that comes before it in its sentence.
fn spans(corpus: &Corpus) -> Vec<String> {
    let records = written(corpus, Format::Jsonl);
    let records =
        records.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let spans = records.flat_map(|record| {
        let before = |span: &serde_json::Value| {
            record["text"].as_str().unwrap().chars().take(span["start"].as_u64().unwrap() as usize)
        };
        let spans = record["entities"].as_array().into_iter().flatten();
        Vec::from_iter(spans.map(|span| {
            format!("{}{}{}", String::from_iter(before(span)), span["label"], span["text"])
                .replace(' ', "")
        }))
    });
    spans.collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_file_that_is_read_scores_100_against_itself(sentences in sentences(), shape in 0..SHAPES) {
        let (name, text) = file(&sentences, shape, None);
        let options = ReadOptions::default();
        prop_assume!(try_read(name, &text, &options).is_ok());
        let folder = tempfile::TempDir::new().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, &text).unwrap();
        let (gold, predicted) = Corpus::read_gold_and_predicted(&path, &path, &options).unwrap();
        let scores = Scores::compare(&gold, &predicted, Matching::Lenient).unwrap();
        prop_assert_eq!([scores.gold, scores.predicted], [scores.correct; 2], "{}", text);
    }

    #[test]
    fn converting_a_file_and_reading_it_back_keeps_its_spans(
        sentences in sentences(),
        shape in 0..SHAPES,
        (to, new_name) in select(&[(Format::Jsonl, "b"), (Format::Doccano, "b"), (Format::LabelStudio, "b"), (Format::Csv, "b.csv"), (Format::Conll, "b")][..]),
    ) {
        let (name, text) = file(&sentences, shape, None);
        let corpus = try_read(name, &text, &ReadOptions::default());
        prop_assume!(corpus.as_ref().is_ok_and(|corpus| !spans(corpus).is_empty()));
        let data = Data { content: Content::Bytes(name.into(), text.clone().into()), options: ReadOptions::default() };
        let converted = convert(&ConvertRequest { data, to, writing: WriteOptions::default() }).unwrap().text;
        // Columns whose words are all tags are refused, as they may have been swapped.
        match try_read(new_name, &converted, &ReadOptions::default()) {
            Ok(again) => prop_assert_eq!(spans(&again), spans(&corpus.unwrap()), "{}\n{}", text, converted),
            Err(error) => prop_assert!(error.to_string().contains("look like tags"), "{error}\n{converted}"),
        }
    }

    #[test]
    fn an_added_column_or_field_changes_nothing_or_gives_a_message(
        sentences in sentences(),
        shape in 0..SHAPES,
        name in select(&["pos", "pos_tags", "label", "tags", "ner", "bio", "pred", "note", "size"][..]),
        values in select(EXTRA_VALUES),
    ) {
        let read = |extra| {
            let (name, text) = file(&sentences, shape, extra);
            (try_read(name, &text, &ReadOptions::default()), text)
        };
        if let ((Ok(plain), _), (Ok(added), text)) = (read(None), read(Some((name, values)))) {
            let is_told = added.warnings().iter().any(|warning| !plain.warnings().contains(warning));
            // Entities within the others are a level of them.
            let mut others = spans(&added);
            others.retain(|span| !(added.type_counts() != added.flattened().type_counts() && span.contains("\"ORG\"")));
            prop_assert!(is_told || spans(&plain).is_empty() || others == spans(&plain), "{}", text);
        }
    }
}
