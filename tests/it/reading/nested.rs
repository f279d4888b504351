//! Spans that overlap: read, derived, scored and written.

use std::collections::BTreeSet;

use bilstm_crf::{Config, Matching, Overlaps, Scheme, Scores, Trainer};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::folder::Folder;
use crate::support::{fit, small};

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

const LEVELS: &str = "Bank B-ORG O\nof I-ORG O\nOslo I-ORG B-LOC\nhired O O\nNora B-PER O\n";

#[test]
fn columns_of_levels_are_read_as_nested() {
    let numbered: String = LEVELS.lines().zip(1..).map(|(row, n)| format!("{n} {row}\n")).collect();
    let innermost_first = "Bank O B-ORG\nof O I-ORG\nOslo B-LOC I-ORG\nhired O O\nNora B-PER O\n";
    let tags = r#""ner_tags": ["B-ORG", "I-ORG", "I-ORG", "O", "B-PER"], "nested_ner_tags": ["O", "O", "B-LOC", "O", "O"]"#;
    for (name, file) in [
        ("a", LEVELS.to_owned()),
        ("a", format!("#\tsource\t[2021]\n{}", numbered.replace(' ', "\t"))),
        ("a", format!("word tag label\n{LEVELS}").replace(' ', "\t")),
        ("a.csv", format!("word;outer;inner\n{}", LEVELS.replace(" O\n", " \n").replace(' ', ";"))),
        ("a", LEVELS.replace(" O\n", "\n")),
        ("a", LEVELS.replace('\n', " O\n")),
        (
            "a",
            LEVELS
                .replace("Bank ", "Bank@")
                .replace("of ", "of@")
                .replace("Oslo ", "Oslo@")
                .replace("hired ", "hired@")
                .replace("Nora ", "Nora@")
                .replace('@', " NN B-NP "),
        ),
        ("a", innermost_first.to_owned()),
        ("a.jsonl", format!(r#"{{"tokens": ["Bank", "of", "Oslo", "hired", "Nora"], {tags}}}"#)),
    ] {
        let corpus = read(name, &file);
        assert_eq!((&*listed(&corpus), corpus.warnings()), (BANK_SPANS, &[][..]), "{file}");
        assert_eq!(outline(&corpus), "[Bank of Oslo ORG] hired [Nora PER]", "{file}");
        let without_banks = read_with(name, &file, &renaming("ORG=O,LOC=GPE"));
        assert_eq!(outline(&without_banks), "Bank of [Oslo GPE] hired [Nora PER]", "{file}");
        let longest = read_with(name, &file, &overlaps(Overlaps::Longest));
        assert_eq!(listed(&longest), "Bank of Oslo/ORG, Nora/PER", "{file}");
        assert_eq!(hints(name, &file, &overlaps(Overlaps::Error)), ["--overlaps longest"]);
    }
    assert_eq!(listed(&read_with("a", LEVELS, &tag_column("3"))), "Oslo/LOC");
    let places = options(|o| o.labels = names("LOC"));
    assert_eq!(listed(&read_with("a", LEVELS, &places)), "Oslo/LOC");
    let rows = "Bank of Oslo hired Nora,B-ORG I-ORG I-ORG O B-PER,O O B-LOC O O\n";
    assert_eq!(listed(&read_with("a.csv", rows, &tag_column("2,3"))), BANK_SPANS);

    let tags_first = "label\ttag\tword\nO\tB-ORG\tFC\nB-LOC\tI-ORG\tKiel\n";
    assert_eq!(listed(&read("a", tags_first)), "FC Kiel/ORG, Kiel/LOC");
    let deep = "FC B-ORG O O\nBad I-ORG B-LOC O\nEms I-ORG I-LOC B-LOC\n";
    assert_eq!(listed(&read("a", deep)), "FC Bad Ems/ORG, Bad Ems/LOC, Ems/LOC");

    // What the first rows of a file show does not settle it.
    let late = "Nora B-PER O\nleft O O\n\n".repeat(10_000) + LEVELS;
    assert_eq!(read("a", &late).type_counts(), [1, 1, 10_001]);
    let dense = late.replace("left O O\n", "");
    assert_eq!(hints("a", &dense, &ReadOptions::default()).last().unwrap(), "--tag-column 2,3");
    let partial = format!("{LEVELS}\nNora B-PER ?\n");
    assert_has(&refusal("a", &partial), &["a:7:", "only the first level"]);
}

#[test]
fn predictions_chunks_and_finer_types_are_never_levels_unless_a_flag_says_so() {
    let both = ["--tag-column 2", "--tag-column 3", "--tag-column 2,3"];
    let predictions = "Bank B-ORG O\nof I-ORG O\nOslo I-ORG B-LOC\nhired O O\nNora B-PER B-PER\n";
    let near_miss = "New B-LOC O\nYork I-LOC B-LOC\nsleeps O O\n";
    let finer = "Nora B-PER B-artist\nsings O O\n";
    let dense = "die B-A O\nStadt I-A O\nKiel I-A B-LOC\nliegt B-B O\n\n".repeat(5);
    let german = "die B-NC O\nStadt I-NC O\nKiel I-NC B-LOC\n. O O\n";
    for file in [predictions, near_miss, finer, &dense, german] {
        assert_eq!(hints("a", file, &ReadOptions::default()), both, "{file}");
    }
    assert_eq!(listed(&read_with("a", predictions, &tag_column("2,3"))), BANK_SPANS);
    let deeper = hints("a", &near_miss.replace('\n', " O\n"), &ReadOptions::default());
    assert_eq!(deeper.last().unwrap(), "--tag-column 2,3,4");
    let named = format!("word level1 level2\n{finer}");
    assert_eq!(listed(&read("a", &named)), "Nora/PER, Nora/artist");
    let guessed = read("a", &format!("word gold pred\n{LEVELS}"));
    assert_eq!(listed(&guessed), "Bank of Oslo/ORG, Nora/PER");
    assert_eq!(listed(&read("a", &LEVELS.replace("ORG", "NP").replace("PER", "NP"))), "Oslo/LOC");
}

#[test]
fn what_is_written_reads_back_to_the_same_spans() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let formats = [Format::Conll, Format::Csv, Format::Jsonl, Format::Doccano, Format::LabelStudio];
    for case in 0..300 {
        let mut sentences = Vec::from_iter((0..1 + case % 7).map(|_| random_spans(rng)));
        sentences[0].insert((0, 1, "PER"));
        let corpus = corpus_of(&sentences);
        let format = formats[case % formats.len()];
        let mut writing = WriteOptions::default();
        writing.scheme = Some([Scheme::Bio, Scheme::Iob1, Scheme::Bioes][case % 3]);
        let mut file = Vec::new();
        corpus.write_with(&mut file, format, &writing).unwrap();
        let file = String::from_utf8(file).unwrap();
        let again = read(if format == Format::Csv { "a.csv" } else { "a" }, &file);
        let spans_of = |sentence| {
            let spans = again.entities(sentence).into_iter();
            BTreeSet::from_iter(spans.map(|(tokens, kind)| (tokens.start, tokens.end, kind)))
        };
        assert_eq!(Vec::from_iter(again.sentences().iter().map(spans_of)), sentences, "{file}");
    }
    let bank = read("a.jsonl", BANK);
    assert_eq!(written(&bank, Format::Conll), LEVELS.replace(' ', "\t") + "\n");
    let refused = bank.write_with(Vec::new(), Format::Conllu, &WriteOptions::default());
    assert_has(&refused.unwrap_err().to_string(), &["conllu", "overlap", "--overlaps longest"]);
}

#[test]
fn the_brackets_of_peoples_daily_nest_on_request() {
    let file = "[中国/ns 银行/n]nt 和/c [王/nr 明/nr 基金会/n]nt 在/p [青溪/ns]nt 。/w\n";
    let read_as = |format| read_with("a", file, &ReadOptions::default().format(format));
    let nested = read_as(Format::NestedWordPos);
    assert_eq!(listed(&nested), "中国银行/ORG, 中国/LOC, 王明基金会/ORG, 王明/PER, 青溪/ORG");
    assert_eq!(listed(&nested.flattened()), listed(&read_as(Format::WordPos)));
}

#[test]
fn score_finds_the_levels_of_the_gold_and_of_the_predictions() {
    let folder = Folder::new();
    let beside = |tags: [&str; 5]| -> String {
        LEVELS.lines().zip(tags).map(|(row, tags)| format!("{row} {tags}\n")).collect()
    };
    folder.write("gold.conll", LEVELS);
    folder.write("gold.jsonl", BANK);
    folder.write("flat.conll", beside(["B-ORG", "I-ORG", "I-ORG", "O", "B-PER"]));
    folder.write("nested.conll", beside(["B-ORG O", "I-ORG O", "I-ORG B-LOC", "O O", "O O"]));
    folder.write("none.conll", beside(["O"; 5]));
    folder.write("outer.conll", "Bank B-ORG\nof I-ORG\nOslo I-ORG\nhired O\nNora B-LOC\n");
    let counts = |files: &str| {
        let scores = &folder.json(&format!("score {files} --json"), "")[0];
        let counts = [
            &scores["gold"],
            &scores["predicted"],
            &scores["correct"],
            &scores["inner"]["correct"],
        ];
        counts.map(|count| count.as_i64().unwrap_or(-1))
    };
    for (file, expected) in
        [("flat", [3, 2, 2, 0]), ("nested", [3, 2, 2, 1]), ("none", [3, 0, 0, 0])]
    {
        assert_eq!(counts(&format!("{file}.conll")), expected, "{file}");
        assert_eq!(counts(&format!("gold.conll {file}.conll")), expected, "{file}");
    }
    assert_eq!(counts("gold.jsonl nested.conll"), [3, 2, 2, 1]);
    assert_eq!(counts("gold.jsonl gold.conll"), [3, 3, 3, 1]);
    assert_eq!(counts("gold.conll gold.jsonl"), [3, 3, 3, 1]);
    assert_eq!(counts("outer.conll gold.conll"), [2, 3, 1, -1]);
    assert_eq!(counts("nested.conll --tag-column 2"), [2, 2, 1, -1]);
    assert_has(
        &folder.output("check gold.conll", ""),
        &["as levels", "inner spans: 1, other overlaps: 0; up to 2 deep"],
    );
}

#[test]
fn a_flat_model_misses_inner_entities_and_the_report_shows_them() {
    let folder = Folder::new();
    let spans = r#"[[0, 3, "PER"], [0, 1, "PER"], [2, 4, "<X>"], [5, 8, "LOC"], [5, 8, "PER"]]"#;
    folder.write("a.jsonl", format!(r#"{{"text": "张小红去了哈尔滨。", "label": {spans}}}"#));
    let scores = &folder.json("eval model a.jsonl --json --report a.html", "")[0];
    assert_eq!((&scores["gold"], &scores["correct"]), (&5.into(), &2.into()));
    assert_eq!(scores["inner"], serde_json::json!({"recall": 0.0, "gold": 1, "correct": 0}));
    assert_eq!(scores["errors"]["missed"], 3);

    let page = String::from_utf8(folder.read("a.html")).unwrap();
    let bracket = |mark: &str| {
        let (_, rest) = mark.split_once("data-label=\"").unwrap();
        format!("[{} {}", rest.split_once('"').unwrap().0, rest.split_once('>').unwrap().1)
    };
    let marked =
        String::from_iter(page.split("<mark ").skip(1).map(bracket)).replace("</mark>", "]");
    let marked = marked.replace("&#60;", "&lt;").replace("&#62;", "&gt;");
    let gold = "[PER [PER 张]小[&lt;X&gt;… 红]][…&lt;X&gt; 去]了[LOC [PER 哈尔滨]]。";
    assert_has(&marked, &[gold]);
    assert_has(&page, &["Recall of inner entities"]);
}

#[test]
fn a_nested_model_shows_its_entities_in_each_style() {
    let folder = Folder::new();
    let file = format!("{LEVELS}\nNora B-PER O\nleft O O\nOslo B-LOC O\n\n").repeat(60);
    let trainer = Trainer::new(small(Config::default(), "training.epochs=12"));
    folder.write("nested", fit(&trainer, &read("a", &file), None).to_bytes());
    let tag = |style: &str| {
        folder.output(&format!("tag nested --to {style}"), "Bank of Oslo hired Nora\n")
    };
    assert_eq!(tag("text"), "[Bank of [Oslo LOC] ORG] hired [Nora PER]\n");
    assert_eq!(tag("conll"), LEVELS.replace(' ', "\t") + "\n");
    assert_has(&tag("html"), &["\"ORG\">Bank of <mark", "\"LOC\">Oslo</mark></mark> hired"]);

    let both =
        folder.output("tag nested --from conll --to conll", &format!("-DOCSTART- O O\n\n{file}"));
    assert!(both.lines().all(|row| row.is_empty() || row.split(' ').count() == 5), "{both}");
    let scores = &folder.json("score --json", &both)[0];
    assert_eq!((&scores["f1"], &scores["inner"]["correct"]), (&1.0.into(), &60.into()));
}
