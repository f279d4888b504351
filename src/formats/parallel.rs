//! Two files with a sentence a line: its tokens in one, and its tags in the other.

use std::path::{Path, PathBuf};

use super::builder::Builder;
use super::lines::Lines;
use super::options::ReadOptions;
use crate::corpus::Sentence;
use crate::error::Result;
use crate::text::is_unspaced;

pub(in crate::formats) fn read(path: &Path, builder: &mut Builder) -> Result<()> {
    let options = builder.options;
    let Some(tags_path) = options.tags_file.clone().or_else(|| tags_beside(path)) else {
        let message =
            "the tags of X.in are looked for in X.out; name any other file of tags with --tags";
        return Err(builder.error(None, message));
    };
    let mut texts = open(path, options)?;
    let mut tags = open(&tags_path, options)?;
    let tags_name = tags.name().to_owned();
    texts.name().clone_into(&mut builder.name);
    for line in 1.. {
        let (text, tags) = match (texts.next_line()?, tags.next_line()?) {
            (None, None) => break,
            (Some(text), Some(tags)) => (text, tags),
            (Some(rest), None) | (None, Some(rest)) if rest.trim().is_empty() => continue,
            // Nothing says where a line was lost, so no sentence can be trusted.
            (Some(_), None) => {
                return Err(builder.error(line, format!("{tags_name} has no such line")));
            }
            (None, Some(_)) => {
                return Err(
                    builder.error(None, format!("it has no line {line}, but {tags_name} has"))
                );
            }
        };
        let tags: Vec<&str> = tags.split_whitespace().collect();
        builder.push(sentence_for(text, tags.len()).at_line(line), tags)?;
    }
    Ok(())
}

/// Whether this is `X.in`, and an `X.out` starts with a tag for each of its tokens.
pub(super) fn has_tags_beside_it(path: &Path, options: &ReadOptions) -> bool {
    let first_line = |path: &Path| {
        // Looking into a pipe would use it up.
        let mut lines = open(path.is_file().then_some(path)?, options).ok()?;
        lines.find_map(|line| line.ok().filter(|line| !line.trim().is_empty()))
    };
    let Some(tags) = tags_beside(path).and_then(|tags| first_line(&tags)) else { return false };
    let count = tags.split_whitespace().count();
    first_line(path).is_some_and(|text| text != tags && sentence_for(&text, count).len() == count)
}

/// The `X.in` whose tags this file holds, if it is its `X.out`.
pub(in crate::formats) fn tokens_beside(path: &Path, options: &ReadOptions) -> Option<PathBuf> {
    let tokens = path.with_extension("in");
    (path.extension()? == "out" && has_tags_beside_it(&tokens, options)).then_some(tokens)
}

fn open(path: &Path, options: &ReadOptions) -> Result<Lines<'static>> {
    Ok(Lines::open(path, options.encoding.as_deref())?.of_data())
}

/// The name that the tags of `X.in` or `X.in.gz` have.
pub(crate) fn tags_beside(path: &Path) -> Option<PathBuf> {
    let name = path.to_str()?;
    let (name, packed) = name.strip_suffix(".gz").map_or((name, ""), |name| (name, ".gz"));
    Some(format!("{}.out{packed}", name.strip_suffix(".in")?).into())
}

/// The words of a text; or its characters, if it is of a script such as Chinese and they are `tags`.
pub(super) fn sentence_for(text: &str, tags: usize) -> Sentence {
    let words = Sentence::from_tokens(text.split_whitespace());
    if words.len() == tags || !text.contains(is_unspaced) {
        return words;
    }
    let has_spaces = text.chars().count() == tags;
    let characters = text.char_indices().filter(|(_, c)| has_spaces || !c.is_whitespace());
    let ranges: Vec<_> = characters.map(|(at, c)| at..at + c.len_utf8()).collect();
    if ranges.len() == tags { Sentence::from_ranges(text, &ranges) } else { words }
}
