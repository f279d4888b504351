//! The defaults that depend on the data. They were chosen on dev sets.

use toml::{Table, toml};

use super::Config;
use crate::data::{Corpus, Tokenizer};

/// The picks that depend on the amount of data, and are made afresh when a model is trained further.
pub(super) const SCHEDULE: [&str; 3] =
    ["training.epochs", "training.patience", "training.batch_size"];

pub(super) fn for_data(corpus: &Corpus, tokenizer: Tokenizer, config: &Config) -> Table {
    let sentences = corpus.sentences().len();
    let batch_size = if sentences < 5000 { 16 } else { 32 };
    // It is the count of updates that matters.
    let updates = 10_000_usize;
    let epochs = updates.div_ceil(sentences.div_ceil(batch_size).max(1)).clamp(8, 60) as i64;
    let patience =
        config.given.get("training.epochs").and_then(|n| n.as_integer()).unwrap_or(epochs);
    let (batch_size, patience) = (batch_size as i64, (patience / 2).max(5));
    match tokenizer {
        Tokenizer::Char => toml! {
            tokens = { size = 96, unknown_rate = 0.03 }
            bigrams = { size = 32, unknown_rate = 0.3 }
            encoder = { hidden = 128, input_dropout = 0.3, dropout = 0.3 }
            [training]
            epochs = epochs
            patience = patience
            batch_size = batch_size
            rate = 0.005
        },
        Tokenizer::Word => toml! {
            tokens = { size = 100, lowercase = true, zero_digits = true, rare_unknown_rate = 0.3 }
            characters = { kind = "cnn", size = 32, hidden = 64, dropout = 0.25 }
            capitals = { size = 8 }
            encoder = { hidden = 128, input_dropout = 0.5, dropout = 0.5 }
            [training]
            epochs = epochs
            patience = patience
            batch_size = batch_size
            sort_batches = 1
            rate = 0.003
        },
    }
}
