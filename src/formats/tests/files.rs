//! Files as people really save them.

use std::io::Write;

use flate2::write::GzEncoder;

use super::{outline, read_as};
use crate::corpus::Corpus;
use crate::formats::options::{Format, Overlaps, ReadOptions};
use crate::tags::{Scheme, TagSet, Task};

const CLEAN: &str = "[Ada King PER] left | [Oslo LOC]";
const COLUMNS: &str = "Ada\tB-PER\nKing\tI-PER\nleft\tO\n\nOslo\tB-LOC\n";

#[track_caller]
fn read(name: &str, bytes: impl AsRef<[u8]>) -> Corpus {
    read_as(name, bytes, &ReadOptions::default()).unwrap()
}

#[track_caller]
fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    read_as(name, bytes, &ReadOptions::default()).unwrap_err().to_string()
}

#[test]
fn each_way_to_save_columns_gives_the_clean_result() {
    let retagged = |tags: [&str; 3]| {
        COLUMNS.replace("B-PER", tags[0]).replace("I-PER", tags[1]).replace("B-LOC", tags[2])
    };
    for file in [
        format!("\u{feff}{}", COLUMNS.replace('\n', "\r\n").trim_end()),
        COLUMNS.replace('\n', "\r"),
        COLUMNS.replace('\t', "     ").replace('\n', "  \n"),
        COLUMNS.replace("\n\n", "\n \t \n\n\n"),
        format!("-DOCSTART- O\n\n{COLUMNS}"),
        format!("Word\tTag\n{COLUMNS}"),
        COLUMNS.replace('\t', " [POS]NN "),
        retagged(["b-per", "i-per", "b-loc"]),
        retagged(["B_PER", "I_PER", "B_LOC"]),
        retagged(["PER-B", "PER-I", "LOC-B"]),
        retagged(["B-PER", "M-PER", "B-LOC"]),
        retagged(["I-PER", "I-PER", "I-LOC"]),
        retagged(["B-PER", "E-PER", "S-LOC"]),
        retagged(["B-PER", "L-PER", "U-LOC"]),
    ] {
        let corpus = read("a.conll", &file);
        assert_eq!((&*outline(&corpus), corpus.warnings()), (CLEAN, &[][..]), "{file:?}");
    }
}

#[test]
fn bytes_are_unpacked_and_decoded_but_an_encoding_is_never_guessed() {
    let mut zipper = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipper.write_all(COLUMNS.as_bytes()).unwrap();
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{COLUMNS}").encode_utf16().flat_map(order).collect()
    };
    for bytes in [zipper.finish().unwrap(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(outline(&read("a.conll.gz", bytes)), CLEAN);
    }
    let gbk = b"a O\n\xB1\xB1\xBE\xA9 B-LOC\n";
    assert!(
        refusal("a", gbk)
            .starts_with("a:2: the text is not valid UTF-8; name its encoding, as in --encoding")
    );
    assert_eq!(
        outline(&read_as("a", gbk, &ReadOptions::default().encoding("gb18030")).unwrap()),
        "a [北京 LOC]"
    );
}

#[test]
fn every_format_gives_the_same_sentences() {
    let files = [
        ("a.csv", "sentence,token,tag\n1,Ada,B-PER\n1,King,I-PER\n1,left,O\n2,Oslo,B-LOC\n"),
        (
            "a.csv",
            "Names\n\nTag;Word;Sentence #\nB-PER;\"Ada\";s1\nI-PER;King;\nO;left;\n;;\nB-LOC;Oslo;s2",
        ),
        (
            "a.jsonl",
            "{\"text\":\"Ada King left\",\"label\":[[0,9,\"PER\"]]}\n\n{\"text\":\"Oslo\",\"label\":[[0,4,\"LOC\"]]}",
        ),
        (
            "a.jsonl",
            r#"["Ada King left",{"entities":[[0,8,"PER"]]}] {"text":"Oslo","entities":[{"start":0,"end":4,"label":"LOC","text":"Oslo","score":1}]}"#,
        ),
        (
            "a.jsonl",
            r#"{"tokens":["Ada","King","left"],"tags":["B-PER","I-PER","O"]} {"tokens":["Oslo"],"ner_tags":["B-LOC"]}"#,
        ),
        (
            "a.json",
            r#"[{"data":{"text":"Ada King left\n\nOslo"},"annotations":[{"result":[
            {"value":{"start":0,"end":8,"labels":["PER"]}},{"value":{"start":15,"end":19,"labels":["LOC"]}}]}]}]"#,
        ),
    ];
    for (name, file) in files {
        assert_eq!(outline(&read(name, file)), CLEAN, "{file}");
    }
}

#[test]
fn any_character_may_be_a_token() {
    let corpus = read("a", "甲\tO\n\u{3000}\tO\n \tO\n#\tO\n");
    assert!(corpus.sentences()[0].tokens().eq(["甲", "\u{3000}", " ", "#"]));
}

#[test]
fn conllu_has_words_and_not_their_contractions_or_empty_nodes() {
    let row = |id, form, tag| format!("{id}\t{form}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n");
    let rows = [
        row("1-2", "don't", "_"),
        row("1", "do", "AUX"),
        row("2", "n't", "PART"),
        row("2.1", "go", "VERB"),
    ];
    let corpus = read("a.conllu", format!("# text = don't\n{}", rows.concat()));
    assert_eq!((corpus.task(), &*outline(&corpus)), (Task::Labels, "[do AUX] [n't PART]"));
}

#[test]
fn peoples_daily_is_read_as_entities_words_or_parts_of_speech() {
    let line = "19980101-01-001-002/m  [中国/ns  银行/n]nt  王/nr  明/nr  今/t  晨/t  。/w  ”/w  [好/a  茶/n]nz";
    let read = |task| {
        outline(
            &read_as("a", line, &ReadOptions::default().format(Format::WordPos).task(task))
                .unwrap(),
        )
    };
    assert_eq!(read(Task::Spans), "[中 国 银 行 ORG] [王 明 PER] [今 晨 T] 。 ” | 好 茶");
    assert!(read(Task::Segmentation).starts_with("[中 国 WORD] [银 行 WORD] [王 WORD]"));
    assert!(read(Task::Labels).ends_with("[” w] | [好 a] [茶 n]"));
}

#[test]
fn a_stray_inside_tag_opens_an_entity_with_one_warning() {
    let corpus = read("a", format!("{COLUMNS}\n").repeat(2) + "to O\nOslo I-LOC\n\nAda I-PER\n");
    assert!(outline(&corpus).ends_with("to [Oslo LOC] | [Ada PER]"));
    assert!(
        matches!(corpus.warnings(), [only] if only.starts_with("a:14: I-LOC follows O (2 places"))
    );
}

#[test]
fn a_fault_is_named_with_its_line() {
    let many_tags: String = (0..2000).map(|i| format!("x w{i}\n")).collect();
    let cases = [
        ("a", "a O\nb O\nc d O\n", "a:3: expected 2 columns, as on line 1, but found 3"),
        ("a", "\n\n", "a: there are no labelled sentences"),
        (
            "a.csv",
            "id,token,tag\n1,B-PER,Ada\n1,O,left\n1,O,us\n",
            "a.csv:2: the tokens look like tags",
        ),
        ("a", &many_tags, "a:1025: with \"w1024\" there are more than 1024 different tags"),
        ("a", "Ada B-PER\nKing I-PER\nleft 0\n", "a:3: \"0\" is not a tag"),
        (
            "a.csv",
            "token,tag\nAda,B-PER\n.,O\nI,O\ngo,O\n",
            "a.csv: nothing tells the sentences apart",
        ),
        (
            "a.jsonl",
            "{\"text\":\"a\",\"label\":[]}\n{\"text\":",
            "a.jsonl:2: this is not valid JSON",
        ),
        (
            "a.jsonl",
            "{\"text\":\"a\",\"label\":[[0,5,\"X\"]]}",
            "a.jsonl:1: 0..5 X ends after the text",
        ),
    ];
    for (name, file, message) in cases {
        assert!(refusal(name, file).starts_with(message), "{}", refusal(name, file));
    }
}

#[test]
fn awkward_spans_are_listed_all_at_once_or_settled() {
    let file = "{\"text\":\"北京大学医院。\",\"label\":[[0,4,\"A\"],[2,7,\"B\"]]}\n".repeat(2);
    let refusing = ReadOptions { overlaps: Overlaps::Error, ..ReadOptions::default() };
    let message = read_as("a.jsonl", &file, &refusing).unwrap_err().to_string();
    for part in ["a.jsonl:1: 0..4 A", "line 2: 0..4 A", "overlaps 2..7 B", "--overlaps longest"] {
        assert!(message.contains(part), "{message}");
    }
    let with = |options| outline(&read_as("a.jsonl", &file, &options).unwrap());
    assert!(
        with(ReadOptions { overlaps: Overlaps::Longest, ..ReadOptions::default() })
            .starts_with("北 京 [大 学 医 院 。 B]")
    );
    assert!(
        with(ReadOptions { labels: vec!["A".into()], ..ReadOptions::default() })
            .starts_with("[北 京 大 学 A] 医")
    );
}

#[test]
fn offsets_that_count_an_emoji_as_two_are_read_so_where_only_that_fits() {
    let corpus = read("a.jsonl", r#"{"text":"😀 Ada left","label":[[3,6,"PER"]]}"#);
    assert_eq!((&*outline(&corpus), corpus.warnings().len()), ("😀 [Ada PER] left", 1));
}

#[test]
fn partial_labels_allow_what_the_scheme_leaves_open() {
    let corpus = read("a", "a B-PER\nb ?\nc O\nd B-PER|B-ORG\n");
    let set = TagSet::fit(&corpus, Some(Scheme::Bioes)).unwrap();
    let gold = set.encoder(&corpus).gold(&corpus.sentences()[0]);
    let allowed = |t| Vec::from_iter(gold.allowed(t).map(|id| &*set.names()[id as usize]));
    assert_eq!([allowed(0), allowed(3)], [["B-PER", "S-PER"], ["S-ORG", "S-PER"]]);
    assert_eq!(allowed(1), set.names());

    let is_partial = |alternatives| {
        read_as("a", "a NN|SYM\nb VB\n", &ReadOptions { alternatives, ..ReadOptions::default() })
            .unwrap()
            .is_partial()
    };
    assert!(is_partial(true) && !is_partial(false));
}

#[test]
fn a_spreadsheet_is_given_no_formula() {
    let mut file = Vec::new();
    read("a", "=1+1 O\n@Ada B-PER\n")
        .write_with(&mut file, Format::Csv, &Default::default())
        .unwrap();
    assert_eq!(file, b"sentence,token,tag\n1,'=1+1,O\n1,'@Ada,B-PER\n");
}

#[test]
fn a_column_of_remarks_after_the_tags_is_not_taken_for_them() {
    let file = "Ada\tB-PER\tchecked\nleft\tO\tunsure\n";
    let task = |task| outline(&read_as("a", file, &ReadOptions::default().task(task)).unwrap());
    assert!(refusal("a", file).contains("--tag-column 2"));
    assert_eq!(
        [task(Task::Spans), task(Task::Labels)],
        ["[Ada PER] left", "[Ada checked] [left unsure]"]
    );
}
