use ndarray::array;

use super::counts::Counts;
use super::vocabulary::pair;
use super::*;
use crate::config::Config;
use crate::corpus::{Corpus, Sentence};
use crate::formats::ReadOptions;
use crate::tags::Role::{Begin, End, Inside, Outside, Single};
use crate::text::{TextRules, Tokenizer};

/// One sentence. Spaces part its tokens.
fn corpus(text: &str) -> Corpus {
    let pairs = [(text.split(' '), text.split(' ').map(|_| "X"))];
    Corpus::from_pairs(pairs, &ReadOptions::default()).unwrap()
}

fn unfitted(settings: &str) -> Features {
    let settings = Config::from_toml(settings).unwrap().settings();
    Features::new(settings, TextRules::new(Tokenizer::Word), Vec::new(), 0)
}

fn fit(settings: &str, text: &str) -> (Features, Fitted) {
    let mut features = unfitted(settings);
    let fitted = features
        .fit(&corpus(text), FitSources { read_vectors: true, ..FitSources::default() })
        .unwrap();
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
    let settings =
        "tokens = { word_dropout = 0.3, rare_word_dropout = 0.9, word_dropout_count = 1 }";
    let (_, fitted) = fit(settings, "a a a b b c");
    assert_eq!(fitted.word_dropout[0][1..], [0.3, 1.0 / 3.0, 0.9]);
    let (_, fitted) = fit("bigrams = { size = 2, word_dropout_count = 6 }", "a b a b");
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

#[test]
fn training_further_leaves_a_new_spelling_its_pretrained_vector() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "oslo 1 0\nlima 0 1\n").unwrap();
    for (frozen, row_of_new_word) in [(true, UNKNOWN), (false, 3)] {
        let settings = format!("vectors = {{ path = {:?}, frozen = {frozen} }}", file.path());
        let mut features = fitted(&settings, "oslo");
        features.fit(&corpus("Lima Quito"), FitSources::default()).unwrap();
        assert_eq!(ids(&features, 0, "lima Lima Quito"), [2, 2, row_of_new_word]);
    }
}

#[test]
fn traditional_characters_are_simplified_in_every_input_unless_training_has_them() {
    let corpus = corpus("中 国 后 後 中 国");
    let inputs = "bigrams.size = 2\ncharacters.kind = 'cnn'\nsparse.context = true";
    let all_ids = |settings: &str, text: &str| {
        let settings = Config::from_toml(settings).unwrap().settings();
        let gazetteer = Gazetteer::from(vec![vec!["中".to_owned(), "國".to_owned()]]);
        let mut features =
            Features::new(settings, TextRules::fit(&corpus, None), vec![gazetteer], 0);
        features.fit(&corpus, FitSources::default()).unwrap();
        Vec::from_iter((0..features.inputs.len()).map(|input| ids(&features, input, text)))
    };
    assert_eq!(all_ids(inputs, "中 國"), all_ids(inputs, "中 国"));
    assert_ne!(all_ids(inputs, "中 國")[2], all_ids(inputs, "國 中")[2], "the gazetteer matches");
    assert_ne!(all_ids(inputs, "後")[0], all_ids(inputs, "后")[0]);
    assert_eq!(all_ids("text.fold = false", "國")[0], [UNKNOWN]);
}

#[test]
fn unlabelled_text_counts_with_the_corpus() {
    let mut features = unfitted("tokens = { min_count = 2, word_dropout_count = 1 }");
    let unlabelled = |visit: &mut dyn FnMut(&Sentence)| {
        visit(&Sentence::from_tokens(["jam", "tea", "rum"]));
        visit(&Sentence::from_tokens(["jam", "jam"]));
        Ok(())
    };
    let sources = FitSources { unlabelled: Some(&unlabelled), ..FitSources::default() };
    let fitted = features.fit(&corpus("tea gin"), sources).unwrap();
    assert_eq!(features.tokens, ["<unk>", "jam", "tea"]);
    assert_eq!(fitted.word_dropout[0][1..], [1.0 / 4.0, 1.0 / 3.0]);
}

#[test]
fn pruning_forgets_the_rarest() {
    let mut counts = Counts::default();
    for key in 1..=9 {
        for _ in 0..key {
            counts.add(key);
        }
    }
    assert!(!counts.prune(9));
    assert!(counts.prune(8));
    assert_eq!(counts.ranked(1), [9, 8, 7, 6]);
}

/// The student's tokens, and the vector that each row starts from.
fn taught(teacher: TeacherTable, settings: &str, text: &str) -> Vec<(String, Vec<f32>)> {
    let mut student = unfitted(settings);
    let sources = FitSources { teacher: Some(teacher), ..FitSources::default() };
    let vectors = student.fit(&corpus(text), sources).unwrap().vectors.unwrap();
    let start = |&(to, from): &(usize, usize)| {
        (student.tokens[to].clone(), vectors.values.row(from).to_vec())
    };
    vectors.rows.iter().map(start).collect()
}

#[test]
fn a_student_starts_from_its_teachers_token_table() {
    let features = fitted("", "tea tea jam");
    let embedding = array![[9.0, 9.0], [1.0, 2.0], [3.0, 4.0]];
    let teacher = TeacherTable { features: &features, embedding: Some(embedding.view()) };
    let expected = [("jam".into(), vec![3.0, 4.0, 0.0]), ("tea".into(), vec![1.0, 2.0, 0.0])];
    assert_eq!(taught(teacher, "tokens.size = 3", "jam rum"), expected);
}

#[test]
#[cfg(feature = "transformer")]
fn a_student_starts_from_the_pieces_of_its_teachers_transformer() {
    let transformer = crate::transformer::samples::tiny(crate::config::settings::Precision::F32);
    let teas = transformer.table_vector("teas").unwrap().to_vec();
    let features = Features { transformer: Some(transformer.into()), ..unfitted("") };
    let teacher = TeacherTable { features: &features, embedding: None };
    assert_eq!(taught(teacher, "tokens.size = 36", "teas 😀")[0], ("teas".into(), teas));

    let cut = taught(teacher, "tokens.size = 4\nvectors = { scale = 0.5, extra = 5 }", "teas");
    assert_eq!(
        Vec::from_iter(cut.iter().map(|row| &row.0)),
        ["teas", "tea", "oslo", "ada", "left", "in"]
    );
    let squares: f32 = cut.iter().flat_map(|row| &row.1).map(|x| x * x).sum();
    approx::assert_abs_diff_eq!(squares / (6.0 * 4.0), 0.25, epsilon = 1e-5);
}

/// Model files hold these keys.
#[test]
fn keys_never_change() {
    assert_eq!((key("a"), key("foobar")), (0xaf63_dc4c_8601_ec8c, 0x8594_4171_f739_67e8));
    assert_eq!(pair(0, 1), (0x9e37_79b9_7f4a_7c15 ^ 0x4_f1bb_cdcb) + 1);
}
