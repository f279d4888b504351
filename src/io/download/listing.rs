//! What the hub says of a file, and whether a copy bears it out.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use ureq::Response;

#[derive(Default)]
pub(super) struct Listing {
    pub commit: Option<String>,
    pub size: Option<u64>,
    /// The SHA-256 of a large file, or git's name for a small one.
    hash: Option<String>,
}

impl Listing {
    /// Adds what one answer says. The hub's come first, and those of its storage do not replace them.
    /// A plain `ETag` is not taken, since mirrors and storage each have their own kind.
    pub fn add(&mut self, response: &Response) {
        // A commit names a folder, so it may have only letters and digits.
        let word = |header, is_allowed: fn(&u8) -> bool| {
            let value = response.header(header)?.trim_start_matches("W/").trim_matches('"');
            (!value.is_empty() && value.as_bytes().iter().all(is_allowed)).then(|| value.to_owned())
        };
        self.commit = self.commit.take().or(word("X-Repo-Commit", u8::is_ascii_alphanumeric));
        self.hash = self.hash.take().or(word("X-Linked-Etag", u8::is_ascii_hexdigit));
        self.size = self.size.or_else(|| response.header("X-Linked-Size")?.parse().ok());
    }

    /// True also if there is no hash to go by.
    pub fn matches_hash(&self, path: &Path) -> io::Result<bool> {
        let Some(expected) = &self.hash else { return Ok(true) };
        let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
        let mut hasher = match expected.len() {
            64 => Context::new(&SHA256),
            40 => {
                let mut hasher = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
                hasher.update(format!("blob {}\0", file.get_ref().metadata()?.len()).as_bytes());
                hasher
            }
            _ => return Ok(true),
        };
        while !file.fill_buf()?.is_empty() {
            hasher.update(file.buffer());
            file.consume(file.buffer().len());
        }
        let digest = hasher.finish();
        let found = String::from_iter(digest.as_ref().iter().map(|byte| format!("{byte:02x}")));
        Ok(found.eq_ignore_ascii_case(expected))
    }
}
