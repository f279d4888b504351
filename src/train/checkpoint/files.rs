//! The names of a run's files, and the lock that keeps other runs from them.
//!
//! A run that starts afresh never writes over another's checkpoint. It takes the first free name of
//! `PATH`, `PATH.2`, `PATH.3` and so on, and the others stay until it has ended.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::io::output::{OutputKind, is_stream, with_suffix};
use crate::tensors::Header;

fn names(path: &Path) -> impl Iterator<Item = PathBuf> {
    let numbered = (2..).map(|number: u32| with_suffix(path, &number.to_string()));
    std::iter::once(path.to_owned()).chain(numbered)
}

/// Whether `file` holds a run, and not nothing or something that `--force` lets us replace.
pub(super) fn holds_a_run(file: &Path) -> bool {
    OutputKind::of(file) == Some(OutputKind::Checkpoint)
}

pub(in crate::train) fn existing(path: &Path) -> Vec<PathBuf> {
    names(path).take_while(|file| holds_a_run(file)).collect()
}

/// Where a run that starts afresh is saved.
pub(in crate::train) fn free_name(path: &Path) -> PathBuf {
    names(path).find(|file| !holds_a_run(file)).expect("there is no end to the names")
}

/// Once the run at `own` has ended, its checkpoint takes the place of all others.
pub(super) fn supersede_others(path: &Path, own: &Path) {
    for file in existing(path).iter().skip(1) {
        // One that has to stay does no harm.
        let _ = if file == own { fs::rename(file, path) } else { fs::remove_file(file) };
    }
}

/// An empty file beside the checkpoint, which cannot be locked itself as each save replaces it.
pub(super) struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    /// `None` where nothing can be locked: on a device, or a file system without locks.
    pub fn take(checkpoint: &Path) -> Result<Option<Self>> {
        let path = with_suffix(checkpoint, "lock");
        if is_stream(checkpoint) || is_stream(&path) {
            return Ok(None);
        }
        loop {
            let file = File::options().append(true).create(true).open(&path);
            let file = file.map_err(Error::io(&path))?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(_)) => return Ok(None),
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::input(format!(
                        "another run is saving to {}; wait for it, or name another file",
                        checkpoint.display()
                    )));
                }
            }
            // A run that has just ended may have removed the file that was opened.
            let opened = file.try_clone().and_then(Handle::from_file).map_err(Error::io(&path))?;
            if Handle::from_path(&path).is_ok_and(|named| named == opened) {
                return Ok(Some(Self { path, file }));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|file| file.is_file() && file.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
        // A forked child would hold it on.
        let _ = self.file.unlock();
    }
}

/// The settings of a run that is saved at `path`. Resuming it will name any fault of its file.
pub(in crate::train) fn saved_config(path: &Path) -> Option<Config> {
    let header = Header::read(&mut File::open(existing(path).first()?).ok()?).ok()??;
    let origin: serde_json::Value = serde_json::from_str(header.metadata.get("origin")?).ok()?;
    Some(Config::from_toml(origin["config"].as_str()?).ok()?.completed())
}
