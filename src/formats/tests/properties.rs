//! Round trips through each format and scheme, and damaged files.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{outline, read_as};
use crate::corpus::{Corpus, Sentence};
use crate::formats::Format::{Conll, Conllu, Csv, Doccano, Jsonl, LabelStudio, Segmented, WordPos};
use crate::formats::WriteOptions;
use crate::formats::options::{Format, ReadOptions};
use crate::tags::{Scheme, Tag, TagSet, Task};
use crate::text::TextRules;

const SCHEMES: [Scheme; 5] =
    [Scheme::Bio, Scheme::Iob1, Scheme::Bioes, Scheme::Bmes, Scheme::Bilou];
const WORDS: &[&str] =
    &["Ada", "北", "𠮷", "#", "\"", "\"a\"", "a,b;", "=1+1", "'", "a/b", "-", "1", "_"];
const SPAN_TAGS: &[&str] = &["O", "B-X", "I-X", "B-Y-Z", "E-Y-Z", "S-X"];

type Choices = &'static [&'static str];

fn corpora(task: Task, tokens: Choices, tags: Choices) -> impl Strategy<Value = Corpus> {
    vec(vec((select(tokens), select(tags)), 1..6), 1..4).prop_map(move |sentences| {
        let pairs =
            sentences.into_iter().map(|rows| rows.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
        Corpus::from_pairs(pairs, &ReadOptions::default().task(task)).unwrap()
    })
}

/// A corpus, and a format and scheme that can hold it.
fn conversions() -> impl Strategy<Value = (Corpus, Format, Option<Scheme>)> {
    let spans = corpora(Task::Spans, WORDS, SPAN_TAGS);
    let labels = corpora(Task::Labels, WORDS, &["NOUN", "NN|SYM", "B", "."]);
    let words = corpora(Task::Segmentation, &["北", "𠮷", "1", "#"], &["B", "M", "E", "S"]);
    prop_oneof![
        (
            spans,
            select(&[Conll, Conllu, Csv, Jsonl, Doccano, LabelStudio][..]),
            select(&SCHEMES[..]).prop_map(Some)
        ),
        (labels, select(&[Conll, Conllu, Csv, Jsonl, WordPos][..]), Just(None)),
        (words, select(&[Conll, Conllu, Csv, Jsonl, Segmented][..]), Just(None)),
    ]
}

fn written((corpus, format, scheme): &(Corpus, Format, Option<Scheme>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    corpus
        .write_with(&mut bytes, *format, &WriteOptions { scheme: *scheme, as_predictions: false })
        .unwrap();
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_reads_back_the_same(case in conversions()) {
        let again = read_as("a", written(&case), &ReadOptions::default().format(case.1).task(case.0.task()));
        prop_assert_eq!(outline(&again.unwrap()), outline(&case.0));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_by_name(
        case in conversions(),
        edits in vec((any::<Index>(), 0..3_usize, "[\t\r\n \"|?,:/\\[\\]{}0-9BI-]{0,2}|.|"), 1..5),
        cut in proptest::option::weighted(0.2, any::<Index>()),
    ) {
        let mut bytes = written(&case);
        for (at, length, text) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + length), text.bytes());
        }
        bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len() + 1)));
        match read_as("name", bytes, &ReadOptions::default().format(case.1)) {
            Err(error) => prop_assert!(error.to_string().starts_with("name:")),
            Ok(corpus) => {
                TextRules::fit(&corpus, None).cut(corpus.sentences()[0].text(), true);
                prop_assert!(has_legal_gold(&corpus));
            }
        }
    }

    #[test]
    fn any_partial_labels_leave_a_legal_path(
        corpus in corpora(Task::Spans, WORDS, &["O", "?", "?", "B-X", "I-X", "I-Y", "B-X|I-Y", "O|B-Y"]),
        with_ends in corpora(Task::Spans, WORDS, &["O", "?", "B-X", "I-X", "E-X", "E-Y", "S-Y|B-X"]),
    ) {
        prop_assert!(has_legal_gold(&corpus) && has_legal_gold(&with_ends));
    }
}

/// Whether training on it would have a finite loss, in each scheme that a model may have. Only a
/// corpus with nothing labelled may be refused.
fn has_legal_gold(corpus: &Corpus) -> bool {
    let is_labelled = |sentence: &Sentence| {
        let mut tags = (0..sentence.len()).flat_map(|i| corpus.allowed_tags(sentence, i));
        tags.any(|&tag| tag != Tag::OUTSIDE)
    };
    let has_labels = corpus.sentences().iter().any(is_labelled);
    [None, Some(Scheme::Bio), Some(Scheme::Bioes)].into_iter().all(|inner| {
        match TagSet::fit(corpus, inner) {
            Ok(set) => {
                corpus.sentences().iter().all(|sentence| has_legal_path(&set, corpus, sentence))
            }
            Err(_) => !has_labels,
        }
    })
}

fn has_legal_path(set: &TagSet, corpus: &Corpus, sentence: &Sentence) -> bool {
    let gold = set.encoder(corpus).gold(sentence);
    let allowed = |t| gold.allowed(t).map(|id| id as usize);
    let mut reached: Vec<usize> = allowed(0).filter(|&j| set.can_start(j)).collect();
    for t in 1..gold.len() {
        reached = allowed(t).filter(|&j| reached.iter().any(|&i| set.can_follow(i, j))).collect();
    }
    reached.into_iter().any(|j| set.can_end(j))
}
