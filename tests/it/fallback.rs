//! A slower model for the sentences that a fast one is least sure of.

use std::sync::LazyLock;

use bilstm_crf::{Config, Input, Model, TagOptions, Tagger, Trainer};

use crate::folder::Folder;
use crate::support::*;

/// It knows one name of each type, where `MODEL` knows all.
static FAST: LazyLock<Model> = LazyLock::new(|| {
    let train = read(&columns(400, 3, &[("LOC", &["苏州"]), ("PER", &["王明"])]));
    fit(&Trainer::new(small(Config::default(), "")), &train, Some(&corpus(200, 5)))
});

fn with_fallback(slow: &Model, share: f64) -> Tagger {
    Tagger::new(FAST.clone()).unwrap().with_fallback(slow.clone(), share).unwrap()
}

#[test]
fn about_the_share_is_sent_and_that_wins_back_more_than_its_share_of_the_gap() {
    let test = corpus(200, 6);
    let [none, some, all] = [0.0, 0.3, 1.0].map(|share| {
        let tagger = with_fallback(&MODEL, share);
        let evaluation = tagger.evaluate(&test).unwrap();
        (evaluation.fallback_share.unwrap(), evaluation.scores.f1)
    });
    assert_eq!((none.0, all), (0.0, (1.0, 1.0)));
    assert!((some.0 - 0.3).abs() < 0.1, "{some:?}");
    assert!((some.1 - none.1) / (1.0 - none.1) > some.0, "{none:?} {some:?}");
}

#[test]
fn a_result_does_not_depend_on_its_batch_and_is_one_model_s_or_the_other_s() {
    let (tagger, test) = (with_fallback(&MODEL, 0.5), corpus(40, 6));
    let [fast, slow] = [&FAST, &MODEL].map(|model| Tagger::new(Model::clone(model)).unwrap());
    let texts = Vec::from_iter(test.sentences().iter().map(|sentence| sentence.text()));
    let options = TagOptions::default().tokens(true).nbest(2);
    for (text, tagged) in texts.iter().zip(tagger.tag_many(&texts, &options)) {
        let tagged = tagged.unwrap();
        assert_eq!(tagged, tagger.tag_with(text, &options).unwrap());
        let own = if tagged.fallback_tokens > 0 { &slow } else { &fast };
        let expected = own.tag_with(text, &options).unwrap();
        assert_eq!((&tagged.entities, &tagged.nbest), (&expected.entities, &expected.nbest));
        assert_eq!(tagged.tokens, expected.tokens);
    }
}

#[test]
fn the_slow_model_keeps_pins_and_gives_only_the_fast_one_s_types() {
    let train = read(&columns(300, 1, &[PEOPLE, PLACES, DRINKS]));
    let slow = fit(&Trainer::new(small(Config::default(), "head.scheme=bio")), &train, None);
    let tagger = with_fallback(&slow, 1.0);
    assert_eq!(found(&tagger, "李华喜欢绿茶和北京去了。"), ["李华 PER", "北京 LOC"]);
    let pinned = Input::from("李华喜欢北京去了。").pin_chars(4..6, "PER");
    assert_eq!(found(&tagger, pinned), ["李华 PER", "北京 PER"]);
    assert!(tagger.tag_with("李华", &TagOptions::default().marginals(true)).is_err());

    let error = Tagger::new(slow).unwrap().with_fallback(MODEL.clone(), 0.1).unwrap_err();
    assert!(error.to_string().contains(r#"lacks the type "DRINK""#), "{error}");
}

#[test]
fn the_commands_report_the_share_and_name_what_does_not_fit() {
    let folder = Folder::new();
    folder.write("fast", FAST.to_bytes());
    let command = "tag fast --fallback model --fallback-share 100% --to text";
    let [text, log] = folder.run(command, "李华去了北京和。\n", 0);
    assert!(text.contains("[李华 PER]") && log.contains("100.0% of the tokens went"), "{log}");
    let scores =
        &folder.json("eval fast test.conll --fallback model --fallback-share 1 --json", "");
    assert_eq!([&scores[0]["f1"], &scores[0]["fallback_share"]], [1.0, 1.0]);

    folder.refuses("tag fast --fallback model --fallback-share 10", "", "must be from 0 to 1");
    for old in ["words", "characters"] {
        std::fs::copy(format!("tests/models/v1-{old}.model"), folder.path(old)).unwrap();
    }
    folder.refuses("tag fast --fallback words", "", "another task or other tokens");
    folder.refuses("tag words --fallback words", "", "train it again");
}
