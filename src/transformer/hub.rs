//! Finding a pretrained model by its name, and which of its files to download.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{CONFIG, TOKENIZER, TOKENIZER_CONFIG, VOCABULARY, check_kind, weight_files};
use crate::config::Settings;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::io::download::{HubName, offline_switch};
use crate::tensors::Fault;

/// Says why the model that a folder's `config.json` describes is of no use.
type CheckConfig = fn(&Path) -> std::result::Result<(), Fault>;

/// The file or folder that a setting names: its own path, or a model's folder in the cache.
pub(crate) fn locate(path_or_name: &str) -> Result<PathBuf> {
    let path = Path::new(path_or_name);
    let Some(name) = HubName::parse(path_or_name) else {
        fs::metadata(path).map_err(Error::io(path))?;
        return Ok(path.to_owned());
    };
    let missing = "there is no such folder, and no such model in the Hugging Face cache";
    cached(name).map(|(folder, _)| folder).ok_or_else(|| fault_in(path, missing.into()))
}

/// Downloads the transformer and the vectors, if `settings` give names that the cache lacks.
pub(crate) fn download_missing(settings: &Settings, control: &mut Control) -> Result<()> {
    let can_be_run = |folder: &Path| super::folder::read_config(folder).map(drop);
    download_if_missing(&settings.transformer.path, can_be_run, control)?;
    download_if_missing(&settings.vectors.path, |_| Ok(()), control)
}

/// A file that another program has left damaged counts as missing.
pub(super) fn download_if_missing(
    path_or_name: &str,
    check_config: CheckConfig,
    control: &mut Control,
) -> Result<()> {
    let Some(name) = HubName::parse(path_or_name) else { return Ok(()) };
    let is_sound = |(folder, files): &(PathBuf, Vec<String>)| {
        files.iter().all(|file| check_kind(file, &folder.join(file)).is_ok())
    };
    match (cached(name), offline_switch()) {
        (Some(_), Some(_)) => Ok(()),
        (Some(found), None) if is_sound(&found) => Ok(()),
        (None, Some(switch)) => {
            Err(name.refusal(format!("{switch} is set, and the cache lacks it")))
        }
        (_, None) => download(name, check_config, control),
    }
}

/// The model's folder in the cache and its files, if it has all that are needed.
fn cached(name: HubName) -> Option<(PathBuf, Vec<String>)> {
    let folder = name.snapshot()?;
    let has = |file: &str| folder.join(file).exists();
    let weights = weight_files(&folder).ok()?;
    let is_whole =
        weights.iter().all(|file| has(file)) && has(CONFIG) && (has(TOKENIZER) || has(VOCABULARY));
    let others = [CONFIG, TOKENIZER, TOKENIZER_CONFIG, VOCABULARY].into_iter().filter(|f| has(f));
    let files = others.map(String::from).chain(weights).collect();
    is_whole.then_some((folder, files))
}

/// The weights come last, so a folder that has them is whole.
#[cfg(feature = "download")]
fn download(name: HubName, check_config: CheckConfig, control: &mut Control) -> Result<()> {
    use super::files::{WEIGHTS, shards};

    let mut download = crate::io::download::Download::begin(name, CONFIG, control)?;
    let folder = download.folder();
    let mut fetch = |file: &str| download.file(file, check_kind);
    fetch(CONFIG)?;
    check_config(&folder).map_err(|fault| name.refusal(fault))?;
    if [fetch(TOKENIZER)?, fetch(VOCABULARY)?] == [false; 2] {
        return Err(name.refusal(format!("the model has neither `{TOKENIZER}` nor `{VOCABULARY}`")));
    }
    fetch(TOKENIZER_CONFIG)?;
    for weights in WEIGHTS {
        if !fetch(weights)? {
            continue;
        }
        for shard in shards(&folder, weights).map_err(|fault| name.refusal(fault))? {
            if !fetch(&shard)? {
                return Err(name.refusal(format!("the model lacks its shard {shard}")));
            }
        }
        return download.finish();
    }
    Err(name.refusal("the model has weights neither in safetensors nor for PyTorch"))
}

#[cfg(not(feature = "download"))]
fn download(name: HubName, _: CheckConfig, _: &mut Control) -> Result<()> {
    Err(name.refusal("this build lacks the Cargo feature `download`"))
}

pub(super) fn fault_in(path: &Path, message: Fault) -> Error {
    Error::data(path.display().to_string(), None, message)
}
