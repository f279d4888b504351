//! Requests to the hub. Redirects are followed here, since each host has its own proxy, only the
//! hub may see the token, and the hub describes a file on the redirect itself.
//!
//! An address can hold a password or a signature, so a message names only its host.

use std::error::Error as _;
use std::fs::File;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ureq::{AgentBuilder, ErrorKind, OrAnyStatus, Response};
use url::{Position, Url};

use super::environment::{self, first_set, is_on};
use super::listing::Listing;
use super::name::HubName;
use super::proxy::{Proxy, login, parse_server};
use super::retry::{Failure, Meter};
use crate::io::text;

const HUB: &str = "https://huggingface.co";
const MAX_REDIRECTS: usize = 10;
/// How long a server may be silent.
const TIMEOUT_SECONDS: u64 = 30;

pub(super) struct Client {
    /// Of the folder that holds the model's files.
    address: Url,
    /// The `user:password` in `HF_ENDPOINT`.
    login: Option<String>,
    token: Option<Token>,
    /// The source of a token that the hub has refused, and that is no longer sent.
    refused_token: Option<String>,
    timeout: Duration,
    /// A server that was never reached is not tried again: the user is offline, or needs a mirror.
    has_connected: bool,
}

struct Token {
    secret: String,
    /// The variable or the file that it came from.
    source: String,
}

impl Client {
    pub fn new(name: HubName) -> Result<Self, String> {
        let endpoint = first_set(&["HF_ENDPOINT"]).map_or(HUB.into(), |(_, value)| value);
        let endpoint = endpoint.trim().trim_end_matches('/');
        let revision = name.revision.replace('/', "%2F");
        let mut address =
            parse_server(&format!("{endpoint}/{}/resolve/{revision}", name.repository))
                .filter(|address| ["http", "https"].contains(&address.scheme()))
                .ok_or("HF_ENDPOINT is not an address such as https://HOST")?;
        let login = login(&address);
        _ = (address.set_username(""), address.set_password(None));

        let seconds = first_set(&["HF_HUB_DOWNLOAD_TIMEOUT"]).and_then(|(_, n)| n.parse().ok());
        let timeout = Duration::from_secs(seconds.unwrap_or(TIMEOUT_SECONDS).clamp(1, 86_400));
        let token = Token::find()?;
        Ok(Self { address, login, token, refused_token: None, timeout, has_connected: false })
    }

    /// The last answer to a request for `file`, from `first_byte` on, or `None` if the model has no
    /// such file. What the answers say of the file is added to `listing`.
    pub fn request(
        &mut self,
        method: &str,
        file: &str,
        first_byte: u64,
        listing: &mut Listing,
        meter: &mut Meter,
    ) -> Result<Option<Response>, Failure> {
        let mut address = self.address.clone();
        address.path_segments_mut().expect("it has a host").push(file);
        for _ in 0..MAX_REDIRECTS {
            let response = self.send(method, &address, first_byte, meter)?;
            let location = response.header("Location").and_then(|next| address.join(next).ok());
            let is_hub = self.is_hub(&address);
            listing.add(&response);
            match (response.status(), location) {
                // An address in storage may be signed for `GET` alone.
                (301..=308, Some(next))
                    if method == "HEAD" && listing.commit.is_some() && !self.is_hub(&next) =>
                {
                    return Ok(Some(response));
                }
                (301..=308, Some(next)) => address = next,
                (200 | 206 | 416, _) => return Ok(Some(response)),
                (404, _)
                    if response
                        .header("X-Error-Code")
                        .is_none_or(|code| code == "EntryNotFound") =>
                {
                    return Ok(None);
                }
                // The hub refuses even a public model to a token that has expired.
                (401, _) if is_hub && self.token.is_some() && self.refused_token.is_none() => {
                    self.refused_token = self.token.as_ref().map(|token| token.source.clone());
                }
                _ => return Err(self.failure(&response, &address)),
            }
        }
        Err(Failure::given_up(&format!("{} redirects without end", host(&self.address))))
    }

    fn send(
        &mut self,
        method: &str,
        address: &Url,
        first_byte: u64,
        meter: &mut Meter,
    ) -> Result<Response, Failure> {
        let proxy = Proxy::for_address(address).map_err(Failure::Permanent)?;
        let mut agent = AgentBuilder::new().redirects(0).try_proxy_from_env(false);
        agent = agent.timeout_connect(self.timeout).timeout_read(self.timeout);
        if let Some(proxy) = &proxy {
            agent = agent.proxy(proxy.server.clone());
        }
        let basic = |login: &String| format!("Basic {}", BASE64_STANDARD.encode(login));
        let token = self.token.as_ref().filter(|_| self.refused_token.is_none());
        let bearer = token.map(|token| format!("Bearer {}", token.secret));
        let authorization = bearer.or_else(|| self.login.as_ref().map(basic));
        let mut request = agent.build().request_url(method, address);
        for (header, value) in [
            ("Authorization", authorization.filter(|_| self.is_hub(address))),
            (
                "Proxy-Authorization",
                proxy.as_ref().and_then(|proxy| proxy.login.as_ref()).map(basic),
            ),
            ("Range", (first_byte > 0).then(|| format!("bytes={first_byte}-"))),
            ("Accept-Encoding", Some("identity".into())),
        ] {
            request = value.iter().fold(request, |request, value| request.set(header, value));
        }

        let outcome = meter.wait_for(move || request.call().or_any_status().map_err(Box::new))?;
        self.has_connected |= outcome.is_ok();
        outcome.map_err(|error| {
            let through = proxy.map(|proxy| format!(" through {}", proxy.variable));
            let detail = error.source().map_or(error.kind().to_string(), ToString::to_string);
            let cause = format!(
                "{} does not answer{}: {detail}",
                host(address),
                through.unwrap_or_default()
            );
            match error.kind() {
                ErrorKind::Io | ErrorKind::BadStatus => Failure::transient(cause),
                _ if self.has_connected => Failure::transient(cause),
                _ => Failure::given_up(&cause),
            }
        })
    }

    /// Whether it has the endpoint's scheme, host and port, or is that host by HTTPS.
    fn is_hub(&self, address: &Url) -> bool {
        let hub = &self.address;
        let is_as_safe = address.scheme() == hub.scheme() || address.scheme() == "https";
        is_as_safe && (address.host(), address.port()) == (hub.host(), hub.port())
    }

    /// What an answer that is not the file means, in the server's words and in ours.
    fn failure(&self, response: &Response, address: &Url) -> Failure {
        let status = response.status();
        let mut answer = format!("{} answers {status}", host(address));
        if let Some(mut words) = response.header("X-Error-Message").map(str::to_owned) {
            if let Some(token) = &self.token {
                words = words.replace(&token.secret, "…");
            }
            answer += &format!(" ({words:.300})");
        }
        let token_advice = match (&self.refused_token, &self.token) {
            (Some(source), _) => format!("a newer token than that in {source}"),
            (_, Some(token)) => format!("a token with more rights than that in {}", token.source),
            _ => "your HF_TOKEN".into(),
        };
        let meaning = match (status, response.header("X-Error-Code")) {
            (408 | 429 | 500.., _) => {
                let seconds = response.header("Retry-After").and_then(|value| value.parse().ok());
                return Failure::Transient {
                    cause: answer,
                    pause: seconds.map(Duration::from_secs),
                };
            }
            (407, _) => "the proxy wants another name or password".into(),
            (_, Some("GatedRepo")) => {
                format!("the model is gated; accept its terms on its page. It needs {token_advice}")
            }
            (_, Some("RevisionNotFound")) => "the model has no such revision".into(),
            // The hub gives the same answer for both, so as not to reveal private names.
            (_, Some("RepoNotFound")) | (401, _) if self.is_hub(address) => {
                format!("the hub has no model of that name, or it needs {token_advice}")
            }
            _ => return Failure::given_up(&format!("{answer}, and a firewall may be in the way")),
        };
        Failure::Permanent(format!("{answer}: {meaning}"))
    }
}

fn host(address: &Url) -> &str {
    &address[Position::BeforeHost..Position::AfterPort]
}

impl Token {
    /// From a variable, or else from the file that Hugging Face's own login writes.
    fn find() -> Result<Option<Self>, String> {
        if first_set(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"]).is_some_and(|(_, value)| is_on(&value)) {
            return Ok(None);
        }
        let saved = || {
            let path = environment::path("HF_TOKEN_PATH");
            let path = path.or_else(|| Some(environment::home()?.join("token")))?;
            let token = text::read(File::open(&path).ok()?, "token", None, 1).ok()?;
            Some((path.display().to_string(), token))
        };
        let given = first_set(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]);
        let found = given.map(|(variable, text)| (variable.to_owned(), text)).or_else(saved);
        let Some((source, text)) = found else { return Ok(None) };
        let secret = text.trim_start_matches('\u{feff}').trim().to_owned();
        if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!("the token in {source} has characters that no token has"));
        }
        Ok((!secret.is_empty()).then_some(Self { secret, source }))
    }
}
