//! Writing files without destroying what a user has.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::text::tags_beside;
use crate::error::{Error, Result};
use crate::message::{Advice, message};
use crate::tensors::Header;

/// How the name of a file starts and ends while it is being written.
const DRAFT_PREFIX: &str = ".bilstm-crf-";
const DRAFT_SUFFIX: &str = ".partial";
/// The longest chain of symbolic links that Linux follows.
const MAX_LINKS: usize = 40;
/// Every report has these near its start. A page of tagged text has only the first.
const REPORT_MARKS: [&str; 2] = [
    r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#,
    "<body>\n<h1>",
];
const REPORT_HEAD_BYTES: u64 = 1 << 14;

/// A kind of file that the commands write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputKind {
    Model,
    Checkpoint,
    Report,
}

impl OutputKind {
    /// Finds out now, and not after hours of work, whether such a file can be written to `path`.
    ///
    /// It may never replace one of `inputs`. Unless `force` is set, it replaces only an empty file
    /// or one of its own kind.
    pub fn check<P: AsRef<Path>>(
        self,
        path: &Path,
        inputs: impl IntoIterator<Item = P>,
        force: bool,
    ) -> Result<()> {
        check_place(path, inputs, path.exists() && Self::of(path) != Some(self))?;
        if force { Ok(()) } else { self.check_may_replace(path) }
    }

    /// Refuses to replace a file that has content, and is not of this kind.
    pub(crate) fn check_may_replace(self, path: &Path) -> Result<()> {
        let has_content = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
        if !has_content || Self::of(path) == Some(self) {
            return Ok(());
        }
        Err(foreign_file(path, self.name()))
    }

    /// Writes such a file whole, or leaves `path` as it was.
    pub fn write(self, path: &Path, content: &[u8]) -> Result<()> {
        write(path, |out| out.write_all(content))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Model => "bilstm-crf model",
            Self::Checkpoint => "bilstm-crf checkpoint",
            Self::Report => "bilstm-crf report",
        }
    }

    /// The kind of the file at `path`, if a command wrote it.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        // To open a FIFO would wait for its writer.
        if !path.is_file() {
            return None;
        }
        let mut file = File::open(path).ok()?;
        if let Ok(Some(header)) = Header::read(&mut file) {
            let name = header.metadata.get("kind")?;
            return [Self::Model, Self::Checkpoint].into_iter().find(|kind| kind.name() == name);
        }
        let mut head = Vec::new();
        file.rewind().ok()?;
        file.take(REPORT_HEAD_BYTES).read_to_end(&mut head).ok()?;
        let head = String::from_utf8_lossy(&head);
        REPORT_MARKS.iter().all(|mark| head.contains(mark)).then_some(Self::Report)
    }
}

/// Refuses a `path` that cannot be written, or is one of `inputs`. A file that `is_foreign`, and so
/// no earlier output, is also refused if it is read along with one of them.
pub(crate) fn check_place<P: AsRef<Path>>(
    path: &Path,
    inputs: impl IntoIterator<Item = P>,
    is_foreign: bool,
) -> Result<()> {
    let name = path.display().to_string();
    let refuse = |cause: &str| Err(Error::input(format!("cannot write {name}: {cause}")));
    if path.is_dir() || name.ends_with(std::path::is_separator) {
        return refuse("it is a folder; name a file in it");
    }
    if is_stream(path) {
        return try_stream(path).or_else(|cause| refuse(&cause.to_string()));
    }
    let target = resolved(path);
    let is_used = |input: PathBuf| input == target || is_foreign && is_part_of(&target, &input);
    if inputs.into_iter().map(|input| resolved(input.as_ref())).any(is_used) {
        return refuse("this command already uses that file for something else");
    }
    if let Err(cause) = fs::metadata(&target)
        && cause.kind() != io::ErrorKind::NotFound
    {
        return refuse(&cause.to_string());
    }
    remove_abandoned_drafts(folder_of(&target));
    match new_draft(folder_of(&target)) {
        Ok(_) => Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            refuse("its folder does not exist")
        }
        Err(cause) => refuse(&io::Error::from(cause.kind()).to_string()),
    }
}

/// The refusal to replace a file that is not of this `kind`.
pub(crate) fn foreign_file(path: &Path, kind: &str) -> Error {
    let cause = format!("cannot write {}: it exists, and is not a {kind}; ", path.display());
    Error::input(message![cause, Advice::Switch("force"), " replaces it"])
}

/// Whether `file` is read along with `input`: it is in that folder, or has the tags of that `X.in`.
fn is_part_of(file: &Path, input: &Path) -> bool {
    file.starts_with(input) || tags_beside(input).is_some_and(|tags| tags == file)
}

/// Replaces the file at `path` in one step by what `fill` writes, or leaves it as it was.
///
/// A symbolic link stays one, a device or a FIFO is written to, and a file keeps its permissions.
pub(crate) fn write(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let written = if is_stream(path) { stream(path, fill) } else { replace(&resolved(path), fill) };
    written.map_err(Error::io(path))
}

/// Opens a device, to see whether it can be. To open a FIFO would wait for its reader, and end it.
fn try_stream(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_fifo(&fs::metadata(path)?.file_type()) {
        return Ok(());
    }
    File::options().write(true).open(path).map(drop)
}

fn stream(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(File::options().write(true).open(path)?);
    fill(&mut out)?;
    out.flush()
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    remove_abandoned_drafts(folder_of(path));
    let mut draft = new_draft(folder_of(path))?;
    // The lock tells other runs that this draft is alive. Some file systems have no locks.
    let _ = draft.as_file().lock();
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    let mut out = BufWriter::new(draft.as_file_mut());
    fill(&mut out)?;
    out.into_inner()?.sync_all()?;
    draft.persist(path)?;
    Ok(())
}

fn new_draft(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    // `File::create_new` gives the permissions of any new file, not a temporary one's.
    let mut builder = tempfile::Builder::new();
    builder.prefix(DRAFT_PREFIX).suffix(DRAFT_SUFFIX).make_in(folder, |path| File::create_new(path))
}

/// Removes what saves that were killed have left in `folder`.
fn remove_abandoned_drafts(folder: &Path) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let is_draft = name.starts_with(DRAFT_PREFIX) && name.ends_with(DRAFT_SUFFIX);
        if is_draft && is_abandoned(&entry.path()).unwrap_or(false) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_abandoned(draft: &Path) -> io::Result<bool> {
    let file = File::open(draft)?;
    let metadata = file.metadata()?;
    // A draft is locked before its first byte, so a new, empty one may yet be locked.
    let age = metadata.modified()?.elapsed().unwrap_or_default();
    let has_begun = metadata.len() > 0 || age > Duration::from_secs(2);
    Ok(has_begun && file.try_lock().is_ok())
}

/// Whether `path` is a device, a FIFO or the like, and not a file or a folder.
pub(crate) fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// `path` with `.suffix` after its whole name.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{suffix}"));
    name.into()
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one spelling of the file that `path` leads to, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = folder_of(&path).join(target);
    }
    if let Ok(existing) = fs::canonicalize(&path) {
        return existing;
    }
    match (fs::canonicalize(folder_of(&path)), path.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => path,
    }
}
