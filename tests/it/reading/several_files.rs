//! brat's folders, parallel files, and several files as one corpus.

use std::fs;

use bilstm_crf::{Format, Overlaps};
use tempfile::TempDir;

use super::*;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

#[test]
fn a_brat_folder_is_read_in_the_order_of_its_names() {
    let folder = folder(&[
        ("more/b.txt", "It rains.\r\n\r\nInes\r\nRoth waits."),
        ("more/b.ann", "T1\tPER 13 17;19 23\tInes Roth\r\n"),
        ("a.txt", "To Kiel.\n"),
        ("a.ann", "T7\tLOC 3 7\tKiel\nA1\tPort T7\n#1\tAnnotatorNotes T7\tTo check\n"),
        ("c.txt", "Not begun."),
        ("annotation.conf", "[entities]\n"),
    ]);
    for options in [ReadOptions::default(), ReadOptions::default().format(Format::Brat)] {
        let corpus = Corpus::read(folder.path(), &options).unwrap();
        assert_eq!(outline(&corpus), "To [Kiel LOC]. | It rains. | [Ines\r\nRoth PER] waits.");
        assert_eq!(documents(&corpus), [0, 1, 1]);
        assert_has(&corpus.warnings()[0], &["c.txt has no .ann"]);
    }
    let one = Corpus::read(folder.path().join("a.ann"), &ReadOptions::default()).unwrap();
    assert_eq!(outline(&one), "To [Kiel LOC].");
}

#[test]
fn a_brat_span_with_a_gap_is_refused_or_widened() {
    let folder =
        folder(&[("a.txt", "left and right arm"), ("a.ann", "T1\tPART 0 4;15 18\tleft arm\n")]);
    let refusal = Corpus::read(folder.path(), &ReadOptions::default()).unwrap_err().to_string();
    assert_has(&refusal, &["a.ann: 0..18 PART is in several pieces", "--overlaps widen"]);
    let widened = Corpus::read(folder.path(), &options(|o| o.overlaps = Overlaps::Widen)).unwrap();
    assert_eq!(outline(&widened), "[left and right arm PART]");
}

#[test]
fn brat_may_count_a_byte_order_mark_and_its_triggers_are_no_entities() {
    for start in [0, 1] {
        let spans = format!(
            "T1\tPER {start} {}\tInes\nT2\tGo {} {}\tleft\nE1\tGo:T2 Agent:T1\n",
            start + 4,
            start + 5,
            start + 9
        );
        let folder = folder(&[("a.txt", "\u{feff}Ines left"), ("a.ann", &spans)]);
        assert_eq!(
            outline(&Corpus::read(folder.path(), &ReadOptions::default()).unwrap()),
            "[Ines PER] left"
        );
    }
}

#[test]
fn parallel_files_are_read_line_by_line() {
    let folder = folder(&[
        ("seq.in", "sail to new haven\n去苏州\n"),
        ("seq.out", "O O B-city I-city\nO B-city I-city\n\n"),
        ("short", "O O B-city I-city\n"),
        ("uneven", "O O O\nO O O\n"),
    ]);
    let read = |options: &ReadOptions| Corpus::read(folder.path().join("seq.in"), options);
    let tags = |name| options(|o| o.tags_file = Some(folder.path().join(name)));
    for options in
        [ReadOptions::default(), ReadOptions::default().format(Format::Parallel), tags("seq.out")]
    {
        assert_eq!(outline(&read(&options).unwrap()), "sail to [new haven city] | 去[苏州 city]");
    }
    assert_has(
        &read(&tags("short")).unwrap_err().to_string(),
        &["seq.in:2:", "short has no such line"],
    );
    assert_has(
        &read(&tags("uneven")).unwrap_err().to_string(),
        &["seq.in:1:", "4 tokens but 3 tags"],
    );
    let tags_alone = Corpus::read(folder.path().join("seq.out"), &ReadOptions::default());
    assert_has(&tags_alone.unwrap_err().to_string(), &["holds the tags of", "seq.in"]);
}

#[test]
fn later_files_are_cut_as_the_first() {
    let folder = folder(&[
        ("a.conll", "去 O\n苏 B-LOC\n州 I-LOC\n"),
        ("b.jsonl", r#"{"text": "Ines", "label": [[0, 4, "PER"]]}"#),
    ]);
    let paths = ["a.conll", "b.jsonl"].map(|name| folder.path().join(name));
    let corpus = Corpus::read_all(paths, &ReadOptions::default()).unwrap();
    assert_eq!(outline(&corpus), "去[苏州 LOC] | [Ines PER]");
    assert_eq!(corpus.sentences()[1].len(), 4);
}
