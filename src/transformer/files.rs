//! The files of a Hugging Face folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::io::text;
use crate::tensors::{Fault, TensorFiles};

pub(super) const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const VOCABULARY: &str = "vocab.txt";

/// A file of all weights, or else an index of their shards, in the order in which they are tried.
pub(super) const WEIGHTS: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];

/// Some hundred times what models have.
const MAX_CONFIG_MIB: usize = 4;
/// XLM-RoBERTa's tokenizer takes 17 MB.
const MAX_TOKENIZER_MIB: usize = 64;

/// Whether `path` is a model's folder, or the weights in one.
pub(crate) fn is_pretrained(path: &Path) -> bool {
    let is_weights = WEIGHTS.iter().any(|weights| path.ends_with(weights));
    if is_weights { path.with_file_name(CONFIG) } else { path.join(CONFIG) }.is_file()
}

pub(crate) fn read_text(folder: &Path, name: &str) -> Result<String, Fault> {
    text_of(name, &folder.join(name))
}

pub(super) fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T, Fault> {
    serde_json::from_str(&read_text(folder, name)?).map_err(|cause| format!("{name}: {cause}"))
}

fn text_of(name: &str, path: &Path) -> Result<String, Fault> {
    let is_tokenizer = [TOKENIZER, VOCABULARY].contains(&name);
    let limit = if is_tokenizer { MAX_TOKENIZER_MIB } else { MAX_CONFIG_MIB };
    let file = File::open(path).map_err(|cause| format!("{name}: {cause}"))?;
    text::read(file, name, None, limit).map_err(|error| match error.message().advice().next() {
        // No option names the encoding of these files.
        Some(_) => format!("{name}: it is not UTF-8"),
        None => error.to_string(),
    })
}

/// The files that one of [`WEIGHTS`] stands for: itself, or the shards that it lists.
pub(super) fn shards(folder: &Path, weights: &str) -> Result<BTreeSet<String>, Fault> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    if !weights.ends_with(".json") {
        return Ok([weights.to_owned()].into());
    }
    let shards = BTreeSet::from_iter(read_json::<Index>(folder, weights)?.weight_map.into_values());
    match shards.iter().find(|shard| Path::new(shard).file_name() != Some(shard.as_ref())) {
        Some(shard) => Err(format!("{weights} names {shard:?}, which is not a file beside it")),
        None => Ok(shards),
    }
}

/// The names of the files that hold the weights. Shards may be missing.
pub(super) fn weight_files(folder: &Path) -> Result<BTreeSet<String>, Fault> {
    let weights = WEIGHTS.into_iter().find(|file| folder.join(file).exists());
    let [safetensors, _, pytorch, _] = WEIGHTS;
    let missing =
        || format!("a model's folder must hold `{safetensors}` or `{pytorch}`, or their shards");
    shards(folder, weights.ok_or_else(missing)?)
}

pub(crate) fn open_weights(folder: &Path) -> Result<TensorFiles, Fault> {
    let mut tensors = TensorFiles::default();
    for file in weight_files(folder)? {
        let added = tensors.add(&folder.join(&file));
        added.map_err(|fault| format!("{file}: {fault}; delete it, and download it again"))?;
    }
    Ok(tensors)
}

/// Whether the file at `path` is of the kind that `name` promises, and not a part of one, or the page
/// that a firewall answers with.
pub(super) fn check_kind(name: &str, path: &Path) -> Result<(), Fault> {
    if name.ends_with(".json") {
        let json = serde_json::from_str::<IgnoredAny>(&text_of(name, path)?);
        return json.map(drop).map_err(|_| "it is not JSON".into());
    }
    if name != VOCABULARY {
        return TensorFiles::default().add(path);
    }
    let text = text_of(name, path)?;
    let start = String::from_iter(text.trim_start().chars().take(9)).to_ascii_lowercase();
    if start.is_empty() || start.starts_with("<!doctype") || start.starts_with("<html") {
        return Err("it is not a list of pieces".into());
    }
    Ok(())
}
