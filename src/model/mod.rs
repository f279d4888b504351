//! A model: the network that its configuration describes, and its file.
//!
//! | Files | Job |
//! |---|---|
//! | `architecture`, `layer`, `head`, `wiring` | The network as plain data, made from the settings |
//! | `network`, `inputs` | Its forward and backward passes on the CPU |
//! | `engine`, `cpu_engine`, `optimizer` | A training step |
//! | `ensemble` | Several such networks as one |
//! | `initial`, `growth`, `memory` | The model that training starts from |
//! | `archive`, `file`, `consistency`, `transformer_file` | The model file |
//! | `quantize` | A model in int8 |
//! | `uncertainty` | How unsure it is on new text |
//! | `rule` | The dictionaries and patterns that it holds |

pub(crate) mod architecture;
pub(crate) mod archive;
mod consistency;
pub(crate) mod cpu_engine;
pub(crate) mod engine;
pub(crate) mod ensemble;
mod file;
mod growth;
mod head;
mod initial;
mod inputs;
mod layer;
mod memory;
mod network;
mod optimizer;
mod quantize;
mod rule;
#[cfg(test)]
pub(crate) mod samples;
mod summary;
#[cfg(test)]
mod tests;
mod transformer_file;
mod uncertainty;
mod wiring;

use std::path::Path;
use std::sync::Arc;

use ndarray::{Array1, Array2, s};

pub(crate) use architecture::Architecture;
pub(crate) use initial::{Opened, Student};
pub(crate) use network::{Network, Workspace};
pub(crate) use rule::Matches;
pub use rule::{Entry, Rule};
pub(crate) use uncertainty::EntropyQuantiles;

use crate::config::Config;
use crate::corpus::{Corpus, Sentence};
use crate::crf::CrfParams;
use crate::error::{Error, Result};
use crate::features::Features;
use crate::formats::ReadOptions;
use crate::message::{Advice, Message, message};
use crate::nn::QuantizedWeights;
pub(crate) use crate::nn::{TensorSpec, Weights};
use crate::redaction::LeakScores;
use crate::tags::{TagSet, Task};
use crate::text::TextRules;
use crate::wording::counted;
use architecture::Head;
use ensemble::name_in_member;

/// A trained tagger, as its file holds it: settings, vocabularies, labels and weights.
///
/// A [`Trainer`](crate::Trainer) makes one, and a [`Tagger`](crate::Tagger) runs it. Cloning it is
/// cheap, and displaying it gives an outline of its layers.
///
/// # Example
///
/// ```
/// use bilstm_crf::Model;
///
/// let model = Model::load("tests/models/v1-words.model")?;
/// assert_eq!(model.types(), ["LOC", "PER"]);
/// assert!(model.to_string().contains("BiLSTM of 4, CRF over 9 tags"));
///
/// let copy = Model::from_bytes(&model.to_bytes())?;
/// assert_eq!(copy.transitions(), model.transitions());
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    pub(crate) spec: Arc<ModelSpec>,
    /// Every tensor that is not in [`ModelSpec::quantized`].
    pub(crate) weights: Arc<Weights>,
    pub(crate) temperature: f32,
    /// What sets the thresholds of redaction, if a dev set gave it.
    pub(crate) leak_scores: Option<Arc<LeakScores>>,
    /// What sets the threshold of a fallback, if held-out text gave it.
    pub(crate) entropies: Option<Arc<EntropyQuantiles>>,
    pub(crate) rules: Arc<[Rule]>,
}

/// All of a model that training does not change.
pub(crate) struct ModelSpec {
    pub config: Config,
    pub features: Features,
    pub tags: TagSet,
    pub architecture: Architecture,
    /// Empty unless the model is quantized.
    pub quantized: QuantizedWeights,
}

impl Model {
    /// A model that nothing has calibrated yet.
    pub(crate) fn new(spec: Arc<ModelSpec>, weights: Weights) -> Self {
        Self {
            spec,
            weights: Arc::new(weights),
            temperature: 1.0,
            leak_scores: None,
            entropies: None,
            rules: [].into(),
        }
    }

    /// Every setting that it was trained with. On the same data they give the same model again.
    pub fn config(&self) -> &Config {
        &self.spec.config
    }

    /// What its tags stand for.
    pub fn task(&self) -> Task {
        self.spec.tags.task()
    }

    /// Its own tags, such as `B-PER`, in the order of its outputs. A nested model has them once for
    /// each of its [`levels`](Self::levels), as `1:B-PER` and `2:B-PER`.
    pub fn labels(&self) -> &[String] {
        self.spec.tags.outputs()
    }

    /// How many entities it can find on one token. It has a CRF for each level: the first finds the
    /// innermost entities, and the last the outermost. A flat model has 1.
    pub fn levels(&self) -> usize {
        self.spec.tags.nesting().levels
    }

    /// Its entity types, or for a model that labels tokens its labels.
    pub fn types(&self) -> &[String] {
        self.spec.tags.types()
    }

    /// What its scores are divided by before they become probabilities.
    pub fn temperature(&self) -> f32 {
        self.temperature
    }

    /// Its dictionaries and patterns, in the order in which they were added.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// How many extra columns it needs after each token. Only if none can it tag raw text.
    pub fn columns(&self) -> usize {
        self.spec.features.columns
    }

    /// The score of each step from one of [`labels`](Self::labels) to another, as `[from, to]`.
    /// A forbidden step has minus infinity, as has one from a level to another.
    pub fn transitions(&self) -> Array2<f32> {
        let head = &self.spec.architecture.head;
        let mut scores = Array2::from_elem((head.outputs(), head.outputs()), f32::NEG_INFINITY);
        for (level, crf) in self.crfs(1.0).iter().enumerate() {
            scores.slice_mut(s![head.columns(level), head.columns(level)]).assign(&crf.transitions);
        }
        scores
    }

    /// The score of each of [`labels`](Self::labels) at the start of a sentence, or minus infinity.
    pub fn start_scores(&self) -> Array1<f32> {
        self.crfs(1.0).into_iter().flat_map(|crf| crf.start).collect()
    }

    /// The score of each of [`labels`](Self::labels) at the end of a sentence, or minus infinity.
    pub fn end_scores(&self) -> Array1<f32> {
        self.crfs(1.0).into_iter().flat_map(|crf| crf.end).collect()
    }

    /// `options`, set to read a file to test this model on. Texts are cut just as in tagging, and
    /// a span that the cuts make unreachable counts as missed.
    pub fn test_options(&self, options: ReadOptions) -> ReadOptions {
        options.for_model(self.task(), self.text_rules(), true)
    }

    /// Reads a labelled file to test this model on, with [`test_options`](Self::test_options).
    ///
    /// # Errors
    ///
    /// As for [`Corpus::read`].
    pub fn read_corpus(&self, path: impl AsRef<Path>, options: &ReadOptions) -> Result<Corpus> {
        Corpus::read(path, &self.test_options(options.clone()))
    }

    pub(crate) fn tag_set(&self) -> &TagSet {
        &self.spec.tags
    }

    pub(crate) fn text_rules(&self) -> &TextRules {
        &self.spec.features.rules
    }

    pub(crate) fn head(&self) -> &Head {
        &self.spec.architecture.head
    }

    /// The CRF of each level, with its scores divided by `temperature`.
    pub(crate) fn crfs(&self, temperature: f32) -> Vec<CrfParams<f32>> {
        let members = self.spec.architecture.members;
        let mean = |name: String| {
            let of_member = |member| self.weights.get(&name_in_member(member, &name));
            (1..members).fold(of_member(0).clone(), |sum, i| sum + of_member(i)) / members as f32
        };
        let of_level = |level| {
            self.head().chain(Head::tensor_names(level).map(mean).each_ref(), temperature.into())
        };
        (0..self.levels()).map(of_level).collect()
    }

    /// Says why it cannot tag this sentence, or raw text if there is none.
    pub(crate) fn check_columns(
        &self,
        sentence: Option<&Sentence>,
    ) -> std::result::Result<(), Message> {
        let fault = match sentence.map(Sentence::columns) {
            found if found.unwrap_or(0) >= self.columns() => return Ok(()),
            Some(found) => message![format!("but the input has {found}")],
            None => message![
                "which raw text lacks; give it tokens with their columns, with ",
                Advice::ReadyTokens
            ],
        };
        let columns = counted(self.columns(), "extra column");
        Err(message![format!("the model needs {columns} after each token, "), fault])
    }

    /// Refuses a corpus of another task, or one that lacks columns.
    pub(crate) fn check_corpus(&self, corpus: &Corpus) -> Result<()> {
        self.tag_set().check_task(corpus)?;
        corpus.sentences().iter().try_for_each(|sentence| {
            self.check_columns(Some(sentence)).map_err(|message| Error::Data {
                file: corpus.name().to_owned(),
                line: Some(sentence.line()),
                message,
            })
        })
    }
}
