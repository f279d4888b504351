//! Files that a command writes at the end of its work.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Finds out now, and not after hours of work, whether `path` can be written without destroying
/// one of `inputs`.
pub fn check_output<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let name = path.display();
    let is_folder = path.is_dir() || name.to_string().ends_with(std::path::is_separator);
    ensure!(!is_folder, "cannot write {name}: it is a folder; name a file in it");
    let target = resolved(path);
    ensure!(
        inputs.into_iter().all(|input| resolved(input) != target),
        "cannot write {name}: this command already uses that file for something else"
    );
    // A name a little longer shows that there is room for the suffixes that we add.
    let probe = path.with_added_extension(format!("probe-{:010}", std::process::id()));
    fs::File::create_new(&probe)
        .and_then(|_| fs::remove_file(&probe))
        .with_context(|| format!("cannot write {name}"))
}

/// One spelling of `path`, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path)
        .or_else(|_| std::path::absolute(path))
        .unwrap_or_else(|_| path.to_owned())
}
