//! Tells a file with a labelled sentence a line from one with a token a line.

use super::{FORMATS, sentence_rows};
use crate::tags::is_span_tag;
use crate::text::is_unspaced;

/// Why two columns, each given as its index and its values, cannot be tokens and their tags.
pub(super) fn refusal<'a>(
    (token_column, tokens): (usize, impl Iterator<Item = &'a str>),
    (tag_column, tags): (usize, impl Iterator<Item = &'a str>),
) -> Option<String> {
    let tokens: Vec<&str> = tokens.collect();
    let tags: Vec<&str> = tags.collect();
    // `B-Work of art` is one tag, and `B-PER O O` is a sentence's.
    let is_one_tag = |tag: &str| is_span_tag(tag) && !tag.split(' ').skip(1).any(is_span_tag);
    let are_several = |tag: &str| sentence_rows::tags_in(tag).is_some_and(|tags| tags.len() > 1);
    let column = if are_most(&tags, are_several) {
        tag_column
    } else if are_most(&tags, is_one_tag) {
        return None;
    } else if are_most(&tags, |tag| is_long(tag, 8)) {
        tag_column
    } else if are_most(&tokens, |token| is_long(token, 15)) {
        token_column
    } else {
        return None;
    };
    Some(format!(
        "it does not look like a token a line: column {} holds whole sentences, and a tagger needs \
         a tag for each token; {FORMATS}",
        column + 1
    ))
}

fn are_most(values: &[&str], test: impl Fn(&str) -> bool) -> bool {
    2 * values.iter().filter(|value| test(value)).count() > values.len()
}

/// Whether it has three words, or so many characters of a script such as Chinese.
fn is_long(text: &str, characters: usize) -> bool {
    text.split_whitespace().count() >= 3
        || text.chars().filter(|&c| is_unspaced(c)).count() >= characters
}
