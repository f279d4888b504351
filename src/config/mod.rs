//! The settings of a model and its training.

mod automatic;
mod keys;
pub(crate) mod settings;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use toml::{Table, Value};

pub(crate) use settings::Settings;

use crate::data::{Corpus, ReadOptions, Task, Tokenizer};
use crate::{Error, Model, Result};

/// The settings that differ from the defaults. Those left out are picked to suit the data.
///
/// These are all the keys:
///
/// ```toml
#[doc = include_str!("../../presets/base.toml")]
/// ```
///
/// # Example
///
/// ```
/// let mut config = bilstm_crf::Config::preset("plain")?;
/// config.set("encoder.kind", "gru")?;
/// config.set("training.epochs", 3)?;
/// assert!(config.set("encoder.hiden", 64).unwrap_err().to_string().contains("encoder.hidden"));
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// By dotted key. Each has passed `insert`.
    given: Table,
}

macro_rules! presets {
    ($($name:literal),+) => {
        const PRESET_NAMES: &[&str] = &[$($name),+];
        const PRESET_FILES: &[&str] = &[$(include_str!(concat!("../../presets/", $name, ".toml"))),+];
    };
}
presets!("plain", "frozen-gru", "huang2015", "lample2016", "chiu2016", "ncrfpp");

impl Config {
    /// The names that [`preset`](Self::preset) knows.
    pub const PRESETS: &[&str] = PRESET_NAMES;

    /// The set-up of a paper or of another tagger.
    ///
    /// # Errors
    ///
    /// If `name` is not one of [`PRESETS`](Self::PRESETS).
    pub fn preset(name: &str) -> Result<Self> {
        let found = PRESET_NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        Self::from_toml(
            PRESET_FILES[found.ok_or_else(|| {
                Error::Config(format!(
                    "unknown preset {name:?}; the choices are {}",
                    PRESET_NAMES.join(", ")
                ))
            })?],
        )
    }

    /// Reads a TOML file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and as for [`from_toml`](Self::from_toml).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        const MAX_BYTES: u64 = 1 << 20;

        let (path, mut text) = (path.as_ref(), String::new());
        let file = std::fs::File::open(path).map_err(Error::io(path))?;
        DecodeReaderBytes::new(file)
            .take(MAX_BYTES)
            .read_to_string(&mut text)
            .map_err(Error::io(path))?;
        let config = if text.len() as u64 == MAX_BYTES {
            Err(Error::Config("a configuration must be smaller than 1 MB".into()))
        } else {
            Self::from_toml(&text)
        };
        config.map_err(|error| Error::Config(format!("{}: {error}", path.display())))
    }

    /// Reads settings written in TOML.
    ///
    /// # Errors
    ///
    /// If it is not TOML, a key is unknown, or a value has the wrong type or is out of range.
    pub fn from_toml(text: &str) -> Result<Self> {
        let table = text.parse().map_err(|error: toml::de::Error| {
            let before =
                &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            Error::Config(format!("line {line} is not TOML: {}", error.message()))
        })?;
        let mut config = Self::default();
        keys::flatten(table).into_iter().try_for_each(|(key, value)| config.insert(&key, value))?;
        Ok(config)
    }

    /// Sets one dotted key. A string needs no quotes, and a list may be written `a,b`.
    ///
    /// # Errors
    ///
    /// If the key is unknown, or the value has the wrong type or is out of range.
    pub fn set(&mut self, key: &str, value: impl Display) -> Result<()> {
        let key = key.trim();
        self.insert(key, keys::parse(key, value.to_string().trim()).map_err(Error::Config)?)
    }

    /// The settings as a file that [`from_file`](Self::from_file) reads.
    pub fn to_toml(&self) -> String {
        keys::nest(&self.given).to_string()
    }

    /// `options`, set to read the data that a model with these settings is trained on, starting
    /// from `init` if that is given.
    pub fn training_options(&self, mut options: ReadOptions, init: Option<&Model>) -> ReadOptions {
        options.task = self.task().or(options.task);
        options.tokenizer = self.tokenizer().or(options.tokenizer);
        match init {
            Some(model) => options.for_model(model.task(), model.text_rules(), false),
            None => options,
        }
    }

    /// `options`, set to read the dev set that goes with `train`.
    pub fn dev_options(
        &self,
        options: ReadOptions,
        init: Option<&Model>,
        train: &Corpus,
    ) -> ReadOptions {
        let options = self.training_options(options, None);
        match init {
            Some(model) => model.test_options(options),
            None => options.like(train),
        }
    }

    pub(crate) fn task(&self) -> Option<Task> {
        self.given.get("task")?.as_str()?.parse().ok()
    }

    pub(crate) fn tokenizer(&self) -> Option<Tokenizer> {
        self.given.get("text.tokenizer")?.as_str()?.parse().ok()
    }

    /// The first setting in which `other` differs, as `key = ours, not theirs`.
    pub(crate) fn first_difference(&self, other: &Self) -> Option<String> {
        self.given.iter().find_map(|(key, ours)| {
            let theirs = other.given.get(key).filter(|&theirs| theirs != ours)?;
            Some(format!("{key} = {ours}, not {theirs}"))
        })
    }

    fn insert(&mut self, key: &str, value: Value) -> Result<()> {
        let value = keys::check(key, value).map_err(Error::Config)?;
        if value.is_str() {
            let alone = Self { given: Table::from_iter([(key.to_owned(), value.clone())]) };
            alone
                .try_settings()
                .map_err(|error| Error::Config(format!("{key}: {}", error.message())))?;
        }
        self.given.insert(key.into(), value);
        Ok(())
    }

    /// `self`, and `other` for the keys that it lacks.
    fn or(&self, other: &Table) -> Self {
        let mut given = other.clone();
        given.extend(self.given.clone());
        Self { given }
    }

    fn try_settings(&self) -> std::result::Result<Settings, toml::de::Error> {
        keys::nest(&self.or(&keys::BASE).given).try_into()
    }

    pub(crate) fn settings(&self) -> Settings {
        self.try_settings().expect("each value was checked")
    }

    /// A value for every key, for training a new model on `corpus`.
    pub(crate) fn resolve(&self, corpus: &Corpus, tokenizer: Tokenizer) -> Self {
        let mut config = self.or(&self.picks(corpus, tokenizer)).or(&keys::BASE);
        config.given.insert("task".into(), corpus.task().to_string().into());
        config.given.insert("text.tokenizer".into(), tokenizer.to_string().into());
        config
    }

    /// A value for every key, for training a model that was made with `old` further on `corpus`.
    pub(crate) fn resolve_from(&self, old: &Self, corpus: &Corpus) -> Result<Self> {
        let old = old.or(&keys::BASE);
        let may_change = |key: &str| {
            key.starts_with("training.")
                || ["automatic", "dropout", "unknown_rate", "_count", "frozen"]
                    .iter()
                    .any(|name| key.ends_with(name))
        };
        let given =
            self.given.clone().into_iter().filter(|(_, value)| value.as_str() != Some("auto"));
        let config = Self { given: given.collect() };
        if let Some((key, value)) =
            config.given.iter().find(|&(key, value)| !may_change(key) && *value != old.given[key])
        {
            return Err(Error::Config(format!(
                "the model to start from has {key} = {}, which cannot become {value}",
                old.given[key]
            )));
        }
        let tokenizer = old.tokenizer().unwrap_or(Tokenizer::Word);
        let mut unscheduled = old.clone();
        unscheduled.given.retain(|key, _| !automatic::SCHEDULE.contains(&key));
        Ok(config.or(&config.or(&unscheduled.given).picks(corpus, tokenizer)).or(&old.given))
    }

    /// The values that suit the data, for the keys that are not given.
    fn picks(&self, corpus: &Corpus, tokenizer: Tokenizer) -> Table {
        let mut picks = Table::new();
        if self.settings().automatic {
            picks = keys::flatten(automatic::for_data(corpus, tokenizer, self));
            picks.retain(|key, _| !self.given.contains_key(key));
        }
        picks
    }
}
