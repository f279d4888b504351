//! Downloading by name, from a stand-in for the hub.
//!
//! The binary runs with no variable but those set here, so it knows of no proxy, token or cache, and
//! of no host but the stand-ins.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use safetensors::Dtype;
use tempfile::TempDir;

use super::columns;
use super::hub::{COMMIT, Reply, Request, Server};
use super::random_folder::RandomModel;

const BERT: &str = "--transformer tiny/bert";
const WEIGHTS: &str = "model.safetensors";
const PAGE: &str = "<!DOCTYPE html>\n<title>Blocked</title>\n";

type Variables<'a> = &'a [(&'a str, &'a str)];

/// A user's folder, and a hub.
struct Setup {
    root: TempDir,
    hub: Server,
}

impl Setup {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        fs::write(root.path().join("train.conll"), columns(2)).unwrap();
        let models = root.path().join("hub");
        RandomModel::new("bert").save(&models.join("tiny/bert"), Dtype::F32, 1);
        RandomModel::new("roberta").save(&models.join("tiny/sharded"), Dtype::BF16, 2);
        Self { hub: Server::start(models), root }
    }

    fn another_server(&self) -> Server {
        Server::start(self.path("hub"))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn cached(&self, file: &str) -> PathBuf {
        self.path(&format!("home/hub/models--tiny--bert/snapshots/{COMMIT}/{file}"))
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// `train` with these arguments, and with `HF_HOME` as `home` unless `variables` replace it.
    fn command(&self, arguments: &str, variables: Variables) -> Command {
        let train =
            "train train.conll --dev train.conll -o model --epochs 1 --set encoder.hidden=4";
        self.any_command(&format!("{train} {arguments}"), variables)
    }

    fn any_command(&self, line: &str, variables: Variables) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bilstm-crf"));
        command.args(line.split(' ')).current_dir(&self.root).env_clear();
        // Windows cannot open a socket without it.
        if let Some(system) = std::env::var_os("SYSTEMROOT") {
            command.env("SYSTEMROOT", system);
        }
        command.env("HF_HOME", self.path("home")).env("HF_ENDPOINT", self.hub.address());
        command.envs(variables.iter().copied());
        command
    }

    fn train(&self, arguments: &str, variables: Variables) -> Output {
        self.command(arguments, variables).output().unwrap()
    }

    /// The first request of a run that asks for a model that does not exist.
    fn first_request(&self, server: &Server, variables: Variables) -> Request {
        assert_refused(self.train("--transformer tiny/none", variables), "no model of that name");
        server.take_requests().remove(0)
    }

    #[track_caller]
    fn assert_downloads(&self, variables: Variables) {
        assert_trained(self.train(BERT, variables));
        let weights = fs::read(self.path("hub/tiny/bert").join(WEIGHTS)).unwrap();
        assert!(fs::read(self.cached(WEIGHTS)).unwrap() == weights);
    }

    /// The `Range` of each request for the weights.
    fn take_ranges(&self) -> Vec<String> {
        let requests = self.hub.take_requests().into_iter().filter(|request| request.gets(WEIGHTS));
        requests.map(|request| request.header("range").to_owned()).collect()
    }
}

#[track_caller]
fn assert_trained(output: Output) {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// No message may hold a secret, and each one in these tests has that word in it.
#[track_caller]
fn assert_refused(output: Output, expected: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(expected), "{message}");
    assert!(!message.contains("secret"), "{message}");
}

#[test]
fn a_name_is_downloaded_once_to_the_shared_cache() {
    let setup = Setup::new();
    setup.assert_downloads(&[]);
    setup.hub.take_requests();
    assert_trained(setup.train(BERT, &[("HF_HUB_OFFLINE", "1")]));
    assert_trained(setup.train("--vectors tiny/bert", &[]));
    assert_trained(setup.train(&format!("{BERT}@{COMMIT}"), &[]));
    assert!(setup.hub.take_requests().is_empty());
}

#[test]
fn a_revision_is_asked_for_and_remembered_by_its_name() {
    let setup = Setup::new();
    let revision = "--transformer tiny/bert@refs/pr/4";
    assert_trained(setup.train(revision, &[]));
    let requests = setup.hub.take_requests();
    assert!(requests.iter().all(|request| request.target.contains("/resolve/refs%2Fpr%2F4/")));
    assert_trained(setup.train(revision, &[("HF_HUB_OFFLINE", "1")]));
    assert_refused(setup.train(BERT, &[("HF_HUB_OFFLINE", "1")]), "the cache lacks it");

    setup.hub.script(|_, _| Reply::empty(404, &[("X-Error-Code", "RevisionNotFound")]));
    assert_refused(setup.train("--transformer tiny/bert@v9", &[]), "no such revision");
}

#[test]
fn weights_for_pytorch_are_taken_only_where_there_are_no_others() {
    let setup = Setup::new();
    let [safetensors, pytorch] =
        [WEIGHTS, "pytorch_model.bin"].map(|f| setup.path("hub/tiny/bert").join(f));
    // A file's format is told from its content.
    fs::copy(&safetensors, pytorch).unwrap();
    setup.assert_downloads(&[]);
    assert!(!setup.cached("pytorch_model.bin").exists());

    fs::remove_file(safetensors).unwrap();
    fs::remove_file(setup.cached(WEIGHTS)).unwrap();
    assert_trained(setup.train(BERT, &[]));
    assert!(setup.cached("pytorch_model.bin").exists());
}

#[test]
fn import_downloads_only_a_token_classifier() {
    let setup = Setup::new();
    let mut model = super::import::people_and_places();
    model.save(&setup.path("hub/tiny/ner"), Dtype::F32, 1);
    model.config["architectures"][0] = "BertForMaskedLM".into();
    model.save(&setup.path("hub/tiny/base"), Dtype::F32, 1);
    let import = |name| setup.any_command(&format!("import {name} -o m"), &[]).output().unwrap();
    assert_refused(import("tiny/base"), "only a token classifier");
    assert!(setup.hub.take_requests().iter().all(|request| request.file == "config.json"));
    assert_trained(import("tiny/ner"));
}

#[test]
fn the_cache_is_where_python_has_it() {
    let setup = Setup::new();
    let user = setup.path("user");
    let user = user.to_str().unwrap();
    for (variable, value, cache) in [
        ("HF_HOME", "~/hf", "user/hf/hub"),
        ("HF_HUB_CACHE", "$DATA/a", "data/a"),
        ("HUGGINGFACE_HUB_CACHE", "${DATA}/b", "data/b"),
    ] {
        let variables =
            [(variable, value), ("HOME", user), ("USERPROFILE", user), ("DATA", "data")];
        assert_trained(setup.train("--vectors tiny/sharded", &variables));
        let snapshot = setup.path(&format!("{cache}/models--tiny--sharded/snapshots/{COMMIT}"));
        assert!(snapshot.join("model-00002-of-00002.safetensors").exists(), "{variable}");
    }
    assert!(!setup.path("home").exists());
}

#[test]
fn what_cannot_be_used_is_not_downloaded() {
    let setup = Setup::new();
    for switch in ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"] {
        assert_refused(setup.train(BERT, &[(switch, "true")]), &format!("{switch} is set"));
    }
    assert_refused(setup.train("--vectors glove.txt", &[]), "glove.txt: ");
    assert_refused(setup.train("--transformer hub/bert", &[]), "hub/bert: ");
    assert!(setup.hub.take_requests().is_empty());

    RandomModel::new("albert").save(&setup.path("hub/tiny/albert"), Dtype::F32, 1);
    assert_refused(setup.train("--transformer tiny/albert", &[]), "\"albert\" is not supported");
    assert!(setup.hub.take_requests().iter().all(|request| request.file == "config.json"));
}

#[test]
fn a_wrong_file_is_not_kept_and_the_next_run_asks_again() {
    type Damage = fn(Reply) -> Reply;
    let zeroed: Damage = |mut reply| {
        let end = reply.body.len();
        reply.body[end - 100..].fill(0);
        reply
    };
    let short: Damage =
        |reply| Reply::empty(200, &[]).with_body(&reply.body[..reply.body.len() - 9]);
    let page: Damage = |_| Reply::empty(200, &[]).with_body(PAGE);
    let endless: Damage = |_| Reply { status: 200, body: vec![0; 1 << 20], ..Reply::default() };

    let setup = Setup::new();
    for (file, damage, is_listed, cause) in [
        ("config.json", page, false, "it is not JSON"),
        ("tokenizer.json", page, false, "it is not JSON"),
        ("vocab.txt", page, false, "it is not a list of pieces"),
        ("vocab.txt", zeroed, true, "its hash is not"),
        (WEIGHTS, zeroed, true, "its hash is not"),
        (WEIGHTS, short, true, "it has "),
        (WEIGHTS, endless, true, "it has more than"),
        (WEIGHTS, short, false, "it is cut short"),
        (WEIGHTS, page, false, "it is neither"),
    ] {
        setup.hub.script(move |request, reply| match request.method.as_str() {
            _ if request.file != file => reply,
            "GET" => damage(reply),
            _ if is_listed => reply,
            _ => Reply::empty(200, &[("X-Repo-Commit", COMMIT)]),
        });
        let expected = format!("{file} arrived damaged, and is not kept: {cause}");
        assert_refused(setup.train(BERT, &[]), &expected);
        assert!(
            !setup.cached(file).exists() && !setup.cached(&format!("{file}.incomplete")).exists()
        );
    }
    setup.hub.script(|_, reply| reply);
    setup.assert_downloads(&[]);
}

#[test]
fn a_damaged_file_in_the_cache_is_replaced_or_else_named() {
    let setup = Setup::new();
    setup.assert_downloads(&[]);
    fs::write(setup.cached(WEIGHTS), PAGE).unwrap();
    let expected =
        format!("{COMMIT}: {WEIGHTS}: it is neither a safetensors nor a PyTorch file; delete it");
    assert_refused(setup.train(BERT, &[("HF_HUB_OFFLINE", "1")]), &expected);
    setup.assert_downloads(&[]);
}

#[test]
fn a_download_that_breaks_off_or_stalls_goes_on_from_there() {
    let setup = Setup::new();
    setup.hub.script(|request, mut reply| {
        if request.gets(WEIGHTS) {
            reply.body.truncate(15_000);
            reply.stalls = request.header("range").is_empty();
        }
        reply
    });
    setup.assert_downloads(&[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]);
    let ranges = setup.take_ranges();
    assert_eq!(ranges[..3], ["", "bytes=14999-", "bytes=29998-"]);
    assert!(ranges.len() > 6, "a try that brings new bytes is not counted: {ranges:?}");
}

#[test]
fn an_earlier_runs_part_is_used_only_if_it_fits() {
    let setup = Setup::new();
    let weights = fs::read(setup.path("hub/tiny/bert").join(WEIGHTS)).unwrap();
    let resume = |part: &[u8]| {
        _ = fs::remove_file(setup.cached(WEIGHTS));
        setup.write(setup.cached("model.safetensors.incomplete").to_str().unwrap(), part);
        setup.assert_downloads(&[]);
        setup.take_ranges()
    };
    assert_eq!(resume(&weights[..5000]), ["bytes=4999-"]);
    assert_eq!(resume(&[7; 5000]), ["bytes=4999-", ""]);
    assert_eq!(resume(&[7; 500_000]), ["bytes=499999-", ""]);

    let whole = weights.clone();
    setup.hub.script(move |request, reply| match request.gets(WEIGHTS) {
        true => {
            let range = format!("bytes 0-{}/{}", whole.len() - 1, whole.len());
            Reply::empty(206, &[("Content-Range", &range)]).with_body(whole.clone())
        }
        false => reply,
    });
    assert_eq!(resume(&weights[..5000]), ["bytes=4999-"]);
}

#[test]
fn a_busy_server_is_tried_a_few_times() {
    let setup = Setup::new();
    let busy = |status| Reply::empty(status, &[("Retry-After", "0")]);
    setup.hub.script(move |_, _| busy(503));
    assert_refused(setup.train(BERT, &[]), "answers 503; try again");
    assert_eq!(setup.hub.take_requests().len(), 5);

    let mut statuses = vec![0, 503, 429];
    setup.hub.script(move |request, reply| match request.gets(WEIGHTS) {
        true => statuses.pop().map_or(reply, busy),
        false => reply,
    });
    setup.assert_downloads(&[]);
    assert_eq!(setup.take_ranges().len(), 4);
}

#[test]
fn a_second_run_says_that_it_waits_for_the_first() {
    let setup = Setup::new();
    let lock = "home/hub/models--tiny--bert/.lock";
    setup.write(lock, "");
    let lock = File::open(setup.path(lock)).unwrap();
    lock.lock().unwrap();
    let mut run =
        setup.command(BERT, &[]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("waiting for another download of tiny/bert")));
    assert!(!setup.cached("config.json").exists());
    lock.unlock().unwrap();
    let rest = Vec::from_iter(lines);
    assert!(run.wait().unwrap().success(), "{rest:?}");
}

#[test]
fn the_token_is_found_as_python_finds_it() {
    let setup = Setup::new();
    setup.write("home/token", "\u{feff}secret-login\r\n");
    setup.write("data/token", "secret-of-something-else");
    let utf16 = "\u{feff}secret-moved\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    setup.write("moved", Vec::from_iter(utf16));
    for (variable, value, expected) in [
        ("HF_HUB_CACHE", "data/hf", "Bearer secret-login"),
        ("HF_TOKEN_PATH", "moved", "Bearer secret-moved"),
        ("HF_TOKEN", "\u{feff}secret-given", "Bearer secret-given"),
        ("HUGGING_FACE_HUB_TOKEN", "secret-old", "Bearer secret-old"),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", ""),
    ] {
        let request = setup.first_request(&setup.hub, &[(variable, value)]);
        assert_eq!(request.header("authorization"), expected);
    }
}

#[test]
fn no_message_shows_a_token_or_a_password() {
    let setup = Setup::new();
    let host = &setup.hub.host;
    let endpoint = format!("http://ada:secret%40@{host}");
    let request = setup.first_request(&setup.hub, &[("HF_ENDPOINT", &endpoint)]);
    assert_eq!(request.header("authorization"), "Basic YWRhOnNlY3JldEA=");

    setup.hub.script(|request, _| {
        Reply::empty(403, &[("X-Error-Message", request.header("authorization"))])
    });
    for (variable, value, expected) in [
        ("HF_TOKEN", "secret".into(), "answers 403"),
        ("HF_TOKEN", "a\u{200b}secret".into(), "the token in HF_TOKEN has characters"),
        ("HF_ENDPOINT", format!("http://{host}/secret@{host}"), "HF_ENDPOINT is not an address"),
        ("HF_ENDPOINT", format!("ada:secret@{host}"), "HF_ENDPOINT is not an address"),
        ("HTTP_PROXY", format!("ftp://ada:secret@{host}"), "HTTP_PROXY cannot be used"),
    ] {
        assert_refused(setup.train(BERT, &[(variable, &value)]), expected);
    }
}

#[test]
fn storage_gets_no_token_and_need_not_name_the_commit() {
    let setup = Setup::new();
    let storage = setup.another_server();
    let address = storage.address();
    setup.hub.script(move |request, mut reply| {
        if reply.status == 200 {
            reply.status = 302;
            reply.headers.insert("Location", format!("{address}{}", request.target));
        }
        reply
    });
    setup.assert_downloads(&[("HF_TOKEN", "secret")]);
    let has_token = |request: &Request| !request.header("authorization").is_empty();
    assert!(setup.hub.take_requests().iter().all(has_token));
    let stored = storage.take_requests();
    assert!(stored.iter().any(|request| request.gets(WEIGHTS)));
    assert!(stored.iter().all(|request| request.method == "GET" && !has_token(request)));

    fs::remove_file(setup.cached(WEIGHTS)).unwrap();
    storage.script(|_, _| Reply::empty(403, &[]));
    assert_refused(
        setup.train(BERT, &[]),
        &format!("{} answers 403, and a firewall", storage.host),
    );
}

#[test]
fn a_refusal_has_its_own_cause_and_an_expired_token_is_left_out() {
    let setup = Setup::new();
    let gated = [("X-Error-Code", "GatedRepo"), ("X-Error-Message", "Access is restricted.")];
    setup.hub.script(move |_, _| Reply::empty(403, &gated));
    assert_refused(setup.train(BERT, &[]), "(Access is restricted.): the model is gated");

    setup.write("home/token", "secret");
    setup.hub.script(|request, reply| match request.header("authorization") {
        "" => reply,
        _ => Reply::empty(401, &[]),
    });
    setup.assert_downloads(&[]);
    assert_refused(setup.train("--transformer tiny/private", &[]), "a newer token than that in");
}

#[test]
fn the_proxy_is_chosen_as_curl_chooses_it() {
    let setup = Setup::new();
    let (proxy, other) = (setup.another_server(), setup.another_server());
    let (http, unused) = (format!("ada:p%40ss@{}", proxy.host), other.address());
    let all = [("HTTP_PROXY", &*http), ("HTTPS_PROXY", &unused), ("ALL_PROXY", &unused)];
    let request = setup.first_request(&proxy, &all);
    assert!(request.target.starts_with(&setup.hub.address()));
    assert_eq!(request.header("proxy-authorization"), "Basic YWRhOnBAc3M=");

    let socks = format!("socks5h://{}", proxy.host);
    assert!(setup.first_request(&proxy, &[("ALL_PROXY", &socks)]).target.starts_with("/tiny"));
    assert!(setup.hub.take_requests().is_empty());

    setup.first_request(
        &setup.hub,
        &[("http_proxy", &unused), ("NO_PROXY", "localhost, 127.0.0.1")],
    );
    assert!(other.take_requests().is_empty());
}
