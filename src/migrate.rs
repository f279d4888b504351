//! All that knows of an old format version.
//!
//! | Version | What is different |
//! |---|---|
//! | 1, 2 | Some settings have other names, and training was in `f32`. A checkpoint holds neither its plan nor its model, but weights and the checksum of a first model, so both are made again as they were then. |
//! | 2 | A transformer's tokenizer files were read literally. |
//! | 1 | A run took the tokens of its data as they came, and fitted only a tokenizer. Two presets had other values. |
//!
//! A model of an old version needs nothing else: what it lacks has a default that means "as before".

use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

use crate::config::Config;
use crate::corpus::Corpus;
use crate::model::Model;
use crate::model::archive::{Archive, Fault};
use crate::train::checkpoint::contents::{DataChecksums, Origin, Position};
use crate::train::data::TrainingData;
use crate::train::plan::{Plan, fit_rules, others};
use crate::train::setup::Setup;
use crate::transformer::TokenizerReading;

/// The old name of a setting, and its name now.
const RENAMED_KEYS: [(&str, &str); 8] = [
    ("training.rate", "training.learning_rate"),
    ("tokens.unknown_rate", "tokens.word_dropout"),
    ("tokens.rare_unknown_rate", "tokens.rare_word_dropout"),
    ("tokens.unknown_count", "tokens.word_dropout_count"),
    ("bigrams.unknown_rate", "bigrams.word_dropout"),
    ("bigrams.unknown_count", "bigrams.word_dropout_count"),
    ("sparse.unknown_rate", "sparse.word_dropout"),
    ("sparse.unknown_count", "sparse.word_dropout_count"),
];

/// The presets that have changed since version 1, with the values that they had then.
const REVISED_PRESETS: [(&str, &str); 2] = [
    (
        "chiu2016",
        "tokens.rare_word_dropout = 0.1
         encoder.input_dropout = 0.0
         training = { sort_batches = 0, clip = 5.0, average = 0 }",
    ),
    (
        "ncrfpp",
        "tokens.rare_word_dropout = 0.0
         training.average = 0",
    ),
];

/// The name that a setting has now. Stored configurations, and scripts, may have its old one.
pub(crate) fn current_key(key: &str) -> &str {
    RENAMED_KEYS.iter().find(|(old, _)| *old == key).map_or(key, |(_, new)| new)
}

/// What a checkpoint of version 1 or 2 says of its run's start.
#[derive(Deserialize)]
struct OldOrigin {
    /// Of the data as it was trained on, with any sentences held out.
    #[serde(flatten)]
    split: DataChecksums,
    first_model: String,
    config: String,
    /// Of the data as it was given. Version 1 lacks it.
    given: Option<DataChecksums>,
    teacher: Option<u32>,
}

/// A checkpoint of version 1 or 2, whose models are yet to be made again.
pub(crate) struct OldCheckpoint {
    origin: OldOrigin,
    has_checked_first_model: bool,
}

impl OldCheckpoint {
    /// Gives an old checkpoint the origin of a new one, for a run on this data.
    pub fn upgrade(
        archive: &mut Archive,
        setup: &Setup,
        train: &Corpus,
        dev: Option<&Corpus>,
    ) -> Result<Option<Self>, Fault> {
        if archive.get::<u32>("format_version")? > 2 {
            return Ok(None);
        }
        let old: OldOrigin = archive.get("origin")?;
        let mut config = Config::from_toml(&old.config)
            .map_err(|error| format!("its config is not valid: {error}"))?
            .completed();
        config.set("training.precision", "f32").expect("it is a setting");
        let is_version_1 = old.given.is_none();
        let data = match is_version_1 {
            true => TrainingData::cut(setup, train, false),
            false => TrainingData::new(setup, &config, train),
        };
        let rules = fit_rules(setup, &config, &data.own);
        let settings = config.settings().training;
        let share = if dev.is_some() { 0.0 } else { settings.hold_out };
        let plan = Plan {
            splits_words: data.splits_words,
            rules: if is_version_1 { rules.tokenizer_alone() } else { rules },
            held_out: random_sentences(&data.own, share, settings.seed),
            repeated_in_dev: Vec::new(),
            unmarked: Vec::new(),
            predecessor: setup.predecessor().map(Model::weights_checksum),
            labels_key: setup.teacher.as_ref().map(checksum_in_version_2).unwrap_or_default(),
            screens_raw_text: false,
            opens_unmarked_types: false,
            tokenizer_reading: TokenizerReading::Literal,
        };

        let (kept, held_out) =
            (data.select(&others(data.all(), &plan.held_out)), data.select(&plan.held_out));
        let split =
            DataChecksums::new(&kept, dev.or((!plan.held_out.is_empty()).then_some(&held_out)));
        let data = match old.given {
            Some(given) => given,
            None if split == old.split => DataChecksums::new(train, dev),
            None => old.split,
        };
        if old.teacher.is_some() && dev.is_none() {
            // They were of sentences that the teacher may have learnt.
            let mut position: Position = archive.get("position")?;
            position.epochs.iter_mut().for_each(|epoch| epoch.agreement = epoch.dev_score.take());
            archive.put("position", &position);
        }
        let origin =
            Origin { config: config.to_toml(), data, plan, labels: old.teacher, transformer: None };
        archive.put("origin", &origin);
        Ok(Some(Self { origin: old, has_checked_first_model: false }))
    }

    /// The command that began a run resumes it, though its preset may have been revised since.
    pub fn was_started_by(&self, given: &Config, saved: &Config) -> bool {
        self.origin.given.is_none() && as_of_version_1(given).first_conflict(saved).is_none()
    }

    /// Gives a model that has been made again the weights of the `trial` or of the `model` under way.
    /// False if the first such model is not the one that the run started from.
    pub fn restore(
        &mut self,
        name: &str,
        archive: &mut Archive,
        model: &mut Model,
    ) -> Result<bool, Fault> {
        // A student's first table rounds by instruction set, and its teacher's labels vouch for the rest.
        let features = &model.spec.features;
        let reads_files = features.settings.has_vectors() || !features.gazetteers.is_empty();
        let is_vouched_for = self.origin.teacher.is_some() && !reads_files;
        if !(self.has_checked_first_model || is_vouched_for)
            && checksum(model, 1, &self.origin.config) != self.origin.first_model
        {
            return Ok(false);
        }
        self.has_checked_first_model = true;
        let prefix = if name == "trial" { "trial/" } else { "" };
        model.weights = Arc::new(archive.take_weights(prefix, &model.spec.architecture.tensors())?);
        Ok(true)
    }
}

/// The checksum of a file of `model`, with this version and this text for its settings.
fn checksum(model: &Model, version: u32, config: &str) -> String {
    let mut archive = model.encode();
    archive.put("format_version", &version);
    // Those versions spelled out every word, and so had no keys for the token table.
    archive.put("tokens", &model.spec.features.tokens);
    archive.put("text_rules", model.text_rules());
    let _ = archive.take_list::<u64>("embedding.keys");
    archive.metadata.insert("config".into(), config.into());
    archive.checksum()
}

fn checksum_in_version_2(model: &Model) -> String {
    let mut section = String::new();
    let with_old_name = |line: &str| {
        if let Some(name) = line.strip_prefix('[') {
            section = name.replace(']', ".");
        }
        let (name, rest) = line.split_at(line.find(" = ").unwrap_or(0));
        let renamed = RENAMED_KEYS.iter().find(|(_, new)| new.strip_prefix(&section) == Some(name));
        format!("{}{rest}\n", renamed.map_or(name, |(old, _)| &old[section.len()..]))
    };
    checksum(model, 2, &String::from_iter(model.config().to_toml().lines().map(with_old_name)))
}

/// These settings, with the values that their preset had in version 1.
fn as_of_version_1(config: &Config) -> Config {
    let revised = REVISED_PRESETS.iter().find_map(|(name, values)| {
        let preset = Config::preset(name).expect("it is a preset");
        config.with_other_preset_values(
            &preset,
            Config::from_toml(values).expect("they are settings"),
        )
    });
    revised.unwrap_or_else(|| config.clone())
}

/// The sentences that were held out: single ones, though never the last example of a type.
fn random_sentences(corpus: &Corpus, share: f64, seed: u64) -> Vec<usize> {
    let count = corpus.sentences().len();
    let wanted = ((count as f64 * share).round() as usize).max(usize::from(share > 0.0));
    let mut order = Vec::from_iter(0..count);
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let mut examples_left = corpus.type_counts();
    let spared = order.into_iter().filter(|&i| corpus.can_spare(&[i], &mut examples_left));
    let mut drawn = Vec::from_iter(spared.take(wanted.min(count.saturating_sub(1))));
    drawn.sort_unstable();
    drawn
}

#[cfg(test)]
mod tests {
    use super::{Config, as_of_version_1};

    #[test]
    fn a_revised_preset_does_not_conflict_with_its_first_version() {
        let mut given = Config::preset("chiu2016").unwrap();
        let mut saved = given.clone();
        saved.set("tokens.rare_word_dropout", 0.1).unwrap();
        saved.set("training.sort_batches", 0).unwrap();
        saved.set("training.clip", 5).unwrap();
        saved.set("training.average", 0).unwrap();
        saved.set("encoder.input_dropout", 0).unwrap();
        assert!(given.first_conflict(&saved).is_some());
        assert_eq!(as_of_version_1(&given).first_conflict(&saved), None);

        let mut other_run = saved.clone();
        other_run.set("training.clip", 2).unwrap();
        assert!(as_of_version_1(&given).first_conflict(&other_run).is_some());
        given.set("training.clip", 1).unwrap();
        assert!(as_of_version_1(&given).first_conflict(&saved).is_some());
        saved.set("training.clip", 1).unwrap();
        assert_eq!(as_of_version_1(&given).first_conflict(&saved), None);

        let old = as_of_version_1(&Config::preset("ncrfpp").unwrap()).settings();
        assert_eq!((old.tokens.rare_word_dropout, old.training.average), (0.0, 0));
        assert_eq!((old.encoder.input_dropout, old.training.clip), (0.5, 0.0));
    }
}
