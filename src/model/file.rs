//! The model file. `docs/model-file.md` describes it.

use std::path::Path;
use std::sync::Arc;

use super::archive::{Archive, Fault, Kind};
use super::{Architecture, Config, Model, ModelSpec};
use crate::features::{Features, Source, Vocabulary, key};
use crate::{Error, Result};

const KIND: Kind = Kind { name: "bilstm-crf model", version: Model::FORMAT_VERSION };

impl Model {
    /// The version of the files that [`save`](Self::save) writes. All earlier ones can be loaded.
    pub const FORMAT_VERSION: u32 = 2;

    /// Reads a model file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is cut, altered, foreign or of a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Archive::load(path.as_ref(), KIND, Self::decode)
    }

    /// Reads the bytes of a model file.
    ///
    /// # Errors
    ///
    /// If they are cut, altered, foreign or of a newer format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let model = Archive::read(bytes, Some(bytes.len() as u64), KIND).and_then(Self::decode);
        model.map_err(|message| Error::Model { path: "model".into(), message })
    }

    /// Writes the model as one safetensors file.
    ///
    /// # Errors
    ///
    /// If it cannot be written whole. Any earlier file at `path` is then left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.encode().save(path.as_ref())
    }

    /// The bytes that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode().write(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// What a checkpoint knows its first model by: the checksum of a file of version 1 with the text
    /// `config` for its settings. So neither a new version nor a new setting changes it.
    pub(crate) fn start_checksum(&self, config: &str) -> String {
        let mut archive = self.encode();
        archive.put("format_version", &1);
        archive.metadata.insert("config".into(), config.into());
        archive.checksum()
    }

    pub(crate) fn encode(&self) -> Archive<'_> {
        let ModelSpec { config, features, tags, architecture } = &*self.spec;
        let mut archive = Archive::new(KIND);
        archive.metadata.insert("config".into(), config.to_toml());
        archive.put("labels", &tags.names());
        archive.put("tag_set", tags);
        archive.put("tokens", &features.tokens);
        archive.put("text_rules", &features.rules);
        archive.put("gazetteers", &features.gazetteers);
        archive.put("columns", &features.columns);
        archive.put("temperature", &self.temperature);
        archive.put_weights("", &architecture.tensors(), &self.weights);
        for (source, vocabulary) in features.inputs.iter().filter(|(s, _)| *s != Source::Tokens) {
            let keys = vocabulary.keys();
            archive.put_tensor(&format!("{}.keys", source.name()), &[keys.len()], keys);
        }
        archive
    }

    fn decode(mut archive: Archive<'_>) -> std::result::Result<Self, Fault> {
        let config = Config::from_toml(archive.metadata.get("config").ok_or("it has no config")?)
            .map_err(|error| format!("its config is not valid: {error}"))?;
        let columns = usize::from(archive.get::<u16>("columns")?);
        let mut features = Features::new(
            config.settings(),
            archive.get("text_rules")?,
            archive.get("gazetteers")?,
            columns,
        );
        features.tokens = archive.get("tokens")?;
        for (source, vocabulary) in &mut features.inputs {
            *vocabulary = Vocabulary::new(match source {
                Source::Tokens => features.tokens.iter().map(|token| key(token)).collect(),
                _ => archive.take_list(&format!("{}.keys", source.name()))?,
            });
        }
        let tags = archive.get("tag_set")?;
        let token_size =
            archive.shape("embedding.weight").and_then(<[_]>::last).map_or(1, |&size| size.max(1));
        let architecture = Architecture::new(&features, token_size.min(1 << 16), &tags)?;
        let weights = archive.take_weights("", &architecture.tensors())?;
        let temperature: f32 = archive.get("temperature")?;
        if features.tokens.is_empty()
            || !weights.is_finite()
            || !(1e-3..=1e3).contains(&temperature)
        {
            return Err("it holds values that no training gives".into());
        }
        let spec = Arc::new(ModelSpec { config, features, tags, architecture });
        Ok(Self { spec, weights: Arc::new(weights), temperature })
    }
}
