//! Intervals, comparisons, the kinds of mistake, and reports.

use std::ops::ControlFlow;

use bilstm_crf::Outcome::*;
use bilstm_crf::{Config, Corpus, Entry, Evaluation, Model, ReadOptions, Recall, Tagger, Trainer};
use serde_json::{Value, json};

use crate::folder::Folder;
use crate::support::*;

/// A column file of sentences such as `王/B-PER 明/I-PER 。`, where a token with no tag has `O`.
fn file_of(sentences: &[&str]) -> String {
    let mut file = String::new();
    for sentence in sentences {
        for token in sentence.split(' ') {
            let (token, tag) = token.split_once('/').unwrap_or((token, "O"));
            file += &format!("{token}\t{tag}\n");
        }
        file += "\n";
    }
    file
}

/// `MODEL` finds 王明 and 苏州 in each sentence. The gold differs in one way in each but the first.
fn one_mistake_of_each_kind() -> String {
    file_of(&[
        "王/B-PER 明/I-PER 去 了 苏/B-LOC 州/I-LOC 和 。",
        "王/B-PER 明/I-PER 去 了 苏/B-LOC 州/I-LOC 大/I-LOC 学/I-LOC 。",
        "王/B-LOC 明/I-LOC 去 了 苏/B-LOC 州/I-LOC 和 。",
        "王/B-PER 明/I-PER 喜/B-PER 欢/I-PER 苏/B-LOC 州/I-LOC 和 。",
        "王 明 去 了 苏/B-LOC 州/I-LOC 和 。",
    ])
}

/// About a third of its spans are of a type that `MODEL` lacks.
fn with_drinks(sentences: usize) -> String {
    columns(sentences, 5, &[PEOPLE, PLACES, DRINKS])
}

fn train(corpus: &Corpus) -> Model {
    fit(&Trainer::new(small(Config::default(), "")), corpus, None)
}

fn bounds(interval: &Value) -> [f64; 2] {
    serde_json::from_value(interval.clone()).unwrap()
}

fn page(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

#[test]
fn each_mistake_is_counted_and_named_by_its_kind() {
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    let corpus = read(&one_mistake_of_each_kind());
    let Evaluation { scores, errors, confusion, mut mistakes, .. } =
        tagger.evaluate(&corpus).unwrap();
    assert_eq!([scores.gold, scores.predicted, scores.correct], [10, 10, 7]);
    assert_eq!([errors.wrong_boundary, errors.wrong_type, errors.missed, errors.spurious], [1; 4]);
    assert_eq!(confusion.types, ["LOC", "PER"]);
    assert_eq!(confusion.counts, [[4, 1, 1], [0, 3, 1], [1, 1, 0]]);

    assert!(mistakes.is_sorted_by(|a, b| a.loss >= b.loss));
    mistakes.sort_by_key(|review| review.index);
    let gold: Vec<_> = mistakes.iter().map(|review| &review.gold_outcomes[..]).collect();
    let predicted: Vec<_> = mistakes.iter().map(|review| &review.predicted_outcomes[..]).collect();
    assert_eq!(
        gold,
        [
            &[Correct, WrongBoundary][..],
            &[WrongType, Correct],
            &[Correct, Missed, Correct],
            &[Correct]
        ]
    );
    assert_eq!(
        predicted,
        [[Correct, WrongBoundary], [WrongType, Correct], [Correct, Correct], [Spurious, Correct]]
    );
}

#[test]
fn eval_gives_an_interval_that_narrows_with_more_data_and_is_always_the_same() {
    let folder = Folder::new();
    let mut widths = Vec::new();
    for sentences in [50, 800] {
        folder.write("drinks.conll", with_drinks(sentences));
        let scores = &folder.json("eval model drinks.conll --json", "")[0];
        assert_eq!(scores, &folder.json("eval model drinks.conll --json --threads 3", "")[0]);
        for rate in ["f1", "accuracy"] {
            let [low, high] = bounds(&scores[format!("{rate}_interval")]);
            let score = scores[rate].as_f64().unwrap();
            assert!(low < score && score < high, "{scores}");
        }
        let [low, high] = bounds(&scores["f1_interval"]);
        let interval = format!("(95% interval {:.2} to {:.2})", 100.0 * low, 100.0 * high);
        assert!(folder.output("eval model drinks.conll", "").contains(&interval));
        widths.push(high - low);
    }
    // Sixteen times the data gives a quarter of the width.
    assert!((3.0..5.0).contains(&(widths[0] / widths[1])), "{widths:?}");
}

#[test]
fn an_interval_draws_whole_articles_with_or_without_their_marks() {
    // Six of twelve articles are about a name that the model does not find.
    let article = |number: usize| {
        let name =
            if number.is_multiple_of(2) { "王/B-PER 明/I-PER" } else { "喜/B-PER 欢/I-PER" };
        let sentence = |i: usize| {
            format!("{name} 和 {} 。", vec!["和"; 1 + i].join(" ") + &" 。".repeat(number))
        };
        (0..30).map(|i| file_of(&[&sentence(i)])).collect::<String>()
    };
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    for mark in ["-DOCSTART-\tO\n\n", ""] {
        let corpus =
            read(&(0..12).map(|number| mark.to_owned() + &article(number)).collect::<String>());
        let Evaluation { scores, intervals, .. } = tagger.evaluate(&corpus).unwrap();
        // 360 independent sentences would give a width of 0.1.
        assert!(
            scores.recall == 0.5 && intervals.f1.high - intervals.f1.low > 0.3,
            "{intervals:?}"
        );
    }
}

#[test]
fn a_tagger_is_scored_as_it_tags() {
    let folder = Folder::new();
    folder.write("names.tsv", "大学\tLOC\n赵\tO\n");
    folder.write("doubts.conll", columns(30, 2, &[PEOPLE, PLACES]) + &file_of(&["苏 华 京 。"]));
    let plain = folder.json("eval model doubts.conll --json", "").remove(0);
    for flags in ["--dictionary names.tsv", "--min-score 0.99", "--dictionary names.tsv --recall 9"]
    {
        let tagged =
            folder.output(&format!("tag model doubts.conll --from conll --to conll {flags}"), "");
        let expected = folder.json("score --json", &tagged).remove(0);
        let found = folder.json(&format!("eval model doubts.conll --json {flags}"), "").remove(0);
        assert_eq!(
            [&found["types"], &found["f1"]],
            [&expected["types"], &expected["f1"]],
            "{flags}"
        );
        assert_ne!(found["predicted"], plain["predicted"], "{flags}");
    }

    let tagger = Tagger::new(MODEL.clone()).unwrap();
    let tagger = tagger.with_dictionary([Entry::new("苏州").label("PER")]).unwrap();
    let words = read(&file_of(&["王明/B-PER 去了 苏州/B-LOC 和 。"]));
    assert_eq!(tagger.evaluate(&words).unwrap().errors.wrong_type, 1);
}

#[test]
fn a_type_that_is_dropped_from_the_gold_is_dropped_from_the_predictions() {
    let folder = Folder::new();
    let all = &folder.json("eval model test.conll --json", "")[0];
    for flags in ["--labels PER", "--rename LOC=O"] {
        let own = &folder.json(&format!("eval model test.conll --json {flags}"), "")[0];
        assert_eq!(own["types"], json!({"PER": all["types"]["PER"]}));
        assert!(own["f1"] == 1.0 && own["loss"].as_f64() <= all["loss"].as_f64(), "{own}");
        let worst = &folder.json(&format!("rank model test.conll --by loss {flags}"), "")[0];
        assert_eq!(worst["entities"], worst["gold"]);
    }
}

#[test]
fn against_gives_the_paired_difference_and_says_which_model_is_better() {
    let folder = Folder::new();
    folder.write("wider", train(&read(&columns(300, 1, &[PEOPLE, PLACES, DRINKS]))).to_bytes());
    folder.write("drinks.conll", with_drinks(60));

    let found = &folder.json("eval wider drinks.conll --against model --json", "")[0];
    let alone = &folder.json("eval model drinks.conll --json", "")[0];
    assert_eq!(found["against"]["f1"], alone["f1"]);
    assert_eq!(found["against"]["f1_interval"], alone["f1_interval"]);
    let gain = found["f1"].as_f64().unwrap() - alone["f1"].as_f64().unwrap();
    let [low, high] = bounds(&found["difference"]["f1_interval"]);
    assert_eq!(found["difference"]["f1"], gain);
    assert!(0.0 < low && low < gain && gain < high, "{found}");

    // Standard input can be read only once, and both models need it.
    let piped = folder.json("eval wider - --against model --json", &with_drinks(60));
    assert_eq!(&piped[0], found);

    let [output, log] = folder.run("eval wider drinks.conll --against model", "", 0);
    assert!(output.contains("difference +") && output.ends_with("wider is better\n"), "{output}");
    assert!(log.contains("for model, drinks.conll: training never saw DRINK"), "{log}");
    let output = folder.output("eval model drinks.conll --against wider", "");
    assert!(output.contains("difference -") && output.ends_with("wider is better\n"), "{output}");
    let output = folder.output("eval model drinks.conll --against model", "");
    assert!(output.contains("+0.00 (95% interval +0.00 to +0.00): this data does not"), "{output}");
}

#[test]
fn models_of_other_tasks_or_scores_on_other_text_are_not_compared() {
    let folder = Folder::new();
    folder.write("labels", train(&read(&"Tea NOUN\ncools VERB\n\n".repeat(20))).to_bytes());
    folder.refuses("eval model test.conll --against labels", "", "that of labels is labels");
    folder.refuses("eval model test.conll --against missing", "", "the model of --against");

    let tagger = Tagger::new(MODEL.clone()).unwrap();
    let corpora = [corpus(10, 1), corpus(10, 2)];
    let [first, second] = corpora.each_ref().map(|corpus| tagger.evaluate(corpus).unwrap());
    assert!(first.difference_from(&second).unwrap_err().to_string().contains("different text"));
}

#[test]
fn models_that_cut_records_into_different_sentences_are_paired_by_record() {
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    let sentences = ["王/B-PER 明/I-PER 和 。", "苏 州 和 。"];
    let document = |sentences: &[&str]| format!("-DOCSTART-\tO\n\n{}", file_of(sentences));
    let apart = read(&document(&sentences).repeat(20));
    let joined = read(&document(&[&sentences.join(" ")]).repeat(20));
    let [apart, joined] = [&apart, &joined].map(|corpus| tagger.evaluate(corpus).unwrap());

    let difference = apart.difference_from(&joined).unwrap();
    assert_eq!(difference.f1, apart.scores.f1 - joined.scores.f1);
    assert_eq!([difference.intervals.f1.low, difference.intervals.f1.high], [difference.f1; 2]);
}

#[test]
fn progress_is_reported_and_can_stop_an_evaluation_and_changes_no_result() {
    let tagger = Tagger::new(MODEL.clone()).unwrap().with_threads(1).unwrap();
    let corpus = read(&with_drinks(4000));
    let mut shares = Vec::new();
    let record = |share| {
        shares.push(share);
        ControlFlow::Continue(())
    };
    let in_steps = tagger.evaluate_with_progress(&corpus, record).unwrap().unwrap();
    assert!(shares.len() > 1 && shares.is_sorted() && shares.ends_with(&[1.0]), "{shares:?}");
    let at_once = tagger.evaluate(&corpus).unwrap();
    assert_eq!(in_steps.scores, at_once.scores);
    assert_eq!(in_steps.intervals, at_once.intervals);
    assert_eq!(in_steps.mistakes, at_once.mistakes);

    let mut calls = 0;
    let stop = |_| {
        calls += 1;
        ControlFlow::Break(())
    };
    assert!(tagger.evaluate_with_progress(&corpus, stop).unwrap().is_none());
    assert_eq!(calls, 1);
}

#[test]
fn a_file_with_no_entity_never_passes_quietly() {
    let folder = Folder::new();
    folder.write("empty.conll", file_of(&["去 了 大 学 。"]));
    let [output, log] = folder.run("eval model empty.conll --json --report page.html", "", 0);
    assert!(log.contains("empty.conll: the gold has no entity to score"), "{log}");
    assert_eq!(serde_json::from_str::<Value>(&output).unwrap()["f1_interval"], json!([0.0, 0.0]));
    assert!(page(&folder, "page.html").contains("no entity to score"));
}

#[test]
fn a_file_of_words_is_fitted_to_a_model_of_characters_and_counted_in_words() {
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    let file = file_of(&[
        "王明/B-PER 去了 苏州/B-LOC 和 。",
        "张小红/B-PER 喜欢 苏州大学/B-LOC 。",
        "李华/B-PER 昨天到 北京大学 。",
    ]);
    let options = tagger.model().test_options(ReadOptions::default());
    let corpus = Corpus::from_reader(file.as_bytes(), "words.conll", &options).unwrap();
    let Evaluation { scores, errors, mistakes, raw_text, .. } = tagger.evaluate(&corpus).unwrap();
    assert_eq!([scores.gold, scores.predicted, scores.correct], [5, 6, 4]);
    assert_eq!((scores.tokens, scores.accuracy), (13, 11.0 / 13.0));
    assert_eq!([errors.wrong_boundary, errors.spurious], [1, 1]);
    assert_eq!(raw_text, None);

    // A prediction that ends inside a word is shown as it was made.
    let inside = mistakes.iter().find(|review| review.index == 1).unwrap();
    assert_eq!([inside.gold[1].text, inside.predicted[1].text], ["苏州大学", "苏州"]);
    assert_eq!(inside.predicted[1].chars.len(), 2);
    assert_eq!(inside.predicted_outcomes, [Correct, WrongBoundary]);
}

#[test]
fn a_model_that_segments_and_labels_is_scored_on_given_words_and_on_raw_text() {
    let folder = Folder::new();
    let sentences = ["王明/nr 喜欢/v 绿茶/n 。/w", "李华/nr 去/v 了/u 大学/n 。/w"];
    folder.write("words.conll", file_of(&sentences).repeat(100));
    folder.output("train words.conll --config small.toml -o words", "");

    // Given 绿 and 茶 apart, it labels each. In raw text it finds one word.
    folder.write("apart.conll", file_of(&["王明/nr 喜欢/v 绿/n 茶/n 。/w"]));
    let scores = &folder.json("eval words apart.conll --json", "")[0];
    assert_eq!([&scores["task"], &scores["tokens"]], [&json!("labels"), &json!(5)]);
    assert_eq!([&scores["gold"], &scores["predicted"]], [5, 5]);
    assert_eq!(scores["raw_text_f1"], 2.0 * 3.0 / (5.0 + 4.0));
    assert!(
        folder.output("eval words apart.conll", "").contains("finding the words too: F1 66.67")
    );
}

#[test]
fn a_file_that_is_cut_unlike_the_models_data_gets_a_warning() {
    let folder = Folder::new();
    folder.write(
        "english",
        train(&read(&file_of(&["Ada/B-PER left Oslo/B-LOC ."]).repeat(40))).to_bytes(),
    );
    folder.write("alike.conll", file_of(&["Ada/B-PER left , sadly ."]).repeat(40));
    folder.write("unlike.conll", file_of(&["Ada/B-PER left, sadly."]).repeat(40));
    let [_, log] = folder.run("eval english alike.conll", "", 0);
    assert_eq!(log, "");
    let [_, log] = folder.run("eval english unlike.conll", "", 0);
    assert!(log.contains("will not hold for raw text"), "{log}");
}

#[test]
fn a_recall_bonus_moves_the_scores_as_the_curve_says() {
    let folder = Folder::new();
    let file = one_mistake_of_each_kind();
    folder.write("hard.conll", &file);
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    let corpus = read(&file);
    let bonuses = [-200.0, 0.0, 200.0];
    let curve = tagger.recall_curve(&corpus, &bonuses).unwrap();
    assert_eq!([curve[0].0.predicted, curve[1].0.predicted], [0, 10]);
    assert_eq!(Vec::from_iter(curve.iter().map(|(_, errors)| errors.missed)), [10, 1, 0]);

    for (bonus, (expected, errors)) in bonuses.into_iter().zip(curve) {
        let tagger = tagger.clone().with_recall(&Recall::all(bonus)).unwrap();
        let evaluation = tagger.evaluate(&corpus).unwrap();
        assert_eq!((&evaluation.scores, evaluation.errors), (&expected, errors));
        let printed =
            &folder.json(&format!("eval model hard.conll --json --recall {bonus}"), "")[0];
        assert_eq!(printed["predicted"], expected.predicted);
        assert_eq!(printed["accuracy"], expected.accuracy);
    }
    let no_people = &folder.json("eval model hard.conll --json --recall PER=-200", "")[0];
    assert_eq!(no_people["types"]["PER"]["predicted"], 0);
    folder.refuses("eval model hard.conll --recall DRINK=1", "", "unknown type");
}

#[test]
fn the_report_has_the_mistakes_after_the_scores_and_the_transitions_folded_away() {
    let folder = Folder::new();
    folder.write("hard.conll", one_mistake_of_each_kind());
    let scores = &folder.json("eval model hard.conll --json --report page.html", "")[0];
    let page = page(&folder, "page.html");

    let [low, high] = bounds(&scores["f1_interval"]).map(|bound| 100.0 * bound);
    assert!(page.contains(&format!("interval is {low:.2} to {high:.2}")));
    let headings: Vec<_> =
        page.split("<h2>").skip(1).map(|rest| rest.split_once('<').unwrap().0).collect();
    assert_eq!(headings[..2], ["Scores by type", "Worst mistakes"]);
    assert!(headings.contains(&"Precision and recall"));
    for (kind, text) in [
        ("wrong-boundary", "苏州大学"),
        ("wrong-boundary", "苏州"),
        ("wrong-type", "王明"),
        ("missed", "喜欢"),
        ("spurious", "王明"),
    ] {
        assert!(page.contains(&format!("class=\"wrong {kind}\">{text}<")), "{kind}: {text}");
    }
    assert!(page.contains("<details><summary>Transitions"));
}

#[test]
fn the_report_gives_line_numbers_unless_the_file_is_one_line() {
    let folder = Folder::new();
    let record = json!({"text": "王明去了苏州和。", "label": [[0, 2, "LOC"]]});
    folder.write("lines.jsonl", format!("{record}\n{record}\n"));
    folder.write("one.json", format!("[{record}, {record}]"));
    folder.output("eval model lines.jsonl --report lines.html", "");
    folder.output("eval model one.json --report one.html", "");
    assert!(page(&folder, "lines.html").contains(">Line 2, loss "));
    let page = page(&folder, "one.html");
    assert!(page.contains(">Loss ") && !page.contains(">Line "));
}

#[test]
fn the_report_of_training_marks_the_chosen_epoch() {
    let folder = Folder::new();
    let command =
        "train train.conll --dev test.conll --config small.toml -o new --report page.html";
    let [_, log] = folder.run(command, "", 0);
    let (_, rest) = log.split_once("saved epoch ").unwrap();
    let (epoch, _) = rest.split_once(' ').unwrap();
    assert!(page(&folder, "page.html").contains(&format!("The ring marks epoch {epoch},")));
}

#[test]
fn a_report_replaces_a_report_but_anything_else_only_by_force() {
    let folder = Folder::new();
    folder.output("eval model test.conll --report page.html", "");
    folder.output("eval model train.conll --report page.html", "");
    assert!(page(&folder, "page.html").contains("train.conll"));

    folder.write("notes.html", "<p>mine</p>");
    folder.refuses("eval model test.conll --report notes.html", "", "--force");
    assert_eq!(page(&folder, "notes.html"), "<p>mine</p>");
    folder.output("eval model test.conll --report notes.html --force", "");
    assert!(page(&folder, "notes.html").contains("Scores by type"));

    folder.write("tagged.html", folder.output("tag model --to html", "<h1>王明去了苏州。"));
    folder.refuses("eval model test.conll --report tagged.html", "", "--force");

    folder.write("other", MODEL.to_bytes());
    folder.refuses("eval model test.conll --against other --report other --force", "", "other");
    assert!(folder.read("other") == MODEL.to_bytes());
}
