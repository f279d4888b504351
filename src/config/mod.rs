//! The settings of a model and its training.

mod automatic;
mod keys;
mod resolve;
pub(crate) mod settings;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::Path;

use toml::{Table, Value};

pub(crate) use automatic::{DataProfile, FEW_SENTENCES, TextToLabel};
pub(crate) use settings::Settings;

use crate::error::{Error, Result};
use crate::io::text;
use crate::migrate::current_key;
use crate::tags::Task;
use crate::text::Tokenizer;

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
/// assert_eq!(config.get("encoder.kind").as_deref(), Some("gru"));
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
        match PRESET_NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)) {
            Some(found) => Self::from_toml(PRESET_FILES[found]),
            None => {
                let choices = PRESET_NAMES.join(", ");
                Err(Error::config(format!("unknown preset {name:?}; the choices are {choices}")))
            }
        }
    }

    /// Reads a TOML file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and as for [`from_toml`](Self::from_toml).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = std::fs::File::open(path).map_err(Error::io(path))?;
        let config = Self::from_toml(&text::read(file, &path.display().to_string(), None, 1)?);
        config.map_err(|error| Error::config(format!("{}: {error}", path.display())))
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
            Error::config(format!("line {line} is not TOML: {}", error.message()))
        })?;
        let mut config = Self::default();
        for (key, value) in keys::flatten(table) {
            config.insert(current_key(&key), value)?;
        }
        Ok(config)
    }

    /// Sets one dotted key. A string needs no quotes, and a list may be written `a,b`.
    ///
    /// # Errors
    ///
    /// If the key is unknown, or the value has the wrong type or is out of range.
    pub fn set(&mut self, key: &str, value: impl Display) -> Result<()> {
        let key = current_key(key.trim());
        let value = keys::parse(key, value.to_string().trim()).map_err(Error::config)?;
        self.insert(key, value)
    }

    /// The value of one dotted key, as [`set`](Self::set) takes it, if it is set. A
    /// [model's](crate::Model::config) has every key that existed when the model was trained.
    pub fn get(&self, key: &str) -> Option<String> {
        Some(match self.given.get(current_key(key.trim()))? {
            Value::String(text) => text.clone(),
            value => value.to_string(),
        })
    }

    /// The settings as a file that [`from_file`](Self::from_file) reads.
    pub fn to_toml(&self) -> String {
        keys::nest(&self.given).to_string()
    }

    pub(crate) fn task(&self) -> Option<Task> {
        self.given.get("task")?.as_str()?.parse().ok()
    }

    pub(crate) fn tokenizer(&self) -> Option<Tokenizer> {
        self.given.get("text.tokenizer")?.as_str()?.parse().ok()
    }

    /// Whether a new model gets the rules for other spellings and layouts of a text.
    pub(crate) fn is_robust(&self) -> bool {
        let given = self.given.get("text.robust").and_then(Value::as_bool);
        given.unwrap_or_else(|| self.settings().automatic)
    }

    fn insert(&mut self, key: &str, value: Value) -> Result<()> {
        let value = keys::check(key, value).map_err(Error::config)?;
        if value.is_str() {
            let alone = Self { given: Table::from_iter([(key.to_owned(), value.clone())]) };
            alone
                .try_settings()
                .map_err(|error| Error::config(format!("{key}: {}", error.message())))?;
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
}
