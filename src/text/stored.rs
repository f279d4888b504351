//! The text rules as a model file holds them.

use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::masks::Masks;
use super::rules::{ReadyTokens, TextRules};
use super::simplified::Simplified;
use super::spellings::Spellings;
use super::split::SentenceRules;
use super::tokenizer::Tokenizer;
use super::tokens::TokenRules;
use super::word_exceptions::WordExceptions;
use super::words::WordRules;

/// A rule that is off is not written, and one that is missing is off. So a new rule changes neither
/// what an older model does, nor the text that an older checkpoint has a checksum of.
#[derive(Serialize, Deserialize)]
struct Stored {
    tokenizer: Tokenizer,
    spaces: bool,
    runs: bool,
    #[serde(flatten)]
    word_rules: WordRules,
    #[serde(default, skip_serializing_if = "is_default")]
    splits_tokens: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    labels_words: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    whole_graphemes: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    line_ends_sentence: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    masks: Masks,
    #[serde(default, skip_serializing_if = "is_default")]
    words: WordExceptions,
    #[serde(default, skip_serializing_if = "is_default")]
    simplified: Simplified,
    #[serde(default, skip_serializing_if = "is_default")]
    unicode: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    syllables: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    skips_markup: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    layout: Layout,
    #[serde(default, skip_serializing_if = "is_default")]
    spellings: Spellings,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Serialize for TextRules {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { tokens, ready_tokens, sentences, masks, spellings, simplified_forms } =
            self.clone();
        let stored = Stored {
            tokenizer: tokens.tokenizer,
            spaces: tokens.spaces,
            runs: tokens.runs,
            word_rules: tokens.words,
            splits_tokens: ready_tokens != ReadyTokens::Kept,
            labels_words: ready_tokens == ReadyTokens::Labelled,
            whole_graphemes: tokens.whole_graphemes,
            line_ends_sentence: sentences.at_line_breaks,
            masks,
            words: tokens.exceptions,
            simplified: simplified_forms,
            unicode: tokens.unicode,
            syllables: tokens.syllables,
            skips_markup: tokens.skips_markup,
            layout: sentences.layout,
            spellings,
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TextRules {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        Ok(Self {
            tokens: TokenRules {
                tokenizer: stored.tokenizer,
                unicode: stored.unicode,
                spaces: stored.spaces,
                runs: stored.runs,
                words: stored.word_rules,
                exceptions: stored.words,
                whole_graphemes: stored.whole_graphemes,
                syllables: stored.syllables,
                skips_markup: stored.skips_markup,
            },
            ready_tokens: match (stored.labels_words, stored.splits_tokens) {
                (true, _) => ReadyTokens::Labelled,
                (false, true) => ReadyTokens::Split,
                (false, false) => ReadyTokens::Kept,
            },
            sentences: SentenceRules {
                at_line_breaks: stored.line_ends_sentence,
                layout: stored.layout,
            },
            masks: stored.masks,
            spellings: stored.spellings,
            simplified_forms: stored.simplified,
        })
    }
}
