//! Downloading by name, from a mock of the hub on the loopback address.
//!
//! The binary runs with no variable but those set here, so it knows of no proxy, token or cache, and
//! of no host but the mock.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use safetensors::Dtype;
use tempfile::TempDir;

use super::columns;
use super::random_folder::RandomModel;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// It serves the folders `hub/OWNER/NAME`.
struct MockHub {
    root: TempDir,
    endpoint: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// Each request, as the file's name and the range of bytes.
    requests: Mutex<Vec<String>>,
    /// Whether to hang up halfway through the weights.
    breaks_off: AtomicBool,
}

impl MockHub {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        fs::write(root.path().join("train.conll"), columns(5)).unwrap();
        let models = root.path().join("hub");
        RandomModel::new("bert").save(&models.join("tiny/bert"), Dtype::F32, 1);
        RandomModel::new("roberta").save(&models.join("tiny/sharded"), Dtype::BF16, 2);
        RandomModel::new("electra").save(&models.join("tiny/electra"), Dtype::F32, 1);

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(State::default());
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // The client may hang up first.
                _ = answer(stream, &models, &shared);
            }
        });
        Self { root, endpoint, state }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Trains with these arguments, and with `HF_HOME` as `home` unless `variables` replace it.
    fn train(&self, arguments: &str, variables: &[(&str, &str)]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bilstm-crf"));
        command.args("train train.conll -o model --epochs 1".split(' ')).args(arguments.split(' '));
        command.current_dir(&self.root).env_clear();
        // Windows cannot open a socket without it.
        if let Some(system) = std::env::var_os("SYSTEMROOT") {
            command.env("SYSTEMROOT", system);
        }
        command.env("HF_HOME", self.path("home")).envs(variables.iter().copied());
        command.env("HF_ENDPOINT", &self.endpoint).output().unwrap()
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.requests.lock().unwrap())
    }
}

fn answer(mut stream: TcpStream, models: &Path, state: &State) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head[0].split(' ').nth(1).unwrap();
    let (model, file) = target[1..].split_once("/resolve/main/").unwrap();
    let range = head.iter().find_map(|line| line.strip_prefix("Range: bytes=")).unwrap_or("0-");
    state.requests.lock().unwrap().push(format!("{file} {range}"));

    let Ok(content) = fs::read(models.join(model).join(file)) else {
        let status = if models.join(model).exists() { "404 Not Found" } else { "401 Unauthorized" };
        return write!(
            stream,
            "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        );
    };
    let first: usize = range.strip_suffix('-').unwrap().parse().unwrap();
    let mut body = &content[first..];
    let status = if first > 0 { "206 Partial Content" } else { "200 OK" };
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n", body.len())?;
    // As some mirrors do, it names the commit only here.
    if head[0].starts_with("HEAD") {
        return write!(stream, "X-Repo-Commit: {COMMIT}\r\n\r\n");
    }
    write!(stream, "\r\n")?;
    if file == "model.safetensors" && state.breaks_off.load(Ordering::Relaxed) {
        body = &body[..body.len().min(5000)];
    }
    stream.write_all(body)
}

#[track_caller]
fn assert_trained(output: Output) {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[track_caller]
fn assert_refused(output: Output, expected: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(expected), "{message}");
}

#[test]
fn a_name_is_downloaded_once_to_the_shared_cache() {
    let hub = MockHub::new();
    assert_trained(hub.train("--transformer tiny/bert", &[]));
    let snapshot = hub.path(&format!("home/hub/models--tiny--bert/snapshots/{COMMIT}"));
    let weights = fs::read(snapshot.join("model.safetensors")).unwrap();
    assert!(weights == fs::read(hub.path("hub/tiny/bert/model.safetensors")).unwrap());

    hub.take_requests();
    assert_trained(hub.train("--transformer tiny/bert", &[("HF_HUB_OFFLINE", "1")]));
    assert_trained(hub.train("--vectors tiny/bert", &[]));
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn shards_are_downloaded_to_the_cache_that_is_named() {
    let hub = MockHub::new();
    assert_trained(hub.train("--vectors tiny/sharded", &[("HF_HUB_CACHE", "elsewhere")]));
    let snapshot = hub.path(&format!("elsewhere/models--tiny--sharded/snapshots/{COMMIT}"));
    assert!(snapshot.join("model-00002-of-00002.safetensors").exists());
    assert!(!hub.path("home").exists());
}

#[test]
fn a_download_that_broke_off_goes_on_from_there() {
    let hub = MockHub::new();
    hub.state.breaks_off.store(true, Ordering::Relaxed);
    assert_refused(hub.train("--transformer tiny/bert", &[]), "try again");
    hub.state.breaks_off.store(false, Ordering::Relaxed);
    assert_trained(hub.train("--transformer tiny/bert", &[]));
    assert_eq!(hub.take_requests().last().unwrap(), "model.safetensors 4999-");
}

#[test]
fn what_cannot_be_used_is_not_downloaded() {
    let hub = MockHub::new();
    let offline = [("HF_HUB_OFFLINE", "true")];
    assert_refused(hub.train("--transformer tiny/bert", &offline), "HF_HUB_OFFLINE is set");
    assert_refused(hub.train("--vectors glove.txt", &[]), "glove.txt: ");
    assert_refused(hub.train("--transformer hub/bert", &[]), "hub/bert: ");
    assert_eq!(hub.take_requests(), [""; 0]);

    assert_refused(hub.train("--transformer tiny/brt", &[]), "the hub has no model of that name");
    assert_refused(hub.train("--transformer tiny/electra", &[]), "\"electra\" is not supported");
    assert!(hub.take_requests().iter().all(|request| request.starts_with("config.json")));
}
