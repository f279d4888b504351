//! Spans that overlap: read, derived, scored and written.

use std::collections::BTreeSet;

use bilstm_crf::{Matching, Overlaps, Scores};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const BANK: &str = r#"{"text": "Bank of Oslo hired Nora", "label": [[8, 12, "LOC"], [0, 12, "ORG"], [8, 12, "LOC"], [19, 23, "PER"]]}"#;
const BANK_SPANS: &str = "Bank of Oslo/ORG, Oslo/LOC, Nora/PER";

/// Each span of each sentence as `text/TYPE`.
fn listed(corpus: &Corpus) -> String {
    let mut spans = Vec::new();
    for sentence in corpus.sentences() {
        for (tokens, kind) in corpus.entities(sentence) {
            let bytes = sentence.range(tokens.start).start..sentence.range(tokens.end - 1).end;
            spans.push(format!("{}/{kind}", &sentence.text()[bytes]));
        }
    }
    spans.join(", ")
}

fn overlaps(rule: Overlaps) -> ReadOptions {
    options(|options| options.overlaps = rule)
}

type TokenSpans = BTreeSet<(usize, usize, &'static str)>;

/// Up to six spans on ten tokens, which nest, cross and share their tokens.
fn random_spans(rng: &mut impl Rng) -> TokenSpans {
    let count = rng.random_range(0..7);
    let mut span = |_| {
        let start = rng.random_range(0..10);
        let end = rng.random_range(start + 1..=10.min(start + 4));
        (start, end, ["LOC", "ORG", "PER"][rng.random_range(0..3)])
    };
    (0..count).map(&mut span).collect()
}

fn corpus_of(sentences: &[TokenSpans]) -> Corpus {
    let text = |spans: &TokenSpans| {
        let spans = Vec::from_iter(spans.iter().map(|&(s, e, kind)| (2 * s..2 * e - 1, kind)));
        ("a b c d e f g h i j", spans)
    };
    Corpus::from_spans(sentences.iter().map(text), &ReadOptions::default()).unwrap()
}

#[test]
fn spans_that_overlap_are_read_unless_a_rule_says_otherwise() {
    let corpus = read("a.jsonl", BANK);
    assert_eq!((&*listed(&corpus), corpus.warnings().len()), (BANK_SPANS, 0));
    assert_eq!(outline(&corpus), "[Bank of Oslo ORG] hired [Nora PER]");
    assert_eq!(corpus.types(), ["LOC", "ORG", "PER"]);
    assert_eq!(corpus.type_counts(), [1, 1, 1]);

    let longest = read_with("a.jsonl", BANK, &overlaps(Overlaps::Longest));
    assert_eq!(listed(&longest), "Bank of Oslo/ORG, Nora/PER");
    assert_eq!(listed(&corpus.flattened()), listed(&longest));
    assert_eq!(hints("a.jsonl", BANK, &overlaps(Overlaps::Error)), ["--overlaps longest"]);
    assert_eq!(
        outline(&read_with("a.jsonl", BANK, &renaming("ORG=O"))),
        "Bank of [Oslo LOC] hired [Nora PER]"
    );

    // No sentence ends within a span that only crosses another.
    let crossing = r#"{"text": "A b c d. E f", "label": [[0, 7, "Y"], [0, 7, "X"], [6, 10, "Z"]]}"#;
    assert_eq!(listed(&read("a.jsonl", crossing)), "A b c d/X, A b c d/Y, d. E/Z");
}

#[test]
fn widening_keeps_nested_spans() {
    let file =
        r#"{"text": "Bank of Oslo", "label": [[0, 12, "ORG"], [8, 11, "LOC"], [8, 12, "LOC"]]}"#;
    let corpus = read_with("a.jsonl", file, &overlaps(Overlaps::Widen));
    assert_eq!(listed(&corpus), "Bank of Oslo/ORG, Oslo/LOC");
}

#[test]
fn spans_pile_up_to_a_limit_and_only_with_a_known_type() {
    let pile = |depth: usize| {
        let spans = Vec::from_iter((1..=depth).map(|n| format!("[0, {}, \"X\"]", 2 * n - 1)));
        format!("{{\"text\": \"{}\", \"label\": [{}]}}", "a ".repeat(depth), spans.join(","))
    };
    assert_eq!(read("a.jsonl", &pile(64)).type_counts(), [64]);
    assert_has(
        &refusal("a.jsonl", &pile(65)),
        &["65 spans overlap", "limit is 64", "--overlaps longest"],
    );
    assert_has(&refusal("a.jsonl", &BANK.replace("LOC", "LOC|GPE")), &["overlaps 8..12 LOC|GPE"]);
}

#[test]
fn records_with_one_doc_are_one_document() {
    let record = |doc| {
        format!(
            r#"{{"doc": "{doc}", "tokens": ["in", "Oslo"], "ner": [[1, 1, "LOC"], [0, 1, "X"]]}}"#
        )
    };
    let corpus = read("a.jsonl", &["a", "a", "b", "a"].map(record).join("\n"));
    assert_eq!(documents(&corpus), [0, 0, 1, 2]);
    assert_eq!(listed(&corpus.select([2])), "in Oslo/X, Oslo/LOC");
}

#[test]
fn derived_corpora_keep_the_inner_spans() {
    let words = r#"{"tokens": ["中国", "银行", "行长"], "ner": [[0, 1, "ORG"], [0, 0, "LOC"]]}"#;
    let characters = read("a.jsonl", words).by_character();
    assert_eq!(characters.entities(&characters.sentences()[0]), [(0..4, "ORG"), (0..2, "LOC")]);
    let joined = Corpus::join([read("a", "May S-DATE\n"), read("a.jsonl", BANK)]).unwrap();
    assert_eq!(listed(&joined), format!("May/DATE, {BANK_SPANS}"));
}

#[test]
fn scores_are_those_of_the_two_sets() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let gold = Vec::from_iter((0..300).map(|_| random_spans(rng)));
    let mut predicted = Vec::from_iter((0..300).map(|_| random_spans(rng)));
    let (mut correct, mut inner, mut inner_correct) = (0, 0, 0);
    for (gold, predicted) in gold.iter().zip(&mut predicted) {
        predicted.extend(gold.iter().filter(|_| rng.random_bool(0.5)));
        correct += gold.intersection(predicted).count();
        for span @ &(start, end, _) in gold {
            if gold.iter().any(|&(s, e, _)| s <= start && end <= e && e - s > end - start) {
                inner += 1;
                inner_correct += usize::from(predicted.contains(span));
            }
        }
    }
    let count = |sentences: &[TokenSpans]| sentences.iter().map(BTreeSet::len).sum::<usize>();
    let compare = |a: &Corpus, b: &Corpus| Scores::compare(a, b, Matching::Lenient).unwrap();
    let (nested, found) = (corpus_of(&gold), corpus_of(&predicted));
    let scores = compare(&nested, &found);
    assert_eq!(
        (scores.gold, scores.predicted, scores.correct),
        (count(&gold), count(&predicted), correct)
    );
    assert_eq!(scores.inner.map(|own| (own.gold, own.correct)), Some((inner, inner_correct)));
    assert_has(
        &scores.to_string(),
        &["recall of inner entities", &format!("({inner_correct} of {inner})")],
    );

    let flat = compare(&nested.flattened(), &found.flattened());
    assert_eq!((flat.inner, flat.accuracy), (None, scores.accuracy));
    assert!(!serde_json::to_string(&flat).unwrap().contains("inner"));
}
