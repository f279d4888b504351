//! What `train` and `cross-validate` are asked to do.

use std::ops::ControlFlow;
use std::path::PathBuf;

use crate::config::Config;
use crate::control::Event;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::io::download::HubName;
use crate::message::message;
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
        value_name: "NAME|FOLDER|auto",
        help: "Add a pretrained BERT or RoBERTa as an input: the most accurate, but slow. With \
               train --unlabelled it teaches a fast model. auto picks one for the language, and \
               downloads it",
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
        help: "What a type is in a file that never marks it, though another file or a model has it: \
               unknown, or outside [default: told from the data]",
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
    /// What to learn from. With a teacher or a dictionary, it may be of no files.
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
    /// As for [`Trainer::unlabelled`](crate::Trainer::unlabelled).
    pub unlabelled: Vec<PathBuf>,
    /// As for [`Trainer::dictionary`](crate::Trainer::dictionary).
    pub dictionaries: Vec<PathBuf>,
    /// The encoding of both, if that is not UTF-8.
    pub unlabelled_encoding: Option<String>,
    /// As for [`Trainer::save_teacher`](crate::Trainer::save_teacher).
    pub save_teacher: Option<PathBuf>,
    /// As for [`Trainer::quantize`](crate::Trainer::quantize).
    pub quantize: bool,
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
    /// Its file, which no output may replace. A teacher may also be a Hugging Face token classifier,
    /// by its folder or as `owner/name`.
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

    pub(super) fn load_or_import(
        &self,
        mut observe: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Result<Model> {
        // A name with no owner is more likely a mistyped file, which must not be asked of the hub.
        let is_name = |text: &str| text.contains('/') && HubName::parse(text).is_some();
        let Self::File(path) = self else { return self.load() };
        let Some(classifier) = path.to_str().filter(|&text| path.is_dir() || is_name(text)) else {
            return self.load();
        };
        // Such advice is for the options of an import, which training lacks.
        let first = "make a model of it first, with `bilstm-crf import`: ";
        let observe = |event: &Event| match event {
            Event::Note(note) if note.advice().next().is_some() => {
                observe(&Event::Note(message![note.clone(), " to `bilstm-crf import`"]))
            }
            other => observe(other),
        };
        Model::import_with(classifier, &Default::default(), observe).map_err(|error| {
            let cause = error.message();
            if cause.advice().next().is_some() {
                Error::input(message![first, cause])
            } else {
                error
            }
        })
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
            dictionaries: Vec::new(),
            unlabelled_encoding: None,
            save_teacher: None,
            quantize: false,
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
