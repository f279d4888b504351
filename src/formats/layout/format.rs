//! Which format a file is in.

use std::path::Path;

use super::foreign::{has_pairs, is_json};
use super::sample::head;
use crate::error::{Error, Result};
use crate::formats::builder::Builder;
use crate::formats::options::{Format, ReadOptions};
use crate::formats::words::sentence_for;
use crate::io::text::{Lines, tags_beside};
use crate::tags::is_span_tag;
use crate::text::is_unspaced;

/// The format that was asked for, or that of a path which stands for more than one file.
pub(in crate::formats) fn format_of_path(
    path: &Path,
    options: &ReadOptions,
) -> Result<Option<Format>> {
    let has_extension = |wanted| path.extension().is_some_and(|extension| extension == wanted);
    let tokens = path.with_extension("in");
    if options.format.is_some() {
        Ok(options.format)
    } else if options.tags_file.is_some() || has_tags_beside_it(path, options) {
        Ok(Some(Format::Parallel))
    } else if has_extension("out") && has_tags_beside_it(&tokens, options) {
        let message = format!("it holds the tags of {}; name only that file", tokens.display());
        Err(Error::data(path.display().to_string(), None, message))
    } else {
        Ok((path.is_dir() || has_extension("ann")).then_some(Format::Brat))
    }
}

/// Whether this is `X.in`, and an `X.out` starts with a tag for each of its tokens.
fn has_tags_beside_it(path: &Path, options: &ReadOptions) -> bool {
    let first_line = |path: &Path| {
        // Looking into a pipe would use it up.
        let lines = Lines::open(path.is_file().then_some(path)?, options.encoding.as_deref());
        lines.ok()?.map_while(Result::ok).find(|line| !line.trim().is_empty())
    };
    let Some(tags) = tags_beside(path).and_then(|tags| first_line(&tags)) else { return false };
    let count = tags.split_whitespace().count();
    first_line(path).is_some_and(|text| text != tags && sentence_for(&text, count).len() == count)
}

/// The one that was asked for, or that the file's name stands for, or else JSON or columns.
pub(in crate::formats) fn format_of_text(text: &str, builder: &Builder) -> Format {
    // WikiNEuRal gives CoNLL-U's extension to its three columns.
    let rows = head(text).lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let is_narrow = rows.take(20).all(|row| {
        row.split_whitespace().count() <= 4
            && row.split_whitespace().last().is_some_and(is_span_tag)
    });
    let named = Format::named_by(&builder.name).filter(|&f| f != Format::Conllu || !is_narrow);
    let by_content = if is_json(text) { Format::Jsonl } else { Format::Conll };
    builder.options.format.or(named).unwrap_or(by_content)
}

/// The formats to try on a file that is refused. The last two would read nearly any text.
pub(in crate::formats) fn other_formats(text: &str) -> impl Iterator<Item = Format> {
    let formats = [
        (Format::Jsonl, is_json(text)),
        (Format::Conllu, true),
        (Format::Csv, text.contains([',', ';'])),
        (Format::WordPos, has_pairs(text)),
        (Format::Segmented, is_segmented(head(text))),
    ];
    formats.into_iter().filter_map(|(format, may_be)| may_be.then_some(format))
}

/// Whether it is short words of a script such as Chinese, several on a line.
fn is_segmented(text: &str) -> bool {
    let words = text.split_whitespace().count();
    let lines = text.lines().filter(|line| !line.trim().is_empty()).count();
    let characters = text.chars().filter(|c| !c.is_whitespace()).count();
    let unspaced = text.chars().filter(|&c| is_unspaced(c)).count();
    words > 2 * lines && characters <= 6 * words && 3 * unspaced > 2 * characters
}
