//! From the settings that a user gave to a value for every key.

use toml::{Table, Value};

use super::{Config, DataProfile, automatic, keys};
use crate::tags::Task;
use crate::{Error, Result};

/// The presets that have changed since format version 1, with the values that they had then.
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

impl Config {
    /// A value for every key, for training a new model.
    pub(crate) fn resolve(&self, data: &DataProfile) -> Self {
        let mut config = self.or(&self.picks(data)).completed();
        config.given.insert("task".into(), data.task_as_read.to_string().into());
        config.given.insert("text.tokenizer".into(), data.tokenizer.to_string().into());
        config
    }

    /// A value for every key, for training a model that was made with `old` further.
    pub(crate) fn resolve_from(&self, old: &Self, data: &DataProfile) -> Result<Self> {
        let old = old.completed();
        let mut config = self.clone();
        config.given.retain(|key, value| !keys::is_automatic(key, value));
        for (key, value) in &config.given {
            if !keys::may_change(key) && *value != old.given[key] {
                return Err(Error::config(cannot_change(key, &old.given[key], value)));
            }
        }
        let mut inherited = old.clone();
        inherited.given.retain(|key, _| !automatic::SCHEDULE.contains(&key));
        // The old run's share says nothing of what the user wants now, unless it is a choice.
        if inherited.given["training.hold_out"] == keys::BASE["training.hold_out"] {
            inherited.given.remove("training.hold_out");
        }
        let picks = config.or(&inherited.given).picks(data);
        Ok(config.or(&picks).or(&old.given))
    }

    /// These settings, with the base value for each key that they lack.
    pub(crate) fn completed(&self) -> Self {
        self.or(&keys::BASE)
    }

    /// The first of these settings that `saved` has otherwise, as `key = saved, not ours`.
    pub(crate) fn first_conflict(&self, saved: &Self) -> Option<String> {
        let saved = saved.completed();
        for (key, ours) in &self.given {
            let theirs = &saved.given[key];
            if theirs != ours && !keys::is_automatic(key, ours) {
                return Some(format!("{key} = {theirs}, not {ours}"));
            }
        }
        None
    }

    /// These settings, with the values that their preset had in format version 1.
    pub(crate) fn as_of_version_1(&self) -> Self {
        for (name, old_values) in REVISED_PRESETS {
            let preset = Self::preset(name).expect("it is a preset");
            if preset.given.keys().all(|key| self.given.contains_key(key)) {
                let mut old = Self::from_toml(old_values).expect("they are settings");
                // A value that is not the preset's is the user's own.
                old.given.retain(|key, _| self.given.get(key) == preset.given.get(key));
                return old.or(&self.given);
            }
        }
        self.clone()
    }

    /// These settings with a value for `distillation.swaps`, which is needed before the others.
    pub(crate) fn with_swaps_for(
        &self,
        task: Task,
        labelled_tokens: usize,
        raw_tokens: usize,
    ) -> Self {
        let mut config = self.clone();
        if self.settings().automatic && task == Task::Spans {
            let copies = automatic::swapped_copies(labelled_tokens, raw_tokens) as i64;
            config.given.entry("distillation.swaps").or_insert(copies.into());
        }
        config
    }

    /// The values that suit the data, for the keys that are not given.
    fn picks(&self, data: &DataProfile) -> Table {
        if !self.settings().automatic {
            return Table::new();
        }
        let mut picks = automatic::for_data(data, self);
        picks.retain(|key, _| !self.given.contains_key(key));
        picks
    }
}

fn cannot_change(key: &str, old: &Value, new: &Value) -> String {
    let part = match key {
        "vectors.path" => "token embeddings",
        "transformer.path" => "inputs",
        _ => {
            return format!("the model to start from has {key} = {old}, which cannot become {new}");
        }
    };
    format!(
        "the model to start from keeps its own {part}, since its layers were trained on them, so \
         it cannot take those of {new}; leave that out, or train a new model with it"
    )
}
