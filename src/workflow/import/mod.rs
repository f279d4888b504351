//! A Hugging Face token classifier as an ordinary model: its encoder, its linear layer as the
//! emissions, and a CRF whose scores are all 0, so that it only enforces the scheme.

mod labels;
mod probe;

use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::Axis;

use crate::config::Config;
use crate::control::{Control, Event};
use crate::error::{Error, Result};
use crate::features::Features;
use crate::message::{Advice, Message, message};
use crate::model::{Model, Weights};
use crate::tags::{Scheme, Task};
use crate::text::{Masks, ReadyTokens, TextRules, Tokenizer};
use crate::transformer::{Classifier, TokenizerReading, Transformer};
use labels::Labels;

const NETWORK: &str = r#"
    tokens.size = 0
    encoder.kind = "none"
    head.scheme = "data"
"#;

/// What [`Model::import_with`] is told about a classifier, where its files do not say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// The names of its outputs in order, in place of those in its `config.json`.
    pub tag_names: Vec<String>,
    /// The scheme that it was trained with. By default it is told from its labels and its outputs.
    pub scheme: Option<Scheme>,
    /// How raw text is cut. By default it is told from its vocabulary.
    pub tokenizer: Option<Tokenizer>,
    /// Whether the sentences of a document are read together, for a classifier that was trained so.
    pub context: bool,
    /// Whether the encoder stays in `f32`, which is slower than int8 and four times as large.
    pub full_precision: bool,
}

impl Model {
    /// Makes a model of a Hugging Face token classifier, given by its folder or its name. A name is
    /// downloaded unless the cache has it.
    ///
    /// # Errors
    ///
    /// If it cannot be had, is no token classifier of a supported family, or has no usable labels.
    ///
    /// # Example
    ///
    /// ```no_run
    /// use bilstm_crf::{Model, Tagger};
    ///
    /// let tagger = Tagger::new(Model::import("dslim/bert-base-NER")?)?;
    /// assert_eq!(tagger.tag("Ada left Oslo.")?.entities[1].label, "LOC");
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn import(path_or_name: &str) -> Result<Self> {
        Self::import_with(path_or_name, &ImportOptions::default(), |_| ControlFlow::Continue(()))
    }

    /// As [`import`](Self::import), with options. `observe` is told of the download and of each
    /// choice that is made, and may stop the work.
    ///
    /// # Errors
    ///
    /// As for `import`, or if the options do not fit the classifier.
    pub fn import_with(
        path_or_name: &str,
        options: &ImportOptions,
        mut observe: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Result<Self> {
        let control = &mut Control(&mut observe);
        let refusal = |fault: Message| Error::data(path_or_name, None, fault);
        let classifier = Classifier::fetch(path_or_name, control)?;
        let labels = tag_names(&classifier, options).and_then(Labels::read).map_err(refusal)?;
        let weight = classifier.weight.select(Axis(0), &labels.outputs);
        let bias = classifier.bias.select(Axis(0), &labels.outputs);

        let mut config = config(path_or_name, classifier.depth, options)?;
        let transformer =
            Transformer::open(&config.settings().transformer, false, TokenizerReading::Intended)?;
        let words = probe::sample_words(&transformer);
        let mut scheme = options.scheme;
        if scheme.is_none()
            && labels.may_be_iob1()
            && probe::begins_with_inside(&transformer, &words, (&weight, &bias), labels.tags())?
        {
            scheme = Some(Scheme::Iob1);
            let other = Advice::value("scheme", Scheme::Bio);
            control.note(message!["its spans begin with I, as in IOB1; if not, give ", other])?;
        }
        let tags = labels.to_tag_set(scheme).map_err(refusal)?;
        let tokenizer = options.tokenizer.unwrap_or_else(|| match tags.task() {
            Task::Segmentation => Tokenizer::Char,
            _ => probe::tokenizer_for(&words),
        });
        config.set("task", tags.task())?;
        config.set("text.tokenizer", tokenizer)?;

        let rules = text_rules(tokenizer, tags.task());
        let mut features = Features::new(config.settings(), rules, Vec::new(), 0);
        features.transformer = Some(Arc::new(transformer));
        Self::from_parts(config, features, tags, 0, |architecture| {
            let mut weights = Weights::zeros(&architecture.tensors());
            weights.get_mut("linear.weight").assign(&weight);
            weights.get_mut("linear.bias").assign(&bias);
            Ok(weights)
        })
    }
}

fn tag_names<'a>(
    classifier: &'a Classifier,
    options: &'a ImportOptions,
) -> std::result::Result<&'a [String], Message> {
    match (options.tag_names.len(), classifier.labels.len()) {
        (0, _) => Ok(&classifier.labels),
        (given, outputs) if given == outputs => Ok(&options.tag_names),
        (given, outputs) => Err(message![
            format!("it has {outputs} outputs, and "),
            Advice::Option("tag-names"),
            format!(" has {given} names"),
        ]),
    }
}

fn config(path_or_name: &str, depth: usize, options: &ImportOptions) -> Result<Config> {
    let mut config = Config::from_toml(NETWORK)?.completed();
    config.set("transformer.path", path_or_name)?;
    config.set("transformer.first_layer", depth)?;
    config.set("transformer.last_layer", depth)?;
    config.set("transformer.context", options.context)?;
    config.set("transformer.precision", if options.full_precision { "f32" } else { "int8" })?;
    Ok(config)
}

/// The rules that training fits to most corpora when `text.robust` is off.
fn text_rules(tokenizer: Tokenizer, task: Task) -> TextRules {
    let by_word = tokenizer == Tokenizer::Word;
    let mut rules = TextRules::new(tokenizer);
    rules.tokens.words.characters = true;
    rules.tokens.whole_graphemes = by_word || task == Task::Labels;
    rules.sentences.at_line_breaks = true;
    if task != Task::Labels {
        rules.masks = Masks {
            graphemes: true,
            runs: !by_word,
            emoji: true,
            line_breaks: true,
            markup: false,
        };
    }
    if task == Task::Spans && !by_word {
        rules.ready_tokens = ReadyTokens::Split;
    }
    rules
}
