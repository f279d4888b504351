//! The user's names for numbered tags, and new names for tags and types.

use std::borrow::Cow;

use super::options::ReadOptions;
use crate::corpus::inventory::UNKNOWN;
use crate::corpus::sentence::Strings;
use crate::tags::{Role, TagParts, TagShape};
use crate::wording::{counted, excerpt};

/// The number that PyTorch's losses ignore, which data sets give to a token with no tag.
const IGNORED: &str = "-100";

pub(super) struct Renaming<'a> {
    names: &'a [String],
    pairs: &'a [(String, String)],
    is_used: Vec<bool>,
}

impl<'a> Renaming<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        let is_used = vec![false; options.rename.len()];
        Self { names: &options.tag_names, pairs: &options.rename, is_used }
    }

    /// The tags of a sentence under their new names, or the token at fault and why.
    pub fn tags(&mut self, written: Strings) -> Result<Strings, (usize, String)> {
        if self.names.is_empty() && self.pairs.is_empty() {
            return Ok(written);
        }
        let mut renamed = Strings::with_capacity(written.len());
        let mut type_before = "";
        for (i, cell) in written.iter().enumerate() {
            let cell = name_of(cell, self.names).map_err(|fault| (i, fault))?;
            let mut new = match self.new_name(cell) {
                Some(new) => new.to_owned(),
                None => cell.split('|').map(|tag| self.tag(tag)).collect::<Vec<_>>().join("|"),
            };
            // `I-A I-B` is two spans, and must stay two when both types get one name.
            let old_type = TagParts::parse(cell).kind;
            if i > 0 && old_type != type_before {
                new = kept_apart(renamed.get(i - 1), new);
            }
            type_before = old_type;
            renamed.push(&new);
        }
        Ok(renamed)
    }

    /// The new name of the type of a span.
    pub fn span_type(&mut self, written: &str) -> Result<String, String> {
        let types = name_of(written, self.names)?.split('|');
        let renamed: Vec<&str> = types.map(|kind| self.new_name(kind).unwrap_or(kind)).collect();
        Ok(renamed.join("|"))
    }

    /// Whether some tag was renamed to `O`, which only spans have.
    pub fn has_made_outside(&self) -> bool {
        self.pairs.iter().zip(&self.is_used).any(|((_, new), &is_used)| is_used && new == "O")
    }

    /// The old names that the file does not have.
    pub fn unused(&self) -> Vec<&'a str> {
        let unused = self.pairs.iter().zip(&self.is_used).filter(|(_, is_used)| !**is_used);
        unused.map(|((old, _), _)| old.as_str()).collect()
    }

    fn tag<'t>(&mut self, tag: &'t str) -> Cow<'t, str> {
        if let Some(new) = self.new_name(tag) {
            return new.to_owned().into();
        }
        let written = TagParts::parse(tag);
        if !written.is_typed() {
            return tag.into();
        }
        match (self.new_name(written.kind), written.shape) {
            (None, _) => tag.into(),
            (Some(new @ ("O" | UNKNOWN)), _) => new.to_owned().into(),
            (Some(new), TagShape::Prefix(_)) => format!("{}{new}", &tag[..2]).into(),
            (Some(new), _) => format!("{new}{}", &tag[tag.len() - 2..]).into(),
        }
    }

    fn new_name(&mut self, old: &str) -> Option<&'a str> {
        let i = self.pairs.iter().position(|(name, _)| name == old)?;
        self.is_used[i] = true;
        Some(&self.pairs[i].1)
    }
}

/// The name of a tag that may be a number.
fn name_of<'t>(tag: &'t str, names: &'t [String]) -> Result<&'t str, String> {
    if names.is_empty() || !is_number(tag) {
        return Ok(tag);
    }
    if tag == IGNORED {
        return Ok(UNKNOWN);
    }
    let number = tag.strip_suffix(".0").unwrap_or(tag).parse::<usize>().ok();
    match number.and_then(|number| names.get(number)) {
        Some(name) if !name.is_empty() => Ok(name),
        _ => Err(format!(
            "the tag {} has no name; the list has {}, numbered from 0",
            excerpt(tag),
            counted(names.len(), "name")
        )),
    }
}

/// Whether it is a whole number, though a spreadsheet may have left it as `4.0`.
pub(super) fn is_number(tag: &str) -> bool {
    tag.strip_suffix(".0").unwrap_or(tag).parse::<i64>().is_ok()
}

/// `tag`, made to open a span if it would continue that of `before`.
fn kept_apart(before: &str, tag: String) -> String {
    let previous = TagParts::parse(before);
    let written = TagParts::parse(&tag);
    if written.role != Role::Inside || previous.kind != written.kind {
        return tag;
    }
    match written.shape {
        TagShape::Prefix(mark) => format!("B{mark}{}", written.kind),
        TagShape::Suffix(mark) => format!("{}{mark}B", written.kind),
        TagShape::RoleOnly | TagShape::TypeOnly => tag,
    }
}
