//! Downloads a model's files to the Hugging Face cache, with `hf-hub`.
//!
//! That library blocks and has no way to stop, so it works on a thread of its own. An interrupted
//! download goes on later from where it was.

use std::env;
use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use hf_hub::Cache;
use hf_hub::api::Progress;
use hf_hub::api::sync::{ApiBuilder, ApiError, ApiRepo};

use super::folder::{CONFIG, read_config};
use super::pieces::{TOKENIZER, TOKENIZER_CONFIG, VOCABULARY};
use super::progress::{Observer, Preparation};
use super::safetensors::{INDEX, WEIGHTS, weight_files};
use super::tensors::Fault;

const REPORT_EVERY: Duration = Duration::from_millis(100);
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);

/// If the model `is_run`, and not only its table read, its architecture is checked first.
pub(super) fn download(
    name: &str,
    cache: PathBuf,
    is_run: bool,
    observe: Observer,
) -> Result<ControlFlow<()>, Fault> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let mut builder = ApiBuilder::from_cache(Cache::new(cache));
    if let Some(endpoint) = variable("HF_ENDPOINT") {
        builder = builder.with_endpoint(endpoint.trim_end_matches('/').to_owned());
    }
    if let Some(token) = variable("HF_TOKEN") {
        builder = builder.with_token(Some(token));
    }
    let repository = builder.build().map_err(explain)?.model(name.to_owned());

    let (sender, receiver) = mpsc::channel();
    let worker = thread::spawn(move || Download { repository, sender }.all_files(is_run));
    let mut latest = Preparation::Downloading { file: CONFIG.into(), bytes: 0, total: 0 };
    let mut heard = Instant::now();
    loop {
        match receiver.recv_timeout(REPORT_EVERY) {
            Ok(progress) => {
                latest = progress;
                heard = Instant::now();
            }
            Err(RecvTimeoutError::Timeout) if heard.elapsed() > GIVE_UP_AFTER => {
                return Err("the server has stopped answering; try again".into());
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if observe(latest.clone()).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    let result = worker.join().map_err(|_| "the server's answer cannot be understood")?;
    result.map(ControlFlow::Continue)
}

struct Download {
    repository: ApiRepo,
    sender: Sender<Preparation>,
}

impl Download {
    /// The weights come last, so a folder that has them is whole.
    fn all_files(&self, is_run: bool) -> Result<(), Fault> {
        let config = self.file(CONFIG)?.ok_or("the hub has no model of that name")?;
        let folder = config.parent().unwrap_or(Path::new(""));
        if is_run {
            read_config(folder)?;
        }
        let tokenizer = self.file(TOKENIZER)?;
        let vocabulary = self.file(VOCABULARY)?;
        if tokenizer.is_none() && vocabulary.is_none() {
            return Err(format!("the model has neither `{TOKENIZER}` nor `{VOCABULARY}`"));
        }
        self.file(TOKENIZER_CONFIG)?;

        if folder.join(WEIGHTS).exists() || self.file(WEIGHTS)?.is_some() {
            return Ok(());
        }
        self.file(INDEX)?;
        for shard in weight_files(folder)? {
            if !folder.join(&shard).exists() {
                self.file(&shard)?.ok_or_else(|| format!("the model lacks its shard {shard}"))?;
            }
        }
        Ok(())
    }

    /// `None` if the model has no such file.
    fn file(&self, file: &str) -> Result<Option<PathBuf>, Fault> {
        let reporter =
            Reporter { sender: &self.sender, file, bytes: 0, total: 0, sent: Instant::now() };
        match self.repository.download_with_progress(file, reporter) {
            Ok(path) => Ok(Some(path)),
            Err(error) if status(&error) == Some(404) => Ok(None),
            Err(error) => Err(explain(error)),
        }
    }
}

fn status(error: &ApiError) -> Option<u16> {
    let ApiError::RequestError(error) = error else { return None };
    match **error {
        ureq::Error::Status(status, _) => Some(status),
        ureq::Error::Transport(_) => None,
    }
}

fn explain(error: ApiError) -> Fault {
    match status(&error) {
        // The hub gives the same answer for both, so as not to reveal private names.
        Some(401 | 403) => "the hub has no model of that name, or it needs your HF_TOKEN".into(),
        _ => format!("{error}; try again, or set HF_ENDPOINT to a mirror"),
    }
}

struct Reporter<'a> {
    sender: &'a Sender<Preparation>,
    file: &'a str,
    bytes: u64,
    total: u64,
    sent: Instant,
}

impl Reporter<'_> {
    fn send(&mut self) {
        let Self { file, bytes, total, .. } = *self;
        if self.sender.send(Preparation::Downloading { file: file.into(), bytes, total }).is_err() {
            // Nobody waits any more. Unlike a panic, this ends the thread and prints nothing.
            resume_unwind(Box::new(()));
        }
        self.sent = Instant::now();
    }
}

impl Progress for Reporter<'_> {
    fn init(&mut self, size: usize, _file: &str) {
        self.bytes = 0;
        self.total = size as u64;
        self.send();
    }

    fn update(&mut self, size: usize) {
        self.bytes += size as u64;
        if self.sent.elapsed() >= REPORT_EVERY {
            self.send();
        }
    }

    fn finish(&mut self) {
        self.send();
    }
}
