//! From the settings that a user gave to a value for every key.

use toml::{Table, Value};

use super::{Config, DataProfile, TextToLabel, automatic, keys};
use crate::error::{Error, Result};

impl Config {
    /// A value for every key, for training a new model.
    pub(crate) fn resolve(&self, data: &DataProfile) -> Self {
        let mut config = self.or(&self.picks(data)).completed();
        config.given.insert("task".into(), data.given_task.to_string().into());
        config.given.insert("text.tokenizer".into(), data.tokenizer.to_string().into());
        config
    }

    /// The settings for training a model that was made with `old` further.
    pub(crate) fn resolve_from(&self, old: &Self, data: &DataProfile) -> Result<Self> {
        let given = self.inheriting(old)?;
        let mut config = given.or(&given.picks(data)).or(&old.completed().given);
        if data.rehearses {
            let mut picks = automatic::for_rehearsal(data, &given.settings());
            picks.retain(|key, _| !self.given.contains_key(key));
            config.given.extend(picks);
        }
        Ok(config)
    }

    /// These settings, and those of `old` that do not depend on the amount of data.
    pub(crate) fn inheriting(&self, old: &Self) -> Result<Self> {
        let mut inherited = old.completed();
        let mut config = self.clone();
        config.given.retain(|key, value| !keys::is_automatic(key, value));
        for (key, value) in &config.given {
            if !keys::may_change(key) && *value != inherited.given[key] {
                return Err(Error::config(cannot_change(key, &inherited.given[key], value)));
            }
        }
        inherited.given.retain(|key, _| !automatic::PICKED_AFRESH.contains(&key));
        // A share that is set asks the held-out sentences to pick the epoch, and the base one was not.
        if inherited.given["training.hold_out"] == keys::BASE["training.hold_out"] {
            inherited.given.remove("training.hold_out");
        }
        inherited.given["training.unmarked"] = keys::BASE["training.unmarked"].clone();
        Ok(config.or(&inherited.given))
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

    /// These settings, with `values` in place of those that they have from `preset`. `None` if they
    /// were not made from it.
    pub(crate) fn with_other_preset_values(&self, preset: &Self, mut values: Self) -> Option<Self> {
        // A value that is not the preset's is the user's own.
        values.given.retain(|key, _| self.given.get(key) == preset.given.get(key));
        preset.given.keys().all(|key| self.given.contains_key(key)).then(|| values.or(&self.given))
    }

    /// These settings with values for how much a teacher labels, which are needed before the others.
    pub(crate) fn for_labelling(&self, text: &TextToLabel) -> Self {
        if self.settings().automatic { self.or(&automatic::labelling(text)) } else { self.clone() }
    }

    /// Of the settings of a run that trains a teacher first, those of its student.
    pub(crate) fn without_transformer(&self) -> Self {
        let mut config = self.clone();
        config.given.retain(|key, _| !key.starts_with("transformer.") && key != "encoder.ensemble");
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
