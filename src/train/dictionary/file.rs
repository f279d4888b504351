//! A list of names as a file. Its labels make the model's types, so no model can check them.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::io::text::Lines;
use crate::model::{Entry, Matches};
use crate::tagger::dictionary_file;
use crate::tags::{MAX_TAGS, TagSet};
use crate::text::fold;
use crate::wording::{counted, excerpt};

/// Each type takes four tags, and `O` one.
pub(super) const MAX_TYPES: usize = (MAX_TAGS - 1) / 4;
/// So many labels on one line each, in half of a file's lines, are ids or names rather than types.
const MANY_LONE_LABELS: usize = 10;

/// `DRUGS` for `drugs.txt`.
pub(super) fn type_named_after(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default().to_uppercase();
    let stem =
        Vec::from_iter(stem.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()));
    Some(stem.join("_")).filter(|stem| stem.len() > 1).unwrap_or_else(|| "ENTITY".into())
}

/// The entries that name an entity, each with a label and no weight.
pub(super) fn read(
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

    let mut counts = FxHashMap::<String, usize>::default();
    entries.iter().for_each(|entry| *counts.entry(type_key(&entry.label)).or_default() += 1);
    let is_lone = |entry: &&Entry| {
        let key = type_key(&entry.label);
        counts[&key] == 1 && known.iter().all(|kind| type_key(kind) != key)
    };
    let lone = entries.iter().filter(is_lone).count();
    if counts.len() > MAX_TYPES || lone >= MANY_LONE_LABELS.max(entries.len() / 2) {
        let fault = format!(
            "it has {}, such as {}; does each line have the name first, and then its type?",
            counted(counts.len(), "label"),
            excerpt(&entries[entries.len() - 1].label)
        );
        return Err(Error::data(name, None, fault));
    }
    if let [first, rest @ ..] = &entries[..] {
        let is_in_capitals = |entry: &Entry| *entry.label == entry.label.to_uppercase();
        let is_like_a_tag = is_in_capitals(first) && first.label.is_ascii();
        let stands_out = lone == 1 || rest.iter().all(is_in_capitals);
        if !rest.is_empty() && is_lone(&first) && !is_like_a_tag && stands_out {
            let fault = format!(
                "no other line has the label {}; if this line is a header, delete it, and if not, \
                 move it down",
                excerpt(&first.label)
            );
            return Err(Error::data(name, first.line.map(|line| line as usize), fault));
        }
    }
    Ok(entries)
}

/// A label without the prefix of a tag, or marks around it.
pub(super) fn type_name(label: &str) -> String {
    let label = fold(label);
    let mut name = label.trim_matches(['.', ',', ';', ':', '。']);
    while let Some(rest) = ["B-", "I-", "S-"].iter().find_map(|prefix| name.strip_prefix(prefix)) {
        name = rest;
    }
    if name.is_empty() { label.to_string() } else { name.to_owned() }
}

/// The same for all ways to write a type.
pub(super) fn type_key(label: &str) -> String {
    type_name(&fold(label).to_uppercase()).to_lowercase()
}
