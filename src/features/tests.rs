use super::vocabulary::pair;
use super::*;
use crate::Config;
use crate::data::Role::{Begin, End, Inside, Outside, Single};
use crate::data::{Corpus, ReadOptions, Sentence, Tokenizer};
use crate::text::TextRules;

fn fit(settings: &str, text: &str) -> (Features, Fitted) {
    let pairs = [(text.split(' '), text.split(' ').map(|_| "X"))];
    let corpus = Corpus::from_pairs(pairs, &ReadOptions::default()).unwrap();
    let settings = Config::from_toml(settings).unwrap().settings();
    let mut features = Features::new(settings, TextRules::new(Tokenizer::Word), Vec::new(), 0);
    let fitted = features.fit(&corpus, false).unwrap();
    (features, fitted)
}

fn fitted(settings: &str, text: &str) -> Features {
    fit(settings, text).0
}

fn ids(features: &Features, input: usize, text: &str) -> Vec<u32> {
    features.batch(&[&Sentence::from_tokens(text.split(' '))]).lookups.remove(input).ids
}

#[test]
fn tokens_are_folded_and_numbered_by_frequency() {
    let features = fitted("tokens.min_count = 2", "１９９８ ’s １９９８ once 1998 's");
    assert_eq!(features.tokens, ["<unk>", "1998", "'s"]);
    assert_eq!(ids(&features, 0, "1998 １９９８ ’s once"), [1, 1, 2, UNKNOWN]);

    assert_eq!(ids(&fitted("text.fold = false", "１"), 0, "１ 1"), [1, UNKNOWN]);
    let loose = fitted("tokens = { lowercase = true, zero_digits = true }", "A1");
    assert_eq!(ids(&loose, 0, "a7 A0 a"), [1, 1, UNKNOWN]);
}

#[test]
fn a_bigram_is_the_same_seen_from_either_token() {
    let found = ids(&fitted("bigrams.size = 2", "a b a b"), 1, "a b a");
    assert_eq!(found, [UNKNOWN, 1, 1, UNKNOWN, UNKNOWN, UNKNOWN]);
}

#[test]
fn rarer_features_are_hidden_more_often() {
    let settings = "tokens = { unknown_rate = 0.3, rare_unknown_rate = 0.9, unknown_count = 1 }";
    let (_, fitted) = fit(settings, "a a a b b c");
    assert_eq!(fitted.word_dropout[0][1..], [0.3, 1.0 / 3.0, 0.9]);
    let (_, fitted) = fit("bigrams = { size = 2, unknown_count = 6 }", "a b a b");
    assert_eq!((&fitted.word_dropout[0][..], fitted.word_dropout[1][1]), (&[0.0; 3][..], 0.75));
}

#[test]
fn a_batch_spells_each_word_once() {
    let features = fitted("characters.kind = 'cnn'", "aab bb");
    let batch = features.batch(&[&Sentence::from_tokens(["b", "abc", "b"])]);
    assert_eq!(batch.words.unwrap().of_tokens.ids, [1, 0, 1]);
    assert_eq!(batch.lookups[1].ids, [2, 1, 1, UNKNOWN]);
}

#[test]
fn a_gazetteer_takes_longer_matches_first_in_any_case() {
    let phrases =
        ["new york", "york times square", "new"].map(|p| p.split(' ').map(String::from).collect());
    let roles = Gazetteer::from(phrases.to_vec()).roles("in New York Times Square".split(' '));
    assert_eq!(roles, [Outside, Single, Begin, Inside, End]);
}

/// Model files hold these keys.
#[test]
fn keys_never_change() {
    assert_eq!((key("a"), key("foobar")), (0xaf63_dc4c_8601_ec8c, 0x8594_4171_f739_67e8));
    assert_eq!(pair(0, 1), (0x9e37_79b9_7f4a_7c15 ^ 0x4_f1bb_cdcb) + 1);
}
