//! No command destroys a file.

use std::fs;
use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::process::{Command, Stdio};

use bilstm_crf::{Config, Corpus, Model, ReadOptions, Trainer};

use crate::folder::Folder;
use crate::support::*;

const TRAIN: &str = "train train.conll --config small.toml --epochs 1";

#[test]
fn a_file_of_another_kind_is_replaced_only_by_force() {
    let folder = Folder::new();
    let labelled = folder.read("test.conll");
    folder.refuses(&format!("{TRAIN} -o test.conll"), "", "not a bilstm-crf model; --force");
    folder.refuses(&format!("{TRAIN} -o new --report test.conll"), "", "not a bilstm-crf report");
    folder.refuses(&format!("{TRAIN} -o new --report model"), "", "not a bilstm-crf report");
    folder.refuses("eval model train.conll --report test.conll", "", "not a bilstm-crf report");
    folder.write("new.checkpoint", "my notes");
    folder.refuses(&format!("{TRAIN} -o new"), "", "not a bilstm-crf checkpoint");
    assert!(folder.read("test.conll") == labelled && !folder.has("new"));

    folder.output(&format!("{TRAIN} -o test.conll --force"), "");
    assert!(Model::load(folder.path("test.conll")).is_ok());
}

#[test]
fn an_empty_file_and_one_of_the_same_kind_are_replaced() {
    let folder = Folder::new();
    folder.write("page", "");
    for _ in 0..2 {
        folder.output(&format!("{TRAIN} -o model --report page"), "");
    }
    assert!(folder.read("model") != MODEL.to_bytes());
    assert!(folder.read("page").starts_with(b"<!DOCTYPE html>"));
}

#[test]
fn a_run_never_replaces_its_own_input_or_one_output_by_another() {
    let folder = Folder::new();
    folder.write("v.txt", "王 1 0\n");
    fs::create_dir(folder.path("store")).unwrap();
    folder.write("store/raw.txt", "王明去了苏州。\n");
    folder.write("more.in", "王 明\n");
    folder.write("more.out", "B-PER I-PER\n");
    folder.write("own.checkpoint.teacher", MODEL.to_bytes());
    folder.write("packed.in.gz", "");
    folder.write("packed.out.gz", "");
    for arguments in [
        "-o packed.out.gz --dev packed.in.gz",
        "-o store/raw.txt --teacher model --unlabelled store",
        "-o more.out --dev more.in",
        "-o v.txt --set vectors.path=v.txt",
        "-o v.txt --set gazetteers.paths=v.txt",
        "-o model --teacher model",
        "-o model --init model",
        "-o own --teacher own.checkpoint.teacher",
        "-o store/../n.model --report n.model",
        "-o n.model --report n.model.checkpoint",
    ] {
        folder.refuses(&format!("{TRAIN} {arguments} --force"), "", "already uses that file");
    }

    let path = folder.path("train.conll");
    let corpus = Corpus::read(&path, &ReadOptions::default()).unwrap();
    let trainer = Trainer::new(small(Config::default(), "")).checkpoint(&path).force(true);
    let error = trainer.fit(&corpus, None, |_| ControlFlow::Continue(())).unwrap_err();
    assert!(error.to_string().contains("already uses that file"));
    let both = Corpus::read_all(&[folder.path("test.conll"), path], &ReadOptions::default());
    let error = trainer.train(&both.unwrap(), None).unwrap_err();
    assert!(error.to_string().contains("already uses that file"));
}

#[cfg(unix)]
#[test]
fn an_output_that_cannot_be_written_is_found_before_training() {
    let folder = Folder::new();
    fs::create_dir(folder.path("store")).unwrap();
    fs::create_dir(folder.path("taken.checkpoint")).unwrap();
    let long = format!("-o {}", "m".repeat(250));
    let _socket = std::os::unix::net::UnixListener::bind(folder.path("socket")).unwrap();
    for arguments in
        ["-o store", "-o taken", "-o model/new", "-o socket", "-o new --report none/page", &long]
    {
        let [_, log] = folder.run(&format!("{TRAIN} {arguments} --force"), "", 1);
        assert!(log.starts_with("error: cannot write"), "{log}");
    }
    folder.refuses(&format!("{TRAIN} -o none/new"), "", "its folder does not exist");
}

#[cfg(target_os = "linux")]
#[test]
fn a_network_too_large_for_the_memory_is_refused_with_its_size() {
    let folder = Folder::new();
    let large = "--set encoder.kind=gru --set encoder.hidden=4096 --set encoder.layers=2";
    let script = format!("ulimit -v 4000000; exec \"$0\" {TRAIN} -o new --threads 1 {large}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_bilstm-crf")]).current_dir(folder.path(""));
    let ended = shell.output().unwrap();
    let log = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.code() == Some(1) && log.contains("GB of memory"), "{log}");
}

#[cfg(unix)]
#[test]
fn links_and_fifos_are_written_through_and_a_file_keeps_its_mode() {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

    let folder = Folder::new();
    let kind = |name| fs::symlink_metadata(folder.path(name)).unwrap().file_type();
    fs::set_permissions(folder.path("model"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("model", folder.path("link")).unwrap();
    symlink("later", folder.path("dangling")).unwrap();
    folder.output(&format!("{TRAIN} -o link"), "");
    folder.output(&format!("{TRAIN} -o dangling"), "");
    assert!(kind("link").is_symlink() && kind("dangling").is_symlink());
    assert!(folder.read("model") == folder.read("later"));
    assert_eq!(fs::metadata(folder.path("model")).unwrap().permissions().mode() & 0o777, 0o640);

    let fifo = folder.path("fifo");
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let reader = std::thread::spawn(move || fs::read(fifo).unwrap());
    folder.output(&format!("{TRAIN} -o fifo"), "");
    assert!(kind("fifo").is_fifo() && reader.join().unwrap() == folder.read("later"));
}

#[cfg(unix)]
#[test]
fn a_killed_save_leaves_nothing_behind_after_the_next_run() {
    let folder = Folder::new();
    let count = || fs::read_dir(folder.path("")).unwrap().count();
    let before = count();
    // The limit on the size of a file kills the process in the middle of its save.
    let script = format!("ulimit -c 0; ulimit -f 2; exec \"$0\" {TRAIN} -o model");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_bilstm-crf")]).current_dir(folder.path(""));
    assert_eq!(shell.output().unwrap().status.code(), None);
    assert!(count() > before && folder.read("model") == MODEL.to_bytes());

    folder.output(&format!("{TRAIN} -o model"), "");
    assert_eq!(count(), before);
}

/// Starts `arguments`, and sends `signal` once `epochs` are done. Gives the exit code.
#[cfg(unix)]
fn stop_after(folder: &Folder, arguments: &str, epochs: usize, signal: &str) -> Option<i32> {
    let mut child = folder.command(arguments).stderr(Stdio::piped()).spawn().unwrap();
    let log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    log.filter(|line| line.starts_with("epoch")).nth(epochs - 1);
    Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
    child.wait().unwrap().code()
}

#[cfg(unix)]
#[test]
fn a_stopped_run_resumes_to_the_same_bytes_and_outlives_a_forgotten_resume() {
    let folder = Folder::new();
    let train = "train train.conll --config small.toml --epochs 60 --set training.hold_out=0";
    folder.output(&format!("{train} -o unbroken"), "");
    for (signal, code) in [("-INT", Some(130)), ("-TERM", Some(130)), ("-KILL", None)] {
        assert_eq!(stop_after(&folder, &format!("{train} -o broken --resume"), 2, signal), code);
        assert!(folder.has("broken.checkpoint") && !folder.has("broken"));
    }

    let saved = folder.read("broken.checkpoint");
    stop_after(&folder, &format!("{train} -o broken --seed 2"), 1, "-INT");
    assert!(folder.read("broken.checkpoint") == saved && folder.has("broken.checkpoint.2"));
    let [_, log] = folder.run(&format!("{train} -o broken --seed 1 --resume"), "", 0);
    assert!(log.contains("going on from broken.checkpoint, in epoch"), "{log}");
    assert!(folder.read("broken") == folder.read("unbroken"));
    assert!(!folder.has("broken.checkpoint") && !folder.has("broken.checkpoint.2"));
}

#[test]
fn the_library_saves_over_a_model_or_an_empty_file_and_over_another_only_if_forced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes");
    let model = bilstm_crf::Model::load("tests/models/v1-words.model").unwrap();
    fs::write(&path, "Ada B-PER\n").unwrap();
    let error = model.save(&path).unwrap_err();
    assert!(error.message().advice().eq([&bilstm_crf::Advice::Switch("force")]), "{error}");
    assert_eq!(fs::read(&path).unwrap(), b"Ada B-PER\n");

    model.save_forced(&path).unwrap();
    model.save(&path).unwrap();
    fs::write(&path, "").unwrap();
    model.save(&path).unwrap();
    assert!(fs::read(&path).unwrap() == model.to_bytes());
}

#[cfg(unix)]
#[test]
fn a_users_file_with_the_name_of_the_teachers_labels_is_guarded() {
    let folder = Folder::new();
    let (train, labelled) = (format!("{TRAIN} --teacher model -o"), folder.read("test.conll"));
    folder.write("a.checkpoint.teacher", "my notes on the teacher");
    std::os::unix::fs::symlink("test.conll", folder.path("b.checkpoint.teacher")).unwrap();
    for output in ["a", "b"] {
        folder.refuses(
            &format!("{train} {output}"),
            "",
            "not a file of a teacher's labels; --force",
        );
    }
    assert!(
        folder.read("a.checkpoint.teacher").starts_with(b"my")
            && folder.read("test.conll") == labelled
    );
    folder.output(&format!("{train} a --force"), "");
    assert!(!folder.has("a.checkpoint.teacher") && !folder.has("a.checkpoint.lock"));
}

#[test]
fn a_second_run_cannot_share_the_files_of_one_that_is_under_way() {
    let (folder, train) = (Folder::new(), corpus(20, 1));
    let trainer = Trainer::new(small(Config::default(), "training.epochs=1"));
    let trainer = trainer.checkpoint(folder.path("new.checkpoint"));
    let mut tries = 0..1;
    let first = trainer.fit(&train, None, |_| {
        for _ in &mut tries {
            folder.refuses(
                &format!("{TRAIN} --teacher model -o new"),
                "",
                "another run is saving to",
            );
        }
        ControlFlow::Continue(())
    });
    assert!(first.is_ok() && tries.is_empty());
    folder.output(&format!("{TRAIN} -o new"), "");
}

#[cfg(unix)]
#[test]
fn a_run_that_waits_for_a_pipe_can_be_stopped_and_leaves_no_copy_of_its_text() {
    let folder = Folder::new();
    fs::create_dir(folder.path("temporary")).unwrap();
    let mut command = folder.command(&format!("{TRAIN} --teacher model --unlabelled - -o new"));
    command.env("TMPDIR", folder.path("temporary")).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _idle = child.stdin.take();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.starts_with("reading the raw text")));
    assert_eq!(fs::read_dir(folder.path("temporary")).unwrap().count(), 0);
    Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
