//! A dictionary as a file: on each line a phrase, its label and any weight.
//!
//! Tabs part the fields. A line with no tab is read from its end, as a phrase may hold spaces and
//! commas but a label is one of the model's: `New York LOC 2.5`, `Washington, D.C.,LOC`.

use super::constraints::Label;
use super::dictionary::{Dictionary, Entry};
use crate::data::{Lines, TagSet, excerpt};
use crate::model::Model;
use crate::{Error, Result};

/// What a header calls the first column.
const HEADINGS: [&str; 9] =
    ["phrase", "text", "word", "term", "entry", "name", "entity", "词", "词语"];

pub(super) fn read(lines: Lines, model: &Model) -> Result<Dictionary> {
    let (set, file) = (model.tag_set(), lines.name().to_owned());
    let refuse = |line, message| Error::Data { file: file.clone(), line: Some(line), message };
    let mut is_first = true;
    let entries = (1..).zip(lines.of_data()).filter_map(|(number, line)| {
        let line = match line {
            Ok(line) => line,
            Err(error) => return Some((number, Err(error))),
        };
        let is_comment = line.starts_with("# ") && !line.contains('\t');
        if is_comment || line.chars().all(is_separator) {
            return None;
        }
        if std::mem::take(&mut is_first) && is_header(&line, set) {
            return None;
        }
        Some((number, entry(&line, set).map_err(|message| refuse(number, message))))
    });
    Dictionary::new(model, entries, refuse)
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '，')
}

fn is_header(line: &str, set: &TagSet) -> bool {
    let mut names = line.split(is_separator).map(unquoted).filter(|name| !name.is_empty());
    names.next().is_some_and(|first| HEADINGS.contains(&first.to_lowercase().as_str()))
        && names.next().is_some_and(|second| {
            let is_heading = |name: &&str| second.eq_ignore_ascii_case(name);
            ["label", "type", "tag", "weight", "标签", "类型"].iter().any(is_heading)
                && Label::named(&second, set).is_err()
        })
}

fn entry(line: &str, set: &TagSet) -> std::result::Result<Entry, String> {
    let line = line.trim();
    let fields = if line.contains('\t') { by_tabs(line) } else { from_the_end(line, set)? };
    let weight = |field: &str| {
        number(field)
            .ok_or_else(|| format!("expected a weight such as 2.5, but found {}", excerpt(field)))
    };
    match fields.as_slice() {
        [phrase] => Ok(Entry::new(phrase)),
        [phrase, field] if number(field).is_some() && Label::named(field, set).is_err() => {
            Ok(Entry::new(phrase).weight(weight(field)?))
        }
        [phrase, label] => Ok(Entry::new(phrase).label(label)),
        [phrase, label, field] => Ok(Entry::new(phrase).label(label).weight(weight(field)?)),
        _ => Err(format!(
            "expected a phrase, a label and a weight, but found {} fields",
            fields.len()
        )),
    }
}

fn by_tabs(line: &str) -> Vec<String> {
    line.split('\t').map(unquoted).filter(|field| !field.is_empty()).collect()
}

fn from_the_end(line: &str, set: &TagSet) -> std::result::Result<Vec<String>, String> {
    let line = line.trim_end_matches(is_separator);
    let is_label = |field: &str| !field.is_empty() && Label::named(field, set).is_ok();
    let Some((rest, last)) = split_last(line) else { return Ok(vec![unquoted(line)]) };
    if is_label(&last) {
        return Ok(vec![unquoted(rest), last]);
    }
    match (number(&last), split_last(rest)) {
        (Some(_), Some((phrase, label))) if is_label(&label) => {
            Ok(vec![unquoted(phrase), label, last])
        }
        (Some(_), _) => Err(format!(
            "{} may be a weight or part of the phrase; put a label after the phrase, and part the \
             fields by tabs",
            excerpt(&last)
        )),
        _ if set.types().len() == 1 && !line.contains([',', ';']) => Ok(vec![unquoted(line)]),
        _ => Ok(vec![unquoted(rest), last]),
    }
}

/// What stands before the last field, and that field. Where semicolons part the fields, as in much
/// of Europe, a comma in the last is a decimal mark.
fn split_last(line: &str) -> Option<(&str, String)> {
    let by_semicolon = line.rsplit_once(';').filter(|(_, last)| number(&unquoted(last)).is_some());
    let (rest, last) = by_semicolon.or_else(|| line.rsplit_once(is_separator))?;
    Some((rest.trim_end_matches(is_separator), unquoted(last)))
}

/// A field without the quotes that a spreadsheet may put around it.
fn unquoted(field: &str) -> String {
    let field = field.trim();
    match field.strip_prefix('"').and_then(|field| field.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\""),
        None => field.to_owned(),
    }
}

/// A weight, with a decimal point or comma. `1,000` could be either of two, so it is neither.
fn number(field: &str) -> Option<f32> {
    let is_grouped = field.split_once(',').is_some_and(|(_, rest)| rest.len() == 3);
    let has_digit = field.contains(|c: char| c.is_ascii_digit());
    field
        .replace(',', ".")
        .replace('\u{2212}', "-")
        .parse()
        .ok()
        .filter(|_| has_digit && !is_grouped)
}
