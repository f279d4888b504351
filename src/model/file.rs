//! The model file. `docs/model-file.md` describes it.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use half::bf16;
use ndarray::Array2;

use super::archive::{Archive, Fault, Kind};
use super::quantize::is_quantizable;
use super::{Architecture, Model, ModelSpec, Rule, transformer_file};
use crate::config::{Config, Settings};
use crate::error::Error;
use crate::features::{Features, Source, Vocabulary, key};
use crate::io::output::OutputKind;
use crate::nn::{QuantizedMatrix, QuantizedWeights, TensorSpec};
use crate::tags::TagSet;
use crate::transformer::Transformer;

const TEMPERATURES: RangeInclusive<f32> = 1e-3..=1e3;
const MAX_TOKEN_SIZE: usize = 1 << 16;
const KIND: Kind = Kind { name: "bilstm-crf model", version: Model::FORMAT_VERSION };

impl Model {
    /// The version of the files that [`save`](Self::save) writes. All earlier ones can be loaded.
    pub const FORMAT_VERSION: u32 = 3;

    /// Reads a model from a file or a pipe.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is cut, altered, foreign, at odds with itself or of a newer
    /// format.
    pub fn load(path: impl AsRef<Path>) -> crate::error::Result<Self> {
        Archive::load(path.as_ref(), KIND, Self::decode)
    }

    /// Reads the bytes of a model file.
    ///
    /// # Errors
    ///
    /// If they are cut, altered, foreign or of a newer format.
    pub fn from_bytes(bytes: &[u8]) -> crate::error::Result<Self> {
        let model = Archive::read(bytes, Some(bytes.len() as u64), KIND).and_then(Self::decode);
        model.map_err(|message| Error::model("model", message))
    }

    /// Writes the model as one safetensors file, in place of nothing, an empty file or a model.
    ///
    /// # Errors
    ///
    /// If another kind of file is at `path`, or the model cannot be written whole. Any earlier file
    /// is then left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> crate::error::Result<()> {
        OutputKind::Model.check_may_replace(path.as_ref())?;
        self.save_forced(path)
    }

    /// As [`save`](Self::save), in place of any file.
    ///
    /// # Errors
    ///
    /// If it cannot be written whole.
    pub fn save_forced(&self, path: impl AsRef<Path>) -> crate::error::Result<()> {
        self.encode().save(path.as_ref())
    }

    /// The bytes that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode().write(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// For a checkpoint, which is written often.
    pub(crate) fn to_bytes_without_transformer(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode_trained_part().write(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Reads such bytes.
    pub(crate) fn around_transformer(
        bytes: &[u8],
        transformer: Option<Arc<Transformer>>,
    ) -> Result<Self, Fault> {
        Self::decode_around(Archive::read(bytes, Some(bytes.len() as u64), KIND)?, transformer)
    }

    /// The checksum of the part of a file that holds the transformer, if there is one.
    pub(crate) fn transformer_checksum(&self) -> Option<String> {
        let mut archive = Archive::default();
        transformer_file::put(&self.spec.features, &mut archive);
        self.spec.features.transformer.as_ref().map(|_| archive.checksum())
    }

    /// What a run knows its teacher by. No new format or setting changes it.
    pub(crate) fn weights_checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        let weights = self.float_weights();
        for spec in self.spec.architecture.tensors() {
            let values = weights.get(&spec.name).as_slice().expect("weights are in row order");
            hasher.update(bytemuck::cast_slice(values));
        }
        hasher.finalize()
    }

    /// Whether the format has room for its metadata.
    pub(super) fn fits_in_a_file(&self) -> bool {
        self.encode_metadata().fits()
    }

    fn encode_metadata(&self) -> Archive<'_> {
        let ModelSpec { config, features, tags, .. } = &*self.spec;
        let mut archive = Archive::new(KIND);
        archive.metadata.insert("config".into(), config.to_toml());
        archive.put("labels", &tags.outputs());
        archive.put("tag_set", tags);
        archive.put("tokens", &features.readable_tokens());
        archive.put("text_rules", &features.rules.without_spellings());
        archive.put("gazetteers", &features.gazetteers);
        archive.put("columns", &features.columns);
        archive.put("temperature", &self.temperature);
        if let Some(scores) = &self.leak_scores {
            archive.put("leak_scores", &**scores);
        }
        if let Some(entropies) = &self.entropies {
            archive.put("entropies", &**entropies);
        }
        archive
    }

    pub(crate) fn encode(&self) -> Archive<'_> {
        let mut archive = self.encode_trained_part();
        transformer_file::put(&self.spec.features, &mut archive);
        archive
    }

    fn encode_trained_part(&self) -> Archive<'_> {
        let ModelSpec { features, architecture, quantized, .. } = &*self.spec;
        let mut archive = self.encode_metadata();
        put_keys(&mut archive, features);
        if !self.rules.is_empty() {
            // A dictionary may be larger than the format lets metadata be.
            let json = serde_json::to_vec(self.rules()).expect("they are plain data");
            archive.put_tensor("rules", &[json.len()], json);
        }

        let mut floats = architecture.tensors();
        if self.is_quantized() {
            archive.put("quantized", &true);
            for spec in floats.extract_if(.., |spec| is_quantizable(spec)) {
                put_quantized(&mut archive, &spec, &quantized[&spec.name]);
            }
        }
        archive.put_weights("", &floats, &self.weights);
        archive
    }

    fn decode(archive: Archive<'_>) -> Result<Self, Fault> {
        Self::decode_around(archive, None)
    }

    fn decode_around(
        mut archive: Archive<'_>,
        transformer: Option<Arc<Transformer>>,
    ) -> Result<Self, Fault> {
        let config = Config::from_toml(archive.metadata.get("config").ok_or("it has no config")?)
            .map_err(|error| format!("its config is not valid: {error}"))?;
        let tags: TagSet = archive.get("tag_set")?;
        if archive.get::<Vec<String>>("labels")? != tags.outputs() {
            return Err("its labels contradict its tag_set".into());
        }
        let temperature: f32 = archive.get("temperature")?;
        if !TEMPERATURES.contains(&temperature) {
            return Err(format!("its temperature of {temperature} is none that training gives"));
        }
        let mut features =
            Features { transformer, ..take_features(&mut archive, config.settings())? };
        if features.transformer.is_none() {
            transformer_file::take(&mut features, &mut archive)?;
        }
        let token_size = archive.shape("embedding.weight").and_then(<[_]>::last).copied();
        let token_size = token_size.unwrap_or(1).clamp(1, MAX_TOKEN_SIZE);
        let architecture = Architecture::new(&features, token_size, &tags)?;

        let mut floats = architecture.tensors();
        let mut quantized = QuantizedWeights::new();
        if archive.metadata.contains_key("quantized") && archive.get("quantized")? {
            for spec in floats.extract_if(.., |spec| is_quantizable(spec)) {
                quantized.insert(spec.name.clone(), Arc::new(take_quantized(&mut archive, &spec)?));
            }
        }
        let weights = archive.take_weights("", &floats)?;
        let rules = take_rules(&mut archive)?;
        let has_leak_scores = archive.metadata.contains_key("leak_scores");
        let leak_scores =
            has_leak_scores.then(|| archive.get("leak_scores").map(Arc::new)).transpose()?;
        let has_entropies = archive.metadata.contains_key("entropies");
        let entropies =
            has_entropies.then(|| archive.get("entropies").map(Arc::new)).transpose()?;
        archive.check_all_taken()?;
        if !weights.is_finite() {
            return Err("it holds values that no training gives".into());
        }

        let spec = ModelSpec { config, features, tags, architecture, quantized };
        spec.check_config(&weights)?;
        Ok(Self {
            temperature,
            leak_scores,
            entropies,
            rules,
            ..Self::new(Arc::new(spec), weights)
        })
    }
}

fn put_keys<'a>(archive: &mut Archive<'a>, features: &'a Features) {
    for (source, vocabulary) in &features.inputs {
        if *source != Source::Tokens || features.readable_tokens().contains(&"") {
            let keys = vocabulary.keys();
            archive.put_tensor(&format!("{}.keys", source.name()), &[keys.len()], keys);
        }
    }
}

fn take_features(archive: &mut Archive<'_>, settings: Settings) -> Result<Features, Fault> {
    let rules = archive.get("text_rules")?;
    let gazetteers = archive.get("gazetteers")?;
    let columns = usize::from(archive.get::<u16>("columns")?);
    let mut features = Features::new(settings, rules, gazetteers, columns);
    features.tokens = archive.get("tokens")?;
    if features.tokens.is_empty() {
        return Err("its tokens lack the unknown one".into());
    }
    for (source, vocabulary) in &mut features.inputs {
        let (name, tokens) = (format!("{}.keys", source.name()), &features.tokens);
        let keys = match source {
            Source::Tokens if archive.shape(&name).is_none() => {
                tokens.iter().map(|t| key(t)).collect()
            }
            _ => archive.take_list(&name)?,
        };
        if *source == Source::Tokens && keys.len() != tokens.len() {
            return Err("its tokens are not one for each key of embedding.weight".into());
        }
        if keys.is_empty() {
            return Err(format!("its tensor {}.keys is empty", source.name()));
        }
        *vocabulary = Vocabulary::new(keys);
    }
    Ok(features)
}

fn take_rules(archive: &mut Archive<'_>) -> Result<Arc<[Rule]>, Fault> {
    if archive.shape("rules").is_none() {
        return Ok([].into());
    }
    let json: Vec<u8> = archive.take_list("rules")?;
    let rules = serde_json::from_slice::<Vec<Rule>>(&json);
    rules.map(Arc::from).map_err(|error| format!("its rules are not valid: {error}"))
}

fn put_quantized<'a>(archive: &mut Archive<'a>, spec: &TensorSpec, matrix: &'a QuantizedMatrix) {
    let values = matrix.values.as_slice().expect("weights are in row order");
    archive.put_tensor(&spec.name, &spec.shape, values);
    let name = format!("{}_scale", spec.name);
    if spec.table {
        let scales: Vec<_> = matrix.scales.iter().copied().map(bf16::from_f32).collect();
        archive.put_tensor(&name, &spec.shape[..1], scales);
    } else {
        archive.put_tensor(&name, &spec.shape[..1], &matrix.scales[..]);
    }
}

fn take_quantized(archive: &mut Archive<'_>, spec: &TensorSpec) -> Result<QuantizedMatrix, Fault> {
    let values = archive.take_tensor(&spec.name, &spec.shape)?;
    let values = Array2::from_shape_vec(spec.dim(), values).expect("the shapes are equal");
    let name = format!("{}_scale", spec.name);
    let scales: Vec<f32> = if spec.table {
        archive.take_tensor(&name, &spec.shape[..1])?.into_iter().map(bf16::to_f32).collect()
    } else {
        archive.take_tensor(&name, &spec.shape[..1])?
    };
    let matrix = QuantizedMatrix { values, scales };
    let is_finite = matrix.scales.iter().all(|scale| (128.0 * scale).is_finite());
    if !is_finite || !spec.table && matrix.packed().is_none() {
        return Err(format!("its tensor {} holds values that no quantization gives", spec.name));
    }
    Ok(matrix)
}
