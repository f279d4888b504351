//! The names of the dictionaries that are trained from, and where they are in a text.

use std::fmt;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::Sentence;
use crate::error::{Error, Result};
use crate::io::text::Lines;
use crate::model::{Entry, Matches, Rule};
use crate::tagger::{Matcher, dictionary_file};
use crate::tags::{MAX_TAGS, Span, TagSet, find_type};
use crate::text::{TextRules, fold};
use crate::wording::{counted, excerpt};

/// A name with a capital and no more letters than this is an acronym, as `NO` is, and keeps its case.
const ACRONYM_LETTERS: usize = 4;
/// Each type takes four tags, and `O` one.
const MAX_TYPES: usize = (MAX_TAGS - 1) / 4;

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
    /// A type is spelled as in `known`, if that has it. A file with no labels gives its names the only
    /// known type, or else its own name.
    pub fn read(files: &[PathBuf], encoding: Option<&str>, known: &[String]) -> Result<Self> {
        let (mut entries, mut types) = (Vec::new(), Vec::new());
        for path in files {
            let unnamed = match (known, files) {
                ([only], [_]) => only.clone(),
                _ => type_named_after(path),
            };
            for mut entry in read_file(path, encoding, known, &unnamed)? {
                let spelled = find_type(known, &entry.label).map_or(&*entry.label, |i| &known[i]);
                let label = find_type(&types, spelled).unwrap_or_else(|| {
                    types.push(spelled.to_owned());
                    types.len() - 1
                });
                if label >= MAX_TYPES {
                    let fault = format!(
                        "it has more than {MAX_TYPES} labels; does each line have the name first?"
                    );
                    return Err(Error::data(path.to_string_lossy(), None, fault));
                }
                entry.label = types[label].as_str().into();
                entries.push((entry, true));
            }
        }
        let source = Vec::from_iter(
            files.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()),
        )
        .join(" + ");
        if entries.is_empty() {
            return Err(Error::data(source, None, "there are no names in it"));
        }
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

/// `DRUGS` for `drugs.txt`.
fn type_named_after(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default().to_uppercase();
    let stem =
        Vec::from_iter(stem.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()));
    Some(stem.join("_")).filter(|stem| stem.len() > 1).unwrap_or_else(|| "ENTITY".into())
}

/// The entries that name an entity, each with a label and no weight.
fn read_file(
    path: &Path,
    encoding: Option<&str>,
    known: &[String],
    unnamed: &str,
) -> Result<Vec<Entry>> {
    let lines = Lines::open(path, encoding)?;
    let name = lines.name().to_owned();
    let set = TagSet::of_types(&if (2..=MAX_TYPES).contains(&known.len()) {
        known.to_vec()
    } else {
        vec![unnamed.to_owned()]
    });
    let Matches::Dictionary { mut entries, .. } =
        dictionary_file::read(lines, &name, &set, true)?.matches
    else {
        unreachable!("a file of phrases is a dictionary")
    };
    let refuse = |entry: &Entry, fault: &str| {
        let message =
            format!("{} {fault}; write each name, a tab and its label", excerpt(&entry.phrase));
        Err(Error::data(&name, entry.line.map(|line| line as usize), message))
    };
    if let Some(labelled) = entries.iter().find(|entry| !entry.label.is_empty()) {
        if let Some(bare) = entries.iter().find(|entry| entry.label.is_empty()) {
            let other = format!(
                "{} is read with the label {}",
                excerpt(&labelled.phrase),
                excerpt(&labelled.label)
            );
            return refuse(bare, &format!("has no label, but {other}"));
        }
        if let Some(spaced) = entries.iter().find(|entry| entry.label.contains(char::is_whitespace))
        {
            return refuse(
                spaced,
                &format!("has a space in its label, {}", excerpt(&spaced.label)),
            );
        }
    }
    entries.retain(|entry| {
        !entry.label.eq_ignore_ascii_case("O") && entry.weight.is_none_or(|weight| weight > 0.0)
    });
    for entry in &mut entries {
        entry.weight = None;
        if entry.label.is_empty() {
            entry.label = unnamed.into();
        }
    }
    Ok(entries)
}
