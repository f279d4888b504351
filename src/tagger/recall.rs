//! A bonus that trades precision for recall.

use std::str::FromStr;

use super::selection::check_finds_entities;
use crate::error::{Error, Result};
use crate::tags::{Role, TagSet};
use crate::wording::excerpt;

const MAX_BONUS: f32 = 1000.0;

/// A bonus on every token inside an entity, for [`Tagger::with_recall`](crate::Tagger::with_recall).
///
/// A bonus of `b` makes a path `exp(b)` times as likely to be chosen for each token that it has in
/// an entity, or in a nested model for each entity. A negative one trades recall for precision.
///
/// # Example
///
/// ```
/// use bilstm_crf::Recall;
///
/// assert_eq!("1.5".parse::<Recall>()?, Recall::all(1.5));
/// assert_eq!("0.5,PER=3".parse::<Recall>()?, Recall::all(0.5).of("PER", 3.0));
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recall {
    all: f32,
    by_type: Vec<(String, f32)>,
}

impl Recall {
    /// The same bonus for every type.
    pub fn all(bonus: f32) -> Self {
        Self { all: bonus, by_type: Vec::new() }
    }

    /// Gives one type a bonus of its own.
    #[must_use]
    pub fn of(mut self, label: impl Into<String>, bonus: f32) -> Self {
        self.by_type.push((label.into(), bonus));
        self
    }

    /// The bonus of each type.
    pub(super) fn by_type(&self, set: &TagSet) -> Result<Vec<f32>> {
        check_finds_entities("a recall bonus", set)?;
        let mut by_type = vec![checked(self.all)?; set.types().len()];
        for (name, bonus) in &self.by_type {
            let Some(label) = set.find_type(name) else {
                return Err(Error::input(format!(
                    "the recall bonus is for the unknown type {}; the model has {}",
                    excerpt(name),
                    set.listed_types()
                )));
            };
            by_type[label] = checked(*bonus)?;
        }
        Ok(by_type)
    }
}

/// What to add to the emission of each tag, in the model's own scores.
pub(super) fn bonus_by_tag(by_type: &[f32], set: &TagSet, temperature: f32) -> Vec<f32> {
    // A bonus for each token would stretch an inner entity until it is the outer one.
    let share = |role| if set.nesting().is_flat() { 1.0 } else { set.scheme().share_of_span(role) };
    let bonuses = set.tags().iter().map(|tag| match tag.role {
        Role::Outside => 0.0,
        _ => by_type.get(tag.label).map_or(0.0, |bonus| share(tag.role) * bonus * temperature),
    });
    bonuses.collect()
}

fn checked(bonus: f32) -> Result<f32> {
    if (-MAX_BONUS..=MAX_BONUS).contains(&bonus) {
        return Ok(bonus);
    }
    Err(Error::input(format!(
        "the recall bonus is {bonus:?}, but must be from -{MAX_BONUS} to {MAX_BONUS}"
    )))
}

/// Reads `2`, `PER=2,LOC=1` or `0.5,PER=3`.
impl FromStr for Recall {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut recall = Self::default();
        for (i, part) in text.split(',').enumerate() {
            let (label, number) = part.rsplit_once('=').unwrap_or(("", part));
            let label = label.trim();
            // A bare number after a comma is most likely the end of one with a decimal comma.
            let is_misplaced = label.is_empty() && i > 0;
            let (Ok(bonus), false) = (number.trim().parse(), is_misplaced) else {
                return Err(Error::input(format!(
                    "expected a bonus such as 1.5 or PER=2,LOC=1, but found {}",
                    excerpt(text)
                )));
            };
            if label.is_empty() {
                recall.all = checked(bonus)?;
            } else {
                recall = recall.of(label, checked(bonus)?);
            }
        }
        Ok(recall)
    }
}
