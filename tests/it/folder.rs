//! A temporary folder to run the binary in.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// It starts with `train.conll`, `test.conll` and a `model` that has learnt their names.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("train.conll", columns(200, 1, &[PEOPLE, PLACES]));
        folder.write("test.conll", columns(30, 2, &[PEOPLE, PLACES]));
        folder.write("small.toml", SMALL.replace(' ', "\n"));
        folder.write("model", MODEL.to_bytes());
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bilstm-crf"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command
    }

    /// Standard output and standard error, after an exit with `code`.
    #[track_caller]
    pub fn run(&self, arguments: &str, input: &str, code: i32) -> [String; 2] {
        let mut command = assert_cmd::Command::from_std(self.command(arguments));
        let output = command.write_stdin(input).assert().code(code).get_output().clone();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[track_caller]
    pub fn output(&self, arguments: &str, input: &str) -> String {
        let [output, _] = self.run(arguments, input, 0);
        output
    }

    #[track_caller]
    pub fn json(&self, arguments: &str, input: &str) -> Vec<Value> {
        self.output(arguments, input)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, input: &str, message: &str) {
        let [_, error] = self.run(arguments, input, 1);
        assert!(error.contains(message) && error.matches("error: ").count() == 1, "{error}");
    }
}
