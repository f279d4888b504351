//! Downloads a model's files to the Hugging Face cache.
//!
//! It asks as Hugging Face's Python client does, with `HEAD` and then `GET`. The `hf-hub` crate asks
//! otherwise, and some mirrors do not answer that. A request blocks, so they are made on a thread of
//! their own. An interrupted download goes on later from where it was.

use std::env;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use ureq::{Agent, AgentBuilder, RedirectAuthHeaders, Request, Response};

use super::folder::{CONFIG, read_config};
use super::pieces::{TOKENIZER, TOKENIZER_CONFIG, VOCABULARY};
use super::safetensors::{INDEX, WEIGHTS, weight_files};
use super::tensors::Fault;
use crate::control::Control;

const HUB: &str = "https://huggingface.co";
const BYTES_A_REPORT: u64 = 1 << 18;
const REPORT_EVERY: Duration = Duration::from_millis(100);
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);
const NO_SUCH_MODEL: &str = "the hub has no model of that name";

/// Fills `repository`, the model's folder in the cache. If the model `is_run`, and not only its
/// table read, its architecture is checked first.
pub(super) fn download(
    name: &str,
    repository: PathBuf,
    is_run: bool,
    control: &mut Control,
) -> crate::Result<Result<(), Fault>> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let endpoint = variable("HF_ENDPOINT").unwrap_or(HUB.into());
    let saved_token = || fs::read_to_string(repository.parent()?.with_file_name("token")).ok();
    let agent = AgentBuilder::new()
        .try_proxy_from_env(true)
        .redirect_auth_headers(RedirectAuthHeaders::SameHost);
    let (sender, receiver) = mpsc::channel();
    let download = Download {
        agent: agent.build(),
        address: format!("{}/{name}/resolve/main", endpoint.trim_end_matches('/')),
        token: variable("HF_TOKEN").or_else(saved_token),
        repository,
        sender,
    };

    let worker = thread::spawn(move || download.all_files(is_run));
    let mut latest = (CONFIG.to_owned(), 0, 0);
    let mut heard = Instant::now();
    loop {
        match receiver.recv_timeout(REPORT_EVERY) {
            Ok(progress) => {
                latest = progress;
                heard = Instant::now();
            }
            Err(RecvTimeoutError::Timeout) if heard.elapsed() > GIVE_UP_AFTER => {
                return Ok(Err("the server has stopped answering; try again".into()));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        let (file, bytes, total) = &latest;
        control.work(&format!("downloading {file}"), *bytes, *total)?;
    }
    Ok(worker.join().unwrap_or_else(|_| Err("the server's answer cannot be understood".into())))
}

struct Download {
    agent: Agent,
    address: String,
    token: Option<String>,
    repository: PathBuf,
    /// Takes the file, how many of its bytes have come, and its size.
    sender: Sender<(String, u64, u64)>,
}

impl Download {
    /// The weights come last, so a folder that has them is whole.
    fn all_files(&self, is_run: bool) -> Result<(), Fault> {
        let commit = self.commit()?;
        let folder = self.repository.join("snapshots").join(&commit);
        let references = self.repository.join("refs");
        for needed in [&folder, &references] {
            fs::create_dir_all(needed).map_err(cannot_write)?;
        }
        // Another process may be downloading the same model.
        let lock = File::create(self.repository.join(".lock")).map_err(cannot_write)?;
        lock.lock().map_err(cannot_write)?;

        if !self.file(&folder, CONFIG)? {
            return Err(NO_SUCH_MODEL.into());
        }
        if is_run {
            read_config(&folder)?;
        }
        let has_tokenizer = self.file(&folder, TOKENIZER)?;
        let has_vocabulary = self.file(&folder, VOCABULARY)?;
        if !has_tokenizer && !has_vocabulary {
            return Err(format!("the model has neither `{TOKENIZER}` nor `{VOCABULARY}`"));
        }
        self.file(&folder, TOKENIZER_CONFIG)?;

        if !self.file(&folder, WEIGHTS)? {
            self.file(&folder, INDEX)?;
            for shard in weight_files(&folder)? {
                if !self.file(&folder, &shard)? {
                    return Err(format!("the model lacks its shard {shard}"));
                }
            }
        }
        fs::write(references.join("main"), commit).map_err(cannot_write)
    }

    /// The model's latest commit, which names its folder in the cache.
    fn commit(&self) -> Result<String, Fault> {
        let response = send(self.request("HEAD", CONFIG))?.ok_or(NO_SUCH_MODEL)?;
        let commit = response.header("X-Repo-Commit").unwrap_or_default();
        if commit.is_empty() || !commit.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(failed("the server names no commit"));
        }
        Ok(commit.to_owned())
    }

    /// Puts a file in `folder` unless it is there. False if the model has no such file.
    fn file(&self, folder: &Path, file: &str) -> Result<bool, Fault> {
        if folder.join(file).exists() {
            return Ok(true);
        }
        let partial = folder.join(format!("{file}.incomplete"));
        // The last byte is asked for again, since an empty range is an error.
        let mut bytes = fs::metadata(&partial).map_or(0, |part| part.len().saturating_sub(1));
        let mut request = self.request("GET", file);
        if bytes > 0 {
            request = request.set("Range", &format!("bytes={bytes}-"));
        }
        let Some(response) = send(request)? else { return Ok(false) };
        if response.status() != 206 {
            bytes = 0;
        }
        let length = response.header("Content-Length").and_then(|length| length.parse().ok());
        let total = bytes + length.unwrap_or(0);

        let opened = File::options().create(true).truncate(false).write(true).open(&partial);
        let mut output = opened.map_err(cannot_write)?;
        output.set_len(bytes).map_err(cannot_write)?;
        output.seek(SeekFrom::End(0)).map_err(cannot_write)?;
        let mut body = response.into_reader();
        loop {
            let progress = (file.into(), bytes, total);
            self.sender.send(progress).map_err(|_| "it was interrupted")?;
            match io::copy(&mut body.by_ref().take(BYTES_A_REPORT), &mut output).map_err(failed)? {
                0 => break,
                copied => bytes += copied,
            }
        }
        fs::rename(partial, folder.join(file)).map_err(cannot_write)?;
        Ok(true)
    }

    fn request(&self, method: &str, file: &str) -> Request {
        let request = self.agent.request(method, &format!("{}/{file}", self.address));
        match &self.token {
            Some(token) => request.set("Authorization", &format!("Bearer {}", token.trim())),
            None => request,
        }
    }
}

/// `None` if there is no such file.
fn send(request: Request) -> Result<Option<Response>, Fault> {
    match request.call() {
        Ok(response) => Ok(Some(response)),
        Err(ureq::Error::Status(404, _)) => Ok(None),
        // The hub gives the same answer for both, so as not to reveal private names.
        Err(ureq::Error::Status(401 | 403, _)) => {
            Err(format!("{NO_SUCH_MODEL}, or it needs your HF_TOKEN"))
        }
        Err(error) => Err(failed(error)),
    }
}

fn failed(cause: impl Display) -> Fault {
    format!("{cause}; try again, or set HF_ENDPOINT to a mirror")
}

fn cannot_write(cause: io::Error) -> Fault {
    format!("the cache cannot be written: {cause}; set HF_HOME to another folder")
}
