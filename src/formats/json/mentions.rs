//! Entities that are named but have no offsets, as a language model writes them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::object::{fields, find, items};
use super::raw::Parsed;
use super::spans::{LOOSE_QUOTES, QUOTES, TYPES};
use crate::formats::standoff::{Annotation, is_within_word};
use crate::text::TextRules;
use crate::wording::excerpt;

/// The text and the type of each, from `{"PER": ["Ada"]}`, `[{"text": "Ada", "type": "PER"}]` or
/// `[["PER", "Ada"]]`. If the type is second, `{"Ada": "PER"}` and `[["Ada", "PER"]]` are read.
pub(in crate::formats) fn list(field: &Value, is_type_second: bool) -> Parsed<Vec<(&str, &str)>> {
    let in_order = |a, b| if is_type_second { (a, b) } else { (b, a) };
    let unexpected = |found: &Value| {
        format!("expected an entity's text and type, but found {}", excerpt(&found.to_string()))
    };
    let mut mentions = Vec::new();
    for (name, group) in fields(field) {
        let group = if group.is_array() { items(group) } else { std::slice::from_ref(group) };
        for item in group.iter().filter(|item| !item.is_null()) {
            mentions.push(in_order(name, item.as_str().ok_or_else(|| unexpected(item))?));
        }
    }
    for item in items(field) {
        let mention = match items(item) {
            [Value::String(a), Value::String(b)] => Some(in_order(a, b)),
            _ => find(item, TYPES, Value::as_str).and_then(|(type_key, kind)| {
                let mut named = QUOTES
                    .iter()
                    .chain(LOOSE_QUOTES)
                    .filter_map(|name| find(item, &[name], Value::as_str));
                Some((named.find(|(key, _)| *key != type_key)?.1, kind))
            }),
        };
        mentions.push(mention.ok_or_else(|| unexpected(item))?);
    }
    mentions.iter_mut().for_each(|(text, kind)| (*text, *kind) = (text.trim(), kind.trim()));
    mentions.retain(|(text, kind)| !text.is_empty() && !kind.is_empty());
    Ok(mentions)
}

/// A span at each place where one of these mentions stands as whole tokens, the longest first.
pub(super) fn locate(mentions: &[(&str, &str)], text: &str) -> Parsed<Vec<Annotation>> {
    // The same tokens for every command, whichever tokenizer it is given.
    let tokens = TextRules::for_texts([text].into_iter(), None).tokens(text);
    let is_word = |bytes: &Range<usize>| {
        !is_within_word(text, bytes.start) && !is_within_word(text, bytes.end)
    };
    let mut places: FxHashMap<&str, Vec<Range<usize>>> =
        mentions.iter().map(|&(m, _)| (m, Vec::new())).collect();
    for length in BTreeSet::from_iter(mentions.iter().map(|(mention, _)| mention.len())) {
        for bytes in tokens.iter().map(|token| token.start..token.start + length) {
            if let Some(places) = text.get(bytes.clone()).and_then(|found| places.get_mut(found))
                && tokens.binary_search_by_key(&bytes.end, |token| token.end).is_ok()
                && is_word(&bytes)
            {
                places.push(bytes);
            }
        }
    }
    let mut mentions = mentions.to_vec();
    mentions.sort_by_key(|&mention| (Reverse(mention.0.chars().count()), mention));
    mentions.dedup();
    let mut is_taken = vec![false; text.len()];
    let mut spans = Vec::new();
    for same in mentions.chunk_by(|a, b| a.0 == b.0) {
        let mention = same[0].0;
        let mut places = places.remove(mention).unwrap_or_default();
        if places.is_empty() {
            // As `U.S` in `U.S.`
            places.extend(
                text.match_indices(mention).map(|(at, _)| at..at + mention.len()).filter(is_word),
            );
        }
        if places.is_empty() {
            return Err(format!("{} is not in the text", excerpt(mention)));
        }
        for bytes in places {
            if !is_taken[bytes.clone()].contains(&true) {
                is_taken[bytes.clone()].fill(true);
                let span = |&(_, kind): &(&str, &str)| {
                    Annotation::over(std::slice::from_ref(&bytes), kind.to_owned())
                };
                spans.extend(
                    same.iter().map(|mention| Annotation { is_in_bytes: true, ..span(mention) }),
                );
            }
        }
    }
    Ok(spans)
}
