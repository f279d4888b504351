//! All that knows of an old format version.
//!
//! | Version | What is different |
//! |---|---|
//! | 1, 2 | Some settings have other names. |

/// The old name of a setting, and its name now.
const RENAMED_KEYS: [(&str, &str); 8] = [
    ("training.rate", "training.learning_rate"),
    ("tokens.unknown_rate", "tokens.word_dropout"),
    ("tokens.rare_unknown_rate", "tokens.rare_word_dropout"),
    ("tokens.unknown_count", "tokens.word_dropout_count"),
    ("bigrams.unknown_rate", "bigrams.word_dropout"),
    ("bigrams.unknown_count", "bigrams.word_dropout_count"),
    ("sparse.unknown_rate", "sparse.word_dropout"),
    ("sparse.unknown_count", "sparse.word_dropout_count"),
];

/// The name that a setting has now. Stored configurations, and scripts, may have its old one.
pub(crate) fn current_key(key: &str) -> &str {
    RENAMED_KEYS.iter().find(|(old, _)| *old == key).map_or(key, |(_, new)| new)
}
