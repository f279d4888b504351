//! Text rules fitted to corpora, corpora split into characters, and paragraphs.

use super::corpus::Corpus;
use crate::formats::{Ends, ReadOptions};
use crate::tags::Task;
use crate::text::{TextRules, Tokenizer};

/// From sentences of `token/tag` pairs. A token with no tag is outside.
fn corpus(sentences: &[&str]) -> Corpus {
    let pairs = sentences.iter().map(|sentence| {
        let pairs = sentence.split(' ').map(|pair| pair.rsplit_once('/').unwrap_or((pair, "O")));
        pairs.unzip::<_, _, Vec<_>, Vec<_>>()
    });
    Corpus::from_pairs(pairs, &ReadOptions::default()).unwrap()
}

fn first_sentence(corpus: &Corpus) -> String {
    let sentence = &corpus.sentences()[0];
    let pairs = sentence.tokens().zip(corpus.tags(sentence));
    Vec::from_iter(pairs.map(|(token, tag)| format!("{token}/{tag}"))).join(" ")
}

fn tokens(rules: &TextRules, text: &str) -> String {
    Vec::from_iter(rules.tokens(text).into_iter().map(|token| &text[token])).join(" ")
}

#[test]
fn the_word_tokenizer_keeps_whole_what_the_data_does() {
    let text = "@bo_k: #MondayWalk :) f.eks. isn't it (so):";
    let tweets = corpus(&[
        "Ada/B-PER and @ada_l can't join #SundayRun :) f.eks. today ):",
        "Ada/B-PER ( maybe ) : later ( or never ) : who knows",
    ]);
    let expected = "@bo_k : #MondayWalk :) f.eks. isn't it ( so ) :";
    assert_eq!(tokens(&TextRules::fit(&tweets, None), text), expected);

    let news = corpus(&["Ada/B-PER ca n't join the run today"]);
    let expected = "@ bo_k : # MondayWalk : ) f.eks . is n't it ( so ) :";
    assert_eq!(tokens(&TextRules::fit(&news, None), text), expected);
}

#[test]
fn a_mask_is_dropped_if_the_data_breaks_it() {
    let masks = |sentence| TextRules::fit(&corpus(&[sentence]), None).masks;
    let plain = masks("买 N/B-X 9/I-X 5/I-X 😀 王/B-X");
    assert!(plain.runs && plain.emoji && plain.graphemes && plain.line_breaks);
    assert!(!masks("期 T/B-X 2/I-X N/B-X 0/I-X").runs);
    assert!(!masks("王/B-X 😀/I-X 来").emoji);

    let record = Corpus::from_spans([("New\nYork won", [(0..8, "LOC")])], &ReadOptions::default());
    let rules = TextRules::fit(&record.unwrap(), None);
    assert!(!rules.masks.line_breaks && !rules.sentences.at_line_breaks);

    let first = TextRules::fit(&corpus(&["苏/B-X 州/I-X"]), None);
    let grown = first.grown(&corpus(&["蘇/B-X 😀/I-X"]));
    assert_eq!((first.masks.emoji, &*first.respelled("蘇")), (true, "苏"));
    assert_eq!((grown.masks.emoji, &*grown.respelled("蘇")), (false, "蘇"));
}

#[test]
fn words_are_split_into_characters_in_the_scheme_of_the_data() {
    let cases = [
        ("林岚/B-PER 在 青溪/B-LOC 镇/I-LOC", "林/B-PER 岚/I-PER 在/O 青/B-LOC 溪/I-LOC 镇/I-LOC"),
        ("林岚/S-PER 青溪/B-LOC 镇/E-LOC", "林/B-PER 岚/E-PER 青/B-LOC 溪/I-LOC 镇/E-LOC"),
        ("林岚/B-A|B-B 在 青溪/?", "林/B-A|B-B 岚/I-A|I-B 在/O 青/? 溪/?"),
        ("青溪镇/ns 在/p 开店/v", "青/B-ns 溪/I-ns 镇/E-ns 在/S-p 开/B-v 店/E-v"),
        ("开店/v 青溪/? 在/p", "开/B-v 店/E-v 青/B-p|B-v 溪/E-p|E-v 在/S-p"),
    ];
    for (words, characters) in cases {
        let words = corpus(&[words]);
        assert!(words.is_learnt_by_character());
        let split = words.by_character();
        assert_eq!(first_sentence(&split), characters);
        assert_eq!((split.task(), split.given_task()), (Task::Spans, words.task()));
        assert!(!split.is_learnt_by_character());
    }
    let mixed = corpus(&["去了 New/B-LOC York/I-LOC 开店"]).by_character();
    assert_eq!(mixed.sentences()[0].text(), "去了New York开店");
    assert!(!corpus(&["Ada/B-PER left 苏州/B-LOC for good"]).is_learnt_by_character());
}

#[test]
fn spans_that_raw_text_cannot_give_are_reported_with_an_example_and_a_remedy() {
    let words = corpus(&["林岚/B-PER 在 青溪/B-LOC 开店 。", "苏州/B-LOC"]);
    assert_eq!(words.reachability(None).warning(), None);
    let by_word = words.reachability(Some(Tokenizer::Word));
    assert_eq!((by_word.spans, by_word.unreachable), (3, 2));
    assert_eq!(
        *by_word.warning().unwrap(),
        "sentences:1: 66.7% of its 3 spans cannot be found in raw text, so tagging raw text will \
         score lower than eval shows: for \"林岚\" it gives \"林岚在青溪开店\"; train a new model \
         with --tokenizer char, or tag text that is already cut like this file, with --from conll"
    );

    let english = corpus(&["Ada/B-PER 's flight left ( late ) for Oslo/B-LOC ."]);
    assert_eq!(english.reachability(None).warning(), None);
    // By character, a run of Latin letters stays one token, but a word of another alphabet does not.
    assert_eq!(english.reachability(Some(Tokenizer::Char)).warning(), None);
    let russian = corpus(&["Ада/B-PER уехала в Осло/B-LOC ."]);
    assert_eq!(
        *russian.reachability(Some(Tokenizer::Char)).warning().unwrap(),
        "sentences:1: 60.0% of its 5 tokens are cut otherwise in raw text, so tagging raw text will \
         score lower than eval shows: for \"Ада\" it gives \"А\" \"д\" \"а\"; train a new model with \
         --tokenizer word, or tag text that is already cut like this file, with --from conll"
    );
    let across = corpus(&["They saw Stop/B-FILM !/I-FILM Thief/I-FILM again"]).reachability(None);
    assert!(across.warning().unwrap().contains("reaches across the end of a sentence"));
}

#[test]
fn test_data_that_is_cut_unlike_the_training_data_is_named() {
    let words = corpus(&["林岚/B-PER 在 青溪/B-LOC 开店"]);
    let characters = words.by_character();
    assert_eq!(words.cut_warning(&TextRules::fit(&characters, None)), None);
    let by_word = TextRules::fit(&words, Some(Tokenizer::Word));
    assert!(characters.cut_warning(&by_word).unwrap().contains("other tokens than this file"));
}

#[test]
fn inner_spans_are_split_counted_and_summed_as_the_others_are() {
    let read = |inner: &str| {
        let record = format!(
            r#"{{"tokens": ["Bưu_điện", "Hà_Nội"], "ner": [[0, 2, "ORG"], [1, 2, "{inner}"]]}}"#
        );
        let options = ReadOptions { ends: Some(Ends::Excluded), ..Default::default() };
        Corpus::from_reader(record.as_bytes(), "a.jsonl", &options).unwrap()
    };
    let words = read("LOC");
    let syllables = words.by_syllable();
    let alike = words.split_like(&TextRules::fit(&syllables, None));
    for corpus in [&syllables, &*alike] {
        assert_eq!(corpus.entities(&corpus.sentences()[0]), [(0..4, "ORG"), (2..4, "LOC")]);
    }
    assert!(
        words.types_in_use().eq(["LOC", "ORG"]) && words.flattened().types_in_use().eq(["ORG"])
    );
    assert!(!words.can_spare(&[0], &mut [1, 2]) && words.can_spare(&[0], &mut [2, 2]));
    assert_ne!(words.checksum(), read("GPE").checksum());
    assert_eq!(words.flattened().checksum(), read("GPE").flattened().checksum());
}
