//! `Tagger`: offsets, probabilities and constraints; and the model file.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use approx::assert_abs_diff_eq;
use bilstm_crf::{Config, Entity, Entry, Error, Input, Model, Sentence};
use bilstm_crf::{Recall, TagOptions, Tagged, Tagger, Trainer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

fn tagger() -> Tagger {
    Tagger::new(MODEL.clone()).unwrap()
}

fn spelled(entities: &[Entity]) -> String {
    Vec::from_iter(entities.iter().map(|entity| format!("{}/{}", entity.text, entity.label)))
        .join(" ")
}

fn found<'a>(tagger: &'a Tagger, input: impl Into<Input<'a>>) -> String {
    spelled(&tagger.tag(input).unwrap().entities)
}

#[test]
fn offsets_are_those_of_the_untouched_input() {
    let tagger = tagger();
    let entity = tagger.tag("𠮷\u{200b}去苏州和").unwrap().entities.pop().unwrap();
    assert_eq!((entity.text, entity.chars, entity.range), ("苏州", 3..5, 10..16));
    assert_eq!(
        found(&tagger, "王明去了。 李华喜欢哈\u{200b}尔滨大学。"),
        "王明/PER 李华/PER 哈\u{200b}尔滨/LOC"
    );
    assert_eq!(tagger.tag(" \u{200b}").unwrap().token_count, 0);
}

#[test]
fn a_sentence_tags_the_same_alone_and_in_any_batch() {
    let corpus = corpus(200, 7);
    let options = TagOptions::default().marginals(true).nbest(2);
    let texts: Vec<_> = corpus.sentences().iter().map(Sentence::text).chain([""]).collect();
    let alone = tagger();
    let threaded = tagger().with_threads(3).unwrap();
    for size in [7, 201] {
        let together = texts.chunks(size).flat_map(|batch| threaded.tag_many(batch, &options));
        for (text, tagged) in texts.iter().zip(together) {
            assert_eq!(tagged.unwrap(), alone.tag_with(text, &options).unwrap());
        }
    }
}

#[test]
fn a_long_line_with_no_punctuation_loses_nothing() {
    let tagger = tagger();
    let line = "王明去了哈尔滨和".repeat(2000);
    let tagged = tagger.tag_with(&line, &TagOptions::default().tokens(true)).unwrap();
    assert_eq!(tagged.tokens.len(), 16_000);
    assert!(spelled(&tagged.entities) == ["王明/PER 哈尔滨/LOC"; 2000].join(" "));
}

/// Short texts, tagged by models that are still unsure. n-best lists every path of each, so sums
/// over it are the right values.
fn with_all_readings() -> Vec<Tagged<'static>> {
    static TAGGERS: LazyLock<[Tagger; 3]> = LazyLock::new(|| {
        ["", "head.scheme=bio head.constrained=false", "head.kind=softmax"].map(|head| {
            let settings = format!("training.epochs=1 training.learning_rate=0.002 {head}");
            let trainer = Trainer::new(small(Config::default(), &settings));
            Tagger::new(fit(&trainer, &corpus(300, 1), None)).unwrap()
        })
    });
    let options = TagOptions::default().nbest(1000).entropy(true).marginals(true);
    let texts = ["赵", "王明和", "赵。京", "赵😀京"];
    let results = TAGGERS.iter().flat_map(|tagger| tagger.tag_many(texts, &options));
    results.map(Result::unwrap).collect()
}

/// The probability of the readings whose entities pass the test.
fn probability_that(tagged: &Tagged, test: impl Fn(&[Entity]) -> bool) -> f64 {
    let passing = tagged.nbest.iter().filter(|reading| test(&reading.entities));
    passing.map(|reading| reading.probability).sum()
}

#[test]
fn readings_start_with_the_best_path_fall_and_sum_to_one() {
    for tagged in with_all_readings() {
        assert_eq!(tagged.nbest[0].entities, tagged.entities);
        assert!(tagged.nbest.is_sorted_by(|a, b| a.probability >= b.probability));
        assert_abs_diff_eq!(probability_that(&tagged, |_| true), 1.0, epsilon = 1e-5);
    }
}

#[test]
fn the_entropy_is_that_of_all_readings() {
    for tagged in with_all_readings() {
        let probabilities = tagged.nbest.iter().map(|reading| reading.probability);
        let entropy: f64 = probabilities.map(|p| -p * p.ln()).sum();
        assert_abs_diff_eq!(tagged.entropy.unwrap(), entropy, epsilon = 1e-4);
    }
}

#[test]
fn a_score_is_the_probability_of_the_readings_that_have_the_entity() {
    for tagged in with_all_readings() {
        for entity in tagged.nbest.iter().flat_map(|reading| &reading.entities) {
            let expected = probability_that(&tagged, |entities| entities.contains(entity));
            assert_abs_diff_eq!(entity.score, expected, epsilon = 1e-5);
        }
    }
}

#[test]
fn the_marginal_of_o_is_the_probability_of_the_readings_that_leave_the_token_out() {
    for tagged in with_all_readings() {
        for (t, token) in tagged.tokens.iter().enumerate() {
            let leaves_out = |entities: &[Entity]| entities.iter().all(|e| !e.tokens.contains(&t));
            let expected = probability_that(&tagged, leaves_out);
            assert_abs_diff_eq!(f64::from(token.marginals[0]), expected, epsilon = 1e-5);
        }
    }
}

#[test]
fn a_recall_bonus_picks_the_reading_that_is_best_with_it_and_keeps_its_scores() {
    let tagger = tagger();
    let options = TagOptions::default().nbest(1000);
    let plain = tagger.tag_with("去华和", &options).unwrap();
    let mut chosen = Vec::new();
    for bonus in [-30.0, 0.0, 3.0, 6.0, 30.0] {
        let with_bonus = |reading: &&bilstm_crf::Reading| {
            let inside: usize = reading.entities.iter().map(|entity| entity.tokens.len()).sum();
            reading.probability.ln() + f64::from(bonus) * inside as f64
        };
        let best = plain.nbest.iter().max_by(|a, b| with_bonus(a).total_cmp(&with_bonus(b)));
        let eager = tagger.clone().with_recall(&Recall::all(bonus)).unwrap();
        let tagged = eager.tag_with("去华和", &options).unwrap();
        assert_eq!(tagged.entities, best.unwrap().entities);
        assert_eq!(tagged.nbest, plain.nbest);
        chosen.push(spelled(&tagged.entities));
    }
    assert_ne!(chosen[0], chosen[4]);
}

#[test]
fn emissions_give_the_marginals_of_a_softmax_head() {
    let trainer = Trainer::new(small(Config::default(), "head.kind=softmax training.epochs=1"));
    let tagger = Tagger::new(fit(&trainer, &corpus(100, 1), None)).unwrap();
    let text = "王明去了。苏州";
    let options = TagOptions::default().split(false).marginals(true);
    let tokens = tagger.tag_with(text, &options).unwrap().tokens;
    let emissions = tagger.emissions(text).unwrap() / tagger.model().temperature();
    assert_eq!(emissions.dim(), (7, tagger.model().labels().len()));
    for (row, token) in emissions.rows().into_iter().zip(tokens) {
        let softmax = row.exp() / row.exp().sum();
        assert_abs_diff_eq!(softmax.as_slice().unwrap(), &token.marginals[..], epsilon = 1e-5);
    }
    assert_eq!(tagger.emissions(&"和".repeat(9000)).unwrap().nrows(), 9000);
    assert_eq!(tagger.emissions(" ").unwrap().nrows(), 0);
}

#[test]
fn an_interrupted_tagger_gives_errors() {
    let flag = Arc::new(AtomicBool::new(false));
    let tagger = tagger().with_interrupt(Arc::clone(&flag));
    assert_eq!(found(&tagger, "王明和"), "王明/PER");
    flag.store(true, Ordering::Relaxed);
    assert!(matches!(tagger.tag(&"王明和".repeat(5000)), Err(Error::Interrupted)));
    assert!(tagger.evaluate(&corpus(5, 2)).is_err());
}

#[test]
fn pins_that_touch_stay_apart_in_iob1() {
    let file = columns(100, 1, &[PEOPLE, PLACES]).replace("B-", "I-") + "赵\tI-PER\n赵\tB-PER\n";
    let trainer = Trainer::new(small(Config::default(), "head.scheme=data training.hold_out=0"));
    let tagger = Tagger::new(fit(&trainer, &read(&file), None)).unwrap();
    let text = Input::from("王明李华去了");
    let both = text.clone().pin_chars(0..2, "PER").pin_chars(2..4, "PER");
    let tokens = tagger.tag_with(both, &TagOptions::default().tokens(true)).unwrap().tokens;
    let tags: Vec<_> = tokens.iter().map(|token| &token.tag).collect();
    assert_eq!(tags, ["I-PER", "I-PER", "B-PER", "I-PER", "O", "O"]);
    let first = tagger.tag(text.clone().pin_chars(0..1, "PER")).unwrap().entities.remove(0);
    assert_eq!(first.text, "王");

    // Training never saw two places touch, so the model has no `B-LOC`.
    let refusal = tagger.tag(text.pin_chars(0..2, "LOC").pin_chars(2..4, "LOC")).unwrap_err();
    assert!(refusal.to_string().contains("cannot spell \"李华\" as \"LOC\" after \"王明\""));
}

#[test]
fn options_drop_entities_or_are_refused() {
    let tagger = tagger();
    let options = TagOptions::default();
    let tag = |options: TagOptions| tagger.tag_with("王明去了苏华。", &options);
    let all = tag(options).unwrap().entities;
    assert!(all.len() > 1 && all[1..].iter().all(|doubtful| doubtful.score < all[0].score));
    assert_eq!(tag(options.min_score(all[0].score)).unwrap().entities, all[..1]);
    assert!(tag(options.min_score(f64::NAN)).is_err() && tag(options.nbest(1001)).is_err());
}

#[test]
fn pinned_spans_are_forced_and_the_rest_is_decoded_around_them() {
    let tagger = tagger();
    let text = Input::from("王明去了苏州大学。");
    assert_eq!(found(&tagger, text.clone().pin_chars(4..8, "PER")), "王明/PER 苏州大学/PER");
    assert_eq!(found(&tagger, text.clone().pin(0..6, "O")), "苏州/LOC");
    let pinned = tagger.tag(text.clone().pin_chars(2..3, "LOC")).unwrap().entities;
    assert_abs_diff_eq!(
        pinned.iter().find(|entity| entity.text == "去").unwrap().score,
        1.0,
        epsilon = 1e-6
    );

    let refusal = |input| tagger.tag(input).unwrap_err();
    let overlap = refusal(text.clone().pin_chars(0..2, "PER").pin_chars(1..3, "LOC"));
    assert!(
        matches!(&overlap, Error::NoPath(message) if message.contains("王明") && message.contains("明去"))
    );
    assert!(refusal(text.clone().pin(0..2, "PER")).to_string().contains("cuts a character"));
    assert!(refusal(text.pin_chars(0..2, "ORG")).to_string().contains("unknown label \"ORG\""));
}

#[test]
fn dictionary_matches_are_longest_and_a_weight_is_no_rule() {
    let mut phrases = ["绿", "绿茶", "oat milk"];
    for _ in 0..3 {
        phrases.rotate_left(1);
        let tagger = tagger()
            .with_dictionary(phrases.map(|phrase| Entry::new(phrase).label("LOC")))
            .unwrap();
        let found = found(&tagger, "喝绿茶和oat milk");
        assert!(found.contains("绿茶/LOC") && found.ends_with("oat milk/LOC"), "{found}");
    }
    let with = |entry: Entry| {
        found(&tagger().with_dictionary([entry.label("PER")]).unwrap(), "王明去了哈尔滨大学。")
    };
    assert_eq!(with(Entry::new("哈尔").weight(0.5)), "王明/PER 哈尔滨/LOC");
    assert!(with(Entry::new("哈尔").weight(500.0)).contains("哈尔/PER"));
}

#[test]
fn a_dictionary_may_be_typed_in_many_ways() {
    let read = |file: &str| tagger().with_dictionary_file(file.as_bytes(), "names", None);
    for file in [
        "大学\tPER",
        "\u{feff}phrase,label\r\n\"大学\",per\r\n,\r\n",
        "# a list\n大学 PER 900",
        "大学;PER;900,5",
        "label\tphrase\nPER\t大学",
        "id,Weight,Type,Term,note\n7,900,PER,大学,\"a, b\"\n8,,LOC,\"Washington, D.C.\"",
        "词语 来源 类型\n大学  网上 PER",
    ] {
        assert_eq!(found(&read(file).unwrap(), "王明去了大学和"), "王明/PER 大学/PER", "{file}");
    }
    let refusal = read("label,phrase\nLOC,Washington, D.C.").unwrap_err().to_string();
    assert!(refusal.starts_with("names:2: it has 3 fields, and the header 2"), "{refusal}");
    assert!(
        read("大学\tPER\n大学\tLOC")
            .unwrap_err()
            .to_string()
            .starts_with("names:2: the entry \"大学\" is forced")
    );
}

#[test]
fn a_wrong_label_ranks_first_and_an_unseen_type_counts_as_missed() {
    let mistaken = "王\tB-LOC\n明\tI-LOC\n和\tO\n。\tO\n\n";
    let tagger = tagger();
    let corpus = read(&(columns(30, 2, &[PEOPLE, PLACES]) + mistaken));
    let worst = tagger.rank_by_loss(&corpus).unwrap().remove(0);
    assert_eq!(
        (worst.index, &*spelled(&worst.gold), &*spelled(&worst.predicted)),
        (30, "王明/LOC", "王明/PER")
    );
    assert_eq!(tagger.evaluate(&corpus).unwrap().mistakes, [worst]);

    let unseen = read("赵\tB-PER\n和\tO\n绿\tB-DRINK\n茶\tI-DRINK\n");
    let evaluation = tagger.evaluate(&unseen).unwrap();
    assert_eq!((evaluation.scores.recall, evaluation.warnings.len()), (0.5, 1));
}

#[test]
fn a_model_file_that_is_cut_altered_foreign_or_newer_is_refused_by_name() {
    let bytes = MODEL.to_bytes();
    let refusal = |bytes: &[u8]| Model::from_bytes(bytes).unwrap_err().to_string();
    let with = |old: &str, new: &str| {
        let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        refusal(&[&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat())
    };
    assert!(refusal(&bytes[..bytes.len() - 1]).contains("cut short"));
    assert!(
        refusal(&[&bytes[..bytes.len() - 4], &[0, 0, 0x80, 0x3f]].concat()).contains("checksum")
    );
    assert!(with("B-PER", "B-PEA").contains("checksum"));
    let version = |number: u32| format!("\"format_version\":\"{number}\"");
    let newer = with(&version(Model::FORMAT_VERSION), &version(Model::FORMAT_VERSION + 1));
    assert!(newer.contains("upgrade bilstm-crf"), "{newer}");
    assert!(refusal("王\tB-PER\n明\tI-PER\n".as_bytes()).contains("not a bilstm-crf model"));
    assert!(
        refusal(&[&u64::MAX.to_le_bytes()[..], b"{}"].concat()).contains("not a bilstm-crf model")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_model_is_refused_or_unchanged(at in 0..6000_usize, byte: u8) {
        let mut bytes = MODEL.to_bytes();
        bytes[at] = byte;
        prop_assert!(Model::from_bytes(&bytes).ok().is_none_or(|model| model.to_bytes() == MODEL.to_bytes()));
    }

    #[test]
    fn any_text_gives_slices_of_itself_in_order(text in "[王明苏州。！”\"a1 \t\u{200b}\u{301}𠮷😀\n]{0,30}|.{0,30}") {
        let tagger = tagger();
        let mut end = 0;
        for entity in tagger.tag(&text).unwrap().entities {
            prop_assert!(end <= entity.range.start && (0.0..=1.0).contains(&entity.score));
            let by_chars: String = text.chars().take(entity.chars.end).skip(entity.chars.start).collect();
            prop_assert_eq!((&text[entity.range.clone()], &*by_chars), (entity.text, entity.text));
            end = entity.range.end;
        }
    }
}
