//! Filling one revision's folder in the cache. A file gets its name only once it is whole and checked.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::Response;

use super::client::Client;
use super::listing::Listing;
use super::name::HubName;
use super::retry::{Failure, Meter};
use crate::control::Control;
use crate::error::{Error, Result};

const BYTES_A_REPORT: u64 = 1 << 18;
const TRY_LOCK_EVERY: Duration = Duration::from_millis(200);

type Outcome<T> = std::result::Result<T, Failure>;
/// Says what is wrong with the file at a path, for a file of this name.
type Check = fn(&str, &Path) -> std::result::Result<(), String>;

pub(crate) struct Download<'a, 'c> {
    name: HubName<'a>,
    client: Client,
    meter: Meter<'a, 'c>,
    commit: String,
    /// Where the cache keeps all revisions of the model.
    cache_folder: PathBuf,
    /// It keeps other downloads of this model waiting. Some file systems have no locks.
    lock: Option<File>,
}

impl<'a, 'c> Download<'a, 'c> {
    /// Asks which commit the name stands for, by a file that every model has.
    pub fn begin(name: HubName<'a>, file: &str, control: &'a mut Control<'c>) -> Result<Self> {
        let cache_folder =
            name.cache_folder().ok_or_else(|| name.refusal("set HF_HOME to a folder"))?;
        let client = Client::new(name).map_err(|cause| name.refusal(cause))?;
        let meter =
            Meter { control, description: format!("looking up {name}"), bytes: 0, total: 0 };
        let mut download =
            Self { name, client, meter, commit: String::new(), cache_folder, lock: None };

        let listing = download.look_up(file).map_err(|failure| download.error(failure))?;
        let missing = format!("the hub has no model of that name, or it has no {file}");
        download.commit = listing
            .ok_or_else(|| name.refusal(missing))?
            .commit
            .ok_or_else(|| download.error(Failure::given_up("the server names no commit")))?;
        download.take_lock().map_err(|failure| download.error(failure))?;
        Ok(download)
    }

    pub fn folder(&self) -> PathBuf {
        self.cache_folder.join("snapshots").join(&self.commit)
    }

    /// Puts a file in the folder, unless one that passes `check` is there. False if the model has none.
    pub fn file(&mut self, file: &str, check: Check) -> Result<bool> {
        let path = self.folder().join(file);
        if path.exists() && check(file, &path).is_ok() {
            return Ok(true);
        }
        self.fetch(file, check).map_err(|failure| self.error(failure))
    }

    /// Makes the name stand for this commit.
    pub fn finish(self) -> Result<()> {
        if self.name.revision == self.commit {
            return Ok(());
        }
        let reference = self.cache_folder.join("refs").join(self.name.revision);
        let written = fs::create_dir_all(reference.parent().expect("it is in `refs`"))
            .and_then(|()| fs::write(&reference, &self.commit));
        written.map_err(|cause| self.error(cannot_write(cause)))
    }

    fn take_lock(&mut self) -> Outcome<()> {
        fs::create_dir_all(self.folder()).map_err(cannot_write)?;
        let lock = File::create(self.cache_folder.join(".lock")).map_err(cannot_write)?;
        let waiting = format!("waiting for another download of {}", self.name);
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(_)) => return Ok(()),
                Err(TryLockError::WouldBlock) if self.meter.description == waiting => {}
                Err(TryLockError::WouldBlock) => {
                    self.meter.control.note(&*waiting).map_err(|_| Failure::Interrupted)?;
                    self.meter.description.clone_from(&waiting);
                }
            }
            self.meter.pause(TRY_LOCK_EVERY)?;
        }
        self.lock = Some(lock);
        Ok(())
    }

    fn look_up(&mut self, file: &str) -> Outcome<Option<Listing>> {
        self.meter.retry(|meter| {
            let mut listing = Listing::default();
            let Some(response) = self.client.request("HEAD", file, 0, &mut listing, meter)? else {
                return Ok(None);
            };
            let size = length(&response).filter(|&size| response.status() == 200 && size > 0);
            listing.size = listing.size.or(size);
            Ok(Some(listing))
        })
    }

    fn fetch(&mut self, file: &str, check: Check) -> Outcome<bool> {
        let Some(listing) = self.look_up(file)? else { return Ok(false) };
        if listing.commit.as_ref().is_some_and(|commit| *commit != self.commit) {
            return Err(Failure::Permanent("the model has just changed; try again".into()));
        }
        self.meter.description = format!("downloading {file}");
        (self.meter.bytes, self.meter.total) = (0, 0);
        let folder = self.folder();
        // With no lock, two runs must not write to one file.
        let draft = match self.lock {
            Some(_) => folder.join(format!("{file}.incomplete")),
            None => folder.join(format!("{file}.{}.incomplete", std::process::id())),
        };
        let mut transfer = Transfer { file, draft, listing, check };
        self.meter.retry(|meter| transfer.attempt(&mut self.client, meter))?;
        fs::rename(transfer.draft, folder.join(file)).map_err(cannot_write)?;
        Ok(true)
    }

    fn error(&self, failure: Failure) -> Error {
        match failure {
            Failure::Transient { cause, .. } | Failure::Permanent(cause) => {
                self.name.refusal(cause)
            }
            Failure::Interrupted => Error::Interrupted,
        }
    }
}

/// One file on its way.
struct Transfer<'a> {
    file: &'a str,
    /// What has arrived. It outlives a run that is interrupted.
    draft: PathBuf,
    listing: Listing,
    check: Check,
}

impl Transfer<'_> {
    /// Asks for the rest of the file, and checks the whole.
    fn attempt(&mut self, client: &mut Client, meter: &mut Meter) -> Outcome<()> {
        // The last byte is asked for again, since an empty range is an error.
        let asked = fs::metadata(&self.draft).map_or(0, |draft| draft.len().saturating_sub(1));
        let response = client.request("GET", self.file, asked, &mut self.listing, meter)?;
        let lost = || Failure::given_up(&format!("{} is listed, but not to be had", self.file));
        let response = response.ok_or_else(lost)?;

        let is_resumed = asked > 0;
        let start = first_byte(&response, asked);
        let Some(start) = start.filter(|&start| start <= asked) else {
            return Err(self.discard("the server sends the wrong part of it", is_resumed));
        };
        // A range may end early, and then the next attempt goes on from there.
        let offered = length(&response).filter(|_| response.status() == 200);
        let size = self.listing.size.or(offered);
        if let Some((offered, size)) = offered.zip(size).filter(|(offered, size)| offered != size) {
            let fault = format!("it has {offered} bytes, and the hub lists {size}");
            return Err(self.discard(&fault, false));
        }
        meter.total = size.unwrap_or(0);

        let length = self.receive(response, start, size, meter)?;
        let fault = match size {
            Some(size) if length < size => {
                return Err(Failure::transient(format!(
                    "{} ends at {length} of {size} bytes",
                    self.file
                )));
            }
            Some(size) if length > size => {
                format!("it has more than the {size} bytes that the hub lists")
            }
            _ if !self.listing.matches_hash(&self.draft).map_err(cannot_write)? => {
                "its hash is not the one that the hub lists".into()
            }
            _ => match (self.check)(self.file, &self.draft) {
                Ok(()) => return Ok(()),
                Err(fault) => fault,
            },
        };
        Err(self.discard(&fault, start > 0))
    }

    /// Puts the body after the first `start` bytes of the draft, and gives the draft's new length.
    fn receive(
        &self,
        response: Response,
        start: u64,
        size: Option<u64>,
        meter: &mut Meter,
    ) -> Outcome<u64> {
        let opened = File::options().create(true).truncate(false).write(true).open(&self.draft);
        let mut draft = opened.map_err(cannot_write)?;
        draft.set_len(start).map_err(cannot_write)?;
        draft.seek(SeekFrom::End(0)).map_err(cannot_write)?;
        let mut length = start;
        let mut body = response.into_reader();
        while size.is_none_or(|size| length <= size) {
            let (bytes, read);
            (body, bytes, read) = meter.wait_for(move || {
                let mut bytes = Vec::new();
                let read = body.by_ref().take(BYTES_A_REPORT).read_to_end(&mut bytes);
                (body, bytes, read)
            })?;
            draft.write_all(&bytes).map_err(cannot_write)?;
            length += bytes.len() as u64;
            meter.bytes = meter.bytes.max(length);
            let broke_off = |cause| Failure::transient(format!("{} broke off: {cause}", self.file));
            if read.map_err(broke_off)? == 0 {
                break;
            }
        }
        draft.sync_all().map_err(cannot_write)?;
        Ok(length)
    }

    /// If the file `was_resumed`, the fault may lie in its older part, so it is fetched once more.
    fn discard(&self, fault: &str, was_resumed: bool) -> Failure {
        let cause = format!("{} arrived damaged, and is not kept: {fault}", self.file);
        match fs::remove_file(&self.draft) {
            Ok(()) if was_resumed => Failure::Transient { cause, pause: Some(Duration::ZERO) },
            _ => Failure::given_up(&cause),
        }
    }
}

fn length(response: &Response) -> Option<u64> {
    response.header("Content-Length")?.parse().ok()
}

/// Where in the file the body begins, or `None` if it is no part of it.
fn first_byte(response: &Response, asked: u64) -> Option<u64> {
    match (response.status(), response.header("Content-Range")) {
        (200, _) => Some(0),
        (206, None) => Some(asked),
        (206, Some(range)) => range.strip_prefix("bytes ")?.split('-').next()?.parse().ok(),
        _ => None,
    }
}

fn cannot_write(cause: io::Error) -> Failure {
    Failure::Permanent(format!(
        "the cache cannot be written: {cause}; set HF_HOME to another folder"
    ))
}
