//! The fields of a row that tabs or spaces part.

use std::borrow::Cow;

use crate::corpus::sentence::Strings;

/// Adds the fields of `line`. Tabs part those of a line that has one, and spaces those of any other.
/// A line that starts with white space and is a field short has a space for its token.
pub(super) fn split(line: &str, expected: Option<usize>, fields: &mut Strings) {
    let tabbed = line.contains('\t');
    let parts = line.split(if tabbed { '\t' } else { ' ' }).map(|part| part.trim_matches(' '));
    let parts = parts.filter(|part| !part.is_empty());
    if line.starts_with([' ', '\t']) {
        let found = parts.clone().count();
        let spaced = line.starts_with(" \t") || (line.starts_with("  ") && found == 1);
        if expected.map_or(spaced, |expected| found + 1 == expected) {
            fields.push(" ");
        }
    }
    for part in parts {
        fields.push(&if tabbed { unquoted(part) } else { part.into() });
    }
}

/// A spreadsheet quotes some of the fields that it saves with tabs, and doubles the quotes within.
pub(super) fn unquoted(field: &str) -> Cow<'_, str> {
    match field.strip_prefix('"').and_then(|field| field.strip_suffix('"')) {
        Some(inner) if !inner.is_empty() && !inner.replace("\"\"", "").contains('"') => {
            inner.replace("\"\"", "\"").into()
        }
        _ => field.into(),
    }
}

/// A field in quotes, as a spreadsheet writes it.
pub(super) fn quoted(field: &str) -> String {
    format!("\"{}\"", field.replace('"', "\"\""))
}
