//! Raw text scores as `eval` does: words learnt by character, masks, and the word tokenizer.

use std::sync::LazyLock;

use bilstm_crf::{Config, Corpus, Entity, Input, Model, ReadOptions, Sentence};
use bilstm_crf::{Recall, TagOptions, Tagger, Task, Trainer};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::folder::Folder;
use crate::support::*;

/// Runs of words, each with its part of speech and its entity tag.
const NAMES: [&[(&str, &str, &str)]; 5] = [
    &[("林岚", "nr", "B-PER")],
    &[("赵", "nr", "B-PER")],
    &[("青溪", "ns", "B-LOC"), ("镇", "n", "I-LOC")],
    &[("哈尔滨", "ns", "B-LOC")],
    &[("苏州", "ns", "B-LOC")],
];
const OTHER_WORDS: [(&str, &str); 6] =
    [("在", "p"), ("开店", "v"), ("喜欢", "v"), ("和", "c"), ("手机", "n"), ("人", "n")];

/// Invented sentences of words, tagged with entities or else with parts of speech.
fn words(sentences: usize, seed: u64, task: Task) -> Corpus {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut file = String::new();
    for _ in 0..sentences {
        let mut rows = Vec::new();
        for _ in 0..rng.random_range(1..4) {
            rows.extend_from_slice(NAMES.choose(&mut rng).unwrap());
            for _ in 0..rng.random_range(1..3) {
                let &(word, pos) = OTHER_WORDS.choose(&mut rng).unwrap();
                rows.push((word, pos, "O"));
            }
        }
        rows.push(("。", "w", "O"));
        for (word, pos, entity) in rows {
            file += &format!("{word}\t{}\n", if task == Task::Spans { entity } else { pos });
        }
        file.push('\n');
    }
    read(&file)
}

fn train(corpus: &Corpus, settings: &str) -> Tagger {
    let model = fit(&Trainer::new(small(Config::default(), settings)), corpus, None);
    // Every rule has to come through the file.
    Tagger::new(Model::from_bytes(&model.to_bytes()).unwrap()).unwrap()
}

static ENTITIES: LazyLock<Tagger> = LazyLock::new(|| train(&words(200, 1, Task::Spans), ""));
static LABELS: LazyLock<Tagger> = LazyLock::new(|| train(&words(200, 1, Task::Labels), ""));
static SEGMENTER: LazyLock<Tagger> = LazyLock::new(|| {
    let mut file = Vec::new();
    let format = "segmented".parse().unwrap();
    words(200, 1, Task::Labels).write_with(&mut file, format, &Default::default()).unwrap();
    train(&Corpus::from_reader(&file[..], "words.seg", &ReadOptions::default()).unwrap(), "")
});

fn spelled(entities: &[Entity]) -> String {
    let pairs = entities.iter().map(|entity| format!("{}/{}", entity.text, entity.label));
    Vec::from_iter(pairs).join(" ")
}

fn found<'a>(tagger: &'a Tagger, input: impl Into<Input<'a>>) -> String {
    spelled(&tagger.tag(input).unwrap().entities)
}

fn texts<'a>(tagger: &'a Tagger, text: &'a str) -> Vec<&'a str> {
    tagger.tag(text).unwrap().entities.iter().map(|entity| entity.text).collect()
}

fn tags(tagger: &Tagger, sentence: &Sentence) -> Vec<String> {
    let tagged = tagger.tag_with(sentence, &TagOptions::default().tokens(true)).unwrap();
    assert!(tagged.tokens.iter().map(|token| token.text).eq(sentence.tokens()));
    assert_eq!(tagged.token_count, sentence.len());
    tagged.tokens.into_iter().map(|token| token.tag).collect()
}

/// It would put every token in an entity if it could.
fn greedy(tagger: &Tagger) -> Tagger {
    tagger.clone().with_recall(&Recall::all(500.0)).unwrap()
}

fn with_lines(tagger: &Tagger, file: &str) -> bilstm_crf::Result<Tagger> {
    tagger.clone().with_dictionary_file(file.as_bytes(), "words", None)
}

#[test]
fn entities_learnt_from_words_are_found_in_raw_text_and_in_words() {
    assert_eq!(found(&ENTITIES, "林岚在青溪镇开店。"), "林岚/PER 青溪镇/LOC");
    let sentence = Sentence::from_tokens(["林岚", "在", "青溪", "镇", "开店", "。"]);
    assert_eq!(tags(&ENTITIES, &sentence), ["B-PER", "O", "B-LOC", "I-LOC", "O", "O"]);
    let place = ENTITIES.tag(&sentence).unwrap().entities.remove(1);
    assert_eq!((place.text, place.tokens, place.chars), ("青溪 镇", 2..4, 5..9));
}

#[test]
fn eval_on_words_gives_the_score_of_raw_text() {
    // The model finds 苏州 and 哈尔滨 within longer words, where no tag of a word could spell them.
    let tagger = &*ENTITIES;
    let test = read(
        "林岚 B-PER\n在 O\n青溪 B-LOC\n镇 I-LOC\n开店 O\n。 O\n\n\
         赵 B-PER\n喜欢 O\n苏州人 O\n。 O\n\n\
         林岚 B-PER\n和 O\n哈尔滨手机 B-LOC\n。 O\n\n\
         苏州 B-PER\n开店 O\n。 O\n",
    );
    let on_words = tagger.evaluate(&test).unwrap().scores;

    let characters = test.by_character();
    let mut correct = 0;
    let mut predicted = 0;
    for sentence in characters.sentences() {
        let gold: Vec<&str> = characters.tags(sentence).collect();
        for entity in tagger.tag(sentence.text()).unwrap().entities {
            let inside = format!("I-{}", entity.label);
            let own = &gold[entity.tokens.clone()];
            let is_right = own[0] == format!("B-{}", entity.label)
                && own[1..].iter().all(|tag| *tag == inside)
                && gold.get(entity.tokens.end).is_none_or(|tag| *tag != inside);
            correct += usize::from(is_right);
            predicted += 1;
        }
    }
    assert_eq!((correct, predicted), (4, 7));
    let gold: usize = test.type_counts().iter().sum();
    approx::assert_abs_diff_eq!(on_words.precision, correct as f64 / predicted as f64);
    approx::assert_abs_diff_eq!(on_words.recall, correct as f64 / gold as f64);
}

#[test]
fn labels_learnt_from_words_segment_and_label_raw_text() {
    let model = LABELS.model();
    assert_eq!(model.task(), Task::Labels);
    assert_eq!(model.types(), ["c", "n", "nr", "ns", "p", "v", "w"]);
    let options = TagOptions::default().tokens(true);
    let tagged = LABELS.tag_with("林岚在青溪镇开店。", &options).unwrap();
    assert_eq!(spelled(&tagged.entities), "林岚/nr 在/p 青溪/ns 镇/n 开店/v 。/w");
    assert_eq!((tagged.token_count, &tagged.entities[2].tokens), (6, &(2..3)));
    assert_eq!((tagged.tokens[2].text, &*tagged.tokens[2].tag), ("青溪", "ns"));

    let test = words(50, 2, Task::Labels);
    assert_eq!(LABELS.evaluate(&test).unwrap().scores.accuracy, 1.0);
    let sentence = &test.sentences()[0];
    assert!(test.tags(sentence).eq(tags(&LABELS, sentence)));
}

#[test]
fn a_model_that_labels_words_refuses_a_file_split_into_characters() {
    let mut file = Vec::new();
    let characters = words(5, 2, Task::Labels).by_character();
    characters.write_with(&mut file, "conll".parse().unwrap(), &Default::default()).unwrap();
    let options = LABELS.model().test_options(ReadOptions::default());
    let characters = Corpus::from_reader(&file[..], "split.conll", &options).unwrap();
    let message = LABELS.evaluate(&characters).err().unwrap().to_string();
    assert!(message.contains("tags of characters, such as \"B-"), "{message}");
}

#[test]
fn ready_words_get_one_tag_each_however_they_are_cut() {
    let odd = Sentence::from_tokens(["林", "岚在青", "a b", "\u{200b}", "溪镇😀", "1", "2"]);
    let long = Sentence::from_tokens(["青溪", "镇开", "店"].repeat(1500));
    for sentence in [&odd, &long] {
        assert_eq!(LABELS.tag(sentence).unwrap().entities.len(), sentence.len());
        assert!(tags(&LABELS, sentence).iter().all(|tag| LABELS.model().types().contains(tag)));
        assert_eq!(tags(&ENTITIES, sentence).len(), sentence.len());
    }
}

#[test]
fn pins_and_dictionaries_keep_to_ready_words() {
    let sentence = Sentence::from_tokens(["林岚", "喜欢", "手机"]);
    let pinned = Input::from(&sentence).pin_chars(3..8, "p");
    assert_eq!(found(&LABELS, pinned), "林岚/nr 喜欢/p 手机/p");
    let refusal = ENTITIES.tag(Input::from(&sentence).pin_chars(3..4, "LOC")).unwrap_err();
    assert!(refusal.to_string().contains("cuts the token \"喜欢\""));
    let tagger = with_lines(&ENTITIES, "欢手 PER\n手机 LOC").unwrap();
    assert_eq!(found(&tagger, &sentence), "林岚/PER 手机/LOC");
}

#[test]
fn no_entity_takes_in_an_emoji() {
    let text = "王明😀李华😀张三都在深圳。";
    let tagger = greedy(&Tagger::new(MODEL.clone()).unwrap());
    assert_eq!(texts(&tagger, text).concat(), "王明李华张三都在深圳。");
}

#[test]
fn runs_numbers_and_graphemes_stay_in_one_word() {
    let cases = [
        ("他喝milk", "milk"),
        ("他买了iPhone手机", "iPhone"),
        ("员工45,210人", "45,210"),
        ("型号N95", "N95"),
    ];
    for tagger in [&*SEGMENTER, &*LABELS] {
        for (text, whole) in cases {
            assert!(texts(tagger, text).iter().any(|word| word.contains(whole)), "{text}");
        }
        assert!(texts(tagger, "家人👨‍👩‍👧来了").contains(&"👨‍👩‍👧"));
    }
}

#[test]
fn masks_hold_whatever_the_tags_of_the_model() {
    let schemes =
        ["head.scheme=bio", "head.scheme=bio head.constrained=false", "head.kind=softmax"];
    // In IOB1, a `B-` needs two names that touch.
    let iob1 = columns(100, 1, &[PEOPLE, PLACES]).replace("B-", "I-") + "赵\tI-PER\n赵\tB-PER\n";
    let mut taggers = vec![train(&read(&iob1), "head.scheme=data training.epochs=1")];
    for scheme in schemes {
        taggers.push(train(&corpus(100, 1), &format!("{scheme} training.epochs=1")));
    }
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let units = ["王", "明", "和", "州", "ab和", "1.5苏", "明\u{301}", "和\u{301}", "\n"];
    let mut entities = 0;
    for tagger in taggers {
        for bonus in [0.0, 1.0, 2.0, 4.0] {
            let tagger = tagger.clone().with_recall(&Recall::all(bonus)).unwrap();
            let text: String = (0..200).map(|_| *units.choose(&mut rng).unwrap()).collect();
            let tagged = tagger.tag_with(&text, &TagOptions::default().split(false)).unwrap();
            for entity in tagged.entities {
                for edge in [entity.range.start, entity.range.end] {
                    assert!(!text[edge..].starts_with(['b', '.', '5', '\u{301}']), "{entity:?}");
                }
                assert!(!entity.text.contains('\n'), "{entity:?}");
                entities += 1;
            }
        }
    }
    assert!(entities > 100);
}

#[test]
fn pins_dictionaries_and_gold_labels_override_the_masks() {
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    assert_eq!(found(&tagger, Input::from("王明😀去了").pin_chars(0..3, "PER")), "王明😀/PER");
    assert!(
        found(&tagger, Input::from("王\n明去了").pin_chars(0..3, "LOC")).starts_with("王\n明/LOC")
    );
    assert!(found(&with_lines(&tagger, "ab LOC").unwrap(), "abc去了").starts_with("ab/LOC"));
    let gold = read("王\tB-PER\n😀\tI-PER\n和\tO\na\tB-LOC\nb\tO\n");
    let evaluation = tagger.evaluate(&gold).unwrap();
    assert!(evaluation.loss.is_finite() && evaluation.scores.recall == 0.0);
}

#[test]
fn traditional_characters_are_read_as_simplified_ones() {
    let [simplified, traditional] =
        ["林岚在苏州开店和哈尔滨手机。", "林嵐在蘇州開店和哈爾濱手機。"].map(|text| {
            let entities = ENTITIES.tag(text).unwrap().entities;
            Vec::from_iter(
                entities.into_iter().map(|entity| (entity.chars, entity.label, entity.score)),
            )
        });
    assert_eq!((simplified.len(), &simplified), (3, &traditional));
    assert_eq!(texts(&ENTITIES, "林嵐在蘇州開店。"), ["林嵐", "蘇州"]);
    assert_eq!(found(&with_lines(&ENTITIES, "电脑 LOC").unwrap(), "電腦"), "電腦/LOC");
}

#[test]
fn phrases_that_differ_only_in_script_keep_their_own_labels() {
    let tagger = with_lines(&ENTITIES, "于东 PER\n於東 LOC").unwrap();
    assert_eq!(found(&tagger, "于东"), "于东/PER");
    assert_eq!(found(&tagger, "於東"), "於東/LOC");
    assert_eq!(found(&tagger, "于東"), "于東/PER");
    let refusal = with_lines(&ENTITIES, "於東 PER\n于东 LOC\n於東 LOC").unwrap_err().to_string();
    assert!(refusal.starts_with("words:3: the entry \"於東\" is forced to be both"), "{refusal}");
}

#[test]
fn a_line_of_jiebas_keeps_its_word_whole() {
    for line in ["人工智能 3 n", "人工智能 3", "人工智能 n", "人工智能 3 nrfg", "人工智能"]
    {
        for tagger in [&*SEGMENTER, &*LABELS] {
            let tagger = with_lines(tagger, line).unwrap();
            assert_eq!(texts(&tagger, "林岚喜欢人工智能。")[2], "人工智能", "{line}");
        }
    }
    assert!(found(&with_lines(&LABELS, "手机 3 p").unwrap(), "林岚喜欢手机。").contains("手机/p"));
    assert_eq!(texts(&with_lines(&SEGMENTER, "喜欢人 0").unwrap(), "赵喜欢人。")[1], "喜欢");
    assert_eq!(texts(&with_lines(&SEGMENTER, "oat milk").unwrap(), "oat milk"), ["oat milk"]);
    let refusal = with_lines(&ENTITIES, "苏州 LOC 2\n人工智能 3 n").unwrap_err().to_string();
    assert!(refusal.starts_with("words:2: this looks like a line of jieba's"), "{refusal}");
}

#[test]
fn an_ordinal_stays_whole_if_the_data_has_it_within_a_sentence() {
    let dates = read(&"Anna O\nkam O\nam O\n3. B-DATE\nMai I-DATE\n. O\n\n".repeat(40));
    assert_eq!(dates.reachability(None).unreachable, 0);
    assert_eq!(texts(&train(&dates, ""), "Anna kam am 3. Mai."), ["3. Mai"]);

    let list = read(&"3. O\nAnna B-PER\nwon O\n\n".repeat(40));
    let tagger = train(&list, "training.epochs=1");
    let tagged = tagger.tag_with("Anna won 3. Anna", &TagOptions::default().tokens(true)).unwrap();
    assert!(tagged.tokens.iter().map(|token| token.text).eq(["Anna", "won", "3", ".", "Anna"]));
}

#[test]
fn the_remedy_for_spans_out_of_reach_fits_their_cause() {
    let warning = |file: &str| read(file).reachability(None).warning().unwrap().to_owned();
    let morphemes = warning("김철수 B-PER\n는 O\n어제 O\n서울 B-LOC\n에 O\n갔다 O\n");
    assert!(
        morphemes.contains("김철수는") && morphemes.contains("--tokenizer char"),
        "{morphemes}"
    );
    let with_a_stop = warning("See O\nStop B-FILM\n! I-FILM\nLook I-FILM\ntonight O\n");
    assert!(with_a_stop.contains("--split none"), "{with_a_stop}");
}

#[test]
fn a_model_that_segments_and_labels_can_teach() {
    let folder = Folder::new();
    let text = words(150, 5, Task::Labels);
    let lines = text.sentences().iter().map(|sentence| String::from_iter(sentence.tokens()) + "\n");
    folder.write("raw.txt", String::from_iter(lines));
    let teacher = train(&words(150, 1, Task::Labels), "training.epochs=20");
    let config = small(Config::default(), "training.epochs=20");
    let trainer = Trainer::new(config).teacher(teacher.model().clone());
    let model = fit(&trainer.unlabelled(folder.path("raw.txt")), &words(3, 2, Task::Labels), None);
    assert_eq!(model.config().get("distillation.swaps").as_deref(), Some("0"));
    let (tagger, test) = (Tagger::new(model).unwrap(), words(40, 3, Task::Labels));
    let scores = tagger.evaluate(&test).unwrap();
    assert_eq!(scores.raw_text.unwrap().f1, 1.0);
}

#[test]
fn english_is_cut_as_its_training_data_was() {
    let mut file = String::new();
    for name in ["Nora Lund", "Olaf Berg", "Peter Smith"].repeat(20) {
        let (first, last) = name.split_once(' ').unwrap();
        let name = format!("{first} B-PER\n{last} I-PER\n");
        file += &format!("{name}\n{name}flew O\nto O\nBerlin B-LOC\n. O\n\n");
        file += "@ada_l O\nliked O\n#SundayRun O\n:) O\nf.eks. O\nthen O\n\n";
    }
    let tagger = train(&read(&file), "");
    let names = texts(&tagger, "Nora Lund\nOlaf Berg\nPeter Smith");
    assert_eq!(names, ["Nora Lund", "Olaf Berg", "Peter Smith"]);

    let tokens = |text| {
        let tagged = tagger.tag_with(text, &TagOptions::default().tokens(true)).unwrap();
        let sentences = tagged.tokens.chunk_by(|a, b| a.sentence == b.sentence);
        let join =
            |tokens: &[bilstm_crf::Token]| Vec::from_iter(tokens.iter().map(|t| t.text)).join(" ");
        Vec::from_iter(sentences.map(join))
    };
    assert_eq!(
        tokens("They flew to Berlin.Then they left."),
        ["They flew to Berlin .", "Then they left ."]
    );
    for whole in ["example.com and U.S. stay", "@ada_l #SundayRun :) f.eks. @bo #Walk"] {
        assert_eq!(tokens(whole), [whole]);
    }
}
