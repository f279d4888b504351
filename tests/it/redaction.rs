//! Masked text: its leak rate, the repeats of a name, and what is hidden by its shape.

use std::sync::LazyLock;

use bilstm_crf::{Config, Corpus, Input, Model, Recall, TagOptions, Tagger, Trainer};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::folder::Folder;
use crate::support::*;

/// Sentences that each have one name and one place. A name's characters are also ordinary words, so
/// that no model can be sure of it.
fn doubtful(sentences: usize, seed: u64) -> String {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let [names, both, words] = ["王李张刘", "高金白方田林", "的了在是和有我他这中大来上"]
        .map(|all| Vec::from_iter(all.chars()));
    let mut file = String::new();
    for _ in 0..sentences {
        let mut draw = |usual: &[char], doubt: f64| {
            let from = if rng.random_bool(doubt) { &both } else { usual };
            *from.choose(rng).unwrap()
        };
        let mut rows = Vec::from_iter((0..12).map(|_| format!("{}\tO\n", draw(&words, 0.15))));
        let name = format!("{}\tB-PER\n{}\tI-PER\n", draw(&names, 0.3), draw(&names, 0.3));
        rows.insert(rng.random_range(0..10), name);
        file += &(rows.concat() + "苏\tB-LOC\n州\tI-LOC\n。\tO\n\n");
    }
    file
}

static DOUBTFUL: LazyLock<Model> = LazyLock::new(|| {
    let trainer = Trainer::new(small(Config::default(), "training.epochs=3"));
    fit(&trainer, &read(&doubtful(500, 1)), Some(&read(&doubtful(1500, 2))))
});

/// The share of the names of which `masked` leaves a character, and that of other characters hidden.
fn measure(tagger: &Tagger, corpus: &Corpus) -> [f64; 2] {
    let texts = corpus.sentences().iter().map(|sentence| sentence.text());
    let [mut leaked, mut over_masked] = [0.0; 2];
    for (sentence, tagged) in
        corpus.sentences().iter().zip(tagger.tag_many(texts, &TagOptions::default()))
    {
        let hidden = tagged.unwrap().hidden;
        let is_hidden = |t: usize| hidden.iter().any(|span| span.chars.contains(&t));
        let tags = || corpus.tags(sentence).enumerate();
        leaked += f64::from(tags().any(|(t, tag)| tag.ends_with("PER") && !is_hidden(t)));
        over_masked += tags().filter(|&(t, tag)| tag == "O" && is_hidden(t)).count() as f64;
    }
    let sentences = corpus.sentences().len() as f64;
    [leaked / sentences, over_masked / (13.0 * sentences)]
}

#[test]
fn names_leak_at_the_rate_that_is_asked_for_after_saving_and_quantizing_too() {
    let test = read(&doubtful(1500, 3));
    let plain = Tagger::new(DOUBTFUL.clone()).unwrap();
    assert!(plain.evaluate(&test).unwrap().scores.types["PER"].recall < 0.9);
    let small = Tagger::new(Model::from_bytes(&DOUBTFUL.quantize().to_bytes()).unwrap()).unwrap();
    for tagger in [plain.clone(), small, plain.with_labels(["per"]).unwrap()] {
        let mut hidden_before = 0.0;
        for rate in [0.05, 0.02] {
            let tagger = tagger.clone().with_leak_rate(rate).unwrap();
            assert_eq!(tagger.leak_warning(), None);
            let [leaked, over_masked] = measure(&tagger, &test);
            // Three standard deviations, for the chance in both the dev and the test set.
            let margin = 3.0 * (2.0 * rate * (1.0 - rate) / 1500.0).sqrt();
            assert!(0.0 < leaked && leaked < rate + margin, "{leaked} at {rate}");
            assert!(hidden_before < over_masked && over_masked < 0.2, "{over_masked} at {rate}");
            hidden_before = over_masked;
        }
    }
}

#[test]
fn eval_and_the_report_measure_what_tag_hides() {
    let (folder, file) = (Folder::new(), doubtful(200, 4));
    folder.write("doubtful", DOUBTFUL.to_bytes());
    folder.write("doubtful.conll", &file);
    let command = "eval doubtful doubtful.conll --redaction --leak-rate 10%";
    let found = &folder.json(&format!("{command} --json --report page.html"), "")[0]["redaction"];
    let tagger = Tagger::new(DOUBTFUL.clone()).unwrap().with_leak_rate(0.1).unwrap();
    let [leaked, over_masked] = measure(&tagger, &read(&file));
    assert_eq!([&found["types"]["PER"]["leaked"], &found["over_masked"]], [leaked, over_masked]);
    assert_eq!([&found["leaked"], &found["promised"]], [&json!(leaked / 2.0), &json!(true)]);
    let places = &found["types"]["LOC"];
    assert!(
        places["leaked"] == 0.0 && places["leaked_interval"][1].as_f64() > Some(0.01),
        "{places}"
    );
    let rates = found["rates"].as_array().unwrap();
    assert!(rates.iter().map(|own| &own["leak_rate"]).eq(&[0.1, 0.05, 0.02, 0.01]));

    let figure = format!("{:.2}", 100.0 * leaked);
    assert!(folder.output(command, "").contains(&format!("10%  PER       200  {figure:>6}")));
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.contains(&format!("<td>PER</td><td>200</td><td>{figure}</td>")));
    let only = &folder.json(&format!("{command} --json --labels PER"), "")[0]["redaction"];
    assert!(only["entities"] == 200 && only["types"]["LOC"].is_null(), "{only}");
}

#[test]
fn a_rate_that_is_not_promised_is_said_to_be_so() {
    let folder = Folder::new();
    let log =
        |arguments: &str| folder.run(&format!("tag {arguments} --to masked"), "", 0)[1].clone();
    folder.write("doubtful", DOUBTFUL.to_bytes());
    folder.write("old", std::fs::read("tests/models/v1-words.model").unwrap());
    assert_eq!(log("doubtful"), "");
    assert_eq!(log("doubtful --recall PER=1"), "");
    assert!(log("doubtful --recall PER=-1").contains("no leak rate is promised"));
    assert!(log("doubtful --leak-rate 0.0001").contains("takes 9,999 examples"));
    assert!(log("old").contains("no leak rate is promised"));
    assert!(log("model --leak-rate 0.1").contains("10% is only an estimate"));
    assert!(folder.output("info doubtful", "").contains("3,000 examples of the dev set"));
    folder.refuses("tag doubtful --to masked --leak-rate 2", "", "0.02 is 2%");
    folder.refuses("tag doubtful --leak-rate 0.1", "", "need --to masked");
}

#[test]
fn a_bonus_hides_more_and_a_minimum_score_no_less() {
    let (tagger, test) = (Tagger::new(DOUBTFUL.clone()).unwrap(), read(&doubtful(200, 5)));
    let plain = measure(&tagger, &test);
    assert_eq!(measure(&tagger.clone().with_min_score(1.0).unwrap(), &test), plain);
    let eager = measure(&tagger.with_recall(&Recall::all(2.0)).unwrap(), &test);
    assert!(eager[0] <= plain[0] && eager[1] > plain[1], "{eager:?} and {plain:?}");
}

/// It hides only what is pinned, and by its shape, as the model is told to find nothing.
fn blind() -> Tagger {
    let tagger = Tagger::load("tests/models/v1-words.model").unwrap();
    tagger.with_recall(&Recall::all(-500.0)).unwrap()
}

#[test]
fn a_name_that_is_found_once_is_hidden_wherever_it_comes() {
    let tagger = blind();
    for (name, rest, expected) in [
        (
            "Ada",
            "ada, ADA, Ada's, ａｄａ, ada_l, Canada",
            "[PER], [PER], [PER]'s, [PER], [PER]_l, Canada",
        ),
        ("Zoë Weiß", "ZOE\u{308}  WEISS and weiß", "[PER] and [PER]"),
        ("J. van Dam", "a J. van, Dam", "a J. van, [PER]"),
        ("王明", "请王明和王 明来", "请[PER]和[PER]来"),
        ("Will", "Will will", "[PER] will"),
        ("Bo", "BO bo", "[PER] bo"),
        ("A", "A a", "A a"),
        ("赵", "赵国", "赵国"),
        ("12", "12", "12"),
    ] {
        let text = format!("{name} : {rest}");
        let tagged = tagger.tag(Input::from(&text).pin(0..name.len(), "PER")).unwrap();
        assert_eq!(tagged.masked(), format!("[PER] : {expected}"));
    }

    let first = Input::from("Ada , ada").pin(0..3, "PER").pin(6..9, "O");
    let inputs = [first, Input::from("to ada").continuing(), Input::from("to ada")];
    let results = tagger.tag_many(inputs, &TagOptions::default()).into_iter();
    assert!(results.map(|tagged| tagged.unwrap().masked()).eq([
        "[PER] , ada",
        "to [PER]",
        "to ada"
    ]));
}

#[test]
fn addresses_phone_numbers_and_long_numbers_are_hidden_by_their_shape() {
    let tagger = blind();
    let masked = |text: &str| tagger.tag(text).unwrap().masked();
    #[rustfmt::skip]
    let hidden: [(&str, &[&str]); 3] = [
        ("EMAIL", &["ada.l+news@mail.example.co.uk", "o'neil@example.com", "jörg@bücher.de", "ａ＠ｂ．ｃｎ"]),
        ("PHONE", &[
            "555-0123", "555.0123", "(555) 010-0123", "1-800-555-0123", "+1 (555) 010 0123", "13800138000",
            "138 0013 8000", "+86 138-0013-8000", "010－12345678", "１３８００１３８０００", "（010）12345678",
            "06 12 34 56 78", "+33 6 12 34 56 78", "030/1234567", "٠٥٥٥١٢٣٤٥٦",
        ]),
        ("ID", &[
            "078-05-1120", "4111 1111 1111 1111", "4111-1111-1111-1111", "11010519491231002X",
            "110105 19491231 0021", "E12345678", "QQ123456C",
        ]),
    ];
    for (label, texts) in hidden {
        for text in texts {
            assert_eq!(masked(&format!("see {text}.")), format!("see [{label}]."), "{text}");
            assert_eq!(masked(&format!("请用{text}联系")), format!("请用[{label}]联系"), "{text}");
        }
    }
    assert_eq!(masked("2024-01-15 555-0123 555-0124"), "2024-01-15 [PHONE] [PHONE]");
    assert_eq!(masked("1.13800138000, 6-4 6-2 7-5 555-0123"), "[ID], 6-4 6-2 7-5 [PHONE]");
    let ordinary = "on 2024-01-15 10:30, or 15.01.2024, in 1998-1999, $1,250,000 or 12 500 000, pi is \
                    3.14159265, 6-4 7-5 6-3 6-2, room 123456, @ada, a@b, 3@4.50, 二〇〇八年";
    assert_eq!(masked(ordinary), ordinary);
}

#[test]
fn labels_choose_the_types_that_are_given_and_hidden() {
    let (folder, line) = (Folder::new(), "王明去了苏州。\t13800138000");
    let masked = |labels: &str| {
        folder.output(&format!("tag model --to masked --leak-rate 0.1 --labels {labels}"), line)
    };
    assert!(masked("PER").starts_with("[PER]去了苏州。"));
    assert_eq!(masked("phone"), "王明去了苏州。\t[PHONE]\n");
    let text = folder.output("tag model --labels LOC --to conll", "王明去了苏州");
    assert!(text.contains("王\tO") && text.contains("苏\tB-LOC"), "{text}");
    folder.refuses("tag model --to masked --labels PERSON", line, "\"PERSON\" is unknown");
}

#[test]
fn a_masked_record_has_only_the_fields_that_are_kept() {
    let folder = Folder::new();
    let records = "{\"id\": 7, \"author\": \"王明\", \"content\": \"\\u738b\\u660e去了苏州。\"}\n\
                   {\"id\": 8, \"text\": \"王明\", \"pinned\": [[0, 2, \"DOG\"]]}\n";
    folder.write("notes.jsonl", records);
    let command = "tag model notes.jsonl --to masked --errors keep";
    let expected = [
        json!({"id": 7, "text": "[PER]去了[LOC]。"}),
        json!({"id": 8, "error": "line 2 cannot be tagged"}),
    ];
    assert_eq!(folder.json(&format!("{command} --keep-fields id,content,text"), ""), expected);
    assert_eq!(folder.output(command, ""), "[PER]去了[LOC]。\n\n");
    let piped = format!("{}\n王明去了苏州。\n", records.lines().next().unwrap());
    assert_eq!(folder.output("tag model --to masked", &piped), "[PER]去了[LOC]。\n".repeat(2));
    assert!(
        folder.run(&format!("{command} --keep-fields di"), "", 0)[1].contains("no field \"di\"")
    );
    folder.refuses("tag model --from text --to masked --keep-fields id", "", "needs records");
}

fn holds(model: &Model, word: &str) -> bool {
    let bytes = model.to_bytes().to_ascii_lowercase();
    bytes.windows(word.len()).any(|window| window == word.as_bytes())
}

#[test]
fn a_model_file_holds_no_word_of_its_data_and_reads_text_as_before() {
    let file = "Zorblax B-PER\nmet O\nQuux. O\nVelmira B-PER\nat O\nkip:)kap O\n. O\n\n\
                Velmira B-PER\nleft O\nKrynth B-LOC\n. O\n\n";
    let train = read(&file.repeat(20));
    let config = |base: Config| small(base, "training.epochs=2 training.hold_out=0");
    let model = fit(&Trainer::new(config(Config::default())), &train, None);
    let loaded = Model::from_bytes(&model.to_bytes()).unwrap();
    assert!(loaded.to_bytes() == model.to_bytes());

    let (text, options) =
        ("Zorblax met Quux. Velmira at kip:)kap.", TagOptions::default().marginals(true));
    let [before, after] = [&model, &loaded].map(|model| Tagger::new(model.clone()).unwrap());
    let tagged = after.tag_with(text, &options).unwrap();
    assert_eq!(tagged, before.tag_with(text, &options).unwrap());
    assert_eq!([tagged.tokens[2].text, tagged.tokens[5].text], ["Quux.", "kip:)kap"]);

    // A student takes over the rows of its teacher's words, whether or not they are spelled.
    let other = read(&"Wendlo B-PER\nmet O\nYarrix B-LOC\n\n".repeat(4));
    let [student, same] = [&model, &loaded].map(|teacher| {
        let config = small(
            config(Config::default()),
            "training.epochs=1 training.hold_out=0 vectors.extra=99",
        );
        fit(&Trainer::new(config).teacher(teacher.clone()), &other, None)
    });
    assert!(student.to_bytes() == same.to_bytes());
    assert!(student.to_string().contains("for 11 tokens"), "{student}");
    for word in ["zorblax", "velmira", "krynth", "quux", "kip:)kap", "wendlo"] {
        assert!(
            ![&model, &loaded.quantize(), &student].iter().any(|own| holds(own, word)),
            "{word}"
        );
    }

    let plain = fit(&Trainer::new(config(Config::preset("plain").unwrap())), &train, None);
    assert!(holds(&plain, "\\\"zorblax\\\"") && holds(&MODEL, "\\\"苏\\\""));
}
