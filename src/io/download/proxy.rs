//! The proxy for an address, by the rules of curl and Python.
//!
//! `ureq` has its own, in both version 2 and 3, but prefers `ALL_PROXY` to the scheme's variable, and
//! connects directly if it cannot use a value.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::environment::first_set;

pub(super) struct Proxy {
    /// The variable that names it. Its value may hold a password, so messages give only this.
    pub variable: &'static str,
    pub server: ureq::Proxy,
    /// `user:password`, if a request must carry it. `ureq` sends it only to open a tunnel.
    pub login: Option<String>,
}

impl Proxy {
    pub fn for_address(address: &Url) -> Result<Option<Self>, String> {
        let is_secure = address.scheme() == "https";
        let own =
            if is_secure { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
        let Some((variable, value)) = first_set(&[own[0], own[1], "all_proxy", "ALL_PROXY"]) else {
            return Ok(None);
        };
        if first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_listed(address, &list)) {
            return Ok(None);
        }
        let unusable = || {
            format!("{variable} cannot be used; set it to http://HOST:PORT or socks5://HOST:PORT")
        };
        Self::parse(variable, value.trim(), is_secure).map(Some).ok_or_else(unusable)
    }

    fn parse(variable: &'static str, value: &str, is_secure: bool) -> Option<Self> {
        let scheme = if value.contains("://") { "" } else { "http://" };
        let url = parse_server(&format!("{scheme}{value}"))?;
        // `ureq` always leaves it to a SOCKS 5 proxy to resolve names.
        let scheme = if url.scheme() == "socks5h" { "socks5" } else { url.scheme() };
        let host = url.host().filter(|host| !matches!(host, Host::Ipv6(_)))?;
        let port = url.port_or_known_default().unwrap_or(1080);
        let login = login(&url);
        let user = login.as_ref().map(|login| format!("{login}@")).unwrap_or_default();
        let server = ureq::Proxy::new(format!("{scheme}://{user}{host}:{port}")).ok()?;
        Some(Self { variable, server, login: login.filter(|_| scheme == "http" && !is_secure) })
    }
}

/// `None` also if a `/`, `?` or `#` in a password would make the user's name pass for the host.
pub(super) fn parse_server(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| !url[url::Position::BeforePath..].contains('@'))
}

/// The `user:password` of an address, decoded.
pub(super) fn login(url: &Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (login != ":").then(|| percent_decode_str(&login).decode_utf8_lossy().into())
}

/// Whether a `NO_PROXY` list has `*`, the host or a domain above it, with any port, or its network.
fn is_listed(address: &Url, list: &str) -> bool {
    let host = address.host_str().unwrap_or_default();
    let bare = host.trim_matches(['[', ']']);
    let with_port = format!("{host}:{}", address.port_or_known_default().unwrap_or_default());
    let list = list.to_ascii_lowercase();
    list.split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
        let domain = entry.trim_start_matches(['*', '.']);
        let covers = |name: &str| {
            name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        entry == "*"
            || covers(bare)
            || covers(&with_port)
            || is_in_network(bare, entry) == Some(true)
    })
}

/// `network` is as `10.0.0.0/8`.
fn is_in_network(host: &str, network: &str) -> Option<bool> {
    let (first, bits) = network.split_once('/')?;
    let shared_bits = match (host.parse().ok()?, first.parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared_bits >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::{Url, is_listed};

    #[test]
    fn no_proxy_lists_hosts_domains_ports_and_networks() {
        for (address, covering, others) in [
            (
                "https://hub.corp.example",
                "* HUB.corp.example corp.example .corp.example *.example hub.corp.example:443",
                "orp.example hub corp.example:80 . 10.0.0.0/8",
            ),
            ("http://10.1.2.3:81", "10.1.2.3 10.1.2.3:81 10.0.0.0/8", "10.1.2.30 10.0.0.0/16"),
            ("http://[::1]:81", "::1 [::1]:81 ::/64", "::2 0.0.0.0/0"),
        ] {
            let address = Url::parse(address).unwrap();
            for entry in covering.split(' ') {
                assert!(is_listed(&address, &format!("other, {entry},")), "{entry}");
            }
            assert!(!is_listed(&address, others), "{others}");
        }
    }
}
