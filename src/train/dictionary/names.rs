//! The names of the dictionaries that are trained from, and where they are in a text.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::file::{self, MAX_TYPES, type_key, type_name, type_named_after};
use crate::corpus::Sentence;
use crate::error::{Error, Result};
use crate::model::{Entry, Matches, Rule};
use crate::tagger::Matcher;
use crate::tags::{Span, TagSet, find_type};
use crate::text::{TextRules, fold};
use crate::wording::{counted, excerpt, printable};

/// A name with a capital and no more letters than this is an acronym, as `NO` is, and keeps its case.
const ACRONYM_LETTERS: usize = 4;

#[derive(Clone)]
pub(super) struct Names {
    /// The files, for messages.
    source: String,
    /// Each with whether it matches in any case.
    entries: Vec<(Entry, bool)>,
    types: Vec<String>,
    /// How many were left out, as they have two types.
    ambiguous: usize,
}

impl Names {
    /// A type is spelled as in `known`, or else as most of its names have it. A file with no labels gives
    /// its names the only known type, or else its own name.
    pub fn read(files: &[PathBuf], encoding: Option<&str>, known: &[String]) -> Result<Self> {
        let mut entries = Vec::new();
        for path in files {
            let unnamed = match (known, files) {
                ([only], [_]) => only.clone(),
                _ => type_named_after(path),
            };
            entries.extend(file::read(path, encoding, known, &unnamed)?);
        }
        let source = Vec::from_iter(
            files.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()),
        )
        .join(" + ");
        if entries.is_empty() {
            return Err(Error::data(source, None, "there are no names in it"));
        }
        let types = types_of(&entries, known);
        if types.len() > MAX_TYPES {
            return Err(Error::data(source, None, format!("it has more than {MAX_TYPES} labels")));
        }
        let by_key = FxHashMap::from_iter(types.iter().map(|kind| (type_key(kind), kind.as_str())));
        let respelled = |entry: Entry| {
            let label = by_key[&type_key(&entry.label)];
            (entry.label(label), true)
        };
        let entries = entries.into_iter().map(respelled).collect();
        Ok(Self { source, entries, types, ambiguous: 0 })
    }

    /// The same names, each with the cases in which it matches in this text, less those that have two types.
    ///
    /// Lists write `Heart Attack` as they write `May`. Only the text shows that the first is a common
    /// noun: most names of its type are also there in small letters.
    pub fn fitted_to(mut self, text: &[Sentence], rules: &TextRules) -> Result<Self> {
        let mut seen = vec![FxHashMap::<String, bool>::default(); self.types.len()];
        for (sentence, spans) in text.iter().zip(self.matches(text, rules)?) {
            for span in spans {
                let written = String::from_iter((span.start..span.end).map(|t| sentence.token(t)));
                let lower = written.to_lowercase();
                let is_lower = written == lower;
                *seen[span.label].entry(lower).or_default() |= is_lower;
            }
        }
        let are_common = |names: &FxHashMap<String, bool>| {
            2 * names.values().filter(|&&in_lower_case| in_lower_case).count() > names.len()
        };
        let are_common = Vec::from_iter(seen.iter().map(are_common));
        let has_capitals = text.iter().any(|sentence| sentence.text().contains(char::is_uppercase));
        let has = |entry: &Entry, case: fn(char) -> bool| entry.phrase.contains(case);
        let shows_case =
            has_capitals && self.entries.iter().any(|(own, _)| has(own, char::is_lowercase));
        for (entry, ignores_case) in &mut self.entries {
            let is_common =
                find_type(&self.types, &entry.label).is_some_and(|label| are_common[label]);
            let is_short = entry.phrase.chars().count() <= ACRONYM_LETTERS;
            let is_name = !is_common && has(entry, char::is_lowercase);
            *ignores_case =
                !(shows_case && has(entry, char::is_uppercase) && (is_short || is_name));
        }
        Ok(self.without_ambiguous())
    }

    fn without_ambiguous(mut self) -> Self {
        let key = |(entry, ignores_case): &(Entry, bool)| {
            let letters = String::from_iter(fold(&entry.phrase).split_whitespace());
            if *ignores_case { letters.to_lowercase() } else { letters }
        };
        let mut labels = FxHashMap::default();
        let mut ambiguous = FxHashSet::default();
        for own in &self.entries {
            if *labels.entry(key(own)).or_insert(&own.0.label) != &own.0.label {
                ambiguous.insert(key(own));
            }
        }
        self.entries.retain(|own| !ambiguous.contains(&key(own)));
        Self { ambiguous: ambiguous.len(), ..self }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// How its first line was read, to follow a refusal.
    pub fn first_entry(&self) -> String {
        self.entries.first().map_or_else(String::new, |(entry, _)| {
            format!("; the first is {}, of type {}", excerpt(&entry.phrase), excerpt(&entry.label))
        })
    }

    /// On types that these `matches` cannot teach, and on those that may be a `labelled` one by another name.
    pub fn warnings(&self, matches: &[Vec<Span>], labelled: &[String]) -> Vec<String> {
        let matched = FxHashSet::from_iter(matches.iter().flatten().map(|span| span.label));
        let is_new = |kind: &&String| find_type(labelled, kind).is_none();
        let mut warnings = Vec::new();
        for (label, kind) in self.types.iter().enumerate().filter(|(_, kind)| is_new(kind)) {
            let is_alike = |other: &&String| {
                let [own, other] = [kind, other].map(|name| name.to_lowercase());
                own.starts_with(&other) || other.starts_with(&own)
            };
            let (source, shown) = (&self.source, printable(kind));
            let unlisted = |other: &&String| find_type(&self.types, other).is_none();
            if let Some(other) = labelled.iter().filter(unlisted).find(is_alike) {
                warnings.push(format!(
                    "{source}: its {shown} and the labelled sentences' {} are learnt as two types; if \
                     they are one, spell them alike",
                    printable(other)
                ));
            } else if !matched.contains(&label) {
                warnings.push(format!(
                    "{source}: no name of {shown} is in the raw text, so only those that it lists \
                     will be found"
                ));
            }
        }
        warnings
    }

    /// What the labels of its matches index.
    pub fn types(&self) -> &[String] {
        &self.types
    }

    /// As rules that fill a model's gaps.
    pub fn rules(&self) -> Vec<Rule> {
        let of_case = |ignores_case: bool| {
            let own = self.entries.iter().filter(|(_, own)| *own == ignores_case);
            let entries = Vec::from_iter(own.map(|(entry, _)| entry.clone()));
            let is_used = !entries.is_empty();
            let matches = Matches::Dictionary { name: self.source.clone(), entries };
            is_used.then_some(Rule { matches, ignores_case, fills_gaps: true })
        };
        [true, false].into_iter().filter_map(of_case).collect()
    }

    /// Those of each sentence: the leftmost, and then the longest.
    pub fn matches(&self, text: &[Sentence], rules: &TextRules) -> Result<Vec<Vec<Span>>> {
        let matcher = Matcher::new(&self.rules(), rules, TagSet::of_types(&self.types))?;
        Ok(text.iter().map(|sentence| matcher.fillers_in(sentence)).collect())
    }
}

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.entries.len(), "name"))?;
        match self.ambiguous {
            0 => Ok(()),
            count => write!(f, " (without {count} listed under two types)"),
        }
    }
}

/// In the order of their first use.
fn types_of(entries: &[Entry], known: &[String]) -> Vec<String> {
    let mut places = FxHashMap::default();
    let mut spellings = Vec::<BTreeMap<String, usize>>::new();
    for entry in entries {
        let place = *places.entry(type_key(&entry.label)).or_insert(spellings.len());
        spellings.resize_with(spellings.len().max(place + 1), BTreeMap::new);
        *spellings[place].entry(type_name(&entry.label)).or_default() += 1;
    }
    let spell = |counts: BTreeMap<String, usize>| {
        let (usual, _) = counts.into_iter().rev().max_by_key(|&(_, count)| count)?;
        Some(known.iter().find(|kind| type_key(kind) == type_key(&usual)).cloned().unwrap_or(usual))
    };
    spellings.into_iter().filter_map(spell).collect()
}
