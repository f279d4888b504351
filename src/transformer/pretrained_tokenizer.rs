//! The `tokenizer.json` that `transformers` would make of the files in a model's folder.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::files::{TOKENIZER, TOKENIZER_CONFIG, VOCABULARY, read_json, read_text};
use crate::tensors::Fault;

/// Each key of `tokenizer_config.json` that sets one of BERT's normalizer.
const NORMALIZER_KEYS: [(&str, &str); 3] = [
    ("do_lower_case", "lowercase"),
    ("strip_accents", "strip_accents"),
    ("tokenize_chinese_chars", "handle_chinese_chars"),
];

/// How a folder's files become a tokenizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum TokenizerReading {
    /// As the model was trained: by its config, its class, and the case of its vocabulary.
    Intended,
    /// `tokenizer.json` alone, or else `vocab.txt` as that of BERT's own tokenizer.
    Literal,
}

pub(super) fn tokenizer_json(folder: &Path, reading: TokenizerReading) -> Result<String, Fault> {
    let has = |file| folder.join(file).exists();
    if has(TOKENIZER) && reading == TokenizerReading::Literal {
        return read_text(folder, TOKENIZER);
    }
    let config =
        if has(TOKENIZER_CONFIG) { read_json(folder, TOKENIZER_CONFIG)? } else { Value::Null };
    if has(TOKENIZER) {
        Ok(with_config(read_text(folder, TOKENIZER)?, &config))
    } else if has(VOCABULARY) {
        Ok(word_piece(&read_text(folder, VOCABULARY)?, &config, reading).to_string())
    } else {
        Err(format!("a model's folder must hold `{TOKENIZER}` or `{VOCABULARY}`"))
    }
}

/// Where the two files disagree about BERT's normalizer, `config` holds.
fn with_config(json: String, config: &Value) -> String {
    let configured = || {
        let mut parts: BTreeMap<&str, &RawValue> = serde_json::from_str(&json).ok()?;
        let stated: Value = serde_json::from_str(parts.get("normalizer")?.get()).ok()?;
        let normalizer = (stated["type"] == "BertNormalizer").then(|| configure(&stated, config));
        let normalizer = to_raw_value(&normalizer.filter(|found| *found != stated)?).ok()?;
        parts.insert("normalizer", &normalizer);
        serde_json::to_string(&parts).ok()
    };
    configured().unwrap_or(json)
}

fn configure(normalizer: &Value, config: &Value) -> Value {
    let mut normalizer = normalizer.clone();
    for (theirs, ours) in NORMALIZER_KEYS {
        if let Some(value) = config[theirs].as_bool() {
            normalizer[ours] = value.into();
        }
    }
    normalizer
}

fn word_piece(vocabulary: &str, config: &Value, reading: TokenizerReading) -> Value {
    let is_literal = reading == TokenizerReading::Literal;
    let spaces = |c| !is_literal && matches!(c, ' ' | '\t');
    let pieces = vocabulary.lines().map(|line| line.trim_end_matches(spaces).to_owned());
    let ids: Map<String, Value> = pieces.zip((0..).map(Value::from)).collect();
    // `transformers` would lower the case for any model that does not say, and lose its capitals.
    let has_capital = |piece: &&String| piece.starts_with(char::is_uppercase);
    let is_cased = ids.keys().filter(has_capital).count() > ids.len() / 100;
    let bert = json!({
        "type": "BertNormalizer",
        "clean_text": true,
        "handle_chinese_chars": true,
        "strip_accents": null,
        "lowercase": is_literal || !is_cased,
    });
    let mut tokenizer = json!({
        "version": "1.0",
        "normalizer": configure(&bert, config),
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    });
    let is_japanese = config["tokenizer_class"] == "BertJapaneseTokenizer"
        || config["word_tokenizer_type"] == "mecab";
    if is_japanese && !is_literal {
        for_japanese(&mut tokenizer, config);
    }
    tokenizer
}

/// A Japanese BERT keeps a word's kanji together and its voicing marks on, and reads NFKC.
fn for_japanese(tokenizer: &mut Value, config: &Value) {
    let mut steps = vec![json!({ "type": "NFKC" })];
    steps.extend((config["do_lower_case"] == true).then(|| json!({ "type": "Lowercase" })));
    tokenizer["normalizer"] = json!({ "type": "Sequence", "normalizers": steps });

    let mut cuts = vec![json!({ "type": "WhitespaceSplit" })];
    let by_character = config["subword_tokenizer_type"] == "character";
    cuts.extend(by_character.then(|| json!({ "type": "FixedLength", "length": 1 })));
    tokenizer["pre_tokenizer"] = json!({ "type": "Sequence", "pretokenizers": cuts });
}
