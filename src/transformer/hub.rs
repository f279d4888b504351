//! Finding a pretrained model by its name, in the cache that the Hugging Face libraries share.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

#[cfg(feature = "download")]
use super::download::download;
use super::folder::CONFIG;
use super::pieces::{TOKENIZER, VOCABULARY};
use super::safetensors::weight_files;
use super::tensors::Fault;
use crate::config::Settings;
use crate::control::Control;
use crate::{Error, Result};

/// The file or folder that a setting names: its own path, or a model's folder in the cache.
pub(crate) fn locate(path_or_name: &str) -> Result<PathBuf> {
    let path = Path::new(path_or_name);
    if !is_name(path_or_name) {
        fs::metadata(path).map_err(Error::io(path))?;
        return Ok(path.to_owned());
    }
    cached(path_or_name).ok_or_else(|| {
        fault_in(
            path,
            "there is no such folder, and no such model in the Hugging Face cache".into(),
        )
    })
}

/// Downloads the transformer and the vectors, if `settings` give names that the cache lacks.
pub(crate) fn download_missing(settings: &Settings, control: &mut Control) -> Result<()> {
    for (name, is_run) in [(&settings.transformer.path, true), (&settings.vectors.path, false)] {
        if !is_name(name) || cached(name).is_some() {
            continue;
        }
        let refusal = |cause: Fault| {
            let message =
                format!("there is no such file or folder, and it cannot be downloaded: {cause}");
            fault_in(Path::new(name), message)
        };
        if is_offline() {
            return Err(refusal("HF_HUB_OFFLINE is set, and the cache lacks it".into()));
        }
        let folder = repository(name).ok_or_else(|| refusal("set HF_HOME to a folder".into()))?;
        download(name, folder, is_run, control)?.map_err(refusal)?;
    }
    Ok(())
}

#[cfg(not(feature = "download"))]
fn download(
    _name: &str,
    _repository: PathBuf,
    _is_run: bool,
    _control: &mut Control,
) -> Result<std::result::Result<(), Fault>> {
    Ok(Err("this build lacks the Cargo feature `download`".into()))
}

pub(super) fn fault_in(path: &Path, message: Fault) -> Error {
    Error::data(path.display().to_string(), None, message)
}

/// Whether it is `name` or `owner/name` as the hub allows them, and no mistyped path: its first
/// part does not exist here, and it has no file extension.
fn is_name(text: &str) -> bool {
    let parts: Vec<&str> = text.split('/').collect();
    let is_allowed = |part: &&str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let ending = text.rsplit_once('.').map_or("", |(_, ending)| ending);
    let has_extension = ending.starts_with(|c: char| c.is_ascii_alphabetic())
        && ending.chars().all(|c| c.is_ascii_alphanumeric());
    parts.len() <= 2
        && parts.iter().all(is_allowed)
        && !has_extension
        && !Path::new(parts[0]).exists()
}

/// The model's folder in the cache, if it has every file that is needed.
fn cached(name: &str) -> Option<PathBuf> {
    let repository = repository(name)?;
    let commit = fs::read_to_string(repository.join("refs").join("main")).ok()?;
    let folder = repository.join("snapshots").join(commit.trim());
    let has = |file: &str| folder.join(file).exists();
    let has_weights = weight_files(&folder).ok()?.iter().all(|file| has(file));
    (has_weights && has(CONFIG) && (has(TOKENIZER) || has(VOCABULARY))).then_some(folder)
}

/// Where the cache keeps all versions of a model.
fn repository(name: &str) -> Option<PathBuf> {
    Some(cache_folder()?.join(format!("models--{}", name.replace('/', "--"))))
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(cache) = variable("HF_HUB_CACHE") {
        return Some(cache);
    }
    if let Some(home) = variable("HF_HOME") {
        return Some(home.join("hub"));
    }
    let caches = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(caches.join("huggingface").join("hub"))
}

fn is_offline() -> bool {
    let value = env::var("HF_HUB_OFFLINE").unwrap_or_default().to_uppercase();
    ["1", "ON", "YES", "TRUE"].contains(&value.as_str())
}

#[cfg(test)]
mod tests {
    use super::is_name;

    #[test]
    fn a_mistyped_path_is_not_taken_for_a_name() {
        for name in ["roberta-base", "google-bert/bert-base-chinese", "dmis-lab/biobert-v1.1"] {
            assert!(is_name(name), "{name}");
        }
        for path in
            ["", "src", "src/bert", "./bert", "/bert", "a/b/c", "bert/", "x.vec", "a/x.w2v", "模型"]
        {
            assert!(!is_name(path), "{path}");
        }
    }
}
