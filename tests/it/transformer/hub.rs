//! A stand-in for the Hugging Face hub on the loopback address, which can be told to misbehave.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As it was sent. A proxy is sent the whole address.
    pub target: String,
    pub file: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
}

impl Request {
    pub fn gets(&self, file: &str) -> bool {
        self.method == "GET" && self.file == file
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

#[derive(Default)]
pub struct Reply {
    /// With 0 it hangs up at once.
    pub status: u16,
    pub headers: BTreeMap<&'static str, String>,
    pub body: Vec<u8>,
    /// Whether it then keeps silent until the client hangs up.
    pub stalls: bool,
}

impl Reply {
    pub fn empty(status: u16, headers: &[(&'static str, &str)]) -> Self {
        let headers = headers.iter().map(|&(name, value)| (name, value.into())).collect();
        Self { status, headers, ..Self::default() }.with_body("")
    }

    pub fn with_body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self.headers.insert("Content-Length", self.body.len().to_string());
        self
    }
}

/// Makes the reply that is sent from the right one.
type Script = Box<dyn FnMut(&Request, Reply) -> Reply + Send>;

struct State {
    requests: Vec<Request>,
    script: Script,
}

/// It serves the folders `OWNER/NAME` of a folder. It answers for any host, so it is a proxy too.
pub struct Server {
    /// `127.0.0.1:PORT`
    pub host: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start(models: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let state = State { requests: Vec::new(), script: Box::new(|_, reply| reply) };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // The client may hang up first.
                _ = answer(stream, &models, &shared);
            }
        });
        Self { host, state }
    }

    pub fn address(&self) -> String {
        format!("http://{}", self.host)
    }

    pub fn script(&self, script: impl FnMut(&Request, Reply) -> Reply + Send + 'static) {
        self.state.lock().unwrap().script = Box::new(script);
    }

    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn answer(mut stream: TcpStream, models: &Path, state: &Mutex<State>) -> io::Result<()> {
    accept_any_socks_greeting(&mut stream)?;
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let [method, target, _] = Vec::from_iter(head[0].split(' '))[..] else { panic!("{head:?}") };
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let request = Request {
        method: method.into(),
        target: target.into(),
        file: target.rsplit('/').next().unwrap().into(),
        headers: headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
    };
    let reply = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        (state.script)(&request, right_reply(&request, models))
    };
    if reply.status == 0 {
        return Ok(());
    }
    let headers = String::from_iter(reply.headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")));
    write!(stream, "HTTP/1.1 {} X\r\nConnection: close\r\n{headers}\r\n", reply.status)?;
    if request.method == "GET" {
        stream.write_all(&reply.body)?;
    }
    if reply.stalls {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}

/// Agrees to a SOCKS 5 connection to an IPv4 address, and then plays the host itself.
fn accept_any_socks_greeting(stream: &mut TcpStream) -> io::Result<()> {
    let mut version = [0];
    stream.peek(&mut version)?;
    if version == [5] {
        stream.read_exact(&mut [0; 3])?;
        stream.write_all(&[5, 0])?;
        stream.read_exact(&mut [0; 10])?;
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    }
    Ok(())
}

fn right_reply(request: &Request, models: &Path) -> Reply {
    let before = request.target.split("/resolve/").next().unwrap();
    let parts = Vec::from_iter(before.rsplit('/'));
    let model = models.join(parts[1]).join(parts[0]);
    let content = match fs::read(model.join(&request.file)) {
        Ok(content) => content,
        Err(_) if model.exists() => return Reply::empty(404, &[("X-Error-Code", "EntryNotFound")]),
        Err(_) => {
            return Reply::empty(401, &[("X-Error-Message", "Invalid username or password.")]);
        }
    };
    let size = content.len();
    if let Some(range) = request.header("range").strip_prefix("bytes=") {
        let first: usize = range.strip_suffix('-').unwrap().parse().unwrap();
        let Some(rest) = content.get(first..) else { return Reply::empty(416, &[]) };
        let range = format!("bytes {first}-{}/{size}", size - 1);
        return Reply::empty(206, &[("Content-Range", &range)]).with_body(rest);
    }
    if request.method == "GET" {
        return Reply::empty(200, &[]).with_body(content);
    }
    // As some mirrors do, it describes a file only in answer to `HEAD`.
    let hash = match request.file.ends_with(".safetensors") {
        true => digest(&SHA256, &content),
        false => digest(
            &SHA1_FOR_LEGACY_USE_ONLY,
            &[format!("blob {size}\0").as_bytes(), &content].concat(),
        ),
    };
    let hash = String::from_iter(hash.as_ref().iter().map(|byte| format!("{byte:02x}")));
    let (hash, size) = (format!("\"{hash}\""), size.to_string());
    let headers = [("X-Repo-Commit", COMMIT), ("X-Linked-Etag", &hash), ("X-Linked-Size", &size)];
    Reply::empty(200, &headers).with_body(content)
}
