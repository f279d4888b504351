//! The dictionaries and patterns that a model holds, as the user gave them. The tagger applies them.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wording::{counted, printable};

/// A dictionary or a regular expression, for [`Tagger::with_rules`](crate::Tagger::with_rules).
/// Displaying it gives one line.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Entry, Model, Rule, Tagger};
///
/// let shops = Rule::dictionary("shops", [Entry::new("Blue Harbour").label("SHOP")]);
/// let rules = [shops.ignore_case(true), Rule::pattern("ORDER_ID", r"A\d{4}")];
/// let tagger = Tagger::load("tests/models/v1-words.model")?.with_rules(rules)?;
///
/// let shipped = Tagger::new(Model::from_bytes(&tagger.model().to_bytes())?)?;
/// assert_eq!(shipped.tag("blue harbour A1234")?.masked(), "[SHOP] [ORDER_ID]");
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub(crate) matches: Matches,
    pub(crate) ignores_case: bool,
    /// Whether a phrase counts only where the model finds nothing, as those that it learnt from do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) fills_gaps: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Matches {
    Dictionary { name: String, entries: Vec<Entry> },
    Pattern { label: String, regex: String },
}

impl Rule {
    /// Phrases to force or favour. `name` stands for them in messages.
    pub fn dictionary(name: impl Into<String>, entries: impl IntoIterator<Item = Entry>) -> Self {
        let entries = entries.into_iter().collect();
        let matches = Matches::Dictionary { name: name.into(), entries };
        Self { matches, ignores_case: false, fills_gaps: false }
    }

    /// Forces each match of a regular expression, in the syntax of the crate `regex`, to be a span
    /// with this label. A match is widened to whole tokens.
    pub fn pattern(label: impl Into<String>, regex: impl Into<String>) -> Self {
        let matches = Matches::Pattern { label: label.into(), regex: regex.into() };
        Self { matches, ignores_case: false, fills_gaps: false }
    }

    /// Whether it matches in any case.
    #[must_use]
    pub fn ignore_case(self, ignores_case: bool) -> Self {
        Self { ignores_case, ..self }
    }

    /// The label of each of its entries, or its one label.
    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> {
        let (entries, label) = match &self.matches {
            Matches::Dictionary { entries, .. } => (&entries[..], None),
            Matches::Pattern { label, .. } => (&[][..], Some(label.as_str())),
        };
        entries.iter().map(|entry| &*entry.label).chain(label).map(str::trim)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.matches {
            Matches::Pattern { label, regex } => {
                write!(f, "pattern {}={}", printable(label), printable(regex))?;
            }
            Matches::Dictionary { name, entries } => {
                write!(
                    f,
                    "dictionary {} of {}",
                    printable(name),
                    counted(entries.len(), "phrase")
                )?;
                let labels = BTreeSet::from_iter(self.labels());
                let labels = Vec::from_iter(labels.into_iter().filter(|label| !label.is_empty()));
                if !labels.is_empty() {
                    write!(f, " ({})", printable(&labels.join(" ")))?;
                }
            }
        }
        f.write_str(if self.ignores_case { ", in any case" } else { "" })?;
        f.write_str(if self.fills_gaps { ", where the model finds nothing" } else { "" })
    }
}

/// An entry of a dictionary, for [`Tagger::with_dictionary`](crate::Tagger::with_dictionary).
///
/// # Example
///
/// ```
/// use bilstm_crf::Entry;
///
/// let forced = Entry::new("Blue Harbour").label("ORG");
/// let favoured = Entry::new("Oslo").label("LOC").weight(2.0);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub(crate) phrase: Box<str>,
    pub(crate) label: Box<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) weight: Option<f32>,
    /// Where it stood, if it has just been read from a file.
    #[serde(skip)]
    pub(crate) line: Option<u32>,
}

impl Entry {
    /// A phrase that is forced to be one span wherever it matches.
    pub fn new(phrase: impl Into<String>) -> Self {
        Self { phrase: phrase.into().into(), label: "".into(), weight: None, line: None }
    }

    /// Sets its type, which only a model of one type, or one that finds words, can do without. `O`
    /// keeps the phrase out of all spans.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into().into(), ..self }
    }

    /// Makes it a bonus and not a rule. The phrase's tokens share it, so a path that has the span
    /// gains all of it, and one that agrees in part gains a part. It may be negative, and at most
    /// 10,000 either way.
    #[must_use]
    pub fn weight(self, weight: f32) -> Self {
        Self { weight: Some(weight), ..self }
    }
}
