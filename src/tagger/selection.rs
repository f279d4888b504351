//! Which of the things that a tagger finds it gives, and which it hides.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::model::Model;
use crate::redaction::{CONTACT_TYPES, DEFAULT_LEAK_RATE, Redactor, Thresholds};
use crate::tags::{TagSet, Task};
use crate::wording::excerpt;

#[derive(Clone)]
pub(super) struct Selection {
    pub min_score: f64,
    pub leak_rate: f64,
    /// The recall bonus of each of the model's types.
    pub bonuses: Option<Arc<[f32]>>,
    /// The types to keep, unless all are.
    pub labels: Option<Arc<[String]>>,
}

impl Default for Selection {
    fn default() -> Self {
        Self { min_score: 0.0, leak_rate: DEFAULT_LEAK_RATE, bonuses: None, labels: None }
    }
}

impl Selection {
    pub fn with_labels(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
        set: &TagSet,
    ) -> Result<Self> {
        check_finds_entities("choosing types", set)?;
        let mut labels = Vec::new();
        for name in names {
            let name = name.as_ref().trim();
            let own = set.find_type(name).map(|label| set.types()[label].as_str());
            let contact = CONTACT_TYPES.into_iter().find(|kind| kind.eq_ignore_ascii_case(name));
            if own.or(contact).is_none() {
                return Err(Error::input(format!(
                    "the type {} is unknown; the model has {}, and hides {} by their shape",
                    excerpt(name),
                    set.listed_types(),
                    CONTACT_TYPES.join(", ")
                )));
            }
            labels.extend(own.into_iter().chain(contact).map(str::to_owned));
        }
        if labels.is_empty() {
            return Err(Error::input("no type is chosen, so nothing would be found or hidden"));
        }
        Ok(Self { labels: Some(labels.into()), ..self.clone() })
    }

    pub fn with_leak_rate(&self, leak_rate: f64) -> Result<Self> {
        if leak_rate > 0.0 && leak_rate < 1.0 {
            return Ok(Self { leak_rate, ..self.clone() });
        }
        let message = format!("the leak rate is {leak_rate}, but must be between 0 and 1");
        Err(Error::input(message + "; 0.02 is 2%"))
    }

    pub fn keeps(&self, kind: &str) -> bool {
        self.labels.as_ref().is_none_or(|labels| labels.iter().any(|label| label == kind))
    }

    pub fn redactor(&self, model: &Model) -> Redactor {
        let is_hidden = |kind: &str| model.task() == Task::Spans && self.keeps(kind);
        let bonus = |label: usize| self.bonuses.as_ref().map_or(0.0, |bonuses| bonuses[label]);
        let types = model.types().iter().enumerate();
        let bonuses = Vec::from_iter(types.map(|(i, kind)| is_hidden(kind).then(|| bonus(i))));
        let (scores, is_quantized) = (model.leak_scores.as_deref(), model.is_quantized());
        Redactor {
            thresholds: Thresholds::new(
                scores,
                is_quantized,
                model.types(),
                &bonuses,
                self.leak_rate,
            ),
            contact_types: CONTACT_TYPES.into_iter().filter(|kind| is_hidden(kind)).collect(),
        }
    }
}

/// Refuses a model of another task, for `what` is to be done.
pub(super) fn check_finds_entities(what: &str, set: &TagSet) -> Result<()> {
    match set.task() {
        Task::Spans => Ok(()),
        task => {
            Err(Error::input(format!("{what} is for entities, but the model's task is {task}")))
        }
    }
}
