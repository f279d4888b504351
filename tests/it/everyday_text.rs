//! Text as people and programs write it gives the entities of the clean text.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use bilstm_crf::{Config, Corpus, Entry, Event, Model, ReadOptions, Recall, Sentence, TagOptions};
use bilstm_crf::{Tagger, Task, Trainer};

use crate::folder::Folder;
use crate::support::*;

/// Each frame with each person for `P` and each place for `L`.
fn sentences(frames: &[&str], people: &[&str], places: &[&str]) -> String {
    let mut file = String::new();
    for (frame, person) in frames.iter().flat_map(|f| people.iter().map(move |p| (f, p))) {
        for place in places {
            for word in frame.split(' ') {
                let (name, kind) = match word {
                    "P" => (person, "PER"),
                    "L" => (place, "LOC"),
                    _ => {
                        file += &format!("{word}\tO\n");
                        continue;
                    }
                };
                for (i, part) in name.split(' ').enumerate() {
                    file += &format!("{part}\t{}-{kind}\n", if i == 0 { 'B' } else { 'I' });
                }
            }
            file.push('\n');
        }
    }
    file
}

fn train(corpus: &Corpus, settings: &str) -> Tagger {
    let config =
        small(Config::default(), &format!("training.hold_out=0 training.epochs=12 {settings}"));
    let model = fit(&Trainer::new(config), corpus, None);
    // Every rule has to come through the file.
    Tagger::new(Model::from_bytes(&model.to_bytes()).unwrap()).unwrap()
}

fn english() -> String {
    let frames = ["Please call P in L .", "Ask P or P today .", "See , P wrote it .", "P", "L"];
    let people = ["Nora Lund", "Olaf Berg", "Peter Smith", "Sofia King"];
    sentences(&frames, &people, &["Copenhagen", "New York", "Oslo", "Sheffield"])
}

fn in_lower_case(file: &str) -> String {
    let row = |row: &str| match row.split_once('\t') {
        Some((token, tag)) => format!("{}\t{tag}\n", token.to_lowercase()),
        None => "\n".to_owned(),
    };
    file.lines().map(row).collect()
}

static ENGLISH: LazyLock<Tagger> = LazyLock::new(|| train(&read(&english()), ""));
static CHINESE: LazyLock<Tagger> = LazyLock::new(|| {
    let frames =
        ["P 在 L 工 作 。", "姓 名 ： P ， 电 话 ： 1 3", "L", "P", "路 线 、 推 荐", "电 话"];
    let people = ["高 文", "王 明", "王 明 电", "马 西"];
    train(&read(&sentences(&frames, &people, &["日 照", "南 京", "南 京 路", "苏 州"])), "")
});

fn texts<'a>(tagger: &'a Tagger, text: &'a str) -> Vec<&'a str> {
    let entities = tagger.tag(text).unwrap().entities;
    for entity in &entities {
        let by_offsets = text.chars().take(entity.chars.end).skip(entity.chars.start);
        assert_eq!(String::from_iter(by_offsets), entity.text);
    }
    entities.iter().map(|entity| entity.text).collect()
}

/// Equal scores show that the network was given the very same input.
fn scores(tagger: &Tagger, text: &str) -> Vec<(String, f64)> {
    let entities = tagger.tag(text).unwrap().entities;
    entities.iter().map(|entity| (entity.label.to_owned(), entity.score)).collect()
}

/// Each text has these entities, with the scores of the first.
#[track_caller]
fn assert_alike(tagger: &Tagger, spellings: &[(&str, [&str; 2])]) {
    for (text, entities) in spellings {
        assert_eq!(texts(tagger, text), entities);
        assert_eq!(scores(tagger, text), scores(tagger, spellings[0].0), "{text}");
    }
}

/// The tokens with spaces between them, and ` / ` between sentences.
fn cut(tagger: &Tagger, text: &str) -> String {
    let tokens = tagger.tag_with(text, &TagOptions::default().tokens(true)).unwrap().tokens;
    let sentences = tokens.chunk_by(|a, b| a.sentence == b.sentence);
    Vec::from_iter(sentences.map(|own| Vec::from_iter(own.iter().map(|t| t.text)).join(" ")))
        .join(" / ")
}

/// In how many of four other cases it finds the names of a sentence.
fn found_in_other_cases(tagger: &Tagger) -> usize {
    let entities = |text: &str| {
        let entities = tagger.tag(text).unwrap().entities;
        Vec::from_iter(entities.into_iter().map(|entity| (entity.range, entity.label.to_owned())))
    };
    let expected = [(12..21, "PER".to_owned()), (25..35, "LOC".to_owned())];
    let others = [
        "please call nora lund in copenhagen.",
        "Please call nora lund in copenhagen.",
        "PLEASE CALL NORA LUND IN COPENHAGEN.",
        "Please Call Nora Lund In Copenhagen.",
    ];
    others.into_iter().filter(|text| entities(text) == expected).count()
}

#[test]
fn training_teaches_other_cases_and_so_do_teachers_and_init() {
    // This model knows no word in another case.
    let only_capitals =
        "tokens.lowercase=false characters.kind=none sparse.spelling=false sparse.context=false";
    let as_written = "recasing.lower=0 recasing.sentence=0 recasing.upper=0 recasing.title=0";
    let corpus = read(&english());
    assert_eq!(found_in_other_cases(&ENGLISH), 4);
    let literal = train(&corpus, &format!("{only_capitals} {as_written}"));
    let loss = |model: &Model| {
        let lower = read(&in_lower_case(&english()));
        Tagger::new(model.clone()).unwrap().evaluate(&lower).unwrap().loss
    };

    let config = small(Config::default(), "training.hold_out=0 training.epochs=12");
    let further = fit(&Trainer::new(config).init(literal.model().clone()), &corpus, None);
    assert!(loss(&further) < loss(literal.model()) / 2.0);

    let folder = Folder::new();
    let lines = corpus.sentences().iter().map(|sentence| format!("{}\n", sentence.text()));
    folder.write("raw.txt", String::from_iter(lines));
    let config = small(Config::default(), "training.epochs=12 distillation.swaps=0");
    let trainer = Trainer::new(config).teacher(literal.model().clone());
    let student = fit(&trainer.unlabelled(folder.path("raw.txt")), &corpus.select([0, 65]), None);
    assert_eq!(found_in_other_cases(&Tagger::new(student).unwrap()), 4);
}

#[test]
fn a_small_corpus_is_recased_half_as_often() {
    assert_eq!(ENGLISH.model().config().get("recasing.lower").as_deref(), Some("0.065"));
    let numbered = (0..1000).map(|i| format!("Oslo\tB-LOC\nhas\tO\n{i}\tO\n\n"));
    let large = train(&read(&String::from_iter(numbered)), "training.epochs=1");
    assert_eq!(large.model().config().get("recasing.lower").as_deref(), Some("0.13"));
}

#[test]
fn presets_and_scripts_with_no_case_are_not_recased() {
    let config = small(Config::preset("plain").unwrap(), "training.epochs=1");
    let preset = fit(&Trainer::new(config), &read(&english()), None);
    for model in [&preset, CHINESE.model()] {
        assert_eq!(model.config().get("recasing.lower").as_deref(), Some("0.0"));
    }
}

#[test]
fn radicals_and_half_width_punctuation_are_read_as_usual_chinese() {
    assert_alike(
        &CHINESE,
        &[
            ("高文在日照工作。", ["高文", "日照"]),
            ("⾼⽂在⽇照⼯作。", ["⾼⽂", "⽇照"]),
            ("高文在日照工作.", ["高文", "日照"]),
            ("高\u{ad}文在\u{202a}日照\u{202c}工作｡", ["高\u{ad}文", "日照"]),
            ("**高文**在`日照`工作。", ["高文", "日照"]),
        ],
    );
    assert_eq!(scores(&CHINESE, "⻢⻄在日照工作。"), scores(&CHINESE, "马西在日照工作。"));
    let list = "高文在南京、苏州工作和生活，王明在日照工作。";
    assert_eq!(
        scores(&CHINESE, &list.replace(['、', '，'], ",").replace('。', ".")),
        scores(&CHINESE, list)
    );
    assert_eq!(cut(&CHINESE, "他来了.走了3.5里..."), "他 来 了 . / 走 了 3 . 5 里 . . .");
    assert_eq!(cut(&CHINESE, "马.西来了。"), "马 . 西 来 了 。");
}

#[test]
fn a_dictionary_matches_equivalent_spellings() {
    let tagger = CHINESE.clone().with_dictionary([Entry::new("工作").label("LOC")]).unwrap();
    assert_eq!(texts(&tagger, "高文在日照⼯作。").last(), Some(&"⼯作"));
}

#[test]
fn half_width_and_decomposed_kana_are_read_as_usual_ones() {
    let records = ["ダグ", "ボブ", "ジョージ"].into_iter().flat_map(|person| {
        ["パリ", "ダブリン", "ボン"].repeat(4).into_iter().map(move |place| {
            let (a, b) = (person.chars().count(), place.chars().count());
            (format!("{person}は{place}へ行った。"), [(0..a, "PER"), (a + 1..a + 1 + b, "LOC")])
        })
    });
    let tagger = train(&Corpus::from_spans(records, &ReadOptions::default()).unwrap(), "");
    assert_alike(
        &tagger,
        &[
            ("ボブはダブリンへ行った。", ["ボブ", "ダブリン"]),
            ("ﾎﾞﾌﾞはﾀﾞﾌﾞﾘﾝへ行った。", ["ﾎﾞﾌﾞ", "ﾀﾞﾌﾞﾘﾝ"]),
            ("ホ\u{3099}ブはダフ\u{3099}リンへ行った。", ["ホ\u{3099}ブ", "ダフ\u{3099}リン"]),
        ],
    );
}

#[test]
fn arabic_is_read_alike_with_and_without_vowel_marks_and_stretching() {
    let spellings = [
        ("ذهب كريم إلى دمشق أمس.", ["كريم", "دمشق"]),
        ("ذَهَبَ كَرِيمٌ إِلَى دِمَشْقَ أَمْسِ.", ["كَرِيمٌ", "دِمَشْقَ"]),
        ("ذهب كـريـم إلى دمـشـق أمس.", ["كـريـم", "دمـشـق"]),
    ];
    let plain = sentences(&["ذهب P إلى L أمس ."; 6], &["كريم", "سمير"], &["دمشق", "بيروت"]);
    let marked = plain.replace("كريم", "كَرِيمٌ").replace("ذهب", "ذَهَبَ");
    for file in [plain, marked] {
        assert_alike(&train(&read(&file), ""), &spellings);
    }
}

#[test]
fn spellings_that_the_data_tells_apart_stay_apart() {
    // A name and a plain word, which differ only in their marks; a unit and a road.
    for (name, word) in [("عَلِيّ", "عَلَي"), ("m²", "m2")] {
        let file = format!("a O\n{name} B-X\nb O\n\na O\n{word} O\nb O\n\n").repeat(20);
        let tagger = train(&read(&file), "");
        assert_eq!(texts(&tagger, &format!("a {name} b")), [name]);
        assert!(texts(&tagger, &format!("a {word} b")).is_empty());
    }
}

#[test]
fn ligatures_invisible_characters_and_markup_do_not_change_english() {
    assert_alike(
        &ENGLISH,
        &[
            ("Please call Sofia King in Sheffield.", ["Sofia King", "Sheffield"]),
            ("Please call Soﬁa King in Shef\u{ad}ﬁeld.", ["Soﬁa King", "Shef\u{ad}ﬁeld"]),
            (
                "Please call \u{2068}Sofia King\u{2069} in Sheffield\u{ad}.",
                ["Sofia King", "Sheffield"],
            ),
            ("## Please call _Sofia King_ in <b>Sheffield</b>.", ["Sofia King", "Sheffield"]),
        ],
    );
    let emphasis = "Ask _Olaf Berg_ or __Peter Smith__ or **Nora Lund** today.";
    assert_eq!(texts(&ENGLISH, emphasis), ["Olaf Berg", "Peter Smith", "Nora Lund"]);
    let greedy = ENGLISH.clone().with_recall(&Recall::all(500.0)).unwrap();
    assert_eq!(texts(&greedy, "__Oslo | Oslo*"), ["Oslo", "Oslo"]);
}

#[test]
fn an_address_ends_at_a_comma_before_a_word() {
    let text = "See https://example.com/a?b=1,Peter Smith wrote it.";
    assert_eq!(cut(&ENGLISH, text), "See https://example.com/a?b=1 , Peter Smith wrote it .");
    assert_eq!(texts(&ENGLISH, text).last(), Some(&"Peter Smith"));
}

#[test]
fn invisible_characters_are_no_tokens() {
    for tagger in [&*ENGLISH, &*CHINESE] {
        assert_eq!(tagger.tag("\u{ad} \u{200d}").unwrap().token_count, 0);
    }
}

#[test]
fn the_stops_of_any_script_end_sentences() {
    assert_eq!(cut(&ENGLISH, "Արամը գնաց Գյումրի։ Նա եկավ։"), "Արամը գնաց Գյումրի ։ / Նա եկավ ։");
    let spans = [(0..3, "PER"), (7..11, "LOC"), (13..16, "PER")];
    let amharic = Corpus::from_spans([("አበበ ወደ ጎንደር። ሰላም መጣች።", spans)], &ReadOptions::default());
    let amharic = amharic.unwrap();
    let tags = amharic.sentences().iter().map(|s| Vec::from_iter(amharic.tags(s)).join(" "));
    assert_eq!(Vec::from_iter(tags), ["B-PER O B-LOC O", "B-PER O O"]);
    // A model must cut as its data was cut, even where its settings ask for no such rules.
    assert_eq!(cut(&train(&amharic, "text.robust=false"), "ሰላም መጣች።"), "ሰላም መጣች ።");
}

#[test]
fn a_space_parts_chinese_for_the_network_and_for_spans() {
    assert_eq!(texts(&CHINESE, "南京路"), ["南京路"]);
    assert_eq!(texts(&CHINESE, "南京 路线 推荐"), ["南京"]);
    assert_eq!(scores(&CHINESE, "南京 路线 推荐"), scores(&CHINESE, "南京"));
    assert_eq!(texts(&CHINESE, "姓名：王明 电话：13"), ["王明"]);

    let greedy = CHINESE.clone().with_recall(&Recall::all(500.0)).unwrap();
    let whole = greedy.tag_with("南京 路", &TagOptions::default().split(false)).unwrap();
    assert!(whole.entities.iter().all(|entity| !entity.text.contains(' ')));
}

#[test]
fn a_space_parts_nothing_if_the_data_has_spans_over_one() {
    let records = vec![("山田 太郎が来た。", [(0..5, "PER")]); 20];
    let tagger = train(&Corpus::from_spans(records, &ReadOptions::default()).unwrap(), "");
    assert_eq!(texts(&tagger, "山田 太郎が来た。"), ["山田 太郎"]);
}

#[test]
fn wrapped_and_spaced_out_text_is_running_text() {
    let text = "高文在日照工作。".repeat(7);
    let characters = Vec::from_iter(text.chars());
    for (width, gap) in [(1, " "), (12, "\n"), (17, "\r\n"), (20, " ")] {
        let laid_out = Vec::from_iter(characters.chunks(width).map(String::from_iter)).join(gap);
        assert_eq!(scores(&CHINESE, &laid_out), scores(&CHINESE, &text), "{laid_out}");
    }
    let wrapped = "Please call Olaf Berg in Oslo. Ask Nora\nLund or Peter Smith today. Ask Sofia\n\
                   King or Olaf Berg today.";
    assert_eq!(scores(&ENGLISH, wrapped), scores(&ENGLISH, &wrapped.replace('\n', " ")));
}

#[test]
fn tabs_and_bars_part_the_cells_of_a_table() {
    assert_eq!(cut(&ENGLISH, "Nora Lund\tNew York"), "Nora Lund / New York");
    assert_eq!(texts(&ENGLISH, "| Nora Lund | New York |"), ["Nora Lund", "New York"]);
    assert_eq!(texts(&CHINESE, "南京|路线"), ["南京"]);
}

#[test]
fn words_whose_syllables_are_joined_are_learnt_by_syllable() {
    let frames = ["Sinh_viên rời L .", "Bác_sĩ P đến L hôm_qua ."];
    let file =
        sentences(&frames, &["Lê_Văn_An", "Trần_Hoa"], &["Cần_Thơ", "Hà_Nội", "Huế"]).repeat(3);
    let tagger = train(&read(&file), "");
    assert_eq!(texts(&tagger, "Sinh viên rời Cần Thơ."), ["Cần Thơ"]);
    assert_eq!(texts(&tagger, "Sinh_viên rời Cần_Thơ ."), ["Cần_Thơ"]);
    let ready = Sentence::from_tokens(["Sinh_viên", "rời", "Cần_Thơ", "."]);
    assert_eq!(tagger.tag(&ready).unwrap().entities[0].tokens, 2..3);
    let test = read(&file);
    let evaluation = tagger.evaluate(&test).unwrap();
    assert_eq!((evaluation.scores.f1, evaluation.warnings.len()), (1.0, 0));

    let tagger = train(&read(&"Sinh_viên N\nrời V\nCần_Thơ Np\n. CH\n\n".repeat(30)), "");
    assert_eq!(tagger.model().task(), Task::Labels);
    assert_eq!(texts(&tagger, "Sinh viên rời Cần Thơ."), ["Sinh viên", "rời", "Cần Thơ", "."]);
}

#[test]
fn a_model_of_text_with_no_capitals_ignores_case() {
    assert_alike(
        &train(&read(&in_lower_case(&english())), ""),
        &[
            ("please call nora lund in oslo.", ["nora lund", "oslo"]),
            ("Please call Nora Lund in OSLO.", ["Nora Lund", "OSLO"]),
        ],
    );
}

#[test]
fn with_robust_off_each_spelling_stands_for_itself() {
    let tagger = train(&read(&english()), "text.robust=false training.epochs=1");
    assert_eq!(cut(&tagger, "_Nora_\t\u{ad} Գյումրի։ Նա"), "_Nora_ \u{ad} Գյումրի ։ Նա");
}

#[test]
fn a_resumed_run_cuts_its_texts_as_it_did_when_it_began() {
    let folder = Folder::new();
    let record = r#"{"text": "ask nora. she is in _oslo_ now", "label": [[4, 8, "PER"]]}"#;
    folder.write("chat.jsonl", format!("{record}\n").repeat(20));
    let run = |settings| {
        let config = small(Config::default(), &format!("training.hold_out=0 {settings}"));
        let trainer = Trainer::new(config).checkpoint(folder.path("run")).resume(true);
        let (corpus, _) =
            trainer.read(&[folder.path("chat.jsonl")], None, &ReadOptions::default()).unwrap();
        let stop_at_epoch = |event: &Event| match event {
            Event::Epoch(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        let training = trainer.fit(&corpus, None, stop_at_epoch).unwrap();
        (corpus.sentences().len(), training.epochs.len())
    };
    // The settings of an old checkpoint lack the key, and so have it off.
    assert_eq!([run("text.robust=false"), run("")], [(20, 1), (20, 2)]);
}
