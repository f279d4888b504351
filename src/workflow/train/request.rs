//! What `train` and `cross-validate` are asked to do.

use std::path::PathBuf;

use crate::config::Config;
use crate::device::Device;
use crate::error::Result;
use crate::model::Model;
use crate::workflow::data::Data;

/// A setting that has a flag of the command, and a keyword in Python, of its own.
#[derive(Clone, Copy, Debug)]
pub struct Shorthand {
    /// The flag without its dashes, and the keyword.
    pub name: &'static str,
    /// The setting, as in `presets/base.toml`.
    pub key: &'static str,
    /// What `--help` calls its value.
    pub value_name: &'static str,
    /// What `--help` says of it.
    pub help: &'static str,
}

/// Both front ends are made from this table.
pub const SHORTHANDS: &[Shorthand] = &[
    Shorthand {
        name: "transformer",
        key: "transformer.path",
        value_name: "NAME_OR_FOLDER",
        help: "Add a pretrained BERT or RoBERTa as an input: the most accurate, but slower to tag",
    },
    Shorthand {
        name: "vectors",
        key: "vectors.path",
        value_name: "FILE",
        help: "Pretrained vectors: a GloVe, word2vec or fastText file, or the table of a Hugging Face model",
    },
    Shorthand {
        name: "epochs",
        key: "training.epochs",
        value_name: "N",
        help: "Passes over the data",
    },
    Shorthand {
        name: "seed",
        key: "training.seed",
        value_name: "N",
        help: "The same seed gives the same model [default: 1]",
    },
    Shorthand {
        name: "unmarked",
        key: "training.unmarked",
        value_name: "HOW",
        help: "A type of the --init model that the data never marks is unknown there, and is kept; \
               or it is outside, and is unlearnt [default: unknown]",
    },
    Shorthand {
        name: "task",
        key: "task",
        value_name: "TASK",
        help: "What the tags stand for: spans, labels or segmentation [default: told from the data]",
    },
    Shorthand {
        name: "tokenizer",
        key: "text.tokenizer",
        value_name: "UNIT",
        help: "What a token of raw text is: char or word [default: told from the data]",
    },
];

/// Labelled data, and how to train on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainRequest {
    /// What to learn from.
    pub data: Data,
    /// What scores each epoch. With none, some of `data` is held out.
    pub dev: Option<Data>,
    /// The settings to start from.
    pub base: BaseSettings,
    /// Changes to them, as for [`Config::set`]. Of two for one key, the later counts.
    pub settings: Vec<(String, String)>,
    /// As for [`Trainer::init`](crate::Trainer::init).
    pub init: Option<ModelSource>,
    /// As for [`Trainer::teacher`](crate::Trainer::teacher).
    pub teacher: Option<ModelSource>,
    /// Files or folders of raw text, for either of those.
    pub unlabelled: Vec<PathBuf>,
    /// Its encoding, if that is not UTF-8.
    pub unlabelled_encoding: Option<String>,
    /// Where the model is saved. The checkpoint is then removed.
    pub output: Option<PathBuf>,
    /// Where the caller will write a page about the run. It is checked before any work.
    pub page: Option<PathBuf>,
    /// As for [`Trainer::checkpoint`](crate::Trainer::checkpoint).
    pub checkpoint: Option<PathBuf>,
    /// Whether to go on from that file.
    pub resume: bool,
    /// Whether an output may replace a file of another kind. None ever replaces an input.
    pub force: bool,
    /// Whether the model is scored, and set beside its teacher or the model that it started from.
    pub assess: bool,
    /// How many threads to use, if not rayon's current pool.
    pub threads: Option<usize>,
    /// Where the network runs.
    pub device: Device,
}

/// Where settings come from.
#[derive(Clone, Debug)]
pub enum BaseSettings {
    /// They are picked to suit the data.
    Automatic,
    /// One of [`Config::PRESETS`].
    Preset(String),
    /// A file of TOML.
    File(PathBuf),
    /// Such text.
    Toml(String),
}

/// A model that a run needs.
#[derive(Clone, Debug)]
pub enum ModelSource {
    /// Its file, which no output may replace.
    File(PathBuf),
    /// The model itself.
    Loaded(Model),
}

impl ModelSource {
    pub(super) fn load(&self) -> Result<Model> {
        match self {
            Self::File(path) => Model::load(path),
            Self::Loaded(model) => Ok(model.clone()),
        }
    }
}

impl TrainRequest {
    /// With every default, and no file to write.
    pub fn new(data: Data) -> Self {
        Self {
            data,
            dev: None,
            base: BaseSettings::Automatic,
            settings: Vec::new(),
            init: None,
            teacher: None,
            unlabelled: Vec::new(),
            unlabelled_encoding: None,
            output: None,
            page: None,
            checkpoint: None,
            resume: false,
            force: false,
            assess: true,
            threads: None,
            device: Device::Cpu,
        }
    }

    pub(super) fn config(&self) -> Result<Config> {
        let mut config = match &self.base {
            BaseSettings::Automatic => Config::default(),
            BaseSettings::Preset(name) => Config::preset(name)?,
            BaseSettings::File(path) => Config::from_file(path)?,
            BaseSettings::Toml(text) => Config::from_toml(text)?,
        };
        self.settings.iter().try_for_each(|(key, value)| config.set(key, value))?;
        Ok(config)
    }

    /// The files of its data, its models and its settings.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let mut files =
            Vec::from_iter([&self.data].into_iter().chain(&self.dev).flat_map(Data::files));
        for model in self.init.iter().chain(&self.teacher) {
            if let ModelSource::File(path) = model {
                files.push(path.clone());
            }
        }
        if let BaseSettings::File(path) = &self.base {
            files.push(path.clone());
        }
        files
    }
}
