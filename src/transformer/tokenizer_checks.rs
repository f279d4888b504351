//! Faults of a `tokenizer.json` that the crate `tokenizers` does not look for, and panics on.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::Value;

pub(super) fn check(json: &str) -> tokenizers::Result<()> {
    #[derive(Deserialize)]
    struct Steps {
        normalizer: Option<Value>,
        post_processor: Option<Value>,
    }

    let Steps { normalizer, post_processor } = serde_json::from_str(json)?;
    let mut steps = Vec::from_iter(normalizer.iter().chain(&post_processor));
    while let Some(step) = steps.pop() {
        let has_map = step["type"] == "Precompiled" || step.get("precompiled_charsmap").is_some();
        if has_map && !step["precompiled_charsmap"].as_str().is_some_and(is_character_map) {
            return Err("its precompiled_charsmap is missing or damaged".into());
        }
        if step["single"].as_array().is_some_and(|template| !is_template(template, step)) {
            return Err(
                "its template must have the text once, and only listed special tokens".into()
            );
        }
        let sequences = [&step["normalizers"], &step["processors"]];
        steps.extend(sequences.into_iter().filter_map(Value::as_array).flatten());
    }
    Ok(())
}

fn is_template(template: &[Value], step: &Value) -> bool {
    let is_listed = |name: &str| step["special_tokens"].get(name).is_some();
    let is_special = |part: &&Value| part["SpecialToken"]["id"].as_str().is_some_and(is_listed);
    let others = template.iter().filter(|part| !is_special(part));
    others.map(|part| &part["Sequence"]["id"]).eq(["A"])
}

/// SentencePiece's map is the length of a double-array trie in bytes, the trie, and the text that
/// its leaves point into. No step through the trie may leave it, and no leaf split a character.
fn is_character_map(base64: &str) -> bool {
    /// A node's children lie in one block, at its place XOR its offset XOR their byte.
    const BLOCK_UNITS: usize = 256;
    const IS_LEAF: usize = 1 << 31;
    const HAS_LEAF: usize = 1 << 8;
    const HAS_LONG_OFFSET: usize = 1 << 9;

    let checked = || {
        let bytes = BASE64_STANDARD.decode(base64).ok()?;
        let (length, rest) = bytes.split_first_chunk()?;
        let (trie, text) = rest.split_at_checked(u32::from_le_bytes(*length) as usize / 4 * 4)?;
        let text = str::from_utf8(text).ok()?;
        let units = trie.as_chunks().0.iter().map(|&unit| u32::from_le_bytes(unit) as usize);
        let units = Vec::from_iter(units);
        let is_sound = |(place, &unit): (usize, &usize)| {
            let offset = unit >> 10 << if unit & HAS_LONG_OFFSET == 0 { 0 } else { 8 };
            let Some(leaf) = units.get(place ^ offset) else { return false };
            unit & HAS_LEAF == 0 || text.is_char_boundary(leaf & !IS_LEAF)
        };
        let mut nodes = units.iter().enumerate().filter(|&(_, unit)| unit & IS_LEAF == 0);
        Some(units.first()? & IS_LEAF == 0 && units.len() % BLOCK_UNITS == 0 && nodes.all(is_sound))
    };
    checked() == Some(true)
}
