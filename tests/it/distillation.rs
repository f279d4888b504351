//! Training with a teacher.

use std::io::Write;
use std::ops::ControlFlow;

use bilstm_crf::{Config, Corpus, Device, Ending, Event, Model, Tagger, Trainer};
use flate2::write::GzEncoder;

use crate::folder::Folder;
use crate::support::*;

on_both_devices!(a_student_learns_from_raw_text_what_its_labels_lack);

/// Labels for one name of each of the teacher's types.
fn few() -> Corpus {
    read(&columns(12, 3, &[("PER", &["王明"]), ("LOC", &["苏州"])]))
}

/// A sentence a line, with all the names that the teacher knows.
fn raw_text(sentences: usize) -> String {
    lines_of(&corpus(sentences, 4))
}

fn student(settings: &str) -> Trainer {
    let settings = format!("distillation.swaps=0 training.hold_out=0 {settings}");
    Trainer::new(small(Config::default(), &settings)).teacher(MODEL.clone())
}

fn f1(model: Model) -> f64 {
    Tagger::new(model).unwrap().evaluate(&corpus(40, 2)).unwrap().scores.f1
}

fn a_student_learns_from_raw_text_what_its_labels_lack(device: Device) {
    let folder = Folder::new();
    folder.write("raw.txt", raw_text(100));
    for temperature in [0, 2] {
        let trainer = student(&format!("distillation.temperature={temperature}")).device(device);
        let model = trainer.unlabelled(folder.path("raw.txt")).train(&few(), None).unwrap();
        assert_eq!(model.labels(), MODEL.labels());
        assert_eq!(f1(model), 1.0);
    }
    assert!(f1(student("").train(&few(), None).unwrap()) < 0.8);
}

/// Else no word would be rare, and the student would never meet an unknown one.
#[test]
fn copies_with_swapped_entities_leave_the_counts_of_features_as_they_are() {
    let sizes = |settings: &str| {
        let trainer = student(&format!("training.epochs=1 bigrams.size=4 {settings}"));
        trainer.train(&corpus(12, 5), None).unwrap().to_string()
    };
    assert_eq!(sizes("distillation.swaps=5"), sizes(""));
    assert_ne!(sizes("distillation.swaps=5 distillation.count_swaps=true"), sizes(""));
}

#[test]
fn gold_labels_win_over_the_teacher_who_fills_their_gaps() {
    // The teacher takes 王明 for a person and 北京 for a place.
    let train = read(&"王 B-LOC\n明 I-LOC\n去 O\n了 O\n北 ?\n京 ?\n和 O\n赵 B-PER\n\n".repeat(60));
    let tagger = Tagger::new(student("").train(&train, None).unwrap()).unwrap();
    let entities = tagger.tag("王明去了北京和赵").unwrap().entities;
    let found = Vec::from_iter(entities.iter().map(|entity| (entity.text, entity.label)));
    assert_eq!(found, [("王明", "LOC"), ("北京", "LOC"), ("赵", "PER")]);
}

#[test]
fn a_folder_of_plain_gzipped_and_json_files_teaches_as_one_file_does_on_any_threads() {
    let folder = Folder::new();
    let text = raw_text(30);
    let lines: Vec<&str> = text.lines().collect();
    folder.write("all.txt", &text);
    std::fs::create_dir_all(folder.path("texts/more")).unwrap();
    folder.write("texts/a.txt", format!("\u{feff}{}", lines[..10].join("\r\n")));
    let mut packed = GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(lines[10..20].join("\n").as_bytes()).unwrap();
    folder.write("texts/b.txt.gz", packed.finish().unwrap());
    let records = lines[20..].iter().map(|line| format!("{{\"id\": 1, \"text\": \"{line}\"}}\n"));
    folder.write("texts/more/c.jsonl", String::from_iter(records));
    folder.write("texts/.hidden", b"\xff\x00");
    if cfg!(unix) {
        let made = std::process::Command::new("mkfifo").arg(folder.path("texts/pipe")).status();
        assert!(made.unwrap().success());
    }

    let bytes = |name, threads| {
        let trainer = student("training.epochs=2 distillation.swaps=2").threads(threads);
        trainer.unlabelled(folder.path(name)).train(&few(), None).unwrap().to_bytes()
    };
    assert!(bytes("all.txt", 1) == bytes("texts", 3));
}

#[test]
fn a_stopped_run_keeps_the_work_of_the_teacher() {
    let folder = Folder::new();
    folder.write("raw.txt", raw_text(2000));
    let unbroken = student("training.epochs=1").unlabelled(folder.path("raw.txt"));
    let broken = unbroken.clone().checkpoint(folder.path("run"));

    let mut fractions = Vec::new();
    let mut stop = |event: &Event| match event {
        Event::Work(work) => {
            fractions.push(work.fraction);
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    };
    let runs = std::iter::repeat_with(|| broken.fit(&few(), None, &mut stop).unwrap());
    let last = runs.take(10).find(|run| run.ending == Ending::Finished).unwrap();
    assert!(fractions.len() == 3 && fractions.is_sorted_by(|a, b| a < b), "{fractions:?}");
    let expected = unbroken.train(&few(), None).unwrap().to_bytes();
    assert!(last.model.unwrap().to_bytes() == expected);

    // A block that a crash has cut short is labelled again.
    let stored = folder.read("run.teacher");
    folder.write("run.teacher", &stored[..stored.len() - 100]);
    assert!(broken.train(&few(), None).unwrap().to_bytes() == expected);
    broken.remove_checkpoint();
    assert!(!folder.has("run.teacher"));
}

#[test]
fn a_run_on_other_text_leaves_the_work_of_the_teacher() {
    let folder = Folder::new();
    folder.write("raw.txt", raw_text(30));
    folder.write("other.txt", raw_text(5));
    let runs_the_teacher = |name| {
        let trainer = student("training.epochs=1").checkpoint(folder.path("run"));
        let mut has_worked = false;
        let training = trainer.unlabelled(folder.path(name)).fit(&few(), None, |event| {
            has_worked |= matches!(event, Event::Work(_));
            ControlFlow::Continue(())
        });
        assert_eq!(training.unwrap().ending, Ending::Finished);
        has_worked
    };
    assert_eq!(["raw.txt", "other.txt", "raw.txt"].map(runs_the_teacher), [true, true, false]);
}

#[test]
fn json_lines_are_known_by_their_content_and_labelled_files_get_a_warning() {
    let folder = Folder::new();
    let command = "train train.conll --config small.toml --teacher model -o fast --epochs 1 \
                   --set distillation.swaps=0 --unlabelled";
    let [_, log] = folder.run(&format!("{command} -"), "\n{\"text\": \"王明去了\"}\n", 0);
    assert!(log.contains("labelled 4 tokens"), "{log}");
    folder.write("array.json", "[{\"text\": \"王明去了\"}]");
    folder.refuses(&format!("{command} array.json"), "", "each line of JSON");
    let [_, log] = folder.run(&format!("{command} test.conll"), "", 0);
    assert!(log.contains("test.conll: its name says conll"), "{log}");
}

#[test]
fn a_student_reads_the_traditional_forms_of_its_raw_text() {
    let folder = Folder::new();
    folder.write("raw.txt", "王明去了东湾。\n".repeat(10));
    let model = student("").unlabelled(folder.path("raw.txt")).train(&few(), None).unwrap();
    let tagger = Tagger::new(model).unwrap();
    assert_eq!(tagger.emissions("去了東灣").unwrap(), tagger.emissions("去了东湾").unwrap());
}

#[test]
fn a_teacher_of_words_gets_a_warning_on_characters() {
    let folder = Folder::new();
    let english = read(&"Ada B-PER\nleft O\nOslo B-LOC\n\n".repeat(20));
    let trainer = Trainer::new(small(Config::default(), "training.epochs=1"));
    folder.write("english", fit(&trainer, &english, None).to_bytes());
    let command = "train train.conll --config small.toml --teacher english -o fast --epochs 1 \
                   --set distillation.swaps=0";
    let [_, log] = folder.run(command, "", 0);
    assert!(log.contains("train.conll: its tokens are characters, but"), "{log}");
}

#[test]
fn a_teacher_that_does_not_fit_is_refused() {
    let folder = Folder::new();
    folder.write("drinks.conll", columns(10, 1, &[PEOPLE, DRINKS]));
    folder.write("parts.conll", "茶 NOUN\n凉 VERB\n");
    folder.write("empty.txt", "\n");
    let refuses = |arguments: &str, message| {
        folder.refuses(&format!("train {arguments} --teacher model -o new"), "", message);
    };
    refuses("drinks.conll", "it has DRINK, but the teacher knows only LOC, PER");
    refuses("parts.conll", "parts.conll: it has NOUN, VERB, but the teacher knows only");
    refuses("train.conll --tokenizer word", "a student takes its teacher's");
    refuses("train.conll --vectors ./missing.vec", "missing.vec");
    refuses("train.conll --transformer bert", "a student has no transformer");
    refuses("train.conll --unlabelled empty.txt", "there is no text in it");
    refuses("train.conll --unlabelled missing.txt", "missing.txt");
    refuses("train.conll --set distillation.temperature=1e-40", "0, or a number from 0.01 to 100");
    assert!(!folder.has("new") && !folder.has("new.checkpoint.teacher"));
}

#[test]
fn the_command_ends_with_teacher_and_student_side_by_side() {
    let folder = Folder::new();
    let command = "train train.conll --dev test.conll --config small.toml --teacher model \
                   --unlabelled - --set distillation.swaps=1 -o fast";
    let [_, log] = folder.run(command, &raw_text(20), 0);
    let lines: Vec<&str> = log.lines().collect();
    let [.., heading, teacher, student, last] = lines[..] else { panic!("{log}") };
    assert!(log.contains("with entities swapped") && heading.ends_with("tokens/s"), "{log}");
    assert!(teacher.starts_with("teacher") && teacher.contains("100.00"), "{log}");
    assert!(student.starts_with("student") && last.contains("dev F1 100.00"), "{log}");
    assert!(folder.has("fast") && !folder.has("fast.checkpoint.teacher"));
}

#[test]
fn a_teacher_and_raw_text_need_no_labels() {
    let folder = Folder::new();
    folder.write("raw.txt", raw_text(300));
    let command = "train --teacher model --unlabelled raw.txt --config small.toml -o fast";
    let [_, log] = folder.run(&format!("{command} --set distillation.swaps=0 --quantize"), "", 0);
    assert!(log.contains("no labelled sentences") && log.contains("agreement with"), "{log}");
    let model = Model::load(folder.path("fast")).unwrap();
    assert!(model.is_quantized() && f1(model) == 1.0);

    folder.refuses("train --teacher model -o fast", "", "there are no labelled sentences");
    folder.refuses("train train.conll --save-teacher t -o fast", "", "no teacher to save");
    folder.refuses(&format!("{command} --save-teacher raw.txt --force"), "", "already uses");
    folder.refuses(&format!("{command} --save-teacher fast"), "", "already uses");
}

#[test]
fn of_much_text_the_teacher_labels_what_a_student_is_least_sure_of() {
    let folder = Folder::new();
    // The hundred rare sentences at the end are a twentieth of the text, and the half of an even
    // sample that the limit leaves has only some of their names.
    let common = lines_of(&read(&columns(2000, 3, &[("PER", &["王明"]), ("LOC", &["苏州"])])));
    folder.write("raw.txt", common + &raw_text(100));
    let trainer = student("distillation.tokens=3000").unlabelled(folder.path("raw.txt"));
    let mut notes = String::new();
    let mut overall = Vec::new();
    let training = trainer.fit(&Corpus::default(), None, |event| {
        match event {
            Event::Note(note) => notes += note,
            Event::Overall(done) => overall.push(*done),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    assert!(notes.contains("that a student was least sure of"), "{notes}");
    assert_eq!(f1(training.unwrap().model.unwrap()), 1.0);
    assert!(overall.is_sorted() && overall[0] < 0.1 && overall.last() == Some(&1.0), "{overall:?}");
}

#[test]
fn a_type_that_the_labels_never_mark_is_left_to_the_teacher() {
    let people = columns(150, 3, &[PEOPLE, PLACES]).replace("B-LOC", "O").replace("I-LOC", "O");
    assert_eq!(f1(student("").train(&read(&people), None).unwrap()), 1.0);
    assert!(f1(student("training.unmarked=outside").train(&read(&people), None).unwrap()) < 0.8);
}
